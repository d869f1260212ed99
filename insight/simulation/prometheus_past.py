"""A trace of the cluster's own past, from cAdvisor's series in Prometheus. It needs no kube-state-metrics."""

import contextlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from insight.simulation.trace import MOST_BYTES, MOST_MILLIS, UNSTATED, Name, Trace, TraceBuilder
from waterline.errors import WaterlineError
from waterline.model.cluster import Cluster
from waterline.policy.prometheus import PrometheusSettings
from waterline.units import format_time
from waterline.usage.prometheus.client import Client
from waterline.usage.prometheus.past import Lineage, stepped_queries, steps_at_a_time

_STEP_SECONDS = 300
_STEPS_IN_DAY = 288
# A workload that has no series for longer was scaled to zero. Until then its scrapes may have failed.
_LONGEST_GAP_STEPS = 3
_WITH_HASHES = ("Deployment/", "Rollout/")

_Uses = dict[Name, dict[str, float]]  # by workload, then by pod


@dataclass
class _Seen:
    """What the earlier steps have shown of a workload."""

    pods: set[str] = field(default_factory=set)
    revision: int = 1
    absent_steps: int = 0


async def query_trace(
    settings: PrometheusSettings, cluster: Cluster, seconds: float, now: float, progress: Callable[[str], None]
) -> Trace:
    last = int(now // _STEP_SECONDS)
    first, chunk = last - int(seconds // _STEP_SECONDS) + 1, min(steps_at_a_time(cluster), _STEPS_IN_DAY)
    queries, lineage, rows = stepped_queries(settings, _STEP_SECONDS), Lineage(cluster), _Rows()
    cores_in_all = cores_of_others = 0.0
    async with contextlib.aclosing(Client(settings)) as client:
        for start in range(first, last + 1, chunk):
            progress(f"Reading the past from Prometheus: {100 * (start - first) // (last + 1 - first)}%")
            end = min(start + chunk - 1, last)
            cpu, memory = (defaultdict[int, _Uses](lambda: defaultdict(dict)) for _ in range(2))
            # One step more shows which pods were about to end.
            for query, uses, until, most in (
                (queries.cpu, cpu, min(end + 1, last), MOST_MILLIS / 1000),
                (queries.memory, memory, end, MOST_BYTES),
            ):
                reply = await client.query_range(query, start * _STEP_SECONDS, until * _STEP_SECONDS, _STEP_SECONDS)
                for pod in lineage.traced(reply):
                    for at, value in (point for point in pod.points if point[1] <= most):
                        uses[round(at / _STEP_SECONDS)][Name(pod.namespace, pod.workload)][pod.pod] = value
            for step in range(start, end + 1):
                for name, pods in cpu[step].items():
                    cores_in_all += sum(pods.values())
                    cores_of_others += 0 if name.workload else sum(pods.values())
                rows.add(step, cpu[step], memory[step], cpu.get(step + 1))
    if not rows.builder:
        raise WaterlineError(
            f"Prometheus at {settings.url} has no usage of this cluster's workloads "
            f"since {format_time(now - seconds)}: "
            "check that it scrapes the kubelets' cAdvisor, and usage.prometheus.matchers"
        )
    notes = ["Pods start where they are today, since their past nodes are not known."]
    if (began := rows.first_step * _STEP_SECONDS) > (first + 1) * _STEP_SECONDS:
        notes.append(f"Prometheus has nothing from before {format_time(began)}.")
    if (share := round(100 * cores_of_others / (cores_in_all or 1))) > 0:
        notes.append(
            f"{share}% of the pods' CPU was of Jobs, bare pods or workloads that are gone, and is not replayed."
        )
    return rows.builder.build(f"Prometheus at {settings.url}", tuple(notes))


class _Rows:
    def __init__(self) -> None:
        self.builder = TraceBuilder()
        self.first_step = 0
        self._seen: dict[Name, _Seen] = {}
        self._times: list[int] = []

    def add(self, step: int, cpu: _Uses, memory: _Uses, following: _Uses | None) -> None:
        if not any(name.workload for name in cpu):
            return
        builder, self.first_step = self.builder, self.first_step or step
        time = builder.time(step * _STEP_SECONDS, format_time(step * _STEP_SECONDS))
        for name in cpu.keys() - self._seen.keys():
            if name.workload:
                self._seen[name] = _Seen()
                if len(self._times) > _LONGEST_GAP_STEPS:  # it did not run yet
                    for earlier in self._times:
                        builder.add(earlier, builder.name(name), 0, 0, 0, UNSTATED)
        self._times.append(time)
        for name, seen in self._seen.items():
            pods, sizes = cpu.get(name), memory.get(name)
            seen.absent_steps = 0 if pods else seen.absent_steps + 1
            if pods:
                replicas = _follow(seen, name, set(pods), set((following or {}).get(name, pods)))
                size = round(sum(sizes.values()) / len(sizes)) if sizes else UNSTATED
                millis = round(1000 * sum(pods.values()) / replicas)
                builder.add(time, builder.name(name), millis, size, replicas, seen.revision)
            elif seen.absent_steps > _LONGEST_GAP_STEPS:
                builder.add(time, builder.name(name), 0, 0, 0, UNSTATED)


def _follow(seen: _Seen, name: Name, pods: set[str], following: set[str]) -> int:
    """Returns the number of replicas. A pod and its replacement both have a series for one step, and count once."""
    before, seen.pods = seen.pods, pods
    if not before:
        return len(pods)
    if name.workload.startswith(_WITH_HASHES) and _replica_sets(pods) - _replica_sets(before):
        seen.revision += 1
    return len(pods) - min(len(pods - before), len(before & pods - following))


def _replica_sets(pods: set[str]) -> set[str]:
    return {pod.rpartition("-")[0] for pod in pods}
