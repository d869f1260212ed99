import pytest
from msgspec.structs import replace

from descheduler.strategies.planner import decide, plan
from insight.savings.batch import savings
from insight.views.view import View
from scheduler.verdicts.filtering import judge, without_readings
from scheduler.verdicts.loads import Loads
from scheduler.verdicts.reservations import Reservations
from tests.worlds import BATCH, World, spec
from waterline import names
from waterline.model.meta import Owner

TOKEN = spec(0.1, scheduler="waterline-scheduler", priority_class=names.BATCH_CLASS)
MARK = {names.EXPECTED_CPU: "app=200m"}


def with_job(world, nodes, cpu, pod_spec=TOKEN, annotations=MARK, **job):
    world.policy = {"admission": BATCH}
    owner = Owner("Job", "crunch", "crunch", "batch/v1", True)
    pods = world.app("crunch", nodes, cpu, kind="Job", pod_spec=pod_spec, owner=owner, annotations=annotations)
    world.edit(world.cluster.controllers["crunch"], **job)
    return pods


def routes(world):
    return [
        (move.candidate.replica.workload.owner.name, move.as_json()["to"]) for move in plan(world.situation()).moves
    ]


def allowed(world, pod):
    now = world.situation()
    now.cluster.namespaces.clear()  # the extender has none
    loads = Loads(now.cluster, now.readings, now.ledger, now.policy, now.now)
    return judge(pod, list(now.cluster.nodes), loads, Reservations(), overdue=True).allowed


def test_the_fewest_preemptible_pods_go_first_and_together_and_steer_nothing():
    world = World(hot=95, idle=10)
    world.app("web", ["hot", "idle"], 20)
    with_job(world, ["hot"] * 4, 10)
    assert routes(world) == [("crunch", None)] * 2
    starts = decide(world.situation()).starts
    assert [move.steers for move in starts.ledger.moves] == [False, False]
    world.ledger = starts.ledger
    assert routes(world) == []


@pytest.mark.parametrize(("spare", "preempted"), [(0, 0), (1, 1)])
def test_a_job_is_never_taken_past_its_backoff_limit_and_services_move_for_the_rest(spare, preempted):
    world = World(hot=95, idle=10)
    world.app("web", ["hot", "idle"], 20)
    with_job(world, ["hot"] * 4, 10, spare_failures=spare)
    assert routes(world) == [("crunch", None)] * preempted + [("web", "idle")]


@pytest.mark.parametrize(
    "details", [{"annotations": {**MARK, names.EVICT: "false"}}, {"pod_spec": replace(TOKEN, priority_class="own")}]
)
def test_a_pod_that_opts_out_or_only_has_the_annotation_is_not_preempted(details):
    world = World(hot=95, idle=10)
    with_job(world, ["hot"] * 4, 10, **details)
    assert routes(world) == []


def test_batch_load_keeps_out_neither_a_move_nor_a_new_pod():
    world = World(hot=95, batchy=64)
    world.app("web", ["hot", "hot"], 20)
    with_job(world, ["batchy"] * 4, 10)
    assert routes(world) == [("web", "batchy")]
    world.read("hot", 66)
    world.node("least", 60)
    assert allowed(world, world.pod("new", "", pod_spec=spec(20))) == ["batchy"]


def test_a_preemptible_pod_gets_only_measured_idle_room_for_its_original_request():
    world = World(busy=50, unmeasured=0)
    del world.node_readings["unmeasured"]
    (pod,) = with_job(world, [""], None)
    assert allowed(world, pod) == without_readings(pod, ["busy"]).allowed == []
    assert [saving.why.code for saving in savings(View(world.situation(), "test"))] == ["awaits-idle-room"]
    world.read("busy", 40)
    assert allowed(world, pod) == ["busy"]
