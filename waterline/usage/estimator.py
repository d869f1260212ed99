"""What pods and nodes are expected to use. The extender and the planner share this one model.

Readings lag, and doubt is always settled on the side of doing less: `expected` errs high, so that no node is
overfilled, and `heat` errs low, so that no pod is evicted for load that has already gone.
"""

from collections import defaultdict
from collections.abc import Iterable

from waterline.ledger.entries import Ledger, Move, Phase
from waterline.model.cluster import Cluster
from waterline.model.nodes import Node
from waterline.model.opt_outs import refusal_to_leave
from waterline.model.pods import Pod
from waterline.model.workloads import replicas_of, top_owner
from waterline.policy import Policy
from waterline.policy.settings import has_preemptible_profile, largest_amplification
from waterline.units import NOTHING, Amount
from waterline.usage.aggregates import Aggregate
from waterline.usage.amplified import original_cpu_millis
from waterline.usage.preemptible import expected_cpu_millis, is_preemptible
from waterline.usage.readings import STAMP_SECONDS, Departure, Reading, Readings

# From this share of a node's CPU on, its pods get less than they would use.
_SATURATED_PERCENT = 94
# Pods outlive the ratio that they were given, so up to this one is believed whatever the policy says by now.
_BELIEVED_AMPLIFICATION = 10


def total(amounts: Iterable[Amount]) -> Amount:
    cpu_millis = memory_bytes = 0
    for amount in amounts:
        cpu_millis += amount.cpu_millis
        memory_bytes += amount.memory_bytes
    return Amount(cpu_millis, memory_bytes) if cpu_millis or memory_bytes else NOTHING


def _mean(uses: list[Amount]) -> Amount:
    summed = total(uses)
    return Amount(summed.cpu_millis // len(uses), summed.memory_bytes // len(uses))


def _cpu_in(own: Reading, of_node: Reading, since: float, until: float) -> int:
    """What a node's reading holds of the CPU of a pod that ran between these times."""
    if of_node.covers(since) and until >= of_node.at:
        return own.use.cpu_millis
    seconds = min(until, of_node.at) - max(since, of_node.at - of_node.window)
    return int(own.use.cpu_millis * seconds / of_node.window) if seconds > 0 else 0


def _part_in(own: Reading, of_node: Reading) -> Amount:
    """What a node's reading is sure to hold of a new pod's.

    metrics-server reads a fresh container over its life so far, which may be a small part of the node's window.
    """
    if own.at > of_node.at:
        return NOTHING
    return Amount(_cpu_in(own, of_node, own.at - own.window, of_node.at), own.use.memory_bytes)


class Estimator:
    """For one moment: it keeps what it has worked out about workloads, so make a new one for new readings."""

    def __init__(self, cluster: Cluster, readings: Readings, ledger: Ledger, policy: Policy, now: float) -> None:
        self._cluster = cluster
        self._readings = readings
        self._policy = policy
        self._now = now
        self._typical: dict[str, Amount | None] = {}
        self._saturated: dict[str, bool] = {}
        self._all_squeezed: set[str] = set()
        self._departures: dict[str, list[Departure]] = defaultdict(list)
        for departure in readings.departures:
            self._departures[departure.node].append(departure)
        self._moves_from: dict[str, list[Move]] = defaultdict(list)
        self._moves_to: dict[str, list[Move]] = defaultdict(list)
        self._replacements: dict[str, Amount] = {}
        self._moved_lately: dict[str, Amount] = {}  # by node: what it has gained by moves, less what it has lost
        for move in (*ledger.recent, *ledger.moves):
            self._note(move)

    def _note(self, move: Move) -> None:
        self._replacements[move.replacement_uid] = move.use
        if move.outcome is None and move.phase is not Phase.HELD:
            self._moves_to[move.destination].append(move)
        relieves = move.acted or (move.outcome is None and move.phase is not Phase.HELD)
        if relieves and move.landed != move.source:
            self._moves_from[move.source].append(move)
        # The history is kept by the minute, so it reaches up to a minute further back than its window.
        if move.acted > self._now - self._policy.descheduling.hot_node_cooldown - 120 and move.landed != move.source:
            moved = self._moved_lately
            moved[move.source] = moved.get(move.source, NOTHING).minus(move.relief)
            moved[move.landed] = moved.get(move.landed, NOTHING).plus(move.use)

    def node_reading(self, node: Node) -> Reading | None:
        """Returns what counts against the node's allocatable."""
        reading = self._readings.nodes.get(node.name)
        if reading is None or not all(node.allocatable) or not self._believes(reading, node):
            return None
        reserved = self._readings.reserved.get(node.name)
        return (
            Reading(reading.use.minus(reserved).at_least(NOTHING), reading.at, reading.window) if reserved else reading
        )

    def aggregate(self, node: Node, aggregate: Aggregate) -> Amount | None:
        """The system is taken to have used of its reservation what it uses now."""
        past, reserved = (
            self._readings.aggregates.get(aggregate, {}).get(node.name),
            self._readings.reserved.get(node.name),
        )
        return (
            past.minus(reserved).at_least(NOTHING) if past and reserved and aggregate.statistic != "deviation" else past
        )

    def pod_reading(self, pod: Pod) -> Reading | None:
        reading, node = self._readings.pods.get(pod.key), self._cluster.nodes.get(pod.node)
        # A reading from before the pod was created is of its namesake in a StatefulSet.
        if reading is None or node is None or reading.at < pod.created:
            return None
        return reading if self._believes(reading, node) else None

    def typical(self, pod: Pod) -> Amount | None:
        """The mean use of its workload's settled replicas. Those on saturated nodes do not lower the mean of CPU."""
        owner = top_owner(self._cluster, pod)
        if owner is None:
            return None
        if owner.uid not in self._typical:
            readings = ((each, self.pod_reading(each)) for each in replicas_of(self._cluster, owner.uid))
            uses = [(each.node, reading.use) for each, reading in readings if reading and settled(each, reading)]
            free = [use for node, use in uses if not self._is_saturated(node)]
            mean = _mean([use for _, use in uses]) if uses else None
            if mean and not free:
                self._all_squeezed.add(owner.uid)
            elif mean and len(free) < len(uses):
                mean = mean.at_least(Amount(_mean(free).cpu_millis, 0))
            self._typical[owner.uid] = mean
        return self._typical[owner.uid]

    def all_squeezed(self, pod: Pod) -> bool:
        """Whether every settled replica of the pod's workload is on a saturated node."""
        owner = top_owner(self._cluster, pod)
        return owner is not None and self.typical(pod) is not None and owner.uid in self._all_squeezed

    def _is_saturated(self, name: str) -> bool:
        if name not in self._saturated:
            node = self._cluster.nodes[name]
            reading = self.node_reading(node)
            used = reading.use.cpu_millis if reading else 0
            self._saturated[name] = used * 100 >= node.allocatable.cpu_millis * _SATURATED_PERCENT
        return self._saturated[name]

    def charge(self, pod: Pod) -> Amount:
        """What a pod that has not been measured is taken to use. Never its limits, by which every node looks full."""
        planned = self._replacements.get(pod.uid) or self.typical(pod)
        if planned is not None:
            return planned
        factors, defaults = self._policy.usage.request_factors, self._policy.admission.default_requests
        cpu_millis, memory_bytes = self._original_request(pod), pod.spec.requests.memory_bytes
        original = expected_cpu_millis(pod) if self.is_preemptible(pod) else 0
        return Amount(
            original or (round(cpu_millis * factors.cpu / 100) if cpu_millis else defaults.cpu_millis or 0),
            round(memory_bytes * factors.memory / 100) if memory_bytes else defaults.memory_bytes or 0,
        )

    def _original_request(self, pod: Pod) -> int:
        """It is bounded, since anyone can write the annotation, and no quota counts what that claims."""
        request, original = pod.spec.requests.cpu_millis, original_cpu_millis(pod)
        if original == request:
            return request
        ratio = max(largest_amplification(self._policy.admission), _BELIEVED_AMPLIFICATION)
        return min(original, round((request + len(pod.spec.containers)) * ratio))

    def present_use(self, pod: Pod) -> Amount:
        """Its part of its node's expected use. A pod that was never measured has one only while it is new."""
        if reading := self.pod_reading(pod):
            return reading.use
        new = pod.ready_since is None or self._now - pod.ready_since < self._policy.usage.max_age
        return self.charge(pod) if new else NOTHING

    def is_preemptible(self, pod: Pod) -> bool:
        return is_preemptible(pod, self._cluster, self._policy.admission)

    def yielding(self, node: Node) -> Amount:
        """The part of a node's expected use that gives way to other pods: the CPU of its preemptible ones.

        Memory cannot be squeezed until they have gone, so it is not counted.
        """
        reading = self.node_reading(node) if has_preemptible_profile(self._policy.admission) else None
        if reading is None:
            return NOTHING
        cpu_millis = 0
        for pod in self._cluster.pods_on[node.name]:
            if self.is_preemptible(pod) and not refusal_to_leave(pod.annotations):
                cpu_millis += self._cpu_in_expected(pod, reading)
        return Amount(cpu_millis, 0)

    def _cpu_in_expected(self, pod: Pod, of_node: Reading) -> int:
        own = self.pod_reading(pod)
        if pod.terminating:
            return _cpu_in(own, of_node, running_since(pod, own), max(own.at, pod.told_to_stop)) if own else 0
        used = own.use.cpu_millis if own else 0
        return used if settled(pod, of_node) else max(used, self.charge(pod).cpu_millis)

    def expected(self, node: Node) -> Amount | None:
        """For placing pods: as `expected_now`, but from the figure that scheduling judges by, if that is higher."""
        aggregate = self._policy.scheduling.judge_by.aggregate
        return self._expected(node, (self.aggregate(node, aggregate) if aggregate else None) or NOTHING)

    def expected_now(self, node: Node) -> Amount | None:
        """The node's reading, plus what it lacks of new pods and of moves to it, less pods that have left since."""
        return self._expected(node, NOTHING)

    def recent_high(self, node: Node) -> Amount | None:
        aggregate = self._policy.descheduling.recent_high
        return self.aggregate(node, aggregate) if aggregate else None

    def at_recent_high(self, node: Node) -> Amount:
        """What the node would use if its load of the last minutes came back, with the moves made since."""
        high = self.recent_high(node) or NOTHING
        coming = (move.use for move in self._moves_to.get(node.name, ()) if not (move.acted and move.landed))
        return high.plus(self._moved_lately.get(node.name, NOTHING)).plus(total(coming))

    def _expected(self, node: Node, least: Amount) -> Amount | None:
        reading = self.node_reading(node)
        if reading is None:
            return None
        use = reading.use
        if departures := self._departures.get(node.name):
            use = use.minus(total(d.use for d in departures if d.use and d.ran_until >= reading.at + STAMP_SECONDS))
        return use.at_least(least).plus(self.unmeasured(node, reading))

    def unmeasured(self, node: Node, reading: Reading) -> Amount:
        start = reading.at - reading.window
        new = self._cluster.pods_not_ready_by(node.name, start)
        lacking = [self._lacking(pod, reading) for pod in new if not pod.terminating]
        lacking += [move.use for move in self._moves_to.get(node.name, ()) if not self._has_landed(move)]
        return total(lacking)

    def is_settling(self, move: Move) -> bool:
        """Whether the replacement is charged on top of a reading that may hold part of it."""
        pod = self._cluster.pods.get(move.replacement_uid)
        node = self._cluster.nodes.get(pod.node) if pod else None
        reading = self.node_reading(node) if node else None
        return pod is not None and pod.serving and reading is not None and not settled(pod, reading)

    def after_evictions(self, node: Node) -> Amount | None:
        """The node's reading, less what it still holds of pods that were evicted from it."""
        reading = self.node_reading(node)
        if reading is None:
            return None
        made = [move for move in self._moves_from.get(node.name, ()) if move.acted]
        lingering = total(move.relief for move in made if self._may_be_in(move, reading))
        if not any(lingering):
            return reading.use
        # A later reading has already lost some of what moved, which must not be taken off twice.
        foreseen = max(made, key=lambda move: move.acted).source_after
        return reading.use.minus(lingering).at_least(Amount(*map(min, reading.use, foreseen)))

    def heat(self, node: Node) -> Amount | None:
        """The node's reading, less the pods that have left it or are about to. None if that cannot be told."""
        reading, heat = self.node_reading(node), self.after_evictions(node)
        if reading is None or heat is None:
            return None
        moves = self._moves_from.get(node.name, ())
        heat = heat.minus(total(move.relief for move in moves if not move.acted))
        moved = {move.pod_uid for move in moves}
        going = [self.pod_reading(p) for p in self._cluster.pods_on[node.name] if p.terminating and p.uid not in moved]
        gone = [d for d in self._departures.get(node.name, ()) if not reading.covers(d.at) and d.pod_uid not in moved]
        if any(each.use is None for each in gone):
            return None
        return heat.minus(total(each.use for each in (*going, *gone) if each and each.use)).at_least(NOTHING)

    def _believes(self, reading: Reading, node: Node) -> bool:
        """The usual reading, from the recent past and within the node's size, is let through without more ado."""
        use, size, max_age = reading.use, node.allocatable, self._policy.usage.max_age
        usual = 0 <= self._now - reading.at <= max_age and 0 <= use[0] <= size[0] and 0 <= use[1] <= size[1]
        return usual or reading.believable(node, self._now, max_age)

    def _lacking(self, pod: Pod, node_reading: Reading) -> Amount:
        own = self.pod_reading(pod)
        if own is None:
            return self.charge(pod)
        return self.charge(pod).at_least(own.use).minus(_part_in(own, node_reading))

    def _has_landed(self, move: Move) -> bool:
        replacement = self._cluster.pods.get(move.replacement_uid)
        return replacement is not None and bool(replacement.node)

    def _may_be_in(self, move: Move, reading: Reading) -> bool:
        if move.pod_uid in self._cluster.pods:
            return True
        gone = move.gone or move.acted + move.grace_seconds
        # Kubelets serve cached figures, so a reading can be older than its timestamp says.
        return not reading.covers(gone + max(reading.window, self._policy.usage.interval))


def running_since(pod: Pod, own: Reading) -> float:
    """At the latest. A pod that is going may no longer be Ready, and any pod may have waited long to start."""
    return min(own.at - own.window, pod.ready_since or own.at)


def settled(pod: Pod, reading: Reading) -> bool:
    return pod.ready_since is not None and not pod.terminating and reading.covers(pod.ready_since)
