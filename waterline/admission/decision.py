"""The decision for a new pod: a pure function of the pod, the cached facts, the policy and the time.

Nothing that the author set is overwritten, but for the CPU requests of an amplified or preemptible pod. A change that
could get the pod refused is left out, with the reason. Deciding again on the changed pod changes nothing more.
"""

from functools import lru_cache

from waterline import names
from waterline.admission.amplification import AMPLIFICATION, amplify
from waterline.admission.changes import Addition, Change, Decision, LeftOut, annotation, injected
from waterline.admission.facts import Facts, PriorityClass
from waterline.admission.pods import NewPod, Spec
from waterline.admission.preemptible import PREEMPTIBLE, token_requests, why_not_preemptible
from waterline.admission.quotas import class_objection
from waterline.admission.requests import default_requests
from waterline.admission.scheduler_features import feature_at_risk
from waterline.ledger.entries import Move
from waterline.ledger.steering import steering_terms
from waterline.model.namespaces import Scope
from waterline.policy.admission import Admission
from waterline.policy.settings import Settings, settings_for
from waterline.reasons import Code, Reason

EVERYTHING = "everything"
DEFAULTS = "defaults"
SCHEDULER = "schedulerName"
PRIORITY_CLASS = "priorityClassName"
STEERING = "nodeAffinity"

# The chart names this class unasked, so it must leave a pod's rank as it was. Any other is the operator's choice.
_STANDARD_CLASS = "waterline-standard"

# The API server's limit on an object's annotations, less room for a move's id and a probe's answer.
_ANNOTATION_BYTES = 256 * 1024 - 256
# The changes that write an annotation with an entry for each container.
_RECORDS = {AMPLIFICATION: names.ORIGINAL_CPU, PREEMPTIBLE: names.EXPECTED_CPU}
_PREFERRED_NODES = "/spec/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution"


def decide(
    pod: NewPod, facts: Facts, policy: Admission, scope: Scope, now: float, move: Move | None = None
) -> Decision:
    """`move` is the move whose replacement this pod is taken to be."""
    if facts.namespace is None or not scope.covers(facts.namespace):
        return Decision(left_out=[LeftOut(EVERYTHING, Code.ADMITTED_OUT_OF_SCOPE())])
    owner, annotations = pod.controller, pod.metadata.annotations or {}
    if (owner and owner.kind == "DaemonSet") or names.MIRROR_ANNOTATION in annotations:
        return Decision(left_out=[LeftOut(EVERYTHING, Code.PART_OF_NODE())])
    decision = Decision()
    settings = settings_for(policy, facts.namespace, pod.metadata.labels or {}, annotations, owner)
    if settings.declined:
        decision.add(LeftOut(DEFAULTS, Code.INJECTION_DECLINED()))
    elif facts.stale:
        decision.add(LeftOut(DEFAULTS, Code.ADMISSION_CACHE_STALE(path=facts.stale)))
    else:
        _add_defaults(decision, pod, facts, settings, scope, now)
    # Steering cannot get a pod refused, and the descheduler has been told that it will happen.
    if move and names.MOVE not in annotations:
        decision.add(_steering(pod, move))
    if decision.changes and _annotation_bytes(pod, decision.changes) > _ANNOTATION_BYTES:
        return Decision(left_out=[LeftOut(EVERYTHING, Code.ANNOTATIONS_FULL())])
    return decision


def _add_defaults(decision: Decision, pod: NewPod, facts: Facts, settings: Settings, scope: Scope, now: float) -> None:
    scheduler = _scheduler(pod, facts, settings, now)
    decision.add(scheduler)
    if settings.amplification > 1:
        # It comes first, so that an init container's default is capped by the divided total.
        pod, outcomes = amplify(pod, facts, settings, _why_unguarded(pod, scheduler))
        decision.add(*outcomes)
    if settings.withheld_class:
        decision.add(LeftOut(PRIORITY_CLASS, Code.CLASS_WITHHELD(priority_class=settings.withheld_class)))
    priority = _priority_class(pod.spec, facts, settings.priority_class_name)
    class_name = settings.priority_class_name if isinstance(priority, Change) else pod.spec.priority_class_name
    decision.add(priority)
    if settings.preemptible:
        why = Code.INJECT_ONLY() if scope.inject_only else why_not_preemptible(pod, facts, settings, decision, now)
        if why is None:
            decision.add(*token_requests(pod, facts, settings, class_name))
            return
        decision.add(LeftOut(PREEMPTIBLE, Code.NOT_PREEMPTIBLE(why=why)))
    decision.add(*default_requests(pod, facts, settings, class_name))


def _why_unguarded(pod: NewPod, scheduler: Change | LeftOut | None) -> Reason | None:
    """A policy that names a scheduler relies on it to keep amplified pods from piling up."""
    if isinstance(scheduler, LeftOut) and pod.spec.scheduler_name != names.WATERLINE_SCHEDULER:
        return Code.UNGUARDED(why=scheduler.why)
    return None


def _scheduler(pod: NewPod, facts: Facts, settings: Settings, now: float) -> Change | LeftOut | None:
    spec, wanted = pod.spec, settings.scheduler_name
    if not wanted or spec.scheduler_name == wanted:
        return None
    if spec.scheduler_name and spec.scheduler_name != names.DEFAULT_SCHEDULER:
        return LeftOut(SCHEDULER, Code.AUTHOR_CHOSE(value=spec.scheduler_name))
    if spec.node_name:
        return LeftOut(SCHEDULER, Code.NODE_CHOSEN(node=spec.node_name))
    if feature := feature_at_risk(pod, wanted):
        return LeftOut(SCHEDULER, Code.SCHEDULER_MAY_LACK(feature=feature, scheduler=wanted))
    if settings.scheduler_lease and not facts.lease_held(settings.scheduler_lease, now):
        return LeftOut(SCHEDULER, Code.SCHEDULER_DOWN(scheduler=wanted, lease=settings.scheduler_lease))
    return _to_scheduler(wanted)


@lru_cache(maxsize=256)
def _to_scheduler(name: str) -> Change:
    return Change(SCHEDULER, Code.SET_BY_POLICY(value=name), (Addition("/spec/schedulerName", name),))


def _priority_class(spec: Spec, facts: Facts, name: str | None) -> Change | LeftOut | None:
    if not name or spec.priority_class_name == name:
        return None
    # The API server has already put the cluster's default class, if there is one, in a pod that chose none.
    current = facts.classes.get(spec.priority_class_name or "")
    if (spec.priority_class_name or spec.priority) and not (current and current.global_default):
        return LeftOut(PRIORITY_CLASS, Code.AUTHOR_CHOSE(value=spec.priority_class_name or spec.priority))
    wanted = facts.classes.get(name)
    if wanted is None:
        return LeftOut(PRIORITY_CLASS, Code.CLASS_MISSING(priority_class=name))
    if current and wanted.value < current.value:
        return LeftOut(PRIORITY_CLASS, Code.CLASS_BELOW_DEFAULT(priority_class=name, default=current.name))
    if current and name == _STANDARD_CLASS and _preempts_more(wanted, current):
        return LeftOut(PRIORITY_CLASS, Code.CLASS_UNLIKE_DEFAULT(priority_class=name, default=current.name))
    if facts.quotas and (why := class_objection(facts.quotas, spec, name)):
        return LeftOut(PRIORITY_CLASS, why)
    return _to_class(name, wanted.value, wanted.preemption_policy)


@lru_cache(maxsize=256)
def _to_class(name: str, value: int, preemption_policy: str) -> Change:
    # The pod is refused unless all three agree.
    additions = (
        Addition("/spec/priorityClassName", name),
        Addition("/spec/priority", value),
        Addition("/spec/preemptionPolicy", preemption_policy),
    )
    return Change(PRIORITY_CLASS, Code.SET_BY_POLICY(value=name), additions)


def _preempts_more(one: PriorityClass, other: PriorityClass) -> bool:
    return one.value > other.value or one.preemption_policy != other.preemption_policy == "Never"


def _steering(pod: NewPod, move: Move) -> Change | LeftOut:
    if pod.spec.node_name:
        return LeftOut(STEERING, Code.NODE_CHOSEN(node=pod.spec.node_name))
    terms = (Addition(f"{_PREFERRED_NODES}/-", term) for term in steering_terms(move))
    why = Code.STEERED(pod=move.pod, node=move.destination)
    return Change(STEERING, why, (*_absent_affinity(pod.spec), *terms, annotation(names.MOVE, move.id)))


def _absent_affinity(spec: Spec) -> tuple[Addition, ...]:
    parents = (
        Addition("/spec/affinity", {}),
        Addition("/spec/affinity/nodeAffinity", {}),
        Addition(_PREFERRED_NODES, []),
    )
    if spec.affinity is None:
        return parents
    if spec.affinity.node_affinity is None:
        return parents[1:]
    return parents[2:] if spec.affinity.node_affinity.preferred is None else ()


def _annotation_bytes(pod: NewPod, changes: list[Change]) -> int:
    """Returns the size of the pod's annotations after these changes, as the API server counts it."""
    annotations = {**(pod.metadata.annotations or {}), names.INJECTED: injected(pod, changes)}
    for change in changes:
        if change.what in _RECORDS:
            annotations[_RECORDS[change.what]] = str(change.additions[0].value)
    return len("".join([*annotations, *annotations.values()]).encode())
