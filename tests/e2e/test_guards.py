"""The guards let the components do their work, follow the values, and are missed by `doctor` when they go."""

from descheduler.strategies.scale_out.manifest import manifest
from descheduler.strategies.scale_out.needs import Need
from insight.doctor.checks import CHECKS
from insight.doctor.guards import guards_by_part, in_force
from insight.doctor.site import Site
from sandbox import objects
from sandbox.chart import NAMESPACE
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
from tests.e2e.installation import assert_nothing_was_refused, prepare
from tests.e2e.scenes import OPTED_IN, app, heat, ledger, nodes_of, placeholders, policy, shop
from tests.e2e.tight_pods import tight
from waterline import names
from waterline.model.pods import Pod
from waterline.model.specs import PodSpec
from waterline.policy import Policy
from waterline.units import NOTHING


def test_doctor_knows_every_guard_and_names_those_that_are_missing_or_only_warn(box):
    install_without_nodes(box, EVERYTHING)
    site = Site(box.api, NAMESPACE, Policy(), False)
    known = {name for each in guards_by_part(NAMESPACE).values() for name in each}
    assert box.background.run(in_force(site)) - known == {"waterline-critical", "waterline-dry-run"}
    assert [each.status for each in box.background.run(CHECKS["guards"](site))] == ["ok"]
    box.delete(f"{ADMISSION}/validatingadmissionpolicies/waterline-eviction")
    lax = {"spec": {"validationActions": ["Warn"]}}
    box.patch(f"{ADMISSION}/validatingadmissionpolicybindings/waterline-ca-bundle", lax)
    webhook, descheduler = box.background.run(CHECKS["guards"](site))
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
        install_without_nodes(box, {"policy": {"scheduling": {"scaleOut": {"enabled": enabled}}}})

    install(True)
    box.add_namespace("shop", labels=OPTED_IN)
    owner = box.find("/apis/scheduling.k8s.io/v1/priorityclasses/waterline-placeholder")["metadata"]["uid"]
    load, image = Pod("uid", "shop", "web", PodSpec()), Policy().scheduling.scale_out.image
    good, pods = manifest(Need(load, load, NOTHING), load.spec, image, owner), f"{HOME}/pods"
    (container,) = good["spec"]["containers"]
    with account_of(box, "descheduler") as account:
        other = add_pod(box, NAMESPACE, "other")
        account.may_not("but placeholders", "DELETE", other)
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
