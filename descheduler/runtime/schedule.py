"""When periodic plans are due. APScheduler keeps the time, but its own reading of cron text is not a CronJob's."""

import contextlib
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.interval import IntervalTrigger
from cronsim import CronSim

from waterline.policy.descheduling import Descheduling


def next_run(schedule: str, zone: tzinfo, after: datetime) -> datetime | None:
    minute, hour, day, month, weekday = schedule.split()
    expression = " ".join([minute, hour, _day_field(day, "1-31"), month, _day_field(weekday, "0-6")])
    runs = (run.astimezone(UTC) for run in CronSim(expression, after.astimezone(zone)))
    return next((run for run in runs if run > after), None)


def _day_field(field: str, every: str) -> str:
    """Either day field is enough, unless one is a star. To cronsim `*/2` is a star too; to Kubernetes it is not."""
    return "*" if {"*", "*/1"} & set(field.split(",")) else field.replace("*", every)


class _Cron(BaseTrigger):  # type: ignore[misc]
    def __init__(self, schedule: str, zone: tzinfo) -> None:
        self._schedule = schedule
        self._zone = zone

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        return next_run(self._schedule, self._zone, max(previous_fire_time or now, now))


def trigger_for(rules: Descheduling) -> BaseTrigger:
    if rules.schedule:
        return _Cron(rules.schedule, ZoneInfo(rules.time_zone))
    return IntervalTrigger(seconds=rules.interval, timezone=UTC)


@contextlib.contextmanager
def periodically(rules: Descheduling, on_due: Callable[[], None]) -> Iterator[Callable[[Descheduling], None]]:
    """Calls `on_due` for the length of the block. It yields a function that switches to other rules."""
    # This executor calls it at once, on the event loop. The default one's task logs an error if it is cancelled.
    scheduler = AsyncIOScheduler(timezone=UTC, executors={"default": DebugExecutor()})
    # By default a run that is a second late is dropped.
    scheduled = scheduler.add_job(on_due, trigger_for(rules), misfire_grace_time=None, coalesce=True)
    scheduler.start()
    try:
        yield lambda changed: scheduled.reschedule(trigger_for(changed))
    finally:
        scheduler.shutdown(wait=False)
