"""What the read-only commands make of pods whose CPU requests were divided."""

import json
from pathlib import Path

import pytest

from insight.costs.bill import bill_for
from insight.output.terminal import Terminal
from insight.output.top import print_workloads, workload_json
from insight.recommend.autoscalers import WholeAutoscaler
from insight.recommend.comparison import recommendations, total_saving
from insight.recommend.money import gain_from
from insight.recommend.output import print_recommendations
from insight.views.figures import workload_figures
from insight.views.view import View
from tests.insight.commands import waterline_report
from tests.insight.recommend.autoscaler_metrics import metric
from tests.worlds import World, spec
from waterline import names
from waterline.admission.autoscalers import Autoscaler
from waterline.admission.facts import Facts
from waterline.recommending.advice import Advice
from waterline.units import Amount

EXAMPLES = Path(__file__).parents[2] / "examples"


def amplified(*, has_template=True, autoscalers=()):
    """Two pods that asked for 600m, have 200m and use 50m, on nodes of one core at 100 a month."""
    world = World(a=10, b=10)
    world.policy = {"prices": {"perCoreMonth": 100, "perGiBMonth": 0}, "admission": {"amplification": {"cpu": 3}}}
    record = {names.ORIGINAL_CPU: "app=600m->200m"}
    world.app("web", ["a", "b"], 5, kind="StatefulSet", pod_spec=spec(20), annotations=record)
    world.edit(world.cluster.controllers["web"], template=spec(60) if has_template else None)
    return View(world.situation(), "test", {"shop": Facts(None, autoscalers=autoscalers)})


def advised(view, cpu_millis, autoscalers=None):
    return recommendations(view, lambda key: Advice(48, 500, Amount(cpu_millis, 10)), None, autoscalers)


@pytest.mark.parametrize("has_template", [True, False])
def test_a_patch_that_has_been_applied_is_not_offered_again(has_template):
    (found,) = advised(amplified(has_template=has_template), 600)
    assert (found.container.requests["cpu"], found.changes) == (600, {})
    assert [str(each) for each in found.remarks] == ["it requests 200m of CPU in place of 600m"]


@pytest.mark.parametrize("has_template", [True, False])
def test_a_patch_lowers_the_original_and_frees_only_what_the_pods_hold(has_template, capsys):
    view = amplified(has_template=has_template)
    found = advised(view, 300)
    assert (total_saving(found).cpu_millis, gain_from(view, found).freed_cents) == (600, 2000)
    print_recommendations(Terminal(), view, found, None)
    assert "before amplification." in capsys.readouterr().out


def test_the_target_of_an_autoscaler_that_came_later_follows_the_original():
    view = amplified(autoscalers=[Autoscaler("shop", "h", "StatefulSet", "web", frozenset({("cpu", "")}))])
    (found,) = advised(view, 300, {("shop", "h"): WholeAutoscaler("shop", "h", [metric("cpu", 50)])})
    assert (found.changes, [each.new_percent for each in found.targets]) == ({"cpu": 300}, [100])


def test_top_shows_both_requests_and_charges_the_divided_one(capsys):
    view = amplified()
    figures, bill = workload_figures(view.situation), bill_for(view)
    row = workload_json(figures[0], bill)
    assert (row["requested"]["cpuMillis"], row["originalCpuMillis"]) == (400, 1200)
    assert (row["costPerMonth"], row["wastePerMonth"]) == (40, 30)
    print_workloads(Terminal(), figures, bill)
    assert any("original" in line and "1200m" in line for line in capsys.readouterr().out.splitlines())


def test_a_report_says_that_its_replay_takes_pods_to_have_been_replaced(tmp_path):
    policy, usage = tmp_path / "policy.yaml", tmp_path / "usage.csv"
    policy.write_text("admission: {amplification: {cpu: 3}}")
    usage.write_text("\n".join((EXAMPLES / "usage.csv").read_text().splitlines()[:25]))
    sources = ("--from", EXAMPLES / "snapshot.json", "--usage", usage, "--policy", policy)
    notes = json.loads(waterline_report(tmp_path / "a.html", *sources, "-o", "json").stdout)["notes"]
    assert sum("replaced under this amplification" in note for note in notes) == 1
