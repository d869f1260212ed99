"""Where a trace and a cluster do not match, so that a replay says what it has had to assume."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from insight.output.wording import listed
from insight.simulation.apps import App
from insight.simulation.trace import UNSTATED, Trace
from waterline.errors import InputError
from waterline.model.cluster import Cluster
from waterline.units import describe_memory, format_cpu, format_duration

# No real pod uses so small a share of a node's memory.
_LEAST_MEMORY_SHARE = 1e-6


@dataclass(frozen=True)
class Coverage:
    unknown: list[str]  # in the trace, with no pod in the cluster
    untraced: list[str]
    missing_rows: dict[str, int]  # by workload
    gaps: list[tuple[str, str, float]]  # the times around each, and the seconds that are not counted

    @classmethod
    def of(cls, trace: Trace, apps: Sequence[App], traced: Sequence[App | None], cluster: Cluster) -> "Coverage":
        """Raises InputError if the two cannot be of one cluster."""
        unknown = [str(name) for name, app in zip(trace.names, traced, strict=True) if app is None]
        if not any(traced):
            example = (
                f"; it has, for example, {apps[0].name.workload} in namespace {apps[0].name.namespace}" if apps else ""
            )
            raise InputError(f"no workload of {trace.source} has a pod in the cluster ({listed(unknown, 3)}){example}")
        for name, app in zip(trace.names, traced, strict=True):
            if app and app.name != name:
                raise InputError(f"{trace.source} names one workload as {app.name} and as {name}: write it one way")
        _check_units(trace, cluster)
        rows = np.bincount(trace.table[trace.table[:, 1] != UNSTATED, 0], minlength=len(trace.names)).tolist()
        steps = min(len(trace.times), round(sum(trace.spans) / trace.step_seconds))
        missing = {
            str(app.name): steps - count for app, count in zip(traced, rows, strict=True) if app and count < steps
        }
        pairs = zip(pairwise(trace.times), trace.spans, strict=False)
        gaps = [(before, after, end - at - span) for ((at, before), (end, after)), span in pairs if end - at > span]
        return cls(unknown, [str(app.name) for app in apps if not app.traced], missing, gaps)

    def notes(self) -> list[str]:
        notes = []
        if self.unknown:
            notes.append(f"Unknown workloads, which have no pod in the cluster, are left out: {listed(self.unknown)}.")
        if self.untraced:
            notes.append(f"With no rows, these keep their usage of today: {listed(self.untraced)}.")
        if self.missing_rows:
            counts = [f"{name} ({count})" for name, count in sorted(self.missing_rows.items(), key=lambda it: -it[1])]
            notes.append(f"Gaps in the rows of some workloads, in which their last usage holds: {listed(counts)}.")
        if self.gaps:
            spans = listed([f"{before} to {after}" for before, after, _ in self.gaps], 3)
            lost = format_duration(sum(seconds for _, _, seconds in self.gaps))
            notes.append(f"Gaps with no rows at all, of {lost} in all, are not counted: {spans}.")
        return notes


def _check_units(trace: Trace, cluster: Cluster) -> None:
    """A column of millicores or mebibytes with no suffix would be read as cores or bytes."""
    if not cluster.nodes:
        raise InputError("the cluster has no nodes")
    largest = [max(node.allocatable[index] for node in cluster.nodes.values()) for index in (0, 1)]
    cpu, memory = (int(np.median(used)) if len(used := column[column > 0]) else 0 for column in trace.table[:, 1:3].T)
    if cpu > largest[0]:
        raise InputError(
            f"a typical replica in {trace.source} uses {format_cpu(cpu)} cores, more than any node has: "
            "write millicores with their suffix, as in 412m"
        )
    if memory > largest[1] or 0 < memory < largest[1] * _LEAST_MEMORY_SHARE:
        raise InputError(
            f"a typical replica in {trace.source} uses {describe_memory(memory)} bytes of memory: "
            "write the usage of one replica with its suffix, as in 1310Mi"
        )
