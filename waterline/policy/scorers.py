"""The policy's choice of scorers, and their options."""

import re
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, TypeAdapter

from waterline.policy.durations import Duration
from waterline.policy.numeric import Threshold
from waterline.policy.problems import BadValue, quoted
from waterline.policy.section import Section, key
from waterline.policy.values import NUMBER, matching, one_of, spelled, text_of
from waterline.units import format_duration
from waterline.usage.aggregates import LONGEST_WINDOW, SHORTEST_WINDOW, Aggregate

ScorerName = Literal[
    "least-heat", "least-used", "target-load-packing", "load-variation-risk", "low-risk-overcommit", "multi-window"
]

MULTI_WINDOW = (Aggregate("avg", 300.0), Aggregate("peak", 3600.0), Aggregate("peak", 86400.0))

_NAME: TypeAdapter[ScorerName] = TypeAdapter(Annotated[ScorerName, one_of(*get_args(ScorerName))])


def _read_factor(value: object) -> float:
    text = text_of(value, "1")
    if not re.fullmatch(NUMBER, text) or float(text) > 1000:
        raise BadValue(f"{quoted(text)} is not a number from 0 to 1000", "write, for example, 1 or 2.5")
    return float(text)


def _require_positive(factor: float) -> float:
    if factor == 0:
        raise BadValue("must be above 0", "write, for example, 1 or 2.5")
    return factor


def _require_window(seconds: float) -> float:
    if not SHORTEST_WINDOW <= seconds <= LONGEST_WINDOW:
        raise BadValue(f"{format_duration(seconds)} is not between 5m and 24h", "write, for example, 15m")
    return seconds


def _read_choice(value: object) -> tuple[tuple[ScorerName, float], ...]:
    if isinstance(value, list | tuple):
        raise BadValue("takes a name or a mapping, not a list", "write, for example, {least-used: 2, multi-window: 1}")
    weights: dict[ScorerName, float] = {}
    for spelling, weight in value.items() if isinstance(value, dict) else [(value, 1)]:
        name = _NAME.validate_python(spelling)
        if name in weights:
            raise BadValue(f"names {name} twice", "keep one of the two")
        weights[name] = _read_factor(weight)
    if not any(weights.values()):
        raise BadValue("gives no scorer a weight above 0", "write, for example, least-used")
    return tuple((name, weight) for name, weight in weights.items() if weight)


def _write_choice(choice: tuple[tuple[ScorerName, float], ...]) -> object:
    return choice[0][0] if len(choice) == 1 and choice[0][1] == 1 else dict(choice)


_FACTOR_FORMS = ({"type": "number", "minimum": 0, "maximum": 1000}, matching(NUMBER))
_NAME_FORM = {"enum": _NAME.json_schema()["enum"]}

Factor = Annotated[float, BeforeValidator(_read_factor), spelled("number", *_FACTOR_FORMS)]
Window = Annotated[Duration, AfterValidator(_require_window)]
ScorerChoice = Annotated[
    tuple[tuple[ScorerName, float], ...],
    BeforeValidator(_read_choice),
    PlainSerializer(_write_choice, return_type=Any),
    spelled(
        f"{', '.join(get_args(ScorerName))}; or a mapping of these to weights",
        _NAME_FORM,
        {
            "type": "object",
            "minProperties": 1,
            "propertyNames": _NAME_FORM,
            "additionalProperties": {"anyOf": list(_FACTOR_FORMS)},
        },
    ),
]
"""The chosen scorers with their weights, each above 0."""


class ResourceWeights(Section):
    cpu: Factor = key(1, "The weight of free CPU.")
    memory: Factor = key(1, "The weight of free memory.")


def _require_a_resource(weights: ResourceWeights) -> ResourceWeights:
    if not weights.cpu and not weights.memory:
        raise BadValue("cpu and memory are both 0", "give one of them a weight above 0")
    return weights


class LeastUsed(Section):
    weights: Annotated[ResourceWeights, AfterValidator(_require_a_resource)] = key({}, "How much each resource counts.")


class TargetLoadPacking(Section):
    target: Threshold = key(40, "Nodes are filled up to this share of their CPU capacity.")


class LoadVariationRisk(Section):
    margin: Factor = key(1, "The deviation is multiplied by this.")
    sensitivity: Annotated[Factor, AfterValidator(_require_positive)] = key(
        1, "The root taken of the deviation: above 1, small swings count for more."
    )
    window: Window = key("15m", "The mean and the deviation cover this long, from 5m to 24h.")


class LowRiskOvercommit(Section):
    window: Window = key("15m", "The mean and the deviation cover this long, from 5m to 24h.")


class ScorerOptions(Section):
    least_used: LeastUsed = key({}, "Prefers the node with the most left free.")
    target_load_packing: TargetLoadPacking = key({}, "Packs nodes up to a target, then spreads.")
    load_variation_risk: LoadVariationRisk = key({}, "Prefers nodes whose usage is low and steady.")
    low_risk_overcommit: LowRiskOvercommit = key({}, "Prefers nodes where pods can grow to their limits.")

    def aggregates_for(self, name: ScorerName) -> tuple[Aggregate, ...]:
        """The figures that this scorer reads from a node's history."""
        if name == "load-variation-risk":
            return mean_and_deviation(self.load_variation_risk.window)
        if name == "low-risk-overcommit":
            return mean_and_deviation(self.low_risk_overcommit.window)
        return MULTI_WINDOW if name == "multi-window" else ()


def mean_and_deviation(window: float) -> tuple[Aggregate, Aggregate]:
    return Aggregate("avg", window), Aggregate("deviation", window)
