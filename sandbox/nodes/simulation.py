"""Feeds the kubelets, Services and metrics-server from one watch each of pods, nodes and Services."""

import contextlib
import ssl
import time
from collections.abc import AsyncIterator
from typing import Any

import msgspec

from sandbox.host.addresses import HOST
from sandbox.local_pods.runtime import Runtime
from sandbox.local_pods.services import SERVICES
from sandbox.nodes.kubelet import Kubelets
from sandbox.nodes.metrics_server import Labels, MetricsServer
from sandbox.nodes.pods import PODS, Pod
from waterline.kube.client import Api
from waterline.kube.informer import Informer, Table, following
from waterline.kube.kinds import Kind
from waterline.serving import Address, serving
from waterline.tasks import running

_Node = tuple[str, Labels]


class _WireNode(msgspec.Struct):
    metadata: dict[str, Any]


def _to_node(wire: _WireNode) -> _Node:
    return wire.metadata["name"], wire.metadata.get("labels", {})


class Simulation:
    def __init__(self, api: Api, runtime: Runtime, resolution: float, start_delay: float) -> None:
        self._api = api
        self._runtime = runtime
        self.pods: Table[Pod] = Table(lambda pod: pod.uid, self._pod_changed)
        self.nodes: dict[str, Labels] = {}
        self.kubelets = Kubelets(api, runtime, start_delay)
        self.metrics = MetricsServer(self.nodes, self.pods.rows, resolution)
        self._nodes: Table[_Node] = Table(lambda node: node[0], self._node_changed)

    def watching(self) -> contextlib.AbstractAsyncContextManager[None]:
        """Each entry begins with new lists."""
        return following(
            Informer(self._api, PODS, self.pods),
            Informer(self._api, Kind("/api/v1/nodes", _WireNode, _to_node), self._nodes),
            Informer(self._api, SERVICES, self._runtime.services.table),
        )

    @contextlib.asynccontextmanager
    async def running(self, metrics_port: int, tls: ssl.SSLContext) -> AsyncIterator[None]:
        async with (
            running(self._runtime.services.route_forever()),
            running(self.metrics.scrape_forever()),
            serving(self.metrics.application(), Address(HOST, metrics_port), tls),
        ):
            try:
                yield
            finally:
                self.kubelets.reset()

    def reset(self) -> None:
        self.kubelets.reset()
        self._runtime.reset()
        self.metrics.reset()

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        self.kubelets.pod_changed(old, new)
        self.metrics.meters.pod_changed(old, new, time.time_ns())

    def _node_changed(self, old: _Node | None, new: _Node | None) -> None:
        if new:
            self.nodes[new[0]] = new[1]
            if not old:
                self.metrics.meters.node_added(new[0], time.time_ns())
        elif old:
            del self.nodes[old[0]]
