"""The policy's `usage` section: where readings come from, and what a pod without one is charged."""

from collections.abc import Iterator
from typing import Annotated, Literal, get_args

from waterline.policy.durations import Period
from waterline.policy.numeric import Percentage
from waterline.policy.prometheus import PrometheusSettings
from waterline.policy.section import Conflict, Section, key
from waterline.policy.values import one_of
from waterline.units import format_duration

Source = Literal["metrics-server", "prometheus"]


class RequestFactors(Section):
    cpu: Percentage = key(100, "Share of its CPU request that an unmeasured pod is charged.")
    memory: Percentage = key(100, "Share of its memory request that an unmeasured pod is charged.")


class Usage(Section):
    source: Annotated[Source, one_of(*get_args(Source))] = key(
        "metrics-server", "Where readings of real usage come from."
    )
    interval: Period = key("15s", "How often readings are fetched.")
    max_age: Period = key("3m", "A reading older than this counts as missing. It may not be shorter than interval.")
    request_factors: RequestFactors = key({}, "How much of its request a pod with no measurements is charged.")
    prometheus: PrometheusSettings = key({}, "How to reach and query Prometheus, when it is the source.")

    def conflicts(self) -> Iterator[Conflict]:
        if self.source == "prometheus" and self.prometheus.url is None:
            yield Conflict(
                (("source",), ("prometheus", "url")),
                "the source prometheus needs an address",
                "set usage.prometheus.url",
            )
        if self.max_age < self.interval:
            yield Conflict(
                (("maxAge",), ("interval",)),
                f"readings would expire (maxAge {format_duration(self.max_age)}) "
                f"before the next are fetched (interval {format_duration(self.interval)})",
                "raise maxAge, or shorten interval",
            )
