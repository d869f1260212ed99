"""A trace as CSV, read as a spreadsheet saves it. docs/commands.md has the columns."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from operator import itemgetter
from typing import TypeVar

from insight.simulation.trace import MOST_BYTES, MOST_MILLIS, UNSTATED, Name, Trace, TraceBuilder
from waterline.documents.content import text_of
from waterline.documents.limits import USAGE
from waterline.documents.problems import Unreadable
from waterline.units import parse_millis, parse_whole

COLUMNS = ("time", "namespace", "workload", "cpu", "memory", "replicas", "revision")
_REQUIRED = COLUMNS[:4]
_HEADER = f"start it with the line {','.join(COLUMNS)}"
_DELIMITERS = ",;\t"
_MOST_REPLICAS = 150_000
_MOST_REMEMBERED = 200_000
_YEARS = range(2000, 2200)
_NO_VALUE = ("", "nan", "#n/a", "n/a", "na", "null")
_UNIX_TIME = re.compile(r"(\d{10})(\.\d+|\d{3})?")  # in seconds or, as Grafana writes it, milliseconds
# How a spreadsheet rewrites a time: the year first or, with dots, the day first.
_YEAR_FIRST = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)[ Tt]+(\d\d?)(:.*)")
_DAY_FIRST = re.compile(r"(\d\d?)\.(\d\d?)\.(\d{4}) +(\d\d?)(:.*)")

K = TypeVar("K")


class _Cells(dict[K, int]):
    """The values of a column by their text, which repeats a lot."""

    def __init__(self, read: Callable[[K], int], most: float = _MOST_REMEMBERED) -> None:
        self._read = read
        self._most = most

    def __missing__(self, text: K) -> int:
        if len(self) >= self._most:
            self.clear()
        value = self[text] = self._read(text)
        return value


def read_usage(content: bytes, source: str) -> Trace:
    try:
        builder = _read_rows(content)
        try:
            return builder.build(source)
        except ValueError as error:
            raise Unreadable(None, *str(error).rsplit("; ", 1)) from error
    except Unreadable as problem:
        raise problem.in_file(source) from problem


def write_usage(trace: Trace) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    for step in trace.steps():
        for name, cpu, *rest in step.rows:
            cells = ("" if each == UNSTATED else each for each in rest)
            writer.writerow((step.written, *trace.names[name], "" if cpu == UNSTATED else f"{cpu}m", *cells))
    return text.getvalue().encode()


def _read_rows(content: bytes) -> TraceBuilder:
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise Unreadable(None, "is a workbook or an archive", "save or unpack it as CSV")
    text = text_of(content, USAGE)
    USAGE.check(0, text.count("\n") * len(COLUMNS))
    header_line, header, delimiter = _header(text)
    lines = io.StringIO(text)
    for _ in range(header_line):
        lines.readline()
    builder, revisions = TraceBuilder(), dict[str, int]()
    point = "." if delimiter == "," else ","
    times = _Cells[str](lambda cell: builder.time(_time(cell.strip()), cell.strip()))
    names = _Cells[tuple[str, str]](lambda cells: builder.name(_name(*cells)))
    cpus = _Cells[str](lambda cell: _quantity(cell, "cpu", point, parse_millis, MOST_MILLIS))
    memories = _Cells[str](lambda cell: _quantity(cell, "memory", point, parse_whole, MOST_BYTES))
    counts = _Cells[str](_replicas)
    marks = _Cells[str](
        lambda cell: revisions.setdefault(cell.strip(), len(revisions)) if _has_value(cell) else UNSTATED
    )
    rows, width = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=True), len(header)
    columns = itemgetter(*(header.index(name) if name in header else width for name in COLUMNS))
    try:
        for cells in _data_rows(rows, header):
            time, namespace, workload, cpu, memory, replicas, revision = columns(cells)
            builder.add(
                times[time], names[namespace, workload], cpus[cpu], memories[memory], counts[replicas], marks[revision]
            )
    except csv.Error as error:
        raise Unreadable(header_line + rows.line_num, f"not valid CSV ({error})", "check its quotes") from error
    except ValueError as error:
        raise Unreadable(header_line + rows.line_num, *str(error).rsplit("; ", 1)) from error
    if not builder:
        raise Unreadable(None, "has no rows", "give one for each workload and time")
    return builder


def _header(text: str) -> tuple[int, list[str], str]:
    """Returns its line, its names and the delimiter. Excel's `sep=` line, a title or blank rows may come before it."""
    for number, line in enumerate(text[:65536].split("\n")[:20], 1):
        for delimiter in _DELIMITERS:
            names = [cell.strip().strip('"').strip().lower() for cell in line.split(delimiter)]
            if len(set(names) & set(COLUMNS)) < 2:
                continue
            if missing := [name for name in _REQUIRED if name not in names]:
                raise Unreadable(number, f"has no column {missing[0]}", _HEADER)
            if twice := [name for name in COLUMNS if names.count(name) > 1]:
                raise Unreadable(number, f"has two columns named {twice[0]}", "remove one")
            return (
                number,
                [
                    cell.strip().lower()
                    for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != "\t"))
                ],
                delimiter,
            )
    raise Unreadable(None, "has no header", _HEADER)


def _data_rows(rows: Iterator[list[str]], header: list[str]) -> Iterator[list[str]]:
    """Yields each with one blank cell past the header's, which stands for a column that is left out."""
    width, time = len(header), header.index("time")
    needed = max(header.index(name) for name in _REQUIRED) + 1
    for cells in rows:
        if len(cells) != width or not cells[time][:1].isdigit():
            if (
                not any(map(str.strip, cells))
                or cells[0].startswith("#")
                or [c.strip().lower() for c in cells] == header
            ):
                continue
            if len(cells) < needed:
                raise ValueError(
                    f"has {len(cells)} of the header's {width} cells; check that the file is not cut short"
                )
            if any(map(str.strip, cells[width:])):
                raise ValueError("has more cells than the header; write decimals with a point, or put them in quotes")
            cells = (cells + [""] * width)[:width]
        cells.append("")
        yield cells


def _time(cell: str) -> float:
    text = cell.upper().removesuffix(" UTC")
    if parts := _YEAR_FIRST.fullmatch(text):
        text = "{}-{:0>2}-{:0>2}T{:0>2}{}".format(*parts.groups())
    elif parts := _DAY_FIRST.fullmatch(text):
        text = "{2}-{1:0>2}-{0:0>2}T{3:0>2}{4}".format(*parts.groups())
    elif re.match(r"\d\d?[/-]\d\d?[/-]\d", text):
        raise ValueError(f"the time {cell[:40]!r} may have its day or its month first; format it as 2026-01-31 09:30")
    try:
        unix = _UNIX_TIME.fullmatch(text)
        moment = datetime.fromtimestamp(int(unix[1]), UTC) if unix else datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or moment.year not in _YEARS:
        raise ValueError(f"{cell[:40]!r} is not a time; write, for example, 2026-01-31T09:30:00Z")
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _name(namespace: str, workload: str) -> Name:
    name = Name(namespace.strip(), workload.strip())
    if not all(name) or len(str(name)) > 400:
        raise ValueError("does not name a workload; write its namespace, and for example Deployment/web")
    return name


def _has_value(cell: str) -> bool:
    return cell.strip().lower() not in _NO_VALUE


def _quantity(cell: str, column: str, point: str, parse: Callable[[str], int], most: int) -> int:
    """`point` is the decimal mark that goes with the file's delimiter."""
    text = cell.strip()
    if not _has_value(text):
        return UNSTATED
    # One to three digits, a mark and three more: thousands in one country, and a fraction in another.
    if re.match(r"[1-9]\d{0,2},\d{3}(?!\d|[eE][+-])", text) and (
        point == "." or column == "memory" or text.endswith("m")
    ):
        raise ValueError(f"the {column} {text[:40]!r} may have a thousands separator; save numbers without them")
    try:
        value = parse(text.replace(",", "."))
    except ValueError:
        example = "412m or 0.412" if column == "cpu" else "1310Mi, or a number of bytes"
        raise ValueError(
            f"the {column} {text[:40]!r} is not a Kubernetes quantity; write, for example, {example}"
        ) from None
    if not 0 <= value <= most:
        raise ValueError(f"the {column} {text[:40]!r} is not possible; give the usage of one replica")
    return value


def _replicas(cell: str) -> int:
    if not _has_value(cell):
        return UNSTATED
    whole = re.fullmatch(r"(\d{1,6})([.,]0{1,2})?", cell.strip(), re.ASCII)
    if whole is None or int(whole[1]) > _MOST_REPLICAS:
        raise ValueError(f"{cell[:40]!r} is not a number of replicas; write a whole number up to {_MOST_REPLICAS:,}")
    return int(whole[1])
