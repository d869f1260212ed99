"""Preemptible Jobs run in room that is requested but idle, and give it back."""

from sandbox import objects
from tests.e2e.scenes import add_quota, app, cpu_percent, nodes_of, once, outcomes, policy, shop

LEASE = {"leaderElect": True, "resourceNamespace": "waterline-system", "resourceName": "waterline-scheduler"}
RULES = {
    **policy(),
    "scheduling": {"fallbackAfter": "1s"},
    "admission": {
        "schedulerName": "waterline-scheduler",
        "schedulerLease": "waterline-system/waterline-scheduler",
        "profiles": [{"name": "batch", "preemptible": True}],
    },
}


def running(box):
    return [node for node in nodes_of(box, "crunch") if node]


def start_batch(box):
    box.create(objects.priority_class("waterline-batch", -5, preemptionPolicy="Never"))
    box.start_waterline_scheduler(RULES, {"leaderElection": LEASE})
    box.wait(
        lambda: box.find(f"/apis/coordination.k8s.io/v1/namespaces/waterline-system/leases/{LEASE['resourceName']}"),
        "the Lease",
    )
    box.install_webhook(RULES)


def test_a_quota_counts_only_the_tokens_of_a_pod_with_a_bare_container(box):
    shop(box, "a")
    add_quota(box, "shop", hard={"requests.cpu": "2"})
    start_batch(box)
    job = objects.job("shop", "crunch", 1, {"cpu": "2"})
    job["spec"]["template"]["spec"]["containers"].append({"name": "helper", "image": "helper"})
    box.create(job)
    (pod,) = box.wait(lambda: box.pods("shop", "crunch"), "the Job's pod")
    assert [each["resources"]["requests"]["cpu"] for each in pod["spec"]["containers"]] == ["1m", "1m"]


def test_a_cluster_that_is_full_by_requests_runs_batch_work_and_gives_the_room_back(box):
    shop(box, "a", "b")
    box.place(app("web", 2, "1000m", requests={"cpu": "3950m", "memory": "1Gi"}), ["a", "b"])
    box.wait_for_readings()
    assert cpu_percent(box) == {"a": 25, "b": 25}
    start_batch(box)
    job = app("crunch", 7, "500m", build=objects.job, requests={"cpu": "500m", "memory": "64Mi"})
    # Readiness is stamped in whole seconds, so a pod that is Ready at once seems to be in readings that it is not in.
    job["spec"]["template"]["metadata"]["annotations"]["sandbox.waterline.io/start-delay"] = "2s"
    ignore = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
    job["spec"] |= {"backoffLimit": 0, "podFailurePolicy": {"rules": [ignore]}}
    box.create(job)
    box.wait(lambda: len(running(box)) >= 6 and min(cpu_percent(box).values()) > 60, "the idle room to be filled")
    box.wait_for_readings()
    assert nodes_of(box, "crunch") == ["", *"aaabbb"]
    pod = box.pods("shop", "crunch")[0]
    assert pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "1m"
    assert pod["metadata"]["annotations"]["waterline.io/expected-cpu"].endswith("=500m")

    box.load.set_use("shop", "web", cpu="2600m", memory="64Mi")
    box.wait(lambda: min(cpu_percent(box).values()) >= 100, "the services' load to rise")
    box.wait_for_readings()
    with box.observe() as seen:
        report = once(box, rules=RULES)
        box.wait(lambda: len(running(box)) == 2, "the evictions to show")
    assert outcomes(report) == [("succeeded", "preempted")] * 4
    assert [move["to"] for move in report["moves"]] == [None] * 4
    assert sorted((pod.app, pod.node) for pod in seen.evicted) == [("crunch", node) for node in "aabb"]

    box.load.set_use("shop", "web", cpu="1000m", memory="64Mi")
    box.wait(lambda: len(running(box)) >= 3, "the Job to get room again once the load has fallen", 120)
