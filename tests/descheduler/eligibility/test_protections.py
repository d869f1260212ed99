import inspect
import re
from pathlib import Path

import pytest

from descheduler.eligibility.annotations import MESH_VOLUMES
from descheduler.eligibility.protections import POD_RULES, REPLICA_RULES
from descheduler.moves.brakes import STOPS, WAITS
from descheduler.strategies.planner import plan
from tests.descheduler.eligibility.verdicts import scene, verdict
from tests.worlds import NOW, World, spec
from waterline import names
from waterline.kube.scales import fails_on_eviction, has_outdated_replicas
from waterline.model.ancestors import Ancestor
from waterline.model.controllers import Controller
from waterline.model.meta import Owner
from waterline.model.namespaces import Namespace
from waterline.model.specs import Volume
from waterline.model.volumes import Claim, PersistentVolume
from waterline.reasons import Code

DOCS = Path(__file__).parents[3] / "docs"
VOLUNTEER = {names.EVICT: "true"}
WITH_DATA = spec(volumes=(Volume("cache-a", "emptyDir"),))


@pytest.mark.parametrize(
    ("details", "code"),
    [
        ({"owner": None}, "no-owner"),
        ({"kind": "DaemonSet"}, "daemon-pod"),
        ({"terminating": True}, "terminating"),
        ({"pod_spec": spec(priority=2_000_000_000)}, "high-priority"),
        ({"pod_spec": spec(priority_class="system-node-critical")}, "system-critical"),
        ({"pod_spec": spec(priority=1001), "protect": {"maxPriority": 1000}}, "high-priority"),
        ({"pod_spec": spec(priority=2_000_000_000), "protect": {"maxPriority": 2**31 - 1}}, "high-priority"),
        ({"pod_spec": spec(priority=1000), "protect": {"maxPriority": 1000}}, None),
        ({"protect": {"labelSelectors": [{"tier": "db"}, {"app": "web"}]}}, "protected-labels"),
        ({"protect": {"labelSelectors": [{"app": "web", "tier": "db"}]}}, None),
        ({"kind": "StatefulSet", "protect": {"ownerKinds": ["statefulset"]}}, "protected-kind"),
        ({"protect": {"ownerKinds": ["StatefulSet"]}}, None),
        ({"created": NOW - 10}, "young"),
        ({"ready_since": None}, "short"),
    ],
)
def test_volunteering_does_not_lift_the_firm_rules(details, code):
    assert verdict(*scene(annotations=VOLUNTEER, **details)) == code


@pytest.mark.parametrize(
    ("details", "code"),
    [
        ({"replicas": 1}, "single-replica"),
        ({"kind": "Job"}, "job"),
        ({"pod_spec": WITH_DATA}, "local-data"),
        ({"kind": "PyTorchJob", "pod_spec": spec(restart_policy="Never")}, "runs-to-completion"),
        ({"kind": "Flock", "pod_spec": spec(restart_policy="OnFailure")}, "runs-to-completion"),
        ({"kind": "StatefulSet", "labels": {"leaderworkerset.sigs.k8s.io/name": "llm"}}, "pod-group"),
        ({"kind": "RayCluster"}, "pod-group"),
        ({"pod_spec": spec(grouped=True)}, "pod-group"),
    ],
)
def test_volunteering_lifts_the_rules_that_hold_by_default(details, code):
    assert verdict(*scene(**details)) == code
    assert verdict(*scene(annotations=VOLUNTEER, **details)) is None


@pytest.mark.parametrize("holder", ["pod", "workload", "namespace"])
@pytest.mark.parametrize(
    ("name", "value", "code"),
    [
        (names.EVICT, "False", "opted-out"),
        (names.EVICT, "ture", "opted-out"),
        (names.EVICT, "", "opted-out"),
        (names.EVICT, " True", None),
        ("descheduler.alpha.kubernetes.io/prefer-no-eviction", "", "opted-out"),
        ("descheduler.alpha.kubernetes.io/evict", "false", "opted-out"),
        ("descheduler.alpha.kubernetes.io/evict", "true", None),
        ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false", "opted-out"),
        ("cluster-autoscaler.kubernetes.io/safe-to-evict", "true", None),
        ("karpenter.sh/do-not-disrupt", "true", "opted-out"),
        ("karpenter.sh/do-not-disrupt", "30m", "opted-out"),
        ("karpenter.sh/do-not-disrupt", "false", None),
        ("karpenter.sh/do-not-evict", "true", "opted-out"),
        ("cluster-autoscaler.kubernetes.io/safe-to-evict", "on-completion", "opted-out"),
        ("scheduling.koordinator.sh/eviction-cost", "2147483647", "opted-out"),
        ("scheduling.koordinator.sh/eviction-cost", "never", "opted-out"),
        ("scheduling.koordinator.sh/eviction-cost", "2147483646", None),
    ],
)
def test_an_opt_out_counts_wherever_it_stands_and_beats_volunteering(holder, name, value, code):
    world, pod = scene(annotations=VOLUNTEER)
    record = {"pod": pod, "workload": world.cluster.controllers["web"], "namespace": world.cluster.namespaces["shop"]}
    world.edit(record[holder], annotations={**record[holder].annotations, name: value})
    assert verdict(world, world.cluster.pods[pod.uid]) == code


@pytest.mark.parametrize(
    ("details", "code"),
    [
        ({"protect": {"localData": "no"}}, None),
        ({"protect": {"disposableVolumes": ["tmp", "cache-*"]}}, None),
        ({"protect": {"disposableVolumes": "cache"}}, "local-data"),
        ({"annotations": {names.LOCAL_DATA: "*"}}, None),
        ({"annotations": {names.LOCAL_DATA: "tmp, cache-a"}}, None),
        ({"annotations": {names.LOCAL_DATA: "tmp"}}, "local-data"),
        ({"annotations": {names.SAFE_LOCAL_VOLUMES: "tmp,cache-a"}}, None),
    ],
)
def test_the_policy_or_an_annotation_makes_a_volume_disposable(details, code):
    assert verdict(*scene(pod_spec=WITH_DATA, **details)) == code


@pytest.mark.parametrize(
    ("name", "protect", "code"),
    [
        ("tmp", None, None),
        ("tmp", {"scratchVolumes": True}, "local-data"),
        ("tmp", {"scratchVolumes": True, "disposableVolumes": ["tmp"]}, None),
        ("tmp", {"meshVolumes": True}, None),
        ("istio-envoy", {"scratchVolumes": True}, None),
        ("istio-envoy", {"meshVolumes": True}, "local-data"),
    ],
)
def test_scratch_space_keeps_a_pod_only_if_the_policy_says_so(name, protect, code):
    assert verdict(*scene(pod_spec=spec(volumes=(Volume(name, "emptyDir", scratch=True),)), protect=protect)) == code


@pytest.mark.parametrize("name", [names.SAFE_TO_EVICT, names.DESCHEDULER_EVICT])
def test_consent_given_to_another_evictor_lifts_local_data_and_nothing_else(name):
    consent, local = {name: "true"}, spec(volumes=(Volume("data", "emptyDir"), Volume("disk", "hostPath")))
    claiming = spec(volumes=(Volume("data", "persistentVolumeClaim", "data"),))
    assert verdict(*scene(pod_spec=local, annotations=consent)) is None
    assert verdict(*scene(pod_spec=local, annotations={**consent, names.EVICT: "false"})) == "opted-out"
    assert verdict(*scene(pod_spec=claiming, annotations=consent)) == "volume-claim"
    assert verdict(*scene(replicas=1, annotations=consent)) == "single-replica"
    assert verdict(*scene(kind="Job", annotations=consent)) == "job"


@pytest.mark.parametrize(
    ("scheduler", "code"),
    [*((name, None) for name in names.STOCK_SCHEDULERS), ("gke.io/first-fit", "other-scheduler")],
)
def test_a_providers_stock_scheduler_is_known(scheduler, code):
    assert verdict(*scene(pod_spec=spec(scheduler=scheduler))) == code


def test_a_mesh_has_no_local_data_but_a_host_path_of_the_same_name_does():
    meshed = spec(volumes=tuple(Volume(name, "emptyDir") for name in MESH_VOLUMES))
    assert verdict(*scene(pod_spec=meshed, protect={"disposableVolumes": ["tmp"]})) is None
    assert verdict(*scene(pod_spec=meshed, protect={"meshVolumes": True})) == "local-data"
    assert verdict(*scene(pod_spec=spec(volumes=(Volume("workload-socket", "hostPath"),)))) == "local-data"


@pytest.mark.parametrize(
    ("details", "code"),
    [
        ({}, "volume-claim"),
        ({"protect": {"movableStorageClasses": ["ssd"]}}, "volume-claim"),
        ({"protect": {"movableStorageClasses": ["ssd", "nfs"]}}, None),
        ({"protect": {"claims": False}}, None),
        ({"annotations": VOLUNTEER}, None),
    ],
)
def test_a_claim_keeps_its_pod_unless_the_policy_or_the_pod_says_otherwise(details, code):
    world, pod = scene(pod_spec=spec(volumes=(Volume("data", "persistentVolumeClaim", "data"),)), **details)
    world.cluster.change(None, Claim("shop", "data", "pv", storage_class="nfs"))
    world.cluster.change(None, PersistentVolume("pv"))
    assert verdict(world, pod) == code


def test_a_generic_ephemeral_volume_is_a_claim():
    assert verdict(*scene(pod_spec=spec(volumes=(Volume("data", "ephemeral"),)))) == "volume-claim"


@pytest.mark.parametrize(("ago", "code"), [(10, "replica-crashed"), (330, "replica-crashed"), (601, None)])
def test_a_replica_that_crashed_lately_keeps_its_siblings_but_not_itself(ago, code):
    world, pod = scene()
    world.policy = {"descheduling": {"minPodAge": "0s"}}
    sibling = world.edit(world.cluster.pods["web-1"], restarts=40, last_crash=NOW - ago)
    assert (verdict(world, pod), verdict(world, sibling)) == (code, None)


@pytest.mark.parametrize(
    ("fields", "of_rollout", "of_operator"),
    [
        ({}, None, None),
        ({"annotations": {names.EVICT: "false"}}, "opted-out", "opted-out"),
        ({"unreadable": "grant it", "forbidden": True}, "owner-unreadable", None),
        ({"unreadable": "500"}, "owner-unreadable", "owner-unreadable"),
    ],
)
def test_an_owner_further_up_can_opt_out_and_only_the_workload_must_be_readable(fields, of_rollout, of_operator):
    for kind, code in (("ReplicaSet", of_rollout), ("StatefulSet", of_operator)):
        world, pod = scene(kind=kind)
        world.edit(world.cluster.controllers["web"], owner=Owner("Custom", "top", "top", "example.test/v1", True))
        world.cluster.change(None, Ancestor("top", **fields))
        assert verdict(world, pod) == code
        world.policy = {"descheduling": {"protect": {"ownerKinds": "Custom"}}}
        assert verdict(world, pod) == "protected-kind"


def test_a_rollout_is_left_alone_and_even_when_allowed_must_be_whole():
    world, deployment = World(hot=90), Owner("Deployment", "web", "web", "apps/v1", True)
    world.cluster.change(None, Controller("web", "Deployment", "shop", "web", 3))
    (pod, _), (canary,) = world.app("old", ["hot", "hot"], 10), world.app("new", ["hot"], 10)
    for name in ("old", "new"):
        world.edit(world.cluster.controllers[name], owner=deployment)
    assert verdict(world, pod) == "rolling"
    world.policy = {"descheduling": {"protect": {"rolling": False}}}
    assert verdict(world, pod) is None
    world.edit(canary, ready_since=None)
    assert verdict(world, pod) == "short"


@pytest.mark.parametrize("desired", [2, 4])
def test_a_workload_that_is_scaling_is_left_alone(desired):
    world, pod = scene(replicas=3)
    world.edit(world.cluster.controllers["web"], desired=desired)
    assert verdict(world, pod) == "short"


def test_an_allowed_job_stays_if_the_eviction_could_fail_it():
    world, pod = scene(kind="Job", protect={"jobs": False})
    assert verdict(world, pod) is None
    world.edit(world.cluster.controllers["web"], fails_on_eviction=True)
    assert verdict(world, pod) == "job-would-fail"


def test_a_custom_owner_is_in_mid_rollout_only_if_its_status_counts_fewer_updated_replicas():
    statuses = [{"replicas": 2, "updatedReplicas": n} for n in (0, 2, "0")] + [{"replicas": 2}, None, "ok"]
    assert list(map(has_outdated_replicas, statuses)) == [True, False, False, False, False, False]


def test_a_jobs_failure_policy_is_read_in_order():
    ignore = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}
    fail = {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}
    assert not fails_on_eviction({"backoffLimit": 2}, {"failed": 1})
    assert fails_on_eviction({"backoffLimit": 2}, {"failed": 2})
    assert fails_on_eviction({"backoffLimit": 2**31 - 1, "backoffLimitPerIndex": 0}, {})
    assert not fails_on_eviction({"backoffLimit": 0, "podFailurePolicy": {"rules": [ignore, fail]}}, {})
    assert fails_on_eviction({"backoffLimit": 6, "podFailurePolicy": {"rules": [fail, ignore]}}, {})


@pytest.mark.parametrize(("mode", "reported"), [("observe", ["idle"]), ("inject-only", []), ("obsrve", [])])
def test_a_namespace_mode_stops_evictions_and_observe_reports_them(mode, reported):
    world, pod = scene()
    world.edit(world.cluster.namespaces["shop"], annotations={names.MODE: mode})
    world.read("hot", 85)
    made = plan(world.situation())
    assert (made.moves, verdict(world, pod)) == ([], "namespace-mode")
    assert [move.destination.name for move in list(made.observed)] == reported


def test_an_observed_pod_does_not_displace_a_real_move():
    world = World(hot=85, idle=0, full=65)
    world.cluster.change(None, Namespace("trial", {"waterline-injection": "enabled"}, {names.MODE: "observe"}))
    world.app("small", ["hot", "full"], 6, namespace="trial")
    world.app("web", ["hot", "full"], 20)
    made = plan(world.situation())
    assert [move.candidate.pod.name for move in made.moves] == ["web-0"]
    assert list(made.observed) == []


@pytest.mark.parametrize(
    ("page", "heading", "rules"),
    [("protections.md", "All rules", POD_RULES + REPLICA_RULES), ("descheduling.md", "Brakes", STOPS + WAITS)],
)
def test_the_docs_list_every_rule_in_order_with_its_codes(page, heading, rules):
    section = (DOCS / page).read_text("utf-8").partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \| ((?:`[-a-z]+`(?:, )?)+) \|", section, re.MULTILINE)
    assert [name for name, _ in rows] == [rule.__name__ for rule in rules]
    for rule, (_, cell) in zip(rules, rows, strict=True):
        listed = {Code(code) for code in re.findall("[-a-z]+", cell)}
        assert {Code[name] for name in re.findall(r"Code\.(\w+)", inspect.getsource(rule))} <= listed


@pytest.mark.parametrize(("own", "other", "code"), [(3600, 10, "last-steady"), (3600, 300, None), (12, 10, None)])
def test_the_only_replica_that_has_stayed_ready_stays(own, other, code):
    world, pod = scene()
    pod = world.edit(pod, ready_since=NOW - own)
    sibling = world.edit(world.cluster.pods["web-1"], ready_since=NOW - other)
    assert (verdict(world, pod), verdict(world, sibling)) == (code, None)
