"""Small clusters whose nodes have peaks, for consolidation to pack."""

from dataclasses import replace

from descheduler.strategies.consolidation.packing import consolidate
from descheduler.strategies.consolidation.peaks import at_peak
from tests.worlds import World, percent
from waterline import names
from waterline.model.constraints import Taint

EMPTY_MARK = (Taint(names.CONSOLIDATION, "NoSchedule", "empty"),)


class WithPeaks(World):
    def __init__(self, **cpu_by_node):
        self.peaks = {}
        super().__init__(**cpu_by_node)

    def situation(self):
        now = super().situation()
        aggregates = {now.policy.consolidation.peak: {name: percent(cpu, 10) for name, cpu in self.peaks.items()}}
        return replace(now, readings=replace(now.readings, aggregates=aggregates))

    def consolidated(self):
        return consolidate(at_peak(self.situation()))

    def emptied(self):
        return [each.node.name for each in self.consolidated().emptied]


def three_nodes():
    """`small` has one pod of 10%."""
    world = WithPeaks(small=10, mid=40, big=60)
    world.app("web", ["small", "big"], 10)
    world.pod("bare", "mid", 40)
    world.pod("another", "big", 50)
    return world
