"""The policy's `descheduling` section: when a node is hot, and how fast pods are moved off it."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, get_args

from pydantic import SerializerFunctionWrapHandler, model_serializer

from waterline.policy.cron import OptionalSchedule
from waterline.policy.durations import Duration, Period
from waterline.policy.judging import JudgeBy
from waterline.policy.numeric import Count, OptionalPriority, Threshold
from waterline.policy.object_names import Kinds, Names, VolumePatterns
from waterline.policy.section import Conflict, Section, key
from waterline.policy.selectors import LabelSelectors
from waterline.policy.values import SECTIONS, Flag, one_of
from waterline.policy.windows import Window
from waterline.policy.zones import TimeZone
from waterline.usage.aggregates import LONGEST_WINDOW, Aggregate

SingleReplicas = Literal["keep", "surge", "evict"]

# Failures are counted among the ended moves that the ledger keeps.
_MOST_BREAKER_FAILURES = 100
_LONGEST_COOLDOWN_SECONDS = 3600
_SHORTEST_LOOK_BACK_SECONDS = 3600


class HotThresholds(Section):
    cpu: Threshold = key(80, "A node whose CPU usage is above this is hot. Must be above the line.")
    memory: Threshold = key(92, "A node whose memory usage is above this is hot. Must be above the line.")


class Limits(Section):
    concurrent: Count = key(10, "Most moves under way in the cluster.")
    concurrent_per_node: Count = key(2, "Most moves under way off one node.")
    concurrent_per_namespace: Count = key(10, "Most moves under way in one namespace.")
    per_hour: Count = key(60, "Most moves started in an hour.")


class Protect(Section):
    max_priority: OptionalPriority = key(None, "A pod of higher priority is never moved, nor is a system-critical one.")
    jobs: Flag = key(True, "Keep the pods of Jobs.")
    run_to_completion: Flag = key(True, "Keep other pods whose restartPolicy is Never or OnFailure.")
    groups: Flag = key(True, "Keep pods that restart as a group, such as a LeaderWorkerSet's or a gang's.")
    claims: Flag = key(True, "Keep pods that mount a PersistentVolumeClaim.")
    movable_storage_classes: Names = key([], "Storage classes whose claims do not keep a pod.")
    label_selectors: LabelSelectors = key([], "Keep pods that match any of these label selectors.")
    owner_kinds: Kinds = key([], "Keep pods that have an owner of one of these kinds, directly or further up.")
    rolling: Flag = key(True, "Keep workloads that are in mid-rollout even while all their replicas are Ready.")
    local_data: Flag = key(True, "Keep pods that have a hostPath, or an emptyDir that may hold data.")
    scratch_volumes: Flag = key(False, "Count an emptyDir as data even if its mounts show it to be scratch space.")
    disposable_volumes: VolumePatterns = key([], "Volumes that hold no local data, besides those of service meshes.")
    mesh_volumes: Flag = key(False, "Count the emptyDirs that service meshes inject as local data.")


class BackOff(Section):
    first: Period = key("10m", "The wait after one failure. It doubles with each that follows.")
    longest: Period = key("6h", "The longest wait.")

    def conflicts(self) -> Iterator[Conflict]:
        if self.longest < self.first:
            yield Conflict((("longest",), ("first",)), "longest is shorter than first", "raise longest, or lower first")


class Breaker(Section):
    failures: Count = key(3, "Workloads whose moves fail in a row, within an hour, to open it. At most 100.")
    open_for: Period = key("15m", "How long no move starts. Then it closes by itself.")

    def conflicts(self) -> Iterator[Conflict]:
        if self.failures > _MOST_BREAKER_FAILURES:
            yield Conflict((("failures",),), "so many are not remembered", f"write {_MOST_BREAKER_FAILURES} or fewer")


class Descheduling(Section):
    thresholds: HotThresholds = key({}, "When a node is hot, in percent of its allocatable.")
    judge_by: JudgeBy = key({}, "A node is hot only if this figure is above the threshold too.")
    sustain: Duration = key("2m", "How long a node must stay hot. 0s acts on one reading.")
    look_back: Duration = key(
        "24h", "The past by which a move for CPU must be worth an eviction, from 1h to 24h. 0s reacts to the present."
    )
    hot_node_cooldown: Duration = key(
        "10m", "For how long a node that was hot is judged, as a destination, by that load. At most 1h; 0s is off."
    )
    interval: Period = key("5m", "Time between periodic runs. Give this or schedule.")
    schedule: OptionalSchedule = key(None, "When periodic runs start. Give this or interval.")
    time_zone: TimeZone = key("UTC", "The IANA time zone in which schedule and windows are read.")
    min_pod_age: Duration = key("5m", "A younger pod is not moved, and a replacement must stay Ready for this long.")
    replacement_timeout: Period = key("5m", "How long a move waits for the replacement pod to be Ready.")
    single_replicas: Annotated[SingleReplicas, one_of(*get_args(SingleReplicas))] = key(
        "keep",
        "A workload's only replica: keep it, surge (start the new pod first), or evict it and take the downtime.",
    )
    limits: Limits = key({}, "Caps on the number of moves.")
    protect: Protect = key({}, "Which pods stay where they are.")
    windows: Annotated[tuple[Window, ...], SECTIONS] = key([], "When pods may be evicted. With none, at any time.")
    back_off: BackOff = key({}, "How long a workload is left alone after a failed move.")
    breaker: Breaker = key({}, "The circuit breaker, which stops all moves after several have failed.")

    @property
    def recent_high(self) -> Aggregate | None:
        """The figure that tells a node that has cooled from one whose load has only dipped."""
        return Aggregate("max", self.hot_node_cooldown) if self.hot_node_cooldown else None

    def conflicts(self) -> Iterator[Conflict]:
        if self.look_back and not _SHORTEST_LOOK_BACK_SECONDS <= self.look_back <= LONGEST_WINDOW:
            yield Conflict((("lookBack",),), "it is out of range", "write a duration from 1h to 24h, or 0s")
        if self.hot_node_cooldown > _LONGEST_COOLDOWN_SECONDS:
            yield Conflict((("hotNodeCooldown",),), "it is longer than 1h", "for more, use scheduling.judgeBy")
        if self.schedule and "interval" in self.model_fields_set:
            yield Conflict((("schedule",), ("interval",)), "schedule and interval are both given", "remove one of them")

    @model_serializer(mode="wrap", when_used="json")
    def _omit_unused_interval(self, serialize: SerializerFunctionWrapHandler) -> Any:
        """A printed policy must load again."""
        written = serialize(self)
        if self.schedule:
            written.pop("interval", None)
        return written
