"""Placeholders before the real scheduler. The tests play the autoscaler, by adding a node."""

from sandbox import objects
from tests.e2e.scenes import HOME, OURS, aged, app, free_the_lease, heat, nodes_of, once, placeholders, policy, shop

GPU = {"example.com/gpu": "1"}


def rules(**scale_out):
    return {**policy(), "scheduling": {"scaleOut": {"enabled": True, **scale_out}}}


def unschedulable(box):
    def is_refused(pod):
        return any(each.get("reason") == "Unschedulable" for each in pod["status"].get("conditions", []))

    return box.wait(lambda: list(filter(is_refused, placeholders(box))), "an unschedulable placeholder")


def full_shop(box):
    """Both nodes are over the line, and nearly empty by requests."""
    shop(box, "a", "b")
    if not box.find(f"/api/v1/namespaces/{HOME}"):
        box.add_namespace(HOME)
    box.patch(
        f"/api/v1/namespaces/{HOME}", {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    )
    box.place(app("web", 2, "650m", **OURS), ["a", "b"])
    heat(box, a="2000m", b="2000m")


def scale(box, replicas):
    box.patch("/apis/apps/v1/namespaces/shop/deployments/web", {"spec": {"replicas": replicas}})


def test_an_added_replica_waits_for_the_new_node_while_a_lost_one_is_replaced_at_once(box):
    full_shop(box)
    box.start_waterline_scheduler(rules())
    box.create(objects.priority_class("waterline-placeholder", -10, preemptionPolicy="Never"))
    box.spawn_waterline("deschedule", "--listen", f"127.0.0.1:{box.free_port()}", policy=rules() | policy(sustain="1h"))
    scale(box, 3)
    (placeholder,) = unschedulable(box)
    spec = placeholder["spec"]
    assert spec["containers"][0]["resources"]["requests"]["cpu"] == "1"
    assert (spec["priority"], spec["preemptionPolicy"]) == (-10, "Never")
    assert "hostname" not in str(spec["affinity"]["nodeAffinity"])

    (waiting,) = (pod["metadata"]["name"] for pod in box.pods("shop", "web") if "nodeName" not in pod["spec"])
    lost = next(pod for pod in box.pods("shop", "web") if pod["spec"].get("nodeName") == "a")
    box.load.set_background("a", cpu="2700m")
    box.wait_for_readings()
    box.delete(f"/api/v1/namespaces/shop/pods/{lost['metadata']['name']}")

    def bound():
        return {pod["metadata"]["name"] for pod in box.pods("shop", "web") if "nodeName" in pod["spec"]}

    box.wait(lambda: len(bound() - {lost["metadata"]["name"]}) == 2, "the replacement to be bound")
    assert waiting not in bound()

    box.load.hide("new")
    box.add_node("new")
    box.wait(lambda: "new" in nodes_of(box, "web") and not placeholders(box), "the pod to take the room")
    assert len(box.pods("shop", "web")) == len(bound()) == 3


def test_with_no_new_node_the_pod_falls_back_and_the_placeholder_of_a_killed_descheduler_goes(box):
    full_shop(box)
    box.start_waterline_scheduler(rules(maxWait="12s"))
    process = box.spawn_waterline("deschedule", "--listen", f"127.0.0.1:{box.free_port()}", policy=rules(maxPerHour=1))
    scale(box, 4)
    assert len(unschedulable(box)) == 1
    process.kill()
    free_the_lease(box)
    aged(box, 1, HOME)
    once(box, rules=rules(maxPerHour=1, timeout="1s"))
    assert placeholders(box) == []
    box.wait(lambda: "" not in nodes_of(box, "web"), "the fallback")


def test_a_hot_node_with_no_destination_gets_a_node_like_its_own_and_its_pod_moves_there(box):
    def add_node(name, zone):
        box.add_node(name, labels={"zone": zone}, taints=[{"key": "gpu", "effect": "NoSchedule"}], extended=GPU)

    shop(box, "plain")
    add_node("hot", "x")
    add_node("bare", "x")
    add_node("other", "x")
    web = app("web", 2, "650m", nodeSelector={"zone": "x"}, tolerations=[{"key": "gpu", "operator": "Exists"}])
    web["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = GPU
    box.place(web, ["hot", "other"])
    heat(box, hot="2700m", other="2000m", bare="2500m")
    once(box, "--dry-run", rules=rules())
    assert placeholders(box) == []
    box.spawn_waterline("deschedule", "--listen", f"127.0.0.1:{box.free_port()}", policy=rules())
    (placeholder,) = unschedulable(box)
    assert placeholder["spec"]["containers"][0]["resources"]["limits"] == GPU

    box.install_webhook()
    add_node("elsewhere", "y")
    box.load.hide("new")
    add_node("new", "x")
    box.wait(lambda: [pod["spec"].get("nodeName") for pod in placeholders(box)] == ["new"], "it to hold the node")
    box.load.show("new")
    box.wait(lambda: nodes_of(box, "web") == ["new", "other"] and not placeholders(box), "the move")


def test_switching_off_and_cleanup_each_remove_a_placeholder(box):
    full_shop(box)
    heat(box, a="2700m")
    once(box, rules=rules())
    unschedulable(box)
    assert "placeholder" not in box.waterline("doctor").stdout
    once(box)
    assert placeholders(box) == []
    once(box, rules=rules())
    unschedulable(box)
    assert "Deleted placeholder waterline-system/waterline-placeholder-" in box.waterline("cleanup").stdout
    assert placeholders(box) == []
    assert box.find(f"/api/v1/namespaces/{HOME}/configmaps/waterline-scale-out") is None


def test_a_replica_that_was_lost_while_no_extender_ran_is_replaced_at_once(box):
    full_shop(box)
    box.load.set_background("a", cpu="2700m")
    lost = next(pod for pod in box.pods("shop", "web") if pod["spec"].get("nodeName") == "a")
    box.delete(f"/api/v1/namespaces/shop/pods/{lost['metadata']['name']}")
    box.wait(lambda: nodes_of(box, "web") == ["", "b"], "a Pending replacement")
    box.wait_for_readings()
    box.start_waterline_scheduler({**policy(), "scheduling": {"fallbackAfter": "never", "scaleOut": {"enabled": True}}})
    box.wait(lambda: "" not in nodes_of(box, "web"), "the replacement to be bound")
