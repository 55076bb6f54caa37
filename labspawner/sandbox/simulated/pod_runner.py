"""One pod's life on a stand-in node."""

import asyncio
import random
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from labspawner.cluster.client.api import PODS, Json, KubeApi
from labspawner.cluster.client.watch import Ref
from labspawner.cluster.objects.pods import claims_of
from labspawner.sandbox.description import Image
from labspawner.sandbox.folder import Folder
from labspawner.sandbox.processes import Child, claim_port
from labspawner.sandbox.simulated import pod_status as status
from labspawner.sandbox.simulated import preflight
from labspawner.sandbox.simulated.containers import (
    Mount,
    Runtime,
    absent_program,
    command_of,
    service_port,
)
from labspawner.sandbox.simulated.events import send_event
from labspawner.sandbox.simulated.mounts import prepare_mounts
from labspawner.sandbox.simulated.storage import Provisioner
from labspawner.sandbox.simulated.stub import serve_stub
from labspawner.sandbox.simulated.tasks import retry_write

_LONGEST_RESTART_PAUSE = 60
_RETRY_SECONDS = 1
_LAST_WORDS_BYTES = 2048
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
        self._image = machine.images.get(self._main["image"], Image())
        self._log = machine.folder.pod_log(self._ref.namespace, self._ref.name)
        self._is_stubbed = machine.stub_notebooks and service_port(self._main) is not None
        self.grace: float = 2
        self.child: Child | None = None

    async def run(self) -> None:
        """Run the pod until it has ended. Cancelling this stops its process."""
        try:
            if await self._admit() and await self._mount() and await self._pull():
                await self._configure()
                machine = self._machine
                await self._run_and_restart(
                    await prepare_mounts(machine.api, machine.storage, self._pod, self._scratch)
                )
        finally:
            await asyncio.to_thread(shutil.rmtree, self._scratch, ignore_errors=True)

    async def _admit(self) -> bool:
        objection = await preflight.device_plugins_objection(self._machine.api, self._pod)
        if objection:
            failed = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": objection}
            await write_status(self._machine.api, self._ref, failed)
        return not objection

    async def _mount(self) -> bool:
        for claim in claims_of(self._pod["spec"]):
            if not await self._machine.storage.attaches(self._ref.namespace, claim):
                message = f'AttachVolume.Attach failed for volume "{claim}" : rpc error'
                await self._creating("FailedAttachVolume", message)
                return False
        while missing := await preflight.missing_for_volumes(self._machine.api, self._pod):
            await self._creating("FailedMount", missing)
            await asyncio.sleep(_RETRY_SECONDS)
        return True

    async def _configure(self) -> None:
        while missing := await preflight.missing_for_variables(self._machine.api, self._pod):
            await self._report("Pending", status.waiting("CreateContainerConfigError", missing))
            await asyncio.sleep(_RETRY_SECONDS)

    async def _creating(self, reason: str, message: str) -> None:
        await self._report("Pending", status.waiting("ContainerCreating"))
        await send_event(self._machine.api, "Pod", self._ref, reason, message)

    async def _pull(self) -> bool:
        image = self._image
        if image.pull_seconds:
            await self._creating("Pulling", f'Pulling image "{self._main["image"]}"')
            await asyncio.sleep(image.pull_seconds)
            await self._creating("Pulled", f'Successfully pulled image "{self._main["image"]}"')
        if image.missing:
            message = f'Back-off pulling image "{self._main["image"]}"'
            await self._report("Pending", status.waiting("ImagePullBackOff", message))
        return not (image.missing or image.hangs)

    async def _run_and_restart(self, mounts: list[Mount]) -> None:
        policy = self._pod["spec"].get("restartPolicy")
        last = None
        for restarts in count():
            if exit := self._image.exits:
                code, last = exit.code, status.terminated(exit.code, exit.message, exit.reason)
            elif not self._is_stubbed and (absent := absent_program(self._main)):
                message = f'exec: "{absent}": executable file not found in $PATH'
                code, last = 128, status.terminated(128, message, "StartError")
            else:
                began = status.running()
                code = await self._run_once(mounts, began, last, restarts)
                last = status.terminated(code, self._last_words() if code else "", since=began)
            if policy == "Never" or (policy == "OnFailure" and code == 0):
                await self._report("Failed" if code else "Succeeded", last, None, restarts)
                return
            # As with a kubelet, the first restart is at once.
            if restarts:
                await self._report("Running", status.waiting("CrashLoopBackOff"), last, restarts)
                await asyncio.sleep(min(2**restarts, _LONGEST_RESTART_PAUSE))

    def _last_words(self) -> str:
        if (
            self._main.get("terminationMessagePolicy") != "FallbackToLogsOnError"
            or not self._log.exists()
        ):
            return ""
        return self._log.read_bytes()[-_LAST_WORDS_BYTES:].decode(errors="replace")

    async def _run_once(
        self, mounts: list[Mount], running: Json, last: Json | None, restarts: int
    ) -> int:
        machine = self._machine
        port = service_port(self._main)
        if self._is_stubbed or not command_of(self._main):
            stub = await serve_stub(self._address, port) if port else None
            try:
                await self._report("Running", running, last, restarts)
                return await asyncio.Future[int]()
            finally:
                if stub:
                    await stub.cleanup()
        try:
            child = self.child = await machine.runtime.start(
                self._main, self._address, mounts, self._scratch, self._log
            )
        except OSError:
            return _NOT_FOUND
        try:
            await self._report("Running", running, last, restarts)
            code = await child.process.wait()
            return code if code >= 0 else 128 - code
        finally:
            await child.stop(self.grace)

    async def _report(
        self, phase: str, state: Json, last: Json | None = None, restarts: int = 0
    ) -> None:
        written = status.pod_status(self._pod, phase, self._address, state, last, restarts)
        await write_status(self._machine.api, self._ref, written)


async def write_status(api: KubeApi, pod: Ref, written: Json) -> None:
    changes = {"metadata": {"uid": pod.uid}, "status": written}
    await retry_write(lambda: api.patch(f"{PODS.path(pod.namespace, pod.name)}/status", changes))


def _free_address(port: int | None) -> str:
    """A loopback address on which the port is free, so that every pod can have the same port."""
    for _attempt in range(100):
        address = "127." + ".".join(str(random.randint(1, 254)) for _octet in range(3))
        with suppress(OSError):
            claim_port(port or 0, address)
            break
    return address
