"""The sandbox behaves like a cluster in the ways that the other stories rely on."""

import pytest

from sandbox import SandboxError, objects
from sandbox.demo.moves import is_ready
from tests.e2e.scenes import evict
from waterline.kube.client import ApiError

METRICS = "/apis/metrics.k8s.io/v1beta1"
SMALL = {"cpu": "100m", "memory": "64Mi"}


@pytest.fixture
def shop(box):
    box.add_nodes(["node-a", "node-b"])
    box.add_namespace("shop")
    return box


def nodes_of(box, app):
    return [pod["spec"].get("nodeName") for pod in box.pods("shop", app)]


def test_readings_add_up_pods_and_background_and_reach_kubectl_top(shop):
    shop.place(objects.deployment("shop", "web", 2, SMALL, use={"cpu": "700m"}), ["node-a", "node-a"])
    shop.load.set_background("node-a", cpu="600m", memory="1Gi")
    shop.wait_for_readings()

    assert shop.get(f"{METRICS}/nodes/node-a")["usage"] == {"cpu": "2000000000n", "memory": "1179648Ki"}
    assert shop.kubectl("top", "node", "node-a", "--no-headers").split()[:3] == ["node-a", "2000m", "50%"]
    assert shop.kubectl("top", "pods", "-n", "shop", "-l", "app=web").count("700m") == 2

    shop.load.hide("node-a")
    assert [node["metadata"]["name"] for node in shop.items(f"{METRICS}/nodes")] == ["node-b"]
    assert shop.items(f"{METRICS}/pods") == []

    shop.load.show("node-a")
    shop.load.freeze()
    shop.load.set_use("shop", "web", cpu=1)
    assert shop.get(f"{METRICS}/nodes/node-a")["usage"]["cpu"] == "2000000000n"
    shop.load.thaw()
    shop.wait_for_readings()
    assert shop.get(f"{METRICS}/nodes/node-a")["usage"]["cpu"] == "2600000000n"


def test_every_kind_of_workload_can_be_placed(shop):
    shop.place_all(
        [
            (objects.deployment("shop", "web", 3), ["node-a", "node-a", "node-b"]),
            (objects.stateful_set("shop", "db", 2), ["node-b", "node-a"]),
            (objects.replica_set("shop", "bare", 1), ["node-b"]),
            (objects.job("shop", "batch", 2), ["node-a", "node-a"]),
            (objects.pod("shop", "lone"), ["node-b"]),
        ]
    )
    assert sorted(nodes_of(shop, "web")) == ["node-a", "node-a", "node-b"]
    assert nodes_of(shop, "db") == ["node-b", "node-a"]
    assert nodes_of(shop, "bare") + nodes_of(shop, "lone") == ["node-b", "node-b"]
    assert nodes_of(shop, "batch") == ["node-a", "node-a"]
    assert all(map(is_ready, shop.pods("shop")))
    assert shop.get("/apis/apps/v1/namespaces/shop/deployments/web")["status"]["readyReplicas"] == 3


def test_a_scene_that_cannot_be_laid_is_refused(shop):
    with pytest.raises(SandboxError, match="no node node-z"):
        shop.place(objects.deployment("shop", "web", 1), ["node-z"])
    with pytest.raises(SandboxError, match="only 1 replicas"):
        shop.place(objects.deployment("shop", "web", 1), ["node-a", "node-b"])


def test_the_replacement_of_a_placed_pod_is_scheduled_freely_and_the_observer_sees_it_all(shop):
    shop.place(objects.deployment("shop", "web", 2, SMALL), ["node-a", "node-a"])
    shop.patch("/api/v1/nodes/node-a", {"spec": {"unschedulable": True}})
    victim = shop.pods("shop")[0]["metadata"]["name"]
    shop.readiness.hold("shop", "web")

    with shop.observe() as seen:
        evict(shop, "shop", victim)
        shop.wait(lambda: sorted(pod["status"]["phase"] for pod in shop.pods("shop")) == ["Running"] * 2, "a start")
        shop.wait(lambda: "node-b" in nodes_of(shop, "web") and len(shop.pods("shop")) == 2, "the replacement")
        assert sorted(map(is_ready, shop.pods("shop"))) == [False, True]
        shop.readiness.release("shop")
        shop.wait(lambda: all(map(is_ready, shop.pods("shop"))), "the replacement to be Ready")

    assert seen.evicted == seen.deleted == [("shop", victim, "node-a", "web")]
    assert [pod.node for pod in seen.landed] == ["node-b"]
    assert seen.most_down == {("shop", "web"): 1}


def test_annotations_keep_a_pod_unready_and_slow_to_stop(shop):
    annotations = {"sandbox.waterline.io/never-ready": "true", "sandbox.waterline.io/stop-delay": "30s"}
    shop.place(objects.pod("shop", "stuck", annotations=annotations), ["node-a"])
    shop.delete("/api/v1/namespaces/shop/pods/stuck")
    shop.place(objects.pod("shop", "slow", annotations={"sandbox.waterline.io/start-delay": "200ms"}), ["node-a"])

    slow, stuck = shop.pods("shop")
    assert is_ready(slow)
    assert (stuck["status"]["phase"], is_ready(stuck)) == ("Running", False)


def test_a_second_scheduler_answers_to_its_name(shop):
    shop.start_scheduler("second")
    shop.create(objects.pod("shop", "lone", schedulerName="second"))
    assert shop.wait(lambda: nodes_of(shop, "lone")[0], "a binding") in ("node-a", "node-b")


def test_a_service_account_token_is_held_to_its_roles(shop):
    kubeconfig = shop.plane.write_kubeconfig(shop.kubectl("create", "token", "default", "-n", "shop").strip())
    with pytest.raises(SandboxError, match='"system:serviceaccount:shop:default" cannot list'):
        shop.kubectl("--kubeconfig", kubeconfig, "get", "nodes")


def test_a_reset_leaves_nothing_and_frees_every_name(shop):
    held = objects.pod("shop", "held")
    held["metadata"]["finalizers"] = ["example.com/hold"]
    shop.create_all([held, objects.priority_class("gold", 10), objects.budget("shop", "web", min_available=2)])
    shop.place_all([(objects.deployment("shop", "web", 2), ["node-a"] * 2), (objects.job("default", "j"), ["node-a"])])
    shop.patch("/api/v1/namespaces/kube-system", {"metadata": {"labels": {"team": "a"}}})
    process = shop.spawn_waterline("--help")

    shop.reset()

    assert process.returncode is not None
    assert shop.items("/api/v1/pods") == shop.items("/api/v1/nodes") == []
    assert shop.find("/apis/scheduling.k8s.io/v1/priorityclasses/gold") is None
    assert "team" not in shop.get("/api/v1/namespaces/kube-system")["metadata"]["labels"]
    with pytest.raises(ApiError, match="not found"):
        shop.get("/api/v1/namespaces/shop")
    shop.add_node("node-a")
    shop.add_namespace("shop")
    shop.place(objects.deployment("shop", "web", 1), ["node-a"])
    assert nodes_of(shop, "web") == ["node-a"]


def test_simulators_and_controllers_carry_on_after_an_outage_with_no_watch_left_to_back_off(shop, caplog):
    shop.restart_api_server()
    assert not [record for record in caplog.records if "cannot reach" in getattr(record, "error", "")]
    shop.add_node("node-c")
    shop.place(objects.deployment("shop", "web", 1, SMALL), ["node-c"])
    shop.wait_for_readings()
    assert {node["metadata"]["name"] for node in shop.items(f"{METRICS}/nodes")} == {"node-a", "node-b", "node-c"}
    (reading,) = shop.items(f"{METRICS}/namespaces/shop/pods")
    assert reading["containers"] == [{"name": "app", "usage": {"cpu": "100000000n", "memory": "65536Ki"}}]
