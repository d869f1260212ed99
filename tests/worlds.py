"""A small builder of clusters for the pure tests. Nodes have 1000m and 1000 bytes, so ten is one percent."""

import functools
import json

import numpy as np
from msgspec.structs import replace

from descheduler.state.situation import Situation
from waterline.ledger.entries import EMPTY
from waterline.lookback.profiles import Profiles, slot_of
from waterline.model.cluster import Cluster
from waterline.model.controllers import Controller
from waterline.model.meta import Owner
from waterline.model.namespaces import Namespace, Scope
from waterline.model.nodes import Node
from waterline.model.pods import Pod
from waterline.model.specs import Container, PodSpec
from waterline.policy import Policy
from waterline.units import Amount
from waterline.usage.readings import Reading, Readings

NOW = 1_800_000_000.0
SIZE = Amount(1000, 1000)
# The policy's `admission`, with the pods of Jobs preemptible.
BATCH = {
    "schedulerName": "waterline-scheduler",
    "schedulerLease": "sys/ours",
    "profiles": [{"name": "batch", "preemptible": True}],
}


@functools.cache
def _policy(text):
    return Policy.model_validate(json.loads(text))


def percent(cpu, memory=0):
    return Amount(round(cpu * 10), round(memory * 10))


def spec(cpu=1, memory=1, **fields):
    requests = percent(cpu, memory)
    container = Container("app", requests={"cpu": requests.cpu_millis, "memory": requests.memory_bytes})
    return PodSpec(**{"containers": (container,), "requests": requests, **fields})


class World:
    def __init__(self, **cpu_by_node):
        self.cluster = Cluster([Namespace("shop", {"waterline-injection": "enabled"})])
        self.node_readings, self.pod_readings, self.departures = {}, {}, []
        self.ledger, self.now, self.hot_since = EMPTY, NOW, None
        self.policy, self.profiles = {}, Profiles()
        for name, cpu in cpu_by_node.items():
            self.node(name, cpu)

    def node(self, name, cpu, memory=10, labels=None, **fields):
        node = Node(name, SIZE, SIZE, labels={"kubernetes.io/hostname": name, **(labels or {})}, **fields)
        self.cluster.change(None, node)
        self.read(name, cpu, memory)
        return node

    def read(self, name, cpu, memory=10):
        self.node_readings[name] = Reading(percent(cpu, memory), self.now, 15)

    def app(self, name, nodes, cpu, memory=1, kind="ReplicaSet", pod_spec=None, **fields):
        """A workload with a Ready replica on each of `nodes`, each using so many percent of a node."""
        self.cluster.change(None, Controller(name, kind, "shop", name, len(nodes), available=len(nodes)))
        owner = Owner(kind, name, name, "apps/v1", True)
        fields = {"owner": owner, "labels": {"app": name}, **fields}
        return [self.pod(f"{name}-{i}", node, cpu, memory, pod_spec, **fields) for i, node in enumerate(nodes)]

    def pod(self, name, node, cpu=None, memory=1, pod_spec=None, namespace="shop", **fields):
        fields = {"created": NOW - 3600, "ready_since": NOW - 3600, "qos": "Burstable", **fields}
        pod = Pod(name, namespace, name, pod_spec or spec(), node, **fields)
        self.cluster.change(None, pod)
        if cpu is not None:
            self.pod_readings[pod.key] = Reading(percent(cpu, memory), self.now, 15)
        return pod

    def remember(self, key, cpus):
        """Gives a workload, or the rest of a node, a past in steps of five minutes that ends just before now."""
        cores = np.array([cpus], float) / 100
        self.profiles = self.profiles.with_block(slot_of(self.now) - len(cpus), [key], cores)

    def edit(self, record, **fields):
        changed = replace(record, **fields)
        self.cluster.change(record, changed)
        return changed

    def situation(self):
        readings = Readings(self.node_readings, self.pod_readings, tuple(self.departures), profiles=self.profiles)
        policy = _policy(json.dumps(self.policy))
        return Situation(self.cluster, readings, self.ledger, policy, Scope(), self.now, self.hot_since)
