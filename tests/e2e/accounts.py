"""The chart's service accounts, and objects for them to write."""

import json

from sandbox import objects
from sandbox.chart import CHART, NAMESPACE, RELEASE
from waterline.kube.client import MERGE_PATCH, STRATEGIC_PATCH, ApiError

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
        assert words in self.refusal(*request, **options), request


def install_without_nodes(box, values):
    file = box.workspace.write("values.json", json.dumps(values))
    box.helm("upgrade", "-i", RELEASE, CHART, "-n", NAMESPACE, "--create-namespace", "--values", file, "--no-hooks")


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
