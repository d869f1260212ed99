"""Relocation rules on the real control plane: an event sets a move going, and its replacement mends the violation."""

import json

from sandbox import objects
from tests.e2e.controller import Controller
from tests.e2e.scenes import OPTED_IN, aged, app, ledger, nodes_of, once, outcomes, policy, shop

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"


def rules(**relocation):
    return {**policy(interval="1h"), "relocation": relocation}


def ended(box):
    return [
        (move["why"]["code"], move["source"], move["landed"], move["outcome"]) for move in ledger(box).get("recent", ())
    ]


def test_each_event_leads_to_one_steered_move_and_then_to_rest(box):
    box.add_namespace("shop", labels=OPTED_IN)
    for name in ("tainted", "wedged", "relabelled", "shared", "home"):
        box.add_node(name, labels={"disk": "ssd"})
    shy = {"labelSelector": {"matchLabels": {"noisy": "true"}}, "topologyKey": HOST}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [shy]}}
    box.place_all(
        [
            (app("a", 2, "100m"), ["tainted", "home"]),
            (app("b", 2, "100m"), ["wedged", "home"]),
            (app("c", 2, "100m", nodeSelector={"disk": "ssd"}), ["relabelled", "home"]),
            (app("d", 2, "100m", affinity=apart), ["shared", "home"]),
            (objects.pod("default", "neighbour"), ["shared"]),
            (objects.pod("shop", "neighbour"), ["shared"]),
        ]
    )
    box.add_node("spare", "16", labels={"disk": "ssd"})
    box.wait_for_readings()
    box.install_webhook()
    on = rules(taints=True, nodeConditions=["KernelDeadlock"], nodeAffinity=True, podAntiAffinity=True)
    controller = Controller(box, on)
    condition = {"type": "KernelDeadlock", "status": "True"}
    events = [
        ("untolerated-taint", "tainted", "nodes/tainted", {"spec": {"taints": [{"key": "x", "effect": "NoSchedule"}]}}),
        ("node-condition", "wedged", "nodes/wedged/status", {"status": {"conditions": [condition]}}),
        ("node-affinity-broken", "relabelled", "nodes/relabelled", {"metadata": {"labels": {"disk": None}}}),
        (
            "anti-affinity-broken",
            "shared",
            "namespaces/shop/pods/neighbour",
            {"metadata": {"labels": {"noisy": "true"}}},
        ),
    ]
    with box.observe() as seen:
        for code, source, path, patch in events:
            box.patch(f"/api/v1/{path}", patch, "application/strategic-merge-patch+json")
            box.wait(lambda move=(code, source, "spare", "succeeded"): move in ended(box), f"the move for {code}")
    assert [each.app for each in seen.evicted] == list("abcd")
    assert max(seen.most_down.values()) == 1
    assert json.loads(box.waterline("plan", "-o", "json", policy=on).stdout)["moves"] == []
    assert "does not tolerate" in box.waterline("moves").stdout
    assert controller.metric("moves_total", outcome="succeeded") == 4


def test_a_new_zone_gets_its_share_with_the_fewest_moves_and_only_under_the_line(box):
    box.add_namespace("shop", labels=OPTED_IN)
    for name in "ab":
        box.add_node(name, labels={ZONE: name})
    even = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    web = app("web", 6, "100m", topologySpreadConstraints=[{**even, "labelSelector": {"matchLabels": {"app": "web"}}}])
    box.place_all([(web, list("aaabbb")), (app("cart", 3, "100m"), list("aab"))])
    box.add_node("c", labels={ZONE: "c"})
    box.load.set_background("c", cpu="2550m")
    box.wait_for_readings()
    box.install_webhook()
    on = rules(topologySpread=True, duplicates=True)
    report = once(box, rules=on)
    assert report["moves"] == []
    assert {each["stays"]["code"] for each in report["notRelocated"]} == {"no-room"}

    box.load.set_background("c", cpu="0")
    box.wait_for_readings()
    default = json.loads(box.waterline("plan", "-o", "json", policy={"relocation": on["relocation"]}).stdout)
    assert (default["moves"], {each["stays"]["code"] for each in default["notRelocated"]}) == ([], {"young"})
    assert once(box)["moves"] == []
    planned = [move["reason"]["code"] for move in once(box, "--dry-run", rules=on)["moves"]]
    assert planned == ["spread-broken", "spread-broken", "duplicate"]
    with box.observe() as seen:
        assert outcomes(once(box, rules=on)) == [("succeeded", "moved")] * 3
    assert (nodes_of(box, "web"), nodes_of(box, "cart")) == (list("aabbcc"), list("abc"))
    assert max(seen.most_down.values()) == 1


def test_a_crash_looping_pod_is_moved_once_although_its_budget_is_spent(box):
    shop(box, "a", "b", "c")
    box.place(app("web", 2, "100m"), ["a", "b"])
    box.create(objects.budget("shop", "web", min_available=1))
    [name] = [pod["metadata"]["name"] for pod in box.pods("shop", "web") if pod["spec"]["nodeName"] == "a"]
    box.wait_for_readings()
    box.install_webhook()
    on = rules(maxRestarts=2)
    box.crashes.loop("shop", "web", after=0.5, back_off=0.2)
    with box.observe() as seen:
        for back_off in (0, 0, 3600):
            box.crashes.once("shop", name, back_off)
        Controller(box, on)
        box.wait(lambda: ended(box), "the move")

        def stays():
            plan = json.loads(box.waterline("plan", "-o", "json", policy=on).stdout)
            return [each["stays"]["code"] for each in plan["notRelocated"]]

        assert box.wait(stays, "the replacement to have restarted as often") == ["moved-once"]
    assert [each.name for each in seen.evicted] == [name]


def test_old_pods_are_replaced_one_at_a_time_and_a_single_replica_by_a_surge(box):
    shop(box, "a", "b", "c")
    box.place_all([(app("web", 2, "100m"), ["a", "b"]), (app("lone", 1, "100m"), ["a"])])
    old = {pod["metadata"]["name"] for pod in box.pods("shop")}
    box.wait_for_readings()
    box.install_webhook()
    aged(box, 1)
    on = rules(maxPodAge="1s")
    on["descheduling"]["singleReplicas"] = "surge"
    with box.observe() as seen:
        assert outcomes(once(box, rules=on)) == [("succeeded", "moved")] * 3  # each workload's moves for this hour
    assert {each.name for each in seen.evicted} == old
    assert (seen.most_down["shop", "web"], seen.most_down["shop", "lone"]) == (1, 0)


def test_unsteered_an_old_pod_may_come_back_to_its_node(box):
    box.add_namespace("shop", labels=OPTED_IN)
    for name in ("liked", "other"):
        box.add_node(name)
    liking = {"weight": 1, "preference": {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["liked"]}]}}
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [liking]}}
    box.place(app("lone", 1, "100m", affinity=affinity), ["liked"])
    box.wait_for_readings()
    aged(box, 1)
    on = rules(maxPodAge="1s")
    on["descheduling"]["singleReplicas"] = "evict"
    assert outcomes(once(box, rules=on)) == [("succeeded", "moved")]
    assert nodes_of(box, "lone") == ["liked"]
