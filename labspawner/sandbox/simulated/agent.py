"""The stand-in for every node's kubelet, device plugin and storage driver."""

import asyncio

from labspawner.cluster.client.api import NODES, PODS, QUOTAS, Json
from labspawner.cluster.client.labelling import SIMULATED, is_deleting, labels_of
from labspawner.cluster.client.watch import Ref, Watch
from labspawner.cluster.objects.pods import has_ended
from labspawner.sandbox.hami.scheduler import Scheduler
from labspawner.sandbox.processes import Child
from labspawner.sandbox.simulated.events import send_event
from labspawner.sandbox.simulated.pod_runner import Machine, PodRunner, write_status
from labspawner.sandbox.simulated.pod_status import shut_down
from labspawner.sandbox.simulated.tasks import BackgroundTasks, log, retry_write


class Agent:
    """Runs the pods of the nodes that are labelled as simulated, and leaves other nodes alone."""

    def __init__(self, machine: Machine, hami: Scheduler, tasks: BackgroundTasks) -> None:
        self._machine = machine
        self._api = machine.api
        self._tasks = tasks
        self._nodes: dict[str, Json] = {}
        self._hami = hami
        self._running: dict[str, tuple[PodRunner, asyncio.Task[None]]] = {}
        self.pods: dict[str, Json] = {}
        self._leaving: set[str] = set()

    async def start(self, *, has_hami: bool) -> None:
        for node in (await self._api.get(NODES.path()))["items"]:
            self._node_changed(node)
        for pod in (await self._api.get(PODS.path()))["items"]:
            if self._is_here(pod) and "podIP" in pod["status"] and not has_ended(pod):
                await write_status(self._api, Ref.of(pod), shut_down(pod))
        watches = [
            Watch(self._api, NODES.path(), self._node_changed, self._node_gone, log),
            Watch(self._api, PODS.path(), self._pod_changed, self._pod_gone, log),
            *self._machine.storage.watches,
        ]
        if has_hami:
            hami = self._hami
            watches.append(
                Watch(self._api, QUOTAS.path(), hami.quota_changed, hami.quota_gone, log)
            )
        for watch in watches:
            self._tasks.start(watch.run())

    async def stop(self) -> None:
        await self._tasks.cancel()
        await asyncio.gather(*map(self._halt, list(self._running)))

    def process_of(self, uid: str) -> Child | None:
        return self._running[uid][0].child if uid in self._running else None

    def _is_here(self, pod: Json) -> bool:
        return pod["spec"].get("nodeName") in self._nodes

    def _node_changed(self, node: Json) -> None:
        self._hami.node_changed(node)
        if SIMULATED in labels_of(node):
            self._nodes[node["metadata"]["name"]] = node

    def _node_gone(self, ref: Ref) -> None:
        self._hami.node_gone(ref)
        self._nodes.pop(ref.name, None)

    def _pod_changed(self, pod: Json) -> None:
        self._hami.pod_changed(pod)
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
        self._hami.pod_gone(ref)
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
