"""Autoscalers that come after their pods, with the real HPA controller and the chart's permissions."""

import pytest

from sandbox import SandboxError, objects
from sandbox.chart import NAMESPACE
from tests.e2e.autoscalers import AUTOSCALERS, autoscale, warnings
from tests.e2e.scenes import shop

BUSY = {"cpu": "400m", "memory": "512Mi"}


def is_active(box, name):
    """None until the controller has looked at it."""
    conditions = box.get(f"{AUTOSCALERS}/{name}")["status"].get("conditions", ())
    return next((each["status"] for each in conditions if each["type"] == "ScalingActive"), None)


def resources(box, name):
    return [pod["spec"]["containers"][0]["resources"] for pod in box.pods("shop", name)]


def test_no_autoscaler_scales_by_a_default_request_and_no_pod_is_restarted_for_that(box):
    shop(box, "a", "b", "c")
    box.install_chart({"scheduler": {"enabled": False}, "webhook": {"replicas": 1, "shutdownDelay": "0s"}})
    restarting = objects.deployment("shop", "restarting", 1, use={"cpu": "80m"})
    policy = [{"resourceName": "cpu", "restartPolicy": "RestartContainer"}]
    restarting["spec"]["template"]["spec"]["containers"][0]["resizePolicy"] = policy
    stated = objects.deployment("shop", "stated", 2, requests={"cpu": "100m"}, use=BUSY)
    meshed = objects.deployment("shop", "meshed", 1, use={"cpu": "100m"})
    proxy = {"name": "proxy", "image": "proxy", "resources": {"requests": {"cpu": "50m"}}}
    meshed["spec"]["template"]["spec"]["containers"].append(proxy)
    box.create(meshed)
    box.create_all([*(objects.deployment("shop", name, 2, use=BUSY) for name in ("web", "both")), stated, restarting])
    box.wait(lambda: [pod["status"]["phase"] for pod in box.pods("shop")] == ["Running"] * 8, "the pods")
    assert resources(box, "web") == [{"requests": {"cpu": "100m", "memory": "128Mi"}}] * 2
    first = {pod["metadata"]["uid"] for pod in box.pods("shop")}

    for name in ("web", "restarting", "meshed", "stated"):
        autoscale(box, name, "cpu")
    autoscale(box, "both", "cpu", "memory")
    box.wait(lambda: len(box.pods("shop", "stated")) == 4, "the author's own request to be scaled by", 60)
    assert box.wait(lambda: is_active(box, "web"), "a verdict") == "False"
    assert box.wait(lambda: is_active(box, "both"), "a verdict") == "False"
    assert resources(box, "web") == [{"requests": {"cpu": "0", "memory": "128Mi"}}] * 2
    assert resources(box, "both") == [{"requests": {"cpu": "0", "memory": "0"}, "limits": {"cpu": "4"}}] * 2
    assert resources(box, "restarting")[0]["requests"]["cpu"] == "100m"
    assert first <= {pod["metadata"]["uid"] for pod in box.pods("shop")}
    withdrawn = {("web", "RequestsWithdrawn"), ("both", "RequestsWithdrawn")}
    assert warnings(box) == {*withdrawn, ("restarting", "RequestsNotWithdrawn"), ("meshed", "RequestsNotWithdrawn")}
    assert resources(box, "meshed") == [{"requests": {"cpu": "100m", "memory": "128Mi"}}]
    told = box.waterline("doctor").stdout
    assert [name for name in ("meshed", "restarting", "web") if f"shop/{name}" in told] == ["meshed", "restarting"]

    whole = objects.deployment("shop", "whole", 1, requests={"cpu": "4"})
    whole["spec"]["template"]["spec"]["containers"].append({"name": "log", "image": "log"})
    new = {"metadata": {"name": "whole"}, "spec": whole["spec"]["template"]["spec"]}
    admitted = box.post("/api/v1/namespaces/shop/pods?dryRun=All", new)
    assert admitted["spec"]["containers"][1]["resources"] == {"requests": {"memory": "128Mi"}}

    user = f"system:serviceaccount:{NAMESPACE}:waterline-descheduler"
    # kubectl reads what it is about to patch.
    box.kubectl("create", "role", "reader", "-n", "shop", "--verb=get", "--resource=pods/resize")
    box.kubectl("create", "rolebinding", "reader", "-n", "shop", "--role=reader", f"--user={user}")
    account = f"--as={user}"
    for app, change in (
        ("stated", '"requests":{"cpu":"0"}'),
        ("web", '"requests":{"memory":"1Gi"}'),
        ("web", '"limits":{"cpu":"1m"}'),
    ):
        name = box.pods("shop", app)[0]["metadata"]["name"]
        patch = '{"spec":{"containers":[{"name":"app","resources":{' + change + "}}]}}"
        with pytest.raises(SandboxError, match="may resize a pod only to"):
            box.kubectl("patch", "pod", name, "-n", "shop", "--subresource=resize", "-p", patch, account)
