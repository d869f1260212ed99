"""Whether each write that RBAC grants too widely has the ValidatingAdmissionPolicy that narrows it."""

from insight.doctor.findings import Finding, ok, skipped, warning
from insight.doctor.permissions import LEASE_RESOURCE, WEBHOOK_RESOURCE, Need, denied_to_account
from insight.doctor.site import Site, pod_spec

_ROOT = "/apis/admissionregistration.k8s.io/v1"


def guards_by_part(home: str) -> dict[str, dict[str, Need]]:
    """Each part's guards, with the permission that calls for each. The check `replacements` covers creating pods."""
    state = {
        "waterline-state": Need("create", "configmaps", home),
        "waterline-leases": Need("create", LEASE_RESOURCE, home),
    }
    return {
        "webhook": {
            "waterline-webhook-state": Need("delete", LEASE_RESOURCE, home),
            "waterline-ca-bundle": Need("patch", WEBHOOK_RESOURCE, name="waterline"),
        },
        "scheduler": {
            **state,
            "waterline-wake": Need("patch", "nodes"),
            "waterline-pod-status": Need("patch", "pods/status"),
            "waterline-preemption": Need("delete", "pods"),
            "waterline-volumes": Need("update", "persistentvolumes"),
        },
        "descheduler": {
            **state,
            "waterline-eviction": Need("create", "pods/eviction"),
            "waterline-surge": Need("patch", "pods"),
            "waterline-resize": Need("patch", "pods/resize"),
            "waterline-taint": Need("patch", "nodes"),
            "waterline-probe": Need("create", "podtemplates"),
            "waterline-events": Need("create", "events"),
            "waterline-placeholders": Need("delete", "pods", home),
        },
    }


async def in_force(site: Site) -> set[str] | None:
    """The names of the policies that a binding enforces, or None if the cluster has no such API."""
    policies = await site.api.find(f"{_ROOT}/validatingadmissionpolicies")
    if policies is None:
        return None
    bindings = (each["spec"] for each in (await site.api.get(f"{_ROOT}/validatingadmissionpolicybindings"))["items"])
    enforced = {each["policyName"] for each in bindings if "Deny" in each["validationActions"]}
    return enforced & {each["metadata"]["name"] for each in policies["items"]}


async def guards(site: Site) -> list[Finding]:
    expected = guards_by_part(site.state_namespace)
    pods = {part: pod_spec(workload) for part in expected if (workload := await site.workload(part))}
    if not pods:
        return [skipped(f"no component is installed in namespace {site.state_namespace}")]
    present = await in_force(site)
    mend = "upgrade to Kubernetes 1.30 or later, then " if present is None else ""
    mend += "apply the chart or the manifests again. Give `helm template` the cluster's --kube-version"
    findings = []
    for part, spec in pods.items():
        absent = {name: need for name, need in expected[part].items() if name not in (present or ())}
        if wide := [
            f"{need} ({name})" for name, need in absent.items() if not await denied_to_account(site, spec, [need])
        ]:
            findings.append(warning(f"no ValidatingAdmissionPolicy limits how the {part} may {', '.join(wide)}", mend))
    return findings or [ok("admission policies hold each component to the writes that it needs")]
