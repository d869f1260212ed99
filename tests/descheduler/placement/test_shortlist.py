"""The shortcuts of a search give the answers that asking every node gives, on seeded random clusters."""

import random

import pytest
from msgspec.structs import replace

from descheduler.placement.forecast import Forecast
from tests.descheduler.placement.candidates import candidates
from tests.descheduler.placement.random_worlds import random_world
from waterline.fit import affinity, scene
from waterline.fit.check import PodFit
from waterline.fit.masks import NodeMasks
from waterline.fit.node_rules import may_run_on
from waterline.fit.sieve import by_spec, by_surroundings
from waterline.model.cluster import Cluster

SEEDS = range(12)


@pytest.fixture(autouse=True)
def every_group_is_kept(monkeypatch):
    for module in (scene, affinity):
        monkeypatch.setattr(module, "MANY_PODS", 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_shortlist_holds_every_node_that_takes_a_pod_while_moves_are_planned_and_taken_back(seed):
    situation, dice = random_world(seed).situation(), random.Random(seed)
    forecast, nodes, placed = Forecast(situation), list(situation.cluster.nodes.values()), []
    for candidate in candidates(situation):
        verdicts = forecast.verdicts(candidate)
        assert forecast.count_fitting(verdicts) == sum(not verdicts.why_not(node) for node in nodes)
        others = (node for node in nodes if node.name != candidate.pod.node)
        taking = [node for node in others if not forecast.why_not(candidate, node, verdicts)]
        listed = list(forecast.masks.members(forecast.shortlisted(candidate, None)))
        assert all(node in listed for node in taking)
        if taking:
            placed.append((candidate, dice.choice(taking)))
            forecast.place(*placed[-1])
        elif placed and dice.random() < 0.3:
            forecast.take_back(*placed.pop())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_mask_holds_exactly_the_nodes_that_a_pod_selects_and_tolerates(seed):
    cluster = random_world(seed).cluster
    masks = NodeMasks.of(cluster)
    for pod in cluster.pods.values():
        expected = [node for node in cluster.nodes.values() if may_run_on(pod.spec, node)]
        assert list(masks.members(by_spec(pod.spec, masks))) == expected


@pytest.mark.parametrize("mask", [0, 1, 0b1010, 2**11, 2**12 - 1])
def test_the_members_of_a_mask_are_the_nodes_of_its_bits_in_order(mask):
    masks = NodeMasks.of(random_world(0).cluster)
    assert list(masks.members(mask)) == [node for at, node in enumerate(masks.nodes) if mask >> at & 1]


@pytest.mark.parametrize("seed", SEEDS)
def test_scenes_that_share_their_counts_rule_out_what_each_would_alone(seed):
    cluster = random_world(seed).cluster
    masks = NodeMasks.of(cluster)
    for pod in cluster.pods.values():
        for each in PodFit(cluster, replace(pod, uid="new", node=""), pod).scenes:
            alone = replace(each, shared=None)
            assert by_surroundings(each, masks, masks.all) == by_surroundings(alone, masks, masks.all)


@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_kept_about_pods_does_not_outlive_a_change_to_a_pod_a_node_or_a_namespace(seed):
    world, dice = random_world(seed), random.Random(seed)
    cluster = world.cluster

    def refusals(cluster, pod):
        verdicts = PodFit(cluster, replace(pod, uid="new", node=""), pod)
        return [verdicts.why_not(node) for node in cluster.nodes.values()]

    for records, field in [(cluster.pods, "node"), (cluster.nodes, "labels"), (cluster.namespaces, "labels")] * 2:
        for one, other in (dice.sample(list(records.values()), 2) for _ in range(3)):
            world.edit(one, **{field: getattr(other, field)})
        tables = (cluster.namespaces, cluster.nodes, cluster.pods, cluster.claims, cluster.volumes)
        fresh = Cluster(record for table in (*tables, cluster.attach_limits) for record in table.values())
        assert all(refusals(cluster, pod) == refusals(fresh, pod) for pod in cluster.pods.values())
