"""Printed patches against the API server's own LimitRange and quota admission."""

import copy
import random
import shlex
from collections import Counter

from insight.recommend.comparison import recommendations
from insight.recommend.patches import patch_commands
from insight.views.live import read_view
from sandbox import objects
from tests.e2e.api_reads import reading
from tests.e2e.recommendations import RULES
from tests.e2e.scenes import app, once, shop
from waterline.kube.client import ApiError
from waterline.policy import Policy
from waterline.recommending.advice import Advice
from waterline.recommending.publication import informer_for
from waterline.recommending.published import Published
from waterline.units import Amount

MI = 2**20


def recommended(box, amount_for):
    flags = {"adjust": lambda it: it, "admission": True, "peaks": False, "progress": lambda _: None}
    view = reading(box, lambda api: read_view(api, Policy(), "waterline-system", **flags))
    return recommendations(view, lambda key: Advice(48, 500, amount_for(key)), None)


def add(box, kind, namespace, **spec):
    return box.create(
        {"apiVersion": "v1", "kind": kind, "metadata": {"namespace": namespace, "name": "bounds"}, "spec": spec}
    )


def await_ready(box, count):
    def ready():
        workloads = [*box.items("/apis/apps/v1/statefulsets"), *box.items("/apis/apps/v1/deployments")]
        return count == sum(
            each["status"].get("readyReplicas") == each["status"].get("updatedReplicas") == each["spec"]["replicas"]
            and each["status"]["replicas"] == each["spec"]["replicas"]
            and each["status"]["observedGeneration"] == each["metadata"]["generation"]
            for each in workloads
        )

    box.wait(ready, "the workloads to be rolled out", 90)


def test_applied_patches_roll_out_under_a_ratio_a_quota_and_a_nodes_size(box):
    shop(box, "a", "b")
    box.add_namespace("metered")
    db = objects.stateful_set("shop", "db", 2)
    db["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "1", "memory": "1Gi"}}
    small = {"cpu": "100m", "memory": "100Mi"}
    box.add_namespace("free")
    box.create(objects.daemon_set("free", "agent", {"cpu": "200m"}))
    box.create_all([db, *(objects.deployment("metered", name, 2, small) for name in ("api", "web"))])
    box.create(objects.deployment("free", "worker", 1, small))
    box.add_node("spare", taints=[{"key": "spare", "effect": "NoSchedule"}], cpu="64")
    add(box, "LimitRange", "shop", limits=[{"type": "Container", "maxLimitRequestRatio": {"cpu": 4, "memory": 3}}])
    await_ready(box, 4)
    quota = add(box, "ResourceQuota", "metered", hard={"requests.cpu": "900m"})
    box.wait(lambda: box.get(box.path_of(quota))["status"].get("used") == {"requests.cpu": "400m"}, "the quota")

    wanted = {"db": 20, "api": 300, "web": 300, "worker": 4500}
    found = recommended(box, lambda key: (cpu := wanted.get(key[1].partition("/")[2])) and Amount(cpu, 100 * MI))
    assert {each.workload: each.changes for each in found if each.changes} == {
        "StatefulSet/db": {"cpu": 250, "memory": 342 * MI},
        "Deployment/api": {"cpu": 300},
        "Deployment/worker": {"cpu": 3800},
    }
    (withheld,) = next(each.remarks for each in found if each.workload == "Deployment/web")
    assert "takes 500m more requests.cpu, and ResourceQuota bounds has 0 left after the other patches" in str(withheld)

    box.add_nodes(["c", "d", "e", "f", "g"])  # so that one stays empty for the worker
    for command in patch_commands(found, []):
        box.kubectl(*shlex.split(command))
    await_ready(box, 4)


def random_workload(chance, namespace):
    def container(name, **more):
        requests = {"cpu": f"{chance.randint(100, 300)}m", "memory": f"{chance.randint(100, 300)}Mi"}
        limits = {"cpu": f"{chance.randint(300, 700)}m", "memory": f"{chance.randint(300, 700)}Mi"}
        resources = chance.choice([{"requests": requests, "limits": limits}] * 4 + [{"requests": requests}, {}])
        return {"name": name, "image": "app", "resources": resources, **more}

    inits = [container("init"), container("proxy", restartPolicy="Always")]
    apps = [container(f"app-{i}") for i in range(chance.randint(1, 2))]
    spec = {"containers": apps, "initContainers": chance.sample(inits, chance.randint(0, 2))}
    return objects.stateful_set(namespace, "web", **spec)


def random_bounds(chance, kind):
    ranges = {"min": (20, 120), "max": (600, 900)} if kind == "Container" else {"min": (50, 240), "max": (1000, 2500)}
    bounds = {
        bound: {name: f"{chance.randint(*between)}{unit}" for name, unit in (("cpu", "m"), ("memory", "Mi"))}
        for bound, between in ranges.items()
        if chance.random() < 0.5
    }
    ratios = {name: chance.choice(["1100m", "2", "2300m", "3", "4"]) for name in ("cpu", "memory")}
    return {"type": kind, **bounds, **({"maxLimitRequestRatio": ratios} if chance.random() < 0.5 else {})}


def refusal(box, workload, changes):
    spec = copy.deepcopy(workload["spec"]["template"]["spec"])
    for container in (*spec["initContainers"], *spec["containers"]):
        for resource, amount in changes.get(container["name"], {}).items():
            container["resources"].setdefault("requests", {})[resource] = f"{amount}{'m' if resource == 'cpu' else ''}"
    try:
        box.create(objects.pod(workload["metadata"]["namespace"], "probe", **spec), dry_run=True)
    except ApiError as error:
        return error.message
    return None


def test_under_random_limit_ranges_every_printed_patch_is_admitted(box):
    chance = random.Random(1)
    box.add_node("a", cpu="200", memory="400Gi")
    workloads = {f"n{i}": random_workload(chance, f"n{i}") for i in range(40)}
    for namespace in workloads:
        box.add_namespace(namespace)
    box.create_all(list(workloads.values()))
    await_ready(box, len(workloads))
    for namespace in workloads:
        kinds = chance.choice([["Container"], ["Pod"], ["Container", "Pod"]])
        add(box, "LimitRange", namespace, limits=[random_bounds(chance, kind) for kind in kinds])

    seen = Counter()
    for _ in range(4):
        found = recommended(box, lambda key: Amount(chance.randint(10, 800), chance.randint(16, 800) * MI))
        seen.update(remark.code for each in found for remark in each.remarks)
        for namespace, workload in workloads.items():
            changes = {each.container.name: each.changes for each in found if each.namespace == namespace}
            if any(changes.values()):
                seen["printed"] += 1
                assert refusal(box, workload, changes) is None
            else:
                assert refusal(box, workload, {}), "a patch is withheld only where no new pod would be admitted"
    assert min(seen[each] for each in ("printed", "limit-range-bound", "not-patched", "above-limit")) >= 10, seen


def test_what_is_published_for_a_pod_that_nearly_fills_its_node_still_fits_it(box):
    shop(box, "a")
    box.create(objects.daemon_set("shop", "agent", {"cpu": "100m"}))
    box.place(app("worker", 1, "3720m"), ["a"])
    box.wait_for_readings()
    once(box, rules={**RULES, "recommendations": {"collect": True, "minHours": 1, "minReadings": 1}})
    published = Published()
    reading(box, lambda api: informer_for(published, api, "waterline-system").load())
    assert published.get("shop", "Deployment/worker", "app").cpu_millis == 3900
