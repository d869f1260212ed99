"""Containers near their memory limit get a higher one, in place."""

from tests.e2e.controller import Controller
from tests.e2e.scenes import once, policy, shop
from tests.e2e.tight_pods import ANSWER, tight

RULES = {**policy(), "resizing": {"enabled": True, "cooldown": "1s"}}
PODS = "/api/v1/namespaces/shop/pods"


def memory(box, kind="limits"):
    return {p["metadata"]["name"]: p["spec"]["containers"][0]["resources"][kind]["memory"] for p in box.pods("shop")}


def events(box, reason):
    found = box.items("/api/v1/namespaces/shop/events", {"fieldSelector": f"reason={reason}"})
    return [f"{each['involvedObject']['name']}: {each['message']}" for each in found]


def test_limits_rise_in_place_as_far_as_the_bound_the_line_and_the_kubelet_allow(box):
    shop(box, "roomy")
    box.add_node("small", memory="1100Mi")  # its line leaves room for one raise of 100Mi
    restarts = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
    paired = tight("paired", limit=200)
    paired["spec"]["containers"].append({"name": "proxy", "image": "app"})
    pods = [tight("web"), tight("db", request="400Mi"), tight("fragile", resizePolicy=restarts), paired]
    box.create_all([*pods, tight("left", "small"), tight("right", "small")])
    box.wait(lambda: all(pod["status"]["phase"] == "Running" for pod in box.pods("shop")), "the pods to run")
    box.wait_for_readings()
    before = memory(box)

    dry_run = box.waterline("deschedule", "--once", "--dry-run", policy=RULES)
    assert dry_run.stderr.count("would raise memory limit") == 4
    assert memory(box) == before

    once(box, rules=RULES)
    assert memory(box) == {**before, "web": "500Mi", "db": "500Mi", "left": "500Mi", "paired": "250Mi"}
    assert [memory(box, "requests")[name] for name in ("web", "db")] == ["100Mi", "500Mi"]
    assert len(events(box, "MemoryRaised")) == 4

    ceiling = {"limits": [{"type": "Container", "max": {"memory": "550Mi"}}]}
    meta = {"namespace": "shop", "name": "ceiling"}
    box.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": meta, "spec": ceiling})
    controller = Controller(box, RULES)

    def warned(pod, words):
        def found():
            return any(text.startswith(pod) and words in text for text in events(box, "MemoryNotRaised"))

        box.wait(found, f"an Event about {pod} that says: {words}")

    box.load.set_use("shop", "web", memory="490Mi")
    warned("web", "maximum memory usage per Container")
    box.delete("/api/v1/namespaces/shop/limitranges/ceiling")
    box.create_all([tight("waits", answer="Deferred"), tight("stuck", answer="Infeasible")])
    warned("waits", "deferred")
    warned("stuck", "infeasible")
    for name in ("waits", "stuck"):
        box.load.set_use("shop", name, memory="590Mi")
    box.patch(f"{PODS}/waits", {"metadata": {"annotations": {ANSWER: None}}})
    warned("waits", "no more than 600Mi")
    warned("right", "over the line")
    limits = memory(box)
    assert [limits[name] for name in ("waits", "stuck", "web", "right")] == ["600Mi", "500Mi", "500Mi", "400Mi"]
    assert controller.metric("resizes_total") == 3
    assert controller.metric("resizes_withheld_total", reason="resize-refused") == 1
