"""One pod's life on a stand-in node."""

import asyncio
import random
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from posixpath import normpath

from labspawner.cluster.api import PODS, Json, KubeApi
from labspawner.cluster.watch import Ref
from labspawner.sandbox import pod_status as status
from labspawner.sandbox.chores import persist
from labspawner.sandbox.containers import Mount, Runtime, command_of, service_port
from labspawner.sandbox.description import Image
from labspawner.sandbox.folder import Folder
from labspawner.sandbox.processes import claim_port
from labspawner.sandbox.storage import Provisioner
from labspawner.sandbox.stub import serve_stub

_LONGEST_RESTART_PAUSE = 60
_NOT_FOUND = 127


@dataclass(frozen=True)
class Machine:
    """What all the stand-in nodes share."""

    api: KubeApi
    folder: Folder
    runtime: Runtime
    storage: Provisioner
    images: Mapping[str, Image]
    stub_notebooks: bool


class PodRunner:
    def __init__(self, machine: Machine, pod: Json) -> None:
        self._machine = machine
        self._pod = pod
        self._ref = Ref.of(pod)
        self._main = pod["spec"]["containers"][0]
        self._scratch = machine.folder.pods / self._ref.uid
        self._address = _free_address(service_port(self._main))
        self.grace: float = 2

    async def run(self) -> None:
        """Returns when the pod has ended. Cancelling this stops its process."""
        try:
            if await self._pull():
                await self._run_and_restart(await self._mounts())
        finally:
            await asyncio.to_thread(shutil.rmtree, self._scratch, ignore_errors=True)

    async def _pull(self) -> bool:
        image = self._machine.images.get(self._main["image"], Image())
        if image.pull_seconds:
            await self._report("Pending", status.waiting("ContainerCreating"))
            await asyncio.sleep(image.pull_seconds)
        if image.missing:
            message = f'Back-off pulling image "{self._main["image"]}"'
            await self._report("Pending", status.waiting("ImagePullBackOff", message))
        return not image.missing

    async def _run_and_restart(self, mounts: list[Mount]) -> None:
        policy, last = self._pod["spec"].get("restartPolicy"), None
        for restarts in count():
            code = await self._run_once(mounts, last, restarts)
            last = status.terminated(code)
            if policy == "Never" or (policy == "OnFailure" and code == 0):
                await self._report("Failed" if code else "Succeeded", last, None, restarts)
                return
            await self._report("Running", status.waiting("CrashLoopBackOff"), last, restarts)
            await asyncio.sleep(min(2**restarts, _LONGEST_RESTART_PAUSE))

    async def _run_once(self, mounts: list[Mount], last: Json | None, restarts: int) -> int:
        machine, port = self._machine, service_port(self._main)
        stubbed = port is not None and machine.stub_notebooks
        if stubbed or not command_of(self._main):
            stub = await serve_stub(self._address, port) if port else None
            try:
                await self._report("Running", status.running(), last, restarts)
                return await asyncio.Future[int]()
            finally:
                if stub:
                    await stub.cleanup()
        log = machine.folder.logs / f"pod.{self._ref.namespace}.{self._ref.name}.log"
        try:
            child = await machine.runtime.start(
                self._main, self._address, mounts, self._scratch, log
            )
        except OSError:
            return _NOT_FOUND
        try:
            await self._report("Running", status.running(), last, restarts)
            code = await child.process.wait()
            return code if code >= 0 else 128 - code
        finally:
            await child.stop(self.grace)

    async def _mounts(self) -> list[Mount]:
        """Claims and empty directories. Other kinds of volume are left out."""
        volumes = {volume["name"]: volume for volume in self._pod["spec"].get("volumes", ())}
        mounts = []
        for mount in self._main.get("volumeMounts", ()):
            volume, read_only = volumes[mount["name"]], mount.get("readOnly", False)
            if claim := volume.get("persistentVolumeClaim"):
                read_only |= claim.get("readOnly", False)
                root = await self._machine.storage.directory_of(
                    self._ref.namespace, claim["claimName"]
                )
            else:
                root = self._scratch / mount["name"] if "emptyDir" in volume else None
            if root is not None:
                source = root / mount.get("subPath", "")
                source.mkdir(parents=True, exist_ok=True)
                mounts.append(Mount(source, normpath(mount["mountPath"]), read_only))
        return mounts

    async def _report(
        self, phase: str, state: Json, last: Json | None = None, restarts: int = 0
    ) -> None:
        written = status.pod_status(self._pod, phase, self._address, state, last, restarts)
        await write_status(self._machine.api, self._ref, written)


async def write_status(api: KubeApi, pod: Ref, written: Json) -> None:
    changes = {"metadata": {"uid": pod.uid}, "status": written}
    await persist(lambda: api.patch(f"{PODS.path(pod.namespace, pod.name)}/status", changes))


def _free_address(port: int | None) -> str:
    """All of 127/8 is loopback, so every pod can have the same port on an address of its own."""
    for _attempt in range(100):
        address = "127." + ".".join(str(random.randint(1, 254)) for _octet in range(3))
        with suppress(OSError):
            claim_port(port or 0, address)
            break
    return address
