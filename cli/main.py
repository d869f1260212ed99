"""Lists the commands, and turns a failure into a message and an exit status."""

import logging
import os
import sys
import traceback
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from cli import (
    check,
    cleanup,
    demo,
    deschedule,
    doctor,
    explain,
    extender,
    moves,
    pause,
    plan,
    recommend,
    report,
    simulate,
    snapshot,
    top,
    webhook,
)
from cli.importing import import_
from cli.options import with_cluster_flags
from insight.output.terminal import prepare_streams, print_error, print_lines, written_out
from waterline.errors import WaterlineError
from waterline.logs import start_logging

# The help is plain, as typer's rich help shows every switch as if it took a value.
app = typer.Typer(add_completion=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        print_lines(f"waterline {version('kube-waterline')}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def waterline(
    context: typer.Context,
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Place Kubernetes pods by real CPU and memory usage, and move pods off hot nodes."""
    if context.invoked_subcommand is None:
        print_lines(*context.get_help().split("\n"))
        raise typer.Exit(2)


for _command in (
    top.top,
    plan.plan,
    explain.explain,
    moves.moves,
    recommend.recommend,
    report.report,
    simulate.simulate,
    snapshot.snapshot,
    check.check,
    cleanup.cleanup,
    demo.demo,
    deschedule.deschedule,
    doctor.doctor,
    import_,
    pause.pause,
    pause.resume,
    webhook.webhook,
    extender.extender,
):
    # Unless it is given, a summary is cut to the terminal's width.
    _summary = (_command.__doc__ or "").split("\n")[0]
    app.command(_command.__name__.rstrip("_"), short_help=_summary)(with_cluster_flags(_command))


def main() -> None:
    # The sums are small, and numpy would start a thread for each of the node's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    prepare_streams()
    start_logging(logging.WARNING)
    name = "kubectl waterline" if Path(sys.argv[0]).stem == "kubectl-waterline" else "waterline"
    try:
        with written_out():
            sys.exit(app(prog_name=name, standalone_mode=False))
    except WaterlineError as error:
        print_error(*error.lines())
        sys.exit(error.exit_status)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        print_error(error.format_message(), f"See `{context.command_path if context else name} --help`.")
        sys.exit(error.exit_code)
    except Exception:
        print_error("Waterline did not expect this failure:", *traceback.format_exc().rstrip().split("\n"))
        sys.exit(1)
