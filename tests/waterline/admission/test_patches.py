"""What holds for every patch, whatever the pod, the policy and the cluster."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.waterline.admission.inputs import MOVE, PREFERRED, quota
from waterline.admission.facts import PriorityClass
from waterline.reasons import Code

INJECTED, CRITICAL = "waterline.io/injected", "waterline-critical"
CLASSES = {
    "standard": PriorityClass("standard", 100),
    "batch": PriorityClass("batch", -10, preemption_policy="Never"),
    "everyone": PriorityClass("everyone", 5, global_default=True),
    CRITICAL: PriorityClass(CRITICAL, 10**6),
}


def some(**fields):
    return st.fixed_dictionaries({}, optional=fields)


def either(*values):
    return st.sampled_from(values)


amounts = some(cpu=either("0", "50m", "2"), memory=either("0", "1Gi"))
resources = some(requests=amounts, limits=amounts)
containers = st.lists(some(name=either(*"abc"), resources=resources), max_size=3)
marks = {"waterline.io/inject": either("true", "true", "false"), "tier": either("a", "b")}
annotations = {**marks, INJECTED: st.just("earlier"), "scheduler.alpha.kubernetes.io/critical-pod": st.just("")}
priorities = either(
    {},
    {"priority": 0, "preemptionPolicy": "PreemptLowerPriority"},
    {"priorityClassName": "everyone", "priority": 5, "preemptionPolicy": "PreemptLowerPriority"},
    {"priorityClassName": "own", "priority": 7, "preemptionPolicy": "Never"},
)
specs = some(
    containers=containers,
    initContainers=containers,
    resources=resources,
    schedulerName=either("own", "default-scheduler"),
    affinity=some(nodeAffinity=some(**{PREFERRED: st.lists(st.just({"weight": 1}), max_size=2)})),
)
pods = st.fixed_dictionaries(
    {
        "metadata": some(annotations=some(**annotations), labels=some(**marks)),
        "spec": st.builds(dict.__or__, specs, priorities),
    }
)
given_keys = {
    "schedulerName": either(None, "third"),
    "priorityClassName": either(None, "batch", "absent", CRITICAL),
    "defaultRequests": some(cpu=either(None, "1"), memory=either(None, "1Gi")),
}
profiles = st.tuples(some(**given_keys), some(**given_keys)).map(
    lambda both: [{"name": tier, "podSelector": {"tier": tier}, **keys} for tier, keys in zip("ab", both, strict=True)]
)
critical = either({"namespaces": ["shop"], "fromAnnotation": True}, {"namespaces": ["other"], "fromAnnotation": True})
policies = some(profiles=profiles, critical=critical, **given_keys)
scopes = either(("BestEffort", "Exists"), ("NotBestEffort", "Exists"), ("PriorityClass", "Exists"))
quotas = st.lists(st.builds(lambda s, hard: quota(*s, hard=hard), st.lists(scopes, max_size=2), amounts), max_size=2)


def contains(after, before):
    if isinstance(before, dict):
        return all(key in after and contains(after[key], value) for key, value in before.items())
    if isinstance(before, list):
        return len(after) >= len(before) and all(map(contains, after, before))
    return after == before


def authored(pod):
    """The pod without what the API server fills in for an author who chose nothing, and without Waterline's record."""
    spec, metadata = dict(pod["spec"]), dict(pod["metadata"])
    if spec.get("schedulerName") == "default-scheduler":
        del spec["schedulerName"]
    if spec.get("priorityClassName") != "own":
        spec = {key: value for key, value in spec.items() if not key.startswith(("priority", "preemption"))}
    if INJECTED in metadata.get("annotations", ()):
        metadata["annotations"] = {key: value for key, value in metadata["annotations"].items() if key != INJECTED}
    return {"metadata": metadata, "spec": spec}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(pods, policies, quotas, either(None, MOVE))
def test_every_patch_applies_overwrites_nothing_and_leaves_nothing_for_a_second_pass(admit, pod, policy, quotas, move):
    known = {"move": move, "quotas": quotas, "classes": CLASSES}
    first = admit(pod, policy, **known)
    assert contains(first.pod, authored(pod))
    assert admit(first.pod, policy, **known).patch == []
    assert all(str(why) == Code(why.code).wording.format_map(why.details) for why in first.reasons)

    before, after = (each["metadata"].get("annotations", {}) for each in (pod, first.pod))
    assert after.get(INJECTED, "").startswith(before.get(INJECTED, ""))
    if first.pod["spec"].get("priorityClassName") == CRITICAL:
        assert policy["critical"]["namespaces"] == ["shop"]
    if "false" in (before.get("waterline.io/inject"), pod["metadata"].get("labels", {}).get("waterline.io/inject")):
        assert first.changed == (["nodeAffinity"] if move else [])
