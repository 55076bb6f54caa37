"""The stand-in for every node's kubelet, device plugin and storage driver."""

import asyncio
import secrets

from aiohttp import web

from labspawner.cluster.client.api import NODES, PODS, Json
from labspawner.cluster.client.labelling import SIMULATED, is_deleting
from labspawner.cluster.client.watch import Ref, Watch
from labspawner.cluster.objects.pods import has_ended
from labspawner.sandbox.cards import CardScheduler
from labspawner.sandbox.events import send_event
from labspawner.sandbox.pod_runner import Machine, PodRunner, write_status
from labspawner.sandbox.pod_status import shut_down
from labspawner.sandbox.processes import LOOPBACK, Child
from labspawner.sandbox.tasks import BackgroundTasks, log, retry_write


class Agent:
    """Runs the pods of the nodes that are labelled as simulated, and leaves other nodes alone."""

    def __init__(self, machine: Machine, tasks: BackgroundTasks) -> None:
        self._machine = machine
        self._api = machine.api
        self._tasks = tasks
        self._nodes: dict[str, Json] = {}
        self._cards = CardScheduler(machine.api, self._nodes)
        self._running: dict[str, tuple[PodRunner, asyncio.Task[None]]] = {}
        self.pods: dict[str, Json] = {}
        self._leaving: set[str] = set()
        self._extender: web.AppRunner | None = None

    async def start(self) -> str:
        """Start the watches and the scheduler extender, and return the extender's address."""
        for node in (await self._api.get(NODES.path(), labelSelector=SIMULATED))["items"]:
            self._node_changed(node)
        for pod in (await self._api.get(PODS.path()))["items"]:
            if self._is_here(pod) and "podIP" in pod["status"] and not has_ended(pod):
                await write_status(self._api, Ref.of(pod), shut_down(pod))
        for watch in (
            Watch(
                self._api,
                NODES.path(),
                self._node_changed,
                self._node_gone,
                log,
                selector=SIMULATED,
            ),
            Watch(self._api, PODS.path(), self._pod_changed, self._pod_gone, log),
            *self._machine.storage.watches,
        ):
            self._tasks.start(watch.run())
        return await self._serve_extender()

    async def stop(self) -> None:
        await self._tasks.cancel()
        await asyncio.gather(*map(self._halt, list(self._running)))
        if self._extender is not None:
            await self._extender.cleanup()

    async def _serve_extender(self) -> str:
        # Other users of this machine can reach the port, but cannot guess the path.
        prefix = f"/{secrets.token_hex(16)}"
        application = web.Application()
        application.router.add_post(f"{prefix}/filter", self._cards.filter)
        self._extender = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        await self._extender.setup()
        await web.TCPSite(self._extender, LOOPBACK, 0).start()
        return f"http://{LOOPBACK}:{self._extender.addresses[0][1]}{prefix}"

    def process_of(self, uid: str) -> Child | None:
        return self._running[uid][0].child if uid in self._running else None

    def _is_here(self, pod: Json) -> bool:
        return pod["spec"].get("nodeName") in self._nodes

    def _node_changed(self, node: Json) -> None:
        self._nodes[node["metadata"]["name"]] = node

    def _node_gone(self, ref: Ref) -> None:
        self._nodes.pop(ref.name, None)

    def _pod_changed(self, pod: Json) -> None:
        self._cards.pod_changed(pod)
        ref = Ref.of(pod)
        self.pods[ref.uid] = pod
        if not self._is_here(pod) or ref.uid in self._leaving:
            return
        if is_deleting(pod):
            self._leaving.add(ref.uid)
            grace = pod["metadata"].get("deletionGracePeriodSeconds", 0)
            self._tasks.start(self._finish_deletion(ref, grace))
        elif has_ended(pod):
            self._tasks.start(self._halt(ref.uid))
        elif ref.uid not in self._running:
            runner = PodRunner(self._machine, pod)
            self._running[ref.uid] = runner, asyncio.create_task(runner.run())

    def _pod_gone(self, ref: Ref) -> None:
        self._cards.pod_gone(ref)
        self.pods.pop(ref.uid, None)
        self._leaving.discard(ref.uid)
        self._tasks.start(self._halt(ref.uid))

    async def _finish_deletion(self, ref: Ref, grace: float) -> None:
        self._tasks.start(send_event(self._api, "Pod", ref, "Killing", "Stopping container"))
        await self._halt(ref.uid, grace)
        path = PODS.path(ref.namespace, ref.name)
        await retry_write(lambda: self._api.delete(path, uid=ref.uid, grace=0))

    async def _halt(self, uid: str, grace: float = 2) -> None:
        if uid not in self._running:
            return
        runner, task = self._running[uid]
        # Once only: a second cancellation would interrupt the stopping of its process.
        if not task.cancelling():
            runner.grace = grace
            task.cancel()
        await asyncio.wait([task])
        if self._running.pop(uid, None) and not task.cancelled() and task.exception():
            log.error("Could not run pod %s", uid, exc_info=task.exception())
