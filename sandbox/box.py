"""The sandbox as tests, benchmarks and the demo see it: one synchronous object that joins the parts."""

import contextlib
import json
import ssl
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from sandbox import chart, observer, scenes
from sandbox.clients import Clients
from sandbox.commands import Policy
from sandbox.errors import SandboxError
from sandbox.host import programs
from sandbox.host.addresses import HOST, Addresses
from sandbox.host.processes import Process, Workspace
from sandbox.local_pods.runtime import Runtime
from sandbox.nodes import metrics_server
from sandbox.nodes.controls import Crashes, Load, Readiness
from sandbox.nodes.simulation import Simulation
from sandbox.objects import Object
from sandbox.plane import webhook_registration
from sandbox.plane.reset import Sweeper
from sandbox.plane.scheduler import WaterlineScheduler, is_ready, shipped_config
from sandbox.plane.servers import ControlPlane, Site
from waterline.names import WATERLINE_SCHEDULER


class Sandbox(Clients):
    """`resolution` is the seconds between scrapes, and `start_delay` those from a pod's binding to its readiness."""

    def __init__(self, resolution: float = 0.5, start_delay: float = 0.0) -> None:
        self._resolution = resolution
        self._start_delay = start_delay

    def __enter__(self) -> Self:
        programs.fetch()
        with contextlib.ExitStack() as stack:
            self._addresses = stack.enter_context(contextlib.closing(Addresses()))
            workspace = stack.enter_context(contextlib.closing(Workspace()))
            site = Site.for_simulated_nodes(self._addresses)
            self.connect(stack, workspace, ControlPlane(workspace, self._addresses, site))
            self._start_simulation(stack)
            self.plane.start_controllers()
            self._sweeper = Sweeper(self.api)
            self.wait(lambda: self.find("/api/v1/namespaces/default/serviceaccounts/default"), "the controllers")
            self.background.run(self._sweeper.remember())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def wait_for_readings(self) -> None:
        def knows_every_node() -> bool:
            known = self.background.call(lambda: set(self.simulation.nodes))
            return known == {node["metadata"]["name"] for node in self.items("/api/v1/nodes")}

        self.wait(knows_every_node, "the simulators to see the nodes")
        self.load.wait_for_readings()

    def place(self, workload: Object, nodes: Sequence[str]) -> None:
        """Create a workload with its first pods on exactly these nodes, and wait until its status shows them."""
        self.place_all([(workload, nodes)])

    def place_all(self, scene: Iterable[scenes.Placement]) -> None:
        scenes.place_all(self, self.plane, self.simulation, list(scene))

    def observe(self) -> contextlib.AbstractContextManager[observer.Seen]:
        return observer.observe(self)

    def free_port(self) -> int:
        return self._addresses.port()

    def start_scheduler(self, name: str, extra_config: Mapping[str, Any] | None = None) -> None:
        """Start another stock kube-scheduler; `extra_config` replaces top-level keys of its configuration."""
        self.plane.start_scheduler(name, extra_config)

    def start_waterline_scheduler(
        self, policy: Policy = None, config: Mapping[str, Any] | None = None
    ) -> WaterlineScheduler:
        """Start the extender and a kube-scheduler with the shipped configuration, whose keys `config` replaces."""
        port, probe_port, scheduler_port = (self.free_port() for _ in range(3))
        flags = ["--listen", f"{HOST}:{port}", "--probe-listen", f"{HOST}:{probe_port}"]
        extender = self.spawn_waterline("extender", *flags, policy=policy)
        config = {**shipped_config(port), **(config or {})}
        scheduler = self.plane.start_scheduler(WATERLINE_SCHEDULER, config, scheduler_port)
        self.wait(lambda: is_ready(extender, probe_port), "the extender to be ready")
        self.plane.await_ready(scheduler, scheduler_port)
        return WaterlineScheduler(scheduler, extender, port)

    @contextlib.contextmanager
    def api_server_stopped(self) -> Iterator[None]:
        """The simulators list everything again afterwards, so that no later story finds their watches backing off."""
        self._watches.close()
        try:
            with self.plane.api_server_stopped():
                yield
        finally:
            self._watch()
        self.await_metrics()

    def restart_api_server(self) -> None:
        with self.api_server_stopped():
            pass

    def transcript(self) -> str:
        """All that `waterline` commands and running pods have printed since the last reset."""
        return "\n".join(filter(None, [self._commands.transcript(), self.background.call(self._runtime.transcript)]))

    def processes_of(self, pod: Object) -> list[Process]:
        """Each process that the pod's containers have had, oldest first."""
        return self._runtime.processes(pod["metadata"]["namespace"], pod["metadata"]["name"])

    def logs(self, pod: Object) -> str:
        return "".join(process.output() for process in self.processes_of(pod))

    def install_chart(self, values: Mapping[str, Any] | None = None) -> None:
        """Install or upgrade the release, and return once it is at work. Its pods need nodes."""
        file = self.workspace.write("values.json", json.dumps(values or {}))
        place = ("--namespace", chart.NAMESPACE, "--create-namespace")
        self.helm("upgrade", "--install", chart.RELEASE, chart.CHART, *place, "--values", file)
        self.await_waterline()

    def await_waterline(self) -> None:
        """Wait until the installed Deployments are Ready and the API server calls the webhook. A crash fails it."""

        def ready() -> bool:
            for pod in self.pods(chart.NAMESPACE):
                for process in self.processes_of(pod):
                    if process.returncode:
                        process.require_running()
            return chart.is_rolled_out(self)

        try:
            self.wait(ready, "Waterline's pods to be Ready")
            webhook_registration.await_injection(self, self.plane.require_running)
        except SandboxError as error:
            raise SandboxError(f"{error}\n{self.transcript()[-4000:]}") from None

    def install_webhook(self, policy: Policy = None, failure_policy: str = "Fail") -> Process:
        """Start the webhook, register it, and return once the API server calls it."""
        port = self.free_port()
        certificate, key = self.plane.serving_files(HOST)
        flags: list[str | Path] = ["--listen", f"{HOST}:{port}", "--tls-cert", certificate, "--tls-key", key]
        webhook = self.spawn_waterline("webhook", *flags, policy=policy)
        self.plane.await_ready(webhook, port)
        webhook_registration.register_webhook(
            self, f"https://{HOST}:{port}/mutate", self.plane.ca_bundle, failure_policy
        )
        webhook_registration.await_injection(self, webhook.require_running)
        return webhook

    def reset(self) -> None:
        """Remove every process, object and override that was added since the start."""
        self._commands.reset()
        self.plane.stop_added_schedulers()
        self.wait(lambda: self.background.run(self._sweeper.sweep()), "the cluster to be empty")
        self.wait(lambda: not self.simulation.pods.rows and not self.simulation.nodes, "the simulators to catch up")
        self.background.call(self.simulation.reset)

    def _watch(self) -> None:
        self._watches.enter_context(self.background.holding(self.simulation.watching()))

    def _start_simulation(self, stack: contextlib.ExitStack) -> None:
        port = self.free_port()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*self.plane.serving_files(metrics_server.SERVICE_HOST))
        self._runtime = Runtime(self.api, self.workspace, self.plane, self._addresses.network())
        self.simulation = Simulation(self.api, self._runtime, self._resolution, self._start_delay)
        stack.enter_context(self.background.holding(self.simulation.running(port, tls)))
        self._watches = stack.enter_context(contextlib.ExitStack())
        self._watch()
        self.load = Load(self.background, self.simulation.metrics)
        self.readiness = Readiness(self.background, self.simulation)
        self.crashes = Crashes(self.background, self.simulation)
        for obj in metrics_server.registration(port, self.plane.ca_bundle):
            self.create(obj)
        self.await_metrics()
