"""Reads from the sandbox through Waterline's own API client."""

import asyncio

from waterline.kube.client import connect
from waterline.kube.credentials import Target


def reading(box, read):
    async def run():
        async with connect(Target(box.kubeconfig)) as api:
            return await read(api)

    return asyncio.run(run())
