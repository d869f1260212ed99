"""Minimal CPU requests for a preemptible Job's pod, in place of those that its author set.

It is all or nothing. Tokens hide the pod's use from any scheduler but Waterline's, so they are given only to a pod
that it will place, and that has agreed to be evicted. A lower request cannot exceed a quota, and a token is never 0,
so the pod stays in the same quotas' scopes.
"""

from collections.abc import Iterable
from math import ceil

from waterline import names
from waterline.admission.amounts import amount_of
from waterline.admission.changes import Change, Decision, LeftOut, annotation, request_change
from waterline.admission.facts import Facts
from waterline.admission.limit_ranges import LimitRange, bounds_for
from waterline.admission.pods import NewPod, Resources
from waterline.admission.requests import (
    default_requests,
    is_guaranteed,
    pod_objection,
    request_name,
    stated_amount,
    states,
)
from waterline.model.opt_outs import refusal_to_leave
from waterline.policy.settings import Settings
from waterline.reasons import Code, Reason
from waterline.units import format_cpu, parse_millis
from waterline.usage.preemptible import recorded_cpu_millis, written

PREEMPTIBLE = "preemptible"
_TOKEN_MILLIS = 1


def token_requests(pod: NewPod, facts: Facts, settings: Settings, class_name: str | None) -> list[Change | LeftOut]:
    """Returns the pod's default requests too, which quotas judge by the tokens: they will count only those."""
    outcomes = default_requests(_with_tokens(pod, facts), facts, settings, class_name, _token(facts, Resources()))
    defaults = {each.what: each.why.details["quantity"] for each in outcomes if isinstance(each, Change)}
    # An earlier pass, which left tokens, has recorded the originals.
    recorded = recorded_cpu_millis(pod.metadata.annotations or {})
    expected, lowered = {}, []
    for path, container in pod.spec.located_containers().items():
        name, resources = container.name, container.resources or Resources()
        request = stated_amount(resources, "cpu") or parse_millis(defaults.get(request_name("cpu", name), "0"))
        expected[name] = max(request, recorded.get(name, 0))
        token = _token(facts, resources)
        if token < request:
            why = Code.TOKEN_REQUEST(token=format_cpu(token), original=format_cpu(expected[name]))
            lowered.append(request_change(f"token.cpu:{name}", why, path, "cpu", format_cpu(token)))
    outcomes += lowered
    if lowered and is_guaranteed(pod.spec):
        outcomes.append(Change("qosClass", Code.NO_LONGER_GUARANTEED(), ()))
    if expected != recorded:
        mark = annotation(names.EXPECTED_CPU, written(expected))
        outcomes.append(Change(PREEMPTIBLE, Code.PREEMPTIBLE(profile=settings.profile), (mark,)))
    return outcomes


def _with_tokens(pod: NewPod, facts: Facts) -> NewPod:
    """Returns the pod as it will be once the CPU requests that it states are tokens."""
    stated = {each.name: each.resources for each in pod.spec.all_containers() if states(each, "cpu") and each.resources}
    return pod.with_cpu({name: min(_token(facts, each), stated_amount(each, "cpu")) for name, each in stated.items()})


def why_not_preemptible(pod: NewPod, facts: Facts, settings: Settings, decided: Decision, now: float) -> Reason | None:
    """`decided` holds the scheduler and class that the pod gets, or why it does not."""
    assert facts.namespace is not None
    lacking = (each.why for each in decided.left_out if each.what in ("schedulerName", "priorityClassName"))
    if why := next(lacking, None) or pod_objection(pod.spec):
        return why
    if not facts.lease_held(settings.scheduler_lease or "", now):  # its author may have named the scheduler
        return Code.SCHEDULER_DOWN(scheduler=settings.scheduler_name, lease=settings.scheduler_lease)
    if facts.namespace.mode is not None:
        return Code.NAMESPACE_MODE(namespace=facts.namespace.name, annotation=names.MODE)
    if name := refusal_to_leave(pod.metadata.annotations or {}) or refusal_to_leave(facts.namespace.annotations):
        return Code.REFUSES_EVICTION(annotation=name)
    return _pod_bound(facts.limit_ranges)


def _pod_bound(limit_ranges: Iterable[LimitRange]) -> Reason | None:
    for name, bounds in bounds_for(limit_ranges, "Pod"):
        if "cpu" in bounds.min or "cpu" in bounds.max_limit_request_ratio:
            bound = "pod minimum" if "cpu" in bounds.min else "pod limit-to-request ratio"
            return Code.OUTSIDE_LIMIT_RANGE(limit_range=name, bound=bound, resource="cpu")
    return None


def _token(facts: Facts, resources: Resources) -> int:
    """Returns the least CPU request that the container is allowed."""
    least, limit_millis = _TOKEN_MILLIS, amount_of("cpu", resources.limits)
    for _, bounds in bounds_for(facts.limit_ranges, "Container"):
        least = max(least, amount_of("cpu", bounds.min))
        if thousandths := amount_of("cpu", bounds.max_limit_request_ratio):
            # The API server divides in floating point, so a ratio that is exactly at the bound can come out above it.
            least = max(least, ceil(limit_millis * 1000 / thousandths) + 1)
    return least
