import pytest
from msgspec.structs import replace

from tests.worlds import BATCH, NOW, World, percent, spec
from waterline import names
from waterline.ledger.entries import Move, Outcome, Phase
from waterline.model.meta import Owner
from waterline.reasons import Reason
from waterline.units import Amount
from waterline.usage.readings import Departure, Reading


def expected_cpu(world, node="a"):
    return world.situation().estimator.expected(world.cluster.nodes[node]).cpu_millis / 10


def heat_cpu(world):
    return world.situation().estimator.heat(world.cluster.nodes["a"]).cpu_millis / 10


def move(**fields):
    return Move("id", "shop", "ReplicaSet/web", "web", "web", "old", "old", "a", "b", Reason("hot"), NOW - 9, **fields)


def test_a_new_pod_is_charged_what_its_replicas_use_else_its_request_else_the_default():
    world = World(a=20, b=0)
    (sibling,) = world.app("web", ["b"], 7)
    world.pod("new", "a", owner=sibling.owner, ready_since=None, pod_spec=spec(cpu=30))
    assert expected_cpu(world) == 27
    world.pod("stranger", "a", ready_since=None, pod_spec=spec(cpu=30, limits=percent(400)))
    assert expected_cpu(world) == 57
    world.pod("bare", "a", ready_since=None, pod_spec=spec(cpu=0))
    assert expected_cpu(world) == 67
    world.policy = {"usage": {"requestFactors": {"cpu": 50}}}
    assert expected_cpu(world) == 52


def test_a_pod_stays_charged_until_it_is_ready_and_a_whole_window_covers_it():
    world = World(a=20)
    pod = world.pod("new", "a", cpu=4, created=NOW - 20, ready_since=NOW - 14, pod_spec=spec(cpu=10))
    assert expected_cpu(world) == 26
    world.edit(pod, ready_since=NOW - 15)
    assert expected_cpu(world) == 20


@pytest.mark.parametrize("seconds", [12, 30, 60])
def test_a_fresh_pod_counts_once_and_in_full_however_little_of_the_nodes_window_it_ran_in(seconds):
    world = World(a=0)
    pod = world.pod("new", "a", created=NOW - seconds, ready_since=NOW - seconds + 1, pod_spec=spec(cpu=10))
    world.pod_readings[pod.key] = Reading(percent(30, 5), NOW, seconds)
    world.node_readings["a"] = Reading(percent(20 + seconds / 2, 25), NOW, 60)
    assert world.situation().estimator.expected(world.cluster.nodes["a"]) == percent(50, 25)


def with_job(**fields):
    """A node with one preemptible pod."""
    world = World(a=0)
    world.policy = {"admission": BATCH}
    token = spec(0.1, scheduler=names.WATERLINE_SCHEDULER, priority_class=names.BATCH_CLASS)
    owner, mark = Owner("Job", "crunch", "crunch", "batch/v1", True), {names.EXPECTED_CPU: "app=200m"}
    return world, world.pod("job", "a", pod_spec=token, owner=owner, annotations=mark, **fields)


def unyielding_cpu(world):
    return expected_cpu(world) - world.situation().estimator.yielding(world.cluster.nodes["a"]).cpu_millis / 10


@pytest.mark.parametrize("terminating", [False, True])
@pytest.mark.parametrize("ready", [False, True])
@pytest.mark.parametrize("waited", [0, 300])
@pytest.mark.parametrize("seconds", [12, 60])
def test_a_preemptible_pod_yields_no_more_than_its_own_part_of_the_node(seconds, waited, ready, terminating):
    started = NOW - seconds
    world, pod = with_job(created=started - waited, ready_since=started if ready else None, terminating=terminating)
    world.pod_readings[pod.key] = Reading(percent(30), NOW, seconds)
    world.node_readings["a"] = Reading(percent(20 + seconds / 2), NOW, 60)
    assert unyielding_cpu(world) == 20


@pytest.mark.parametrize(("stopped_ago", "in_the_node"), [(-5, 30), (20, 20), (60, 0), (65, 0)])
def test_a_preemptible_pod_yields_nothing_for_the_time_since_it_was_told_to_stop(stopped_ago, in_the_node):
    world, pod = with_job(ready_since=None, terminating=True, told_to_stop=NOW - stopped_ago)
    world.pod_readings[pod.key] = Reading(percent(30), NOW - 70, 60)
    world.node_readings["a"] = Reading(percent(20 + in_the_node), NOW, 60)
    assert unyielding_cpu(world) == 20


def test_the_reading_of_a_namesake_is_not_the_pods_own():
    world = World(a=20)
    pod = world.pod("db-0", "a", cpu=4, created=NOW + 1)
    assert world.situation().estimator.pod_reading(pod) is None


def test_a_pod_that_left_within_the_window_frees_no_room_but_is_no_heat():
    world = World(a=50)
    world.departures = [Departure("x", "a", percent(10), NOW - 5), Departure("y", "a", percent(5), NOW + 5, NOW + 4)]
    assert (expected_cpu(world), heat_cpu(world)) == (45, 35)


@pytest.mark.parametrize(("ran_until", "expected"), [(NOW - 3, 50), (NOW, 50), (NOW + 1, 40)])
def test_a_pod_that_may_have_stopped_before_the_reading_is_not_taken_off_it(ran_until, expected):
    world = World(a=50)
    world.departures = [Departure("x", "a", percent(10), NOW + 5, ran_until)]
    assert expected_cpu(world) == expected


def test_a_move_under_way_holds_room_on_its_destination():
    world = World(a=90, b=10)
    world.ledger = replace(world.ledger, moves=(move(use=percent(12)),))
    assert expected_cpu(world, "b") == 22


@pytest.mark.parametrize(("reading", "heat"), [(100, 90), (95, 90), (90, 90), (70, 70)])
def test_what_has_moved_is_taken_off_a_lagging_reading_exactly_once(reading, heat):
    world = World(a=reading)
    done = move(relief=percent(10), source_after=percent(90), phase=Phase.EVICTED, acted=NOW - 8, gone=NOW - 7)
    world.ledger = replace(world.ledger, recent=(replace(done, outcome=Outcome.SUCCEEDED),))
    assert heat_cpu(world) == heat
    world.now += 60
    world.read("a", reading)
    assert heat_cpu(world) == reading


@pytest.mark.parametrize(
    "reading",
    [
        Reading(percent(90), NOW - 181, 15),
        Reading(percent(90), NOW + 600, 15),
        Reading(percent(1000), NOW, 15),
        Reading(Amount(-1, 5), NOW, 15),
    ],
)
def test_a_reading_that_is_old_or_impossible_counts_as_missing(reading):
    world = World(a=0)
    world.node_readings["a"] = reading
    estimator, node = world.situation().estimator, world.cluster.nodes["a"]
    assert (estimator.expected(node), estimator.heat(node)) == (None, None)


def test_a_pod_that_drains_slowly_still_counts_as_leaving_when_a_later_one_has_long_gone():
    world = World(a=85)
    world.pod("old", "a", terminating=True)
    slow = move(relief=percent(10), source_after=percent(85), phase=Phase.EVICTED, acted=NOW - 90)
    quick = replace(slow, pod_uid="quick", source_after=percent(75), acted=NOW - 89.5, gone=NOW - 89)
    world.ledger = replace(world.ledger, recent=(slow, quick))
    assert heat_cpu(world) == 75


def test_a_move_that_has_yet_to_evict_counts_in_full_beside_one_that_the_reading_has_partly_lost():
    world = World(a=93)
    done = move(relief=percent(10), source_after=percent(90), phase=Phase.EVICTED, acted=NOW - 8)
    world.ledger = replace(world.ledger, moves=(done, move(relief=percent(5))))
    assert heat_cpu(world) == 85
