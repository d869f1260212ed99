"""Relocation rules: the fewest moves that mend a violation, under the line, or none."""

import pytest
from msgspec.structs import replace

from descheduler.moves.eviction import Eviction
from descheduler.moves.gate import why_refused
from descheduler.strategies.planner import decide, plan
from descheduler.strategies.table import strategy_of
from insight.explain.lookup import Question, explain
from insight.output.plans import plan_json
from insight.views.view import View
from tests.descheduler.strategies.relocation_worlds import (
    HOST,
    REPAIR,
    WEB,
    ZONE,
    apart,
    change,
    crash_looping,
    relocating,
    routes,
    spread,
)
from tests.worlds import NOW, World, spec
from waterline.model.budgets import Budget
from waterline.model.constraints import Taint, Toleration
from waterline.model.selectors import Selector


def stays(world):
    situation = world.situation()
    return {each["pod"]: each["stays"] for each in plan_json(plan(situation), situation)["notRelocated"]}


def broken(rule):
    """Returns a world in which web-0 on `a` breaks the rule, and only `c` mends it."""
    world = relocating(**rule)
    [key] = rule
    specs = {
        "podAntiAffinity": apart(HOST),
        "topologySpread": spread(ZONE),
        "nodeAffinity": spec(node_selector={"x": ""}),
    }
    twice = key in ("podAntiAffinity", "topologySpread", "duplicates")
    first, _ = world.app("web", ["a", "a" if twice else "b"], 5, pod_spec=specs.get(key))
    world.edit(first, restarts=9, created=NOW - (9000 if key == "maxPodAge" else 3000))
    world.read("b", 64)
    change(world, "a", taints=(REPAIR,) if key == "taints" else (), problems=("KernelDeadlock",))
    for name in "bc":
        change(world, name, labels={**world.cluster.nodes[name].labels, "x": ""})
    return world


RULES = {
    "untolerated-taint": {"taints": True},
    "node-condition": {"nodeConditions": ["KernelDeadlock"]},
    "node-affinity-broken": {"nodeAffinity": True},
    "anti-affinity-broken": {"podAntiAffinity": True},
    "spread-broken": {"topologySpread": True},
    "duplicate": {"duplicates": True},
    "too-many-restarts": {"maxRestarts": 9},
    "too-old": {"maxPodAge": "2h"},
}


@pytest.mark.parametrize("code", RULES)
def test_each_rule_is_off_by_default_and_when_on_makes_one_move_that_the_gate_judges_again(code):
    world = broken(RULES[code])
    told = explain(Question.parse(["pod/web-0"], "shop"), View(world.situation(), "test")).as_json()
    assert code in str(told["answer"])
    decision = decide(world.situation())
    [move] = decision.starts.started
    assert (len(decision.plan.moves), move.pod, move.destination, move.why.code) == (1, "web-0", "c", code)
    world.ledger, eviction = decision.starts.ledger, Eviction.for_move(move, strategy_of(move))
    assert why_refused(eviction, world.situation()) is None
    assert routes(world) == []
    world.policy = {}
    assert why_refused(eviction, world.situation()).code == "mended"
    world.ledger = replace(world.ledger, moves=())
    assert (routes(world), stays(world)) == ([], {})


@pytest.mark.parametrize("code", RULES)
def test_no_pod_goes_over_the_line_for_a_rule_and_the_plan_says_so(code):
    world = broken(RULES[code])
    world.read("c", 61)
    assert routes(world) == []
    assert "cpu usage exceed threshold" in stays(world)["shop/web-0"]["message"]


@pytest.mark.parametrize("code", RULES)
def test_protections_hold_and_observing_hides_none(code):
    world = broken(RULES[code])
    world.edit(world.cluster.namespaces["shop"], annotations={"waterline.io/mode": "observe"})
    made = plan(world.situation())
    assert (made.moves, [move.why.code for move in made.observed]) == ([], [code])
    world.cluster.change(None, Budget("shop", "web", WEB, allowed=0, healthy=2, desired_healthy=2))
    assert stays(world)["shop/web-0"]["code"] == "budget"


@pytest.mark.parametrize(
    ("taint", "tolerations"),
    [
        (REPAIR, (Toleration("repair", "Exists"),)),
        (Taint("repair", "PreferNoSchedule"), ()),
        (Taint("ignored", "NoSchedule", "so"), ()),
        (Taint("node.kubernetes.io/unschedulable", "NoSchedule"), ()),
        (Taint("karpenter.sh/disrupted", "NoSchedule"), ()),
    ],
)
def test_some_taints_move_nothing(taint, tolerations):
    world = relocating(taints=True, ignoredTaints=["ignored=so"])
    world.app("web", "ab", 5, pod_spec=spec(tolerations=tolerations))
    change(world, "a", taints=(taint,))
    assert (routes(world), stays(world)) == ([], {})


def test_no_pod_goes_to_a_node_with_a_listed_condition_even_from_one_that_has_it():
    world = relocating("ab", nodeConditions=["gpuwedged"])
    world.app("web", "ab", 5)
    for name in "ab":
        change(world, name, problems=("GPUWedged",))
    assert routes(world) == []
    assert "GPUWedged" in stays(world)["shop/web-0"]["message"]


def test_the_pod_that_clashes_with_most_others_goes():
    world = relocating(podAntiAffinity=True)
    world.app("web", "ab", 1, pod_spec=apart(HOST, Selector({"app": "cache"})))
    world.app("cache", "aaa", 1, pod_spec=apart(HOST))
    assert [move.candidate.pod.name for move in plan(world.situation()).moves] == ["web-0"]


def test_of_two_that_clash_the_other_goes_if_one_may_not():
    world = relocating(["a1", "a2", "b"], podAntiAffinity=True)
    kept, _ = world.app("web", ["a1", "a2"], 1, pod_spec=apart(ZONE))
    world.edit(kept, annotations={"waterline.io/evict": "false"})
    assert (routes(world), stays(world)) == (["a2b"], {})


@pytest.mark.parametrize(
    ("nodes", "skew", "moves"),
    [
        ("aab", 1, ["ac"]),
        ("aabbc", 1, []),
        ("aaaaaa", 1, ["ab", "ab", "ac", "ac"]),
        ("aaabbb", 1, ["ac", "bc"]),
        ("aaaa", 2, ["ab", "ac"]),
        ("aaab", 3, []),
    ],
)
def test_spread_takes_the_fewest_moves(nodes, skew, moves):
    world = relocating(topologySpread=True)
    world.app("web", nodes, 1, pod_spec=spread(ZONE, skew=skew))
    made = routes(world)
    assert (len(made), {route[0] for route in made}) == (len(moves), {route[0] for route in moves})


def test_one_move_mends_a_spread_over_zones_and_nodes_and_a_duplicate():
    world = relocating(["a1", "a2", "b1", "b2"], topologySpread=True, duplicates=True)
    world.app("web", ["a1", "a1", "a2", "b1"], 1, pod_spec=spread(ZONE, HOST))
    assert routes(world) == ["a1b2"]


def test_a_soft_spread_is_mended_only_if_asked_and_never_by_swapping_the_skew():
    world = relocating(topologySpread=True)
    world.app("web", "aab", 1, pod_spec=spread(ZONE, when="ScheduleAnyway"))
    assert routes(world) == []
    world.policy = {"relocation": {"softTopologySpread": True}}
    assert routes(world) == ["ac"]
    world.read("c", 70)
    assert routes(world) == []


@pytest.mark.parametrize(("nodes", "count"), [("aabb", 0), ("aaab", 1), ("aaa", 2), ("aab", 1)])
def test_a_duplicate_is_a_replica_beyond_the_even_share(nodes, count):
    world = relocating(duplicates=True)
    world.app("web", nodes, 1)
    assert len(routes(world)) == count


def test_nodes_that_cannot_run_the_pod_have_no_share():
    world = relocating(duplicates=True)
    world.app("web", "aab", 1)
    change(world, "c", cordoned=True)
    assert (routes(world), stays(world)) == ([], {})


def test_a_crash_looping_pod_is_moved_and_charged_what_its_siblings_use():
    world, _ = crash_looping()
    starts = decide(world.situation()).starts
    [move], world.ledger = starts.started, starts.ledger
    assert (move.pod, move.use.cpu_millis) == ("web-0", 50)
    assert why_refused(Eviction.for_move(move, strategy_of(move)), world.situation()) is None


def test_it_stays_if_a_sibling_is_down_too_or_it_replaces_one_that_was_moved_for_that():
    world, pod = crash_looping()
    world.ledger = replace(world.ledger, moved_for_restarts=(pod.uid,))
    assert stays(world)["shop/web-0"]["code"] == "moved-once"
    world, _ = crash_looping()
    world.edit(world.cluster.pods["web-1"], ready_since=None)
    assert stays(world)["shop/web-0"]["code"] == "short"


def test_no_other_rule_moves_a_pod_that_is_down():
    world, _ = crash_looping()
    world.policy = {"relocation": {"maxPodAge": "1m"}}
    assert routes(world) == []


def test_observing_a_hot_node_shows_what_would_really_happen():
    world = World(hot=90, idle=0, full=64)
    world.edit(world.cluster.namespaces["shop"], annotations={"waterline.io/mode": "observe"})
    world.app("web", ["hot", "full"], 15)
    world.app("lone", ["hot"], 15)

    def told():
        situation = world.situation()
        [hot] = plan_json(plan(situation), situation)["hotNodes"]
        answer = explain(Question.parse(["pod/web-0"], "shop"), View(situation, "test")).as_json()["answer"]
        return hot["staysHot"]["code"], {each["pod"]: each["code"] for each in hot["staying"]}, str(answer)

    node, pods, answer = told()
    assert (node, pods) == ("only-observed", {"shop/lone-0": "single-replica", "shop/web-0": "namespace-mode"})
    assert "would move to idle" in answer
    world.read("idle", 60)
    node, pods, answer = told()
    assert (node, pods["shop/web-0"], "no-room" in answer) == ("no-destination", "no-room", True)


def test_only_taints_and_conditions_interrupt_the_emptying_of_a_node():
    world = relocating("abcd", duplicates=True, taints=True)
    world.app("web", "aa", 1)
    world.app("cart", "bd", 1)
    change(world, "d", taints=(Taint("waterline.io/consolidation", "NoSchedule", "emptying"),))
    change(world, "b", taints=(REPAIR,))
    assert [move.why.code for move in plan(world.situation()).moves] == ["untolerated-taint"]
    assert stays(world)["shop/web-0"]["code"] == "awaits-consolidation"
