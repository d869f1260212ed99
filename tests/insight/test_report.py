"""The command, and the file that it writes."""

import json
import re

import pytest

from cli.options import ClusterFlags
from cli.report import report
from tests.insight.commands import SNAPSHOT, waterline_report
from waterline.errors import InputError


def test_a_snapshot_becomes_one_file_that_refers_to_nothing_else(tmp_path):
    file = tmp_path / "cluster.html"
    file.write_text("an older report")

    printed = json.loads(waterline_report(file, "--from", SNAPSHOT, "--assume-all-labelled", "-o", "json").stdout)

    assert printed["file"] == str(file)
    assert printed["pods"] > printed["nodes"] > 0
    assert any("every namespace" in note for note in printed["notes"])
    assert list(tmp_path.iterdir()) == [file]
    page = file.read_text(encoding="utf-8")
    assert "default-src 'none'" in page
    assert not re.search(r"https?:(?!//www.w3.org/2000/svg)|url\(|@import|<link| src=|unsafe-", page)


def test_a_file_that_cannot_be_written_is_a_one_line_error(tmp_path):
    file = tmp_path / "missing" / "cluster.html"

    done = waterline_report(file, "--from", SNAPSHOT)

    [line] = done.stderr.splitlines()
    assert done.returncode != 0
    assert str(file) in line


def test_the_report_does_not_replace_the_snapshot_that_it_reads(tmp_path):
    file = tmp_path / "snapshot.json"
    file.write_text("kept")

    with pytest.raises(InputError, match="name another file"):
        report(ClusterFlags(), file, snapshot=file)

    assert file.read_text() == "kept"
