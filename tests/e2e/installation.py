"""Readies a cluster for the chart, and checks that its permissions were enough."""

import re

from sandbox.chart import NAMESPACE


def prepare(box):
    """Waterline's pods get a node that the stories' workloads do not count on."""
    box.add_node("system", cpu="1")
    box.load.set_background("system", cpu="450m")
    box.add_namespace(NAMESPACE, labels={"pod-security.kubernetes.io/enforce": "restricted"})


def assert_nothing_was_refused(box):
    assert not re.findall(r".*(?:[Ff]orbidden|Traceback).*", box.transcript())
