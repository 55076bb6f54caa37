"""etcd, the API server, the controllers and the scheduler, on loopback."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from kubernetes_asyncio.client import ApiClient, Configuration

from labspawner.cluster.client.api import Json, KubeApi, KubeError
from labspawner.cluster.gpus.resources import NVIDIA
from labspawner.sandbox.description import HamiSettings
from labspawner.sandbox.folder import Folder, write_private
from labspawner.sandbox.hami.scheduler import NAME as HAMI_SCHEDULER
from labspawner.sandbox.processes import LOOPBACK, Child, claim_port
from labspawner.sandbox.simulated.log_server import write_credentials

Launcher = Callable[[str, list[str | Path]], Awaitable[Child]]

# Socket files in the control plane's private folder. On a port, etcd would make every local
# user a cluster admin.
_ETCD = "unix://etcd:1"
_ETCD_PEER = "unix://etcd:2"
_CONTROLLERS = (
    "clusterrole-aggregation,deployment,garbagecollector,job,namespace,persistentvolume-binder,"
    "podgc,pv-protection,pvc-protection,replicaset,resourceclaim-controller,resourcequota,"
    "root-ca-cert-publisher,serviceaccount,statefulset"
)
_QPS, _BURST = 200, 400


class ControlPlane:
    def __init__(self, folder: Folder, programs: Path, launch: Launcher) -> None:
        self._folder = folder
        self._home = folder.control_plane
        self._programs = programs
        self._launch = launch
        self._port = claim_port()
        self._url = f"https://{LOOPBACK}:{self._port}"
        self._certificate = self._home / "serving" / "apiserver.crt"
        self._token = folder.secret("cluster-admin")

    async def start_api_server(self) -> KubeApi:
        await self._start_etcd()
        key = self._signing_key()
        tokens = self._home / "tokens.csv"
        write_private(tokens, f"{self._token},admin,admin,system:masters\n")
        # The API server signs its own certificate, and would keep one that has expired.
        shutil.rmtree(self._certificate.parent, ignore_errors=True)
        write_credentials(self._folder.kubelet_credentials)
        server = await self._run(
            "kube-apiserver",
            f"--etcd-servers={_ETCD}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self._port}",
            f"--cert-dir={self._certificate.parent}",
            f"--token-auth-file={tokens}",
            f"--kubelet-client-certificate={self._folder.kubelet_credentials}",
            f"--kubelet-client-key={self._folder.kubelet_credentials}",
            "--kubelet-preferred-address-types=InternalIP",
            "--anonymous-auth=false",
            "--authorization-mode=RBAC",
            "--allow-privileged=true",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            # No node controller runs to lift the taint that this plugin puts on new nodes.
            "--disable-admission-plugins=TaintNodesByCondition",
            # etcd 3.4 lacks the progress notifications that the cache needs.
            "--watch-cache=false",
            "--profiling=false",
        )
        await server.until(self._listens)
        configuration = Configuration(self._url, {"BearerToken": f"Bearer {self._token}"})
        configuration.ssl_ca_cert = str(self._certificate)
        api = KubeApi(ApiClient(configuration))
        try:
            await server.until(lambda: _is_ready(api))
        except BaseException:
            await api.close()
            raise
        self.write_kubeconfig(self._folder.kubeconfig, self._token)
        return api

    async def start_controllers(self, extender_url: str, hami: HamiSettings) -> None:
        kubeconfig = str(self._folder.kubeconfig)
        await self._run(
            "kube-controller-manager",
            f"--kubeconfig={kubeconfig}",
            f"--controllers={_CONTROLLERS}",
            f"--root-ca-file={self._certificate}",
            f"--kube-api-qps={_QPS}",
            f"--kube-api-burst={_BURST}",
            "--leader-elect=false",
            "--secure-port=0",
        )
        configuration = self._home / "scheduler.json"
        write_private(configuration, _scheduler_configuration(kubeconfig, extender_url, hami))
        await self._run("kube-scheduler", f"--config={configuration}", "--secure-port=0")

    def write_kubeconfig(self, path: Path, token: str) -> None:
        cluster = {"server": self._url, "certificate-authority": str(self._certificate)}
        write_private(
            path,
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "sandbox", "cluster": cluster}],
                "users": [{"name": "sandbox", "user": {"token": token}}],
                "contexts": [
                    {"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}
                ],
                "current-context": "sandbox",
            },
        )

    async def _start_etcd(self) -> None:
        socket = self._home / _ETCD.removeprefix("unix://")
        socket.unlink(missing_ok=True)
        etcd = await self._run(
            "etcd",
            "--data-dir=etcd-data",
            f"--listen-client-urls={_ETCD}",
            f"--advertise-client-urls={_ETCD}",
            f"--listen-peer-urls={_ETCD_PEER}",
            f"--initial-advertise-peer-urls={_ETCD_PEER}",
            f"--initial-cluster=default={_ETCD_PEER}",
            # A single member has no one to wait for.
            "--heartbeat-interval=20",
            "--election-timeout=100",
            "--logger=zap",
        )
        await etcd.until(lambda: asyncio.to_thread(socket.exists))

    async def _run(self, program: str, *arguments: str) -> Child:
        return await self._launch(program, [self._programs / program, *arguments])

    async def _listens(self) -> bool:
        try:
            _, writer = await asyncio.open_connection(LOOPBACK, self._port)
        except OSError:
            return False
        writer.close()
        return self._certificate.with_suffix(".key").exists()

    def _signing_key(self) -> Path:
        path = self._home / "service-accounts.key"
        if not path.exists():
            pem = ec.generate_private_key(ec.SECP256R1()).private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
            write_private(path, pem.decode())
        return path


async def _is_ready(api: KubeApi) -> bool:
    # /readyz does not answer in JSON. This object is made by one of the last start-up steps.
    try:
        return await api.find("/api/v1/namespaces/default/services/kubernetes") is not None
    except KubeError:
        return False


def _scheduler_configuration(kubeconfig: str, extender_url: str, hami: HamiSettings) -> Json:
    """kube-scheduler's configuration, in which HAMi is a second profile with an extender."""
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": kubeconfig, "qps": _QPS, "burst": _BURST},
        "leaderElection": {"leaderElect": False},
        "profiles": [
            {"schedulerName": "default-scheduler"},
            {"schedulerName": HAMI_SCHEDULER},
        ],
        "extenders": [
            {
                "urlPrefix": extender_url,
                "filterVerb": "filter",
                "nodeCacheCapable": True,
                "httpTimeout": "30s",
                # The other profile has to count whole cards, which go by the usual name.
                "managedResources": [
                    {"name": name, "ignoredByScheduler": name != NVIDIA}
                    for name in hami.resources.model_dump().values()
                ],
            }
        ],
    }
