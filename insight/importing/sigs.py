"""Reads a kubernetes-sigs/descheduler policy: v1alpha2 with its profiles, or v1alpha1 with its strategies."""

from typing import NamedTuple

from insight.importing.draft import Draft, Kind, first
from insight.importing.evictors import (
    read_evictor,
    read_limit,
    read_limits,
    read_namespaces,
    read_pod_filters,
    read_priority,
)
from insight.importing.fields import Field
from insight.importing.profiles import arguments_of, enabled_in
from insight.importing.selectors import Term, terms_of
from insight.importing.strategies import ALWAYS_FITS, Strategy, read_strategy
from insight.importing.thresholds import Band, Thresholds

SELECTED = "gives a pool. Nodes that no thresholds cover are hot only above 100%, but pods may still move to them"
FEW_NODES = "one node with room is enough for a move, however few are underused"
_EVICTOR = "DefaultEvictor"
_EVERY_NODE = "relocation cannot be held to some nodes, so pods on others may move too; protect those that must stay"
_LEGACY_SECTIONS = {
    "LowNodeUtilization": "nodeResourceUtilizationThresholds",
    "RemovePodsHavingTooManyRestarts": "podsHavingTooManyRestarts",
    "RemoveDuplicates": "removeDuplicates",
    "PodLifeTime": "podLifeTime",
}
_REQUESTS = (
    "these thresholds measured requests; Waterline measures real usage, so other nodes may be hot. "
    "Compare the two before any pod is moved"
)


class _Profile(NamedTuple):
    evictor: Field  # its arguments
    strategies: list[Strategy]


def read_policy(draft: Draft, thresholds: Thresholds, policy: Field) -> None:
    profiles = [_plugins(draft, profile) for profile in policy["profiles"].each()]
    if policy["strategies"] or (policy["apiVersion"].text().endswith("v1alpha1") and not profiles):
        # In v1alpha1 the evictor's arguments are at the top.
        profiles.append(_Profile(policy, _legacy_strategies(draft, policy)))
    else:
        read_limits(draft, policy)
    everything = [strategy for profile in profiles for strategy in profile.strategies]
    for profile in profiles:
        _read_profile(draft, thresholds, policy, profile, everything)
    _note_shared_selectors(draft, profiles)
    draft.explain(Kind.MAPPED, policy, {"metricsCollector": "metrics-server is the default source"})
    draft.explain(Kind.ACTION, policy, {"gracePeriodSeconds": "each pod gets its own terminationGracePeriodSeconds"})


def _plugins(draft: Draft, profile: Field) -> _Profile:
    enabled = {name: entry for name, entry in enabled_in(profile).items() if name != _EVICTOR}
    if enabled and not profile["plugins"]:
        message = "not given, so the other tool ran none of this profile; all that it configures is imported"
        draft.note(Kind.ACTION, profile["plugins"], message)
    args = arguments_of(draft, profile, (_EVICTOR, *enabled))
    return _Profile(args[_EVICTOR], [Strategy(name, entry, args[name], args[name]) for name, entry in enabled.items()])


def _legacy_strategies(draft: Draft, policy: Field) -> list[Strategy]:
    strategies = []
    for name, entry in policy["strategies"].entries().items():
        if not entry["enabled"].flag():
            draft.note(Kind.MAPPED, entry, "is off")
            continue
        params = entry["params"]
        for given in (entry["enabled"], entry["weight"], *(() if params else (params,))):
            given.settle()
        read_priority(draft, params["thresholdPriority"], params["thresholdPriorityClassName"])
        args = params[_LEGACY_SECTIONS[name]] if name in _LEGACY_SECTIONS else params
        strategies.append(Strategy(name, entry["enabled"], args, params))
    return strategies


def _read_profile(
    draft: Draft, thresholds: Thresholds, policy: Field, profile: _Profile, everything: list[Strategy]
) -> None:
    evictor, strategies = profile
    read_evictor(draft, evictor)
    homes = (policy,) if evictor is policy else (policy, evictor)
    balancer = next((each for each in strategies if each.name == "LowNodeUtilization"), None)
    if balancer:
        terms = tuple(term for home in homes for term in selected(draft, home))
        read_utilization(draft, thresholds, balancer.args, terms)
        read_namespaces(draft, balancer.scope["namespaces"])
        read_pod_filters(draft, balancer.scope)
        draft.explain(Kind.MAPPED, balancer.scope, ALWAYS_FITS)
        _read_providers(draft, policy, balancer.args["metricsUtilization"]["source"].text())
    node_selectors = [home["nodeSelector"] for home in homes if terms_of(home["nodeSelector"])]
    others = [each for each in strategies if each is not balancer]
    if others or not balancer:
        for selector in node_selectors:
            draft.note(Kind.ACTION, selector, _EVERY_NODE)
    fences = [*node_selectors, *filter(None, [evictor["namespaceLabelSelector"]])]
    for strategy in others:
        read_strategy(draft, strategy, everything, fences)


def _note_shared_selectors(draft: Draft, profiles: list[_Profile]) -> None:
    selectors = [profile.evictor["labelSelector"] for profile in profiles]
    if len(set(map(terms_of, selectors))) > 1:
        message = "protections hold for the whole policy, so this holds back the other profiles' strategies too"
        for selector in filter(terms_of, selectors):
            draft.note(Kind.ACTION, selector, message)


def read_utilization(draft: Draft, thresholds: Thresholds, args: Field, terms: tuple[Term, ...] = ()) -> None:
    thresholds.add(Band("", terms, args["thresholds"], args["targetThresholds"], args["useDeviationThresholds"]))
    read_namespaces(draft, args["evictableNamespaces"])
    read_limit(draft, args["evictionLimits"]["node"], "concurrentPerNode")
    draft.explain(Kind.CHANGED, args, {"numberOfNodes": FEW_NODES})
    metrics = args["metricsUtilization"]
    if metrics["source"].text() == "Prometheus":
        message = "the query is not carried over: Waterline asks for CPU and memory. See usage.prometheus.queries"
        draft.note(Kind.ACTION, metrics, message)
    elif metrics["source"].text() == "KubernetesMetrics" or metrics["metricsServer"].flag():
        draft.explain(Kind.MAPPED, metrics, dict.fromkeys(("source", "metricsServer"), "real usage, as by default"))
    else:
        draft.note(Kind.ACTION, metrics, _REQUESTS, "waterline top")


def selected(draft: Draft, parent: Field) -> tuple[Term, ...]:
    terms = terms_of(parent["nodeSelector"])
    if terms:
        draft.note(Kind.CHANGED, parent["nodeSelector"], SELECTED)
    return terms


def _read_providers(draft: Draft, policy: Field, used: str) -> None:
    for provider in policy["metricsProviders"].each():
        source, url = provider["source"], provider["prometheus"]["url"]
        if source.text() == "KubernetesMetrics":
            draft.note(Kind.MAPPED, source, "metrics-server is the default source")
        elif source.text() == used == "Prometheus" and url:
            draft.put(url, "usage.prometheus.url", url.text(), first)
            if "usage.prometheus.url" in draft.values:
                draft.values["usage.source"] = "prometheus"
                draft.note(Kind.MAPPED, source, "gives usage.source")
            message = "if Prometheus needs a token, mount it and set usage.prometheus.bearerTokenFile"
            draft.note(Kind.ACTION, provider["prometheus"]["authToken"], message)
