"""Small clusters with relocation rules, and the constraints that their pods can break."""

from descheduler.strategies.planner import plan
from tests.worlds import NOW, World, spec
from waterline.model.budgets import Budget
from waterline.model.constraints import Affinity, PodAffinity, PodTerm, Spread, Taint
from waterline.model.selectors import Selector

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
WEB = Selector({"app": "web"})
REPAIR = Taint("repair", "NoSchedule", "disk")


def relocating(nodes="abc", **rules):
    """Each node is in the zone of its name's first letter."""
    world = World()
    world.policy = {"relocation": rules}
    for name in nodes:
        world.node(name, 10, labels={ZONE: name[0]})
    return world


def change(world, node, **fields):
    world.edit(world.cluster.nodes[node], **fields)


def apart(key, selector=WEB):
    return spec(affinity=Affinity(pod_anti_affinity=PodAffinity(required=(PodTerm(key, selector),))))


def spread(*keys, skew=1, when="DoNotSchedule"):
    return spec(spread=tuple(Spread(skew, key, when, WEB) for key in keys))


def routes(world):
    return sorted(move.source.name + move.to for move in plan(world.situation()).moves)


def crash_looping():
    world = relocating(maxRestarts=5)
    pod, _ = world.app("web", "ab", 5)
    del world.pod_readings[pod.key]
    world.edit(world.cluster.controllers["web"], available=1)
    world.cluster.change(None, Budget("shop", "web", WEB, allowed=0, healthy=1, desired_healthy=1))
    return world, world.edit(pod, restarts=6, last_crash=NOW - 5, ready_since=None)
