"""Flags that several commands share, and the reading of their values."""

import functools
import inspect
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from waterline import names, tasks
from waterline.documents.content import read_bounded
from waterline.documents.limits import Limit
from waterline.errors import InputError
from waterline.policy import Policy, load_policy
from waterline.policy.object_names import is_namespace_name
from waterline.serving import Address
from waterline.units import parse_duration

if TYPE_CHECKING:  # the client is slow to import, and some commands do without it
    from waterline.kube.client import Api
    from waterline.kube.credentials import Target

STDIN = Path("-")
T = TypeVar("T")


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


PolicyFile = Annotated[
    Path | None, typer.Option("--policy", metavar="FILE", help="The policy, in YAML or JSON. The defaults are safe.")
]
Output = Annotated[Format, typer.Option("--output", "-o", help="Tables for people, or JSON for programs.")]

FromSnapshot = Annotated[
    Path | None, typer.Option("--from", metavar="FILE", help="A file from `waterline snapshot`, in place of a cluster.")
]
AssumeLabelled = Annotated[
    list[str] | None, typer.Option(metavar="NAMESPACE", help="As if it had opted in. Repeatable.")
]
AssumeAllLabelled = Annotated[bool, typer.Option("--assume-all-labelled", help="As if every namespace had opted in.")]
Amplify = Annotated[
    str | None, typer.Option(metavar="RATIO", help="As if pods had been replaced, with CPU requests divided by this.")
]
UsageFile = Annotated[Path | None, typer.Option(metavar="CSV", help="The workloads' usage over time, to replay.")]
Since = Annotated[str | None, typer.Option(metavar="DURATION", help="Replay so much of the past, from Prometheus.")]
PrometheusUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="For --since. Default: the --policy's usage.prometheus.url.")
]
Listen = Annotated[str, typer.Option("--listen", metavar="HOST:PORT", help="The address to serve on.")]


@dataclass(frozen=True)
class ClusterFlags:
    """The flags of every command that works on a cluster. Such a command takes them as its first argument."""

    policy_file: PolicyFile = None
    kubeconfig: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Default: KUBECONFIG, the pod's service account, or ~/.kube/config."),
    ] = None
    context: Annotated[str | None, typer.Option(metavar="NAME", help="The kubeconfig's context.")] = None
    state_namespace: Annotated[str, typer.Option(metavar="NAME", help="Where Waterline keeps its state.")] = (
        names.DEFAULT_STATE_NAMESPACE
    )

    @property
    def target(self) -> "Target":
        from waterline.kube.credentials import Target

        return Target(self.kubeconfig, self.context)

    def given_policy(self) -> Policy | None:
        return load_policy(self.policy_file) if self.policy_file else None

    def run(self, work: Callable[["Api"], Awaitable[T]]) -> T:
        """Returns the result of `work`, which is given a connection to the cluster."""
        from waterline.kube.client import connect

        async def connected() -> T:
            async with connect(self.target) as api:
                return await work(api)

        return tasks.run(connected())


def with_cluster_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Returns the command as typer must see it, with a parameter for each field of its `ClusterFlags`."""
    first, *own = inspect.signature(command).parameters.values()
    if first.annotation is not ClusterFlags:
        return command
    shared = inspect.signature(ClusterFlags).parameters

    @functools.wraps(command)
    def spread(**flags: Any) -> None:
        command(ClusterFlags(**{name: flags.pop(name) for name in shared}), **flags)

    spread.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return spread


def items(given: list[str] | None) -> list[str]:
    """The values of a flag that may be repeated, or take several with commas."""
    return [item.strip() for text in given or () for item in text.split(",") if item.strip()]


def check_namespace(name: str | None) -> None:
    """The name becomes part of a request's path."""
    if name and not is_namespace_name(name):
        raise InputError(f"there is no namespace {name}: a name has up to 63 lower-case letters, digits and dashes")


def address(flag: str, text: str) -> Address:
    try:
        return Address.parse(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from error


def duration(flag: str, text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from error


def period(flag: str, text: str) -> float:
    if (seconds := duration(flag, text)) <= 0:
        raise InputError(f"{flag}: {text} is not above zero")
    return seconds


def read_file(path: Path, limit: Limit) -> tuple[str, bytes]:
    """Its name for messages, and its content, cut just past the limit."""
    try:
        if path == STDIN:
            return "stdin", read_bounded(sys.stdin.buffer, limit)
        with path.open("rb") as file:
            return str(path), read_bounded(file, limit)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; give a file, or - for standard input") from error
