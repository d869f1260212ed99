"""Defaults leave a pod as easy to place as it was, and its rank among other pods unchanged."""

import random

import msgspec
import pytest

from tests.waterline.admission.inputs import owned, pod, quota
from waterline.admission.autoscalers import Autoscaler
from waterline.admission.facts import PriorityClass
from waterline.admission.node_sizes import sizes_of
from waterline.model.specs import WireSpec, to_spec
from waterline.recommending.published import Published
from waterline.units import Amount

SMALL = {"cpu": "10m", "memory": "32Mi"}
DEFAULTS = {"cpu": "100m", "memory": "128Mi"}
OURS = {"schedulerName": "waterline-scheduler"}


def container(name, side="requests", sidecar=False, **amounts):
    return {"name": name, "resources": {side: amounts}, **({"restartPolicy": "Always"} if sidecar else {})}


def init_requests(result):
    return [each["resources"].get("requests") for each in result.pod["spec"]["initContainers"]]


def total(spec):
    return to_spec(msgspec.convert(spec, WireSpec)).requests


@pytest.mark.parametrize("side", ["requests", "limits"])
def test_an_init_container_gets_no_more_than_the_app_asks_for(admit, side):
    result = admit(pod(containers=[container("app", side, **SMALL)], initContainers=[container("init")]))
    assert init_requests(result) == [SMALL]
    assert "init-request-capped" in [why.code for why in result.reasons]


def test_an_init_container_shares_with_the_sidecars_that_start_before_it(admit):
    first, proxy, last = container("first"), container("proxy", sidecar=True), container("last")
    result = admit(pod(containers=[container("app", **SMALL)], initContainers=[first, proxy, last]))
    assert init_requests(result) == [DEFAULTS, DEFAULTS, SMALL]


def test_an_init_container_gets_the_request_that_a_nearly_full_quota_demands(admit):
    full = quota(hard={"requests.cpu": "1"}, used={"requests.cpu": "980m"})
    result = admit(pod(containers=[container("app", **SMALL)], initContainers=[container("init")]), quotas=[full])
    assert init_requests(result) == [SMALL]


def test_an_init_container_follows_the_apps_learned_request(admit):
    learned = Published({("shop", "StatefulSet/db", "app"): Amount(10, 32 * 2**20)})
    new = pod(owned("StatefulSet", "db"), initContainers=[container("init")])
    assert init_requests(admit(new, {"learnedRequests": True}, learned=learned)) == [SMALL]


def test_an_init_container_does_not_count_on_a_request_that_is_left_out(admit):
    autoscaler = Autoscaler("shop", "hpa", "StatefulSet", "db", frozenset({("cpu", "app")}))
    result = admit(pod(owned("StatefulSet", "db"), initContainers=[container("init")]), autoscalers=[autoscaler])
    assert init_requests(result) == [{"cpu": "0", "memory": "128Mi"}]


def test_in_any_pod_the_total_is_what_it_would_be_without_its_bare_init_containers(admit):
    chance = random.Random(1)

    def some(name, **more):
        return container(name, **more, **chance.choice([{}, {}, SMALL, {"cpu": "0"}, {"cpu": "2", "memory": "1Mi"}]))

    for _ in range(500):
        inits = [some(f"init-{i}", sidecar=chance.random() < 0.4) for i in range(chance.randint(1, 4))]
        apps = [some(f"app-{i}") for i in range(chance.randint(1, 2))]
        zeroed = [
            each
            if "restartPolicy" in each
            else container(each["name"], **{"cpu": "0", "memory": "0", **each["resources"]["requests"]})
            for each in inits
        ]
        admitted, without = (admit(pod(containers=apps, initContainers=each)) for each in (inits, zeroed))
        assert total(admitted.pod["spec"]) == total(without.pod["spec"])
        assert all(each.keys() == {"cpu", "memory"} for each in init_requests(admitted))


@pytest.mark.parametrize(
    ("new", "any_scheduler"),
    [
        (pod(resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]), True),
        (pod(workloadRef={"name": "training", "podGroup": "workers"}), True),
        (pod({"labels": {"scheduling.x-k8s.io/pod-group": "training"}}), False),
        (pod(resources={"requests": {"cpu": "1"}}), False),
        (pod(tolerations=[{"key": "sla", "operator": "Gt", "value": "900"}]), False),
        (pod(initContainers=[container("init", "limits", **{"example.com/gpu": "1"})]), False),
    ],
)
def test_a_pod_keeps_the_default_scheduler_if_the_other_may_lack_what_it_uses(admit, new, any_scheduler):
    assert admit(new, OURS).left_out["schedulerName"] == "scheduler-may-lack"
    assert ("schedulerName" in admit(new).left_out) == any_scheduler


def test_huge_pages_and_plain_tolerations_need_no_special_scheduler(admit):
    plain = pod(containers=[container("app", "limits", **{"hugepages-2Mi": "4Mi"})], tolerations=[{"key": "a"}])
    assert admit(plain, OURS).pod["spec"]["schedulerName"] == "waterline-scheduler"


@pytest.mark.parametrize("value", [-10, 0, 10])
@pytest.mark.parametrize("preempts", ["Never", "PreemptLowerPriority"])
def test_the_charts_class_changes_neither_the_rank_nor_the_preemption_of_the_default_class(admit, value, preempts):
    usual, standard = PriorityClass("usual", value, True, preempts), PriorityClass("waterline-standard", 0)
    new = pod(priorityClassName="usual", priority=value, preemptionPolicy=preempts)
    spec = admit(new, {"priorityClassName": standard.name}, classes={"usual": usual, standard.name: standard}).pod[
        "spec"
    ]
    assert (spec["priority"], spec["preemptionPolicy"]) == (value, preempts)


@pytest.mark.parametrize(
    ("stated", "default", "left_out"),
    [
        ("8", "100m", True),
        ("7800m", "100m", True),
        ("3950m", "100m", True),
        ("10m", "8", True),
        ("5", "100m", False),
        ("10m", "6", False),
    ],
)
def test_a_default_never_makes_a_pod_too_large_for_the_node_that_it_needs(admit, stated, default, left_out):
    sizes = sizes_of([Amount(0, 0), Amount(4000, 2**34), Amount(8000, 2**35)])
    new = pod(containers=[container("app", cpu=stated), container("log")])
    result = admit(new, {"defaultRequests": {"cpu": default}}, node_sizes=sizes)
    assert result.left_out == ({"requests.cpu:log": "too-large-for-node"} if left_out else {})
    assert "requests.memory:log" in result.changed
