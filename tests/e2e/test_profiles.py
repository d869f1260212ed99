"""Profiles and validation behind a real API server. One replica serves every story, and reloads the policy for each."""

import json
import time

import pytest

from sandbox import objects
from sandbox.cluster import JSON_PATCH
from sandbox.host import programs
from sandbox.host.addresses import HOST
from sandbox.plane.webhook_registration import register_webhook
from tests.e2e.scenes import OPTED_IN
from waterline.kube.client import ApiError
from waterline.units import format_time

SIZED = {"cpu": "100m", "memory": "64Mi"}
REGISTRATIONS = "/apis/admissionregistration.k8s.io/v1"


@pytest.fixture(scope="module")
def policy_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("profiles") / "policy.json"
    path.write_text("{}")
    return path


@pytest.fixture(scope="module")
def box(control_plane, policy_file):
    box = control_plane
    box.reset()
    port, (certificate, key) = box.free_port(), box.plane.serving_files(HOST)
    flags = ("--listen", f"{HOST}:{port}", "--tls-cert", certificate, "--tls-key", key, "--policy", policy_file)
    box.plane.await_ready(box.spawn_waterline("webhook", *flags), port)
    box.create_all([objects.priority_class("waterline-critical", 10**6), objects.priority_class("batch", -10)])
    # Both routes are sent every namespace, so that the policy alone decides which are covered.
    register_webhook(box, f"https://{HOST}:{port}/mutate", box.plane.ca_bundle, "Fail")
    everywhere = [{"op": "replace", "path": "/webhooks/0/namespaceSelector", "value": {}}]
    box.patch(f"{REGISTRATIONS}/mutatingwebhookconfigurations/waterline", everywhere, JSON_PATCH)
    box.apply(validation(f"https://{HOST}:{port}/validate", box.plane.ca_bundle))
    yield box
    box.delete(f"{REGISTRATIONS}/validatingwebhookconfigurations/waterline")
    box.reset()


def validation(url, ca_bundle):
    resources = ["pods", "namespaces", "deployments", "replicasets", "cronjobs"]
    webhook = {
        "name": "validate.waterline.io",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": url, "caBundle": ca_bundle},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["v1"], "operations": ["*"], "resources": resources}],
        "sideEffects": "None",
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    return {**kind, "metadata": {"name": "waterline"}, "webhooks": [webhook]}


def use_policy(policy_file, policy):
    draft = policy_file.with_suffix(".new")
    draft.write_text(json.dumps(policy))
    draft.replace(policy_file)


def kubectl(box, *args, given=None):
    """Warnings go to standard error, which `box.kubectl` keeps only after a failure."""
    env = {"KUBECONFIG": str(box.kubeconfig), "KUBECACHEDIR": str(box.workspace.folder / "kubectl")}
    return box.workspace.run([programs.program("kubectl"), *args], env, 60, json.dumps(given) if given else "")


def refusal(box, obj):
    try:
        box.create(obj, dry_run=True)
    except ApiError as error:
        return str(error)
    return None


def admitted(box, pod):
    return box.create(pod, dry_run=True)["spec"]


def test_kubectl_prints_what_to_change_and_deny_stops_only_new_workloads(box, policy_file):
    use_policy(policy_file, {})
    box.add_namespace("shop", OPTED_IN)
    box.wait(lambda: admitted(box, objects.pod("shop", "probe"))["containers"][0]["resources"], "default requests")
    web = objects.deployment("shop", "web", annotations={"waterline.io/evcit": "false"}, schedulerName="nobody")
    trial = ("create", "--dry-run=server", "--validate=false", "-f", "-")
    printed = box.wait(lambda: kubectl(box, *trial, given=web).stderr, "a warning")
    assert printed.splitlines() == [
        "Warning: waterline: nobody seems to serve scheduler nobody; "
        "fix schedulerName, or list it in admission.schedulers",
        "Warning: waterline: annotation waterline.io/evcit is unknown; did you mean waterline.io/evict?",
        "Warning: waterline: container app: Waterline will request cpu=100m and memory=128Mi; "
        "set resources.requests to choose your own",
    ]
    box.create(web)

    use_policy(policy_file, {"admission": {"validation": "deny"}})
    greedy = objects.deployment("shop", "greedy", 1, SIZED, priorityClassName="waterline-critical")
    assert "may not use waterline-critical" in box.wait(lambda: refusal(box, greedy), "a denial")
    assert refusal(box, objects.deployment("shop", "plain")) is None
    annotated = kubectl(box, "annotate", "namespace", "shop", "waterline.io/mode=watch")
    assert (annotated.returncode, "write inject-only or observe" in annotated.stderr) == (0, True)

    box.patch(box.path_of(web), {"spec": {"template": {"metadata": {"labels": {"release": "2"}}}}})
    box.wait(lambda: any("release" in pod["metadata"]["labels"] for pod in box.pods("shop")), "the rollout's pod")
    box.delete(box.path_of(web))
    assert not box.find(box.path_of(web))


def test_a_cluster_with_another_injectors_label_switches_by_policy_alone(box, policy_file):
    box.add_namespace("legacy", {"koordinator-injection": "enabled"})
    box.add_namespace("ours", OPTED_IN)
    held = {"holderIdentity": "one", "leaseDurationSeconds": 3600, "renewTime": format_time(time.time(), micro=True)}
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": held}
    box.create({**lease, "metadata": {"namespace": "default", "name": "koord-lock"}})
    admission = {
        "schedulerName": "koord-scheduler",
        "schedulerLease": "default/koord-lock",
        "critical": {"namespaces": ["legacy"], "fromAnnotation": True},
        "profiles": [{"name": "batch", "podSelector": {"tier": "batch"}, "priorityClassName": "batch"}],
    }
    use_policy(policy_file, {"optIn": {"label": "koordinator-injection", "injectOnly": True}, "admission": admission})

    def given(namespace, **details):
        spec = admitted(box, objects.pod(namespace, "web", **details))
        return spec["schedulerName"], spec["priority"]

    box.wait(lambda: given("legacy") == ("koord-scheduler", 0), "the new policy and its Lease")
    assert given("legacy", labels={"tier": "batch"}) == ("koord-scheduler", -10)
    assert given("legacy", annotations={"scheduler.alpha.kubernetes.io/critical-pod": ""})[1] == 10**6
    assert given("legacy", labels={"tier": "batch", "waterline.io/inject": "false"}) == ("default-scheduler", 0)
    assert given("ours") == ("default-scheduler", 0)
