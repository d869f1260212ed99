"""The most that a node can give a workload's pod, and recommendations cut down to that."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from waterline.admission.requests import request_name
from waterline.fit.node_rules import may_run_on
from waterline.model.cluster import Cluster
from waterline.model.namespaces import Namespace
from waterline.model.pods import Pod
from waterline.model.specs import Container, PodSpec, to_amount
from waterline.model.workloads import workload_of
from waterline.policy.admission import Admission
from waterline.policy.settings import settings_for
from waterline.recommending.published import Key
from waterline.recommending.sizing import lowered_to, total_request, with_requests
from waterline.units import NOTHING, RESOURCES, Amount


class NodeRoom:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._rooms = {name: node.allocatable for name, node in cluster.nodes.items()}
        for pod in cluster.pods.values():
            if (pod.is_daemon or pod.is_static) and pod.node in self._rooms:
                self._rooms[pod.node] = self._rooms[pod.node].minus(pod.spec.requests)

    def smallest(self) -> Amount | None:
        return _least([room for room in self._rooms.values() if min(room) > 0])

    def for_workload(self, pods: Sequence[Pod], spec: PodSpec, wanted: Amount) -> Amount | None:
        """What one pod's containers can have, on the node that comes nearest to `wanted`. None if no node is known."""
        overhead = to_amount(spec.overhead)
        room = self._room(pods, spec, wanted.plus(overhead))
        return room and room.minus(overhead)

    def _room(self, pods: Sequence[Pod], spec: PodSpec, wanted: Amount) -> Amount | None:
        placed = [pod for pod in pods if pod.node in self._rooms]
        if pods[0].is_daemon:  # it must fit on each of its nodes, beside all that is there
            return _least([self._unrequested(pod.node).plus(pod.spec.requests) for pod in placed])
        own = [self._rooms[pod.node] for pod in placed]
        if own and any(volume.claim for volume in spec.volumes):  # a volume may tie each replica to where it is
            return _least(own)
        rooms = set()
        for name in (*(pod.node for pod in placed), *self._rooms):
            if (room := self._rooms[name]) not in rooms and self._takes(name, spec):
                if _share(room, wanted) == 1:
                    return room
                rooms.add(room)
        return max(sorted(rooms or own), key=lambda room: _share(room, wanted), default=None)

    def _unrequested(self, name: str) -> Amount:
        return self._cluster.nodes[name].allocatable.minus(self._cluster.requested.get(name, NOTHING))

    def _takes(self, name: str, spec: PodSpec) -> bool:
        node = self._cluster.nodes[name]
        return (
            node.ready
            and not (node.cordoned or node.terminating)
            and may_run_on(spec, node)
            and all(amount <= node.other_allocatable.get(key, 0) for key, amount in spec.other_requests.items())
        )


def within_nodes(amounts: Mapping[Key, Amount], cluster: Cluster, admission: Admission) -> dict[Key, Amount]:
    """The recommendations, such that a pod that the webhook gives them to fits a node that it may run on."""
    by_workload = defaultdict[tuple[str, str], dict[str, Amount]](dict)
    for (namespace, workload, container), amount in amounts.items():
        by_workload[namespace, workload][container] = amount
    replicas = defaultdict[tuple[str, str | None], list[Pod]](list)
    for pod in cluster.pods.values():
        replicas[pod.namespace, workload_of(cluster, pod)].append(pod)
    nodes, fitted = NodeRoom(cluster), dict[Key, Amount]()
    smallest = nodes.smallest()
    for key, wanted in by_workload.items():
        if pods := replicas.get(key):
            newest = max(pods, key=lambda pod: (pod.created, pod.name))
            containers, own = _as_admitted(newest, cluster, admission)
            room = nodes.for_workload(pods, newest.spec, _most_asked(containers, own, wanted))
        else:  # scaled to zero, so where it may run is not known
            containers, own, room = [Container(name) for name in wanted], set(), smallest
        capped = _capped(wanted, containers, own, room) if room else wanted
        fitted |= {(*key, name): amount for name, amount in capped.items()}
    return fitted


def _as_admitted(pod: Pod, cluster: Cluster, admission: Admission) -> tuple[list[Container], set[tuple[str, str]]]:
    """The next pod's containers with the fixed defaults, and the (resource, container) whose request is their own."""
    namespace = cluster.namespaces.get(pod.namespace) or Namespace(pod.namespace)
    given = settings_for(admission, namespace, pod.labels, pod.annotations, pod.owner)

    containers: Sequence[Container] = pod.spec.containers
    own = {(name, c.name) for c in containers for name in c.requests if request_name(name, c.name) not in pod.injected}
    for resource, default in zip(RESOURCES, (given.cpu_millis, given.memory_bytes), strict=True):
        gaps = {c.name: 0 if c.role == "init" else default or 0 for c in containers if (resource, c.name) not in own}
        containers = with_requests(containers, resource, gaps)
    return list(containers), own


def _most_asked(containers: Sequence[Container], own: set[tuple[str, str]], wanted: Mapping[str, Amount]) -> Amount:
    totals = []
    for index, resource in enumerate(RESOURCES):
        learned = {name: amount[index] for name, amount in wanted.items()}
        gaps = {name: amount for name, amount in learned.items() if (resource, name) not in own}
        totals.append(max(total_request(containers, resource, each) for each in (learned, gaps)))
    return Amount(*totals)


def _capped(
    wanted: Mapping[str, Amount], containers: Sequence[Container], own: set[tuple[str, str]], room: Amount
) -> dict[str, Amount]:
    """They fit beside the requests that the author states, and also if the author removes those."""
    found = []
    for index, resource in enumerate(RESOURCES):
        learned = lowered_to(room[index], containers, resource, {name: each[index] for name, each in wanted.items()})
        gaps = {name: amount for name, amount in learned.items() if (resource, name) not in own}
        others = {name: amount for name, amount in learned.items() if name not in gaps}
        found.append({**others, **lowered_to(room[index], containers, resource, gaps)})
    cpu, memory = found
    return {name: Amount(cpu[name], memory[name]) for name in wanted if name in cpu and name in memory}


def _share(room: Amount, wanted: Amount) -> float:
    return min(1.0, *(has / max(needs, 1) for has, needs in zip(room, wanted, strict=True)))


def _least(rooms: Sequence[Amount]) -> Amount | None:
    return Amount(*map(min, zip(*rooms, strict=True))) if rooms else None
