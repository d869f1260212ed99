"""A replay follows the trace through the real planner, brakes and extender, and never looks ahead."""

import json
import math
import random
from collections import Counter

import pytest

from insight.output.simulation import simulation_json
from insight.simulation.comparison import compare
from insight.simulation.replay import Parts
from insight.simulation.usage_file import COLUMNS, read_usage
from insight.views.view import View
from tests.worlds import NOW, World, spec
from waterline.errors import InputError
from waterline.model.budgets import Budget
from waterline.model.controllers import Controller
from waterline.model.meta import Owner
from waterline.model.pods import HASH_LABEL
from waterline.model.selectors import NodeSelector, NodeTerm, Requirement, Selector
from waterline.model.specs import Volume
from waterline.model.volumes import Claim, PersistentVolume
from waterline.units import format_time

ALONE = Parts(extender=False)


def at(step):
    return format_time(NOW + 300 * step)


def deploy(world, name, nodes, requests=1):
    top, owner = Owner("Deployment", name, name, "apps/v1"), Owner("ReplicaSet", f"{name}-1", f"{name}-1", "apps/v1")
    world.cluster.change(None, Controller(name, top.kind, "shop", name, len(nodes), may_overlap=True))
    world.cluster.change(None, Controller(owner.uid, owner.kind, "shop", owner.name, len(nodes), owner=top))
    for number, node in enumerate(nodes):
        world.pod(f"{name}-{number}", node, 0, 0, spec(requests), owner=owner, labels={"app": name, HASH_LABEL: "1"})


def replay(world, rows, parts=ALONE):
    """A row is a step, a workload, its CPU in percent and, if it likes, replicas and a revision."""
    lines = (f"{at(step)},shop,{name},{cpu * 10:.0f}m,1,{','.join(map(str, more))}" for step, name, cpu, *more in rows)
    trace = read_usage("\n".join([",".join(COLUMNS), *lines]).encode(), "usage.csv")
    return simulation_json(compare(View(world.situation(), "test"), trace, parts, lambda _: None))


def placed(result):
    return [(each["time"], each["from"], each["to"], each["cause"]) for each in result["placements"]]


def crowded(nodes=("hot", "full")):
    world = World(hot=60, idle=0, full=50)
    deploy(world, "web", nodes)
    return world


def restless(seed, steps):
    rng, world = random.Random(seed), World(**{f"node-{number}": 5 for number in range(6)})
    apps = {f"app-{number}": (rng.uniform(5, 14), rng.uniform(0, 6)) for number in range(10)}
    for name in apps:
        deploy(world, name, rng.choices(list(world.cluster.nodes)[:5], k=3), rng.randint(1, 10))
    rows, states = [], {name: [3, 1] for name in apps}
    for step in range(steps):
        for name, (mean, phase) in apps.items():
            state = states[name]
            state[:] = rng.randint(2, 4) if rng.random() < 0.02 else state[0], state[1] + (rng.random() < 0.01)
            rows.append((step, name, mean * (1 + math.sin(phase + step / 8) * 0.6) * rng.uniform(0.8, 1.2), *state))
    return world, rows


def test_a_move_carries_the_time_of_the_row_that_led_to_it_and_helps_from_the_next():
    result = replay(crowded(), [(step, "web", 25 if step >= 2 else 5) for step in range(6)])
    assert placed(result) == [(at(2), "hot", "idle", "eviction")]
    assert (result["evictions"], result["hotNodeHours"], result["doingNothing"]["hotNodeHours"]) == (1, 0.08, 0.33)
    assert result["mostMoved"] == [{"namespace": "shop", "workload": "web", "evictions": 1}]


def test_the_policys_sustain_runs_on_the_virtual_clock():
    world = crowded()
    world.policy = {"descheduling": {"sustain": "12m"}}
    result = replay(world, [(step, "web", 25) for step in range(6)])
    assert placed(result) == [(at(2), "hot", "idle", "eviction")]
    assert result["blockers"][0]["code"] == "too-brief"


def test_a_closed_budget_blocks_and_is_named():
    world = crowded()
    world.cluster.change(None, Budget("shop", "web", Selector({"app": "web"}), allowed=0, healthy=2, desired_healthy=2))
    result = replay(world, [(step, "web", 25) for step in range(12)])
    assert result["evictions"] == 0
    assert [(each["code"], each["hotNodeHours"]) for each in result["protections"]] == [("budget", 1)]


def test_the_hourly_limit_holds():
    world, rows = restless(0, 36)
    world.policy = {"descheduling": {"lookBack": "0s"}}
    assert replay(world, rows)["evictions"] > 3
    world.policy["descheduling"]["limits"] = {"perHour": 1}
    assert 1 <= replay(world, rows)["evictions"] <= 3


def test_a_single_replica_stays_or_with_surge_is_started_before_it_is_evicted():
    world, rows = crowded(["hot"]), [(step, "web", 25) for step in range(4)]
    assert replay(world, rows)["protections"][0]["code"] == "single-replica"
    world.policy = {"descheduling": {"singleReplicas": "surge"}}
    assert [each[1:] for each in placed(replay(world, rows))] == [(None, "idle", "scale"), ("hot", None, "eviction")]


def test_rollouts_and_replica_counts_are_followed():
    result = replay(crowded(), [(0, "web", 1, 2, 7), (1, "web", 1, 3, 7), (2, "web", 1, 3, 8), (3, "web", 1, 0, 8)])
    kinds = Counter((time, bool(source), bool(to), cause) for time, source, to, cause in placed(result))
    assert kinds == {
        (at(1), False, True, "scale"): 1,
        (at(2), True, True, "rollout"): 3,
        (at(3), True, False, "scale"): 3,
    }


def test_new_pods_go_by_requests_without_the_extender_and_by_use_with_it():
    world = World(busy=60, idle=0)
    deploy(world, "web", ["idle"], requests=30)
    rows = [(0, "web", 10, 1), (1, "web", 10, 2)]
    assert [placed(replay(world, rows, parts))[0][2] for parts in (ALONE, Parts())] == ["busy", "idle"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("parts", [ALONE, Parts()])
def test_a_replay_repeats_itself_never_sees_a_later_row_and_adds_up(seed, parts):
    world, rows = restless(seed, 60)
    whole = replay(world, rows, parts)
    assert json.dumps(replay(world, random.Random(seed).sample(rows, len(rows)), parts)) == json.dumps(whole)
    other_future = [row if row[0] < 30 else (*row[:2], 30, *row[3:]) for row in rows]
    early = [each for each in whole["placements"] if each["time"] < at(30)]
    assert [each for each in replay(world, other_future, parts)["placements"] if each["time"] < at(30)] == early != []

    pods = Counter((pod.labels["app"], pod.node) for pod in world.cluster.pods.values())
    for each in whole["placements"]:
        assert each["from"] is None or pods[each["workload"], each["from"]] > 0
        pods.subtract([(each["workload"], each["from"])])
        pods.update([(each["workload"], each["to"])])
    counts = Counter(name for name, node in pods.elements() if node)
    assert counts == {name: replicas for step, name, _, replicas, _ in rows if step == 59}


def test_looking_back_lets_spikes_pass_that_reacting_chases():
    world = crowded()
    rows = [(step, "web", 25 if step == 30 else 5) for step in range(36)]
    assert replay(world, rows)["evictions"] == 0
    world.policy = {"descheduling": {"lookBack": "0s"}}
    assert replay(world, rows)["evictions"] == 1


def test_gaps_and_unknown_workloads_are_reported():
    world = crowded()
    for name in ("cart", "quiet"):
        deploy(world, name, ["idle"])
    steps = (0, 1, 2, 10, 11)
    result = replay(world, [*((step, "web", 1) for step in steps), (0, "cart", 1), (0, "ghost", 1)])
    assert result["unknownWorkloads"] == ["shop/ghost"]
    assert result["untracedWorkloads"] == ["shop/Deployment/quiet"]
    assert result["missingRows"] == {"shop/cart": 4}
    assert result["gaps"] == [{"after": at(2), "before": at(10), "seconds": 2100}]
    assert (result["hours"], len(result["notes"])) == (0.42, 4)


@pytest.mark.parametrize(
    ("row", "complaint"), [((0, "ghost", 1), "no workload of usage.csv"), ((0, "web", 41200), "millicores with their")]
)
def test_a_trace_that_cannot_be_of_this_cluster_is_refused(row, complaint):
    with pytest.raises(InputError, match=complaint):
        replay(crowded(), [row])


def test_each_replica_of_a_stateful_set_comes_back_to_its_own_volume():
    world, owner = World(a=0, b=0, c=0), Owner("StatefulSet", "db", "db", "apps/v1")
    world.cluster.change(None, Controller("db", owner.kind, "shop", "db", 2))
    for ordinal, node in enumerate("ab"):
        claim, here = f"data-db-{ordinal}", NodeTerm((Requirement("kubernetes.io/hostname", "In", (node,)),))
        world.cluster.change(None, Claim("shop", claim, node, ("ReadWriteOnce",)))
        world.cluster.change(None, PersistentVolume(node, NodeSelector((here,))))
        volumes = (Volume("data", "persistentVolumeClaim", claim),)
        world.pod(f"db-{ordinal}", node, 0, 0, spec(20, volumes=volumes), owner=owner)
    result = replay(world, [(0, "db", 1, 2, 1), (1, "db", 1, 2, 2), (2, "db", 1, 3, 2)])
    assert [each[1:3] for each in placed(result)] == [("a", "a"), ("b", "b"), (None, "c")]


def test_pods_wait_for_room_as_long_as_the_policy_says_and_not_for_the_next_row():
    world = World(a=60, b=60)
    deploy(world, "web", ["a", "b"])
    world.policy = {"scheduling": {"fallbackAfter": "45s"}}
    result = replay(world, [(0, "web", 4, 2), (1, "web", 4, 5), (2, "web", 4, 5)], Parts())
    assert [time for time, *_ in placed(result)] == [at(1)] * 3
    assert result["pendingPodHours"] == 0.05


def test_workloads_that_are_sampled_at_different_seconds_make_no_gaps():
    world = crowded()
    for name in ("cart", "db"):
        deploy(world, name, ["idle"])
    names = enumerate(("web", "cart", "db"))
    result = replay(world, [(step + late / 100, name, 1) for late, name in names for step in range(12)])
    assert (result["hours"], result["stepSeconds"], result["notes"]) == (1, 300, [])


def test_a_name_that_two_workloads_share_is_refused():
    world = crowded()
    world.pod("db-0", "idle", owner=Owner("StatefulSet", "web", "other"))
    with pytest.raises(InputError, match="shop/web may be Deployment/web or StatefulSet/web"):
        replay(world, [(0, "web", 1)])


def test_a_node_with_no_reading_is_named():
    world = crowded()
    del world.node_readings["hot"]
    [note] = replay(world, [(0, "web", 25)])["notes"]
    assert note.endswith("count only their pods' usage: hot.")


def test_heat_that_keeps_coming_back_is_answered_although_no_one_pod_can_end_it():
    world = World(hot=10, idle=0, spare=0, other=0)
    for number in range(20):
        deploy(world, f"app-{number}", ["hot", ("spare", "other")[number % 2]])
    rows = [(step, f"app-{number}", 4.4 if step > 12 and step % 4 else 1) for step in range(48) for number in range(20)]
    result = replay(world, rows)
    assert result["evictions"] == 5
    assert result["hotNodeHours"] < result["doingNothing"]["hotNodeHours"] / 4


@pytest.mark.parametrize(("age", "moved"), [(3600, 0), (400 * 86400, 2)])
def test_pods_keep_their_age_if_the_policy_moves_old_ones(age, moved):
    world = World(a=0, b=0, c=0)
    world.policy = {"relocation": {"maxPodAge": "6h"}}
    deploy(world, "web", "ab")
    for pod in list(world.cluster.pods.values()):
        world.edit(pod, created=NOW - age)
    assert len(placed(replay(world, [(step, "web", 5) for step in range(12)]))) == moved


def test_amplification_makes_room_for_replicas_that_would_wait_when_nothing_is_done():
    world = World(only=0)
    deploy(world, "web", ["only", "only"], requests=45)
    world.policy = {"admission": {"amplification": {"cpu": 3}}}
    result = replay(world, [(step, "web", 5, 6 if step else 2) for step in range(4)], Parts())
    assert placed(result) == [(at(1), None, "only", "scale")] * 4
    assert result["pendingPodHours"] == 0 < result["doingNothing"]["pendingPodHours"]
