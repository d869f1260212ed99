"""What pods and nodes really use, and what a scrape of them reads. No I/O: the time is passed in.

CPU is averaged between two scrapes and memory is read at the second, so nothing has a reading before it has been
scraped twice. A node uses what its running pods use, plus its background.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from sandbox.nodes.pods import Pod


class Use(NamedTuple):
    """An amount of each resource; None leaves that resource as it would otherwise be."""

    cpu_millis: int | None = None
    memory_bytes: int | None = None

    def over(self, other: "Use") -> "Use":
        return Use(*(theirs if ours is None else ours for ours, theirs in zip(self, other, strict=True)))


class WarmUp(NamedTuple):
    cpu_millis: int  # on top of the pod's use, from its start
    after_ready_ns: int


class Role(NamedTuple):
    holder: str  # a pod's name, or empty while no replica is Ready
    cpu_millis: int  # on top of the holder's use


class Reading(NamedTuple):
    cpu_nanos: int
    memory_bytes: int


@dataclass(frozen=True)
class Scrape:
    at_ns: int = 0
    window_ns: int = 0
    nodes: dict[str, Reading] = field(default_factory=dict)
    pods: dict[str, Reading] = field(default_factory=dict)  # by UID


@dataclass(slots=True)
class _Meter:
    cpu_millis: int = 0
    memory_bytes: int = 0
    since_ns: int = 0
    burnt: int = 0  # millicore-nanoseconds since the last scrape
    scraped: bool = False
    started_ns: int = 0

    def add(self, cpu_millis: int, memory_bytes: int, now_ns: int) -> None:
        self.burnt += self.cpu_millis * (now_ns - self.since_ns)
        self.since_ns = now_ns
        self.cpu_millis += cpu_millis
        self.memory_bytes += memory_bytes

    def read(self, now_ns: int, window_ns: int) -> Reading | None:
        self.add(0, 0, now_ns)
        reading = Reading(self.burnt * 1_000_000 // window_ns, self.memory_bytes) if self.scraped else None
        self.burnt, self.scraped = 0, True
        return reading


class Meters:
    def __init__(self) -> None:
        self.changed_ns = 0
        self._scraped_ns = 0
        self._nodes: defaultdict[str, _Meter] = defaultdict(_Meter)
        self._pods: dict[str, tuple[Pod, _Meter]] = {}
        self._backgrounds: dict[str, Use] = {}
        self._overrides: dict[tuple[str, str], Use] = {}
        self._warm_ups: dict[tuple[str, str], WarmUp] = {}
        self._warming: dict[str, WarmUp] = {}  # by UID
        self._warm_at_ns: dict[str, int] = {}
        self.roles: dict[tuple[str, str], Role] = {}  # by namespace and app

    def node_added(self, node: str, now_ns: int) -> None:
        self._charge(node, 0, 0, now_ns)
        self._nodes[node].scraped = False

    def pod_changed(self, old: Pod | None, new: Pod | None, now_ns: int) -> None:
        if new and new.node and new.phase == "Running":
            self._track_warm_up(new, now_ns)
            self._meter(new, now_ns)
        elif old and old.uid in self._pods:
            _, meter = self._pods.pop(old.uid)
            self._charge(old.node, -meter.cpu_millis, -meter.memory_bytes, now_ns)
        if (pod := new or old) and (pod.namespace, pod.app) in self.roles:
            self._elect(pod.namespace, pod.app, now_ns)

    def set_warm_up(self, namespace: str, app: str, warm_up: WarmUp) -> None:
        self._warm_ups[namespace, app] = warm_up

    def set_role(self, namespace: str, app: str, role: Role, now_ns: int) -> None:
        self.roles[namespace, app] = role
        self._elect(namespace, app, now_ns)

    def set_background(self, node: str, use: Use, now_ns: int) -> None:
        old = self._backgrounds.get(node, Use())
        new = self._backgrounds[node] = use.over(old)
        cpu_millis, memory_bytes = ((after or 0) - (before or 0) for after, before in zip(new, old, strict=True))
        self._charge(node, cpu_millis, memory_bytes, now_ns)

    def set_use(self, namespace: str, name: str, use: Use, now_ns: int) -> None:
        self._overrides[namespace, name] = use.over(self._overrides.get((namespace, name), Use()))
        for pod, _ in list(self._pods.values()):
            if pod.namespace == namespace and name in (pod.name, pod.app):
                self._meter(pod, now_ns)

    def demand_millis(self) -> dict[str, int]:
        """The CPU that each node is asked for at this moment, whatever its readings say."""
        return {node: meter.cpu_millis for node, meter in self._nodes.items()}

    def scrape(self, now_ns: int) -> Scrape:
        window_ns = max(now_ns - self._scraped_ns, 1)
        self._scraped_ns = now_ns
        self._end_warm_ups(now_ns)
        nodes = {node: reading for node, meter in self._nodes.items() if (reading := meter.read(now_ns, window_ns))}
        # Scrapes may share a timestamp, which is in whole seconds. A pod has a reading only if it is in all of them.
        start_ns = now_ns - now_ns % 10**9 - window_ns
        pods = {
            uid: reading
            for uid, (_, meter) in self._pods.items()
            if (reading := meter.read(now_ns, window_ns)) and meter.started_ns <= start_ns
        }
        return Scrape(now_ns, window_ns, nodes, pods)

    def _track_warm_up(self, pod: Pod, now_ns: int) -> None:
        if pod.uid not in self._pods and (warm_up := self._warm_ups.get((pod.namespace, pod.app))):
            self._warming[pod.uid] = warm_up
        if pod.ready and pod.uid in self._warming:
            self._warm_at_ns.setdefault(pod.uid, now_ns + self._warming[pod.uid].after_ready_ns)

    def _end_warm_ups(self, now_ns: int) -> None:
        for uid in [uid for uid, at_ns in self._warm_at_ns.items() if at_ns <= now_ns]:
            del self._warm_at_ns[uid], self._warming[uid]
            if uid in self._pods:
                self._meter(self._pods[uid][0], now_ns)

    def _elect(self, namespace: str, app: str, now_ns: int) -> None:
        """Leave the role with its holder while that is Ready, or else pass it to the longest-running Ready replica."""
        replicas = [pod for pod, _ in self._pods.values() if (pod.namespace, pod.app) == (namespace, app)]
        fit = [pod.name for pod in replicas if pod.ready and not pod.terminating]
        role = self.roles[namespace, app]
        if role.holder not in fit:
            self.roles[namespace, app] = role._replace(holder=next(iter(fit), ""))
        for pod in replicas:
            self._meter(pod, now_ns)

    def _meter(self, pod: Pod, now_ns: int) -> None:
        meter = self._pods[pod.uid][1] if pod.uid in self._pods else _Meter(started_ns=now_ns)
        self._pods[pod.uid] = (pod, meter)
        use = self._use_of(pod)
        change = ((use.cpu_millis or 0) - meter.cpu_millis, (use.memory_bytes or 0) - meter.memory_bytes)
        meter.add(*change, now_ns)
        self._charge(pod.node, *change, now_ns)

    def _use_of(self, pod: Pod) -> Use:
        running = pod.containers + pod.sidecars
        use = Use(sum(c.cpu_millis for c in running), sum(c.memory_bytes for c in running))
        use = Use(pod.cpu_millis, pod.memory_bytes).over(use)
        for name in (pod.app, pod.name):
            use = self._overrides.get((pod.namespace, name), Use()).over(use)
        extra = self._warming[pod.uid].cpu_millis if pod.uid in self._warming else 0
        if (role := self.roles.get((pod.namespace, pod.app))) and role.holder == pod.name:
            extra += role.cpu_millis
        return Use((use.cpu_millis or 0) + extra, use.memory_bytes)

    def _charge(self, node: str, cpu_millis: int, memory_bytes: int, now_ns: int) -> None:
        self._nodes[node].add(cpu_millis, memory_bytes, now_ns)
        self.changed_ns = now_ns
