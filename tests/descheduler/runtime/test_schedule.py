import asyncio
from datetime import datetime

import pytest

from descheduler.runtime.schedule import periodically, trigger_for
from waterline.policy.descheduling import Descheduling


def runs(schedule, after, count, zone="UTC"):
    trigger = trigger_for(Descheduling.model_validate({"schedule": schedule, "timeZone": zone}))
    found, previous, now = [], None, datetime.fromisoformat(f"{after}Z")
    for _ in range(count):
        previous = now = trigger.get_next_fire_time(previous, now)
        found.append(f"{now:%m-%d %H:%M}")
    return found


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("0 0 * * 0", ["03-07", "03-14", "03-21"]),  # Sunday is 0
        ("0 0 10 * 1", ["03-08", "03-10", "03-15"]),  # either day field is enough
        ("0 0 */10 * 1", ["03-08", "03-11", "03-15"]),  # also when one has a step
        ("0 0 ? * MON", ["03-08", "03-15", "03-22"]),
        ("@daily", ["03-02", "03-03", "03-04"]),
    ],
)
def test_the_fields_mean_what_they_do_in_a_cronjob(schedule, expected):
    assert runs(schedule, "2027-03-01T12:00", 3) == [f"{day} 00:00" for day in expected]


def test_a_schedule_follows_its_time_zone_into_summer_time():
    assert runs("0 9 * * *", "2027-03-27T00:00", 2, "Europe/Berlin") == ["03-27 08:00", "03-28 07:00"]


def test_a_time_that_a_clock_change_skips_or_repeats_comes_once():
    assert runs("30 2 * * *", "2027-03-27T12:00", 2, "Europe/Berlin") == ["03-28 01:00", "03-29 00:30"]
    assert runs("30 2 * * *", "2027-10-30T12:00", 2, "Europe/Berlin") == ["10-31 00:30", "11-01 01:30"]
    assert runs("30 2 * * *", "2027-10-31T01:10", 1, "Europe/Berlin") == ["11-01 01:30"]


def test_an_interval_comes_round_inside_the_event_loop():
    async def story():
        loops = asyncio.Queue()
        with periodically(Descheduling(interval="1s"), lambda: loops.put_nowait(asyncio.get_running_loop())):
            assert await asyncio.wait_for(loops.get(), 60) is asyncio.get_running_loop()

    asyncio.run(story())


@pytest.mark.parametrize("turns", range(6))
def test_stopping_just_as_a_plan_is_due_logs_nothing(turns, caplog):
    async def story():
        due = asyncio.Event()
        # So short that a plan is due, or on its way, at every turn of the loop.
        with periodically(Descheduling().model_copy(update={"interval": 1e-5}), due.set):
            for _ in range(3):
                due.clear()
                await asyncio.wait_for(due.wait(), 60)
            for _ in range(turns):
                await asyncio.sleep(0)
        for _ in range(10):
            await asyncio.sleep(0)

    with caplog.at_level("ERROR"):
        asyncio.run(story())
    assert not caplog.records
