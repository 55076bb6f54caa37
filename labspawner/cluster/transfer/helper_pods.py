"""A short-lived pod that runs one of our scripts on a volume, and serves the hub alone."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from importlib.resources import files
from uuid import uuid4

import aiohttp

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import PODS, Json
from labspawner.cluster.client.pacing import yielding
from labspawner.cluster.client.scheduling import keep_off_nodes, keep_to_node, send_to_node
from labspawner.cluster.pods.binding import DO_NOT_DISRUPT
from labspawner.cluster.pods.cards import NO_CARDS
from labspawner.cluster.pods.removal import launch_of, remove_helper
from labspawner.cluster.pods.startup_watch import StageLog, StartupWatch, Timeouts
from labspawner.cluster.pods.storage import DEFAULT_FS_GROUP
from labspawner.cluster.scripts.file_server import PORT
from labspawner.core.base.paths import HOME
from labspawner.core.base.refusals import Kind
from labspawner.core.model.holdings import Access, Volume, Workload

PATIENCE = aiohttp.ClientTimeout(sock_connect=10, sock_read=3600)
_START_SECONDS = 300
_LONGEST_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Helper:
    """One helper pod. `basics` is a pod's spec with the image and user of a notebook."""

    cache: ClusterCache
    kind: str
    script: str
    volume: Volume
    basics: Json
    is_writable: bool = False
    folder: str = ""
    """The part of the volume that it mounts."""
    token: str = field(default_factory=secrets.token_hex, repr=False)
    launch: str = field(default_factory=lambda: uuid4().hex)

    @property
    def name(self) -> str:
        # People can have their homes in folders of one claim.
        whose = f"{self.volume.claim}/{self.volume.user}/{self.is_writable}"
        return f"{self.kind}-{sha256(whose.encode(errors='replace')).hexdigest()[:16]}"

    @property
    def pod_key(self) -> str:
        return f"{self.volume.namespace}/{self.name}"

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": self.token}

    @asynccontextmanager
    async def running(self, labels: Mapping[str, str], **variables: str) -> AsyncIterator[str]:
        """Run the pod for the length of the block, and give its address."""
        cache = self.cache
        namespace, name, key, launch = self.volume.namespace, self.name, self.pod_key, self.launch
        spec = self._spec(variables)
        if leftover := launch_of(cache.pods.get(key)):
            await remove_helper(cache, namespace, name, leftover)
        self._choose_nodes(spec)
        queue = cache.namespace_settings.queue_label if labelling.LAB in labels else {}
        metadata = {
            "name": name,
            "labels": {**labels, **queue, labelling.KIND: self.kind, labelling.LAUNCH: launch},
            "annotations": {**DO_NOT_DISRUPT, labelling.USER: self.volume.user},
        }
        cache.followed.add(launch)
        try:
            async with asyncio.timeout(_START_SECONDS):
                await cache.api.create(PODS.path(namespace), {"metadata": metadata, "spec": spec})
                await cache.changes.until(("pod", key), lambda: key in cache.pods)
                url = await StartupWatch(cache, key, StageLog(), _url).url(
                    Timeouts(_START_SECONDS, _START_SECONDS, 60)
                )
            yield url
        finally:
            await remove_helper(cache, namespace, name, launch)
            cache.followed.discard(launch)

    def _choose_nodes(self, spec: Json) -> None:
        """Keep it to the node that has its volume, or else off those in maintenance."""
        cache = self.cache
        nodes, volume = cache.ledger.nodes, self.volume
        for other in () if volume.access is Access.MANY_NODES else self._others():
            if other.scheduled and other.assignment and other.assignment.node in nodes:
                keep_to_node(spec, nodes[other.assignment.node])
                return
        keep_off_nodes(spec, cache.nodes.closed, cache.ledger.fleet)
        lab = cache.labs.by_name.at(volume.namespace)
        # A volume that is made for its first pod may stay on that node, or in its zone.
        if lab and lab.budget.vram and not volume.backing:
            with_cards = [each for each in nodes.values() if each.cards and each.available]
            if best := max(with_cards, key=lambda each: len(each.cards), default=None):
                send_to_node(spec, best, cache.ledger.fleet, must=False)

    def _others(self) -> list[Workload]:
        """The pods that have its volume mounted."""
        workloads = self.cache.ledger.workloads(self.volume.namespace)
        return [each for each in workloads if self.volume.claim in each.claims]

    def _security(self) -> Json:
        """The pod's groups. With another `fsGroup` than before, Kubernetes changes every file's."""
        security, pods = self.basics["securityContext"], self.cache.pods
        in_use = (pods.get(each.pod_key) for each in self._others() if each.kind is not Kind.POD)
        theirs = [each["spec"].get("securityContext", {}).get("fsGroup") for each in in_use if each]
        group = next(iter(theirs), security["fsGroup"])
        if group is None and not theirs and self.cache.policy.fs_group:
            group = DEFAULT_FS_GROUP
        if self.is_writable:
            return {**security, "fsGroup": group}
        groups = [*(security["supplementalGroups"] or ()), *([] if group is None else [group])]
        return {**security, "fsGroup": None, "supplementalGroups": groups}

    def _spec(self, variables: Mapping[str, str]) -> Json:
        # Zero, which the quota does not charge: a full lab must not keep anyone from their files.
        nothing = {"cpu": "0", "memory": "0"}
        source = files("labspawner.cluster.scripts").joinpath(self.script).read_text()
        mount = {"readOnly": not self.is_writable, "subPath": self.folder}
        container = {
            **self.basics["containers"][0],
            "name": self.kind,
            # Isolated, so that no file in the workspace is imported.
            "command": ["python3", "-I", "-c", source],
            "workingDir": HOME,
            "env": [
                {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
                *(
                    {"name": name, "value": value}
                    for name, value in {**variables, "HELPER_TOKEN": self.token}.items()
                ),
                NO_CARDS,
            ],
            "resources": {"requests": nothing, "limits": nothing},
            "volumeMounts": [{"name": "files", "mountPath": HOME, **mount}],
        }
        return {
            **self.basics,
            "securityContext": self._security(),
            "containers": [container],
            "volumes": [
                {"name": "files", "persistentVolumeClaim": {"claimName": self.volume.claim}}
            ],
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "activeDeadlineSeconds": _LONGEST_SECONDS,
        }


async def remove_leftovers(cache: ClusterCache) -> None:
    """Delete an earlier hub process's helpers, which would keep their volumes busy for a day."""
    await cache.until_known()
    async for each in yielding(cache.ledger.all_workloads):
        is_helper = each.launch and each.kind in (Kind.POD, Kind.COPY)
        is_ours = each.pod_key in cache.pods
        if is_helper and is_ours and each.launch not in cache.followed:
            await remove_helper(cache, each.namespace, each.pod, each.launch)


def _url(pod: Json) -> str:
    address = pod["status"]["podIP"]
    return f"http://[{address}]:{PORT}/" if ":" in address else f"http://{address}:{PORT}/"
