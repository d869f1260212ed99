"""`doctor` on one cluster: before anything is installed, with the chart at work, and with each thing broken in turn."""

from insight.doctor.checks import CHECKS, examine
from insight.doctor.output import as_json
from insight.doctor.site import Site
from insight.views.installed_policy import installed_policy
from tests.e2e.scenes import LEDGER, OPTED_IN, free_all_leases
from waterline.kube.client import connect
from waterline.kube.credentials import Target
from waterline.policy import Policy

HOME = "waterline-system"
MUTATING = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/waterline"
STRATEGIC = "application/strategic-merge-patch+json"


def examined(box):
    return as_json(box.background.run(examine(box.api, None, HOME)))


def finds(box, check, status, words, policy=None):
    site = Site(box.api, HOME, policy or box.background.run(installed_policy(box.api, HOME)) or Policy(), False)

    def found():
        findings = box.background.run(CHECKS[check](site))
        print(check, findings)
        return any(each.status == status and words in each.message for each in findings)

    box.wait(found, f"{check} to be {status}, with {words!r}")


def change_hook(box, **fields):
    box.patch(MUTATING, {"webhooks": [{"name": "mutate.waterline.io", **fields}]}, STRATEGIC)


def stop(box, part):
    box.patch(f"/apis/apps/v1/namespaces/{HOME}/deployments/waterline-{part}", {"spec": {"replicas": 0}})


def before_installing(box):
    report = examined(box)
    assert report["healthy"], report
    assert "No installed component" in report["summary"]
    finds(box, "line", "ok", "0 of 2 nodes")
    low = Policy.model_validate({"scheduling": {"thresholds": {"cpu": 5}}})
    finds(box, "line", "warning", "2 of 2 nodes", low)
    box.load.hide("b")
    finds(box, "metrics", "warning", "for b")
    box.load.show("b")
    box.load.freeze()
    finds(
        box,
        "metrics",
        "failed",
        "no usable reading",
        Policy.model_validate({"usage": {"interval": "1s", "maxAge": "1s"}}),
    )
    box.load.thaw()


def as_a_stranger(box):
    token = box.post("/api/v1/namespaces/shop/serviceaccounts/default/token", {"spec": {}})["status"]["token"]

    async def look():
        async with connect(Target(kubeconfig)) as api:
            return await examine(api, None, HOME)

    kubeconfig = box.plane.write_kubeconfig(token)
    results = box.background.run(look())
    assert results["permissions"][0].status == "failed"
    assert "list poddisruptionbudgets.policy" in results["permissions"][0].message
    assert {results[check][0].status for check in ("metrics", "line", "certificate", "namespaces")} == {"skipped"}


def break_settings(box):
    box.add_namespace("typo", labels={"waterline-injektion": "enabled"})
    finds(box, "namespaces", "warning", "typo has the label waterline-injektion")
    box.delete("/apis/scheduling.k8s.io/v1/priorityclasses/waterline-standard")
    finds(box, "priority-classes", "failed", "waterline-standard")
    role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/waterline-descheduler"
    box.patch(role, {"rules": [rule for rule in box.get(role)["rules"] if "pods/eviction" not in rule["resources"]]})
    finds(box, "service-accounts", "failed", "waterline-descheduler may not create pods/eviction")
    change_hook(box, clientConfig={"service": {"name": "gone", "namespace": HOME}})
    finds(box, "webhook", "failed", "came back without")
    change_hook(box, failurePolicy="Fail")
    finds(box, "webhook", "failed", "was refused")


def break_parts(box):
    for part in ("scheduler", "descheduler", "webhook"):
        stop(box, part)
    box.wait(lambda: not box.pods(HOME), "the parts to end")
    # Spares the story the 15 s in which a Lease that was not released runs out.
    free_all_leases(box)
    finds(box, "descheduler", "failed", "no replica holds")
    finds(box, "scheduler", "failed", "is not held")
    finds(box, "webhook-replicas", "failed", "no replica has a live Lease")


def break_state(box):
    change_hook(box, clientConfig={"caBundle": box.plane.ca_bundle})
    finds(box, "certificate", "failed", "not signed by")
    change_hook(box, clientConfig={"caBundle": None})
    finds(box, "ca-bundle", "failed", "no certificate")
    metadata = {"name": LEDGER.rpartition("/")[2], "namespace": HOME}
    box.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"ledger.json": "{"}})
    finds(box, "ledger", "failed", "is damaged")
    box.patch(f"/api/v1/namespaces/{HOME}/configmaps/waterline-policy", {"data": {"policy.yaml": "usage: 3"}})
    broken = examined(box)["results"][0]
    assert (broken["check"], broken["status"]) == ("policy", "failed")


def test_doctor_passes_a_sound_cluster_and_names_each_thing_that_breaks(box):
    box.add_nodes(["a", "b"], cpu="4")
    for node in "ab":
        box.load.set_background(node, cpu="400m")
    box.add_namespace("shop", labels={**OPTED_IN, "pod-security.kubernetes.io/enforce": "restricted"})
    box.wait_for_readings()
    before_installing(box)

    one = {"replicas": 1}
    box.install_chart({"webhook": one, "descheduler": one, "scheduler": {**one, "enabled": True}})
    finds(box, "scheduler", "ok", "is held")
    finds(box, "descheduler", "ok", "is held")
    assert [row for row in examined(box)["results"] if row["status"] != "ok" and row["check"] != "ledger"] == []
    assert box.pods("shop") == []

    as_a_stranger(box)
    break_settings(box)
    break_parts(box)
    break_state(box)

    done = box.waterline("doctor")
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.count("To fix:") >= 9
    assert "PRIVATE KEY" not in done.stdout
