"""A move is judged by how its workload fares afterwards, and no eviction gets past the gate."""

from sandbox import objects
from tests.e2e.scenes import aged, app, heat, ledger, once, outcomes, policy, shop, why_staying


def test_a_workload_whose_new_pods_crash_after_ready_loses_one_replica_and_stops_no_other(box):
    shop(box, "hot", "warm", "idle", "spare")
    box.place_all([(app("bad", 4, "400m"), ["hot"] * 4), (app("good", 3, "300m"), ["warm"] * 3)])
    box.crashes.loop("shop", "bad", after=2)
    heat(box, hot="3100m", warm="2800m")
    box.install_webhook()
    aged(box, 5)
    rules = policy(minPodAge="5s", breaker={"failures": 2})
    with box.observe() as seen:
        report = once(box, rules=rules)
        assert once(box, rules=rules)["moves"] == []
    assert sorted(outcomes(report)) == [("failed", "replacement-crashed"), *[("succeeded", "moved")] * 2]
    assert sorted(pod.app for pod in seen.evicted) == ["bad", "good", "good"]
    assert seen.most_down["shop", "bad"] == seen.most_down["shop", "good"] == 1
    assert "breaker" not in ledger(box)


def test_load_that_follows_a_leader_costs_one_failover(box):
    shop(box, "hot", "second", "third", "idle")
    box.place(app("operator", 3, "50m"), ["hot", "second", "third"])
    [first] = [pod["metadata"]["name"] for pod in box.pods("shop") if pod["spec"]["nodeName"] == "hot"]
    box.load.set_leader("shop", "operator", "1200m", pod=first)
    heat(box, hot="2200m", second="2200m", third="2200m")
    box.install_webhook()
    aged(box, 4)
    with box.observe() as seen:
        report = once(box, rules=policy(minPodAge="4s"))
    assert outcomes(report) == [("failed", "heat-followed")]
    assert why_staying(report) == {"operator": "backed-off"}
    assert [pod.name for pod in seen.evicted] == [first]


def test_moves_are_not_blamed_for_a_warm_up_or_for_the_slow_pod_of_a_scale_up(box):
    shop(box, "one", "two", "three", "idle", "other")
    names = {"one": "first", "two": "second", "three": "grown"}
    box.place_all([(app(name, 2, "400m"), [node, "other"]) for node, name in names.items()])
    for name in ("first", "second"):
        box.load.warm_up("shop", name, "1300m", 5)
    heat(box, one="3000m", two="3000m", three="3000m", other="1300m")
    box.install_webhook()
    aged(box, 3)
    with box.observe() as seen:
        run = box.spawn_waterline("deschedule", "--once", policy=policy(minPodAge="3s"))
        box.wait(lambda: any("grown" in m["pod"] and m.get("ready") for m in ledger(box).get("moves", [])), "Ready")
        box.readiness.hold("shop", "grown")
        box.patch("/apis/apps/v1/namespaces/shop/deployments/grown", {"spec": {"replicas": 3}})
        assert run.wait() == 0
    # A warm-up can fill a destination for a while, and the gate then calls off a move that has yet to evict.
    assert [move["outcome"] for move in ledger(box)["recent"] if move.get("acted")] == ["succeeded"] * 3
    assert len(seen.evicted) == 3


def test_a_copied_annotation_gets_no_pod_evicted_or_changed(box):
    shop(box)
    owner = box.create(objects.deployment("kube-system", "dns", 0))["metadata"]
    mark = {"waterline.io/cut-loose": f"abc/{owner['uid']}"}
    pods = [objects.pod(namespace, "copy", annotations=mark) for namespace in ("kube-system", "shop")]
    pods[0]["metadata"]["ownerReferences"] = [
        {"apiVersion": "apps/v1", "kind": "Deployment", "name": "dns", "uid": owner["uid"]}
    ]
    box.create_all(pods)
    with box.observe() as seen:
        once(box)
        assert box.waterline("pause").returncode == 0
        once(box)
        assert box.waterline("cleanup").returncode == 0
    assert seen.deleted == []
    assert [box.get(box.path_of(pod))["metadata"]["annotations"] for pod in pods] == [mark, mark]


def test_a_surge_keeps_the_only_replica_when_the_new_pod_crashes_after_ready(box):
    shop(box, "hot", "idle")
    box.place(app("solo", 1, "400m", annotations={"waterline.io/surge": "true"}), ["hot"])
    [old] = box.pods("shop")
    box.crashes.loop("shop", "solo", after=2)
    heat(box, hot="3000m")
    box.install_webhook()
    aged(box, 4)
    with box.observe() as seen:
        assert outcomes(once(box, rules=policy(minPodAge="4s"))) == [("failed", "replacement-crashed")]
    box.wait(lambda: [pod["metadata"]["uid"] for pod in box.pods("shop")] == [old["metadata"]["uid"]], "the adoption")
    assert (seen.evicted, seen.most_down["shop", "solo"]) == ([], 0)
