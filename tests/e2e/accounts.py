"""The chart's service accounts, and objects for them to write."""

import contextlib
import json
import uuid

from sandbox import objects
from sandbox.chart import CHART, NAMESPACE, RELEASE
from waterline.kube.client import MERGE_PATCH, STRATEGIC_PATCH, ApiError, connect
from waterline.kube.credentials import Target

ADMISSION = "/apis/admissionregistration.k8s.io/v1"
HOME = f"/api/v1/namespaces/{NAMESPACE}"
EVERYTHING = {
    "descheduler": {"surge": True},
    "policy": {"resizing": {"enabled": True}, "consolidation": {"enabled": True}},
}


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
        refusal = self.refusal(*request, **options)
        assert words in refusal, (request, refusal)


@contextlib.contextmanager
def account_of(box, part):
    token = box.post(f"{HOME}/serviceaccounts/waterline-{part}/token", {"spec": {}})["status"]["token"]
    with box.background.holding(connect(Target(box.plane.write_kubeconfig(token)))) as api:
        yield Account(box, api)


def install_without_nodes(box, values):
    file = box.workspace.write("values.json", json.dumps(values))
    box.helm("upgrade", "-i", RELEASE, CHART, "-n", NAMESPACE, "--create-namespace", "--values", file, "--no-hooks")
    await_guards(box)


def await_guards(box):
    """Helm creates them in no fixed order. The API server takes them in as they came, so a later one shows all."""
    name = f"last-{uuid.uuid4().hex}"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}
    check = {"expression": f"object.metadata.name != '{name}'", "reason": "Forbidden"}
    specs = {
        f"{ADMISSION}/validatingadmissionpolicies": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [check],
        },
        f"{ADMISSION}/validatingadmissionpolicybindings": {"policyName": name, "validationActions": ["Deny"]},
    }
    for path, spec in specs.items():
        box.post(path, named(name, spec=spec))
    box.wait(lambda: Account(box, box.api).refusal("POST", f"{HOME}/configmaps", named(name)), "the guards")
    for path in specs:
        box.delete(f"{path}/{name}")


def add_pod(box, namespace, name, **details):
    pod = objects.pod(namespace, name, {"cpu": "100m", "memory": "100Mi"}, schedulerName="nobody", **details)
    pod["spec"]["containers"][0]["resources"]["limits"] = {"memory": "200Mi"}
    box.create(pod)
    return box.path_of(pod)


def named(name, **fields):
    return {"metadata": {"name": name}, **fields}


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
