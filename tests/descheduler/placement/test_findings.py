"""A forecast that is handed the findings of an earlier one answers as a forecast without any does."""

import random

import pytest

from descheduler.eligibility.protections import movable
from descheduler.placement.candidate import Candidate
from descheduler.placement.findings import Findings
from descheduler.placement.forecast import Forecast
from tests.descheduler.placement.candidates import candidates
from tests.descheduler.placement.random_worlds import random_world
from tests.worlds import World, spec
from waterline.model.constraints import Affinity, PodAffinity, PodTerm, Spread
from waterline.model.selectors import Requirement, Selector

SELECTORS = [Selector({"app": "web"}), Selector({}, (Requirement("app", "In", ("web",)),))]
RULES = [
    *({"affinity": Affinity(pod_anti_affinity=PodAffinity(required=(PodTerm("zone", each),)))} for each in SELECTORS),
    *({"spread": (Spread(1, "zone", "DoNotSchedule", each),)} for each in SELECTORS),
]


def with_shortlist(situation, candidate, findings=None):
    forecast = Forecast(situation, findings=findings)
    forecast.count_fitting(forecast.verdicts(candidate))
    return forecast


@pytest.mark.parametrize("seed", range(12))
def test_findings_change_no_shortlist_and_no_room_whatever_each_try_moves(seed):
    situation, dice, findings = random_world(seed).situation(), random.Random(seed), Findings()
    pool, nodes = candidates(situation), list(situation.cluster.nodes.values())
    for share_moved in (0, 0.1, 0.3) if pool else ():
        informed, fresh = with_shortlist(situation, pool[0], findings), with_shortlist(situation, pool[0])
        for candidate in dice.sample(pool, len(pool)):
            assert informed.shortlisted(candidate, None) == fresh.shortlisted(candidate, None)
            if dice.random() < share_moved:
                node = dice.choice(nodes)
                informed.place(candidate, node), fresh.place(candidate, node)
        assert list(map(informed.room, nodes)) == list(map(fresh.room, nodes))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("moves_in_first_try", [True, False])
def test_a_zone_that_a_sibling_leaves_is_open_only_in_the_try_that_moves_it(rule, moves_in_first_try):
    world, findings = World(), Findings()
    for name in ("a1", "b1", "b2", "c1"):
        world.node(name, 10, labels={"zone": name[0]})
    pods = world.app("web", ["a1", "b1"], 5, pod_spec=spec(**rule))
    situation = world.situation()
    pod, sibling = (Candidate.of(movable(each, situation)) for each in pods)
    for moves in (moves_in_first_try, not moves_in_first_try):
        forecast = with_shortlist(situation, pod, findings)
        if moves:
            forecast.place(sibling, world.cluster.nodes["c1"])
        listed = [node.name for node in forecast.masks.members(forecast.shortlisted(pod, None))]
        assert listed == (["b1", "b2"] if moves else ["c1"])
