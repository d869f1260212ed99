"""The pod that a controller's next one turns out to be, with Waterline's webhook or without it."""

from dataclasses import replace as changed

from msgspec.structs import replace

from descheduler.replacement.facts import AdmissionFacts
from descheduler.state.situation import Situation
from waterline import names
from waterline.admission.amplification import record_in
from waterline.admission.decision import PRIORITY_CLASS, SCHEDULER
from waterline.admission.facts import Facts, held_for_good
from waterline.fit.replacement import template_of
from waterline.ledger.entries import Move
from waterline.ledger.steering import steering_terms
from waterline.model.cluster import Cluster
from waterline.model.pods import Pod
from waterline.policy import Policy
from waterline.policy.settings import scheduler_leases
from waterline.usage.amplified import unamplified


def as_installed(policy: Policy) -> Policy:
    """Returns the policy as the chart completes it, with Waterline's scheduler unless it names another."""
    if policy.admission.scheduler_name:
        return policy
    admission = policy.admission.model_copy(update={"scheduler_name": names.WATERLINE_SCHEDULER})
    return policy.model_copy(update={"admission": admission})


def with_scheduler_running(situation: Situation) -> AdmissionFacts:
    """Returns the cluster's facts as they would be with Waterline's scheduler up, whether or not it is installed."""
    leases = held_for_good(scheduler_leases(situation.policy.admission))
    known = situation.admission
    facts = {
        name: changed(known.by_namespace.get(name) or Facts(None), leases=leases)
        for name in situation.cluster.namespaces
    }
    return AdmissionFacts(facts, known.classes)


def as_written(pod: Pod, cluster: Cluster) -> Pod:
    """Returns the pod without what an installed webhook gave it."""
    pod = unamplified(pod)
    if not pod.injected:
        return pod
    spec = template_of(pod, cluster) or pod.spec
    scheduler = names.DEFAULT_SCHEDULER if SCHEDULER in pod.injected else pod.spec.scheduler
    annotations = {key: value for key, value in pod.annotations.items() if key != names.INJECTED}
    spec = replace(pod.spec, containers=spec.containers, requests=spec.requests, scheduler=scheduler)
    return replace(pod, spec=spec, annotations=annotations)


def admitted(pod: Pod, situation: Situation) -> Pod:
    replacements = situation.replacements
    decided = replacements.webhook_decision(pod).changes
    changes = {change.what: {each.path: each.value for each in change.additions} for change in decided}
    spec = replacements.spec_of(pod)
    if SCHEDULER in changes:
        spec = replace(spec, scheduler=str(changes[SCHEDULER]["/spec/schedulerName"]))
    if PRIORITY_CLASS in changes:
        chosen = situation.admission.classes[str(changes[PRIORITY_CLASS]["/spec/priorityClassName"])]
        spec = replace(spec, priority_class=chosen.name, priority=chosen.value)
    annotations = {**pod.annotations, names.INJECTED: ",".join(changes), **record_in(decided)}
    return replace(pod, spec=spec, annotations=annotations) if changes else pod


def steered(pod: Pod, move: Move) -> Pod:
    affinity = pod.spec.affinity
    terms = replace(affinity.node_affinity, preferred=(*affinity.node_affinity.preferred, *steering_terms(move)))
    spec = replace(pod.spec, affinity=replace(affinity, node_affinity=terms))
    return replace(pod, spec=spec, annotations={**pod.annotations, names.MOVE: move.id})
