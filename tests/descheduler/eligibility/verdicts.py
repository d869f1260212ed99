"""A pod to judge, and the code of the reason that it may not move."""

from descheduler.eligibility.protections import movable
from tests.worlds import World
from waterline.reasons import Reason


def verdict(world, pod):
    found = movable(pod, world.situation())
    return found.code if isinstance(found, Reason) else None


def scene(replicas=2, protect=None, **details):
    world = World(hot=90, idle=0)
    world.policy = {"descheduling": {"protect": protect}}
    return world, world.app("web", ["hot"] * replicas, 10, **details)[0]
