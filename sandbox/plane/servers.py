"""Runs etcd, kube-apiserver, the controller manager and schedulers."""

import base64
import contextlib
import http.client
import json
import secrets
import ssl
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from certs.issuing import issue_serving, make_authority
from sandbox.errors import SandboxError
from sandbox.host.addresses import HOST, Addresses
from sandbox.host.processes import Process, Workspace
from sandbox.host.programs import program
from sandbox.waiting import wait
from waterline.names import DEFAULT_SCHEDULER

_CONTROLLER_MANAGER = "kube-controller-manager"
_QPS = 2000
_START_SECONDS = 300


class Site(NamedTuple):
    """Where the API server listens, and what its kind of node needs of the control plane."""

    host: str
    port: int
    services: str  # the range of ClusterIPs
    nodes: tuple[str, ...]  # those with a kubelet of their own, which needs a token
    api_flags: tuple[str, ...]
    controller_flags: tuple[str, ...]

    @classmethod
    def for_simulated_nodes(cls, addresses: Addresses) -> "Site":
        """They send no heartbeats and have no pod network, and nothing would take their not-ready taint off again."""
        controllers = "--controllers=*,-node-lifecycle-controller,-node-ipam-controller,-ttl-controller"
        admission = "--disable-admission-plugins=TaintNodesByCondition"
        return cls(HOST, addresses.port(), addresses.network(), (), (admission,), (controllers,))


class ControlPlane:
    def __init__(self, workspace: Workspace, addresses: Addresses, site: Site) -> None:
        self.node_tokens = {node: secrets.token_hex(16) for node in site.nodes}
        self._workspace = workspace
        self._addresses = addresses
        self._site = site
        self._token = secrets.token_hex(16)
        self._scheduler_flags: dict[str, list[str]] = {}
        self._schedulers: dict[str, Process] = {}
        self._servers: dict[str, Process] = {}
        self._api_flags: list[str] = []

        now = datetime.now(UTC)
        self._validity = (now - timedelta(hours=1), now + timedelta(days=365))
        self._authority = make_authority("waterline-sandbox", *self._validity)
        self.ca_file = workspace.write("ca.crt", self._authority.certificate)
        self.ca_bundle = base64.b64encode(self._authority.certificate).decode()
        self.url = f"https://{site.host}:{site.port}"
        self.kubeconfig = self.write_kubeconfig(self._token)

    def write_kubeconfig(self, token: str) -> Path:
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "current-context": "sandbox",
        }
        return self._workspace.write("kubeconfig", json.dumps(config, indent=2))

    def serving_files(self, *hosts: str) -> tuple[Path, Path]:
        """A certificate for `hosts` that the sandbox's CA has signed, and its key."""
        pair = issue_serving(self._authority, hosts, *self._validity)
        return self._workspace.write("tls.crt", pair.certificate), self._workspace.write("tls.key", pair.key)

    def start_api_server(self) -> None:
        self.etcd_url = self._start_etcd()
        self._api_flags = self._api_server_flags(self.etcd_url)
        self._run_api_server()

    @contextlib.contextmanager
    def api_server_stopped(self) -> Iterator[None]:
        """Its controllers and schedulers start again with it, or their watches would back off for up to a minute."""
        self._servers["kube-apiserver"].kill()
        manager = self._servers.pop(_CONTROLLER_MANAGER, None)
        if manager:
            manager.kill()
        try:
            yield
        finally:
            self._run_api_server()
            with self.schedulers_stopped():
                if manager:
                    self._run_controller_manager()

    def start_controllers(self) -> None:
        self._run_controller_manager()
        self.start_scheduler(DEFAULT_SCHEDULER)

    def start_scheduler(self, name: str, extra_config: Mapping[str, Any] | None = None, port: int = 0) -> Process:
        """With a `port`, it serves /readyz there."""
        if name in self._schedulers:
            raise SandboxError(f"a scheduler named {name} already runs")
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": _QPS, "burst": _QPS},
            "leaderElection": {"leaderElect": False},
            "profiles": [{"schedulerName": name}],
            **(extra_config or {}),
        }
        flags = [f"--config={self._workspace.write('scheduler.json', json.dumps(config))}", f"--secure-port={port}"]
        if port:
            certificate, key = self.serving_files(HOST)
            flags += [f"--bind-address={HOST}", f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}"]
        self._scheduler_flags[name] = flags
        self._run_scheduler(name)
        return self._schedulers[name]

    def stop_added_schedulers(self) -> None:
        for name in self._schedulers.keys() - {DEFAULT_SCHEDULER}:
            self._schedulers.pop(name).kill()

    @contextlib.contextmanager
    def schedulers_stopped(self) -> Iterator[None]:
        # Ended, not suspended: one that woke would try to bind the pods that it missed, and mark them as failures.
        for scheduler in self._schedulers.values():
            scheduler.kill()
        try:
            yield
        finally:
            for name in self._schedulers:
                self._run_scheduler(name)

    def require_running(self) -> None:
        for process in (*self._servers.values(), *self._schedulers.values()):
            process.require_running()

    def await_ready(self, process: Process, port: int, token: str = "", host: str = HOST) -> None:
        """Wait until a server with a certificate of the sandbox's answers 200 on /readyz."""
        tls = ssl.create_default_context(cafile=self.ca_file)

        def ready() -> bool:
            process.require_running()
            self.require_running()
            connection = http.client.HTTPSConnection(host, port, context=tls, timeout=5)
            with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
                connection.request("GET", "/readyz", headers={"Authorization": f"Bearer {token}"} if token else {})
                return connection.getresponse().status == 200
            return False

        try:
            wait(ready, f"{process.name} to be ready", _START_SECONDS)
        except SandboxError as error:
            if process.returncode is not None:
                raise
            raise SandboxError(f"{error}\nThe log of {process.name} ends:\n{process.tail()}") from None

    def _serve(self, name: str, *flags: str) -> Process:
        self._servers[name] = self._workspace.spawn(name, [program(name), *flags])
        return self._servers[name]

    def _run_controller_manager(self) -> None:
        self._serve(
            _CONTROLLER_MANAGER,
            f"--kubeconfig={self.kubeconfig}",
            *self._site.controller_flags,
            f"--root-ca-file={self.ca_file}",
            f"--kube-api-qps={_QPS}",
            f"--kube-api-burst={_QPS}",
            f"--flex-volume-plugin-dir={self._workspace.folder / 'volume-plugins'}",
            "--leader-elect=false",
            "--secure-port=0",
        )

    def _run_scheduler(self, name: str) -> None:
        flags = self._scheduler_flags[name]
        self._schedulers[name] = self._workspace.spawn(f"kube-scheduler {name}", [program("kube-scheduler"), *flags])

    def _run_api_server(self) -> None:
        self.await_ready(self._serve("kube-apiserver", *self._api_flags), self._site.port, self._token, self._site.host)

    def _start_etcd(self) -> str:
        clients, peers = (f"http://{HOST}:{self._addresses.port()}" for _ in range(2))
        self._serve(
            "etcd",
            f"--data-dir={self._workspace.folder / 'etcd'}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            f"--quota-backend-bytes={8 << 30}",
            "--heartbeat-interval=20",
            "--election-timeout=100",
            "--unsafe-no-fsync",
        )
        return clients

    def _api_server_flags(self, etcd: str) -> list[str]:
        site = self._site
        certificate, key = self.serving_files(site.host, "localhost")
        token_certificate, token_key = self.serving_files("service-accounts")
        users = [f"{token},system:node:{node},{node},system:nodes" for node, token in self.node_tokens.items()]
        tokens = self._workspace.write("tokens.csv", "\n".join([f"{self._token},admin,admin,system:masters", *users]))
        return [
            f"--etcd-servers={etcd}",
            f"--bind-address={site.host}",
            f"--advertise-address={site.host}",
            f"--secure-port={site.port}",
            f"--service-cluster-ip-range={site.services}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=Node,RBAC",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={token_certificate}",
            f"--service-account-signing-key-file={token_key}",
            *site.api_flags,
            "--allow-privileged=true",
            "--delete-collection-workers=8",
            "--profiling=false",
        ]
