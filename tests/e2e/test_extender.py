"""The stock kube-scheduler, with the shipped configuration and the extender beside it."""

import signal
from collections import Counter

from sandbox import objects
from tests.e2e.scenes import OURS, app, heat, nodes_of, once, outcomes, policy, shop


def rules(**scheduling):
    return {**policy(), "scheduling": {"fallbackAfter": "never", **scheduling}}


def refusals(box, name):
    """The scheduler's messages for the pods that it could not place."""
    conditions = (c for pod in box.pods("shop", name) for c in pod["status"].get("conditions", []))
    return [c["message"] for c in conditions if c["type"] == "PodScheduled" and c["status"] == "False"]


def woken(box):
    nodes = (node["metadata"] for node in box.items("/api/v1/nodes"))
    return [node["name"] for node in nodes if "waterline.io/woken" in node.get("annotations", {})]


def node_of(box, pod):
    box.create(pod)
    return box.wait(lambda: nodes_of(box, pod["metadata"]["name"])[0], "the pod to be bound")


def test_the_fourth_replica_waits_for_the_hot_node_to_cool(box):
    shop(box, "a", "b", "c", "hot")
    heat(box, hot="3000m")
    box.add_node("0-control-plane", taints=[{"key": "control-plane", "effect": "NoSchedule"}])
    box.start_waterline_scheduler(rules())
    box.install_webhook({"admission": OURS})
    apart = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "kubernetes.io/hostname"}
    box.create(
        app("web", 4, "100m", affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}})
    )
    box.wait(lambda: nodes_of(box, "web") == ["", "a", "b", "c"] and refusals(box, "web"), "three to run")
    assert "1 node(s) cpu usage exceed threshold" in refusals(box, "web")[0]
    assert woken(box) == []
    box.patch("/api/v1/nodes/0-control-plane", {"metadata": {"annotations": {"waterline.io/woken": "long ago"}}})

    box.load.set_background("hot", cpu="0")
    box.wait(lambda: nodes_of(box, "web") == ["a", "b", "c", "hot"], "the fourth to be bound")
    box.wait(lambda: woken(box) == ["hot"], "the annotation to be on the pod's candidate alone")


def test_a_refusal_for_load_preempts_nothing_and_a_want_of_requests_still_does(box):
    shop(box, "a", "b")
    box.add_namespace("strangers")
    box.create(objects.priority_class("high", 1000))
    box.place(app("stranger", 1, "3800m", namespace="strangers", requests={"cpu": "3800m"}), ["b"])
    heat(box, a="2700m")
    box.start_waterline_scheduler(rules(fallbackAfter="2s"))
    urgent = {"priorityClassName": "high", **OURS}
    with box.observe() as seen:
        box.create(objects.pod("shop", "first", {"cpu": "1"}, use={"cpu": "10m"}, **urgent))
        assert "1 node(s) cpu usage exceed threshold" in box.wait(lambda: refusals(box, "first"), "a refusal")[0]
        assert box.wait(lambda: nodes_of(box, "first")[0], "the fallback") == "a"
    assert seen.deleted == []
    assert node_of(box, objects.pod("shop", "second", {"cpu": "3500m"}, **urgent)) == "b"


def test_over_the_line_a_pod_gets_the_memory_it_needs_and_soft_constraints_and_spreading_count(box):
    shop(box, "a", "b", "c")
    box.add_node("small", memory="4Gi")
    box.load.set_background("small", memory="2400Mi")
    heat(box, small="2640m", a="2700m", b="2900m", c="3100m")
    box.start_waterline_scheduler({"usage": {"interval": "1s"}})
    assert node_of(box, objects.pod("shop", "large", {"cpu": "10m", "memory": "3000Mi"}, **OURS)) == "a"
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["c"]}]}
    fond = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": term}]}}
    assert node_of(box, objects.pod("shop", "picky", {"cpu": "10m"}, affinity=fond, **OURS)) == "c"
    box.create(app("web", 4, "10m", **OURS))
    box.wait(lambda: len(list(filter(None, nodes_of(box, "web")))) == 4, "the replicas to be bound")
    assert nodes_of(box, "web") == ["a", "b", "c", "small"]


def test_when_both_schedulers_have_a_backlog_a_new_node_gets_no_more_than_fits(box):
    shop(box, "tiny")
    box.place(app("ballast", 1, "0", requests={"cpu": "4"}), ["tiny"])
    box.start_waterline_scheduler({"usage": {"interval": "1s"}})
    for name, scheduler in (("theirs", {}), ("ours", OURS)):
        box.create(app(name, 6, "10m", requests={"cpu": "1"}, **scheduler))
        box.wait(lambda name=name: len(refusals(box, name)) == 6, "a backlog")

    def bound():
        return Counter(filter(None, nodes_of(box, "theirs") + nodes_of(box, "ours")))

    for number in (1, 2, 3):
        box.add_node(f"new-{number}")
        box.wait(lambda number=number: bound().total() >= 4 * number, "the node to fill")
        box.wait_for_readings()
    assert bound() == {"new-1": 4, "new-2": 4, "new-3": 4}


def test_when_every_node_is_over_the_line_only_pods_of_equal_priority_wait_and_then_fall_back(box):
    shop(box, "busy", "batchy")
    box.create(objects.priority_class("high", 1000))
    box.place(app("batch", 1, "3000m"), ["batchy"])
    heat(box, busy="2800m")
    box.start_waterline_scheduler(rules(fallbackAfter="3s"))
    with box.observe() as seen:
        box.create(objects.pod("shop", "plain", {"cpu": "100m"}, **OURS))
        assert "2 node(s) cpu usage exceed threshold" in box.wait(lambda: refusals(box, "plain"), "a refusal")[0]
        assert (
            node_of(box, objects.pod("shop", "urgent", {"cpu": "100m"}, priorityClassName="high", **OURS)) == "batchy"
        )
        box.wait(lambda: nodes_of(box, "plain") == ["busy"], "the fallback")
    assert seen.deleted == []


def test_a_burst_between_two_readings_fills_each_node_exactly_to_the_line(box):
    shop(box, "a", "b", "c", "d")
    heat(box, a="200m", b="1000m", c="2000m", d="2700m")
    box.load.freeze()
    box.start_waterline_scheduler(rules())
    box.create(objects.deployment("shop", "burst", 60, {"cpu": "100m"}, **OURS))
    box.wait(lambda: len(refusals(box, "burst")) + sum(map(bool, nodes_of(box, "burst"))) == 60, "every decision")
    box.wait(lambda: nodes_of(box, "burst").count("") <= 14, "the room to be used")
    assert Counter(nodes_of(box, "burst")) == {"a": 24, "b": 16, "c": 6, "": 14}


def test_the_best_scored_node_wins_by_one_point_against_requests_and_without_the_extender_requests_decide(box):
    shop(box, "best", "second", "third")
    box.place(app("ballast", 1, "0", requests={"cpu": "3500m", "memory": "14Gi"}), ["best"])
    heat(box, best="1100m", second="1080m", third="400m")
    box.load.freeze()
    packing = {"scorer": "target-load-packing", "scorers": {"targetLoadPacking": {"target": 30}}}
    ours = box.start_waterline_scheduler(rules(**packing))
    for number in range(5):
        name = f"probe-{number}"
        assert node_of(box, objects.pod("shop", name, {"cpu": "100m"}, **OURS)) == "best"
        box.delete(f"/api/v1/namespaces/shop/pods/{name}")
        box.wait(lambda name=name: not box.pods("shop", name), "the pod to go")

    prefers = [
        {"weight": 1, "preference": {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["third"]}]}}
    ]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": prefers}}
    assert node_of(box, objects.pod("shop", "picky", {"cpu": "100m"}, affinity=affinity, **OURS)) == "third"

    ours.extender.send(signal.SIGSTOP)
    assert node_of(box, objects.pod("shop", "slow", {"cpu": "100m"}, **OURS)) != "best"
    ours.extender.kill()
    assert node_of(box, objects.pod("shop", "dead", {"cpu": "100m"}, **OURS)) != "best"


def test_a_replacement_gets_the_room_that_its_move_keeps_and_without_readings_pods_are_still_placed(box):
    shop(box, "hot", "snug", "full")
    box.start_waterline_scheduler({**rules(), "usage": {"interval": "1s", "maxAge": "5s"}})
    box.place(app("web", 2, "400m", **OURS), ["hot", "full"])
    heat(box, hot="3000m", snug="2200m", full="2200m")
    assert outcomes(once(box)) == [("succeeded", "moved")]
    assert nodes_of(box, "web") == ["full", "snug"]

    box.create(objects.pod("shop", "blind", {"cpu": "500m"}, **OURS))
    box.wait(lambda: refusals(box, "blind"), "a refusal")
    box.load.freeze()
    box.wait(lambda: nodes_of(box, "blind")[0], "the pod to be placed by its requests")
