"""Nodes have one core and next to no memory, so the whole of their price is for CPU."""

import json
from dataclasses import replace

import pytest

from insight.costs.bill import bill_for
from insight.costs.output import bill_lines
from insight.recommend.comparison import recommendations
from insight.recommend.money import gain_from
from insight.views import snapshots
from insight.views.unseen import Unseen
from insight.views.view import View
from tests.insight.commands import as_json, run
from tests.worlds import World, spec
from waterline.recommending.advice import Advice
from waterline.units import Amount

BY_CORE = {"perCoreMonth": 100, "perGiBMonth": 0}


def priced(world, prices=BY_CORE):
    world.policy = {"prices": prices}
    return View(world.situation(), "test")


def test_a_pod_pays_for_its_request_or_its_use_and_the_rest_is_unallocated():
    world = World(a=50)
    world.app("idle", ["a"], 10, pod_spec=spec(40))
    world.app("busy", ["a"], 30, pod_spec=spec(5))
    world.pod("new", "a", pod_spec=spec(10))
    bill = bill_for(priced(world))
    assert list(bill.workloads.values()) == [(4000, 3000, 0), (3000, 0, 0), (1000, None, 0)]
    assert (bill.nodes.cents, bill.unallocated_cents) == (10000, 2000)


def test_pods_that_hold_more_than_their_node_pay_no_more_than_its_price():
    world = World(a=90)
    world.app("idle", ["a"], 1, pod_spec=spec(80))
    world.app("busy", ["a"], 80)
    assert [cost.cents for cost in bill_for(priced(world)).workloads.values()] == [5000, 5000]


def test_a_listed_price_is_split_by_eight_gib_a_core_and_a_node_without_one_is_unpriced():
    world, size = World(odd=10), Amount(4000, 16 * 2**30)
    world.edit(world.node("big", 10, labels={"size": "big"}), allocatable=size, capacity=size)
    world.app("web", ["big", "odd"], 0, memory=0, pod_spec=spec(400, 0))
    world.app("lost", ["odd"], 1)
    bill = bill_for(priced(world, {"nodeLabel": "size", "perNodeMonth": {"big": 90}}))
    assert list(bill.workloads.values()) == [(6000, 6000, 1), (None, None, 1)]
    assert bill.nodes == (("big", "odd"), ("odd",), 9000)


def test_without_nodes_costs_go_by_the_core_and_no_saving_is_known():
    world = World(a=10)
    world.app("web", ["a"], 10, pod_spec=spec(40))
    bill = bill_for(replace(priced(world), unseen=(Unseen.CLUSTER,)))
    assert (bill.of("shop").cents, bill.nodes, bill.emptied) == (4000, None, None)
    assert "no saving is known" in list(bill_lines(bill))[-1]


@pytest.mark.parametrize(
    ("present", "wanted", "saving", "waste"),
    [(60, 200, 10000, 2000), (60, 550, 0, 1500), (30, 200, 0, 3000), (30, 600, -10000, 0)],
)
def test_patches_save_only_the_nodes_that_could_not_go_without_them(present, wanted, saving, waste):
    world = World(a=10, b=10, c=10)
    world.app("web", ["a", "b", "c"], 5, pod_spec=spec(present))
    world.edit(world.cluster.controllers["web"], template=spec(present))
    view = priced(world)
    gain = gain_from(view, recommendations(view, lambda key: Advice(48, 500, Amount(wanted, 10)), None))
    assert (gain.saving_cents, gain.waste_cents) == (saving, waste)


def test_no_saving_is_counted_where_higher_requests_outgrow_a_node():
    world = World(a=10, b=10, c=10)
    world.app("web", ["a", "a"], 5)
    view = priced(world)
    gain = gain_from(view, recommendations(view, lambda key: Advice(48, 500, Amount(600, 10)), None))
    assert (gain.saving_cents, gain.overfull) == (None, ("a",))


@pytest.mark.parametrize("command", [("top", "workloads"), ("plan", "--consolidate")])
def test_commands_show_money_only_with_prices_which_a_snapshot_keeps(command, tmp_path):
    assert "month" not in (run(*command) + json.dumps(as_json(*command))).lower()
    world, file = World(a=10, b=10, c=10), tmp_path / "snapshot.json"
    world.app("web", ["a", "b", "c"], 5, pod_spec=spec(30))
    file.write_bytes(snapshots.encode(priced(world, {**BY_CORE, "perCoreMonth": "$100"})))
    costs = as_json(*command, snapshot=file)["costs"]
    assert (costs["nodesPerMonth"], costs["workloads"]["costPerMonth"], costs["savingPerMonth"]) == (300, 90, 100)
    assert "Saving: $100.00 a month" in run(*command, snapshot=file)
