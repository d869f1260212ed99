"""Which requests may change under a workload's HPAs: those whose targets can be patched with them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from insight.recommend.autoscalers import Autoscalers
from insight.recommend.targets import Target, targets_of
from waterline.admission.amounts import quantity_of
from waterline.admission.autoscalers import Autoscaler, autoscaler_objection
from waterline.model.cluster import Cluster
from waterline.model.pods import Pod
from waterline.model.workloads import Workload, top_owner
from waterline.reasons import Code, Reason
from waterline.recommending.patches import Changes, Patch

PATCHABLE = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")


class Scaling:
    """The HPAs of one workload. `remarks` says, by container, what they have kept out of its patch."""

    def __init__(
        self, cluster: Cluster, pod: Pod, workload: str, known: Sequence[Autoscaler], whole: Autoscalers
    ) -> None:
        self.remarks = defaultdict[str, list[Reason]](list)
        self._cluster, self._pod, self._workload = cluster, pod, workload
        self._followed, self._fixed = [], []
        for hpa in (each for each in known if each.divisors and _may_scale(each, workload)):
            found = whole.get((hpa.namespace, hpa.name))
            if found and found.metrics and f"{hpa.target_kind}/{hpa.target_name}" == workload:
                self._followed.append(found)
            else:
                self._fixed.append(hpa)

    def allowed(self, wanted: Changes, trial: Callable[[Changes], Patch]) -> Changes:
        """Leaving one request out can change the others, so each result is tried again."""
        allowed = {resource: dict(requests) for resource, requests in wanted.items()}
        for resource, requests in wanted.items():
            for name in requests:
                if objection := autoscaler_objection(self._fixed, resource, name):
                    del allowed[resource][name]
                    self.remarks[name].append(Code.SCALED_ON_REQUEST(**objection.details))
        while self._followed and (stuck := next(self._stuck(trial(allowed)), None)):
            target, why = stuck
            hpa = target.autoscaler.name
            for name in list(filter(target.covers, allowed[target.resource])):
                del allowed[target.resource][name]
                self.remarks[name].append(Code.SCALED_ON_REQUEST(autoscaler=hpa, resource=target.resource))
                self.remarks[name].append(Code.TARGET_NOT_PATCHED(autoscaler=hpa, why=why))
        return allowed

    def targets(self, patch: Patch) -> list[Target]:
        return [each for hpa in self._followed for each in targets_of(hpa, self._pod, patch.containers, patch.changes)]

    def _stuck(self, patch: Patch) -> Iterator[tuple[Target, str]]:
        return ((target, why) for target in self.targets(patch) if (why := self._obstacle(target, patch)))

    def _obstacle(self, target: Target, patch: Patch) -> str:
        owner = top_owner(self._cluster, self._pod)
        if owner and Workload(self._cluster, owner).rolling:
            return "the workload is rolling out"
        if target.doubt:
            return target.doubt
        if not target.is_close:
            return f"no whole percentage keeps the {target.resource} usage at which it scales"
        if target.autoscaler.owner:
            return f"{target.autoscaler.owner} owns it: {_by_hand(target, patch)}"
        if self._workload.startswith("ReplicaSet/"):
            return f"a ReplicaSet does not replace its pods: {_by_hand(target, patch)}"
        return ""


def _by_hand(target: Target, patch: Patch) -> str:
    changes = patch.changes[target.resource].items()
    requests = ", ".join(
        f"{quantity_of(target.resource, new)} for {name}" for name, new in changes if target.covers(name)
    )
    steps = [
        f"request {requests}",
        f"change the {target.resource} target from {target.percent}% to {target.new_percent}%",
    ]
    return ", then ".join(reversed(steps) if target.goes_first else steps)


def _may_scale(hpa: Autoscaler, workload: str) -> bool:
    """An operator's own kind may stand above the workload. Operators name what they make after it."""
    if hpa.target_kind in PATCHABLE:
        return f"{hpa.target_kind}/{hpa.target_name}" == workload
    return hpa.target_name in workload.partition("/")[2]
