import asyncio
import random
import time
from collections import Counter

import pytest
from aiohttp.test_utils import TestClient, TestServer
from msgspec import convert
from msgspec.structs import replace

from scheduler.filter_calls import FilterCalls
from scheduler.routes import application
from scheduler.verdicts.extender import Extender
from scheduler.verdicts.loads import Loads
from scheduler.waking import nodes_to_patch
from tests.worlds import NOW, World, percent, spec
from waterline import names
from waterline.ledger.entries import Move, Phase
from waterline.model.constraints import Affinity, Taint
from waterline.model.meta import Owner
from waterline.model.pods import Pod
from waterline.model.specs import Volume
from waterline.reasons import Reason
from waterline.usage.readings import Reading

CPU = "node(s) cpu usage exceed threshold"


class Scheduling(World):
    def start(self, **scheduling):
        self.policy = {"scheduling": {"fallbackAfter": "never", **scheduling}}
        self.extender = Extender(time.monotonic)
        self.filter = FilterCalls(self.extender).answer
        self.refresh()
        return self

    def refresh(self):
        now = self.situation()
        self.extender.use(Loads(now.cluster, now.readings, now.ledger, now.policy, now.now))

    async def ask(self, name, cpu, memory=1, priority=0, **fields):
        pod = Pod(name, "shop", name, spec(cpu, memory, priority=priority), created=NOW, **fields)
        self.cluster.change(self.cluster.pods.get(name), pod)
        return pod, await self.filter(pod, list(self.cluster.nodes))

    def bind(self, pod, node):
        self.extender.record_changed(pod, self.edit(pod, node=node))

    async def schedule(self, name, cpu, memory=1, **fields):
        """Bind the pod to the best-scored node, and return that."""
        pod, verdict = await self.ask(name, cpu, memory, **fields)
        if not verdict.allowed:
            return None
        scores = self.extender.prioritize(pod, verdict.allowed)
        self.bind(pod, node := verdict.allowed[scores.index(max(scores))])
        return node


async def test_a_node_takes_a_pod_up_to_the_line_exactly():
    world = Scheduling(full=55.1, just=55)
    world.node("tight", 10, memory=85)
    _, verdict = await world.start().ask("p", 10)
    assert verdict.allowed == ["just"]
    assert verdict.refused == {"full": CPU, "tight": "node(s) memory usage exceed threshold"}


async def test_a_node_whose_reading_is_old_never_beats_measured_room():
    world = Scheduling(old=0, busy=60)
    world.node_readings["old"] = Reading(percent(5), NOW - 600, 15)
    assert (await world.start().ask("small", 1))[1].allowed == ["busy"]
    assert (await world.ask("large", 10))[1].allowed == ["old"]


@pytest.mark.parametrize(("patience", "placed"), [("never", {"new": 4}), ("0s", {"new": 6, "busy": 2})])
async def test_pods_on_a_node_with_no_reading_are_charged_there(patience, placed):
    world = Scheduling(new=0, busy=68)
    del world.node_readings["new"]
    world.start(fallbackAfter=patience)
    assert Counter(filter(None, [await world.schedule(f"p{n}", 15) for n in range(8)])) == placed


async def test_with_no_readings_at_all_no_pod_waits_and_pods_still_spread():
    world = Scheduling(a=0, b=0)
    world.node_readings.clear()
    world.start()
    assert Counter([await world.schedule(f"p{n}", 20) for n in range(10)]) == {"a": 5, "b": 5}


@pytest.mark.parametrize("exempt", [{"owner": Owner("DaemonSet", "agent", "d")}, {"priority": 2_000_000_000}])
async def test_daemons_and_system_critical_pods_are_never_refused(exempt):
    _, verdict = await Scheduling(a=99, b=99).start().ask("p", 10, **exempt)
    assert verdict.allowed == ["a", "b"]


async def test_by_default_a_pod_goes_at_once_to_the_least_full_node_and_the_scheduler_keeps_a_choice():
    world = Scheduling(a=85, b=70, c=80, saturated=95).start()
    world.policy = {"scheduling": {"scorer": "target-load-packing"}}
    world.refresh()
    pod, verdict = await world.ask("p", 10)
    assert (verdict.result, verdict.allowed) == ("fallback", ["a", "b", "c"])
    assert world.extender.prioritize(pod, verdict.allowed) == [85, 100, 90]


@pytest.mark.parametrize(("patience", "priority"), [("0s", 0), ("never", 100)])
async def test_over_the_line_a_node_is_judged_with_the_pod_on_it_and_by_memory_first(patience, priority):
    world = Scheduling(small=66)
    world.read("small", 66, memory=60)
    world.edit(world.node("large", 80, memory=240), allocatable=percent(100, 400), capacity=percent(100, 400))
    for node in ("small", "large"):
        world.pod(f"low-{node}", node, 40, 40)
    _, verdict = await world.start(fallbackAfter=patience).ask("p", 5, memory=35, priority=priority)
    assert verdict.allowed == ["large"]


async def test_a_sample_with_no_room_does_not_send_a_pod_over_the_line():
    world = Scheduling(**{f"n{i}": 90 for i in range(400)}, idle=0).start(fallbackAfter="0s")
    assert [await world.schedule(f"p{n}", 5) for n in range(5)] == ["idle"] * 5


async def test_only_the_cycle_of_a_refusal_is_kept_from_preempting():
    world = Scheduling(a=90).start()
    pod, _ = await world.ask("p", 10)
    assert [world.extender.may_preempt(pod) for _ in range(2)] == [False, True]
    for cordoned in (False, True):
        world.edit(world.cluster.nodes["a"], cordoned=cordoned)
        world.extender.waiting.refused(pod, ["a"], time.monotonic() - 5)
        assert world.extender.may_preempt(pod) is cordoned


async def test_a_preemptible_pod_that_finds_no_readings_preempts_nothing():
    extender, job = Extender(time.monotonic), Owner("Job", "crunch", "crunch", "batch/v1", True)
    pod = Pod("p", "shop", "p", spec(), owner=job, annotations={names.EXPECTED_CPU: "app=600m"})
    assert (await FilterCalls(extender).answer(pod, ["a"])).allowed == []
    assert not extender.may_preempt(pod)


def test_waking_patches_a_node_that_fits_each_pod_and_prefers_the_one_that_has_the_annotation():
    world = Scheduling(b=90, c=90, d=90)
    world.node("a-control-plane", 0, taints=(Taint("control-plane", "NoSchedule"),), annotations={names.WOKEN: "1"})
    world.edit(world.cluster.nodes["c"], annotations={names.WOKEN: "1"})
    anywhere, pinned = world.pod("anywhere", ""), world.pod("pinned", "")
    assert nodes_to_patch([(anywhere, world.cluster.nodes.keys()), (pinned, ["d"])], world.cluster) == {"c", "d"}


async def test_only_load_of_a_lower_priority_is_overlooked_and_only_when_no_node_has_room():
    world = Scheduling(equals=70, lowers=90)
    world.pod("peer", "equals", 40, pod_spec=spec(priority=100))
    world.pod("batch", "lowers", 40, pod_spec=spec(priority=0))
    world.start()
    assert (await world.ask("low", 10))[1].allowed == []
    assert (await world.ask("greedy", 10, memory=91, priority=100))[1].allowed == []
    assert (await world.ask("high", 10, priority=100))[1].allowed == ["lowers"]
    world.node("idle", 0)
    world.refresh()
    assert (await world.ask("next", 1, priority=100))[1].allowed == ["idle"]


async def test_room_that_a_move_keeps_goes_to_its_replacement_and_to_one_pod_only():
    world = Scheduling(hot=90, kept=50)
    move = Move("m", "shop", "ReplicaSet/web", "web", "web", "old", "old", "hot", "kept", Reason("hot"), NOW)
    world.ledger = replace(world.ledger, moves=(replace(move, use=percent(15), phase=Phase.EVICTED, deadline=NOW + 9),))
    world.start()
    owner = Owner("ReplicaSet", "web", "web")
    assert (await world.ask("stranger", 5))[1].allowed == []
    assert (await world.ask("new", 1, owner=owner, annotations={names.MOVE: "m"}))[1].allowed == ["kept"]
    assert (await world.ask("scaled", 1, owner=owner))[1].allowed == []
    world.now += 10
    world.refresh()
    assert (await world.ask("stranger", 5))[1].allowed == ["kept"]


REPLACEMENT = {"owner": Owner("ReplicaSet", "web", "web"), "annotations": {names.MOVE: "m"}}


def with_a_move_newer_than_the_readings(source):
    world = Scheduling(source=source, destination=60)
    why = Reason("hot", {"resource": "cpu"})
    move = Move("m", "shop", "ReplicaSet/web", "web", "web", "old", "old", "source", "destination", why, NOW + 1)
    world.ledger = replace(
        world.ledger, moves=(replace(move, use=percent(15, 1), phase=Phase.EVICTED, deadline=NOW + 9),)
    )
    return world


@pytest.mark.parametrize("priority", [0, 100])
async def test_a_replacement_is_not_sent_back_on_a_reading_from_before_its_move(priority):
    world = with_a_move_newer_than_the_readings(source=20)
    world.pod("low", "source", 5)
    _, verdict = await world.start().ask("new", 1, priority=priority, **REPLACEMENT)
    assert verdict.refused == {"source": CPU, "destination": CPU}
    world.now += 2
    world.read("source", 20)
    world.refresh()
    assert world.extender.due_for_waking() == ["new"]
    assert (await world.ask("new", 1, **REPLACEMENT))[1].allowed == ["source"]


@pytest.mark.parametrize(("wait", "allowed"), [("0s", ["destination"]), ("2m", [])])
async def test_a_replacement_is_kept_off_a_source_that_only_the_descheduler_has_a_reading_of(wait, allowed):
    world = with_a_move_newer_than_the_readings(source=90)
    del world.node_readings["source"]
    assert (await world.start(fallbackAfter=wait).ask("new", 15, **REPLACEMENT))[1].allowed == allowed


async def test_a_replacement_that_is_kept_off_its_source_keeps_no_other_pod_asleep():
    world = with_a_move_newer_than_the_readings(source=90).start()
    await world.ask("new", 15, **REPLACEMENT)
    await world.ask("other", 15)
    world.read("source", 20)
    world.refresh()
    assert "other" in world.extender.due_for_waking()


async def test_a_replacement_goes_over_the_line_rather_than_to_another_architecture_unless_nothing_else_fits():
    world = with_a_move_newer_than_the_readings(source=90)
    world.node("arm", 0, labels={"kubernetes.io/arch": "arm64"})
    pod, verdict = await world.start(fallbackAfter="0s").ask("new", 15, **REPLACEMENT)
    assert verdict.allowed == ["destination"]
    assert (await world.filter(pod, ["arm"])).allowed == ["arm"]


async def test_a_sibling_of_a_stateful_sets_pod_is_not_taken_for_its_replacement():
    world = Scheduling(hot=90, kept=50, idle=0)
    move = Move("m", "shop", "StatefulSet/db", "db", "db", "db-1", "old", "hot", "kept", Reason("hot"), NOW)
    move = replace(move, use=percent(15), phase=Phase.EVICTED, deadline=NOW + 9, keeps_name=True)
    world.ledger = replace(world.ledger, moves=(move,))
    owner = Owner("StatefulSet", "db", "db")
    assert (await world.start().ask("db-2", 1, owner=owner))[1].allowed == ["idle"]
    assert (await world.ask("db-1", 1, owner=owner))[1].allowed == ["kept"]


async def test_a_pod_is_woken_once_when_a_node_has_cooled():
    world = Scheduling(a=90).start()
    await world.ask("p", 10)
    assert world.extender.due_for_waking() == []
    world.read("a", 20)
    world.refresh()
    assert world.extender.due_for_waking() == ["p"]
    world.extender.waiting.woken(["p"])
    world.refresh()
    assert world.extender.due_for_waking() == []


async def test_pods_that_arrive_between_two_readings_spread_before_any_binding_shows():
    world = Scheduling(**{f"n{i}": 10 for i in range(4)}).start()
    chosen = Counter()
    for number in range(20):
        pod, verdict = await world.ask(f"p{number}", 2)
        scores = world.extender.prioritize(pod, verdict.allowed)
        chosen[verdict.allowed[scores.index(max(scores))]] += 1
    assert set(chosen.values()) == {5}


async def test_a_burst_that_is_narrowed_still_spreads_replicas_over_zones_and_avoids_discouraging_taints():
    world = Scheduling()
    for number in range(18):
        world.node(f"n{number}", 10 + number % 3, labels={"topology.kubernetes.io/zone": str(number % 3)})
    world.node("shunned", 0, taints=(Taint("spot", "PreferNoSchedule"),))
    await world.start().ask("first", 1)
    chosen = [(await world.ask(f"p{n}", 1, owner=Owner("ReplicaSet", "web", "web")))[1].allowed for n in range(6)]
    assert len({node for (node,) in chosen}) == 6
    assert Counter(int(node[1:]) % 3 for (node,) in chosen) == {0: 2, 1: 2, 2: 2}


async def test_a_burst_that_is_narrowed_reaches_a_zone_whose_nodes_are_not_among_the_emptiest():
    world = Scheduling()
    for number in range(24):
        world.node(f"n{number}", 10 if number < 20 else 20, labels={"topology.kubernetes.io/zone": str(number // 20)})
    await world.start().ask("first", 1)
    chosen = [(await world.ask(f"p{n}", 1, owner=Owner("ReplicaSet", "web", "web")))[1].allowed for n in range(6)]
    assert Counter(int(node[1:]) // 20 for (node,) in chosen) == {0: 3, 1: 3}


async def test_a_burst_is_not_narrowed_for_a_pod_that_another_would_rather_not_be_with():
    world = Scheduling(**{f"n{i}": 10 for i in range(20)})
    term = {"labelSelector": {"matchLabels": {"app": "noisy"}}, "topologyKey": "kubernetes.io/hostname"}
    rules = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]}
    world.pod("shy", "n0", pod_spec=spec(affinity=convert({"podAntiAffinity": rules}, Affinity)))
    await world.start().ask("first", 1)
    assert len((await world.ask("noisy", 1, labels={"app": "noisy"}))[1].allowed) == 20


@pytest.mark.parametrize("seed", range(20))
async def test_a_burst_fills_each_node_exactly_to_the_line_whichever_finalist_wins(seed):
    rng = random.Random(seed)
    use = {f"n{i}": rng.randint(0, 70) for i in range(rng.choice([3, 25]))}
    world, loop = Scheduling(**use).start(), asyncio.get_running_loop()
    room = {name: max(65 - cpu, 0) // 5 for name, cpu in use.items()}
    bound = Counter()
    for number in range(sum(room.values())):
        pod, verdict = await world.ask(f"p{number}", 5)
        while not verdict.allowed:  # a stalled machine outlasts the extender's wait; the scheduler would be woken
            await asyncio.sleep(0)
            verdict = await world.filter(pod, list(use))
        bound[node := rng.choice(verdict.allowed)] += 1
        loop.call_later(rng.random() / 500, world.bind, pod, node)
    assert bound == +Counter(room)
    assert (await world.ask("one-more", 5))[1].allowed == []


@pytest.fixture
async def client():
    extender = Scheduling(hot=90, idle=10).start().extender
    async with TestClient(TestServer(application(extender), host="127.0.0.1")) as client:
        yield client


REQUESTS = {"requests": {"cpu": "10m", "memory": "10"}}
POD = {"metadata": {"name": "p", "uid": "p"}, "spec": {"containers": [{"name": "app", "resources": REQUESTS}]}}


@pytest.mark.parametrize("verb", ["/filter", "/prioritize", "/preempt"])
@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b'{"NodeNames": ["a"]}',
        b'{"Pod": {"metadata": {}, "spec": {}}}',
        b'{"Pod": {"metadata": {}, "spec": {"overhead": {"cpu": "lots"}}}, "NodeNames": []}',
        b'{"Pod": {"metadata": {}, "spec": {"volumes": [{"emptyDir": 7}]}}, "NodeNames": []}',
        b'{"x":' + b"[" * 100_000,
    ],
    ids=lambda body: repr(body[-30:]),
)
async def test_a_malformed_call_gets_a_clear_error_and_harms_nothing(client, verb, body):
    reply = await client.post(verb, data=body)
    assert (reply.status, "not an extender's arguments" in (await reply.json())["Error"]) == (400, True)
    reply = await client.post("/filter", json={"Pod": POD, "NodeNames": ["hot", "idle"]})
    assert await reply.json() == {"NodeNames": ["idle"], "Nodes": None, "FailedAndUnresolvableNodes": {"hot": CPU}}


async def test_a_wrongly_encoded_call_gets_400_and_logs_nothing(client, caplog):
    reply = await client.post("/filter", data=b'{"Pod": "not gzip"}', headers={"Content-Encoding": "gzip"})
    assert (reply.status, "wrongly encoded" in await reply.text(), caplog.records) == (400, True, [])


async def test_a_scheduler_that_sends_whole_nodes_gets_whole_nodes_back(client):
    nodes = [{"metadata": {"name": name}, "spec": {"podCIDR": name}} for name in ("hot", "idle")]
    reply = await client.post("/filter", json={"Pod": POD, "NodeNames": None, "Nodes": {"items": nodes}})
    assert (await reply.json())["Nodes"] == {"items": nodes[1:]}


async def test_victims_come_back_as_uids_in_either_form_unless_the_pod_was_just_refused(client):
    ids = {"b": {"Pods": [{"UID": "v"}], "NumPDBViolations": 1}}
    whole = {"b": {"Pods": [{"metadata": {"name": "victim", "uid": "v"}}], "NumPDBViolations": 1}}
    await client.post("/filter", json={"Pod": POD, "NodeNames": ["hot"]})
    for sent, kept in (("Meta", {}), ("Meta", ids), ("", ids)):
        reply = await client.post("/preempt", json={"Pod": POD, f"NodeNameTo{sent}Victims": ids if sent else whole})
        assert await reply.json() == {"NodeNameToMetaVictims": kept}


async def test_without_loads_every_node_passes():
    pod = Pod("p", "shop", "p", spec(99))
    assert (await FilterCalls(Extender(time.monotonic)).answer(pod, ["a", "b"])).allowed == ["a", "b"]


async def test_a_cool_node_that_was_no_candidate_wakes_a_pod_ever_more_rarely():
    world = Scheduling(unusable=0, **{f"n{i}": 90 for i in range(100)}).start()
    extender, pod, wakes = world.extender, world.pod("p", ""), []
    candidates = [name for name in world.cluster.nodes if name != "unusable"]
    extender.waiting.refused(pod, candidates, 0)
    for now in range(1, 1000):
        if extender.waiting.due(extender.loads, extender.reservations, now, loads_changed=True):
            wakes.append(now)
            extender.waiting.refused(pod, candidates, now)
    assert wakes == [2**n for n in range(10)]


async def test_room_is_kept_on_one_node_while_a_volume_is_provisioned():
    world = Scheduling(a=50, b=40).start()
    pod = Pod("db", "shop", "db", spec(10, volumes=(Volume("data", "persistentVolumeClaim", "data"),)))
    assert (await world.filter(pod, ["a", "b"])).allowed == ["b"]
    world.extender.reservations.expire(time.monotonic() + 300)
    assert world.extender.reservations.kept_on("b") == percent(10, 1)
