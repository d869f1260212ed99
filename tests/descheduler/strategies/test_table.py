"""A strategy says why pods move. Everything else comes with its line in the table."""

import copy

from msgspec.structs import replace

from descheduler.eligibility.protections import movable
from descheduler.moves import lifecycle
from descheduler.moves.eviction import Eviction
from descheduler.moves.gate import why_refused
from descheduler.moves.strategy import Proposal, Strategy
from descheduler.placement.candidate import Candidate
from descheduler.placement.forecast import Forecast
from descheduler.placement.planned_move import PlannedMove
from descheduler.strategies import planner, table
from descheduler.strategies.planner import decide, nodes_to_judge
from insight.explain.lookup import Question, explain
from insight.output.plans import plan_json, print_view_plan
from insight.output.terminal import Terminal
from insight.views.view import View
from tests.descheduler.strategies.consolidation.peak_worlds import three_nodes
from tests.worlds import NOW, World
from waterline.ledger.entries import Pause
from waterline.reasons import Code, Reason
from waterline.units import NOTHING


class LeaveDoomedNodes(Strategy):
    code = Code.NODE_LEAVING

    def nodes(self, situation):
        return [name for name, node in situation.cluster.nodes.items() if "doomed" in node.labels]

    def propose(self, situation, earlier):
        forecast, moves = Forecast(situation, earlier), []
        for pod in (pod for name in self.nodes(situation) for pod in situation.cluster.pods_on[name]):
            if not isinstance(replica := movable(pod, situation), Reason):
                candidate = Candidate.of(replica)
                forecast.place(candidate, node := forecast.destination(candidate))
                moves.append(PlannedMove(candidate, candidate.source, node, self.code(), NOTHING, NOTHING))
        return Proposal(moves)

    def why_needless(self, move, situation, returning):
        return None if move.source in self.nodes(situation) else Code.NOT_NEEDED()


def test_a_new_strategy_gets_the_brakes_the_ledger_the_gate_and_explain(monkeypatch):
    for module in (table, planner):
        monkeypatch.setattr(module, "STRATEGIES", (*module.STRATEGIES, LeaveDoomedNodes()))
    world = World(idle=5)
    doomed = world.node("old", 20, labels={"doomed": ""})
    world.app("web", ["old", "old"], 5)
    told = explain(Question.parse(["pod/web-0"], "shop"), View(world.situation(), "test")).as_json()
    assert "idle" in str(told["answer"])

    starts = decide(world.situation()).starts
    assert [move.destination for move in starts.started] == ["idle"]
    assert [why.code for _, why in starts.waiting] == ["moving"]
    world.ledger, (move,) = starts.ledger, starts.started
    eviction = Eviction.for_move(move, table.strategy_of(move))
    assert why_refused(eviction, world.situation()) is None
    world.edit(doomed, labels={})
    assert why_refused(eviction, world.situation()).code == "not-needed"
    world.ledger = replace(world.ledger, pause=Pause(NOW))
    step = lifecycle.next_step(move, eviction.strategy, world.situation(), acknowledged=True, detached=False)
    assert step.ledger.recent[0].ending.code == "paused"


def test_a_plan_includes_consolidation_once_no_node_is_hot():
    world = three_nodes()
    world.policy = {"consolidation": {"enabled": True}}
    made = plan_json(decide(world.situation()).plan, world.situation())
    assert [(move["pod"], move["reason"]["code"]) for move in made["moves"]] == [("web-0", "emptying")]
    assert made["consolidation"] == {"nodes": ["small"], "waits": None}
    world.read("big", 90)
    assert plan_json(decide(world.situation()).plan, world.situation())["consolidation"]["nodes"] == []


def test_a_plan_names_each_move_of_consolidation_once(capsys):
    world = three_nodes()
    world.policy = {"consolidation": {"enabled": True}}
    print_view_plan(Terminal(), View(world.situation(), "test"))
    assert capsys.readouterr().out.count("shop/web-0") == 1


def test_while_no_node_has_a_reading_consolidation_asks_for_none_of_pods():
    """That read would fail each step, and end a single run before it has seen to stranded pods."""
    world = three_nodes()
    world.policy = {"consolidation": {"enabled": True}}
    assert nodes_to_judge(world.situation()) == {"small", "mid", "big"}
    world.node_readings.clear()
    assert nodes_to_judge(world.situation()) == set()


def test_the_same_situation_gives_the_same_ledger():
    world = World(hot=95, **{f"n{number}": 10 for number in range(300)})
    for name in "abc":
        world.app(name, ["hot", "n0"], 6)
    first, second = (decide(each.situation()).starts.ledger for each in (world, copy.deepcopy(world)))
    assert first == second
    assert len(first.moves[0].feasible_hosts) > 1
