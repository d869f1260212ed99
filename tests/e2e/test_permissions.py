"""Each part's account, with its own token, can make the writes that it needs and no others.

Waterline's pods find no node, so the only writes are those of the stories. These share one install, in any order.
"""

import contextlib

import pytest

from descheduler.reporting.events import Event, about_node
from sandbox import objects
from sandbox.chart import CHART, NAMESPACE
from tests.e2e.accounts import (
    ADMISSION,
    EVERYTHING,
    HOME,
    account_of,
    add_pod,
    claim,
    install_without_nodes,
    named,
    volume,
)
from tests.e2e.scenes import OPTED_IN
from waterline import names

REPLICA_SET = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-abc", "uid": "rs", "controller": True}
DEPLOYMENT = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "d"}
DETACH = {
    "labels": {"pod-template-hash": None},
    "annotations": {names.DETACHED: "abc/d"},
    "ownerReferences": [DEPLOYMENT],
}
REATTACH = {"labels": {"pod-template-hash": "abc"}, "annotations": {names.DETACHED: None}}


@pytest.fixture(scope="module")
def cluster(control_plane):
    box = control_plane
    box.reset()
    box.add_namespace("shop", labels=OPTED_IN)
    box.add_namespace("plain")
    install_without_nodes(box, EVERYTHING)
    for reserved in ("kube-system", NAMESPACE):
        box.patch(f"/api/v1/namespaces/{reserved}", {"metadata": {"labels": OPTED_IN}})
    return box


@pytest.fixture(scope="module")
def accounts(cluster):
    with contextlib.ExitStack() as stack:
        parts = ("webhook", "scheduler", "descheduler")
        yield {part: stack.enter_context(account_of(cluster, part)) for part in parts}


def leases(namespace):
    return f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"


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
