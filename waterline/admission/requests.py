"""Default requests: fills each container's gaps, key by key, unless that could do harm."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from waterline.admission.amounts import amount_of, quantity_of
from waterline.admission.autoscalers import autoscaler_objection, scaling
from waterline.admission.changes import Change, LeftOut, request_change
from waterline.admission.facts import Facts
from waterline.admission.limit_ranges import limit_range_objection
from waterline.admission.node_sizes import is_small, size_objection
from waterline.admission.pods import Container, NewPod, Resources, Spec
from waterline.admission.quotas import request_objection
from waterline.model.specs import Role, pod_total
from waterline.model.workloads import workload_name
from waterline.policy.settings import Settings
from waterline.reasons import Code, Reason
from waterline.units import RESOURCES


def default_requests(
    pod: NewPod, facts: Facts, defaults: Settings, class_name: str | None, token_millis: int | None = None
) -> list[Change | LeftOut]:
    """`class_name` is the priority class that the pod ends up with, which decides what quotas count it.

    `token_millis` is what will replace each CPU default, if anything will.
    """
    spec = pod.spec
    autoscalers = scaling(facts.autoscalers, pod) if facts.autoscalers else ()
    workload = workload_name(pod.controller, pod.metadata.labels or {}) if defaults.learned and pod.controller else ""
    located, refused = spec.located_containers().items(), pod_objection(spec)
    outcomes: list[Change | LeftOut] = []
    for resource, fixed in (("cpu", defaults.cpu_millis), ("memory", defaults.memory_bytes)):
        if fixed is None:
            continue
        lacking, defaulted = [], {}
        for path, each in located:
            if states(each, resource):
                continue
            if why := refused or (autoscaler_objection(autoscalers, resource, each.name) if autoscalers else None):
                outcomes.append(LeftOut(request_name(resource, each.name), why))
            else:
                lacking.append((path, each.name))
                defaulted[each.name] = fixed
        if not defaulted:
            continue
        learned = _learned(facts, workload, resource, defaulted) if workload else {}
        token = token_millis if resource == "cpu" else None
        amounts, objection = _judged(spec, facts, class_name, resource, defaulted | learned, token)
        if objection and learned:
            learned = {}
            amounts, objection = _judged(spec, facts, class_name, resource, defaulted, token)
        for path, container in lacking:
            what, amount = request_name(resource, container), amounts[container]
            if objection:
                outcomes.append(LeftOut(what, objection))
                continue
            capped = amount < learned.get(container, fixed)
            quantity, why = _described(resource, amount, capped, workload if container in learned else "")
            outcomes.append(request_change(what, why, path, resource, quantity))
    return outcomes


@lru_cache(maxsize=256)
def _described(resource: str, amount: int, capped: bool, learned_from: str) -> tuple[str, Reason]:
    """Returns the amount as a quantity, and the reason for it. A policy has few defaults."""
    quantity = quantity_of(resource, amount)
    if capped:
        return quantity, Code.INIT_REQUEST_CAPPED(resource=resource, quantity=quantity)
    if learned_from:
        return quantity, Code.REQUEST_LEARNED(resource=resource, quantity=quantity, workload=learned_from)
    return quantity, Code.REQUEST_DEFAULTED(resource=resource, quantity=quantity)


def _learned(facts: Facts, workload: str, resource: str, containers: Iterable[str]) -> dict[str, int]:
    if facts.namespace is None:
        return {}
    found = {name: facts.learned.get(facts.namespace.name, workload, name) for name in containers}
    return {name: amount[RESOURCES.index(resource)] for name, amount in found.items() if amount}


def _judged(
    spec: Spec, facts: Facts, class_name: str | None, resource: str, wanted: dict[str, int], token: int | None
) -> tuple[dict[str, int], Reason | None]:
    """The request for each container in `wanted`, and why none must be set, if so."""
    why = None
    amounts = _with_init_containers_capped(spec, resource, wanted) if spec.init_containers else wanted
    if facts.limit_ranges:
        why = limit_range_objection(facts.limit_ranges, resource, min(amounts.values()))
        why = why or limit_range_objection(facts.limit_ranges, resource, max(amounts.values()))
    overhead = amount_of(resource, spec.overhead) if spec.overhead else 0
    at_most = overhead + sum(amounts.values())
    for container in spec.all_containers():
        if container.name not in amounts:
            at_most += _request(container, resource, amounts)
    if not why and (facts.quotas or not is_small(facts.node_sizes, resource, at_most)):
        before, after = _total(spec, resource, {}), _total(spec, resource, amounts)
        why = size_objection(facts.node_sizes, resource, before + overhead, after + overhead)
        if token:
            after = _total(spec, resource, {name: min(amount, token) for name, amount in amounts.items()})
        why = why or request_objection(facts.quotas, spec, class_name, resource, before, after)
    return amounts, why


def _with_init_containers_capped(spec: Spec, resource: str, wanted: dict[str, int]) -> dict[str, int]:
    """A pod holds its largest init container's request for life, so that gets no more than the pod holds anyway.

    It does get a request, even one of 0, since a quota on requests refuses a container without.
    """
    amounts = {**wanted, **{c.name: 0 for role, c in with_roles(spec) if role == "init" and c.name in wanted}}
    room = _total(spec, resource, amounts)
    for role, container in with_roles(spec):
        if role == "sidecar":  # it runs beside the init containers that follow it
            room -= _request(container, resource, amounts)
        elif role == "init" and container.name in wanted:
            amounts[container.name] = min(wanted[container.name], room)
    return amounts


def _total(spec: Spec, resource: str, given: dict[str, int]) -> int:
    """What the pod's containers hold together, once they have the `given` requests."""
    parts = ((role, {resource: _request(container, resource, given)}) for role, container in with_roles(spec))
    return pod_total(parts, {}, {}).get(resource, 0)


def _request(container: Container, resource: str, given: dict[str, int]) -> int:
    if not states(container, resource):
        return given.get(container.name, 0)
    stated = container.resources or Resources()
    return amount_of(resource, stated.requests if resource in (stated.requests or ()) else stated.limits)


def with_roles(spec: Spec) -> Iterator[tuple[Role, Container]]:
    for container in spec.init_containers or ():
        yield "sidecar" if container.restart_policy == "Always" else "init", container
    for container in spec.containers or ():
        yield "app", container


def request_name(resource: str, container: str) -> str:
    """As the pod's annotation lists it."""
    return f"requests.{resource}:{container}"


def states(container: Container, resource: str) -> bool:
    """A limit counts, since the API server copies it to the request. So does a request of 0."""
    stated = container.resources
    return stated is not None and (resource in (stated.requests or ()) or resource in (stated.limits or ()))


def pod_objection(spec: Spec) -> Reason | None:
    if spec.resources and (spec.resources.requests or spec.resources.limits):
        return Code.POD_LEVEL_RESOURCES()
    if spec.node_name:
        # No scheduler finds it room, and a kubelet fails a pod whose requests do not fit.
        return Code.NODE_CHOSEN(node=spec.node_name)
    return None


def stated_amount(resources: Resources, resource: str) -> int:
    """In a template, a limit has not yet been copied to the request that it lacks."""
    return amount_of(resource, {**(resources.limits or {}), **(resources.requests or {})})


def is_guaranteed(spec: Spec) -> bool:
    stated = [each.resources or Resources() for each in spec.all_containers()]
    return all(0 < amount_of(name, each.limits) == stated_amount(each, name) for each in stated for name in RESOURCES)
