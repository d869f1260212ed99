"""Turns readings into profiles, and profiles into checkpoints and back. It does no I/O."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from waterline.lookback.profiles import CORES, SLOTS, SLOTS_IN_HOUR, Profiles, key_of, slot_of
from waterline.model.cluster import Cluster
from waterline.usage.estimator import Estimator

VERSION = 1

# So that a shard fits in a ConfigMap even with the longest names and nothing to compress.
_ROWS_PER_SHARD = 2000
_HOURS = SLOTS // SLOTS_IN_HOUR + 1


class Block(msgspec.Struct):
    """The stored form: for each key, `slots` little-endian half-precision numbers of cores."""

    first: Annotated[int, msgspec.Meta(ge=0, le=2**40)]
    slots: Annotated[int, msgspec.Meta(gt=0, le=SLOTS)]
    keys: list[str]
    cores: bytes

    def __post_init__(self) -> None:
        if len(self.cores) != len(self.keys) * self.slots * CORES.itemsize:
            raise ValueError("its figures do not match its keys")

    @classmethod
    def of(cls, profiles: Profiles) -> "Block | None":
        first = profiles.end - SLOTS + 1
        return cls(first, SLOTS, list(profiles.rows), profiles.cores.tobytes()) if profiles.rows else None

    def added_to(self, profiles: Profiles, most_slots: int = SLOTS) -> Profiles:
        cores = np.frombuffer(self.cores, CORES).reshape(-1, self.slots)
        return profiles.with_block(self.first, self.keys, cores[:, :most_slots])


class Recorder:
    def __init__(self) -> None:
        self.profiles = Profiles()
        self.unsaved_hours: set[int] = set()
        self._slot = 0
        self._samples: dict[str, tuple[float, int]] = {}  # of that slot, by key: the sum in millicores, and the count

    def record(self, cluster: Cluster, estimator: Estimator, now: float) -> Iterator[None]:
        """Takes one sample of everything. It yields now and then, so that the caller can let other work in."""
        self.advance(now)
        uses: dict[str, list[int]] = defaultdict(list)
        on_node: dict[str, tuple[int, list[str]]] = {}
        for node in list(cluster.nodes.values()):
            reading, keys, yielding = estimator.node_reading(node), [], 0
            for pod in cluster.pods_on[node.name]:
                if own := estimator.pod_reading(pod):
                    if not (key := key_of(pod, cluster)):
                        yielding += own.use.cpu_millis if estimator.is_preemptible(pod) else 0
                    elif not pod.terminating:
                        keys.append(key)
                        uses[key].append(own.use.cpu_millis)
            if reading:
                on_node[node.name] = reading.use.cpu_millis - yielding, keys
            yield
        means = {key: sum(each) / len(each) for key, each in uses.items()}
        # Without readings of pods, all of their use would be taken for their nodes' own.
        rests = {name: use - sum(map(means.__getitem__, keys)) for name, (use, keys) in on_node.items() if means}
        for key, millis in (means | rests).items():
            summed, count = self._samples.get(key, (0.0, 0))
            self._samples[key] = summed + millis, count + 1

    def advance(self, now: float) -> None:
        if slot_of(now) != self._slot:
            self.close()
            self._slot = slot_of(now)
            if self._slot < self.profiles.end:  # the clock was set back, and the table may no longer reach the present
                first = self._slot - SLOTS + 1
                self.profiles = Profiles().with_block(first, *self.profiles.block(first, SLOTS))

    def close(self) -> None:
        """Ends the present slot with the samples that it has."""
        if not self._samples:
            return
        cores = np.array([summed / count / 1000 for summed, count in self._samples.values()])
        if self._slot // SLOTS_IN_HOUR != self.profiles.end // SLOTS_IN_HOUR:
            self.profiles = self.profiles.pruned()
        self.add(self._slot, list(self._samples), cores[:, None])
        self._samples = {}

    def add(self, first: int, keys: Sequence[str], cores: NDArray[np.floating]) -> None:
        self.profiles = self.profiles.with_block(first, keys, cores)
        self.unsaved_hours.update(range(first // SLOTS_IN_HOUR, (first + cores.shape[1] - 1) // SLOTS_IN_HOUR + 1))

    def shards(self, hours: Set[int], now: float) -> Iterator[tuple[str, bytes]]:
        """By name. An hour's shards take the names of those from a day before, so their number is bounded."""
        profiles = self.profiles
        for hour in sorted(each for each in hours if each > now // 3600 - _HOURS):
            keys, cores = profiles.block(hour * SLOTS_IN_HOUR, SLOTS_IN_HOUR)
            for number, start in enumerate(range(0, len(keys), _ROWS_PER_SHARD)):
                part = slice(start, start + _ROWS_PER_SHARD)
                block = Block(hour * SLOTS_IN_HOUR, SLOTS_IN_HOUR, keys[part], cores[part].tobytes())
                yield f"hour{hour % _HOURS}-{number}", msgspec.msgpack.encode(block)

    def restore(self, content: bytes, now: float) -> Iterator[None]:
        """Takes from a shard what is missing here. Raises ValueError, having taken nothing, if it is damaged."""
        block = msgspec.msgpack.decode(content, type=Block)
        past = slot_of(now) + 1 - block.first
        if 0 < past < SLOTS + block.slots:
            self.profiles = block.added_to(self.profiles, past)
        yield
