"""Explanations from one namespace alone. Whatever rests on something that was not read is called not known."""

import re
from collections.abc import Iterable
from dataclasses import replace

from descheduler.eligibility.surge import is_detached
from insight.blockers.pods import Blocker, blockers_of
from insight.explain.admission import for_replacement
from insight.explain.answers import BLOCKERS, Explanation, Line, grouped
from insight.explain.blockers import blocker_lines
from insight.explain.moves import history, under_way
from insight.explain.placement import why_not_considered
from insight.output.wording import describe_amount
from insight.views.events import MOVE_REASONS, Reported, once_each
from insight.views.one_namespace import NamespaceView
from insight.views.unseen import Unseen
from waterline.kube.scales import is_watched
from waterline.model.meta import Owner
from waterline.model.namespaces import Mode
from waterline.model.pods import Pod
from waterline.model.workloads import top_owner
from waterline.reasons import Code, Reason

_RESTS_ON = {
    Unseen.USAGE: {Code.NOT_MEASURED},
    Unseen.CLAIMS: {Code.VOLUME_CLAIM, Code.CANNOT_SURGE},
    Unseen.NAMESPACE: {Code.SINGLE_REPLICA, Code.CANNOT_SURGE},  # its annotation may ask for surges
    Unseen.WORKLOADS: {Code.UNKNOWN_OWNER, Code.SINGLE_REPLICA, Code.CANNOT_SURGE, Code.SHORT, Code.ROLLING},
}
_UNDER_ANY_POLICY = {
    Code.RESERVED_NAMESPACE,
    Code.STATIC_POD,
    Code.DAEMON_POD,
    Code.NO_OWNER,
    Code.TERMINATING,
    Code.SYSTEM_CRITICAL,
    Code.OPTED_OUT,
    Code.NAMESPACE_MODE,
    Code.PINNED,
    Code.BUDGET,
    Code.SEVERAL_BUDGETS,
}
# The webhook's outcomes that follow from a missing Lease or PriorityClass.
_NEED_THE_CLUSTER = {Code.SCHEDULER_DOWN, Code.CLASS_MISSING, Code.NOT_PREEMPTIBLE}
_UNDECIDED = "may or may not be moved: nothing that could be read keeps it in place, and its node's load is not known"


def explain_pod(pod: Pod, view: NamespaceView) -> Explanation:
    verdict = _fate(pod, view)
    events = [each for each in view.events if each.uid == pod.uid]
    sections = {
        "Now": _facts(pod, view),
        BLOCKERS: _blockers([pod], view),
        "Moves": history(view, lambda move: pod.uid in (move.pod_uid, move.replacement_uid)),
        "Events": _told(events),
        "Injected": [Line(what) for what in pod.injected],
        "Webhook": _webhook("in a replacement", pod, view),
    }
    return Explanation("Pod", pod.key, Line(f"Pod {pod.key} {verdict.text}", verdict.why), sections)


def explain_gone_pod(name: str, view: NamespaceView) -> Explanation:
    key = f"{view.namespace}/{name}"
    events = [each for each in view.events if (each.kind, each.name) == ("Pod", name)]
    answer = Line(f"Pod {key} is gone. Its last Event says: {events[0].message}")
    return Explanation("Pod", key, answer, {"Events": _told(events)})


def explain_workload(owner: Owner, pods: list[Pod], view: NamespaceView) -> Explanation:
    key = f"{view.namespace}/{owner.name}"
    newest_first = sorted((pod for pod in pods if not pod.terminating), key=lambda pod: (-pod.created, pod.name))
    fates = grouped((pod.name, _fate(pod, view)) for pod in newest_first)
    if fates:
        who = "each replica" if len(fates) == 1 and len(newest_first) > 1 else fates[0].names[0]
        answer = Line(f"{owner.kind} {key}: {who} {fates[0].text}", fates[0].why)
    else:
        answer = Line(f"{owner.kind} {key} has no pods")
    ready, desired = sum(pod.ready_since is not None for pod in newest_first), view.situation.workload(owner).desired
    uids, subject = {pod.uid for pod in pods}, (owner.kind, owner.name)
    sections = {
        "Now": [Line(f"{ready} of {desired or len(newest_first)} replicas are Ready")],
        BLOCKERS: _blockers(newest_first, view),
        "Pods": fates,
        "Moves": history(view, lambda move: (move.namespace, move.workload) == (view.namespace, "/".join(subject))),
        "Events": _told(each for each in view.events if each.uid in uids or (each.kind, each.name) == subject),
        "Webhook": _webhook("in a new replica", newest_first[0], view) if newest_first else [],
    }
    return Explanation(owner.kind, key, answer, sections)


def explain_node(name: str, view: NamespaceView) -> Explanation:
    route = re.compile(rf" (from|to|off) {re.escape(name)}[ :]")
    events = (
        each
        for each in view.events
        if (each.kind, each.name) == ("Node", name) or (each.reason in MOVE_REASONS and route.search(each.message))
    )
    sections = {
        "Pods": grouped((pod.key, _fate(pod, view)) for pod in view.situation.cluster.pods_on[name]),
        "Events": _told(events),
    }
    answer = Line(f"The state of node {name} is not known: only namespace {view.namespace} was read")
    return Explanation("Node", name, answer, sections)


def qualified(manifest: Explanation, view: NamespaceView) -> Explanation:
    """Returns the explanation of a manifest's object, less what the view cannot vouch for."""
    subject = f"{manifest.kind} {manifest.name}"
    if not manifest.name.startswith(f"{view.namespace}/"):
        answer = Line(f"What becomes of {subject} is not known: only namespace {view.namespace} was read")
        return replace(manifest, answer=answer, sections={title: [] for title in manifest.sections})
    conditions = [
        *(["under the default policy"] if Unseen.POLICY in view.unseen else []),
        *(["if its namespace has opted in"] if Unseen.NAMESPACE in view.unseen else []),
    ]
    webhook = [_unless_unknown(line) for line in manifest.sections["Webhook"]]
    open_changes = sum(line not in manifest.sections["Webhook"] for line in webhook)
    more = [f"and {open_changes} more may apply"] if open_changes else []
    text = ", ".join(["As far as could be read", *conditions, manifest.answer.text, *more])
    sections = {**manifest.sections, "Webhook": webhook}
    return replace(manifest, answer=replace(manifest.answer, text=text), sections=sections)


def _fate(pod: Pod, view: NamespaceView) -> Line:
    """The text follows the pod's name."""
    if not pod.node:
        return why_not_considered(pod) or _pending(pod)
    if moving := under_way(pod, view):
        return moving
    if is_detached(pod, view.situation.scope):
        return Line("is being moved: it is detached from its ReplicaSet while its replacement starts")
    # Observing must not hide what would keep the pod in place anyway.
    known = [why for why, _ in blockers_of(pod, view.unobserved) if not _is_for_want_of_access(why, pod, view)]
    if not known:
        if view.situation.cluster.namespaces[pod.namespace].mode is Mode.OBSERVE:
            return Line(f"is only observed, as its namespace asks. Otherwise it {_UNDECIDED}")
        return Line(_UNDECIDED)
    why = min(known, key=lambda each: _rests_on_policy(each, pod, view))
    if not _rests_on_policy(why, pod, view):
        return Line("is not moved", why)
    if why.code == Code.NOT_OPTED_IN:
        label = why.details["label"]
        return Line(
            f"is moved only if the installed policy, which could not be read, has an opt-in label of its own: "
            f"namespace {pod.namespace} lacks the default one, {label}"
        )
    return Line("is not moved under the default policy, from which the installed one may differ", why)


def _blockers(pods: list[Pod], view: NamespaceView) -> list[Line]:
    def worded(blocker: Blocker, pod: Pod) -> Line | None:
        why, kind = blocker.why, blocker.remedy.kind
        if _is_for_want_of_access(why, pod, view):
            return None
        return Line(f"{kind}, under the default policy" if _rests_on_policy(why, pod, view) else kind, why)

    return blocker_lines(pods, view.situation, worded)


def _rests_on_policy(why: Reason, pod: Pod, view: NamespaceView) -> bool:
    """Whether a policy that was not read may lift it. A surge, or a move for restarts, can pass a closed budget."""
    if Unseen.POLICY not in view.unseen:
        return False
    if why.code == Code.BUDGET:
        return pod.ready_since is None or _may_be_alone(pod, view)
    return why.code not in _UNDER_ANY_POLICY


def _may_be_alone(pod: Pod, view: NamespaceView) -> bool:
    owner = top_owner(view.situation.cluster, pod)
    return owner is None or len(view.situation.workload(owner).pods) < 2


def _pending(pod: Pod) -> Line:
    said = f"{pod.spec.scheduler} said: {pod.unschedulable.rstrip('.')}" if pod.unschedulable else ""
    return Line(f"is Pending: {said or 'which nodes would take it is not known'}")


def _is_for_want_of_access(why: Reason, pod: Pod, view: NamespaceView) -> bool:
    """The descheduler has rights of its own, to volumes and to owners of custom kinds."""
    if why.code == Code.CANNOT_JUDGE:
        return any(volume.claim or volume.kind == "ephemeral" for volume in pod.spec.volumes)
    if why.code == Code.BUDGET:  # an annotation that was not read may ask for a surge, which opens it
        return not {Unseen.NAMESPACE, Unseen.WORKLOADS}.isdisjoint(view.unseen) and _may_be_alone(pod, view)
    if why.code == Code.OWNER_UNREADABLE or (
        why.code == Code.UNKNOWN_OWNER and pod.owner and not is_watched(pod.owner)
    ):
        return True
    return any(why.code in _RESTS_ON.get(part, ()) for part in view.unseen)


def _facts(pod: Pod, view: NamespaceView) -> list[Line]:
    requests = f"requests {describe_amount(pod.spec.requests)}"
    if not pod.node:
        return [Line(requests)]
    reading = view.situation.estimator.pod_reading(pod)
    lacking = "its usage is not known" if Unseen.USAGE in view.unseen else "has no reading"
    return [Line(f"is on {pod.node}; {requests}; {f'uses {describe_amount(reading.use)}' if reading else lacking}")]


def _webhook(where: str, pod: Pod, view: NamespaceView) -> list[Line]:
    if not {Unseen.POLICY, Unseen.NAMESPACE, Unseen.ADMISSION, Unseen.WORKLOADS}.isdisjoint(view.unseen):
        return [Line(f"what it does {where} is not known")]
    return [Line(f"{where}, {line.text}", line.why) for line in map(_unless_unknown, for_replacement(pod, view))]


def _unless_unknown(line: Line) -> Line:
    if line.why is None or line.why.code not in _NEED_THE_CLUSTER:
        return line
    what = line.text.removeprefix("leaves ").removesuffix(" alone")
    return Line(f"may set {what}: that depends on Leases and PriorityClasses, which were not read")


def _told(events: Iterable[Reported]) -> list[Line]:
    return [Line(f"{each.time} {each.reason}: {each.message}") for each in once_each(list(events))]
