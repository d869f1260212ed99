"""Reads a view from a live cluster, with GET alone. What may not be read, and is not essential, becomes a note."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

from descheduler.eligibility.annotations import volunteers
from descheduler.replacement.facts import AdmissionFacts
from descheduler.sources.owners import owned_pods
from descheduler.sources.sources import Sources
from descheduler.state.situation import Doubts, Situation
from insight.views.installed_policy import adopted, installed_policy
from insight.views.view import View
from waterline.admission.facts import Facts
from waterline.kube.client import Api, ApiError
from waterline.kube.informer import load_all
from waterline.model.pods import Pod
from waterline.policy import Policy
from waterline.reasons import Code
from waterline.recommending.published import Published
from waterline.units import Amount
from waterline.usage.meter import Meter
from webhook.caches import Caches

_ANY_USE = Amount(-1, -1)


async def read_view(
    api: Api,
    given: Policy | None,
    state_namespace: str,
    *,
    adjust: Callable[[Policy], Policy] = lambda policy: policy,
    admission: bool,
    peaks: bool = False,
    progress: Callable[[str], None],
) -> View:
    notes: list[str] = []
    installed = None if given else await installed_policy(api, state_namespace)
    if installed:
        installed = adopted(installed, state_namespace, notes)
    policy = adjust(given or installed or Policy())
    sources = Sources(api, policy, state_namespace)
    cluster, meter = sources.cache.cluster, sources.usage.meter
    meter.wants_peaks = peaks or policy.prices.given  # a saving must be that of `plan --consolidate`
    progress("Reading nodes, pods and workloads")
    await load_all(*sources.cache.informers)
    with _unless_forbidden(notes, "Moves under way and back-offs are left out"):
        await sources.ledger.read(always=True)
    if problem := sources.ledger.stored.problem:
        notes.append(f"Moves under way and back-offs are left out: {problem}.")
    webhook_down = False
    with _unless_forbidden(notes, "Whether the webhook is up is not known"):
        await load_all(*sources.webhooks.informers)
        webhook_down = sources.webhooks.down
    progress(f"Reading the usage of {len(cluster.nodes)} nodes and {len(cluster.pods)} pods")
    async with meter.open(writes=False):
        await sources.usage.read_nodes()
        await meter.read_pods(containers=policy.resizing.enabled)
    # Those of every namespace, since a what-if may opt any in.
    await sources.owners.read_for_pods(_pods_to_judge(sources.situation(), everywhere=meter.wants_peaks))
    with _unless_forbidden(notes, "Learned requests are left out"):
        await sources.admission.read()
    situation, facts = _with_known_heat(sources.situation(), meter), {}
    if admission:
        with _unless_forbidden(notes, "What the webhook would do is judged without quotas, limits and autoscalers"):
            facts = await _admission_facts(api, situation)
            situation = replace(situation, admission=AdmissionFacts.of(facts))
    held = Code.WEBHOOK_DOWN() if webhook_down else None
    return View(replace(situation, doubts=Doubts()), api.server, facts, held, tuple(notes))


def _pods_to_judge(situation: Situation, *, everywhere: bool) -> list[Pod]:
    """Each Job costs a request, so one that is protected for being a Job is read only where pods are to leave."""
    cluster, policy = situation.cluster, situation.policy
    pods = owned_pods(cluster, cluster.nodes)
    if everywhere or policy.consolidation.enabled or not policy.descheduling.protect.jobs:
        return pods
    hot, is_preemptible = situation.hot_since or {}, situation.estimator.is_preemptible
    return [
        pod
        for pod in pods
        if (pod.owner and pod.owner.kind != "Job")
        or pod.node in hot
        or volunteers(pod.annotations)
        or is_preemptible(pod)
    ]


async def _admission_facts(api: Api, situation: Situation) -> dict[str, Facts]:
    caches = Caches(api)
    caches.learned = situation.learned or Published()
    await load_all(*caches.informers)
    return {name: replace(caches.facts(name), stale="", leases_stale=False) for name in situation.cluster.namespaces}


def _with_known_heat(situation: Situation, meter: Meter) -> Situation:
    """How long nodes have been hot is known only if stored readings reach back as far as `sustain` for them all."""
    sustain, hot_since = situation.policy.descheduling.sustain, situation.hot_since
    known = hot_since and sustain and all(meter.seconds_above(name, _ANY_USE) >= sustain for name in hot_since)
    return replace(situation, hot_since=hot_since if known else None)


@contextlib.contextmanager
def _unless_forbidden(notes: list[str], consequence: str) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status != 403:
            raise
        notes.append(f"{consequence}: {error}.")
