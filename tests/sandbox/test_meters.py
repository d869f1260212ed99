import msgspec

from sandbox import objects
from sandbox.nodes.meters import Meters, Role, Use, WarmUp
from sandbox.nodes.pods import PODS

SECOND = 10**9


def running_pod(name="web", **details):
    pod = objects.pod("shop", name, {"cpu": "100m", "memory": "1Mi"}, nodeName="node-a", **details)
    pod["metadata"] |= {"uid": name, "resourceVersion": "1"}
    return PODS.to_record(msgspec.convert({**pod, "status": {"phase": "Running"}}, PODS.wire))


def test_a_pod_has_no_reading_until_its_second_scrape():
    meters = Meters()
    meters.pod_changed(None, running_pod(), 0)
    assert meters.scrape(SECOND).pods == {}
    assert meters.scrape(2 * SECOND).pods == {"web": (100_000_000, 1 << 20)}


def test_a_pod_has_no_reading_while_a_scrape_with_the_same_timestamp_holds_only_part_of_it():
    meters = Meters()
    meters.pod_changed(None, running_pod(), SECOND - 1)
    assert [list(meters.scrape(half * SECOND // 2).pods) for half in (2, 3, 4)] == [[], [], ["web"]]


def test_cpu_is_averaged_over_the_window_and_memory_is_not():
    meters, pod = Meters(), running_pod(use={"cpu": 1})
    meters.pod_changed(None, pod, 0)
    meters.scrape(10 * SECOND)
    meters.pod_changed(pod, None, 11 * SECOND)
    assert meters.scrape(14 * SECOND).nodes == {"node-a": (250_000_000, 0)}


def test_use_set_for_a_pod_beats_use_set_for_its_app_also_before_the_pod_exists():
    meters = Meters()
    meters.set_use("shop", "web", Use(300, 4096), 0)
    meters.set_use("shop", "web-1", Use(cpu_millis=0), 0)
    for name in ("web-1", "web-2"):
        meters.pod_changed(None, running_pod(name, labels={"app": "web"}), 0)
    meters.scrape(SECOND)
    assert meters.scrape(2 * SECOND).pods == {"web-1": (0, 4096), "web-2": (300_000_000, 4096)}


def test_setting_one_resource_of_the_background_keeps_the_other():
    meters = Meters()
    meters.set_background("node-a", Use(500, 2048), 0)
    meters.set_background("node-a", Use(cpu_millis=200), 0)
    meters.scrape(SECOND)
    assert meters.scrape(2 * SECOND).nodes == {"node-a": (200_000_000, 2048)}


def ready_replica(name):
    return msgspec.structs.replace(running_pod(name, labels={"app": "web"}), ready=True)


def millis_of_pods(meters, second):
    return {uid: reading.cpu_nanos // 10**6 for uid, reading in meters.scrape(second * SECOND).pods.items()}


def test_only_a_new_pod_warms_up_and_only_for_a_while():
    meters = Meters()
    meters.pod_changed(None, ready_replica("old"), 0)
    meters.set_warm_up("shop", "web", WarmUp(900, 2 * SECOND))
    meters.pod_changed(None, ready_replica("new"), 0)
    meters.scrape(SECOND)
    assert millis_of_pods(meters, 2) == {"old": 100, "new": 1000}
    assert millis_of_pods(meters, 3) == {"old": 100, "new": 100}


def test_a_leaders_load_passes_to_the_longest_running_replica_when_it_goes():
    meters, pods = Meters(), [ready_replica(name) for name in "abc"]
    for pod in pods:
        meters.pod_changed(None, pod, 0)
    meters.set_role("shop", "web", Role("b", 900), 0)
    meters.scrape(SECOND)
    assert millis_of_pods(meters, 2) == {"a": 100, "b": 1000, "c": 100}
    meters.pod_changed(pods[1], None, 2 * SECOND)
    assert millis_of_pods(meters, 3) == {"a": 1000, "c": 100}


def test_a_wrong_annotation_is_reported_and_ignored(caplog):
    assert running_pod(use={"cpu": "lots"}).cpu_millis is None
    assert "shop/web" in caplog.text
