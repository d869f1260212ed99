"""A pod as admission sees it. Only the fields that decisions read are decoded.

None stands for a field that is absent, since a JSON patch must create a parent before its child.
"""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from waterline.model.meta import Owner, Wire

Quantities = dict[str, str | int | float]


class Resources(Wire):
    requests: Quantities | None = None
    limits: Quantities | None = None


class Container(Wire):
    name: str = ""
    resources: Resources | None = None
    restart_policy: str | None = None


class Toleration(Wire):
    operator: str | None = None


class NodeAffinity(Wire):
    preferred: list[msgspec.Raw] | None = msgspec.field(
        default=None, name="preferredDuringSchedulingIgnoredDuringExecution"
    )


class Affinity(Wire):
    node_affinity: NodeAffinity | None = None


class Spec(Wire):
    containers: list[Container] | None = None
    init_containers: list[Container] | None = None
    resources: Resources | None = None
    overhead: Quantities | None = None
    scheduler_name: str | None = None
    node_name: str | None = None
    priority_class_name: str | None = None
    priority: int | None = None
    active_deadline_seconds: int | None = None
    affinity: Affinity | None = None
    tolerations: list[Toleration] | None = None
    resource_claims: list[object] | None = None
    workload_ref: object = None
    scheduling_group: object = None

    def all_containers(self) -> list[Container]:
        return [*(self.init_containers or ()), *(self.containers or ())]

    def located_containers(self) -> dict[str, Container]:
        """By JSON pointer."""
        located = {}
        for at, each in enumerate(self.init_containers or ()):
            located[f"/spec/initContainers/{at}"] = each
        for at, each in enumerate(self.containers or ()):
            located[f"/spec/containers/{at}"] = each
        return located


class Metadata(Wire):
    name: str = ""
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    owner_references: list[Owner] | None = None


class NewPod(Wire):
    metadata: Metadata
    spec: Spec

    @property
    def controller(self) -> Owner | None:
        for owner in self.metadata.owner_references or ():
            if owner.controller:
                return owner
        return None

    def with_cpu(self, millis: Mapping[str, int]) -> "NewPod":
        """Returns a copy with these CPU requests, by container, for those that have resources."""

        def changed(each: Container) -> Container:
            if each.name not in millis or each.resources is None:
                return each
            requests = {**(each.resources.requests or {}), "cpu": f"{millis[each.name]}m"}
            return replace(each, resources=replace(each.resources, requests=requests))

        apps, inits = (list(map(changed, group or ())) for group in (self.spec.containers, self.spec.init_containers))
        return replace(self, spec=replace(self.spec, containers=apps, init_containers=inits))


decode_pod = msgspec.json.Decoder(NewPod).decode
