"""Valid documents with many of their optional parts, for mutations to start from."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[2]
LEDGER = json.loads((ROOT / "tests/formats/ledger-1.json").read_bytes())
SNAPSHOT = json.loads((ROOT / "examples/snapshot.json").read_bytes())

SELECTOR = {
    "matchLabels": {"app": "web"},
    "matchExpressions": [
        {"key": "example.com/tier", "operator": "In", "values": ["a", "b"]},
        {"key": "spot", "operator": "DoesNotExist"},
    ],
}
_RESOURCES = {"requests": {"cpu": "100m"}, "limits": {"cpu": "2", "memory": "1Gi"}}
_TERM = {"matchExpressions": [{"key": "cores", "operator": "Gt", "values": ["2"]}]}
POD = {
    "metadata": {
        "name": "web-0",
        "namespace": "shop",
        "uid": "p",
        "generation": 2,
        "creationTimestamp": "2025-01-31T09:30:00Z",
        "labels": {"app": "web", "pod-template-hash": "1"},
        "annotations": {"waterline.io/evict": "true", "waterline.io/injected": "schedulerName"},
        "ownerReferences": [{"kind": "ReplicaSet", "name": "web-1", "uid": "r", "controller": True}],
    },
    "spec": {
        "initContainers": [{"name": "proxy", "restartPolicy": "Always"}],
        "containers": [{"name": "app", "resources": _RESOURCES, "ports": [{"containerPort": 80, "hostPort": 80}]}],
        "overhead": {"cpu": "10m"},
        "priority": 0,
        "schedulerName": "default-scheduler",
        "affinity": {
            "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": _TERM}]}
        },
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "topologySpreadConstraints": [
            {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": SELECTOR}
        ],
        "volumes": [
            {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
            {"name": "tmp", "emptyDir": {"medium": "Memory"}},
        ],
    },
    "status": {
        "conditions": [{"type": "PodResizePending", "status": "True", "reason": "Deferred"}],
        "containerStatuses": [
            {
                "name": "app",
                "allocatedResources": {"cpu": "50m"},
                "lastState": {"terminated": {"reason": "OOMKilled", "finishedAt": "2025-01-31T09:31:00Z"}},
            }
        ],
    },
}


def review(group, kind, sent):
    request = {"uid": "u", "kind": {"group": group, "kind": kind}, "operation": "CREATE", "namespace": "shop"}
    return {"kind": "AdmissionReview", "request": {**request, "object": sent}}
