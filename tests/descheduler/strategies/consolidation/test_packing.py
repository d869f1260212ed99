import math
import random
from collections import defaultdict, deque
from dataclasses import replace

import pytest

from descheduler.state.heat import hot_readings
from descheduler.state.marks import marked_nodes
from descheduler.strategies.consolidation.demand import node_needed
from descheduler.strategies.consolidation.packing import Emptying, judge_nodes
from descheduler.strategies.consolidation.peaks import at_peak, foreseeing_peaks, has_history
from descheduler.strategies.planner import plan
from insight.explain.lookup import Question, explain
from insight.output.plans import view_plan_json
from insight.views.view import View
from tests.descheduler.strategies.consolidation.peak_worlds import EMPTY_MARK, WithPeaks, three_nodes
from tests.worlds import percent, spec
from waterline import names
from waterline.usage.readings import Reading


def test_a_node_is_emptied_only_if_the_others_stay_under_the_line_at_both_their_peaks():
    world = three_nodes()
    assert (world.emptied(), has_history(world.situation())) == (["small"], False)
    world.peaks = {"mid": 55}
    assert (world.emptied(), has_history(world.situation())) == (["small"], True)
    world.peaks = {"mid": 55, "small": 11}
    assert world.emptied() == []


def test_one_pod_that_cannot_move_keeps_its_node_and_takes_up_no_room_elsewhere():
    world = three_nodes()
    world.pod("stray", "small", 0)
    assert "shop/stray cannot leave: no controller" in str(world.consolidated().kept["small"])


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"labels": {"node-role.kubernetes.io/control-plane": ""}}, "control-plane-node"),
        ({"annotations": {names.SCALE_DOWN_DISABLED: "true"}}, "opted-out"),
        ({"annotations": {"karpenter.sh/do-not-disrupt": "true"}}, "opted-out"),
        ({"cordoned": True}, "node-out-of-service"),
        ({"created": 1_800_000_000.0}, "young"),
    ],
)
def test_some_nodes_are_never_emptied(fields, code):
    world = three_nodes()
    world.edit(world.cluster.nodes["small"], **fields)
    assert world.consolidated().kept["small"].code == code


def test_enough_nodes_are_kept():
    assert len(WithPeaks(a=0, b=0, c=0, d=0, e=0).emptied()) == 3


def test_only_a_pending_pod_that_would_fit_there_takes_a_node_back():
    world = WithPeaks(spare=0, busy=60, full=60)
    marked = [world.edit(world.cluster.nodes["spare"], taints=EMPTY_MARK)]
    world.pod("giant", "", pod_spec=spec(cpu=500), unschedulable="no room")
    world.pod("batch", "", pod_spec=spec(priority=-5), unschedulable="no room")
    assert node_needed(marked, world.situation(), answered=()) is None
    world.pod("web", "", unschedulable="no room")
    assert str(node_needed(marked, world.situation(), answered=())[1]) == "shop/web is Pending"


def test_a_node_that_stays_hot_gets_more_nodes_back_only_for_a_pod_that_they_would_take():
    world = WithPeaks(spare=0, hot=95, full=65)
    marked = [world.edit(world.cluster.nodes["spare"], taints=EMPTY_MARK)]
    world.hot_since = {"hot": 0}
    for cpu, needed in ((70, False), (20, True)):
        world.app("web", ["hot", "full"], cpu)
        unschedulable = list(plan(world.situation()).cooling.hot_nodes[0].unschedulable.values())
        assert bool(node_needed(marked, world.situation(), answered={"hot"}, unschedulable=unschedulable)) is needed
    assert node_needed(marked, world.situation(), answered=()).answers == {"hot"}


def test_it_shows_in_plan_and_explain():
    world = three_nodes()
    world.policy = {"consolidation": {"enabled": True}}
    view = View(world.situation(), "test")
    assert {"could-be-emptied", "would-make-way"} <= {each["code"] for each in view_plan_json(view)["savings"]}
    for words, code in ((["node", "small"], "could-be-emptied"), (["pod", "shop/web-0"], "would-make-way")):
        assert [line.why.code for line in explain(Question.parse(words, None), view).sections["Savings"]] == [code]


class Days(WithPeaks):
    """Twelve nodes under a daily load curve, an hour at a time. Decisions are carried out at once."""

    def __init__(self, seed):
        super().__init__(**{f"n{i}": 0 for i in range(12)})
        self.rng = rng = random.Random(seed)
        self.sizes = {f"a{i}": rng.uniform(2, 9) for i in range(30)}
        for number, name in enumerate(self.sizes):
            self.app(name, [f"n{(2 * number + n) % 12}" for n in range(2)], 0)
        self.history, self.rests_until = defaultdict(lambda: deque(maxlen=24)), 0

    def measure(self, hour):
        curve = 0.7 - 0.3 * math.cos(2 * math.pi * hour / 24)
        for name in self.cluster.nodes:
            uses = {
                p.key: self.sizes[p.owner.name] * curve * self.rng.uniform(0.95, 1.05)
                for p in self.cluster.pods_on[name]
            }
            self.pod_readings |= {key: Reading(percent(use, 1), self.now, 15) for key, use in uses.items()}
            self.read(name, cpu := 2 + sum(uses.values()))
            self.history[name].append(cpu)
            self.peaks[name] = max(self.history[name])

    def pass_hour(self, hour):
        """The number of moves that were made."""
        self.now += 3600
        self.measure(hour)
        moves = []
        if hot := hot_readings(self.situation()):
            if needed := node_needed(marked_nodes(self.cluster), replace(self.situation(), hot_since=hot), answered=()):
                self.edit(needed[0], taints=())
                self.rests_until = self.now + 3600
            moves = plan(self.situation()).moves
        elif self.now > self.rests_until:
            peak = at_peak(self.situation())
            if chosen := next((each for _, each in judge_nodes(peak) if isinstance(each, Emptying)), None):
                self.ledger, moves = foreseeing_peaks(self.ledger, chosen.moves, peak), chosen.moves
                self.edit(chosen.node, taints=EMPTY_MARK)
        for move in moves:
            self.edit(move.candidate.pod, node=move.destination.name)
        return len(moves)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("hours_of_history", [0, 24])
def test_over_two_weeks_consolidating_and_cooling_do_not_chase_each_other(seed, hours_of_history):
    world = Days(seed)
    for hour in range(hours_of_history):
        world.measure(hour)
    moves, hot_hours, emptied = [], [], []
    for hour in range(14 * 24):
        moves.append(world.pass_hour(hour % 24))
        hot_hours.append(bool(hot_readings(world.situation())))
        emptied.append(len(marked_nodes(world.cluster)))
    assert emptied[-1] >= 5
    if hours_of_history:
        assert not any(hot_hours)
        assert emptied == sorted(emptied)
    else:  # the first peak comes as a surprise, and can leave a node at the very edge of hot
        assert sum(moves[2 * 24 :]) <= 5
