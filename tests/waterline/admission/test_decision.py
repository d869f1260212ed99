import msgspec
import pytest

from tests.waterline.admission.inputs import MOVE, PREFERRED, owned, pod, quota
from waterline.admission.autoscalers import Autoscaler
from waterline.admission.facts import NamedLease, PriorityClass
from waterline.admission.limit_ranges import Bounds, LimitRange
from waterline.admission.quotas import QUOTAS
from waterline.model.leases import Lease
from waterline.model.namespaces import Namespace

CPU, MEMORY = "requests.cpu:app", "requests.memory:app"
OPTED_IN = {"waterline-injection": "enabled"}


def test_a_bare_pod_gets_everything_and_a_record_of_it(admit):
    assert admit(pod()).pod == pod(
        {"annotations": {"waterline.io/injected": f"schedulerName,priorityClassName,{CPU},{MEMORY}"}},
        containers=[{"name": "app", "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}}}],
        schedulerName="second",
        priorityClassName="standard",
        priority=100,
        preemptionPolicy="PreemptLowerPriority",
    )


@pytest.mark.parametrize(
    ("metadata", "known", "code"),
    [
        ({}, {"namespace": None}, "admitted-out-of-scope"),
        ({}, {"namespace": Namespace("shop")}, "admitted-out-of-scope"),
        ({}, {"namespace": Namespace("kube-system", OPTED_IN)}, "admitted-out-of-scope"),
        ({}, {"namespace": Namespace("waterline-system", OPTED_IN)}, "admitted-out-of-scope"),
        (owned("DaemonSet", "agent"), {}, "part-of-node"),
        ({"annotations": {"kubernetes.io/config.mirror": "x"}}, {}, "part-of-node"),
        ({"annotations": {"notes": "é" * (128 * 1024 - 20)}}, {}, "annotations-full"),
    ],
)
def test_some_pods_are_left_wholly_alone(admit, metadata, known, code):
    result = admit(pod(metadata), move=MOVE, **known)
    assert (result.patch, result.left_out) == ([], {"everything": code})


def test_a_pod_is_changed_until_its_annotations_are_256_bytes_under_the_limit(admit):
    def with_notes(length):
        return admit(pod({"annotations": {"notes": "x" * length}}))

    taken = sum(len(name) + len(value) for name, value in with_notes(0).pod["metadata"]["annotations"].items())
    room = 256 * 1024 - 256 - taken
    assert (with_notes(room).left_out, with_notes(room + 1).left_out) == ({}, {"everything": "annotations-full"})


def test_a_pod_that_names_its_node_gets_only_the_class(admit):
    result = admit(pod(nodeName="a"), move=MOVE)
    assert result.changed == ["priorityClassName"]
    assert set(result.left_out.values()) == {"node-chosen"}


def test_a_null_default_sets_no_request(admit):
    result = admit(pod(), {"defaultRequests": {"cpu": None}})
    assert result.pod["spec"]["containers"][0]["resources"] == {"requests": {"memory": "128Mi"}}


@pytest.mark.parametrize(("holder", "renewed", "held"), [("x", 990, True), ("x", 980, False), ("", 999, False)])
def test_the_scheduler_is_named_only_while_its_lease_is_held(admit, holder, renewed, held):
    lease = Lease("second", "1", holder, renewed, 15, {})
    result = admit(
        pod(),
        {"schedulerLease": "kube-system/second"},
        leases={"kube-system/second": NamedLease("kube-system/second", lease)},
    )
    assert ("schedulerName" in result.changed) == held


@pytest.mark.parametrize(("default", "left_out"), [(50, None), (100, None), (101, "class-below-default")])
def test_the_clusters_default_class_is_replaced_but_never_by_a_lower_one(admit, default, left_out):
    classes = {"standard": PriorityClass("standard", 100), "usual": PriorityClass("usual", default, True)}
    result = admit(pod(priorityClassName="usual", priority=default), classes=classes)
    assert result.left_out.get("priorityClassName") == left_out
    assert result.pod["spec"]["priority"] == max(default, 100)


@pytest.mark.parametrize(
    ("bounds", "left_out"),
    [
        (Bounds("Container", min={"cpu": "101m"}), [CPU]),
        (Bounds("Container", max={"memory": "127Mi"}), [MEMORY]),
        (Bounds("Container", min={"cpu": "100m"}, max={"memory": "128Mi"}), []),
        (Bounds("Container", max_limit_request_ratio={"cpu": "2"}), [CPU]),
        (Bounds("Pod", max={"cpu": "4"}), [CPU]),
        (Bounds("Pod", min={"cpu": "1"}, max_limit_request_ratio={"cpu": "2"}), []),
        (Bounds("PersistentVolumeClaim", min={"storage": "1Gi"}), []),
    ],
)
def test_a_request_that_a_limit_range_could_refuse_is_left_out(admit, bounds, left_out):
    result = admit(pod(), limit_ranges=[LimitRange("shop", "bounds", (bounds,))])
    assert result.left_out == dict.fromkeys(left_out, "outside-limit-range")


@pytest.mark.parametrize(
    ("given_quota", "spec", "left_out"),
    [
        (quota(), {}, []),
        (quota(("BestEffort", "Exists")), {}, []),
        (quota(("NotBestEffort", "Exists")), {}, [CPU, MEMORY]),
        (quota(("NotBestEffort", "Exists")), {"containers": [{"resources": {"requests": {"cpu": "1"}}}]}, []),
        (quota(("NotBestEffort", "Exists"), ("Terminating", "Exists")), {}, []),
        (quota(("NotBestEffort", "Exists"), ("Terminating", "Exists")), {"activeDeadlineSeconds": 9}, [CPU, MEMORY]),
        (quota(("PriorityClass", "In", ("standard",))), {}, ["priorityClassName"]),
        (quota(("PriorityClass", "Exists")), {}, ["priorityClassName"]),
        (quota(("PriorityClass", "In", ("other",))), {}, []),
        (quota(("PriorityClass", "NotIn", ("other",))), {}, []),
        (quota(("PriorityClass", "Exists"), ("NotBestEffort", "Exists")), {}, ["priorityClassName"]),
    ],
)
def test_no_change_brings_a_pod_under_another_quota(admit, given_quota, spec, left_out):
    assert admit(pod(**spec), quotas=[given_quota]).left_out == dict.fromkeys(left_out, "enters-quota")


@pytest.mark.parametrize("key", ["cpu", "requests.cpu"])
@pytest.mark.parametrize(("used", "left_out"), [("800m", {}), ("801m", {CPU: "quota-nearly-used"})])
def test_defaults_leave_the_last_tenth_of_a_quota(admit, key, used, left_out):
    assert admit(pod(), quotas=[quota(hard={key: "1"}, used={key: used})]).left_out == left_out


@pytest.mark.parametrize(("wanted", "enforced"), [("1", "10"), ("10", "1"), (None, "1"), ("1", None)])
def test_a_quota_that_is_being_changed_counts_with_its_lower_limit(admit, wanted, enforced):
    spec, status = ({"hard": {"cpu": cores} if cores else {}} for cores in (wanted, enforced))
    written = {"metadata": {"name": "q"}, "spec": spec, "status": {**status, "used": {"cpu": "900m"}}}
    changing = QUOTAS.to_record(msgspec.convert(written, QUOTAS.wire))
    assert admit(pod(), quotas=[changing]).left_out == {CPU: "quota-nearly-used"}


@pytest.mark.parametrize(
    ("target", "metadata", "container", "scaled"),
    [
        (("Deployment", "web"), owned("ReplicaSet", "web-5d", **{"pod-template-hash": "5d"}), "", True),
        (("Deployment", "web"), owned("ReplicaSet", "web-api-5d", **{"pod-template-hash": "5d"}), "", False),
        (("Rollout", "web"), owned("ReplicaSet", "web-5d", **{"rollouts-pod-template-hash": "5d"}), "", True),
        (("StatefulSet", "db"), owned("StatefulSet", "db"), "app", True),
        (("StatefulSet", "db"), owned("StatefulSet", "db"), "proxy", False),
        (("StatefulSet", "db"), owned("ReplicaSet", "db"), "", False),
        (("Prometheus", "main"), owned("StatefulSet", "prometheus-main"), "", True),
        (("Deployment", "web"), {}, "", False),
    ],
)
def test_a_request_that_an_autoscaler_would_divide_by_is_left_out(admit, target, metadata, container, scaled):
    result = admit(pod(metadata), autoscalers=[Autoscaler("shop", "hpa", *target, frozenset({("cpu", container)}))])
    assert result.left_out == ({CPU: "autoscaled-by-request"} if scaled else {})


def test_steering_terms_follow_the_pods_own(admit):
    own = {"weight": 1, "preference": {"matchExpressions": [{"key": "disk", "operator": "Exists"}]}}
    steered = admit(pod(affinity={"nodeAffinity": {PREFERRED: [own]}}), move=MOVE).pod
    first, destination, roomy = steered["spec"]["affinity"]["nodeAffinity"][PREFERRED]
    assert first == own
    assert destination["preference"] == {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b"]}]}
    assert roomy["preference"]["matchExpressions"][0]["values"] == ["b", "c"]
    assert steered["metadata"]["annotations"]["waterline.io/move"] == "m1"


def test_with_a_stale_cache_a_replacement_is_still_steered_but_gets_no_defaults(admit):
    result = admit(pod(), move=MOVE, stale="/api/v1/resourcequotas")
    assert result.left_out == {"defaults": "admission-cache-stale"}
    assert {step["path"].split("/")[2] for step in result.patch} == {"affinity", "annotations"}
