"""Amplified pods, with the real API server, schedulers and HPA controller."""

import json

from sandbox import objects
from tests.e2e.autoscalers import autoscale, warnings
from tests.e2e.scenes import OPTED_IN, app, heat, nodes_of, once, outcomes, policy, shop
from waterline.kube.client import ApiError

THREE = {"amplification": {"cpu": 3}}
TWO_CORES = {"cpu": "2", "memory": "64Mi"}
PODS = "/api/v1/namespaces/shop/pods"


def cpus(box, name):
    return [pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] for pod in box.pods("shop", name)]


def bound(box, name):
    return [node for node in nodes_of(box, name) if node]


def test_an_eight_core_node_takes_ten_two_core_pods_and_nothing_is_refused_for_it(box):
    box.add_node("only", cpu="8")
    box.add_namespace("shop", labels=OPTED_IN)
    box.install_webhook({"admission": THREE})
    box.create(app("web", 10, "200m", requests=TWO_CORES))
    box.wait(lambda: len(bound(box, "web")) == 10, "all ten to be bound")
    assert cpus(box, "web") == ["666m"] * 10
    assert box.pods("shop", "web")[0]["metadata"]["annotations"]["waterline.io/original-cpu"] == "app=2000m->666m"

    def admitted(**resources):
        pod = objects.pod("shop", "tried")
        pod["spec"]["containers"][0]["resources"] = resources
        return box.post(f"{PODS}?dryRun=All", pod)["spec"]["containers"][0]["resources"]["requests"]["cpu"]

    assert admitted(limits=TWO_CORES) == "2"
    assert admitted(limits={"cpu": "3"}) == "1"
    limits = [{"type": "Container", "min": {"cpu": "200m"}}, {"type": "Pod", "maxLimitRequestRatio": {"cpu": "6"}}]
    box.post("/api/v1/namespaces/shop/limitranges", {"metadata": {"name": "range"}, "spec": {"limits": limits}})

    def is_known():
        return admitted(requests={"cpu": "300m"}, limits={"cpu": "300m"}) == "300m"

    box.wait(lambda: _unless_refused(is_known), "the webhook to know of the LimitRange")
    assert admitted(requests={"cpu": "1500m"}, limits={"cpu": "3"}) == "500m"
    assert admitted(requests={"cpu": "1500m"}, limits={"cpu": "3001m"}) == "1500m"


def _unless_refused(attempt):
    try:
        return attempt()
    except ApiError:
        return False


def test_the_extender_charges_the_original_request_until_a_replica_is_measured(box):
    box.add_node("only", cpu="8")
    box.add_namespace("shop", labels=OPTED_IN)
    box.wait_for_readings()
    admission = {**THREE, "schedulerName": "waterline-scheduler"}
    rules = {**policy(), "scheduling": {"fallbackAfter": "10m"}, "admission": admission}
    box.start_waterline_scheduler(rules)
    box.install_webhook(rules)
    box.create(app("web", 10, "200m", requests=TWO_CORES, annotations={"sandbox.waterline.io/start-delay": "6s"}))

    def refused():
        conditions = (each for pod in box.pods("shop", "web") for each in pod["status"].get("conditions", ()))
        return sum(each.get("reason") == "Unschedulable" for each in conditions)

    box.wait(lambda: refused() == 8, "the line to refuse all but two")
    assert len(bound(box, "web")) == 2
    box.wait(lambda: len(bound(box, "web")) == 10, "real use to let the rest in", 90)


def test_a_pod_is_moved_by_its_divided_request_and_stays_once_only_the_full_one_would_do(box):
    shop(box, "hot", "idle")
    rules = {**policy(), "admission": THREE}
    box.place(
        app("filler", 1, "10m", requests={"cpu": "3", "memory": "64Mi"}, annotations={"waterline.io/evict": "false"}),
        ["idle"],
    )
    tried = box.waterline("plan", "--consolidate", "--amplify", "3", "-o", "json")
    assert "1 of 1 change" in json.loads(tried.stdout)["notes"][0]
    box.install_webhook(rules)
    box.patch("/api/v1/nodes/idle", {"spec": {"unschedulable": True}})
    box.create(app("web", 2, "400m", requests=TWO_CORES))
    box.wait(lambda: bound(box, "web") == ["hot", "hot"], "both replicas")
    box.patch("/api/v1/nodes/idle", {"spec": {"unschedulable": False}})
    box.wait(lambda: all(pod["status"]["phase"] == "Running" for pod in box.pods("shop")), "the pods to run")
    heat(box, hot="2600m")

    def planned(given):
        return json.loads(box.waterline("plan", "-o", "json", policy=given).stdout)["moves"]

    box.wait(lambda: planned(rules), "a move to be planned")
    assert planned(policy()) == []
    assert [outcome for outcome, _ in outcomes(once(box, rules=rules))] == ["succeeded"]
    assert (nodes_of(box, "web"), set(cpus(box, "web"))) == (["hot", "idle"], {"666m"})


def test_an_autoscaler_that_comes_later_gets_the_original_requests_back_and_new_pods_keep_theirs(box):
    shop(box, "a", "b")
    rules = {**policy(), "admission": THREE}
    box.install_webhook(rules)
    box.create(app("web", 2, "450m", requests={"cpu": "900m", "memory": "64Mi"}))
    box.wait(lambda: [pod["status"]["phase"] for pod in box.pods("shop")] == ["Running"] * 2, "the pods")
    first = {pod["metadata"]["uid"] for pod in box.pods("shop")}
    assert cpus(box, "web") == ["300m"] * 2
    box.spawn_waterline("deschedule", policy=rules)
    autoscale(box, "web", "cpu")
    box.wait(lambda: warnings(box) == {("web", "RequestsWithdrawn")}, "the Event", 60)
    assert first <= {pod["metadata"]["uid"] for pod in box.pods("shop")}
    box.patch("/apis/apps/v1/namespaces/shop/deployments/web", {"spec": {"replicas": 4}})
    box.wait(lambda: cpus(box, "web") == ["900m"] * 4, "every replica to have the full request")
