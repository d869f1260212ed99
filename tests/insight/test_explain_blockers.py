"""What `explain` and the view of what could move say under relocation, in observe mode, and to an app team."""

import pytest
from msgspec.structs import replace

from insight.blockers.pods import blockers_of
from insight.blockers.survey import survey
from insight.explain import one_namespace
from insight.explain.workloads import explain_workload
from insight.views.one_namespace import NamespaceView
from insight.views.unseen import Unseen
from insight.views.view import View
from tests.descheduler.strategies.relocation_worlds import WEB, crash_looping
from tests.worlds import World, spec
from waterline import names
from waterline.admission.facts import Facts
from waterline.model.budgets import Budget
from waterline.model.meta import Owner
from waterline.model.specs import Volume


def observing():
    world = World(a=10, b=10)
    world.edit(world.cluster.namespaces["shop"], annotations={names.MODE: "observe"})
    return world


def codes(world, name="web-0"):
    return [each.why.code for each in blockers_of(world.cluster.pods[name], world.situation())]


def told_a_team(world, *unseen):
    view = NamespaceView(world.situation(), "", unseen=(Unseen.ADMISSION, *unseen), namespace="shop", events=[])
    return one_namespace.explain_pod(world.cluster.pods["web-0"], view).as_json()


def test_what_could_move_is_not_hidden_by_observing():
    world = observing()
    world.app("web", "ab", 5)
    world.app("lone", "a", 5)
    found = survey(world.situation())
    assert {each.name: each.state for each in found.workloads} == {
        "ReplicaSet/web": "movable",
        "ReplicaSet/lone": "lasting",
    }
    assert [each.code for each in found.obstacles] == ["single-replica"]
    assert codes(world, "lone-0") == ["single-replica", "namespace-mode"]


def test_a_pod_that_moves_for_its_restarts_is_not_blocked_by_being_down():
    world, pod = crash_looping()
    assert codes(world) == []
    assert "may or may not" in told_a_team(world)["answer"]["text"]
    world.ledger = replace(world.ledger, moved_for_restarts=(pod.uid,))
    assert "short" in codes(world)


def test_a_pod_whose_replacement_starts_first_is_not_taken_for_one_that_can_never_move():
    world = World(a=10)
    world.pod("web-0", "a", 5, detached_from=Owner("Deployment", "web", "d", "apps/v1", True))
    assert [each.state for each in survey(world.situation()).workloads] == ["passing"]
    told = told_a_team(world, Unseen.LEDGER)
    assert ("is being moved" in told["answer"]["text"], told["blockers"]) == (True, [])


@pytest.mark.parametrize(("observes", "words"), [(False, "should move"), (True, "would move to")])
def test_a_workloads_answer_is_about_the_replica_that_breaks_a_rule(observes, words):
    world = observing() if observes else World(a=10, b=10)
    world.policy = {"relocation": {"maxRestarts": 5}}
    _, pod = world.app("web", "ab", 5, annotations={} if observes else {names.EVICT: "false"})
    world.edit(pod, restarts=9)
    view = View(world.situation(), "", {"shop": Facts(world.cluster.namespaces["shop"])})
    assert f"web-1 {words}" in explain_workload("shop", pod.owner, view).answer.text


def test_a_team_gets_every_blocker_with_a_whole_remedy():
    world = World(a=10)
    world.app("web", "a", 5, pod_spec=spec(volumes=(Volume("db", "emptyDir"), Volume("wal", "emptyDir"))))
    told = told_a_team(world, Unseen.POLICY)
    assert '"db,wal"' in told["answer"]["remedy"]["text"]
    assert [(each["text"], each["reason"]["code"]) for each in told["blockers"]] == [
        ("lasting, under the default policy", code) for code in ("local-data", "single-replica")
    ]


@pytest.mark.parametrize("unseen", [Unseen.POLICY, Unseen.WORKLOADS])
def test_a_blocker_in_doubt_hides_none_that_is_certain(unseen):
    world = World(a=10, b=10)
    world.app("web", "ab", 5)
    world.cluster.change(None, Budget("shop", "web", WEB, allowed=0, healthy=2, desired_healthy=2))
    if unseen is Unseen.POLICY:
        world.edit(world.cluster.namespaces["shop"], labels={})
    else:
        world.cluster.change(world.cluster.controllers["web"], None)
    answer = told_a_team(world, unseen)["answer"]
    assert (answer["text"], answer["reason"]["code"]) == ("Pod shop/web-0 is not moved", "budget")


def test_a_budget_that_an_unseen_surge_would_open_is_not_called_certain():
    world = World(a=10)
    world.app("web", "a", 5)
    world.cluster.change(None, Budget("shop", "web", WEB, allowed=0, healthy=1, desired_healthy=1))
    assert told_a_team(world, Unseen.NAMESPACE)["blockers"] == []
    assert "under the default policy" in told_a_team(world, Unseen.POLICY)["answer"]["text"]
