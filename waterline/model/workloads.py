"""A workload: the replicas that stand in for each other, such as a Deployment's across its ReplicaSets."""

from waterline.model.cluster import Cluster
from waterline.model.controllers import Controller
from waterline.model.meta import Labels, Owner
from waterline.model.pods import HASH_LABEL, Pod

HASH_LABELS = {"Deployment": HASH_LABEL, "Rollout": "rollouts-pod-template-hash"}
_REVISION_LABEL = "controller-revision-hash"


def workload_name(owner: Owner, pod_labels: Labels) -> str:
    """Kind/name, from a pod alone: a ReplicaSet is named after its owner and its template's hash."""
    for kind, label in HASH_LABELS.items() if owner.kind == "ReplicaSet" else ():
        if label in pod_labels and owner.name.endswith(suffix := f"-{pod_labels[label]}"):
            return f"{kind}/{owner.name.removesuffix(suffix)}"
    return f"{owner.kind}/{owner.name}"


def top_owner(cluster: Cluster, pod: Pod) -> Owner | None:
    """What owns the pod's ReplicaSet, if anything does; otherwise the pod's own controller."""
    if pod.owner is None:
        return None
    controller = cluster.controllers.get(pod.owner.uid)
    if controller is not None and controller.kind == "ReplicaSet" and controller.owner is not None:
        return controller.owner
    return pod.owner


def workload_of(cluster: Cluster, pod: Pod) -> str | None:
    """Kind/name. A Job or a bare pod has none, since its name does not come back."""
    owner = top_owner(cluster, pod)
    return None if owner is None or owner.kind == "Job" or pod.is_static else f"{owner.kind}/{owner.name}"


def replicas_of(cluster: Cluster, workload_uid: str) -> list[Pod]:
    pods = list(cluster.pods_of[workload_uid])
    for part in cluster.children[workload_uid]:
        if part.kind == "ReplicaSet":
            pods.extend(cluster.pods_of[part.uid])
    return pods


class Workload:
    """As it is at one moment. Nearly every use asks for all of this, so none of it is put off."""

    __slots__ = ("controllers", "desired", "owner", "pods", "ready", "replica_sets", "top", "uid")

    def __init__(self, cluster: Cluster, owner: Owner) -> None:
        self.owner = owner
        self.uid = uid = owner.uid
        # None for a kind that is known only by its ReplicaSets, such as an Argo Rollout.
        self.top: Controller | None = cluster.controllers.get(uid)
        # Those that are meant to have pods.
        self.replica_sets = [part for part in cluster.children[uid] if part.kind == "ReplicaSet" and part.desired]
        self.controllers = [self.top, *self.replica_sets] if self.top else self.replica_sets
        self.desired = self.top.desired if self.top else sum(part.desired for part in self.replica_sets)
        # Its replicas, less those that are being deleted.
        self.pods = [pod for pod in replicas_of(cluster, uid) if not pod.terminating]
        self.ready = len([pod for pod in self.pods if pod.ready_since is not None])

    @property
    def name(self) -> str:
        return f"{self.owner.kind}/{self.owner.name}"

    @property
    def rolling(self) -> bool:
        top = self.top
        if top is not None and top.observed and top.outdated:
            return True
        is_custom = top is not None and top.api_version != "apps/v1"  # it has no status that is sure to tell
        return len(self.replica_sets) > 1 or (is_custom and self.has_several_revisions)

    @property
    def has_several_revisions(self) -> bool:
        return len({pod.labels.get(_REVISION_LABEL) for pod in self.pods}) > 1

    @property
    def status_lags(self) -> bool:
        """Its controllers have not seen its spec, or do not yet count every replica as available."""
        return any(
            not each.observed or (each.available is not None and each.available < each.desired)
            for each in self.controllers
        )
