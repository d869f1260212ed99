"""A policy set beside doing nothing, on one cluster and one trace."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from insight.output.wording import listed
from insight.simulation.coverage import Coverage
from insight.simulation.replay import NO_PARTS, Parts, Replay
from insight.simulation.tally import Tally
from insight.simulation.trace import Trace
from insight.views.view import View


@dataclass(frozen=True, repr=False)
class Comparison:
    trace: Trace
    nodes: list[str]
    parts: Parts
    policy: Tally
    nothing: Tally
    coverage: Coverage
    notes: list[str]

    @property
    def hours(self) -> float:
        return sum(self.trace.spans) / 3600


def compare(view: View, trace: Trace, parts: Parts, progress: Callable[[str], None]) -> Comparison:
    situation, policy = view.situation, view.situation.policy
    notes = [*view.notes, *trace.notes]
    if policy.consolidation.enabled:
        notes.append("Consolidation is not replayed: `waterline plan --consolidate` shows what it would do.")
        off = policy.consolidation.model_copy(update={"enabled": False})
        situation = replace(situation, policy=policy.model_copy(update={"consolidation": off}))
    if not any(map(situation.scope.covers, situation.cluster.namespaces.values())):
        notes.append("No namespace has opted in. To see what that would bring, add --assume-all-labelled.")
    if unread := [name for name, node in situation.cluster.nodes.items() if not situation.estimator.node_reading(node)]:
        notes.append(f"Nodes with no reading of today count only their pods' usage: {listed(unread)}.")

    def telling(what: str) -> Callable[[int], None]:
        steps = len(trace.times)
        return lambda done: (
            None if done % max(steps // 100, 1) else progress(f"Replaying {what}: {100 * done // steps}%")
        )

    replay = Replay(situation, trace, parts)
    coverage = Coverage.of(trace, replay.apps, replay.traced, situation.cluster)
    with_policy = replay.run(telling("the policy"))
    nothing = Replay(situation, trace, NO_PARTS).run(telling("doing nothing"))
    return Comparison(trace, replay.nodes, parts, with_policy, nothing, coverage, [*notes, *coverage.notes()])
