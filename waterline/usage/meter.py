"""How every part learns of real use: the latest readings, figures about the past, and the pods that have left since.

meter = Meter(api, cluster, policy, state_namespace)
async with meter.open(writes=True):
    await meter.read_nodes()  # as often as the part likes, once `cluster` holds the nodes
"""

import asyncio
import contextlib
import itertools
from collections import deque
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING

from waterline.kube.client import Api
from waterline.ledger.entries import EMPTY
from waterline.lookback.profiles import SLOT_SECONDS
from waterline.lookback.recorder import Recorder
from waterline.model.cluster import Cluster
from waterline.model.pods import Pod
from waterline.policy import Policy
from waterline.units import NOTHING, Amount
from waterline.usage.archive import Archive, in_slices
from waterline.usage.estimator import Estimator, running_since
from waterline.usage.history import History
from waterline.usage.metrics_server import MetricsServer
from waterline.usage.queried import Queried
from waterline.usage.readings import Departure, Reading, Readings
from waterline.usage.reservations import use_in_reservations
from waterline.usage.wanted import raise_recent_highs, wanted_aggregates

if TYPE_CHECKING:
    from waterline.lookback.backfill import Backfill
    from waterline.usage.prometheus import Prometheus

# Longer than any reading's age and window together.
_DEPARTURE_SECONDS = 600.0
_MOST_DEPARTURES = 50_000
_RECENT_SECONDS = 180.0
# From the end of a pod that finishes by itself to the news of it.
_REPORTED_WITHIN_SECONDS = 3.0
# Readings further apart are not continuous, however rarely the policy has them fetched.
_LONGEST_GAP_SECONDS = 90.0
# One missed scrape is no break, even if the next comes a little late.
_GAP_IN_SCRAPES = 2.5
_SAMPLE_SECONDS = 55.0
_PODS_SAMPLED_A_SECOND = 500
# For another read of the pods. One that hangs lasts minutes, and no move may wait for that.
_LONGEST_WAIT_SECONDS = 15.0


class Meter:
    """When a source fails, or leaves a node or pod out, the last readings stay until they are older than `maxAge`."""

    def __init__(self, api: Api, cluster: Cluster, policy: Policy, state_namespace: str) -> None:
        self.wants_peaks = False  # even if the policy has consolidation off
        self.wants_recent_highs = False
        self._cluster = cluster
        self._policy = policy
        self._now = api.now
        self._metrics_server = MetricsServer(api)
        self._history = History()
        self._recorder = Recorder()
        self._archive = Archive(api, state_namespace, self._history, self._recorder)
        self._backfill: Backfill | None = None
        self._prometheus: Prometheus | None = None
        self._queried: Queried | None = None
        self._source_settings: object = None
        self._nodes: Mapping[str, Reading] = {}
        self._pods: Mapping[str, Reading] = {}
        self._containers: Mapping[str, Mapping[str, Amount]] = {}
        self._reserved: Mapping[str, Amount] = {}
        self._pods_read_at = self._sampled_at = 0.0
        self._reading_pods = asyncio.Lock()
        self._departures: deque[Departure] = deque(maxlen=_MOST_DEPARTURES)

    @contextlib.asynccontextmanager
    async def open(self, *, writes: bool, lasting: bool = True) -> AsyncIterator[None]:
        """Load the stored history. With `writes`, compete for its Lease, and save it now and then and at the end.

        A run that is not `lasting` takes the Lease only at its end, and only if it is free.
        """
        try:
            async with self._archive.kept(writes=writes, lasting=lasting):
                try:
                    yield
                finally:
                    self._recorder.close()
        finally:
            if self._prometheus is not None:
                await self._prometheus.aclose()

    @property
    def readings(self) -> Readings:
        """Its aggregates are brought up to date in place, by `read_nodes`."""
        figures = (self._queried or self._history).figures
        departures, profiles = tuple(self._departures), self._recorder.profiles
        return Readings(self._nodes, self._pods, departures, figures, self._containers, self._reserved, profiles)

    @property
    def history_problem(self) -> str | None:
        """Why the aggregates may leave out part of the stored past."""
        return None if self._queried else self._archive.problem

    @property
    def profiles_need_pods(self) -> bool:
        """Whether it is time to read the pods for `lookBack` alone. The larger the cluster, the more rarely."""
        pause = min(max(len(self._cluster.pods) / _PODS_SAMPLED_A_SECOND, _SAMPLE_SECONDS), SLOT_SECONDS * 0.8)
        return bool(self._policy.descheduling.look_back) and self._now() - self._sampled_at >= pause

    def use_policy(self, policy: Policy) -> None:
        """Takes effect at the next reading."""
        self._policy = policy

    async def read_nodes(self) -> None:
        latest = await (await self._source()).read_nodes()
        nodes = self._cluster.nodes
        held = self._left_out(self._nodes, latest).items()
        # A reading from before the node was created is of an earlier machine with its name.
        self._nodes = latest | {name: each for name, each in held if name in nodes and each.at >= nodes[name].created}
        if self._now() - self._pods_read_at > self._policy.usage.max_age:
            self._reserved = {}
        self._departures = deque(itertools.filterfalse(self._is_past, self._departures), _MOST_DEPARTURES)
        now, policy = self._now(), self._policy
        wanted = wanted_aggregates(policy, peaks=self.wants_peaks, recent_highs=self.wants_recent_highs)
        if self._queried is not None:
            await self._queried.refresh(wanted, now)
        else:
            await in_slices(self._history.record(self._nodes, nodes, now, policy.usage.max_age))
            await in_slices(self._history.refresh(wanted, now))
        raise_recent_highs((self._queried or self._history).figures, self._nodes, nodes, policy, self._now())
        self._recorder.advance(now)

    async def read_pods(self, *, containers: bool = False) -> None:
        """Use by container takes much memory, so it is kept only until a reading that does not ask for it."""
        async with self._turn_to_read_pods():
            source = await self._source()
            latest, self._containers = await source.read_containers() if containers else (await source.read_pods(), {})
        latest.update(self._left_out(self._pods, latest))
        self._pods, self._pods_read_at = latest, self._now()
        self._reserved = use_in_reservations(self._cluster, self.readings)
        if self.profiles_need_pods:
            await self._sample()

    def seconds_above(self, node: str, threshold: Amount) -> float:
        """For how long recent and continuous readings, stored ones included, show the node above `threshold`."""
        usage, reading = self._policy.usage, self._nodes[node]
        gap = min(_GAP_IN_SCRAPES * max(usage.interval, reading.window), _LONGEST_GAP_SECONDS)
        threshold = threshold.plus(self._reserved.get(node, NOTHING))
        return self._history.seconds_above(node, threshold, ending_after=self._now() - usage.max_age, longest_gap=gap)

    def note_departure(self, pod: Pod) -> None:
        now, reading = self._now(), self._pods.get(pod.key)
        use = reading.use if reading and reading.at >= max(pod.created, now - _RECENT_SECONDS) else None
        # A short-lived pod explains no lasting heat, and on a node that runs many the reading would never count.
        if pod.node and (use is not None or now - pod.created > _RECENT_SECONDS):
            # A reading that holds only part of a young pod does not fall by all of that pod's use.
            of_node = self._nodes.get(pod.node)
            whole = reading and of_node and of_node.covers(running_since(pod, reading))
            ran_until = (pod.told_to_stop or now - _REPORTED_WITHIN_SECONDS) if whole else 0.0
            self._departures.append(Departure(pod.uid, pod.node, use, now, ran_until))

    @contextlib.asynccontextmanager
    async def _turn_to_read_pods(self) -> AsyncIterator[None]:
        """One at a time: on the largest cluster, each read holds over 100 MiB while it lasts."""
        async with contextlib.AsyncExitStack() as turn:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                    await turn.enter_async_context(self._reading_pods)
            yield

    async def _sample(self) -> None:
        self._sampled_at = now = self._now()
        estimator = Estimator(self._cluster, self.readings, EMPTY, self._policy, now)
        await in_slices(self._recorder.record(self._cluster, estimator, now))
        if self._backfill is not None:
            await self._backfill.step(self._recorder, self._policy.descheduling.look_back, now)

    def _left_out(self, before: Mapping[str, Reading], latest: Mapping[str, Reading]) -> dict[str, Reading]:
        """The readings that still count and have no successor. metrics-server drops a node at one failed scrape."""
        oldest = self._now() - self._policy.usage.max_age
        return {key: before[key] for key in before.keys() - latest.keys() if before[key].at >= oldest}

    def _is_past(self, departure: Departure) -> bool:
        reading = self._nodes.get(departure.node)
        return (reading is not None and reading.covers(departure.at)) or self._now() - departure.at > _DEPARTURE_SECONDS

    async def _source(self) -> "MetricsServer | Prometheus":
        usage = self._policy.usage
        settings = usage.prometheus if usage.source == "prometheus" else None
        if settings != self._source_settings:
            old = self._prometheus
            if settings is None:
                self._prometheus = self._queried = self._backfill = None
            else:
                # Its HTTP client is slow to import, and most installs never need it.
                from waterline.lookback.backfill import Backfill
                from waterline.usage.prometheus import Prometheus

                self._prometheus = Prometheus(settings=settings, cluster=self._cluster, now=self._now)
                self._queried = Queried(self._prometheus.read_aggregates)
                self._backfill = Backfill(self._prometheus, self._cluster, self._now())
            self._source_settings = settings
            if old is not None:
                await old.aclose()
        return self._prometheus or self._metrics_server
