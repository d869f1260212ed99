"""Each part's account, with its own token, can make the writes that it needs and no others.

Waterline's pods find no node in the first stories, so the only writes are those of the tests.
"""

import contextlib
import json

import pytest

from descheduler.reporting.events import Event, about_node
from descheduler.strategies.scale_out.manifest import manifest
from descheduler.strategies.scale_out.needs import Need
from insight.doctor.checks import CHECKS
from insight.doctor.guards import guards_by_part, in_force
from insight.doctor.site import Site
from sandbox import objects
from sandbox.chart import CHART, NAMESPACE, RELEASE
from tests.e2e.installation import assert_nothing_was_refused, prepare
from tests.e2e.scenes import OPTED_IN, app, heat, ledger, nodes_of, placeholders, policy, shop
from tests.e2e.tight_pods import tight
from waterline import names
from waterline.kube.client import MERGE_PATCH, STRATEGIC_PATCH, ApiError, connect
from waterline.kube.credentials import Target
from waterline.model.pods import Pod
from waterline.model.specs import PodSpec
from waterline.policy import Policy
from waterline.units import NOTHING

ADMISSION = "/apis/admissionregistration.k8s.io/v1"
HOME = f"/api/v1/namespaces/{NAMESPACE}"
EVERYTHING = {
    "descheduler": {"surge": True},
    "policy": {"resizing": {"enabled": True}, "consolidation": {"enabled": True}},
}
REPLICA_SET = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-abc", "uid": "rs", "controller": True}
DEPLOYMENT = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "d"}
DETACH = {
    "labels": {"pod-template-hash": None},
    "annotations": {names.DETACHED: "abc/d"},
    "ownerReferences": [DEPLOYMENT],
}
REATTACH = {"labels": {"pod-template-hash": "abc"}, "annotations": {names.DETACHED: None}}


class Account:
    """Every write is a dry run unless it says otherwise. Admission judges those as it does real ones."""

    def __init__(self, box, api):
        self.box, self.api = box, api

    def refusal(self, method, path, body=None, *, real=False):
        kind = {"content_type": MERGE_PATCH if "/persistentvolume" in path else STRATEGIC_PATCH}
        options = {"params": None if real else {"dryRun": "All"}, **(kind if method == "PATCH" else {})}
        try:
            self.box.background.run(self.api.request(method, path, body, **options))
        except ApiError as error:
            if error.status != 403:
                raise
            return error.message
        return ""

    def may(self, *request, **options):
        assert self.refusal(*request, **options) == ""

    def may_not(self, words, *request, **options):
        assert words in self.refusal(*request, **options), request


@pytest.fixture(scope="module")
def cluster(control_plane):
    box = control_plane
    box.reset()
    box.add_namespace("shop", labels=OPTED_IN)
    box.add_namespace("plain")
    file = box.workspace.write("values.json", json.dumps(EVERYTHING))
    box.helm("install", RELEASE, CHART, "-n", NAMESPACE, "--create-namespace", "--values", file, "--no-hooks")
    for reserved in ("kube-system", NAMESPACE):
        box.patch(f"/api/v1/namespaces/{reserved}", {"metadata": {"labels": OPTED_IN}})
    return box


@pytest.fixture(scope="module")
def accounts(cluster):
    with contextlib.ExitStack() as stack:
        found = {}
        for part in ("webhook", "scheduler", "descheduler"):
            token = cluster.post(f"{HOME}/serviceaccounts/waterline-{part}/token", {"spec": {}})["status"]["token"]
            connection = connect(Target(cluster.plane.write_kubeconfig(token)))
            found[part] = Account(cluster, stack.enter_context(cluster.background.holding(connection)))
        # Helm creates the bindings last, and of those the webhook's.
        last = ("PATCH", f"{ADMISSION}/mutatingwebhookconfigurations/waterline", {"webhooks": None})
        cluster.wait(lambda: "caBundle" in found["webhook"].refusal(*last), "the guards to take effect")
        yield found


def add_pod(box, namespace, name, **details):
    pod = objects.pod(namespace, name, {"cpu": "100m", "memory": "100Mi"}, schedulerName="nobody", **details)
    pod["spec"]["containers"][0]["resources"]["limits"] = {"memory": "200Mi"}
    box.create(pod)
    return box.path_of(pod)


def leases(namespace):
    return f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"


def named(name, **fields):
    return {"metadata": {"name": name}, **fields}


def test_the_accounts_have_no_writes_but_those_that_the_manual_lists(cluster, accounts):
    def writes(part):
        path, body = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", {"spec": {"namespace": NAMESPACE}}
        rules = cluster.background.run(accounts[part].api.post(path, body))["status"]["resourceRules"]
        written = {
            name for rule in rules if set(rule["verbs"]) - {"get", "list", "watch"} for name in rule["resources"]
        }
        return {name for name in written if not name.endswith("reviews")}

    page = (CHART.parents[1] / "docs/install.md").read_text()
    for part in accounts:
        section = page.partition(f"\n### What the {part} may write\n")[2].partition("\n#")[0]
        cells = " ".join(row.split("|")[1] for row in section.splitlines() if row.startswith("|"))
        assert writes(part) == set(cells.split("`")[1::2]), part


def test_the_descheduler_evicts_only_in_namespaces_that_opted_in(cluster, accounts):
    def eviction(namespace, name, **options):
        body = {"apiVersion": "policy/v1", "kind": "Eviction", **named(name), "deleteOptions": options}
        return "POST", f"{add_pod(cluster, namespace, name)}/eviction", body

    accounts["descheduler"].may(*eviction("shop", "leaving"), real=True)
    accounts["descheduler"].may_not("grace period", *eviction("shop", "rushed", gracePeriodSeconds=0))
    for namespace in ("plain", "kube-system", NAMESPACE):
        accounts["descheduler"].may_not("have opted in", *eviction(namespace, "staying"), real=True)


def test_the_descheduler_patches_a_pod_only_for_a_surge_and_can_undo_one_after_the_label_is_gone(cluster, accounts):
    descheduler, hashed = accounts["descheduler"], {"pod-template-hash": "abc"}
    path = add_pod(cluster, "shop", "solo", labels=hashed)
    descheduler.may("PATCH", path, {"metadata": DETACH})
    for change in (
        {"spec": {"containers": [{"name": "app", "image": "other"}]}},
        {"metadata": DETACH, "spec": {"containers": [{"name": "app", "image": "other"}]}},
        {"spec": {"activeDeadlineSeconds": 1}},
        {"metadata": {"labels": {"app": "other"}}},
        {"metadata": {"labels": {"pod-template-hash": "other"}}},
        {"metadata": {"annotations": {names.EVICT: "true"}}},
        {"metadata": {"finalizers": ["example.com/keep"]}},
        {"metadata": {"ownerReferences": [DEPLOYMENT]}},
        {"metadata": {**DETACH, "ownerReferences": [REPLICA_SET]}},
    ):
        descheduler.may_not("only to detach", "PATCH", path, change)
    for namespace in ("plain", "kube-system"):
        other = add_pod(cluster, namespace, "solo", labels=hashed)
        descheduler.may_not("have opted in", "PATCH", other, {"metadata": DETACH})
    mark = {names.DETACHED: "abc/d"}
    detached = add_pod(cluster, "plain", "detached", annotations=mark)
    descheduler.may_not(
        "only to detach", "PATCH", detached, {"metadata": {**REATTACH, "labels": {"pod-template-hash": "x"}}}
    )
    for _ in ("first", "retry"):
        descheduler.may("PATCH", detached, {"metadata": REATTACH}, real=True)
    reserved = add_pod(cluster, "kube-system", "detached", annotations=mark)
    descheduler.may_not("have opted in", "PATCH", reserved, {"metadata": REATTACH})


def test_the_descheduler_resizes_only_to_raise_memory_or_take_a_default_back(cluster, accounts):
    def resize(path, **resources):
        return "PATCH", f"{path}/resize", {"spec": {"containers": [{"name": "app", "resources": resources}]}}

    descheduler, more = accounts["descheduler"], {"memory": "300Mi"}
    marks = {names.RESIZE_MEMORY_TO: "1Gi", names.INJECTED: "requests.cpu:app"}
    marked, unmarked = add_pod(cluster, "shop", "marked", annotations=marks), add_pod(cluster, "shop", "unmarked")
    descheduler.may(*resize(marked, limits=more))
    descheduler.may(*resize(marked, requests={"cpu": "0"}))
    for request in (
        resize(marked, limits={"memory": "150Mi"}),
        resize(marked, limits={"cpu": "100m"}),
        resize(marked, requests={"cpu": "2"}),
        resize(marked, requests={"memory": "0"}),
        resize(unmarked, limits=more),
        resize(unmarked, requests={"cpu": "0"}),
    ):
        descheduler.may_not("may resize a pod only to", *request)
    for namespace in ("plain", "kube-system"):
        descheduler.may_not(
            "have opted in", *resize(add_pod(cluster, namespace, "marked", annotations=marks), limits=more)
        )


def test_the_descheduler_may_report_on_a_node(accounts):
    event = Event("", about_node("ip-127-0-0-1.example.internal"), "NodeHot", "it is hot", "Warning", key="hot")
    accounts["descheduler"].may("POST", event.path, event.body(0))


def test_the_descheduler_stores_no_template_and_signs_its_events(accounts):
    descheduler, template = accounts["descheduler"], named("probe", template=objects.pod_template("probe"))
    descheduler.may("POST", "/api/v1/namespaces/shop/podtemplates", template)
    descheduler.may_not("only in a dry run", "POST", "/api/v1/namespaces/shop/podtemplates", template, real=True)
    descheduler.may_not("have opted in", "POST", "/api/v1/namespaces/plain/podtemplates", template)

    def event(author):
        about = {"kind": "Pod", "namespace": "plain", "name": "web"}
        body = named("web.1", involvedObject=about, source={"component": author}, reportingComponent=author)
        return "POST", "/api/v1/namespaces/plain/events", body

    descheduler.may(*event("waterline-descheduler"))
    descheduler.may_not("its own name", *event("kubelet"))


def test_each_part_writes_only_its_own_leases_and_config_maps(cluster, accounts):
    own = {"webhook": "waterline-webhook-1", "scheduler": "waterline-scheduler", "descheduler": "waterline-descheduler"}
    for part, account in accounts.items():
        for name in {*own.values(), "other"} - {own[part]}:
            account.may_not("may write no Leases", "POST", leases(NAMESPACE), named(name))
        account.may_not("forbidden", "POST", leases("kube-system"), named(own[part]))
    for part, account in accounts.items():
        account.may("POST", leases(NAMESPACE), named(own[part]), real=True)
    for part, account in accounts.items():
        for owner, name in own.items():
            path = f"{leases(NAMESPACE)}/{name}"
            requests = [("PUT", path, cluster.get(path)), ("PATCH", path, {}), ("DELETE", path)]
            assert any(not account.refusal(*request) for request in requests) == (owner == part), (part, name)
    default = cluster.post(leases("kube-system"), named("kube-scheduler"))
    accounts["scheduler"].may_not("may write no Leases", "PUT", f"{leases('kube-system')}/kube-scheduler", default)

    for part in ("scheduler", "descheduler"):
        accounts[part].may("POST", leases(NAMESPACE), named("waterline-history"))
        accounts[part].may("POST", f"{HOME}/configmaps", named("waterline-history-0"))
    for part, account in accounts.items():
        assert bool(account.refusal("POST", f"{HOME}/configmaps", named("waterline-ledger"))) == (part != "descheduler")
        account.may_not("forbidden", "PUT", f"{HOME}/configmaps/waterline-policy", named("waterline-policy"))
        account.may_not("forbidden", "DELETE", f"{HOME}/configmaps/waterline-scheduler")


def test_the_webhook_creates_only_its_own_secret(accounts):
    webhook, secrets = accounts["webhook"], f"{HOME}/secrets"
    webhook.may("POST", secrets, named("waterline-webhook-tls"))
    webhook.may_not("no Secret but", "POST", secrets, named("other"))
    token = named("waterline-webhook-tls", type="kubernetes.io/service-account-token")
    token["metadata"]["annotations"] = {"kubernetes.io/service-account.name": "waterline-descheduler"}
    webhook.may_not("no Secret but", "POST", secrets, token)


@pytest.mark.parametrize(("kind", "hook"), [("mutating", "mutate"), ("validating", "validate")])
def test_the_webhook_changes_only_the_ca_bundle_of_its_configurations(cluster, accounts, kind, hook):
    webhook, path = accounts["webhook"], f"{ADMISSION}/{kind}webhookconfigurations/waterline"

    def change(**fields):
        return "PATCH", path, {"webhooks": [{"name": f"{hook}.waterline.io", **fields}]}

    webhook.may(*change(clientConfig={"caBundle": "AAAA"}))
    secrets = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["*"]}
    for request in (
        change(rules=[secrets]),
        change(failurePolicy="Fail"),
        change(namespaceSelector=None),
        change(matchConditions=[{"name": "never", "expression": "false"}]),
        change(clientConfig={"caBundle": "AAAA", "service": {"name": "other"}}),
        change(**{**cluster.get(path)["webhooks"][0], "name": "second.waterline.io"}),
        ("PATCH", path, {"webhooks": None}),
        ("PATCH", path, {"metadata": {"annotations": {"cert-manager.io/inject-ca-from": "other/ca"}}}),
    ):
        webhook.may_not("but caBundle", *request)


def test_the_scheduler_marks_and_preempts_pods_but_changes_nothing_else_in_them(cluster, accounts):
    scheduler, path = accounts["scheduler"], add_pod(cluster, "plain", "victim")
    condition = {"type": "DisruptionTarget", "status": "True"}
    scheduler.may("PATCH", f"{path}/status", {"status": {"conditions": [condition], "nominatedNodeName": "a"}})
    for change in (
        {"metadata": {"labels": {"app": "other"}}},
        {"status": {"phase": "Failed"}},
        {"status": {"podIP": "127.0.0.9"}},
        {"status": {"conditions": [{"type": "Ready", "status": "True"}]}},
    ):
        scheduler.may_not("what its kubelet reports", "PATCH", f"{path}/status", change)
    scheduler.may("DELETE", path)
    dns = add_pod(cluster, "kube-system", "dns", priorityClassName="system-cluster-critical")
    scheduler.may_not("system-critical", "DELETE", dns)


def volume(name, **spec):
    size = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": "late"}
    source = {"csi": {"driver": "disk.example", "volumeHandle": name}}
    return {"apiVersion": "v1", "kind": "PersistentVolume", **named(name, spec={**size, **source, **spec})}


def claim(name, storage="1Gi"):
    spec = {
        "resources": {"requests": {"storage": storage}},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "late",
    }
    metadata = {"namespace": "shop", "name": name}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}


def test_the_scheduler_binds_free_volumes_and_changes_nothing_else_in_them(cluster, accounts):
    scheduler, mine = accounts["scheduler"], {"spec": {"claimRef": {"namespace": "shop", "name": "mine"}}}
    laid = [volume("free"), volume("taken", claimRef={"namespace": "plain", "name": "theirs"}), claim("data", "9Gi")]
    cluster.create_all(laid)
    free, taken, data = map(cluster.path_of, laid)
    scheduler.may("PATCH", free, mine)
    scheduler.may_not("bind a free one", "PATCH", taken, mine)
    scheduler.may_not("bind a free one", "PATCH", taken, {"spec": {"claimRef": None}})
    scheduler.may_not("bind a free one", "PATCH", free, {"spec": {"persistentVolumeReclaimPolicy": "Delete"}})
    scheduler.may("PATCH", data, {"metadata": {"annotations": {"volume.kubernetes.io/selected-node": "a"}}})
    scheduler.may_not("its selected node", "PATCH", data, {"spec": {"volumeName": "free"}})
    scheduler.may_not("its selected node", "PATCH", data, {"metadata": {"finalizers": None}})


def test_doctor_knows_every_guard_and_names_those_that_are_missing_or_only_warn(cluster, accounts):
    site = Site(cluster.api, NAMESPACE, Policy(), False)
    known = {name for each in guards_by_part(NAMESPACE).values() for name in each}
    assert cluster.background.run(in_force(site)) - known == {"waterline-critical", "waterline-dry-run"}
    assert [each.status for each in cluster.background.run(CHECKS["guards"](site))] == ["ok"]
    cluster.delete(f"{ADMISSION}/validatingadmissionpolicies/waterline-eviction")
    lax = {"spec": {"validationActions": ["Warn"]}}
    cluster.patch(f"{ADMISSION}/validatingadmissionpolicybindings/waterline-ca-bundle", lax)
    webhook, descheduler = cluster.background.run(CHECKS["guards"](site))
    assert (webhook.status, descheduler.status) == ("warning", "warning")
    assert webhook.message.endswith("(waterline-ca-bundle)")
    assert descheduler.message.endswith("descheduler may create pods/eviction (waterline-eviction)")


def test_under_the_guards_the_parts_resize_bind_volumes_surge_and_undo_a_surge_without_the_label(box):
    prepare(box)
    shop(box, "hot", "idle")
    box.place(app("solo", 1, "400m"), ["hot"])
    rules = {**policy(interval="1s", singleReplicas="surge"), "resizing": {"enabled": True}}
    box.install_chart(
        {"policy": rules, "webhook": {"replicas": 1, "shutdownDelay": "0s"}, "scheduler": {"replicas": 1}}
    )

    late = {"provisioner": "disk.example", "volumeBindingMode": "WaitForFirstConsumer"}
    box.post("/apis/storage.k8s.io/v1/storageclasses", named("late", **late))
    box.create_all([volume("disk"), claim("static"), claim("dynamic", "9Gi"), tight("web", "idle")])
    box.wait(lambda: box.get(box.path_of(volume("disk")))["status"]["phase"] == "Available", "the volume")
    for name in ("static", "dynamic"):
        mounts = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
        place = {"schedulerName": names.WATERLINE_SCHEDULER, "nodeSelector": {names.HOSTNAME_LABEL: "idle"}}
        box.create(objects.pod("shop", name, volumes=mounts, **place))
    box.wait(lambda: nodes_of(box, "static") == ["idle"], "the volume and its pod to be bound")
    box.wait(lambda: "selected-node" in str(box.get(box.path_of(claim("dynamic")))), "a node to be selected")
    web = "/api/v1/namespaces/shop/pods/web"
    box.wait(lambda: "500Mi" in str(box.get(web)["spec"]), "the memory limit to be raised")

    def owners():
        pods = box.pods("shop", "solo")
        return [[each["kind"] for each in pod["metadata"].get("ownerReferences", ())] for pod in pods]

    box.readiness.hold("shop")
    heat(box, hot="3000m")
    box.wait(lambda: ["Deployment"] in owners() and ledger(box)["moves"][0].get("landed"), "the surge to begin")
    box.kubectl("label", "namespace", "shop", "waterline-injection-")
    box.wait(lambda: owners() == [["ReplicaSet"]], "the ReplicaSet to adopt the old pod again")
    assert nodes_of(box, "solo") == ["hot"]
    assert_nothing_was_refused(box)


def test_with_scale_out_the_descheduler_makes_and_deletes_placeholders_and_no_other_pods(box):
    def install(enabled):
        values = {"policy": {"scheduling": {"scaleOut": {"enabled": enabled}}}}
        file = box.workspace.write("values.json", json.dumps(values))
        box.helm("upgrade", "-i", RELEASE, CHART, "-n", NAMESPACE, "--create-namespace", "--values", file, "--no-hooks")

    install(True)
    box.add_namespace("shop", labels=OPTED_IN)
    owner = box.find("/apis/scheduling.k8s.io/v1/priorityclasses/waterline-placeholder")["metadata"]["uid"]
    load, image = Pod("uid", "shop", "web", PodSpec()), Policy().scheduling.scale_out.image
    good, pods = manifest(Need(load, load, NOTHING), load.spec, image, owner), f"{HOME}/pods"
    (container,) = good["spec"]["containers"]
    token = box.post(f"{HOME}/serviceaccounts/waterline-descheduler/token", {"spec": {}})["status"]["token"]
    with box.background.holding(connect(Target(box.plane.write_kubeconfig(token)))) as api:
        account, other = Account(box, api), add_pod(box, NAMESPACE, "other")
        box.wait(lambda: "but placeholders" in account.refusal("DELETE", other), "the guard to take effect")
        box.wait(lambda: not account.refusal("POST", pods, good), "a placeholder to be admitted")
        for change in (
            {"serviceAccountName": "waterline-webhook"},
            {"automountServiceAccountToken": True},
            {"volumes": [{"name": "tls", "secret": {"secretName": "waterline-webhook-tls"}}]},
            {"hostNetwork": True},
            {"nodeName": "a"},
            {"priorityClassName": "waterline-critical"},
            {"activeDeadlineSeconds": None},
            {"initContainers": [{**container, "name": "first"}]},
            {"containers": [{**container, "image": "other"}]},
            {"containers": [{**container, "command": ["sh"]}]},
            {"containers": [{**container, "env": [{"name": "A", "value": "b"}]}]},
        ):
            account.may_not("Waterline's", "POST", pods, {**good, "spec": {**good["spec"], **change}}, real=True)
        account.may_not("dry run", "POST", "/api/v1/namespaces/shop/pods", good, real=True)
        account.may_not("cannot delete", "DELETE", add_pod(box, "shop", "web"))
        account.may("POST", f"{HOME}/configmaps", named("waterline-scale-out"))
        account.may("POST", pods, good, real=True)
        (made,) = placeholders(box)
        account.may("DELETE", f"{pods}/{made['metadata']['name']}")

        def doctor(check):
            rules = Policy.model_validate({"scheduling": {"scaleOut": {"enabled": True}}})
            return " ".join(
                each.message for each in box.background.run(CHECKS[check](Site(box.api, NAMESPACE, rules, False)))
            )

        assert "scale-out" not in doctor("service-accounts")
        box.delete(f"{ADMISSION}/validatingadmissionpolicybindings/waterline-placeholders")
        assert "(waterline-placeholders)" in doctor("guards")

        install(False)
        box.wait(lambda: not placeholders(box), "the placeholder to go with its class")
        box.wait(lambda: "cannot delete" in account.refusal("DELETE", other), "the permission to go")
        assert f"scale-out is on, but the descheduler may not delete pods in {NAMESPACE}" in doctor("service-accounts")
