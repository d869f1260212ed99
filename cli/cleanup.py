"""`waterline cleanup`."""

from typing import Annotated

import typer

from cli import options
from insight.output.terminal import print_lines


def cleanup(
    cluster: options.ClusterFlags,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would be done, and change nothing.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Go ahead even while a component of Waterline runs.")] = False,
) -> None:
    """After an uninstall: remove Waterline's state, taints and placeholders, and look after the pods that it leaves.

    \b
    Examples:
      waterline cleanup --dry-run
      waterline cleanup
    """
    from descheduler.actions.cleanup import Leftovers, find_leftovers, once_stopped, remove
    from waterline.kube.client import Api

    async def work(api: Api) -> Leftovers:
        if dry_run or force:
            leftovers = await find_leftovers(api, cluster.state_namespace)
        else:
            leftovers = await once_stopped(api, cluster.state_namespace, print_lines)
        async for step in remove(api, leftovers, cluster.state_namespace, dry_run=dry_run):
            print_lines(step)
        return leftovers

    found = cluster.run(work)
    if not found.objects:
        print_lines(f"Waterline has no state in namespace {cluster.state_namespace}.")
    if dry_run and found.live_leases and not force:
        print_lines("Waterline is still running, so a real run would wait for it to stop, unless given --force.")
