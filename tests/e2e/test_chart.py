"""The manifests at work: Waterline's own pods run with the arguments, files and permissions that these give them."""

import base64
import json

import pytest

from sandbox import SandboxError, objects
from sandbox.chart import MANIFESTS, NAMESPACE, RELEASE
from tests.e2e.installation import assert_nothing_was_refused, prepare
from tests.e2e.scenes import OPTED_IN, app, free_all_leases, heat, nodes_of, policy, shop, succeed
from waterline.kube.client import ApiError

SCHEDULER = "waterline-scheduler"
WOKEN = "waterline.io/woken"
PAYMENTS = {
    "name": "payments",
    "namespaces": ["pay"],
    "podSelector": {"matchLabels": {"tier": "payments"}},
    "priorityClassName": "waterline-critical",
}
CONFIGURATIONS = [
    f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations/waterline"
    for kind in ("mutating", "validating")
]


def values(**admission):
    rules = {
        **policy(interval="2s"),
        "scheduling": {"fallbackAfter": "2m"},
        "admission": {"profiles": [PAYMENTS], **admission},
    }
    return {
        "policy": rules,
        "priorityClasses": {"criticalNamespaces": ["pay"]},
        "webhook": {"shutdownDelay": "1s"},
        "scheduler": {"replicas": 1},
    }


def lay_hot_shop(box):
    """Left to itself, the scheduler would put web's replacement back on `hot`."""
    shop(box, "hot", "idle")
    ballast = app("ballast", 1, "100m", requests={"cpu": "2400m", "memory": "9Gi"})
    box.place_all([(app("web", 2, "600m"), ["hot", "idle"]), (ballast, ["idle"])])
    heat(box, hot="3000m")


def admitted(box):
    return box.create(objects.pod("shop", "bare"), dry_run=True)["spec"]


def ca_bundles(box):
    return [box.get(path)["webhooks"][0]["clientConfig"].get("caBundle") for path in CONFIGURATIONS]


def incarnations(box):
    return {pod["metadata"]["uid"]: len(box.processes_of(pod)) for pod in box.pods(NAMESPACE)}


def event_reasons(box, namespace):
    return {event["reason"] for event in box.items(f"/api/v1/namespaces/{namespace}/events")}


def test_a_release_from_install_to_uninstall(box, subtests):
    prepare(box)
    box.install_chart(values())
    for chapter in (
        injects_and_warns,
        steers_a_move,
        schedules_by_load,
        writes_only_what_it_must,
        creates_pods_only_in_dry_runs,
        refuses_a_policy_that_would_not_start,
        upgrades_in_place,
        untaints_nodes_with_no_consolidation_section,
        lets_only_critical_preempt,
        comes_back,
    ):
        with subtests.test(chapter.__name__):
            chapter(box)
            assert_nothing_was_refused(box)
    leaves_only_the_classes(box)


def injects_and_warns(box):
    box.add_namespace("blog", labels=OPTED_IN)
    bare = objects.pod("blog", "bare")
    box.wait(lambda: box.create(bare, dry_run=True)["spec"]["schedulerName"] == SCHEDULER, "the scheduler to lead")
    spec = box.create(bare, dry_run=True)["spec"]
    assert spec["priorityClassName"] == "waterline-standard"
    assert spec["containers"][0]["resources"]["requests"] == {"cpu": "100m", "memory": "128Mi"}

    lost = json.dumps(objects.deployment("blog", "lost", schedulerName="nobody"))
    with pytest.raises(SandboxError, match=r"Warning: .*nobody"):
        box.kubectl("create", "--dry-run=server", "--warnings-as-errors", "-f", "-", stdin=lost)


def steers_a_move(box):
    with box.observe() as seen:
        lay_hot_shop(box)
        box.wait(lambda: {"Moving", "Moved"} <= event_reasons(box, "shop"), "the Events of a move")
    assert [(pod.app, pod.node) for pod in seen.evicted] == [("web", "hot")]
    assert nodes_of(box, "web") == ["idle", "idle"]
    assert sum("affinity" in pod["spec"] for pod in box.pods("shop", "web")) == 1


def schedules_by_load(box):
    """The pod can only go to `hot`, so it takes the extender to hold it back, and to wake it."""
    path = "/api/v1/namespaces/blog/pods/post"
    spec = box.create(objects.pod("blog", "post", nodeSelector={"kubernetes.io/hostname": "hot"}))["spec"]
    assert (spec["schedulerName"], spec["priorityClassName"]) == (SCHEDULER, "waterline-standard")
    assert spec["containers"][0]["resources"]["requests"] == {"cpu": "100m", "memory": "128Mi"}
    box.wait(lambda: "cpu usage exceed threshold" in str(box.get(path)["status"]), "the extender's refusal")
    heat(box, hot="0")

    def bound():
        return box.items("/api/v1/namespaces/blog/events", {"fieldSelector": "reason=Scheduled"})

    assert [event["reportingComponent"] for event in box.wait(bound, "the binding")] == [SCHEDULER]


def writes_only_what_it_must(box):
    box.add_node("spare", labels={"pool": "spare"}, taints=[{"key": "spare", "effect": "NoSchedule"}])
    kubeconfig = box.plane.write_kubeconfig(box.kubectl("create", "token", SCHEDULER, "-n", NAMESPACE).strip())

    def patch(change, *flags):
        box.kubectl(
            "patch", "node", "spare", "--type=merge", "-p", json.dumps(change), "--kubeconfig", kubeconfig, *flags
        )

    def annotations(**values):
        return {"metadata": {"annotations": values}}

    patch(annotations(**{WOKEN: "1"}))
    box.patch("/api/v1/nodes/spare", annotations(owner="ops"))
    patch(annotations(**{WOKEN: "2"}))
    for change in (
        annotations(**{WOKEN: "3", "new": "x"}),
        annotations(owner="other"),
        annotations(owner=None),
        {"metadata": {"labels": {"pool": "other"}}},
        {"metadata": {"finalizers": ["example.com/keep"]}},
        {"spec": {"unschedulable": True}},
        {"spec": {"taints": None}},
    ):
        with pytest.raises(SandboxError, match="may change nothing on a node but"):
            patch(change)
    with pytest.raises(SandboxError, match="Forbidden"):
        patch({"status": {"capacity": {"cpu": "1"}}}, "--subresource=status")
    assert box.get("/api/v1/nodes/spare")["metadata"]["annotations"].items() >= {WOKEN: "2", "owner": "ops"}.items()
    for name in ("waterline-policy", "waterline-ledger"):
        with pytest.raises(SandboxError, match="may write no ConfigMaps but"):
            box.kubectl("delete", "configmap", name, "-n", NAMESPACE, "--kubeconfig", kubeconfig)


def creates_pods_only_in_dry_runs(box):
    token = box.kubectl("create", "token", "waterline-descheduler", "-n", NAMESPACE).strip()
    kubeconfig = box.plane.write_kubeconfig(token)

    def create(namespace, *flags):
        box.kubectl(
            "create", "-f", "-", "--kubeconfig", kubeconfig, *flags, stdin=json.dumps(objects.pod(namespace, "x"))
        )

    create("shop", "--dry-run=server")
    with pytest.raises(SandboxError, match="only in a dry run"):
        create("shop")
    with pytest.raises(SandboxError, match="only in namespaces that have opted in"):
        create("default", "--dry-run=server")


def refuses_a_policy_that_would_not_start(box):
    """Each threshold is right by itself, so only the Job can tell."""
    path = f"/api/v1/namespaces/{NAMESPACE}/configmaps/waterline-policy"
    before = box.get(path)
    crossed = {"scheduling": {"thresholds": {"cpu": 90}}, "descheduling": {"thresholds": {"cpu": 50}}}
    with pytest.raises(SandboxError, match="waterline-check"):
        box.install_chart({**values(), "policy": crossed})
    [check] = [pod for pod in box.pods(NAMESPACE) if pod["metadata"]["name"].startswith("waterline-check")]
    assert "is not above the line" in box.logs(check)
    assert box.get(path) == before
    box.install_chart(values())
    box.wait(lambda: len(box.pods(NAMESPACE)) == 4, "the Job's pods to go")


def upgrades_in_place(box):
    before, bundles = incarnations(box), ca_bundles(box)
    box.install_chart(values(defaultRequests={"cpu": "70m"}))
    box.wait(lambda: all("policy reloaded" in box.logs(pod) for pod in box.pods(NAMESPACE)), "every part to reload")
    assert admitted(box)["containers"][0]["resources"]["requests"]["cpu"] == "70m"
    assert incarnations(box) == before
    assert sorted(before.values()) == [1, 1, 1, 2]
    assert ca_bundles(box) == bundles
    assert all(b"BEGIN CERTIFICATE" in base64.b64decode(bundle) for bundle in bundles)


def untaints_nodes_with_no_consolidation_section(box):
    own, mark = {"key": "own", "effect": "NoSchedule"}, {"key": "waterline.io/consolidation", "effect": "NoSchedule"}
    box.add_node("left", taints=[own, {**mark, "value": "empty"}])
    box.wait(lambda: box.get("/api/v1/nodes/left")["spec"]["taints"] == [own], "the taint to come off")
    token = box.kubectl("create", "token", "waterline-descheduler", "-n", NAMESPACE).strip()
    flags = ("--type=merge", "--dry-run=server", "--kubeconfig", box.plane.write_kubeconfig(token))

    def refusal(**change):
        try:
            box.kubectl("patch", "node", "left", "-p", json.dumps(change), *flags)
        except SandboxError as error:
            return str(error)
        return ""

    assert "may only remove its taint" in refusal(spec={"taints": [own, mark]})
    for spec in ({"taints": None}, {"unschedulable": True}):
        assert "may change nothing on a node but" in refusal(spec=spec)
    assert "may change nothing on a node but" in refusal(metadata={"labels": {"pool": "other"}})
    chosen = values(defaultRequests={"cpu": "70m"})
    box.install_chart({**chosen, "policy": {**chosen["policy"], "consolidation": {"enabled": False}}})
    box.wait(lambda: not refusal(spec={"taints": [own, mark]}), "the guard to let the taint be added")
    assert "only with the effect NoSchedule" in refusal(spec={"taints": [own, {**mark, "effect": "NoExecute"}]})


def lets_only_critical_preempt(box):
    """Every pod here asks for more memory than any node but `big` has, and `big` holds one."""
    box.add_node("big", memory="64Gi")
    box.add_namespace("pay", labels=OPTED_IN)
    large = {"cpu": "100m", "memory": "40Gi"}

    def status(namespace, name):
        return box.get(f"/api/v1/namespaces/{namespace}/pods/{name}")["status"]

    box.create(objects.pod("default", "classless", large))
    box.wait(lambda: status("default", "classless")["phase"] == "Running", "the cluster to fill")
    assert box.create(objects.pod("pay", "standard", large))["spec"]["priorityClassName"] == "waterline-standard"
    (verdict,) = box.wait(lambda: status("pay", "standard").get("conditions"), "the scheduler's verdict")
    assert "No preemption victims" in verdict["message"]

    with pytest.raises(ApiError, match="may not use the priority class waterline-critical"):
        box.create(objects.pod("shop", "upstart", large, priorityClassName="waterline-critical"))

    urgent = objects.pod("pay", "urgent", large, labels={"tier": "payments"})
    assert box.create(urgent)["spec"]["priorityClassName"] == "waterline-critical"
    box.wait(lambda: status("pay", "urgent")["phase"] == "Running", "the critical pod to run")
    assert box.pods("default") == []
    box.wait(lambda: "Preempted" in event_reasons(box, "default"), "the scheduler to own up to the preemption")
    assert status("pay", "standard")["phase"] == "Pending"


def comes_back(box):
    old, bundles = box.pods(NAMESPACE), ca_bundles(box)
    box.kubectl("delete", "pods", "--all", "--namespace", NAMESPACE)
    assert [process.returncode for pod in old for process in box.processes_of(pod)] == [0] * 5
    box.await_waterline()
    assert len(incarnations(box).keys() - {pod["metadata"]["uid"] for pod in old}) == 4
    assert ca_bundles(box) == bundles


def leaves_only_the_classes(box):
    box.helm("uninstall", RELEASE, "--namespace", NAMESPACE)
    box.wait(lambda: not box.pods(NAMESPACE), "Waterline's pods to end")
    # Their permissions went first, so they could not give up their Leases. This spares the 15 s that those last.
    free_all_leases(box)
    succeed(box, "cleanup")
    kinds = "secrets,configmaps,leases,services,serviceaccounts,roles,rolebindings,deployments,poddisruptionbudgets"
    left = box.kubectl("get", kinds, "--namespace", NAMESPACE, "-o", "name").split()
    assert left == ["configmap/kube-root-ca.crt", "serviceaccount/default"]
    kinds = "priorityclasses,clusterroles,clusterrolebindings,validatingadmissionpolicies"
    left = [name for name in box.kubectl("get", kinds, "-o", "name").split() if "waterline" in name]
    assert [name.partition("/waterline-")[2] for name in left] == ["batch", "critical", "standard"]
    assert not any(map(box.find, CONFIGURATIONS))
    assert "priorityClassName" not in admitted(box)


def test_a_job_made_from_the_plain_cronjob_moves_a_pod_and_completes(box):
    prepare(box)
    box.kubectl("apply", "-f", MANIFESTS / "waterline-cronjob.yaml")
    # Its own schedule could start a second run in the middle of the story.
    box.patch(f"/apis/batch/v1/namespaces/{NAMESPACE}/cronjobs/waterline-descheduler", {"spec": {"suspend": True}})
    impatient = {"data": {"policy.yaml": json.dumps(policy())}}
    box.patch(f"/api/v1/namespaces/{NAMESPACE}/configmaps/waterline-policy", impatient)
    box.await_waterline()
    lay_hot_shop(box)

    box.kubectl("create", "job", "now", "--from=cronjob/waterline-descheduler", "--namespace", NAMESPACE)
    job = f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs/now"
    status = box.wait(
        lambda: (got := box.get(job)["status"]).keys() & {"succeeded", "failed"} and got, "the Job to end"
    )
    assert status.get("succeeded") == 1
    assert nodes_of(box, "web") == ["idle", "idle"]
    assert "Moved" in event_reasons(box, "shop")
    assert_nothing_was_refused(box)

    processes = [process for pod in box.pods(NAMESPACE) for process in box.processes_of(pod)]
    box.reset()
    box.wait(lambda: all(process.returncode is not None for process in processes), "a reset to end the pods' processes")
    assert "waterline" not in box.kubectl("get", "priorityclasses,clusterroles,mutatingwebhookconfigurations")
