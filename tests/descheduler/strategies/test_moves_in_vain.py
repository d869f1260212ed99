"""No relocation rule evicts a pod whose replacement would not mend it, or more pods than it must."""

from dataclasses import replace

import pytest

from descheduler.strategies.planner import decide, plan
from descheduler.strategies.relocation.spread import Spread
from descheduler.strategies.relocation.strategy import MOST_MOVES
from tests.descheduler.strategies.relocation_worlds import REPAIR, ZONE, apart, change, relocating, routes, spread
from tests.worlds import NOW, spec
from waterline.model.selectors import Selector
from waterline.policy.relocation import Relocation

HOST = "kubernetes.io/hostname"


@pytest.mark.parametrize(
    ("rule", "requested", "moves"),
    [
        ({"maxRestarts": 5}, 40, 0),
        ({"maxRestarts": 5}, 0, 1),
        ({"nodeConditions": "Slow"}, 40, 0),
        ({"maxPodAge": "2h"}, 40, 1),
    ],
)
def test_an_unsteered_pod_stays_if_the_scheduler_would_put_it_back_and_that_mends_nothing(rule, requested, moves):
    world = relocating(**rule)
    world.edit(world.app("web", "ab", 5)[0], restarts=9, created=NOW - 9000)
    change(world, "a", problems=("Slow",) if "nodeConditions" in rule else ())
    if requested:
        world.pod("big", "c", 1, pod_spec=spec(requested, requested))
    assert routes(world) == ["ac"]
    made = plan(replace(world.situation(), unsteered=True))
    assert (len(made.moves), len(made.stays)) == (moves, 1 - moves)


def test_a_pod_that_must_go_anyway_goes_before_one_that_clashes_only_with_it():
    world = relocating(podAntiAffinity=True)
    world.app("cache", "ab", 1, pod_spec=apart(HOST))
    world.app("web", "ac", 1, pod_spec=apart(HOST, Selector({"app": "noisy"})))
    world.pod("noisy", "a", 1, labels={"app": "noisy"})
    assert [move.candidate.pod.name for move in plan(world.situation()).moves] == ["web-0"]


def test_on_a_large_cluster_the_replacement_is_offered_only_nodes_that_mend_it():
    world = relocating([f"{zone}{number}" for zone in "abc" for number in range(40)], softTopologySpread=True)
    world.app("web", ["a0", "a1", "b0"], 1, pod_spec=spread(ZONE, when="ScheduleAnyway"))
    [move] = decide(world.situation()).starts.started
    assert {host[0] for host in move.feasible_hosts} == {"c"}


@pytest.mark.parametrize("closed_by", ["taint", "load"])
def test_a_zone_that_takes_nothing_is_not_searched_again_for_every_pod(closed_by, monkeypatch):
    world = relocating([f"{zone}{number}" for zone in "abc" for number in range(20)], softTopologySpread=True)
    for name in (f"c{number}" for number in range(20)):
        change(world, name, taints=(REPAIR,)) if closed_by == "taint" else world.read(name, 70)
    world.app(
        "web", [f"{zone}{n}" for zone in "ab" for n in range(20)], 1, pod_spec=spread(ZONE, when="ScheduleAnyway")
    )
    asked, mends = [], Spread.mends
    monkeypatch.setattr(Spread, "mends", lambda *args: asked.append(args) or mends(*args))
    made = plan(world.situation())
    assert (made.moves, len(made.stays)) == ([], 40)
    assert len(asked) < 6 * len(world.cluster.nodes)


def test_a_pod_that_waits_for_time_to_pass_is_judged_again_at_each_reading():
    world = relocating(taints=True)
    _, sibling = world.app("web", "ab", 1)
    change(world, "a", taints=(REPAIR,))
    world.edit(sibling, last_crash=NOW - 400)
    made = plan(world.situation())
    assert [stay.why.code for stay in made.stays] == ["replica-crashed"]
    assert any(each.provisional for each in made.relocations)


def test_observing_says_when_there_are_more_moves_than_it_shows():
    world = relocating(taints=True)
    world.edit(world.cluster.namespaces["shop"], annotations={"waterline.io/mode": "observe"})
    world.app("web", "a" * (MOST_MOVES + 1), 0.1, 0.1, pod_spec=spec(0.1, 0.1))
    change(world, "a", taints=(REPAIR,))
    made = plan(world.situation())
    assert (len(made.observed), any(each.has_more for each in made.relocations)) == (MOST_MOVES, True)


def test_ready_is_no_condition_to_list_however_it_is_written():
    with pytest.raises(ValueError, match="not Ready"):
        Relocation.model_validate({"nodeConditions": ["ready"]})
