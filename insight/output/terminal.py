"""All that a command prints. Text stays text here: it is never markup, a control code or a second line.

`make lint` refuses `print`, `rich` and the standard streams anywhere else but in the log.
"""

import contextlib
import errno
import io
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import rich.table
from rich.console import Console
from rich.text import Text

from waterline.errors import WaterlineError
from waterline.text import visible

# Wide enough that a pipe never gets a name cut short or folded.
_PIPE_WIDTH = 100_000
_PROGRESS_SECONDS = 5


class Styled(NamedTuple):
    text: str
    style: str = ""


class Table:
    def __init__(self, *headings: str) -> None:
        self.headings = headings
        self.rows: list[Sequence[Styled]] = []

    def add_row(self, *cells: str | Styled) -> None:
        self.rows.append([Styled(cell) if isinstance(cell, str) else cell for cell in cells])


class Terminal:
    """Lines and tables, which on a terminal are styled and folded to its width."""

    def __init__(self, *, stderr: bool = False) -> None:
        stream = sys.stderr if stderr else sys.stdout
        self._console = Console(stderr=stderr, width=None if stream.isatty() else _PIPE_WIDTH)

    @property
    def width(self) -> int:
        return self._console.width

    def print(self, what: str | Table = "", style: str = "") -> None:
        if isinstance(what, str):
            return self._console.print(_text(what, style))
        columns = (rich.table.Column(_text(heading), overflow="fold") for heading in what.headings)
        drawn = rich.table.Table(*columns, box=None, pad_edge=False, header_style="bold")
        for row in what.rows:
            drawn.add_row(*(_text(*cell) for cell in row))
        return self._console.print(drawn)


def _text(text: str, style: str = "") -> Text:
    return Text(visible(text), style)


def prepare_streams() -> None:
    """Makes a closed stream the null device, and has standard output spell out what its encoding lacks."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):  # in this order, each gets its own descriptor
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, errors="backslashreplace"))  # noqa: SIM115, PTH123
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextlib.contextmanager
def written_out() -> Iterator[None]:
    """Makes a full disk a plain failure, and a reader that has left, as `head` does, a silent one."""
    try:
        try:
            yield
        finally:
            print(end="", flush=True)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC):
            raise
        if error.errno == errno.ENOSPC and (error.filename or not sys.stdout.seekable()):  # no pipe or terminal is full
            raise WaterlineError(f"cannot write {error.filename or 'a file'}: {error.strerror}") from error
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it ends
        if error.errno == errno.EPIPE:
            sys.exit(1)
        raise WaterlineError(f"cannot write the output: {error.strerror}") from error


def print_lines(*lines: str, stderr: bool = False) -> None:
    """Prints each as one line that is never folded, so that it can be copied."""
    for line in lines:
        print(visible(line), file=sys.stderr if stderr else sys.stdout)


def print_error(first: str, *rest: str) -> None:
    print_lines(f"error: {first}", *(f"  {line}" for line in rest), stderr=True)


def print_notes(console: Terminal, notes: Iterable[str]) -> None:
    for note in notes:
        console.print(note, style="dim")


def print_file(lines: Iterable[str]) -> None:
    """Prints what is meant to be saved: as UTF-8, whatever the terminal's encoding."""
    sys.stdout.buffer.write("".join(f"{visible(line)}\n" for line in lines).encode())


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_encoded_json(content: bytes) -> None:
    """Prints the same value in ASCII, as `print_json` does: JSON may hold some control codes as they are."""
    print(re.sub(r"[^\0-~]+", lambda match: json.dumps(match[0])[1:-1], content.decode()), end="")


@contextlib.contextmanager
def showing_progress(first: str, *, logged: bool = False) -> Iterator[Callable[[str], None]]:
    """Shows a spinner on a terminal, and yields a function that changes its words.

    Elsewhere, work that is `logged` prints its first words, and the latest every few seconds.
    """
    if sys.stderr.isatty():
        with Console(stderr=True).status(_text(first)) as status:
            yield lambda text: status.update(_text(text))
        return
    due = 0.0

    def log(text: str) -> None:
        nonlocal due
        if logged and time.monotonic() >= due:
            due = time.monotonic() + _PROGRESS_SECONDS
            print_lines(text, stderr=True)

    yield log
