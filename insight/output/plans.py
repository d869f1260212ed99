"""A plan and the moves of a run, as JSON and as text."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby

from descheduler.moves.brakes import why_stopped
from descheduler.placement.forecast import Forecast
from descheduler.placement.planned_move import PlannedMove
from descheduler.reporting.events import route
from descheduler.runtime.once import Run
from descheduler.state.situation import Situation
from descheduler.strategies.consolidation.strategy import ConsolidationProposal
from descheduler.strategies.cooling.selection import HotNode
from descheduler.strategies.cooling.strategy import why_pods_stay
from descheduler.strategies.planner import Plan
from descheduler.strategies.relocation.strategy import MOST_MOVES, Stay
from insight.output.terminal import Table, Terminal, print_notes
from insight.output.wording import listed
from insight.savings import savings
from insight.savings.saving import Saving
from insight.views.view import View
from waterline.ledger.entries import Move
from waterline.reasons import Code, Reason
from waterline.units import format_duration, format_time
from waterline.usage.thresholds import percentages

# Naming every refusal costs a look at all nodes for each pod, so only the hottest nodes get that.
_DETAILED_NODES = 20
_DETAILED_PODS = 100
_SAVINGS_SHOWN = 15


def plan_json(plan: Plan, situation: Situation) -> dict[str, object]:
    forecast, cooling, consolidation = _forecast(plan, situation), plan.cooling, plan.consolidation
    return {
        "moves": [move.as_json() for move in plan.moves],
        "hotNodes": [
            _hot_node_json(hot, why_pods_stay(hot, situation, forecast if index < _DETAILED_NODES else None))
            for index, hot in enumerate(cooling.hot_nodes)
        ],
        "unmeasuredNodes": cooling.unmeasured,
        "notRelocated": [
            {"pod": stay.pod.key, "node": stay.pod.node, "reason": stay.violation.as_json(), "stays": why.as_json()}
            for stay, why in _explained_stays(plan, situation, forecast)
        ],
        "consolidation": {
            "nodes": [each.node.name for each in consolidation.next_nodes],
            "waits": consolidation.waits.as_json() if consolidation.waits else None,
        },
    }


def _forecast(plan: Plan, situation: Situation) -> Forecast | None:
    """Returns the cluster after the plan, if some pod's lack of room is to be explained by it."""
    lacks_room = any(each.unschedulable for each in chain[HotNode | Stay](plan.cooling.hot_nodes, plan.stays))
    return Forecast(situation, plan.moves) if lacks_room else None


def _explained_stays(plan: Plan, situation: Situation, forecast: Forecast | None) -> Iterator[tuple[Stay, Reason]]:
    detailed = 0
    for stay in plan.stays:
        detailed += stay.unschedulable is not None
        yield stay, stay.explained(situation, forecast) if forecast and detailed <= _DETAILED_PODS else stay.why


def view_plan_json(view: View) -> dict[str, object]:
    held = why_stopped(view.situation) or view.held
    return {
        **plan_json(view.plan, view.situation),
        "observed": [move.as_json() for move in view.plan.observed],
        "held": held.as_json() if held else None,
        "savings": [saving.as_json() for saving in savings(view)],
        "notes": _plan_notes(view),
    }


def print_view_plan(console: Terminal, view: View) -> None:
    print_planned_moves(console, view.plan.moves)
    _print_what_is_left(console, view.plan, view.situation)
    _print_observed(console, view.plan.observed)
    if view.plan.moves and (held := why_stopped(view.situation) or view.held):
        console.print(f"Evictions are held: {held}.")
    in_table = {(move.candidate.pod.key, Code.WOULD_MAKE_WAY) for move in view.plan.consolidation.moves}
    _print_savings(console, [s for s in savings(view) if (s.subject, s.why.code) not in in_table])
    print_notes(console, _plan_notes(view))


def _print_savings(console: Terminal, found: Sequence[Saving]) -> None:
    for feature, members in groupby(found, key=lambda saving: saving.feature):
        each = list(members)
        console.print(f"{feature.capitalize()}:", style="bold")
        for saving in each[:_SAVINGS_SHOWN]:
            console.print(f"  {saving.subject}: {saving.why}")
        if each[_SAVINGS_SHOWN:]:
            console.print(f"  {len(each) - _SAVINGS_SHOWN} more; -o json lists them.")


def _plan_notes(view: View) -> list[str]:
    situation, notes = view.situation, list(view.notes)
    sustain = situation.policy.descheduling.sustain
    if view.plan.cooling.hot_nodes and sustain and situation.hot_since is None:
        notes.append(
            "With no stored history, this goes by the current reading. "
            f"The descheduler would wait for the heat to last {format_duration(sustain)}."
        )
    has_cause = view.plan.cooling.hot_nodes or situation.policy.relocation.is_on
    if has_cause and not any(map(situation.scope.covers, situation.cluster.namespaces.values())):
        notes.append("No namespace has opted in. To see what that would bring, add --assume-all-labelled.")
    return notes


def _print_observed(console: Terminal, moves: Sequence[PlannedMove]) -> None:
    for move in moves:
        console.print(
            f"Only observed: {move.candidate.pod.key} would move {route(move.source.name, move.to)}: {move.why}."
        )


def run_json(run: Run, *, dry_run: bool) -> dict[str, object]:
    decision = run.decision
    planned: dict[str, object] = {"moves": [], "hotNodes": [], "unmeasuredNodes": [], "notRelocated": []}
    planned |= plan_json(decision.plan, decision.situation) if decision else {}
    held = run.cut_short or (decision.held if decision else None)
    if not dry_run:
        waiting = decision.starts.waiting if decision else ()
        planned["waiting"] = [{**move.as_json(), "waits": why.as_json()} for move, why in waiting]
        planned["moves"] = [move.as_json() for move in (*run.ended, *run.under_way)]
    observed = [move.as_json() for move in (decision.observed if decision else ())]
    return {"dryRun": dry_run, **planned, "observed": observed, "held": held.as_json() if held else None}


def print_planned_moves(console: Terminal, planned: Sequence[PlannedMove]) -> None:
    if planned:
        moves = Table("#", "POD", "FROM", "CPU, MEMORY %", "TO", "CPU, MEMORY %")
        for number, move in enumerate(planned, 1):
            source, destination = move.source, move.destination
            moves.add_row(
                str(number),
                move.candidate.pod.key,
                source.name,
                _change(percentages(move.source_before, source), percentages(move.source_after, source)),
                move.to or "-",
                _change(
                    percentages(move.destination_before, destination), percentages(move.destination_after, destination)
                )
                if destination
                else "preempted",
            )
        console.print(moves)
    for number, move in enumerate(planned, 1):
        if move.why.code not in (Code.HOT, Code.EMPTYING):
            console.print(f"  {number}: {move.why}")


def print_run(console: Terminal, run: Run, *, dry_run: bool) -> None:
    decision = run.decision
    if dry_run:
        console.print("Dry run: nothing was changed.")
    elif run.ended or run.under_way:
        print_moves(console, [*run.ended, *run.under_way])
    if decision is not None:
        if dry_run:
            print_planned_moves(console, decision.plan.moves)
        _print_what_is_left(console, decision.plan, decision.situation)
        if dry_run:
            _print_consolidation(console, decision.plan.consolidation)
        else:
            for why, count in Counter(str(why) for _, why in decision.starts.waiting).items():
                console.print(f"Not started: {count} of the moves needed, as {why}.")
        _print_observed(console, decision.observed)
        if decision.held and decision.plan.moves:
            console.print(f"Evictions are held: {decision.held}.")
    if run.cut_short:
        console.print(f"Stopped: {run.cut_short}.")


def print_moves(console: Terminal, moves: Sequence[Move]) -> None:
    rows = Table("STARTED", "POD", "FROM", "TO", "RESULT", "", "CAUSE")
    for move in moves:
        result = move.outcome or move.phase
        rows.add_row(
            format_time(move.started),
            f"{move.namespace}/{move.pod}",
            move.source,
            move.destination or "-",
            result,
            str(move.ending or ""),
            str(move.why),
        )
    console.print(rows)


def _print_consolidation(console: Terminal, proposal: ConsolidationProposal) -> None:
    if proposal.next_nodes:
        console.print(f"Would taint and empty, in turn: {', '.join(each.node.name for each in proposal.next_nodes)}.")
    elif proposal.waits:
        console.print(f"Consolidation waits: {proposal.waits}.")


def _print_what_is_left(console: Terminal, made: Plan, situation: Situation) -> None:
    plan, forecast = made.cooling, _forecast(made, situation)
    left = [hot for hot in plan.hot_nodes if hot.stays_hot]
    for hot in left[:_DETAILED_NODES]:
        console.print(f"{hot.why}, and stays hot: {hot.stays_hot}.")
        pods: dict[str, list[str]] = {}
        for key, why in why_pods_stay(hot, situation, forecast).items():
            pods.setdefault(str(why), []).append(key)
        for text, keys in pods.items():
            console.print(f"  {listed(keys, 1)}: {text}")
    if left[_DETAILED_NODES:]:
        console.print(f"{len(left) - _DETAILED_NODES} more nodes stay hot; -o json lists them.")
    if not plan.hot_nodes:
        console.print("No node is hot." if not plan.unmeasured else "No measured node is hot.")
    elif not left and not plan.moves:
        console.print("No more moves are needed: the pods that have left bring every hot node under its threshold.")
    if plan.unmeasured:
        console.print(f"Left alone, for lack of a recent, believable reading: {listed(plan.unmeasured)}.")
    _print_stays(console, made, situation, forecast)


def _print_stays(console: Terminal, plan: Plan, situation: Situation, forecast: Forecast | None) -> None:
    groups: dict[tuple[str, str], list[str]] = {}
    for stay, why in _explained_stays(plan, situation, forecast):
        groups.setdefault((str(stay.violation), str(why)), []).append(stay.pod.key)
    for (violation, why_not), keys in list(groups.items())[:_DETAILED_NODES]:
        console.print(f"{listed(keys, 1)} should move, as {violation}, but stays: {why_not}.")
    if len(groups) > _DETAILED_NODES:
        console.print("More pods break a relocation rule and stay; -o json lists them.")
    if any(each.has_more for each in plan.relocations):
        console.print(f"Up to {MOST_MOVES} moves are planned at a time for each relocation rule.")


def _hot_node_json(hot: HotNode, staying: Mapping[str, Reason]) -> dict[str, object]:
    return {
        "name": hot.node.name,
        "reason": hot.why.as_json(),
        "before": percentages(hot.reading, hot.node),
        "after": percentages(hot.after, hot.node),
        "staysHot": hot.stays_hot.as_json() if hot.stays_hot else None,
        "staying": [{"pod": key, **why.as_json()} for key, why in staying.items()],
    }


def _change(before: dict[str, float], after: dict[str, float]) -> str:
    return ", ".join(f"{before[resource]:.0f} -> {after[resource]:.0f}" for resource in before)
