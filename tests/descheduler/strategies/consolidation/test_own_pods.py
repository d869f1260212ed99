import pytest

from descheduler.state.marks import describe_mark
from descheduler.strategies.consolidation.demand import why_mark_is_wrong
from tests.descheduler.strategies.consolidation.peak_worlds import EMPTY_MARK, WithPeaks
from tests.worlds import spec
from waterline import names
from waterline.model.budgets import Budget
from waterline.model.constraints import Selector

HOME = names.DEFAULT_STATE_NAMESPACE


def part(world, nodes, cpu=5, component="webhook", **fields):
    labels = {"app.kubernetes.io/name": "waterline", "app.kubernetes.io/component": component}
    return world.app(component, nodes, cpu, **{"namespace": HOME, "labels": labels, **fields})


def cluster(mid=40, **spare):
    """Only the `spare` nodes could go, and only `mid` has room: up to the line at 65%."""
    world = WithPeaks(mid=mid, big=65, **spare)
    world.pod("bare", "mid", mid)
    world.pod("another", "big", 65)
    return world


def why_kept(world, node="small"):
    return str(world.consolidated().kept[node])


@pytest.mark.parametrize(
    ("component", "kind"),
    [("webhook", "ReplicaSet"), ("scheduler", "ReplicaSet"), ("descheduler", "ReplicaSet"), ("descheduler", "Job")],
)
def test_a_part_is_left_for_the_drain_and_never_moved(component, kind):
    world = cluster(small=15)
    [own] = part(world, ["small"], component=component, kind=kind)
    world.app("web", ["small", "big"], 10)
    [emptying] = world.consolidated().emptied
    assert ([move.candidate.pod.name for move in emptying.moves], emptying.left_for_drain) == (["web-0"], [own])


@pytest.mark.parametrize(
    "fields",
    [
        {"namespace": "kube-system"},
        {"labels": {"app.kubernetes.io/component": "webhook"}},
        {"component": "prometheus"},
        {"kind": "StatefulSet"},
        {"owner": None},
    ],
)
def test_a_pod_that_only_resembles_a_part_keeps_its_node(fields):
    world = cluster(small=5)
    part(world, ["small"], **fields)
    assert "never touches namespace" in why_kept(world)


@pytest.mark.parametrize(
    "fields",
    [
        {"cpu": 16},
        {"cpu": None, "pod_spec": spec(cpu=30)},
        {"pod_spec": spec(cpu=100)},
        {"pod_spec": spec(node_selector={"kubernetes.io/hostname": "small"})},
    ],
)
def test_a_part_needs_room_by_use_and_by_fit_beside_the_pods_that_are_moved(fields):
    world = cluster(small=26)
    part(world, ["small"], **fields)
    world.app("web", ["small", "big"], 10)
    assert why_kept(world).startswith(f"{HOME}/webhook-0 cannot leave: no other node takes it")


@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize(("mid", "goes"), [(40, True), (50, False)])
def test_room_for_a_part_is_not_given_to_the_next_node(marked, mid, goes):
    world = cluster(mid, small=10, next=11)
    part(world, ["small"], 10)
    world.app("web", ["next", "big"], 11)
    if marked:
        world.edit(world.cluster.nodes["small"], taints=EMPTY_MARK)
    assert world.emptied() == ["small"] * (not marked) + ["next"] * goes


def test_a_part_that_opts_out_keeps_its_node_and_takes_the_mark_off():
    world = cluster(small=5)
    [own] = part(world, ["small"])
    world.edit(own, annotations={names.SAFE_TO_EVICT: "false"})
    assert names.SAFE_TO_EVICT in why_kept(world)
    node = world.edit(world.cluster.nodes["small"], taints=EMPTY_MARK)
    assert why_mark_is_wrong(node, world.situation()).code == "pod-holds-node"


@pytest.mark.parametrize(("desired_healthy", "emptied"), [(1, ["small"]), (2, [])])
def test_only_a_budget_that_can_never_open_keeps_the_node(desired_healthy, emptied):
    world = cluster(small=5)
    part(world, ["small", "big"])
    world.cluster.change(None, Budget(HOME, "all", Selector(), healthy=1, desired_healthy=desired_healthy))
    assert world.emptied() == emptied


def test_the_mark_holds_through_a_drain_and_says_what_is_left():
    world = cluster(small=5)
    [own] = part(world, ["small"])
    node = world.edit(world.cluster.nodes["small"], taints=EMPTY_MARK)
    assert why_mark_is_wrong(node, world.situation()) is None
    assert f"but for Waterline's own {own.key}" in str(describe_mark(node, world.situation()))
    world.edit(own, terminating=True)
    assert why_mark_is_wrong(node, world.situation()) is None
