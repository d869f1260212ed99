"""A node that the plan shows as emptied is emptied, and what holds that up is told."""

import random
from dataclasses import replace

import msgspec
import pytest

from descheduler.eligibility.protections import movable
from descheduler.moves.brakes import why_held
from descheduler.moves.lifecycle import cancelled
from descheduler.placement.candidate import Candidate
from descheduler.placement.forecast import Forecast
from descheduler.state.marks import Mark, tenants, with_mark
from descheduler.state.situation import Route
from descheduler.strategies.consolidation.demand import node_needed, why_mark_is_wrong
from descheduler.strategies.consolidation.holds import why_rolled_back
from descheduler.strategies.consolidation.packing import Emptying, Packing, judge_nodes
from descheduler.strategies.consolidation.peaks import at_peak, settled_peaks
from descheduler.strategies.consolidation.strategy import Consolidation
from descheduler.strategies.planner import decide
from insight.explain.lookup import Question, explain
from insight.output.consolidation import consolidation_json
from insight.output.ledgers import ledger_json
from insight.output.plans import view_plan_json
from insight.views.figures import node_figures
from insight.views.view import View
from tests.descheduler.strategies.consolidation.peak_worlds import WithPeaks, three_nodes
from tests.worlds import NOW, percent, spec
from waterline import names
from waterline.ledger.entries import Outcome, Pause, Phase
from waterline.model.constraints import Spread
from waterline.model.selectors import Selector
from waterline.model.specs import Volume
from waterline.policy.document import Policy
from waterline.reasons import Code, Reason
from waterline.usage.estimator import total
from waterline.usage.readings import Reading

ZONE = "topology.kubernetes.io/zone"
ON = {"consolidation": {"enabled": True}}
changed = msgspec.structs.replace


def mark(world, name, value=Mark.EMPTYING):
    node = world.cluster.nodes[name]
    return world.edit(node, taints=with_mark(node, value).taints)


def spread_over_zones(label, taints="Ignore"):
    rule = Spread(1, ZONE, "DoNotSchedule", Selector({"group": label}), node_taints_policy=taints)
    return {"pod_spec": spec(spread=(rule,)), "labels": {"group": label}}


def measure(world):
    for name in world.cluster.nodes:
        use = total(world.pod_readings[pod.key].use for pod in world.cluster.pods_on[name])
        world.node_readings[name] = Reading(use.plus(percent(2, 5)), world.now, 15)


def last_check(world, move):
    situation = Consolidation().basis(move, world.situation()).without(move)
    candidate, forecast = Candidate.of(movable(world.cluster.pods[move.pod_uid], situation)), Forecast(situation)
    return forecast.why_not(candidate, world.cluster.nodes[move.destination], forecast.verdicts(candidate))


def land(world, move, node=None):
    node, others = node or move.destination, tuple(each for each in world.ledger.moves if each.id != move.id)
    world.edit(world.cluster.pods[move.pod_uid], node=node)
    done = changed(move, phase=Phase.EVICTED, acted=NOW - 600, landed=node, outcome=Outcome.SUCCEEDED)
    world.ledger = changed(world.ledger, moves=others, recent=(*world.ledger.recent, done))
    world.ledger = settled_peaks(world.ledger, world.situation())


def next_move(node, situation, routes):
    policy = situation.policy.model_copy(update={"consolidation": Policy.model_validate(ON).consolidation})
    return decide(replace(situation, policy=policy, routes={node.name: routes}))


def carry_out(world, emptying, waiting=lambda: ()):
    """Where each pod went. `waiting` names the workloads that a brake holds at each step."""
    node, routes, went = mark(world, emptying.node.name), emptying.routes, {}
    while tenants(node, world.situation()):
        lagging = [world.edit(world.cluster.controllers[name], available=0) for name in waiting()]
        step = next_move(node, world.situation(), routes)
        for each in lagging:
            world.edit(each, available=each.desired)
        assert step.plan.consolidation.waits is None
        assert step.starts.started or lagging, step.starts.waiting
        world.ledger, routes = step.starts.ledger, step.plan.consolidation.routes[node.name]
        for move in step.starts.started:
            assert last_check(world, move) is None
            land(world, move)
            measure(world)
            went[move.pod_uid] = move.destination
    mark(world, node.name, Mark.EMPTY)
    return went


def random_world(rng):
    world = WithPeaks()
    nodes = [world.node(f"n{i}", 0, labels={ZONE: f"z{i % 3}"}).name for i in range(rng.randint(5, 9))]
    for number in range(rng.randint(6, 14)):
        kind = rng.choice([{}, {}, spread_over_zones(f"own{number}"), spread_over_zones("shared")])
        kind = {"labels": {"group": "shared"}} if rng.random() < 0.2 else kind
        kind = spread_over_zones(f"own{number}", "Honor") if rng.random() < 0.15 else kind
        world.app(f"a{number}", rng.choices(nodes, k=rng.randint(2, 4)), rng.uniform(2, 10), **kind)
    measure(world)
    world.peaks = {name: each.use.cpu_millis / 10 * rng.uniform(1, 1.4) for name, each in world.node_readings.items()}
    return world


def test_on_random_clusters_a_plan_is_finished_as_shown_whichever_of_its_moves_the_brakes_let_go_first():
    emptied = 0
    for seed in range(100, 250):
        rng = random.Random(seed)
        world = random_world(rng)
        shown = world.consolidated().emptied
        planned = {each.node.name: each.routes for each in shown}
        for each in shown:
            node, chosen = next(judge_nodes(at_peak(world.situation()), planned))
            assert (node.name, isinstance(chosen, Emptying)) == (each.node.name, True), (seed, str(chosen))
            went = carry_out(world, chosen, lambda: [c for c in world.cluster.controllers if rng.random() < 0.4])  # noqa: B023
            assert went == {uid: route.destination for uid, route in planned.pop(node.name).items()}, seed
            emptied += 1
    assert emptied > 150


def test_the_plan_is_followed_where_a_second_search_would_fill_the_only_node_that_a_pod_can_have():
    world = WithPeaks(going=30, tight=40, roomy=20)
    world.app("big", ["going", "tight"], 20)
    world.app("tied", ["going", "tight"], 10, pod_spec=spec(node_selector={"disk": "ssd"}))
    world.edit(world.cluster.nodes["tight"], labels={"disk": "ssd"})
    node = mark(world, "going")
    assert isinstance(Packing(at_peak(world.situation())).empty(node), Reason)
    routes = {"big-0": ("roomy", percent(20, 1)), "tied-0": ("tight", percent(10, 1))}
    step = next_move(node, world.situation(), {uid: Route(*route) for uid, route in routes.items()})
    assert [(move.pod, move.destination) for move in step.starts.started] == [("big-0", "roomy")]


def test_a_move_does_not_overtake_one_that_it_would_make_impossible():
    world = WithPeaks()
    for name, cpu, zone in (("going", 17, "b"), ("full", 64, "b"), ("roomy", 30, "a")):
        world.node(name, cpu, labels={ZONE: zone})
    world.app("spread", ["going"], 10, **spread_over_zones("shared"))
    world.app("counted", ["going"], 5, labels={"group": "shared"})
    world.policy = {"descheduling": {"singleReplicas": "evict"}}
    [emptying] = world.consolidated().emptied
    node = mark(world, "going")
    world.edit(world.cluster.controllers["spread"], available=0)
    step = next_move(node, world.situation(), emptying.routes)
    assert (step.starts.started, step.starts.waiting[0][1].code) == ((), "status-lags")


def test_the_next_replica_waits_out_the_probation_of_the_last_and_the_node_is_not_given_up():
    world = WithPeaks(going=12, a=30, b=30)
    world.app("web", ["going", "going", "a"], 5)
    [emptying] = world.consolidated().emptied
    node = mark(world, "going")
    world.ledger = next_move(node, world.situation(), emptying.routes).starts.ledger
    [move] = world.ledger.moves
    world.edit(world.cluster.pods[move.pod_uid], node=move.destination)
    fields = {"phase": Phase.EVICTED, "acted": NOW, "ready": NOW, "replacement_uid": move.pod_uid}
    world.ledger = changed(world.ledger, moves=(changed(move, landed=move.destination, **fields),))
    assert next_move(node, world.situation(), emptying.routes).starts.waiting[0][1].code == "moving"


def test_a_node_is_not_begun_if_a_limit_would_stop_it_half_emptied():
    world = WithPeaks(going=12, a=30, b=30)
    world.pod("bare", "a", 1), world.pod("another", "b", 1)
    world.app("web", ["going", "going"], 5)
    world.ledger = changed(world.ledger, evictions={"web": (NOW - 60,)})
    assert "one for each replica" in str(world.consolidated().kept["going"])
    world.ledger = changed(world.ledger, evictions={"other": (NOW - 60,)})
    world.policy = {"descheduling": {"limits": {"perHour": 2}}}
    assert consolidation_json(View(world.situation(), "test"))["held"]["message"].endswith("`perHour` leaves 1")
    world.policy = {"descheduling": {"limits": {"perHour": 1}}}
    assert world.consolidated().kept["going"].code == "too-many-moves"


def started_move(**peaks):
    world = three_nodes()
    world.peaks = peaks
    [emptying] = world.consolidated().emptied
    world.ledger = next_move(mark(world, "small"), world.situation(), emptying.routes).starts.ledger
    return world, world.ledger.moves[0]


def test_the_last_check_goes_by_the_peak_and_counts_the_move_once():
    world, move = started_move(mid=53, small=12)
    assert (move.use.cpu_millis, last_check(world, move)) == (120, None)
    world.peaks["mid"] = 54
    assert last_check(world, move).code == "over-the-line"


def test_a_foreseen_peak_stays_only_where_the_pod_arrived():
    def foreseen(world):
        ledger = settled_peaks(world.ledger, world.situation())
        return {name: each.use.cpu_millis for name, each in ledger.foreseen_peaks.items()}

    world, move = started_move(mid=50)
    assert foreseen(world) == {"mid": 600}
    world.ledger = cancelled(world.ledger, move, Code.STOPPED(), world.situation())
    assert foreseen(world) == {}
    for node, expected in (("mid", 600), ("big", 700)):
        world, move = started_move(mid=50)
        land(world, move, node)
        assert foreseen(world) == {node: expected}


def test_a_mark_is_wrong_once_any_pod_is_on_an_empty_node_or_the_node_opts_out():
    world = WithPeaks(spare=0, a=30, b=30)
    node = mark(world, "spare", Mark.EMPTY)
    world.app("agent", ["spare"], 1, kind="DaemonSet")
    assert why_mark_is_wrong(node, world.situation()) is None
    assert why_mark_is_wrong(changed(node, annotations={names.SCALE_DOWN_DISABLED: "true"}), world.situation())
    assert node_needed([node], world.situation(), answered=()) is None
    world.edit(world.cluster.nodes["a"], ready=False)
    assert node_needed([node], world.situation(), answered=()).why.code == "keep-nodes"
    world.pod("slow", "spare", terminating=True)
    assert "shop/slow is on it" in str(why_mark_is_wrong(node, world.situation()))


def test_a_pod_that_is_stuck_terminating_keeps_its_node():
    world = three_nodes()
    pod = world.pod("slow", "small", terminating=True, told_to_stop=NOW - 60)
    assert world.emptied() == ["small"]
    world.edit(pod, told_to_stop=NOW - 600)
    assert "long after its grace period" in str(world.consolidated().kept["small"])


@pytest.mark.parametrize(
    ("pod_spec", "message"),
    [
        (spec(node_selector={"no": "such"}), "no node matched"),
        (spec(cpu=500), "Insufficient cpu"),
        (spec(other_requests={"example.com/gpu": 1}), "Insufficient example.com/gpu"),
        (spec(volumes=(Volume("data", "persistentVolumeClaim", claim="gone"),)), 'claim "gone" not found'),
        (spec(), "Scheduling is blocked due to non-empty scheduling gates"),
    ],
)
def test_a_pending_pod_that_fits_nowhere_neither_holds_a_node_nor_takes_it_back(pod_spec, message):
    world = three_nodes()
    world.pod("stranger", "", pod_spec=pod_spec, unschedulable=message, namespace="other")
    assert (world.emptied(), why_held(world.situation())) == (["small"], None)
    assert node_needed([mark(world, "small")], world.situation(), answered=()) is None


def test_a_pending_pod_that_would_take_the_node_keeps_it_however_many_others_fit_nowhere():
    world = three_nodes()
    for number in range(30):
        world.pod(f"giant-{number}", "", pod_spec=spec(cpu=500), unschedulable="no room", created=NOW)
    world.pod("large", "", pod_spec=spec(cpu=100), unschedulable="no room")
    assert str(world.consolidated().kept["small"]).startswith("shop/large is Pending")


def test_each_way_of_rolling_back_is_known():
    world = three_nodes()
    assert why_rolled_back(world.situation()).code == "consolidation-off"
    world.policy = ON
    assert why_rolled_back(world.situation()) is None
    paused = replace(world.situation(), ledger=changed(world.ledger, pause=Pause(NOW)))
    assert why_rolled_back(paused).code == "paused"
    for fields in ({"annotations": {names.MODE: "observe"}}, {"annotations": {}, "labels": {}}):
        world.edit(world.cluster.namespaces["shop"], **fields)
        assert why_rolled_back(world.situation()).code == "nothing-opted-in"


def test_a_cooldown_shows_with_its_cause_in_plan_moves_and_explain():
    world = three_nodes()
    world.policy, why = ON, Code.NODE_UNTAINTED(node="small", why=Code.NODE_TURNED_HOT(node="big"))
    world.ledger = changed(world.ledger, cooldown_until=NOW + 60, cooldown_cause=why)
    view = View(world.situation(), "test")
    shown = [consolidation_json(view), view_plan_json(view), ledger_json(world.ledger, NOW)]
    for words in (["node", "small"], ["node", "big"], ["pod", "shop/web-0"]):
        shown.append([str(line.why) for line in explain(Question.parse(words, None), view).sections["Savings"]])
    assert all("since small was untainted: big is hot" in str(each) for each in shown)
    assert ledger_json(world.ledger, NOW + 60)["consolidationCooldown"] is None


def test_top_does_not_call_a_tainted_node_ok():
    world = three_nodes()
    mark(world, "small")
    assert [each.state for each in node_figures(world.situation())] == ["ok", "ok", "emptying"]
