"""The webhook behind a real API server. The stories share one replica, and each has a namespace of its own."""

import base64
import contextlib
import http.client
import itertools
import json
import signal
import ssl
import time

import pytest
from aiohttp import web

from sandbox import objects
from sandbox.cluster import JSON_PATCH
from sandbox.host.addresses import HOST
from tests.e2e.scenes import OPTED_IN, add_quota
from waterline.kube.client import ApiError
from waterline.ledger import store
from waterline.ledger.entries import Ledger, Move
from waterline.reasons import Reason
from waterline.serving import Address, serving
from waterline.units import format_time
from webhook.steering import AGAIN_AFTER_SECONDS

INJECTED, MOVE = "waterline.io/injected", "waterline.io/move"
DEFAULTS = {"cpu": "100m", "memory": "128Mi"}
STATE = "waterline-system"
POLICY = {"admission": {"schedulerName": "second", "schedulerLease": "default/second", "priorityClassName": "standard"}}
STANDARD = objects.priority_class("standard", 100, preemptionPolicy="Never")
CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"

_numbers = itertools.count()


def thing(api_version, kind, namespace, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}, **fields}


def scheduler_lease(holder):
    spec = {"holderIdentity": holder, "leaseDurationSeconds": 3600, "renewTime": format_time(time.time(), micro=True)}
    return thing("coordination.k8s.io/v1", "Lease", "default", "second", spec=spec)


def annotation(pod, name):
    return pod["metadata"].get("annotations", {}).get(name)


def requests(pod, group="containers"):
    return [container["resources"].get("requests", {}) for container in pod["spec"][group]]


def admitted_once(box, pod, condition):
    """The pod as admitted in a dry run, once the caches have caught up and it meets the condition."""

    def attempt():
        with contextlib.suppress(ApiError):
            admitted = box.create(pod, dry_run=True)
            return admitted if condition(admitted) else None

    return box.wait(attempt, "the pod to be admitted as expected", 15)


def await_everything(box, namespace):
    everything = "schedulerName,priorityClassName,requests.cpu:app,requests.memory:app"
    return admitted_once(box, objects.pod(namespace, "probe"), lambda pod: annotation(pod, INJECTED) == everything)


@pytest.fixture(scope="module")
def box(control_plane):
    control_plane.reset()
    control_plane.create_all([STANDARD, scheduler_lease("someone")])
    control_plane.install_webhook(POLICY)
    # The webhook is sent every pod and every update, so that its own checks are what is tested.
    widened = [
        {"op": "replace", "path": "/webhooks/0/namespaceSelector", "value": {}},
        {"op": "replace", "path": "/webhooks/0/rules/0/operations", "value": ["*"]},
    ]
    control_plane.patch(f"{CONFIGURATIONS}/waterline", widened, JSON_PATCH)
    yield control_plane
    control_plane.reset()


@pytest.fixture
def shop(box):
    name = f"shop-{next(_numbers)}"
    box.add_namespace(name, OPTED_IN)
    await_everything(box, name)
    return name


def test_a_controllers_pod_gets_a_scheduler_requests_and_a_class_that_never_preempts(box, shop):
    box.create(objects.deployment(shop, "web"))
    (pod,) = box.wait(lambda: box.pods(shop), "the pod")
    spec = pod["spec"]
    assert spec["schedulerName"] == "second"
    assert (spec["priorityClassName"], spec["priority"], spec["preemptionPolicy"]) == ("standard", 100, "Never")
    assert requests(pod) == [DEFAULTS]


def test_removing_the_label_ends_injection(box, shop):
    box.patch(f"/api/v1/namespaces/{shop}", {"metadata": {"labels": {"waterline-injection": None}}})
    pod = admitted_once(box, objects.pod(shop, "web"), lambda pod: not annotation(pod, INJECTED))
    assert (pod["spec"]["schedulerName"], pod["spec"]["priority"], requests(pod)) == ("default-scheduler", 0, [{}])


@pytest.mark.parametrize("reserved", ["kube-system", STATE])
def test_reserved_namespaces_are_left_alone_even_when_labelled(box, reserved):
    path = f"/api/v1/namespaces/{reserved}"
    box.patch(path, {"metadata": {"labels": OPTED_IN}})
    try:
        # Namespaces arrive in order, so the webhook has seen the label once it knows a later one.
        box.add_namespace(f"after-{reserved}", OPTED_IN)
        await_everything(box, f"after-{reserved}")
        box.apply(thing("v1", "ServiceAccount", reserved, "default"))
        assert not annotation(box.create(objects.pod(reserved, "web"), dry_run=True), INJECTED)
    finally:
        box.patch(path, {"metadata": {"labels": {"waterline-injection": None}}})


def test_what_the_author_set_stays_and_a_request_of_zero_is_a_choice(box, shop):
    chosen = {"schedulerName": "own", "priorityClassName": "system-cluster-critical"}
    pod = box.create(objects.pod(shop, "web", {"cpu": "0", "memory": "0"}, **chosen))
    assert chosen.items() <= pod["spec"].items()
    assert requests(pod) == [{"cpu": "0", "memory": "0"}]
    assert not annotation(pod, INJECTED)


def test_gaps_are_filled_key_by_key_in_init_containers_too(box, shop):
    containers = [
        {"name": "own-memory", "image": "app", "resources": {"requests": {"memory": "1Gi"}}},
        {"name": "cpu-limit", "image": "app", "resources": {"limits": {"cpu": "50m"}}},
    ]
    pod = box.create(objects.pod(shop, "web", containers=containers, initContainers=[{"name": "init", "image": "app"}]))
    assert requests(pod) == [{"cpu": "100m", "memory": "1Gi"}, {"cpu": "50m", "memory": "128Mi"}]
    assert requests(pod, "initContainers") == [DEFAULTS]


def test_a_bare_init_container_adds_nothing_to_a_small_pod_and_satisfies_a_quota(box, shop):
    add_quota(box, shop, hard={"requests.cpu": "10m", "requests.memory": "32Mi"})
    small = {"cpu": "10m", "memory": "32Mi"}
    pod = box.create(objects.pod(shop, "web", small, initContainers=[{"name": "init", "image": "app"}]))
    assert requests(pod, "initContainers") == [small]


def test_a_pod_with_resource_claims_keeps_the_default_scheduler(box, shop):
    pod = box.create(objects.pod(shop, "web", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]))
    assert (pod["spec"]["schedulerName"], requests(pod)) == ("default-scheduler", [DEFAULTS])


def test_a_windows_pod_is_treated_like_any_other(box, shop):
    assert requests(box.create(objects.pod(shop, "web", os={"name": "windows"}))) == [DEFAULTS]


def test_daemon_set_and_mirror_pods_are_left_alone(box, shop):
    box.add_node("a")
    box.create(objects.daemon_set(shop, "agent"))
    (agent,) = box.wait(lambda: box.pods(shop, "agent"), "the DaemonSet's pod")
    mirror = box.create(objects.pod(shop, "static", annotations={"kubernetes.io/config.mirror": "x"}, nodeName="a"))
    assert (annotation(agent, INJECTED), annotation(mirror, INJECTED)) == (None, None)


def test_an_old_pod_in_a_newly_labelled_namespace_is_untouched_by_updates(box):
    box.add_namespace("old")
    pod = objects.pod("old", "web", schedulingGates=[{"name": "example.com/wait"}])
    pod["metadata"]["finalizers"] = ["example.com/keep"]
    before = box.create(pod)
    box.patch("/api/v1/namespaces/old", {"metadata": {"labels": OPTED_IN}})
    await_everything(box, "old")
    after = box.patch(box.path_of(pod), {"metadata": {"labels": {"new": "label"}, "finalizers": None}})
    assert after["spec"] == before["spec"]
    assert not annotation(after, INJECTED)


def test_a_class_that_does_not_exist_is_left_out(box, shop):
    box.delete(box.path_of(STANDARD))
    try:
        pod = admitted_once(box, objects.pod(shop, "web"), lambda pod: "priorityClassName" not in pod["spec"])
        assert requests(pod) == [DEFAULTS]
    finally:
        box.create(STANDARD)


@pytest.mark.parametrize(("value", "expected"), [(50, "standard"), (500, "usual")])
def test_the_clusters_default_class_gives_way_unless_it_is_higher(box, shop, value, expected):
    usual = box.create(objects.priority_class("usual", value, globalDefault=True))
    try:
        box.add_namespace(f"plain-{value}")
        admitted_once(box, objects.pod(f"plain-{value}", "web"), lambda pod: pod["spec"]["priority"] == value)
        pod = admitted_once(box, objects.pod(shop, "web"), lambda pod: pod["spec"]["priorityClassName"] == expected)
        assert pod["spec"]["priority"] == max(value, 100)
    finally:
        box.delete(box.path_of(usual))


def test_the_scheduler_is_not_named_while_nobody_holds_its_lease(box, shop):
    path = box.path_of(scheduler_lease(""))
    box.patch(path, scheduler_lease(""))
    try:
        pod = admitted_once(box, objects.pod(shop, "web"), lambda pod: pod["spec"]["schedulerName"] != "second")
        assert (pod["spec"]["schedulerName"], requests(pod)) == ("default-scheduler", [DEFAULTS])
    finally:
        box.patch(path, scheduler_lease("someone"))


@pytest.mark.parametrize("side", ["requests", "limits"])
def test_a_pod_with_small_pod_level_resources_is_admitted_without_defaults(box, shop, side):
    pod = box.create(objects.pod(shop, "web", resources={side: {"cpu": "50m", "memory": "64Mi"}}))
    assert (requests(pod), pod["spec"]["schedulerName"]) == ([{}], "second")


def test_a_request_that_would_break_a_limit_range_is_left_out(box, shop):
    box.create(thing("v1", "LimitRange", shop, "small", spec={"limits": [{"type": "Pod", "max": {"cpu": "250m"}}]}))
    containers = [
        {"name": "app", "image": "app", "resources": {"limits": {"cpu": "200m"}}},
        {"name": "bare", "image": "app"},
    ]
    pod = admitted_once(box, objects.pod(shop, "web", containers=containers), lambda pod: "cpu" not in requests(pod)[1])
    assert requests(pod)[1] == {"memory": "128Mi"}


def test_a_limit_ranges_own_defaults_stand(box, shop):
    limits = [{"type": "Container", "min": {"cpu": "200m"}, "max": {"memory": "64Mi"}}]
    box.create(thing("v1", "LimitRange", shop, "bounds", spec={"limits": limits}))
    pod = admitted_once(box, objects.pod(shop, "web"), lambda pod: requests(pod) != [DEFAULTS])
    assert requests(pod) == [{"cpu": "200m", "memory": "64Mi"}]


def test_a_best_effort_pod_is_not_brought_under_a_quota_on_other_pods(box, shop):
    add_quota(box, shop, hard={"requests.cpu": "50m"}, scopes=["NotBestEffort"])
    pod = admitted_once(box, objects.pod(shop, "web"), lambda pod: requests(pod) == [{}])
    assert pod["spec"]["priorityClassName"] == "standard"


def test_a_pod_is_not_brought_under_a_quota_on_the_class(box, shop):
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": ["standard"]}
    add_quota(box, shop, hard={"pods": "0"}, scopeSelector={"matchExpressions": [scope]})
    pod = admitted_once(box, objects.pod(shop, "web"), lambda pod: "priorityClassName" not in pod["spec"])
    assert requests(pod) == [DEFAULTS]


def test_defaults_use_a_quota_on_requests_but_leave_its_end_to_pods_that_state_their_own(box, shop):
    add_quota(box, shop, hard={"requests.cpu": "1"})
    box.create(objects.pod(shop, "large", {"cpu": "800m"}))
    assert requests(box.create(objects.pod(shop, "bare"))) == [DEFAULTS]

    def refused():
        try:
            box.create(objects.pod(shop, "late"), dry_run=True)
        except ApiError as error:
            return "must specify requests.cpu" in error.message

    box.wait(refused, "a pod without requests to be refused, as it would be without Waterline")
    assert requests(box.create(objects.pod(shop, "last", {"cpu": "100m"}))) == [DEFAULTS]


@pytest.mark.parametrize(
    ("kind", "key", "source", "expected"),
    [
        ("Resource", "resource", {"name": "cpu"}, {"memory": "128Mi"}),
        ("ContainerResource", "containerResource", {"name": "memory", "container": "app"}, {"cpu": "100m"}),
    ],
)
def test_no_request_is_added_that_an_autoscaler_would_divide_by(box, shop, kind, key, source, expected):
    metric = {"type": kind, key: {**source, "target": {"type": "Utilization", "averageUtilization": 80}}}
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "maxReplicas": 3, "metrics": [metric]}
    box.create(thing("autoscaling/v2", "HorizontalPodAutoscaler", shop, "web", spec=spec))
    probe = owned(objects.pod(shop, "probe", labels={"pod-template-hash": "5d"}), "web-5d", "uid")
    admitted_once(box, probe, lambda pod: requests(pod) != [DEFAULTS])
    box.create(objects.deployment(shop, "web"))
    assert requests(box.wait(lambda: box.pods(shop), "the pod")[0]) == [expected]


def test_a_pod_larger_than_a_mebibyte_is_handled(box, shop):
    container = {"name": "app", "image": "app", "args": ["x" * 1_200_000]}
    assert requests(box.create(objects.pod(shop, "web", containers=[container]), dry_run=True)) == [DEFAULTS]


@pytest.fixture
def sidecar_injector(box):
    """Another webhook, called after Waterline's, that adds a container to pods labelled `sidecar`.

    If they are also labelled `limit`, it gives their own container that limit on memory.
    """

    async def inject(call):
        patch = [{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "proxy"}}]
        review = await call.json()
        if limit := review["request"]["object"]["metadata"]["labels"].get("limit"):
            patch.append({"op": "add", "path": "/spec/containers/0/resources/limits", "value": {"memory": limit}})
        response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
        response["patch"] = base64.b64encode(json.dumps(patch).encode()).decode()
        return web.json_response({**review, "response": response})

    app = web.Application()
    app.router.add_post("/", inject)
    port, tls = box.free_port(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*box.plane.serving_files(HOST))
    webhook = {
        "name": "sidecar.example.com",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": f"https://{HOST}:{port}/", "caBundle": box.plane.ca_bundle},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "objectSelector": {"matchLabels": {"sidecar": "yes"}},
        "sideEffects": "None",
    }
    with box.background.holding(serving(app, Address(HOST, port), tls)):
        box.post(CONFIGURATIONS, {"metadata": {"name": "zz-sidecar"}, "webhooks": [webhook]})
        yield
        box.delete(f"{CONFIGURATIONS}/zz-sidecar")


@pytest.mark.usefixtures("sidecar_injector")
def test_a_later_webhooks_sidecar_gets_defaults_and_nothing_else_changes(box, shop):
    pod = admitted_once(box, objects.pod(shop, "web", labels={"sidecar": "yes"}), lambda pod: len(requests(pod)) == 2)
    assert requests(pod) == [DEFAULTS, DEFAULTS]
    first_pass = annotation(await_everything(box, shop), INJECTED)
    assert annotation(pod, INJECTED) == f"{first_pass},requests.cpu:proxy,requests.memory:proxy"


@pytest.mark.usefixtures("sidecar_injector")
def test_a_later_webhooks_limit_below_the_default_request_does_not_get_the_pod_refused(box, shop):
    admitted_once(box, objects.pod(shop, "web", labels={"sidecar": "yes"}), lambda pod: len(requests(pod)) == 2)
    pod = box.create(objects.pod(shop, "web", labels={"sidecar": "yes", "limit": "64Mi"}), dry_run=True)
    assert requests(pod) == [{"cpu": "100m", "memory": "64Mi"}, DEFAULTS]


def owned(pod, name, uid):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": uid, "controller": True}
    pod["metadata"]["ownerReferences"] = [owner]
    return pod


def webhook_leases(box):
    path = f"/apis/coordination.k8s.io/v1/namespaces/{STATE}/leases"
    return box.items(path, {"labelSelector": "waterline.io/state=webhook"})


def write_ledger(box, text, acknowledged):
    box.apply(thing("v1", "ConfigMap", STATE, store.NAME, data={"ledger.json": text}))
    box.wait(
        lambda: (annotation(webhook_leases(box)[0], "waterline.io/known-moves") or "") == acknowledged,
        "the webhook to acknowledge the ledger",
    )


def record_move(box, namespace, controller_uid):
    move = Move(
        namespace,
        namespace,
        "ReplicaSet/web",
        "w",
        controller_uid,
        "web-0",
        "p",
        "a",
        "b",
        Reason("hot"),
        0,
        deadline=time.time() + 60,
    )
    write_ledger(box, store.encode(Ledger(1, moves=(move,))), move.id)
    return move.id


def test_a_move_steers_one_pod_of_a_burst_and_a_dry_run_does_not_use_it_up(box, shop):
    replica_set = box.create(objects.replica_set(shop, "web", 0))
    move_id = record_move(box, shop, replica_set["metadata"]["uid"])
    probe = owned(objects.pod(shop, "probe"), "web", replica_set["metadata"]["uid"])
    assert [annotation(box.create(probe, dry_run=True), MOVE) for _ in range(2)] == [move_id, move_id]

    started = time.monotonic()
    box.patch(box.path_of(replica_set), {"spec": {"replicas": 3}})
    box.wait(lambda: len(box.pods(shop)) == 3, "the burst")
    steered, *others = (pod for pod in box.pods(shop) if annotation(pod, MOVE) == move_id)
    assert len(others) <= (time.monotonic() - started) // AGAIN_AFTER_SECONDS
    (term,) = steered["spec"]["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    assert term["preference"] == {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b"]}]}


def test_an_unreadable_ledger_steers_nothing(box, shop):
    record_move(box, shop, "uid")
    write_ledger(box, "{damaged", "")
    pod = box.create(owned(objects.pod(shop, "web"), "web", "uid"), dry_run=True)
    assert (annotation(pod, MOVE), requests(pod)) == (None, [DEFAULTS])


def test_a_replica_holds_a_lease_from_before_it_is_ready_until_it_exits_on_sigterm(box):
    port, (certificate, key) = box.free_port(), box.plane.serving_files(HOST)
    replica = box.spawn_waterline("webhook", "--listen", f"{HOST}:{port}", "--tls-cert", certificate, "--tls-key", key)
    box.plane.await_ready(replica, port)
    assert len(webhook_leases(box)) == 2

    tls = ssl.create_default_context(cafile=box.plane.ca_file)
    with contextlib.closing(http.client.HTTPSConnection(HOST, port, context=tls, timeout=10)) as call:
        body = json.dumps({"kind": "AdmissionReview", "request": {"uid": "under-way"}}).encode()
        call.request("POST", "/mutate", headers={"Content-Length": len(body), "Expect": "100-continue"})
        assert b"100 Continue" in call.sock.recv(1024)
        replica.send(signal.SIGTERM)
        box.wait(lambda: "webhook stopping" in replica.output(), "the replica to begin stopping")
        call.send(body)
        assert json.load(call.getresponse())["response"] == {"uid": "under-way", "allowed": True}
    assert replica.wait() == 0
    assert len(webhook_leases(box)) == 1
