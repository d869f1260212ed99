"""Requests under an HPA, and the files that carry them to Git."""

import json
import shlex

import pytest
import yaml

from insight.recommend.autoscalers import WholeAutoscaler
from insight.recommend.comparison import recommendations
from insight.recommend.folder import write_folder
from insight.recommend.manifests import manifests, stream_lines
from insight.recommend.patches import patch_commands
from insight.views.view import View
from tests.insight.recommend.autoscaler_metrics import metric
from tests.worlds import World, spec
from waterline.admission.autoscalers import Autoscaler
from waterline.admission.facts import Facts
from waterline.errors import InputError
from waterline.model.specs import Container
from waterline.recommending.advice import Advice
from waterline.units import Amount

APP = Container("app", "app", {"cpu": 400, "memory": 100})
PROXY = Container("proxy", "sidecar", {"cpu": 200, "memory": 100})


def judged(*metric_lists, containers=(APP,), cpu=100, memory=100, **fields):
    world = World(a=10)
    world.app("web", ["a"], 1, kind="StatefulSet", pod_spec=spec(containers=containers))
    whole = {("shop", f"h{i}"): WholeAutoscaler("shop", f"h{i}", each, **fields) for i, each in enumerate(metric_lists)}
    known = [Autoscaler(*key, "StatefulSet", "web", frozenset({("cpu", "")})) for key in whole]
    view = View(world.situation(), "test", {"shop": Facts(None, autoscalers=known)})
    return recommendations(view, lambda key: Advice(48, 500, Amount(cpu, memory)), None, whole)


def test_each_metric_keeps_the_use_at_which_it_scales():
    proxy, app = judged([metric("cpu", 50), metric("cpu", 60, "app")], [metric("cpu", 70)], containers=(PROXY, APP))
    assert [(each.new_percent, each.scales_at) for each in app.targets] == [
        (150, (300, 300)),
        (240, (240, 240)),
        (210, (420, 420)),
    ]
    assert [each.new_percent for each in proxy.targets] == [150, 210]


def test_a_target_falls_before_the_rollout_and_rises_after_it_and_other_metrics_stay():
    queue = {"type": "External", "external": {"metric": {"name": "queue"}}}
    found = judged([queue, metric("cpu", 50), metric("memory", 80)], memory=200)
    first, workload, wait, last = (shlex.split(line)[2:] for line in patch_commands(found, []))
    assert json.loads(first[-1])["spec"]["metrics"] == [queue, metric("cpu", 50), metric("memory", 40)]
    assert (workload[:2], wait[:2]) == (["patch", "StatefulSet/web"], ["rollout", "status"])
    assert json.loads(last[-1])["spec"]["metrics"] == [queue, metric("cpu", 200), metric("memory", 40)]


@pytest.mark.parametrize(
    ("details", "cause"),
    [
        ({"owner": "ScaledObject/web"}, "request 100m for app, then change the cpu target from 3% to 12%"),
        ({"cpu": 900}, "no whole percentage"),
        ({"containers": (Container("bare"), APP)}, "container bare requests no cpu"),
    ],
)
def test_a_request_stays_if_its_target_cannot_follow(details, cause):
    app = judged([metric("cpu", 3)], memory=200, **details)[-1]
    assert (app.changes, app.targets) == ({"memory": 200}, ())
    assert cause in str(app.remarks[-1])


def test_names_that_yaml_takes_for_numbers_or_flags_are_quoted():
    lines = list(stream_lines(judged(containers=(Container("1e3"), Container("y")))))
    assert [line.strip() for line in lines if "- name" in line] == ['- name: "1e3"', '- name: "y"']


def test_a_later_run_keeps_earlier_requests_and_replaces_no_file_of_others(tmp_path):
    write_folder(tmp_path, manifests(judged([metric("cpu", 50)])))
    workload, index = write_folder(tmp_path, manifests(judged(cpu=400, memory=200)))
    (container,) = yaml.safe_load(workload.read_text())["spec"]["template"]["spec"]["containers"]
    assert container["resources"]["requests"] == {"cpu": "100m", "memory": "200"}
    assert len(yaml.safe_load(index.read_text())["patches"]) == 2

    index.write_text("resources: []\n")
    with pytest.raises(InputError, match="was not written by"):
        write_folder(tmp_path, manifests(judged()))
    assert index.read_text() == "resources: []\n"
