"""What the caller and each part must be allowed, asked of the API server by access reviews."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from certs import secret
from insight.doctor.findings import Finding, failed, ok, skipped, warning
from insight.doctor.site import Site, is_dry_run, keeps_own_certificates, pod_spec
from waterline import names
from waterline.ledger.store import NAME as LEDGER
from waterline.model.meta import Object

_REVIEWS = "/apis/authorization.k8s.io/v1"
LEASE_RESOURCE = "leases.coordination.k8s.io"
_METRICS = "nodes.metrics.k8s.io pods.metrics.k8s.io"
_FOR_LOAD = "nodes pods namespaces replicasets.apps"
_FOR_MOVES = (
    f"{_FOR_LOAD} deployments.apps statefulsets.apps poddisruptionbudgets.policy "
    "persistentvolumeclaims persistentvolumes csinodes.storage.k8s.io"
)
_FOR_ADMISSION = "limitranges resourcequotas priorityclasses.scheduling.k8s.io horizontalpodautoscalers.autoscaling"
WEBHOOK_RESOURCE = "mutatingwebhookconfigurations.admissionregistration.k8s.io"


class Need(NamedTuple):
    verb: str
    resource: str  # plural.group/subresource
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.verb, self.resource, self.name, self.namespace and f"in {self.namespace}")))

    def attributes(self) -> Object:
        resource, _, subresource = self.resource.partition("/")
        plural, _, group = resource.partition(".")
        return {**self._asdict(), "resource": plural, "group": group, "subresource": subresource}


def _needs(verbs: str, resources: str, namespace: str = "", name: str = "") -> list[Need]:
    return [Need(verb, resource, namespace, name) for resource in resources.split() for verb in verbs.split()]


def _for_readings(site: Site) -> list[Need]:
    return _needs("list", _METRICS) if site.policy.usage.source == "metrics-server" else []


def _for_webhook(site: Site, workload: Object) -> list[Need]:
    return [
        *_needs("list watch", f"namespaces nodes {_FOR_ADMISSION} {LEASE_RESOURCE}"),
        *_needs("list watch", "configmaps", site.state_namespace, LEDGER),
        *_needs("create patch delete", LEASE_RESOURCE, site.state_namespace),
        *(_for_own_certificates(site) if keeps_own_certificates(workload) else []),
    ]


def _for_own_certificates(site: Site) -> list[Need]:
    return [
        *_needs("get list watch patch", WEBHOOK_RESOURCE, name="waterline"),
        *_needs("create", "secrets", site.state_namespace),
        *_needs("get list watch update", "secrets", site.state_namespace, secret.NAME),
    ]


def _for_scheduler(site: Site, _: Object) -> list[Need]:
    return [
        *_needs("list watch", _FOR_LOAD),
        *_for_readings(site),
        *_needs("create", "pods/binding"),
        *_needs("list watch", "configmaps", site.state_namespace, LEDGER),
        *_needs("create", LEASE_RESOURCE, site.state_namespace),
        *_needs("get update", LEASE_RESOURCE, site.state_namespace, names.WATERLINE_SCHEDULER),
    ]


def _for_descheduler(site: Site, workload: Object) -> list[Need]:
    reading = [
        *_needs("list watch", f"{_FOR_MOVES} {WEBHOOK_RESOURCE}"),
        *_needs("list", _FOR_ADMISSION),
        *_needs("get", "nodes pods namespaces deployments.apps replicasets.apps statefulsets.apps"),
        *_needs("list watch", "horizontalpodautoscalers.autoscaling"),
        *_for_readings(site),
        *_needs("get list watch", LEASE_RESOURCE, site.state_namespace),
        *_needs("get list watch", "configmaps", site.state_namespace, LEDGER),
    ]
    writing = [
        *_needs("create", "pods/eviction events podtemplates"),
        *(_needs("patch", "pods") if site.policy.descheduling.single_replicas == "surge" else []),
        *(_needs("patch", "pods/resize") if site.policy.resizing.enabled else []),
        *(_needs("patch", "nodes") if site.policy.consolidation.enabled else []),
        *_needs("create update delete", "configmaps", site.state_namespace),
        *_needs("create", LEASE_RESOURCE, site.state_namespace),
        *_needs("update", LEASE_RESOURCE, site.state_namespace, names.DESCHEDULER_LEASE),
    ]
    return reading if is_dry_run(workload) else reading + writing


_PARTS = {"webhook": _for_webhook, "scheduler": _for_scheduler, "descheduler": _for_descheduler}


async def _denied(site: Site, needs: Sequence[Need], subject: Object | None = None) -> str:
    """The needs that are not met, in words. With no `subject`, the caller's."""
    path = f"{_REVIEWS}/{'subjectaccessreviews' if subject else 'selfsubjectaccessreviews'}"
    bodies = [{"spec": {"resourceAttributes": need.attributes(), **(subject or {})}} for need in needs]
    replies = await asyncio.gather(*(site.api.post(path, body) for body in bodies))
    return ", ".join(str(need) for need, reply in zip(needs, replies, strict=True) if not reply["status"]["allowed"])


async def caller(site: Site) -> list[Finding]:
    ask = "ask an administrator for a role that grants this"
    findings = []
    if denied := await _denied(site, [*_needs("list", _FOR_MOVES), *_for_readings(site)]):
        findings.append(failed(f"you may not {denied}", f"{ask}: every read-only command needs it"))
    extras = [
        *_needs("list", f"{_FOR_ADMISSION} {LEASE_RESOURCE} {WEBHOOK_RESOURCE}"),
        *_needs("get list", "configmaps", site.state_namespace),
    ]
    if denied := await _denied(site, extras):
        findings.append(warning(f"you may not {denied}", f"{ask}, to see moves, history and what the webhook would do"))
    return findings or [ok("you may read what the read-only commands need")]


async def service_accounts(site: Site) -> list[Finding]:
    findings = []
    for part, needs in _PARTS.items():
        if workload := await site.workload(part):
            findings.append(await _account(site, pod_spec(workload), needs(site, workload)))
    findings += await _scale_out(site)
    return findings or [skipped(f"no component is installed in namespace {site.state_namespace}")]


async def _scale_out(site: Site) -> list[Finding]:
    workload = await site.workload("descheduler") if site.policy.scheduling.scale_out.enabled else None
    if not workload or is_dry_run(workload):
        return []
    denied = await denied_to_account(site, pod_spec(workload), _needs("create delete", "pods", site.state_namespace))
    mend = "enable scheduling.scaleOut in the chart's `policy`, which grants this on Kubernetes 1.30 or later"
    return [failed(f"scale-out is on, but the descheduler may not {denied}", mend)] if denied else []


async def denied_to_account(site: Site, spec: Object, needs: Sequence[Need]) -> str:
    """The needs that are not met for the service account of a part's pod, in words."""
    namespace, name = site.state_namespace, spec.get("serviceAccountName", "default")
    groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{namespace}"]
    return await _denied(site, needs, {"user": f"system:serviceaccount:{namespace}:{name}", "groups": groups})


async def _account(site: Site, spec: Object, needs: Sequence[Need]) -> Finding:
    name = spec.get("serviceAccountName", "default")
    if denied := await denied_to_account(site, spec, needs):
        return failed(f"{name} may not {denied}", "apply the chart or the manifests again, to restore its roles")
    return ok(f"{name} has the permissions that it needs")
