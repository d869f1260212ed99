"""The policy's `scheduling` section: the line, and how nodes under it are ranked."""

import re
from typing import Annotated

from pydantic import BeforeValidator

from waterline.policy.durations import Duration, DurationOrNever, Period
from waterline.policy.judging import JudgeBy
from waterline.policy.numeric import Count, Threshold
from waterline.policy.problems import BadValue, quoted
from waterline.policy.scorers import ScorerChoice, ScorerOptions
from waterline.policy.section import Section, key
from waterline.policy.values import Flag, matching, spelled, text_of
from waterline.usage.aggregates import Aggregate

_IMAGE = "[a-zA-Z0-9][-a-zA-Z0-9._:/@]*"
_PAUSE = "registry.k8s.io/pause:3.10"


def _read_image(value: object) -> str:
    text = text_of(value, _PAUSE)
    if not re.fullmatch(_IMAGE, text):
        raise BadValue(f"{quoted(text)} is not the name of an image", f"write, for example, {_PAUSE}")
    return text


Image = Annotated[str, BeforeValidator(_read_image), spelled("image", matching(_IMAGE))]


class ScaleOut(Section):
    enabled: Flag = key(False, "Make placeholder pods, for which an autoscaler adds a node, when load finds no room.")
    max_wait: Duration = key("5m", "How long a pod that adds load waits for the new node, unless fallbackAfter is set.")
    timeout: Period = key("15m", "A placeholder for which no node has come is removed after this long.")
    max_placeholders: Count = key(10, "The most placeholders that exist at once.")
    max_per_hour: Count = key(30, "The most placeholders that are made in an hour.")
    image: Image = key(_PAUSE, "What a placeholder runs. It must idle without a command, and not as root.")


class LineThresholds(Section):
    cpu: Threshold = key(65, "No pod is placed or moved so that a node's CPU usage would pass this.")
    memory: Threshold = key(85, "No pod is placed or moved so that a node's memory usage would pass this.")


class Scheduling(Section):
    thresholds: LineThresholds = key({}, "The line, in percent of a node's allocatable.")
    judge_by: JudgeBy = key({}, "Which figure about a node is held against the line.")
    scorer: ScorerChoice = key("least-heat", "How nodes under the line are ranked.")
    scorers: ScorerOptions = key({}, "The options of each scorer.")
    fallback_after: DurationOrNever = key(
        "0s", "How long a pod waits for room under the line, before it goes to the node that it harms least."
    )
    scale_out: ScaleOut = key({}, "Having Cluster Autoscaler or Karpenter add a node for real load.")

    @property
    def aggregates(self) -> set[Aggregate]:
        """The figures from the nodes' history that filtering and ranking need."""
        scored = (aggregate for name, _ in self.scorer for aggregate in self.scorers.aggregates_for(name))
        return set(filter(None, (self.judge_by.aggregate, *scored)))
