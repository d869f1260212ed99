"""Nodes are emptied one at a time, and untainted when they are needed."""

import json

from sandbox import objects
from sandbox.plane.proxy import Proxy
from tests.e2e.scenes import LEDGER, app, free_the_lease, ledger, marks, nodes_of, policy, shop

RULES = {**policy(interval="1h"), "consolidation": {"enabled": True, "rest": "1h"}}


def controller(box, rules=RULES):
    return box.spawn_waterline("deschedule", "--listen", f"127.0.0.1:{box.free_port()}", policy=rules)


def test_nodes_are_emptied_across_a_crash_and_given_back_for_heat_and_for_a_pending_pod(box):
    shop(box, "a", "b", "c", "d")
    box.place_all([(app("web", 3, "200m"), ["a", "c", "d"]), (app("api", 3, "300m"), ["b", "c", "d"])])
    box.load.set_background("c", cpu="400m")
    box.load.set_background("d", cpu="400m")
    box.wait_for_readings()
    box.install_webhook()
    box.readiness.hold("shop")
    with box.observe() as seen:
        first = controller(box)
        box.wait(lambda: any(move.get("landed") for move in ledger(box).get("moves", [])), "the first move")
        assert marks(box) == {"a": "emptying"}
        first.kill()
        free_the_lease(box)
        second = controller(box)
        box.wait(lambda: marks(box) == {}, "the unfinished mark to be undone")
        box.readiness.release("shop")
        box.wait(lambda: marks(box) == {"a": "empty", "b": "empty"}, "both nodes to be emptied")
    assert [(pod.app, pod.node) for pod in seen.evicted] == [("web", "a"), ("api", "b")]
    assert set(seen.most_down.values()) == {1}
    assert set(nodes_of(box, "web") + nodes_of(box, "api")) == {"c", "d"}

    box.create(objects.pod("shop", "picky", nodeSelector={"kubernetes.io/hostname": "b"}))
    box.wait(lambda: nodes_of(box, "picky") == ["b"], "the Pending pod to get its node back")
    assert marks(box) == {"a": "empty"}
    box.load.set_background("c", cpu="3400m")
    box.wait(lambda: marks(box) == {}, "a node to be untainted for the heat")
    assert second.stop() == 0
    assert len(box.items("/api/v1/nodes")) == 4


def test_marks_are_true_whatever_is_pending_and_every_rollback_takes_them_off(box):
    def marked(value, what):
        box.wait(lambda: marks(box) == ({"a": value} if value else {}), what)

    def shown(*command):
        return box.waterline(*command, "-o", "json", policy=rules).stdout

    rules = {**RULES, "consolidation": {"enabled": True, "rest": "2s"}}
    shop(box, "a", "b", "c")
    box.add_namespace("other")
    box.place(app("web", 3, "200m"), ["a", "b", "c"])
    box.load.set_background("b", cpu="400m")
    box.load.set_background("c", cpu="400m")
    box.create(objects.pod("other", "stranger", nodeSelector={"no": "such"}))
    [slow] = [pod["metadata"]["name"] for pod in box.pods("shop", "web") if pod["spec"]["nodeName"] == "a"]
    box.patch(f"/api/v1/namespaces/shop/pods/{slow}", {"metadata": {"finalizers": ["example.com/slow"]}})
    box.wait_for_readings()
    box.install_webhook()
    running = controller(box, rules)
    box.wait(lambda: ledger(box).get("recent"), "the move to end")
    assert '"awaits-termination"' in shown("plan", "--consolidate")
    assert marks(box) == {"a": "emptying"}
    box.patch(f"/api/v1/namespaces/shop/pods/{slow}", {"metadata": {"finalizers": None}})
    marked("empty", "the node to be empty once its last pod has gone")
    assert '"state": "empty"' in shown("top")
    assert "taints a as empty" in shown("doctor")

    box.create(objects.pod("other", "intruder", nodeName="a"))
    marked(None, "the mark to come off for a pod that names the node")
    box.wait(lambda: "other/intruder" in json.dumps(ledger(box)), "the cooldown's cause to be recorded")
    box.kubectl("delete", "pod", "-n", "other", "intruder")
    rules["descheduling"] = {**RULES["descheduling"], "interval": "1s"}
    assert running.stop() == 0
    running = controller(box, rules)

    for roll_back, undo in (
        (lambda: box.waterline("pause"), lambda: box.waterline("resume")),
        (
            lambda: box.kubectl("label", "namespace", "shop", "waterline-injection-"),
            lambda: box.kubectl("label", "namespace", "shop", "waterline-injection=enabled"),
        ),
        (
            lambda: box.patch(LEDGER, {"data": {"ledger.json": "{"}}),
            lambda: box.kubectl("delete", "configmap", "-n", "waterline-system", "waterline-ledger"),
        ),
    ):
        marked("empty", "the node to be marked again")
        roll_back()
        marked(None, "the node to be untainted")
        undo()
    marked("empty", "the node to be marked again")
    assert running.stop() == 0
    assert "no descheduler runs that would untaint" in shown("doctor")


def test_a_taint_that_cannot_be_taken_off_is_no_cause_to_evict(box, tmp_path):
    shop(box, "a", "b", "c")
    box.place(app("web", 3, "200m"), ["a", "b", "c"])
    box.kubectl("taint", "node", "a", "waterline.io/consolidation=emptying:NoSchedule")
    box.wait_for_readings()
    box.install_webhook()
    with Proxy(box.kubeconfig, tmp_path / "kubeconfig") as proxy:
        proxy.throttle("PATCH", "/nodes/a", times=10_000, retry_after=0)
        flags = ("--kubeconfig", proxy.kubeconfig, "--listen", f"127.0.0.1:{box.free_port()}")
        running = box.spawn_waterline("deschedule", *flags, policy={**RULES, **policy(interval="1s")})
        box.wait(lambda: proxy.count("GET", "/nodes/a") >= 4, "several plans, each followed by a try to untaint")
        assert running.stop() == 0
    assert not ledger(box).get("moves")
    assert not ledger(box).get("recent")
