"""Divides the CPU requests that a pod's author stated, so that a node takes more pods than their requests allow.

A lower request cannot exceed a quota, and is never 0, so the pod keeps its QoS class and its quotas' scopes. Default
and learned requests are not divided: they are the operator's figure, or real use already.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from waterline import names
from waterline.admission.amounts import amount_of
from waterline.admission.autoscalers import autoscaler_objection, scaling
from waterline.admission.changes import Change, LeftOut, annotation, request_change
from waterline.admission.facts import Facts
from waterline.admission.limit_ranges import lower_bound_objection
from waterline.admission.pods import Container, NewPod, Resources
from waterline.admission.requests import is_guaranteed, pod_objection, request_name, stated_amount, with_roles
from waterline.model.specs import Role, pod_total
from waterline.policy.settings import Settings
from waterline.reasons import Code, Reason
from waterline.units import format_cpu
from waterline.usage.amplified import Division, recorded_divisions, written

AMPLIFICATION = "amplification"

# A later webhook can bring these about by changing limits, so they undo what an earlier pass did.
_UNDOING = (Code.OUTSIDE_LIMIT_RANGE, Code.GUARANTEED_KEPT)


class _Request(NamedTuple):
    path: str
    role: Role
    present: int
    original: int  # more than `present` if an earlier pass has divided it
    limit: int

    @property
    def undivided(self) -> int:
        return min(self.original, self.limit or self.original)

    def divided(self, ratio: float) -> int:
        return min(self.present, max(int(self.original / ratio), 1))


def amplify(
    pod: NewPod, facts: Facts, settings: Settings, unguarded: Reason | None
) -> tuple[NewPod, list[Change | LeftOut]]:
    """Returns the pod with its new requests too. `unguarded` is why it will not get the policy's scheduler."""
    requests = dict(_stated_requests(pod, settings))
    kept = _objections(pod, facts, requests, settings.amplification, unguarded)
    outcomes: list[Change | LeftOut] = []
    divisions, changed = {}, {}
    for name, request in requests.items():
        what, millis = amplified_name(name), request.divided(settings.amplification)
        if why := kept.get(name):
            outcomes.append(LeftOut(what, why))
            millis = request.undivided if why.code in _UNDOING else request.present
        if millis != request.present:
            changed[name], quantity = millis, format_cpu(millis)
            why = why or Code.REQUEST_AMPLIFIED(quantity=quantity, original=format_cpu(request.original))
            outcomes.append(request_change(what, why, request.path, "cpu", quantity))
        if millis < request.original:
            divisions[name] = Division(request.original, millis)
    if (record := written(divisions)) != (pod.metadata.annotations or {}).get(names.ORIGINAL_CPU, ""):
        why = Code.AMPLIFIED(ratio=f"{settings.amplification:g}")
        outcomes.append(Change(AMPLIFICATION, why, (annotation(names.ORIGINAL_CPU, record),)))
    return pod.with_cpu(changed), outcomes


def amplified_name(container: str) -> str:
    """As the pod's annotation lists it."""
    return f"amplified.cpu:{container}"


def record_in(changes: Iterable[Change]) -> dict[str, str]:
    """Returns the annotation with the original requests, if the changes write one."""
    change = next((each for each in changes if each.what == AMPLIFICATION), None)
    return {names.ORIGINAL_CPU: str(change.additions[0].value)} if change else {}


def _stated_requests(pod: NewPod, settings: Settings) -> Iterator[tuple[str, _Request]]:
    annotations = pod.metadata.annotations or {}
    recorded, given = recorded_divisions(annotations), annotations.get(names.INJECTED, "").split(",")
    for (path, container), (role, _) in zip(pod.spec.located_containers().items(), with_roles(pod.spec), strict=True):
        name, resources = container.name, container.resources or Resources()
        present = stated_amount(resources, "cpu")
        original, divided = recorded.get(name, (0, 0))
        defaulted = request_name("cpu", name) in given and (settings.learned or present <= (settings.cpu_millis or 0))
        if present and (present == divided or not defaulted):
            limit = amount_of("cpu", resources.limits)
            yield name, _Request(path, role, present, original if present == divided else present, limit)


def _objections(
    pod: NewPod, facts: Facts, requests: Mapping[str, _Request], ratio: float, unguarded: Reason | None
) -> dict[str, Reason]:
    """Returns why each container that keeps its request does."""
    if why := pod_objection(pod.spec) or _must_keep_its_share(pod, requests) or unguarded:
        return dict.fromkeys(requests, why)
    autoscalers, kept = scaling(facts.autoscalers, pod), {}
    for name, each in requests.items():
        why = autoscaler_objection(autoscalers, "cpu", name)
        if why := why or lower_bound_objection(facts.limit_ranges, "Container", each.divided(ratio), each.limit):
            kept[name] = why
    request = _total((r.role, r.present if name in kept else r.divided(ratio)) for name, r in requests.items())
    limit = _total((role, _limit(container)) for role, container in with_roles(pod.spec))
    why = lower_bound_objection(facts.limit_ranges, "Pod", request, limit)
    return dict.fromkeys(requests, why) | kept if why else kept


def _must_keep_its_share(pod: NewPod, requests: Mapping[str, _Request]) -> Reason | None:
    if is_guaranteed(pod.with_cpu({name: each.undivided for name, each in requests.items()}).spec):
        return Code.GUARANTEED_KEPT()
    # The prefix is reserved for the two built-in classes, whose pods the extender lets onto any node.
    name = pod.spec.priority_class_name or ""
    return Code.CRITICAL_KEPT(priority_class=name) if name.startswith("system-") else None


def _total(parts: Iterable[tuple[Role, int]]) -> int:
    return pod_total(((role, {"cpu": millis}) for role, millis in parts), {}, {}).get("cpu", 0)


def _limit(container: Container) -> int:
    return amount_of("cpu", container.resources.limits) if container.resources else 0
