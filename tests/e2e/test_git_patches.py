"""Patches for Git through the real kustomize and API server, and money for someone with one namespace."""

import json
import shlex

import yaml

from tests.e2e.members import Member
from tests.e2e.recommendations import GREEDY, RULES, autoscaler, recommend
from tests.e2e.scenes import app, once, shop
from tests.insight.recommend.autoscaler_metrics import metric

PRICED = {**RULES, "prices": {"perCoreMonth": "$20", "perGiBMonth": 2}}
QUEUE = {
    "type": "External",
    "external": {
        "metric": {"name": "queue", "selector": {"matchLabels": {"shard": "1e3"}}},
        "target": {"type": "AverageValue", "averageValue": "30"},
    },
}


def hpa(name, version="v2", **spec):
    made = autoscaler(name)
    head = {"apiVersion": f"autoscaling/{version}", "kind": "HorizontalPodAutoscaler"}
    return {**head, "metadata": {"name": name, "namespace": "shop"}, "spec": {**made["spec"], **spec}}


def documents(manifests):
    """As JSON, since PyYAML leaves 1e3 unquoted and kubectl reads that as a number."""
    return "\n".join(f"---\n{json.dumps(each)}" for each in manifests)


def built(box, folder, manifests, **kustomization):
    (folder / "all.yaml").write_text(documents(manifests))
    (folder / "kustomization.yaml").write_text(yaml.safe_dump({"resources": ["all.yaml"], **kustomization}))
    return box.kubectl("kustomize", folder)


def test_kustomize_and_kubectl_set_the_request_with_the_target_that_keeps_the_scaling(box, tmp_path):
    shop(box, "a", "b", "c")
    proxy = {"name": "proxy", "image": "app", "restartPolicy": "Always", "resources": {"requests": {"cpu": "100m"}}}
    web = app("web", 2, "200m", requests=GREEDY, initContainers=[{"name": "setup", "image": "app"}, proxy])
    manifests = [
        web,
        app("old", 2, "200m", requests=GREEDY),
        app("keda", 2, "200m", requests=GREEDY),
        hpa("web", metrics=[QUEUE, metric("cpu", 60)]),
        hpa("old", "v1", targetCPUUtilizationPercentage=50),
        hpa("keda"),
    ]
    manifests[-1]["metadata"]["labels"] = {"scaledobject.keda.sh/name": "keda"}
    box.kubectl("apply", "-f", "-", stdin=documents(manifests))
    for name in ("web", "old", "keda"):
        box.kubectl("-n", "shop", "rollout", "status", f"deployment/{name}")
    box.wait_for_readings()
    once(box, rules=RULES)

    found = json.loads(recommend(box, "-o", "json", rules=PRICED))
    by_name = {(each["workload"].partition("/")[2], each["container"]): each for each in found["containers"]}
    assert list(by_name["keda", "app"]["patch"]) == ["memory"]
    (target,) = by_name["web", "app"]["targets"]
    assert (target["scalesAt"]["now"], target["applyFirst"]) == ("660m", "request")
    assert found["costs"]["workloads"]["costPerMonth"] >= 136
    assert "60% -> " in recommend(box, rules=PRICED)
    assert "month" not in recommend(box).lower()

    seen = Member(box, "viewer", "--clusterrole=view").json("top", "workloads", rules=PRICED)["costs"]
    assert (seen["workloads"]["costPerMonth"], seen["savingPerMonth"]) == (136, None)

    (tmp_path / "stream.yaml").write_text(recommend(box, "-o", "kustomize"))
    from_stream = built(box, tmp_path, manifests, patches=[{"path": "stream.yaml"}])
    recommend(box, "--output-dir", tmp_path / "requests")
    for each in manifests:
        del each["metadata"]["namespace"]
    assert built(box, tmp_path, manifests, namespace="shop", components=["requests/shop"]) == from_stream

    def specs(listed):
        return {(each["kind"], each["metadata"]["name"]): each["spec"] for each in json.loads(listed)["items"]}

    by_git = specs(box.kubectl("apply", "--dry-run=server", "-o", "json", "-f", "-", stdin=from_stream))
    for command in recommend(box, "-o", "patch").splitlines():
        box.kubectl(*shlex.split(command)[1:])
    live = specs(box.kubectl("get", "deployments,hpa", "-n", "shop", "-o", "json"))
    pod = live["Deployment", "web"]["template"]["spec"]
    assert pod == by_git["Deployment", "web"]["template"]["spec"]
    assert [each["name"] for each in pod["initContainers"]] == ["setup", "proxy"]
    percent = target["averageUtilization"]["patched"]
    for each in (live, by_git):
        assert each["HorizontalPodAutoscaler", "web"]["metrics"] == [QUEUE, metric("cpu", percent)]
    running = [pod["initContainers"][1], *pod["containers"]]
    millis = sum(int(each["resources"]["requests"]["cpu"].removesuffix("m")) for each in running)
    assert abs(millis * percent / 100 - 660) < 3
    old = by_git["HorizontalPodAutoscaler", "old"]["targetCPUUtilizationPercentage"]
    assert old > 200
    assert live["HorizontalPodAutoscaler", "old"]["metrics"] == [metric("cpu", old)]
