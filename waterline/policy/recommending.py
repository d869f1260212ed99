"""The policy's `recommendations` section: how requests are worked out from past use."""

import math
from collections.abc import Iterator

from waterline.policy.durations import Period
from waterline.policy.numeric import Count, Percentage
from waterline.policy.section import Conflict, Section, key
from waterline.policy.values import Flag

DAY_SECONDS = 86400
_MOST_DAYS = 30


class CpuRule(Section):
    percentile: Percentage = key(95, "The percentile of all replicas' CPU readings.")
    margin: Percentage = key(15, "What is added to it.")


class MemoryRule(Section):
    percentile: Percentage = key(100, "The percentile of the daily peaks of memory.")
    margin: Percentage = key(15, "What is added to it.")


class Recommendations(Section):
    collect: Flag = key(False, "Whether the descheduler keeps each workload's history and publishes recommendations.")
    window: Period = key("8d", "How far back usage counts, in whole UTC days besides today. At most 30d.")
    cpu: CpuRule = key({}, "How a CPU request follows from usage.")
    memory: MemoryRule = key({}, "How a memory request follows from usage.")
    min_hours: Count = key(24, "Nothing is recommended unless so many different hours have a reading.")
    min_readings: Count = key(100, "Nothing is recommended on fewer readings, counting those of every replica.")

    @property
    def days(self) -> int:
        return math.ceil(self.window / DAY_SECONDS)

    def conflicts(self) -> Iterator[Conflict]:
        if self.days > _MOST_DAYS:
            yield Conflict((("window",),), f"at most {_MOST_DAYS} days are kept", "shorten window")
        if self.min_hours > self.days * 24:
            yield Conflict(
                (("minHours",), ("window",)),
                f"a window of {self.days * 24} hours is too short for {self.min_hours} hours of readings",
                "lower minHours, or lengthen window",
            )
