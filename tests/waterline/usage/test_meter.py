"""What the meter holds in memory, with a source that stands in for metrics-server."""

import asyncio
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tests.worlds import World
from waterline.ledger.entries import EMPTY
from waterline.policy import Policy
from waterline.tasks import running
from waterline.units import NOTHING, Amount
from waterline.usage import meter
from waterline.usage.estimator import Estimator
from waterline.usage.readings import Reading


class Source:
    def __init__(self):
        self.nodes, self.pods = {}, {}
        self.reading = self.most_reading = 0

    async def read_nodes(self):
        return dict(self.nodes)

    async def read_pods(self):
        self.reading += 1
        self.most_reading = max(self.most_reading, self.reading)
        await asyncio.sleep(0)
        self.reading -= 1
        return dict(self.pods)


@pytest.fixture
def source(monkeypatch):
    made = Source()
    monkeypatch.setattr(meter, "MetricsServer", lambda api: made)
    return made


def metered():
    world = World(a=10, b=10)
    world.app("web", ["a", "b"], cpu=5)
    situation = world.situation()
    return situation, meter.Meter(SimpleNamespace(now=lambda: situation.now), situation.cluster, Policy(), "waterline")


def test_a_pod_that_left_an_unmeasured_node_does_not_keep_later_departures_in_memory(source):
    situation, subject = metered()
    for node in "ab":
        subject.note_departure(*situation.cluster.pods_on[node])
    source.nodes["b"] = Reading(NOTHING, situation.now + 15, 15)
    asyncio.run(subject.read_nodes())
    assert [each.node for each in subject.readings.departures] == ["a"]


@pytest.mark.parametrize("ready", [False, True])
@pytest.mark.parametrize("waited", [0, 300])
@pytest.mark.parametrize(("age", "taken_off"), [(15, False), (90, True)])
def test_a_pod_that_stops_after_a_reading_is_taken_off_it_only_if_it_ran_all_through_it(
    source, age, taken_off, waited, ready
):
    situation, subject = metered()
    read_at, (pod,) = situation.now - 10, situation.cluster.pods_on["a"]
    source.nodes["a"] = Reading(Amount(500, 0), read_at, 60)
    source.pods[pod.key] = Reading(Amount(400, 0), read_at, min(age, 60))
    asyncio.run(subject.read_nodes())
    asyncio.run(subject.read_pods())
    subject.note_departure(replace(pod, created=read_at - age - waited, ready_since=read_at - age if ready else None))
    estimator = Estimator(situation.cluster, subject.readings, EMPTY, Policy(), situation.now)
    assert estimator.expected(situation.cluster.nodes["a"]).cpu_millis == (100 if taken_off else 500)


def test_the_list_of_pod_readings_is_not_fetched_twice_at_once(source):
    _, subject = metered()

    async def read_twice():
        await asyncio.gather(subject.read_pods(), subject.read_pods())

    asyncio.run(read_twice())
    assert source.most_reading == 1


def test_a_read_that_hangs_does_not_hold_up_the_next(source, monkeypatch):
    monkeypatch.setattr(meter, "_LONGEST_WAIT_SECONDS", 0.0)
    _, subject = metered()

    async def read_past_it():
        asked = asyncio.Event()

        async def hang():
            asked.set()
            await asyncio.Event().wait()

        source.read_containers = hang
        async with running(subject.read_pods(containers=True)), asyncio.timeout(5):
            await asked.wait()
            await subject.read_pods()

    asyncio.run(read_past_it())
    assert source.most_reading == 1
