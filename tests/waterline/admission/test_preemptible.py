from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.waterline.admission.inputs import quota
from tests.worlds import BATCH, World, spec
from waterline import names
from waterline.admission.autoscalers import Autoscaler
from waterline.admission.facts import NamedLease, PriorityClass
from waterline.admission.limit_ranges import Bounds, LimitRange
from waterline.model.namespaces import Namespace
from waterline.policy import Policy, PolicyError, parse_policy
from waterline.recommending.published import Published
from waterline.units import Amount

HELD = SimpleNamespace(held_at=lambda now: True)
LEARNED = Published({("shop", "Deployment/web", "app"): Amount(340, 2**20)})


def pod(resources, kind="Job", name="crunch", annotations=None, **fields):
    owner = {"kind": kind, "name": name, "uid": "u", "controller": True}
    metadata = {"ownerReferences": [owner], "labels": {"pod-template-hash": "abc"}, "annotations": annotations or {}}
    return {"metadata": metadata, "spec": {"containers": [{"name": "app", "resources": resources}], **fields}}


def cpu_of(admitted):
    return admitted.pod["spec"]["containers"][0]["resources"].get("requests", {}).get("cpu")


def bounded(kind, **bounds):
    return {"limit_ranges": [LimitRange("shop", "range", (Bounds(kind, **bounds),))]}


@pytest.fixture
def batch(admit):
    up = {
        "classes": {names.BATCH_CLASS: PriorityClass(names.BATCH_CLASS, -5)},
        "leases": {"sys/ours": NamedLease("sys/ours", HELD)},
    }
    return lambda new, **known: admit(new, BATCH, **{**up, **known})


@pytest.mark.parametrize(
    ("resources", "known", "token", "expected"),
    [
        ({"requests": {"cpu": "2"}}, {}, "1m", "app=2000m"),
        ({}, {}, "1m", "app=100m"),
        ({"requests": {"cpu": "2"}}, bounded("Container", min={"cpu": "50m"}), "50m", "app=2000m"),
        (
            {"requests": {"cpu": "2"}, "limits": {"cpu": "2"}},
            bounded("Container", max_limit_request_ratio={"cpu": "4"}),
            "501m",
            "app=2000m",
        ),
    ],
)
def test_a_job_gets_the_least_request_allowed_and_a_second_pass_changes_nothing(
    batch, resources, known, token, expected
):
    admitted = batch(pod(resources), **known)
    assert (cpu_of(admitted), admitted.pod["metadata"]["annotations"][names.EXPECTED_CPU]) == (token, expected)
    assert admitted.pod["spec"]["priorityClassName"] == names.BATCH_CLASS
    assert batch(admitted.pod, **known).patch == []


@pytest.mark.parametrize("known", [{"node_sizes": {"cpu": [4000]}}, {"quotas": [quota(hard={"requests.cpu": "10m"})]}])
@pytest.mark.parametrize("injected_later", [False, True])
def test_a_bare_container_is_judged_by_the_tokens_and_not_the_requests_that_they_replace(batch, known, injected_later):
    new = pod({"requests": {"cpu": "3950m"}})
    if injected_later:
        new = batch(new, **known).pod
    new["spec"]["containers"].append({"name": "proxy"})
    admitted = batch(new, **known)
    assert [each["resources"]["requests"]["cpu"] for each in admitted.pod["spec"]["containers"]] == ["1m", "1m"]
    assert admitted.pod["metadata"]["annotations"][names.EXPECTED_CPU] == "app=3950m,proxy=100m"
    assert batch(admitted.pod, **known).patch == []


def test_tokens_too_leave_the_end_of_a_quota_to_pods_that_state_their_own(batch):
    nearly_used = quota(hard={"requests.cpu": "1"}, used={"requests.cpu": "900m"})
    assert batch(pod({}), quotas=[nearly_used]).left_out == {"requests.cpu:app": "quota-nearly-used"}


def test_a_pod_that_gets_no_tokens_is_judged_by_its_own_requests(batch):
    new = pod({"requests": {"cpu": "3950m"}}, annotations={names.EVICT: "false"})
    new["spec"]["containers"].append({"name": "proxy"})
    assert batch(new, node_sizes={"cpu": [4000]}).left_out["requests.cpu:proxy"] == "too-large-for-node"


@pytest.mark.parametrize(
    ("details", "known"),
    [
        ({"kind": "ReplicaSet"}, {}),
        ({"priorityClassName": "own"}, {}),
        ({"schedulerName": "own"}, {}),
        ({"schedulerName": "waterline-scheduler"}, {"leases": {}}),
        ({"annotations": {names.EVICT: "false"}}, {}),
        ({"annotations": {names.EVICT: "no"}}, {}),
        ({}, {"leases": {}}),
        ({}, {"classes": {}}),
        ({}, {"namespace": Namespace("shop", {"waterline-injection": "enabled"}, {names.MODE: "observe"})}),
        ({}, bounded("Pod", min={"cpu": "1"})),
    ],
)
def test_it_is_all_or_nothing(batch, details, known):
    admitted = batch(pod({"requests": {"cpu": "2"}}, **details), **known)
    assert cpu_of(admitted) == "2"
    assert names.EXPECTED_CPU not in admitted.pod["metadata"]["annotations"]


@pytest.mark.parametrize("forged", ["app=1m", "app=-5m,=,x", ""])
def test_an_author_cannot_lower_the_expected_use(batch, forged):
    admitted = batch(pod({"requests": {"cpu": "2"}}, annotations={names.EXPECTED_CPU: forged}))
    assert admitted.pod["metadata"]["annotations"][names.EXPECTED_CPU] == "app=2000m"


def test_a_guaranteed_pod_is_told_that_it_changes_class(batch):
    both = {"cpu": "1", "memory": "1Gi"}
    assert "no-longer-guaranteed" in [why.code for why in batch(pod({"requests": both, "limits": both})).reasons]


def test_a_preemptible_profile_needs_waterlines_scheduler():
    with pytest.raises(PolicyError, match="needs Waterline's scheduler"):
        parse_policy("admission: {profiles: [{name: batch, preemptible: true}]}")


@pytest.mark.parametrize(
    ("on", "resources", "known", "cpu"),
    [
        (True, {}, {}, "340m"),
        (False, {}, {}, "100m"),
        (True, {"limits": {"cpu": "200m"}}, {}, None),
        (True, {}, bounded("Container", max={"cpu": "200m"}), "100m"),
        (True, {}, {"autoscalers": [Autoscaler("shop", "h", "Deployment", "web", frozenset({("cpu", "")}))]}, None),
    ],
)
def test_a_recommendation_replaces_the_default_unless_something_objects(admit, on, resources, known, cpu):
    new = pod(resources, "ReplicaSet", "web-abc")
    assert cpu_of(admit(new, {"learnedRequests": on}, learned=LEARNED, **known)) == cpu


def test_a_replacement_asks_for_the_recommendation_where_the_webhook_filled_the_request_in():
    world, policy = World(a=10), Policy.model_validate({"admission": {"learnedRequests": True}})
    (own,) = world.app("web", ["a"], 1, kind="Deployment", pod_spec=spec(10))
    given = world.edit(own, annotations={names.INJECTED: "requests.cpu:app"})
    situation = replace(world.situation(), policy=policy, learned=LEARNED)
    asked = [situation.replacements.of(each).spec.requests.cpu_millis for each in (own, given)]
    assert asked == [100, 340]
