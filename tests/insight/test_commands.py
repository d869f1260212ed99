"""The read-only commands, on the snapshot that ships."""

import gzip

import pytest
import typer.main
from typer.testing import CliRunner

from cli.main import app
from insight.views import snapshots
from insight.views.view import View
from tests.insight.commands import SNAPSHOT, as_json, run
from tests.worlds import NOW, World
from waterline.errors import InputError
from waterline.policy import parse_policy


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_every_command_has_an_example_in_its_help(name):
    lines = CliRunner().invoke(app, [name, "--help"]).stdout.splitlines()
    assert any(line.strip().startswith(f"waterline {name}") for line in lines)


def test_top_puts_the_fullest_node_first_and_prints_no_escape_codes_to_a_pipe():
    text, nodes = run("top"), as_json("top")["nodes"]
    assert [(node["name"], node["state"]) for node in nodes[2:4]] == [("node-2", "hot"), ("node-4", "ok")]
    assert (nodes[0]["used"]["cpu"], nodes[0]["requested"]["cpu"], nodes[0]["line"]["cpu"]) == (101.2, 15, 65)
    assert "node-3  used       ################|####!##### 101%" in text
    assert "\x1b" not in text


def test_top_puts_the_most_wasteful_workload_first():
    (catalog,) = as_json("top", "workloads", "-n", "shop", "--limit", "1")["workloads"]
    assert (catalog["workload"], catalog["used"]["cpuMillis"]) == ("Deployment/catalog", 1000)
    assert catalog["requested"]["cpuMillis"] == 7500


def test_a_plan_says_why_a_node_stays_hot_and_what_labelling_or_other_thresholds_would_change():
    def still_hot(*flags):
        return {node["name"] for node in as_json("plan", *flags)["hotNodes"] if node["staysHot"]}

    assert "namespace reports is not labelled" in run("plan")
    assert "goes by the current reading" in run("plan")
    assert still_hot() == {"node-3"}
    assert still_hot("--assume-labelled", "reports") == still_hot("--assume-all-labelled") == set()
    assert [node["name"] for node in as_json("plan", "--hot", "cpu=90%")["hotNodes"]] == ["node-3"]
    assert as_json("plan", "--line", "cpu=10,memory=80")["moves"] == []


def test_a_plan_says_what_could_move_and_heeds_assumed_labels():
    assert "5 of 8 workloads could move" in run("plan")
    blockers = as_json("plan", "--assume-all-labelled")["movability"]["blockers"]
    assert [(each["code"], each["workloads"]) for each in blockers] == [("single-replica", 1)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--hot", "70"], "write cpu=70"),
        (["--hot", "cpu=0.7"], "could mean 70%"),
        (["--hot", "cpu=60"], "not above the line"),
        (["--assume-labelled", "shp"], "did you mean shop"),
        (["--assume-labelled", "kube-system"], "never touches"),
    ],
)
def test_a_wrong_assumption_is_named(flags, message):
    with pytest.raises(InputError, match=message):
        run("plan", *flags)


@pytest.mark.parametrize("save", [gzip.compress, lambda b: b.decode().encode("utf-16"), lambda b: b"\xef\xbb\xbf" + b])
def test_a_snapshot_opens_compressed_or_as_a_windows_shell_saves_it(tmp_path, save):
    (tmp_path / "copy").write_bytes(save(SNAPSHOT.read_bytes()))
    assert as_json("plan", snapshot=tmp_path / "copy")["moves"] == as_json("plan")["moves"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda b: b[:5000], "not a whole snapshot"),
        (lambda b: gzip.compress(b)[:500], "not a whole snapshot"),
        (lambda b: b'{"kind": "Pod"}', "its kind is not"),
        (lambda b: b.replace(b'"version":1', b'"version":2', 1), "has format 2.*upgrade"),
    ],
)
def test_a_damaged_or_newer_snapshot_is_named(tmp_path, damage, message):
    (tmp_path / "copy").write_bytes(damage(SNAPSHOT.read_bytes()))
    with pytest.raises(InputError, match=message):
        run("top", snapshot=tmp_path / "copy")


def test_a_snapshots_record_of_heat_does_not_hold_for_other_pools():
    world = World(hot=85, warm=70, idle=10)
    world.app("web", ["warm", "idle"], 20)
    world.hot_since = {"hot": NOW - 600}
    saved = snapshots.encode(View(world.situation(), "test"))
    assert snapshots.decode(saved, "test", None, lambda it: it).situation.hot_since == world.hot_since
    pool = "{name: a, nodeSelector: {kubernetes.io/hostname: warm}, line: {cpu: 50}, hot: {cpu: 60}}"
    view = snapshots.decode(saved, "test", parse_policy(f"pools: [{pool}]"), lambda it: it)
    assert [move.source.name for move in view.plan.moves] == ["warm"]


def test_simulate_sets_the_shipped_trace_beside_doing_nothing():
    usage = ("simulate", "--usage", str(SNAPSHOT.with_name("usage.csv")))
    result, idle = as_json(*usage), as_json(*usage, "--without", "descheduler", "--without", "extender")
    assert 0 < result["evictions"] == sum(each["cause"] == "eviction" for each in result["placements"])
    assert result["hotNodeHours"] < result["doingNothing"]["hotNodeHours"] / 2
    assert (idle["evictions"], idle["hotNodeHours"]) == (0, result["doingNothing"]["hotNodeHours"])
    assert all(words in run(*usage) for words in ("DOING NOTHING", "Moved most", "What blocked the rest"))
