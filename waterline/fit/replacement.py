"""The pod that will take an evicted pod's place. It is this one that must fit, and it can differ from the old one.

The old pod shows what other webhooks add, its template shows what a resize in place has changed, and Waterline's own
part is decided by the webhook's code. A dry-run create knows better than all three, once one has been made.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace as changed

from msgspec.structs import replace

from waterline import names
from waterline.admission import pods as submitted
from waterline.admission.amounts import amount_of
from waterline.admission.amplification import record_in
from waterline.admission.changes import Decision
from waterline.admission.decision import PRIORITY_CLASS, SCHEDULER, decide
from waterline.admission.facts import Facts, PriorityClass, held_for_good
from waterline.admission.limit_ranges import with_defaults
from waterline.admission.requests import request_name
from waterline.ledger.steering import without_steering
from waterline.model.cluster import Cluster
from waterline.model.namespaces import Scope
from waterline.model.pods import Pod
from waterline.model.specs import Container, PodSpec, Quantities, beyond_amount, pod_total, to_amount
from waterline.policy import Policy
from waterline.policy.settings import largest_amplification, scheduler_leases
from waterline.units import RESOURCES, Amount
from waterline.usage.amplified import recorded_divisions, unamplified, with_cpu_requests


def template_of(pod: Pod, cluster: Cluster) -> PodSpec | None:
    controller = cluster.controllers.get(pod.owner.uid) if pod.owner else None
    return controller.template if controller else None


def webhook_decision(
    pod: Pod, template: PodSpec | None, facts: Facts, policy: Policy, scope: Scope, now: float
) -> Decision:
    """What the webhook would do to the pod's replacement, short of steering it."""
    pod = unamplified(pod)
    new = _as_submitted(pod, _containers_before_webhook(pod, template, facts), facts)
    return decide(new, facts, policy.admission, scope, now)


def predicted_spec(
    pod: Pod, template: PodSpec | None, facts: Facts, policy: Policy, scope: Scope, now: float
) -> PodSpec:
    """The replacement's spec, with the most that it might request and the limits that it would get."""
    pod = unamplified(pod)
    if largest_amplification(policy.admission) == 1:
        return _undivided_spec(pod, template, facts, policy, scope, now)
    if not facts.leases:  # they were not read. If the scheduler is down, the dry run before an eviction shows it
        facts = changed(facts, leases=held_for_good(scheduler_leases(policy.admission)))
    spec = _undivided_spec(pod, template, facts, policy, scope, now)
    stated = _containers_before_webhook(pod, template, facts)
    return _amplified(replace(pod, spec=spec), stated, facts, policy, scope, now).spec


def amplified_afresh(pod: Pod, facts: Facts, policy: Policy, scope: Scope, now: float) -> Pod:
    """Returns the pod where it is, with the CPU requests that this policy's ratio would have left it."""
    pod = unamplified(pod)
    return _amplified(pod, _containers_before_webhook(pod, None, facts), facts, policy, scope, now)


def _amplified(pod: Pod, stated: Iterable[Container], facts: Facts, policy: Policy, scope: Scope, now: float) -> Pod:
    """`stated` tells which of the pod's CPU requests the webhook would find, and which it would add."""
    containers = [
        replace(new, requests={**new.requests, "cpu": own.requests.get("cpu", 0)}) if "cpu" in new.requests else new
        for new, own in zip(stated, pod.spec.containers, strict=True)
    ]
    record = record_in(decide(_as_submitted(pod, containers, facts), facts, policy.admission, scope, now).changes)
    if not record:
        return pod
    divided = {name: each.divided_millis for name, each in recorded_divisions(record).items()}
    return replace(pod, spec=with_cpu_requests(pod.spec, divided), annotations={**pod.annotations, **record})


def _undivided_spec(
    pod: Pod, template: PodSpec | None, facts: Facts, policy: Policy, scope: Scope, now: float
) -> PodSpec:
    spec = without_steering(pod).spec
    containers = _containers_before_webhook(pod, template, facts)
    if any("cpu" not in each.requests or "memory" not in each.requests for each in containers):
        decision = decide(_as_submitted(pod, containers, facts), facts, policy.admission, scope, now)
        containers = _with_default_requests(containers, decision)
    if containers != spec.containers:
        spec = _with_containers(spec, containers)
    if template is None or (template.requests, template.other_requests) == (spec.requests, spec.other_requests):
        return spec
    others = Counter(spec.other_requests) | Counter(template.other_requests)
    return replace(spec, requests=spec.requests.at_least(template.requests), other_requests=dict(others))


def replacement_with(spec: PodSpec, pod: Pod) -> Pod:
    """The pod's replacement before it has a node."""
    return replace(
        pod, uid=f"after-{pod.uid}", spec=spec, node="", ready_since=None, terminating=False, nominated_node=""
    )


def default_class(classes: Mapping[str, PriorityClass]) -> str | None:
    """What the API server gives a pod that chose none: the lowest of the global defaults."""
    defaults = [(each.value, each.name) for each in classes.values() if each.global_default]
    return min(defaults)[1] if defaults else None


def as_admission_sees(spec: PodSpec, containers: Iterable[Container]) -> submitted.Spec:
    groups: dict[bool, list[submitted.Container]] = {True: [], False: []}
    for each in containers:
        resources = submitted.Resources(_written(each.requests), _written(each.limits))
        restart_policy = "Always" if each.role == "sidecar" else None
        groups[each.role == "app"].append(submitted.Container(each.name, resources, restart_policy))
    return submitted.Spec(
        containers=groups[True],
        init_containers=groups[False],
        resources=submitted.Resources(_written(spec.pod_level_requests)),
        overhead=_written(spec.overhead),
        scheduler_name=spec.scheduler,
        priority_class_name=spec.priority_class,
        resource_claims=[{}] if spec.resource_claims else None,
    )


def _containers_before_webhook(pod: Pod, template: PodSpec | None, facts: Facts) -> tuple[Container, ...]:
    """The template's amounts, then the LimitRanges' defaults, then what others than Waterline gave the old pod."""
    given, containers = pod.injected, pod.spec.containers
    if not given and not facts.limit_ranges and (template is None or template.containers == containers):
        return containers
    stated = {each.name: each for each in template.containers} if template else {}

    found = []
    for old in containers:
        own = {name: amount for name, amount in old.requests.items() if request_name(name, old.name) not in given}
        new = with_defaults(stated.get(old.name) or Container(old.name, old.role, own, old.limits), facts.limit_ranges)
        found.append(replace(old, requests={**own, **new.requests}, limits={**old.limits, **new.limits}))
    return tuple(found)


def _as_submitted(pod: Pod, containers: Iterable[Container], facts: Facts) -> submitted.NewPod:
    given, spec = pod.injected, as_admission_sees(pod.spec, containers)
    if SCHEDULER in given:
        spec.scheduler_name = names.DEFAULT_SCHEDULER
    if PRIORITY_CLASS in given:
        spec.priority_class_name = default_class(facts.classes)
    metadata = submitted.Metadata("", dict(pod.labels), dict(pod.annotations), [pod.owner] if pod.owner else None)
    return submitted.NewPod(metadata, spec)


def _with_default_requests(containers: Iterable[Container], decision: Decision) -> tuple[Container, ...]:
    values = {change.what: change.additions[0].value for change in decision.changes if change.additions}
    filled = []
    for each in containers:
        keys = ((name, request_name(name, each.name)) for name in RESOURCES)
        defaults = {name: amount_of(name, values, key) for name, key in keys if key in values}
        filled.append(replace(each, requests={**each.requests, **defaults}))
    return tuple(filled)


def _with_containers(spec: PodSpec, containers: tuple[Container, ...]) -> PodSpec:
    """No request falls below the old pod's, which another webhook may have raised."""
    containers = tuple(
        replace(new, requests={**old.requests, **{k: max(v, old.requests.get(k, 0)) for k, v in new.requests.items()}})
        for old, new in zip(spec.containers, containers, strict=True)
    )
    requests = pod_total(((each.role, each.requests) for each in containers), spec.pod_level_requests, spec.overhead)
    limits = to_amount(pod_total(((each.role, each.limits) for each in containers), {}, {}))
    return replace(
        spec,
        containers=containers,
        requests=to_amount(requests),
        other_requests=beyond_amount(requests),
        limits=spec.limits if spec.pod_level_requests else _with_overhead(limits, spec.overhead),
    )


def _with_overhead(limits: Amount, overhead: Quantities) -> Amount:
    return Amount(*(limit and limit + extra for limit, extra in zip(limits, to_amount(overhead), strict=True)))


def _written(amounts: Quantities) -> submitted.Quantities:
    return {name: f"{amount}m" if name == "cpu" else amount for name, amount in amounts.items()}
