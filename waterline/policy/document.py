"""The whole policy, and the rules that span its sections."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from waterline.policy.admission import Admission, OptIn
from waterline.policy.consolidation import Consolidation
from waterline.policy.descheduling import Descheduling
from waterline.policy.pools import AboveMean, Levels, Pool, fixed_levels, following_mean, overridden, points_conflicts
from waterline.policy.prices import Prices
from waterline.policy.problems import dotted
from waterline.policy.recommending import Recommendations
from waterline.policy.relocation import Relocation
from waterline.policy.resizing import Resizing
from waterline.policy.scheduling import Scheduling
from waterline.policy.section import Conflict, KeyPath, Section, key
from waterline.policy.usage import Usage
from waterline.policy.values import SECTIONS, one_of
from waterline.units import RESOURCES


class Policy(Section):
    """What Waterline sets on new pods, where it lets them land, and when it moves them. Every key is optional."""

    api_version: Annotated[Literal["waterline/v1"], one_of("waterline/v1")] = key(
        "waterline/v1", "The version of this format."
    )
    kind: Annotated[Literal["Policy"], one_of("Policy")] = key("Policy", "What this file is.")
    opt_in: OptIn = key({}, "The label with which a namespace opts in.")
    admission: Admission = key({}, "What the webhook sets on new pods in labelled namespaces.")
    usage: Usage = key({}, "How the real usage of nodes and pods is read.")
    scheduling: Scheduling = key({}, "Where new and moved pods may land.")
    descheduling: Descheduling = key({}, "When pods are moved off a node, and how fast.")
    relocation: Relocation = key({}, "Other reasons to move a pod. Each is off by default.")
    resizing: Resizing = key({}, "When memory limits are raised in place.")
    above_mean: AboveMean = key({}, "Thresholds that follow the mean usage of each pool, and of all other nodes.")
    pools: Annotated[tuple[Pool, ...], SECTIONS] = key(
        [], "Nodes with thresholds of their own. A node is in the first pool that selects it."
    )
    consolidation: Consolidation = key({}, "Emptying nodes that the cluster can do without.")
    recommendations: Recommendations = key({}, "How requests are worked out from past usage.")
    prices: Prices = key({}, "What nodes cost. Without prices, no command shows money.")

    def as_written(self) -> dict[str, Any]:
        """Every key as a file would give it. Loading the result gives the same values."""
        return self.model_dump(mode="json", by_alias=True)

    def levels(self, resource: str, pool: Pool | None) -> Levels:
        """The thresholds of a pool, or of the nodes that are in none."""
        line, hot = getattr(self.scheduling.thresholds, resource), getattr(self.descheduling.thresholds, resource)
        levels = fixed_levels(resource, line, hot)
        if pool is None or not pool.fixed:
            levels = following_mean(levels, resource, self.above_mean)
        if pool is None:
            return levels
        return following_mean(overridden(levels, resource, line=pool.line, hot=pool.hot), resource, pool.above_mean)

    def conflicts(self) -> Iterator[Conflict]:
        for resource in RESOURCES:
            yield from self._threshold_conflicts(resource)
        names = [pool.name for pool in self.pools]
        for index, name in enumerate(names):
            if name and name in names[:index]:
                yield Conflict((("pools", index, "name"),), f"two pools are named {name}", "rename one")

    def _threshold_conflicts(self, resource: str) -> Iterator[Conflict]:
        """What a pool only inherits is reported once, at the top level."""
        top = self.levels(resource, None)
        top_keys = (("descheduling", "thresholds", resource), ("scheduling", "thresholds", resource))
        yield from _hot_not_above_line(top, top_keys)
        yield from points_conflicts(top, resource, ((),))
        for index, pool in enumerate(self.pools):
            own, home = self.levels(resource, pool), ("pools", index)
            if (own.line, own.hot) != (top.line, top.hot):
                yield from _hot_not_above_line(own, ((*home, "hot", resource), (*home, "line", resource), *top_keys))
            if (own.line_points, own.hot_points) != (top.line_points, top.hot_points):
                yield from points_conflicts(own, resource, (home, ()))


def _hot_not_above_line(levels: Levels, keys: tuple[KeyPath, ...]) -> Iterator[Conflict]:
    """`keys` starts with the hot threshold's and the line's."""
    if levels.hot <= levels.line:
        yield Conflict(
            keys,
            f"the hot threshold ({levels.hot:g}%) is not above the line ({levels.line:g}%), "
            "so a pod could be placed on a node only to be moved off it",
            f"raise {dotted(keys[0])}, or lower {dotted(keys[1])}",
        )
