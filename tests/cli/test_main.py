"""The entry point: help, usage errors, and text from files and flags, which stays text in every command."""

import base64
import gc
import gzip
import json
import logging
import re
import sys
from pathlib import Path

import pytest
import typer.main
from msgspec.structs import replace

from cli import main
from insight.views import snapshots
from insight.views.view import View
from tests.hostile import HOSTILE, SHOWN, assert_stays_text
from tests.worlds import NOW, World, spec
from waterline.ledger.entries import Pause
from waterline.text import shell_command

COMMANDS = typer.main.get_command(main.app).commands


@pytest.fixture
def waterline(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder, with no cluster within reach. Returns its status and all that it printed."""

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["waterline", *args])
        with pytest.raises(SystemExit) as ended:
            main.main()
        output = "".join(capsys.readouterr())
        assert_stays_text(output)
        return ended.value.code or 0, output

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    yield run
    logging.captureWarnings(False)
    gc.enable()


@pytest.fixture
def snapshot(tmp_path):
    """Its own name is hostile, and so is every name and message in it."""
    world = World(**{HOSTILE: 85, f"idle{HOSTILE}": 10, "other": 60})
    world.app(HOSTILE, [HOSTILE, "other"], 10)
    world.pod("new", "", pod_spec=spec(scheduler=HOSTILE), unschedulable=HOSTILE, ready_since=None)
    world.ledger = replace(world.ledger, pause=Pause(NOW, HOSTILE))
    (tmp_path / HOSTILE).write_bytes(snapshots.encode(View(world.situation(), "test")))
    return "--from", HOSTILE


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_shows_no_flag_with_a_python_type(waterline, name):
    status, output = waterline(name, "--help")
    assert status == 0
    assert re.search(r"--help +Show this", output)
    assert not re.search(r"<(bool|int|float|str|path|list)", output.partition("Options:")[2])


def test_without_a_command_every_summary_is_shown_whole(waterline):
    status, output = waterline()
    assert status == 2
    assert " ".join(output.split()).endswith("as an extender of kube-scheduler.")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_wrong_flag_is_named_with_the_way_to_the_help(waterline, name):
    status, output = waterline(name, f"--{HOSTILE}")
    assert status == 2
    assert output.startswith(r"error: No such option: --x\x1b[2J")
    assert output.endswith(f"\n  See `waterline {name} --help`.\n")


@pytest.mark.parametrize("content", [None, HOSTILE, json.dumps({HOSTILE: 1, "usage": {"source": HOSTILE}})])
@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"demo"}))
def test_a_files_name_and_content_stay_text_in_an_error(waterline, name, content):
    if content:
        Path(HOSTILE).write_text(content, encoding="utf-8")
    needed = {"explain": ["node/a"], "report": ["a.html"], "snapshot": ["a.json"], "simulate": ["--since=1d"]}.get(
        name, []
    )
    flags = [flag for each in COMMANDS[name].params for flag in each.opts if flag in ("--policy", "--kubeconfig")]
    status, output = waterline(name, *needed, *([f"{flag}={HOSTILE}" for flag in flags] or [HOSTILE]))
    assert status in (1, 2)
    assert output.startswith("error: ")
    assert SHOWN in output
    assert "Traceback" not in output


@pytest.mark.parametrize(
    "args",
    [
        ["top"],
        ["top", "workloads"],
        ["plan"],
        ["plan", "--consolidate"],
        ["explain", "node", HOSTILE],
        ["explain", "pod", f"{HOSTILE}-0"],
        ["explain", "pod", "new"],
        ["explain", "workload", HOSTILE],
        ["report", f"{HOSTILE}.html"],
    ],
    ids=lambda args: " ".join(args).replace(HOSTILE, "x"),
)
def test_what_a_snapshot_holds_is_shown_as_text_and_is_exact_in_json(waterline, snapshot, args):
    status, output = waterline(*args, *snapshot)
    assert status == 0
    assert output.count(SHOWN) >= 2
    assert HOSTILE in json.loads(waterline(*args, *snapshot, "-o", "json")[1])["notes"][0]


def test_the_report_holds_no_character_that_a_browser_would_obey_or_hide(waterline, snapshot):
    waterline("report", "a.html", *snapshot)
    packed = re.search(r'id="data"[^>]*>([^<]+)', Path("a.html").read_text(encoding="utf-8"))[1]
    data = json.loads(gzip.decompress(base64.b64decode(packed)))
    assert SHOWN in [node["name"] for node in data["nodes"]]
    assert json.dumps(data, ensure_ascii=False).isprintable()


@pytest.mark.parametrize(("containers", "status"), [([{"name": HOSTILE}], 0), ([], 2)])
def test_a_manifests_names_stay_text_in_an_answer_and_in_an_error(waterline, snapshot, containers, status):
    metadata = {"name": HOSTILE, "annotations": {f"waterline.io/{HOSTILE}": "", "waterline.io/evict": HOSTILE}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": containers}}
    Path("a.json").write_text(json.dumps(pod))
    done = waterline("explain", "-f", "a.json", *snapshot)
    assert (done[0], SHOWN in done[1]) == (status, True)


def test_every_manifest_that_is_given_is_explained_and_an_empty_one_is_not_passed_over(waterline, snapshot):
    for name in "ab":
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": [{"name": "app"}]}}
        Path(name).write_text(json.dumps(pod))
    Path("empty").touch()

    def explained(*files):
        status, output = waterline("explain", *(f"--filename={file}" for file in files), "-o", "json", *snapshot)
        return json.loads(output)["objects"] if status == 0 else output

    assert explained("a", "b") == [*explained("a"), *explained("b")]
    assert "empty holds no objects" in explained("empty", "a")


def test_nothing_of_an_imported_file_leaves_its_comment_or_its_shell_word(waterline):
    evictor = {"name": "DefaultEvictor", "args": {"priorityThreshold": {"name": HOSTILE}, HOSTILE: 1}}
    balancer = {"name": "LowNodeUtilization", "args": {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 70}}}
    plugins = {"balance": {"enabled": ["LowNodeUtilization", HOSTILE]}}
    profile = {"name": HOSTILE, "pluginConfig": [evictor, balancer], "plugins": plugins}
    foreign = {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile]}
    Path(HOSTILE).write_text(json.dumps(foreign))
    status, output = waterline("import", HOSTILE)
    assert (status, SHOWN in output) == (0, True)
    assert f"$ {shell_command('kubectl', 'get', 'priorityclass', HOSTILE)}\n" in output
    Path(HOSTILE).write_text(output, encoding="utf-8")
    assert waterline("check", HOSTILE) == (0, f"{SHOWN} is a valid policy\n")


def test_a_bug_is_shown_with_its_traceback_as_text(waterline, snapshot, monkeypatch):
    def fail(*_):
        raise ValueError(HOSTILE.replace("\n", ""))

    monkeypatch.setattr("insight.views.figures.node_figures", fail)
    status, output = waterline("top", *snapshot)
    assert (status, "Traceback (most recent call last)" in output) == (1, True)
