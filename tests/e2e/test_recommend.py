"""From readings to requests that kubectl sets, with Waterline's own history and with Prometheus."""

import json
import shlex
import time

from sandbox.nodes.prometheus import monitoring
from tests.e2e.recommendations import GREEDY, RULES, autoscaler, recommend
from tests.e2e.scenes import app, once, shop
from waterline.units import format_time

STATE = "/api/v1/namespaces/waterline-system/configmaps"


def by_workload(box, rules=RULES):
    report = json.loads(recommend(box, "-n", "shop", "-o", "json", rules=rules))
    return {each["workload"].removeprefix("Deployment/"): each for each in report["containers"]}


def kill_for_memory(box, name):
    ended = {"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": format_time(time.time())}}
    status = {"name": "app", "image": "app", "imageID": "", "ready": True, "restartCount": 1, "lastState": ended}
    pod = box.pods("shop", name)[0]["metadata"]["name"]
    box.patch(f"/api/v1/namespaces/shop/pods/{pod}/status", {"status": {"containerStatuses": [status]}})


def test_history_becomes_requests_that_kubectl_applies(box):
    shop(box, "a", "b")
    box.place(app("web", 2, "200m", requests=GREEDY), ["a", "b"])
    box.place(app("api", 2, "200m", requests=GREEDY), ["a", "b"])
    box.place(app("new", 1, "200m"), ["a"])
    box.post("/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers", autoscaler("api"))
    box.wait_for_readings()
    kill_for_memory(box, "api")
    once(box, rules=RULES)
    assert box.find(f"{STATE}/waterline-history-requests-0")

    found = by_workload(box)
    assert found["web"]["patch"] == found["web"]["recommended"]
    assert 230 <= int(found["web"]["patch"]["cpu"].removesuffix("m")) <= 242
    assert found["api"]["patch"] == {**found["web"]["patch"], "memory": "164Mi"}
    assert [remark["code"] for remark in found["api"]["remarks"]] == ["raised-after-oom", "target-patched"]
    assert (found["new"]["recommended"], found["new"]["evidence"]) == (None, {"hours": 1, "readings": 1})

    for command in recommend(box, "-o", "patch").splitlines():
        box.kubectl(*shlex.split(command)[1:])

    def rolled_out():
        requests = [pod["spec"]["containers"][0]["resources"]["requests"] for pod in box.pods("shop", "web")]
        return requests == [found["web"]["patch"]] * 2

    box.wait(rolled_out, "web to run with the recommended requests")
    assert "74Mi -> 74Mi" in recommend(box), "the history outlasts the rollout"

    with monitoring(box, {}) as prometheus:
        usage = {"source": "prometheus", "prometheus": {"url": prometheus.url, "rateWindow": "4s"}}
        queried = box.wait(lambda: by_workload(box, {**RULES, "usage": usage})["web"]["recommended"], "scrapes")
        assert queried["memory"] == "74Mi"
