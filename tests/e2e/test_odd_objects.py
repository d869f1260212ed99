"""Whatever the API server accepts costs only that object, and a part that starts without an API server waits."""

import json
import ssl
import urllib.error
import urllib.request

import msgspec
import pytest

from sandbox import objects
from sandbox.plane.proxy import Proxy
from sandbox.waiting import wait
from tests.e2e.custom_owners import GROUP, custom_owner, flock_pod, with_metadata
from tests.e2e.scenes import (
    all_ready,
    app,
    heat,
    hot_shop,
    ledger,
    nodes_of,
    once,
    outcomes,
    policy,
    shop,
    succeed,
    why_staying,
)
from waterline import names

YEAR_0 = {"status": {"conditions": [{"type": "Odd", "status": "False", "lastTransitionTime": "0000-01-01T00:00:00Z"}]}}
DEEP = msgspec.Raw(b'{"f:a":' * 3000 + b"{}" + b"}" * 3000)


class Part:
    def __init__(self, box, command, *flags):
        address = f"127.0.0.1:{box.free_port()}"
        self.url = f"{'https' if command == 'webhook' else 'http'}://{address}"
        self.process = box.spawn_waterline(command, "--listen", address, *flags, policy=policy())

    def get(self, path):
        """Like the kubelet, it accepts any certificate."""
        self.process.require_running()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        try:
            with urllib.request.urlopen(self.url + path, timeout=30, context=tls) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, ""
        except OSError:
            return None, ""

    def unreadable(self, resource):
        series = f'waterline_unreadable_objects_total{{resource="{resource}"}} '
        return sum(float(line.split()[1]) for line in self.get("/metrics")[1].splitlines() if line.startswith(series))


def all_parts(box, *flags):
    return [Part(box, command, *flags) for command in ("webhook", "extender", "deschedule")]


def await_ready(box, parts):
    box.wait(lambda: all(part.get("/readyz")[0] == 200 for part in parts), "every part to be ready")


def give_year_0(box, *target):
    box.kubectl("patch", *target, "--subresource=status", "-p", json.dumps(YEAR_0))


def add_odd_objects(box, namespace):
    """Those of a tenant who has not opted in, and a node."""
    box.add_namespace(namespace)
    huge = {"memory": "9" * 300, "cpu": "1e999"}
    owner = {"apiVersion": "a b/v1", "kind": "K/" * 9000, "name": "n/" * 9000, "uid": "u" * 9000, "controller": True}
    box.create(objects.pod(namespace, "huge", huge, use={"cpu": "0", "memory": "0"}, nodeName="other"))
    box.create(with_metadata(objects.pod(namespace, "owned", nodeName="other"), ownerReferences=[owner]))
    box.create(objects.pod(namespace, "ancient", nodeName="other"))
    box.wait(lambda: box.pods(namespace, "ancient")[0]["status"]["phase"] == "Running", "the pod to run")
    give_year_0(box, "pod", "ancient", "-n", namespace)
    surging = objects.deployment(namespace, "surging", 0)
    surging["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": "9" * 5000 + "%"}}
    named = {"apiVersion": "v1", "metadata": {"namespace": namespace, "name": "huge"}}
    box.create(surging)
    box.create(named | {"kind": "ResourceQuota", "spec": {"hard": {"requests.storage": "9" * 5000}}})
    box.create(named | {"kind": "LimitRange", "spec": {"limits": [{"type": "Container", "max": huge}]}})
    box.add_node(namespace)
    box.kubectl("cordon", namespace)  # with no webhook, no pod moves that the scheduler could put there
    give_year_0(box, "node", namespace)


def nest_deeply(box, path, version="v1"):
    entry = {"manager": "m", "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1", "fieldsV1": DEEP}
    patch = box.api.request(
        "PATCH", path, {"metadata": {"managedFields": [entry]}}, content_type="application/merge-patch+json"
    )
    assert box.background.run(patch).count(b"f:a") == 3000


def test_odd_objects_stop_no_part_and_no_command_and_a_plain_pod_still_moves(box, tmp_path):
    shop(box)
    hostile = {"annotations": {names.LOCAL_DATA: "[" * 100_000}, "volumes": [{"name": "data", "emptyDir": {}}]}
    slow = app("web", 2, "400m", objects.stateful_set, terminationGracePeriodSeconds=2**62)
    box.place_all((each, ["hot", "other"]) for each in (slow, app("globs", 2, "500m", **hostile)))
    add_odd_objects(box, "listed")
    parts = webhook, extender, descheduler = all_parts(box)
    await_ready(box, parts)
    add_odd_objects(box, "watched")
    nest_deeply(box, "/api/v1/namespaces/watched/pods/huge")
    nest_deeply(box, "/api/v1/namespaces/shop/pods/web-0")
    nest_deeply(box, "/apis/apps/v1/namespaces/shop/statefulsets/web", "apps/v1")
    box.wait(lambda: all(part.unreadable("nodes") >= 2 for part in parts), "every part to count both nodes")
    assert min(extender.unreadable("pods"), descheduler.unreadable("pods")) >= 6
    assert webhook.process.stop() == 0  # it is not registered, so no pod could be steered

    heat(box, hot="2500m", other="1700m")
    moves = box.wait(
        lambda: [m for m in ledger(box).get("moves", ()) if m.get("acted")] or ledger(box).get("recent"), "a move"
    )
    assert [(move["pod"], move["destination"]) for move in moves] == [("web-0", "idle")]
    await_ready(box, [extender, descheduler])
    snapshot = tmp_path / "snapshot.json"
    for command in (["snapshot", snapshot], ["top", "--from", snapshot], ["moves"], ["recommend"]):
        succeed(box, *command)
    assert "in its status.conditions" in box.waterline("explain", "node", "watched", "--from", snapshot).stdout
    assert "lower its requests" in box.waterline("explain", "pod", "watched/huge", "--from", snapshot).stdout


@pytest.mark.usefixtures("custom_kinds")
def test_an_owner_whose_scale_fails_or_hangs_keeps_only_its_own_pods_in_place(box, tmp_path):
    hot_shop(box)
    for name in ("broken", "hanging"):
        owner = custom_owner(box, "Flock", name)
        box.create_all(flock_pod(owner, n, nodeName=node) for n, node in enumerate(["hot", "other"]))
    box.patch(
        f"/apis/{GROUP}/v1/namespaces/shop/flocks/broken", {"status": {"replicas": 2}, "spec": {"replicas": None}}
    )
    box.wait(lambda: all_ready(box), "every pod to be Ready")
    heat(box, hot="2400m", other="1500m")
    with Proxy(box.kubeconfig, tmp_path / "kubeconfig") as proxy:
        proxy.hold("GET", "flocks/hanging/scale")
        report = once(box, "--dry-run", "--kubeconfig", tmp_path / "kubeconfig")
    assert why_staying(report) == {"broken": "owner-unreadable", "hanging": "owner-unreadable"}
    assert "no answer within 3s" in json.dumps(report)
    box.delete(f"/apis/{GROUP}/v1/namespaces/shop/flocks/hanging", {"propagationPolicy": "Orphan"})
    assert outcomes(once(box)) == [("succeeded", "moved")]
    assert nodes_of(box, "web") == ["idle", "other"]


def test_parts_that_start_while_the_api_server_is_down_wait_alive_and_unready(box):
    with box.api_server_stopped():
        parts = all_parts(box)
        wait(lambda: all("cannot reach" in part.process.output() for part in parts), "every part to try")
        assert [(part.get("/healthz")[0], part.get("/readyz")[0]) for part in parts] == [(200, 503)] * 3
    await_ready(box, parts)
