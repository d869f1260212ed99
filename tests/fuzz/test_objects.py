"""A small cluster in which some fields hold the most extreme values of their type. Only their objects may suffer."""

import asyncio
import json
import random

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from descheduler.eligibility.protections import movable
from descheduler.moves import lifecycle
from descheduler.moves.lifecycle import observed
from descheduler.moves.starts import start_moves
from descheduler.replacement.facts import AdmissionFacts
from descheduler.state.situation import Situation
from descheduler.strategies.planner import plan
from descheduler.strategies.table import strategy_of
from insight.explain.lookup import Question, explain
from insight.views import snapshots
from insight.views.view import View
from sandbox import objects
from scheduler.protocol import decode_call
from scheduler.verdicts.extender import Extender
from scheduler.verdicts.loads import Loads
from tests.fuzz.documents import POD, SELECTOR, review
from tests.fuzz.mutations import examples, places
from tests.fuzz.views import opened, shown
from tests.worlds import NOW
from waterline import names
from waterline.admission.autoscalers import AUTOSCALERS
from waterline.admission.facts import PRIORITY_CLASSES, SCHEDULER_LEASES, Facts
from waterline.admission.limit_ranges import LIMIT_RANGES
from waterline.admission.quotas import QUOTAS
from waterline.clock import Clock
from waterline.kube import kinds
from waterline.kube.informer import list_all
from waterline.ledger import store
from waterline.ledger.entries import EMPTY
from waterline.model.cluster import Cluster
from waterline.model.namespaces import Scope
from waterline.policy import Policy
from waterline.reasons import Reason
from waterline.recommending.history import UseHistory
from waterline.units import format_time
from waterline.usage.history import History
from waterline.usage.metrics_server import parse_readings
from waterline.usage.readings import Readings
from webhook.review import decode_request
from webhook.reviewers import Reviewers

THEN = format_time(NOW - 7200)
DEEP = "DEEP"
INTEGERS = (0, 1, -1, 2**31 - 1, -(2**31), 2**63 - 1, -(2**63))
TIMES = ("0000-01-01T00:00:00Z", "0001-01-01T00:00:01Z", "1969-12-31T23:59:59Z", "9999-12-31T23:59:59Z")
QUANTITIES = ("0", "1n", "9" * 300, "9" * 5000, "0" * 400 + "1", "1e999", "1e-99999", "8Ei", "9223372036854775807")
TEXTS = ("", "..", "a/b?c#d", "{x}", "\x1b[2J", "٣", "9" * 5000 + "%", "[" * 100_000, "*a" * 50_000, "[*," * 50_000)
POLICY = Policy.model_validate({"descheduling": {"sustain": "0s", "minPodAge": "0s", "protect": {"claims": False}}})


def metadata(name, namespace="odd", **more):
    return {"name": name, "namespace": namespace, "uid": f"{namespace}-{name}", "creationTimestamp": THEN, **more}


def owned_by(kind, name, namespace):
    return [{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": f"{namespace}-{name}", "controller": True}]


def workload(namespace, name, kind, nodes, annotations=None, **spec):
    """Its controller and its pods, each with its kind."""
    template = objects.pod_template(name, {"cpu": "50m", "memory": "64Mi"}, terminationGracePeriodSeconds=30, **spec)
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%"}}
    counts = dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), len(nodes))
    wanted = {"replicas": len(nodes), "minReadySeconds": 0, "selector": SELECTOR, "strategy": strategy}
    controller = {"metadata": metadata(name, namespace), "spec": {**wanted, "template": template}, "status": counts}
    yield kinds.CONTROLLERS[kind], controller
    for number, node in enumerate(nodes):
        marks = {"labels": {"app": name}, "annotations": annotations, "managedFields": [{"fieldsV1": {}}]}
        meta = metadata(f"{name}-{number}", namespace, ownerReferences=owned_by(kind, name, namespace), **marks)
        status = {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": THEN}]}
        yield kinds.PODS, {"metadata": meta, "spec": {**template["spec"], "nodeName": node}, "status": status}


def node(name):
    found = objects.node(name, taints=[{"key": "soft", "effect": "PreferNoSchedule"}] if "odd" in name else [])
    return kinds.NODES, found | {"metadata": found["metadata"] | {"creationTimestamp": THEN}}


def namespace(name):
    return kinds.NAMESPACES, {"metadata": metadata(name, "", labels={"waterline-injection": "enabled"})}


def plain_objects():
    return [
        namespace("shop"),
        *map(node, ["hot", "idle", "other"]),
        *workload("shop", "web", "ReplicaSet", ["hot", "other"], nodeSelector={"kubernetes.io/os": "linux"}),
    ]


def odd_objects():
    """A namespace and nodes of their own, with every kind that is read."""
    both, amounts = ["odd-hot", "other"], {"cpu": "4", "memory": "8Gi"}
    marks = {names.LOCAL_DATA: "tmp", names.EVICTION_COST: "1", names.INJECTED: "schedulerName", names.MOVE: "m"}
    scratch, claim = {"name": "tmp", "emptyDir": {}}, {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    condition = {"type": "DisruptionAllowed", "status": "True", "lastTransitionTime": THEN}
    bounds = {"type": "Container", "max": amounts, "min": {"cpu": "1m"}, "maxLimitRequestRatio": {"cpu": "100"}}
    bounds["default"] = amounts
    metric = {"resource": {"name": "cpu", "target": {"averageUtilization": 50}}}
    leaving = POD["metadata"] | metadata("rich", deletionTimestamp=THEN, deletionGracePeriodSeconds=30)

    def of(kind, name, spec, **status):
        return kind, {"metadata": metadata(name), "spec": spec, "status": status}

    return [
        namespace("odd"),
        *map(node, ["odd-hot", "odd-idle"]),
        *workload("odd", "db", "StatefulSet", both, marks, volumes=[scratch, claim], priority=0),
        *workload("odd", "api", "ReplicaSet", both, marks, volumes=[scratch], tolerations=[{"operator": "Exists"}]),
        (kinds.PODS, POD | {"metadata": leaving, "spec": POD["spec"] | {"nodeName": "odd-idle"}}),
        (kinds.PODS, POD | {"metadata": POD["metadata"] | metadata("pending")}),
        of(kinds.BUDGETS, "db", {"selector": SELECTOR}, disruptionsAllowed=1, currentHealthy=2, conditions=[condition]),
        of(kinds.CLAIMS, "data", {"volumeName": "disk", "accessModes": ["ReadWriteMany"]}, phase="Bound"),
        of(kinds.VOLUMES, "disk", {"csi": {"driver": "d"}}),
        of(kinds.CSI_NODES, "odd-idle", {"drivers": [{"name": "d", "allocatable": {"count": 8}}]}),
        of(LIMIT_RANGES, "limits", {"limits": [bounds]}),
        of(QUOTAS, "quota", {"hard": amounts, "scopes": ["NotBestEffort"]}, hard=amounts, used={"cpu": "200m"}),
        of(AUTOSCALERS, "api", {"scaleTargetRef": {"kind": "ReplicaSet", "name": "api"}, "metrics": [metric]}),
        of(SCHEDULER_LEASES, "lease", {"holderIdentity": "me", "renewTime": THEN, "leaseDurationSeconds": 15}),
        (PRIORITY_CLASSES, {"metadata": metadata("class"), "value": 5}),
    ]


def extremes_for(path, value):
    """What the API server could hold in this place. It sets an object's identity itself."""
    if path[-1] == "fieldsV1":
        return (DEEP,)
    if path[0] == "metadata" and path[-1] in ("name", "namespace", "uid") and len(path) == 2:
        return ()
    if type(value) is int:
        return INTEGERS
    if not isinstance(value, str) or path[-1] == "nodeName":
        return ()
    if str(path[-1]).endswith(("Time", "Timestamp", "At", "timestamp")):
        return TIMES
    return QUANTITIES if path[-1] in ("cpu", "memory", "pods", "ephemeral-storage") else TEXTS


def make_extreme(documents, rng):
    spots = [
        (each, path, found) for each in documents for path, old in places(each) if (found := extremes_for(path, old))
    ]
    sort = rng.choice([INTEGERS, TIMES, QUANTITIES, TEXTS, TEXTS, (DEEP,)])
    parent, (*steps, last), values = rng.choice([spot for spot in spots if spot[2] == sort])
    for step in steps:
        parent = parent[step]
    parent[last] = rng.choice(values)


def encoded(value):
    return json.dumps(value).replace(f'"{DEEP}"', '{"f:a":' * 5000 + "{}" + "}" * 5000).encode()


class Page:
    def __init__(self, items):
        self.items = items

    async def request(self, *_, **__):
        return encoded({"items": self.items})


async def listed(scene):
    """By the path of their kind."""
    by_path = {kind.path: kind for kind, _ in scene}
    return {
        path: (await list_all(Page([each for own, each in scene if own is kind]), kind))[0]
        for path, kind in by_path.items()
    }


def usage(name, cpu, namespace=""):
    used = {"usage": {"cpu": cpu, "memory": "64Mi"}}
    reading = {"metadata": {"name": name, "namespace": namespace}, "timestamp": format_time(NOW), "window": "15s"}
    return reading | ({"containers": [{"name": "app", **used}]} if namespace else used)


def situation_with(count, rng):
    odd = [(kind, json.loads(json.dumps(each))) for kind, each in odd_objects()]
    odd_nodes = [usage("odd-hot", "3400m"), usage("odd-idle", "100m")]
    odd_pods = [usage(f"{name}-{number}", "400m", "odd") for name in ("db", "api") for number in (0, 1)]
    for _ in range(count):
        make_extreme([*(each for _, each in odd), *odd_nodes, *odd_pods], rng)
    records = asyncio.run(listed([*plain_objects(), *odd]))
    assert sum(map(len, records.values())) == len(plain_objects()) + len(odd)
    nodes = [usage("hot", "3400m"), usage("idle", "100m"), usage("other", "2600m"), *odd_nodes]
    pods, containers = [usage("web-0", "400m", "shop"), usage("web-1", "400m", "shop"), *odd_pods], {}
    readings = Readings(
        parse_readings(encoded({"items": nodes})),
        parse_readings(encoded({"items": pods}), containers),
        containers=containers,
    )
    classes, leases, *rest = (
        records.pop(kind.path) for kind in (PRIORITY_CLASSES, SCHEDULER_LEASES, LIMIT_RANGES, QUOTAS, AUTOSCALERS)
    )
    cluster = Cluster(record for each in records.values() for record in each)
    facts = {
        "odd": Facts(cluster.namespaces["odd"], {c.name: c for c in classes}, *rest, {e.key: e for e in leases}),
        "shop": Facts(cluster.namespaces["shop"]),
    }
    situation = Situation(cluster, readings, EMPTY, POLICY, Scope(), NOW, None, admission=AdmissionFacts(facts))
    return situation, facts, [each for kind, each in odd if kind is kinds.PODS]


def moved_from(situation):
    return {move.source.name for move in plan(situation).moves}


def test_without_an_extreme_value_both_hot_nodes_are_cooled():
    assert moved_from(situation_with(0, random.Random())[0]) == {"hot", "odd-hot"}


@examples(80)
@given(st.integers(1, 5), st.randoms(use_true_random=True))
def test_extreme_values_cost_only_their_own_objects(count, rng):
    situation, facts, pods = situation_with(count, rng)
    assert "hot" in moved_from(situation)
    for pod in situation.cluster.pods.values():
        assert not pod.unreadable or isinstance(movable(pod, situation), Reason)
    check_the_ledger(situation)
    check_the_histories(situation)
    view = opened(snapshots.encode(View(situation, "here", facts)))
    assert all(shown(view))
    assert all(
        explain(Question.parse(["pod", pod.name], pod.namespace), view) for pod in situation.cluster.pods.values()
    )
    check_the_calls(situation, facts, rng.choice(pods))


def check_the_ledger(situation):
    ledger = start_moves(plan(situation).moves, situation).ledger
    for move in ledger.moves:
        ledger = lifecycle.evicted(ledger, move, situation)
    for now in (NOW, NOW + 86400):
        assert store.decode(store.encode(ledger)) == ledger
        assert len(store.encode(ledger)) < 20_000
        ledger = observed(
            Situation(situation.cluster, situation.readings, ledger, POLICY, Scope(), now, None), strategy_of
        )


def check_the_histories(situation):
    nodes, containers = History(), UseHistory()
    list(nodes.record(situation.readings.nodes, situation.cluster.nodes, NOW, 180))
    for _, content in nodes.shards(nodes.unsaved_hours, NOW):
        list(History().restore(content, NOW))
    list(containers.record(situation.cluster, situation.readings, NOW, 180))
    containers.keep(7, NOW)
    assert max(containers.days) <= NOW // 86400 + 1
    assert len(msgspec.msgpack.encode([list(rows.items()) for rows in containers.days.values()])) < 5000


def check_the_calls(situation, facts, pod):
    reviewers = Reviewers.of(POLICY, "waterline-system", lambda _: facts["odd"], Clock(lambda: NOW, lambda: 0.0))
    for reviewer in (reviewers.mutator, reviewers.validator):
        reply, result = reviewer.answer(decode_request(encoded(review("", "Pod", pod))))
        assert json.loads(reply)["response"]["allowed"]
        assert result != "error"
    call, extender = (
        decode_call(encoded({"Pod": pod, "NodeNames": list(situation.cluster.nodes)})),
        Extender(lambda: 0.0),
    )
    extender.use(Loads(situation.cluster, situation.readings, EMPTY, POLICY, NOW))
    assert extender.judge(call.pod, call.nodes).allowed
    assert len(extender.prioritize(call.pod, call.nodes)) == len(call.nodes)
