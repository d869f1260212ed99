"""`waterline simulate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cli import options
from insight.output.terminal import Terminal, print_json
from waterline.errors import InputError


class Part(StrEnum):
    DESCHEDULER = "descheduler"
    EXTENDER = "extender"


def simulate(
    cluster: options.ClusterFlags,
    usage: options.UsageFile = None,
    since: options.Since = None,
    prometheus: options.PrometheusUrl = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the usage that --since reads, as CSV.")
    ] = None,
    without: Annotated[
        list[Part] | None, typer.Option(metavar="descheduler|extender", help="Leave a component out. Repeatable.")
    ] = None,
    assume_labelled: options.AssumeLabelled = None,
    assume_all_labelled: options.AssumeAllLabelled = False,
    amplify: options.Amplify = None,
    output: options.Output = options.Format.TABLE,
    snapshot: options.FromSnapshot = None,
) -> None:
    """Replay real usage, and set what Waterline would have done beside doing nothing. It changes nothing.

    \b
    Examples:
      waterline simulate --since 7d --prometheus http://localhost:9090
      waterline simulate --since 7d --policy policy.yaml --save usage.csv
      waterline simulate --usage usage.csv --amplify 3
      waterline simulate --from examples/snapshot.json --usage examples/usage.csv
      waterline simulate --from examples/snapshot.json --usage examples/usage.csv --without extender -o json
    """
    from cli.replaying import Past, load_past, replayed
    from insight.output.simulation import print_simulation, simulation_json
    from insight.simulation.replay import Parts
    from insight.simulation.usage_file import write_usage
    from insight.views.assumptions import amplified_in_replay, with_amplification
    from waterline.files import write_whole
    from waterline.policy import Policy

    if save and not since:
        raise InputError("--save writes the usage that --since reads: add --since, or leave --save out")
    if save and save.is_file() and save.stat().st_size and save.suffix.lower() != ".csv":
        raise InputError(f"--save would replace {save}, which is not CSV: name another file")
    with_amplification(Policy(), amplify)  # a bad ratio is refused before the past is read
    past = Past(usage, since, prometheus)
    view, trace = load_past(cluster, snapshot, past, options.items(assume_labelled), everywhere=assume_all_labelled)
    if save:
        write_whole(save, write_usage(trace))
    left_out = without or ()
    parts = Parts(extender=Part.EXTENDER not in left_out, descheduler=Part.DESCHEDULER not in left_out)
    result = replayed(amplified_in_replay(view, amplify), trace, parts)
    if output is options.Format.JSON:
        print_json(simulation_json(result))
    else:
        print_simulation(Terminal(), result)
