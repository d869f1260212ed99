import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from insight.output.terminal import written_out
from waterline.errors import WaterlineError

SHORT_AND_LONG = [("--version",), ("check", "--schema"), ("top", "--from", "examples/snapshot.json")]


def run(arguments, stdout, closing=""):
    command, root = [sys.executable, "-m", "cli", *arguments], Path(__file__).parents[2]
    command = ["sh", "-c", f'exec "$@" {closing}', "sh", *command] if closing else command
    buffered = {**os.environ, "PYTHONUNBUFFERED": ""}
    done = subprocess.run(
        command, cwd=root, env=buffered, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False
    )
    return done.returncode, done.stderr


@pytest.mark.parametrize("arguments", SHORT_AND_LONG)
def test_a_reader_that_has_left_ends_the_command_silently(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        assert run(arguments, pipe) == (1, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", SHORT_AND_LONG)
def test_a_full_disk_is_named(arguments):
    with Path("/dev/full").open("w") as full:
        assert run(arguments, full) == (1, "error: cannot write the output: No space left on device\n")


@pytest.mark.parametrize("closing", [">&-", "2>&-", "<&- >&- 2>&-"])
@pytest.mark.parametrize("arguments", [("--help",), ("plan", "--from", "examples/snapshot.json")])
def test_a_command_runs_with_its_streams_closed(arguments, closing):
    assert run(arguments, subprocess.DEVNULL, closing) == (0, "")


def test_closed_input_reads_as_empty():
    arguments = ("top", "--from", "-")
    closed = run(arguments, subprocess.DEVNULL, "<&-")
    assert closed == run(arguments, subprocess.DEVNULL, "</dev/null")
    assert closed[0] == 2


@pytest.mark.parametrize(("filename", "named"), [("/tmp/ca.crt", "/tmp/ca.crt"), (None, "a file")])
def test_a_full_disk_under_another_file_is_not_blamed_on_the_output(monkeypatch, filename, named):
    reading, writing = os.pipe()
    with os.fdopen(reading), os.fdopen(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        with pytest.raises(WaterlineError, match=f"^cannot write {named}: No space$"), written_out():
            raise OSError(errno.ENOSPC, "No space", filename)
