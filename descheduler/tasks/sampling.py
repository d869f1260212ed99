"""Samples the pods' usage for `lookBack`. A standby does too, so that it knows the last hour when its turn comes."""

from descheduler.sources.usage import Usage
from descheduler.tasks.task import Task

_CHECK_SECONDS = 10.0


class Sampler(Task):
    name, failure, retry_seconds = "sample", "cannot read the pods' usage for their profiles", 60.0

    def __init__(self, usage: Usage) -> None:
        self._usage = usage

    async def step(self) -> float:
        await self._usage.sample_pods()
        return _CHECK_SECONDS
