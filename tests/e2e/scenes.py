"""What the descheduler's stories share. Nodes have 4 cores, so 400m is a tenth of one."""

import json

from sandbox import objects
from sandbox.demo.moves import is_ready
from waterline.units import parse_time

OPTED_IN = {"waterline-injection": "enabled"}
LEASES = "/apis/coordination.k8s.io/v1/namespaces/waterline-system/leases"
LEDGER = "/api/v1/namespaces/waterline-system/configmaps/waterline-ledger"
OURS = {"schedulerName": "waterline-scheduler"}
HOME = "waterline-system"


def policy(**descheduling):
    """The default thresholds, with no waiting."""
    return {"usage": {"interval": "1s"}, "descheduling": {"sustain": "0s", "minPodAge": "0s", **descheduling}}


def shop(box, *nodes):
    box.add_nodes(nodes or ["hot", "idle", "other"])
    box.add_namespace("shop", labels=OPTED_IN)


def aged(box, seconds, namespace="shop"):
    """Waits until the pods that are there are that old, by a clock that may be a second behind."""
    newest = max(pod["metadata"]["creationTimestamp"] for pod in box.pods(namespace))
    box.wait(lambda: box.api.now() > parse_time(newest) + seconds + 1, "the pods to come of age")


def app(name, replicas, cpu, build=objects.deployment, namespace="shop", requests=None, **details):
    """A workload that requests little and uses `cpu`."""
    requests = requests or {"cpu": "50m", "memory": "64Mi"}
    return build(namespace, name, replicas, requests=requests, use={"cpu": cpu, "memory": "64Mi"}, **details)


def hot_shop(box, **details):
    """`hot` is at 85%, and one move of web to `idle` cools it. `other` has no room."""
    shop(box)
    box.place(app("web", 2, "400m", **details), ["hot", "other"])
    heat(box, hot="3000m", other="2000m")


def heat(box, **background_cpu):
    for node, cpu in background_cpu.items():
        box.load.set_background(node, cpu=cpu)
    box.wait_for_readings()


def succeed(box, *args, rules=None):
    """What the command printed."""
    done = box.waterline(*args, policy=rules)
    assert done.returncode == 0, done.stderr
    return done.stdout


def once(box, *flags, rules=None):
    return json.loads(succeed(box, "deschedule", "--once", "-o", "json", *flags, rules=rules or policy()))


def outcomes(report):
    return [(move["outcome"], move["ending"]["code"]) for move in report["moves"]]


def why_staying(report):
    """The code of the reason, by app."""
    staying = [pod for node in report["hotNodes"] for pod in node["staying"]]
    return {pod["pod"].split("/")[1].split("-")[0]: pod["code"] for pod in staying}


def nodes_of(box, name, namespace="shop"):
    pods = box.pods(namespace, name)
    return sorted(pod["spec"].get("nodeName", "") for pod in pods if "deletionTimestamp" not in pod["metadata"])


def ledger(box):
    stored = box.find(LEDGER)
    return json.loads(stored["data"]["ledger.json"]) if stored else {}


def cpu_percent(box):
    readings = box.items("/apis/metrics.k8s.io/v1beta1/nodes")
    return {each["metadata"]["name"]: int(each["usage"]["cpu"].rstrip("n")) / 4e7 for each in readings}


def all_ready(box):
    return all(map(is_ready, box.pods("shop")))


def evict(box, namespace, name):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    box.post(f"/api/v1/namespaces/{namespace}/pods/{name}/eviction", eviction)


def owners(box):
    """The kinds that own each pod of `solo`."""
    pods = [pod["metadata"] for pod in box.pods("shop", "solo")]
    return {pod["name"]: [owner["kind"] for owner in pod.get("ownerReferences", [])] for pod in pods}


def expire(box, lease):
    box.patch(lease, {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})


def free_the_lease(box):
    """Spares a story the 15 s in which the Lease of a killed descheduler runs out."""
    expire(box, f"{LEASES}/waterline-descheduler")


def free_all_leases(box):
    for lease in box.items(LEASES):
        expire(box, f"{LEASES}/{lease['metadata']['name']}")


def marks(box):
    taints = {node["metadata"]["name"]: node["spec"].get("taints", []) for node in box.items("/api/v1/nodes")}
    return {name: t["value"] for name, own in taints.items() for t in own if t["key"] == "waterline.io/consolidation"}


def placeholders(box):
    return [pod for pod in box.pods(HOME) if pod["metadata"]["labels"].get("waterline.io/state") == "placeholder"]


def add_quota(box, namespace, **spec):
    metadata = {"namespace": namespace, "name": "quota"}
    path = box.path_of(box.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": spec}))
    box.wait(lambda: box.get(path)["status"].get("used"), "the quota to be in force")
