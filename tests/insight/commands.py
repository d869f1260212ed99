"""Runs the commands that read a snapshot."""

import json
import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from cli.main import app

SNAPSHOT = Path(__file__).parents[2] / "examples/snapshot.json"


def run(*args, snapshot=SNAPSHOT):
    return CliRunner().invoke(app, [*args, "--from", str(snapshot)], catch_exceptions=False).stdout


def as_json(*args, **source):
    return json.loads(run(*args, "-o", "json", **source))


def waterline_report(*arguments):
    return subprocess.run([sys.executable, "-m", "cli", "report", *arguments], capture_output=True, text=True)
