"""A node that runs Waterline itself is emptied, marked and drained like any other."""

import json
from concurrent.futures import ThreadPoolExecutor

from sandbox import objects
from sandbox.chart import NAMESPACE
from tests.e2e.scenes import app, heat, marks, nodes_of, policy, shop

RULES = {**policy(interval="2s"), "consolidation": {"enabled": True, "rest": "2s"}}


def parts(box):
    pods = box.pods(NAMESPACE)
    return {
        pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in pods if "waterline" in pod["metadata"]["name"]
    }


def test_the_node_that_runs_every_part_is_marked_and_drained_while_admission_goes_on(box):
    def planned():
        return json.loads(box.waterline("plan", "--consolidate", "-o", "json", policy=RULES).stdout)

    shop(box, "a")
    box.add_namespace(NAMESPACE)
    box.create(objects.pod(NAMESPACE, "stranger", nodeName="a"))
    webhook = {"shutdownDelay": "2s", "failurePolicy": "Fail"}
    box.install_chart({"policy": RULES, "webhook": webhook, "scheduler": {"replicas": 1}})
    box.add_nodes(["b", "c"])
    heat(box, b="1200m", c="1200m")
    box.place(app("web", 3, "200m"), ["a", "b", "c"])
    box.create(objects.pod("shop", "anchor-b", nodeName="b"))
    box.create(objects.pod("shop", "anchor-c", nodeName="c"))
    box.wait_for_readings()
    before = parts(box)
    assert list(before.values()) == ["a"] * 4
    assert f"{NAMESPACE}/stranger cannot leave" in json.dumps(planned()["kept"])

    box.kubectl("delete", "pod", "-n", NAMESPACE, "stranger")
    box.wait(lambda: marks(box) == {"a": "empty"}, "the node to be marked with Waterline on it")
    assert parts(box) == before
    assert "a" not in nodes_of(box, "web")
    assert [each["code"] for each in planned()["marked"]] == ["awaits-drain"]
    assert "a is empty but for Waterline's own" in box.waterline("doctor", "-o", "json", policy=RULES).stdout
    box.kubectl("label", "node", "a", "karpenter.sh/nodepool=general")
    assert "Karpenter may not count it as empty" in box.waterline("doctor", "-o", "json", policy=RULES).stdout

    def drained():
        admitted = box.create(objects.pod("shop", "bare"), dry_run=True)
        assert admitted["spec"]["priorityClassName"] == "waterline-standard"
        return drain.done()

    with ThreadPoolExecutor(1) as pool:
        drain = pool.submit(box.kubectl, "drain", "a", "--ignore-daemonsets", "--timeout=90s")
        box.wait(drained, "the drain to end")
        drain.result()
    box.await_waterline()
    assert len(parts(box)) == 4
    assert set(parts(box).values()) <= {"b", "c"}
    assert marks(box) == {"a": "empty"}
    assert [each["code"] for each in planned()["marked"]] == ["node-emptied"]


def test_a_cron_job_marks_the_node_that_it_runs_on_though_there_is_nothing_to_move(box):
    shop(box, "a")
    on_a = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["a"]}]}
    affinity = {
        "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": on_a}]}
    }
    descheduler = {"mode": "CronJob", "cronJob": {"schedule": "0 0 29 2 *"}, "affinity": affinity}
    box.install_chart(
        {"policy": RULES, "webhook": {"replicas": 1}, "scheduler": {"enabled": False}, "descheduler": descheduler}
    )
    box.add_nodes(["b", "c"])
    heat(box, b="1200m", c="1200m")
    box.kubectl("create", "job", "-n", NAMESPACE, "waterline-run", "--from=cronjob/waterline-descheduler")
    box.wait(lambda: marks(box) == {"a": "empty"}, "the node to be marked")
    assert list(parts(box).values()) == ["a", "a"]
    box.kubectl("drain", "a", "--ignore-daemonsets", "--timeout=90s")
    box.await_waterline()
    assert set(parts(box).values()) <= {"b", "c"}
