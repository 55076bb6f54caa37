"""Putting a node into maintenance, telling those on it, and emptying it at the deadline."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any

from labspawner.cluster.cache.workloads import WORKLOADS
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import JOBS, MAINTENANCES, NODES, PODS, KubeError
from labspawner.cluster.stores.labs import WATCH_SECONDS, kubernetes_errors
from labspawner.core.base.fields import End, Fields, ShortText, read
from labspawner.core.base.refusals import Code, Kind, Problem, refuse, unreachable
from labspawner.core.base.text import Text, _, moment, quoted, sentences, written
from labspawner.core.ledger.capacity import Capacity, NodeUse
from labspawner.core.model.events import Action
from labspawner.core.model.hardware import Maintenance, Node
from labspawner.core.model.holdings import Workload
from labspawner.core.model.labs import Person
from labspawner.operations.access import require_admin
from labspawner.operations.context import Context
from labspawner.operations.workloads.orphans import Orphans

_GLANCE_SECONDS = 1


class _Asked(Fields):
    deadline: End
    reason: ShortText | None = None


class NodeMaintenance(Context):
    async def begin(self, caller: Person, name: str, body: object) -> NodeUse:
        """Asking again moves the deadline."""
        async with self.store.editing("", "node", name):
            node, asked = self._node(caller, name), read(_Asked, body)
            earlier = node.maintenance
            # Noted before it is done, so that no failure leaves a cordon that nobody lifts.
            is_ours = bool(earlier and earlier.cordoned) or not node.cordoned
            wanted = Maintenance(asked.deadline, asked.reason or "", is_ours)
            spec = {
                "deadline": written(wanted.deadline),
                "reason": wanted.reason,
                "cordoned": is_ours,
            }
            api, namespace = self.cache.api, self.cache.site.namespace
            with kubernetes_errors(self.cache):
                if earlier:
                    await api.patch(MAINTENANCES.path(namespace, name), {"spec": spec})
                else:
                    head = {
                        "apiVersion": MAINTENANCES.version,
                        "kind": "Maintenance",
                        "metadata": {"name": name},
                    }
                    await api.create(MAINTENANCES.path(namespace), {**head, "spec": spec})
            if is_ours and not await self._cordon(name, True):
                wanted = replace(wanted, cordoned=False)
                with kubernetes_errors(self.cache):
                    await api.patch(
                        MAINTENANCES.path(namespace, name), {"spec": {"cordoned": False}}
                    )
            await self._until(name, wanted)
        self.events.publish(
            Action.MAINTENANCE_BEGAN,
            caller.name,
            "",
            name=name,
            deadline=spec["deadline"],
            reason=asked.reason,
        )
        return Capacity(self.cache.snapshot()).node(self._node(caller, name).name)

    async def end(self, caller: Person, name: str) -> None:
        require_admin(caller)
        async with self.store.editing("", "node", name):
            if (maintenance := self.cache.nodes.in_maintenance.get(name)) is None:
                raise refuse(Code.NOT_FOUND, _("It no longer exists."))
            is_lifted = maintenance.cordoned and await self._cordon(name, False)
            with kubernetes_errors(self.cache):
                await self.cache.api.delete(MAINTENANCES.path(self.cache.site.namespace, name))
            await self._until(name, None)
            if is_lifted:
                nodes = self.cache.ledger.nodes
                await self.cache.changes.until(
                    ("node", name),
                    lambda: name not in nodes or not nodes[name].cordoned,
                    WATCH_SECONDS,
                )
        self.events.publish(Action.MAINTENANCE_ENDED, caller.name, "", name=name)

    def _node(self, caller: Person, name: str) -> Node:
        require_admin(caller)
        if (node := self.cache.snapshot().ledger.nodes.get(name)) is None:
            raise refuse(Code.NOT_FOUND, _("There is no node named {name}.", name=quoted(name)))
        return node

    async def _cordon(self, name: str, closed: bool) -> bool:
        """False without the right to, which leaves the node open to others' pods."""
        with kubernetes_errors(self.cache):
            try:
                await self.cache.api.patch(
                    NODES.path(name=name), {"spec": {"unschedulable": closed or None}}
                )
            except KubeError as error:
                if error.status not in (403, 404):
                    raise
                return False
        return True

    async def _until(self, name: str, wanted: Maintenance | None) -> None:
        seen = self.cache.nodes.in_maintenance
        if not await self.cache.changes.until(
            ("node", name), lambda: seen.get(name) == wanted, WATCH_SECONDS
        ):
            raise unreachable()


class DrainController:
    def __init__(
        self,
        context: Context,
        in_background: Callable[[Coroutine[Any, Any, Any]], asyncio.Task[Any]],
    ) -> None:
        self._context = context
        self._cache = context.cache
        self._in_background = in_background
        self._told: dict[str, Maintenance | None] = {}
        self._leaving: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        while True:
            await self._cache.until_known()
            ledger, told = self._cache.ledger, {}
            for node in [
                each for each in ledger.nodes.values() if each.cordoned or each.maintenance
            ]:
                for workload in list(ledger.workloads_on(node.name)):
                    if work := self._work(workload):
                        told[workload.id] = node.maintenance
                        self._mind(node, workload, *work)
            self._told = told
            self._leaving = {id: task for id, task in self._leaving.items() if not task.done()}
            await asyncio.sleep(_GLANCE_SECONDS)

    def _work(self, workload: Workload) -> tuple[str, str] | None:
        """The lab and name of a notebook or job of this hub. A server outside labs has no lab."""
        pod = self._cache.pods.get(workload.pod_key)
        if pod is None or not (workload.scheduled and workload.user) or labelling.is_deleting(pod):
            return None
        if lab := self._cache.site.lab_of(pod):
            return (lab, workload.name) if workload.kind in (Kind.NOTEBOOK, Kind.JOB) else None
        annotations = labelling.annotations_of(pod)
        return (
            ("", annotations.get(labelling.HUB_SERVER, ""))
            if labelling.HUB_USER in annotations
            else None
        )

    def _mind(self, node: Node, workload: Workload, lab: str, name: str) -> None:
        maintenance, is_job = node.maintenance, workload.kind is Kind.JOB
        if maintenance and self._context.events.clock() >= maintenance.deadline:
            if workload.id not in self._leaving:
                self._leaving[workload.id] = self._in_background(
                    self._evict(workload, lab, name, maintenance)
                )
        elif workload.id not in self._told or self._told[workload.id] != maintenance:
            text = sentences(
                [_("{name}:", name=name or _("default")), node_warning(node, is_job=is_job)]
            )
            self._context.notifier.send(
                workload.user or "", text, lab, notebook=name if lab and not is_job else None
            )

    async def _evict(
        self, workload: Workload, lab: str, name: str, maintenance: Maintenance
    ) -> None:
        api, user = self._cache.api, workload.user or ""
        if workload.kind is not Kind.JOB:
            why = Problem(
                "maintenance",
                _with_reason(
                    _("Its node went into maintenance. Start it again to get another."), maintenance
                ),
            )
            await self._context.as_(Orphans).stop_either_way(workload, name, why)
            self._context.notifier.send(
                user,
                _("{name} was stopped. {reason}", name=name or _("default"), reason=why.text),
                lab,
                topic=workload.id,
            )
        elif job := self._cache.workloads.jobs.get((lab, name)):
            with suppress(KubeError):
                # On the Job, so that it is queued again even if the hub restarts meanwhile.
                await api.patch(
                    JOBS.path(job.namespace, job.object_name),
                    {"metadata": {"annotations": {labelling.DRAINED: "true"}}},
                )
                await self._cache.changes.until(
                    WORKLOADS,
                    lambda: self._cache.workloads.jobs.get((lab, name)) != job or job.is_drained,
                    WATCH_SECONDS,
                )
                await api.delete(PODS.path(workload.namespace, workload.pod), uid=workload.id)


def node_warning(node: Node, *, is_job: bool = False) -> Text:
    if node.maintenance is None:
        return _(
            "Its node is being taken out of service, and may be emptied at any time. Save "
            "your work."
        )
    time = moment(node.maintenance.deadline)
    if is_job:
        text = _(
            "Its node goes into maintenance at {time}. It gets its signal then, and is queued "
            "again.",
            time=time,
        )
    else:
        text = _(
            "Its node goes into maintenance at {time}, and it stops then. Restart it to move "
            "to another.",
            time=time,
        )
    return _with_reason(text, node.maintenance)


def _with_reason(text: Text, maintenance: Maintenance) -> Text:
    return (
        sentences([text, _("Reason: {reason}", reason=maintenance.reason)])
        if maintenance.reason
        else text
    )
