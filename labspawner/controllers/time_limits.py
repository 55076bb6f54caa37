"""Warns and then stops notebooks whose lease, time limit or idle limit has run out."""

import asyncio
from collections.abc import Callable, Collection, Coroutine
from datetime import datetime
from typing import Any

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import PODS
from labspawner.core.base.refusals import Kind, Problem
from labspawner.core.base.text import Text, _, moment
from labspawner.core.model.holdings import Workload
from labspawner.core.model.labs import Lab
from labspawner.core.model.leases import lease_end, limit_end
from labspawner.operations.context import Context
from labspawner.operations.workloads.orphans import Orphans

_RETRY_SECONDS = 10


class TimeLimitController:
    def __init__(
        self, context: Context, in_background: Callable[[Coroutine[Any, Any, Any]], object]
    ) -> None:
        self._context = context
        self._policy = context.cache.policy
        self._in_background = in_background
        self._warned: dict[tuple[str, str], datetime] = {}
        self._stopping: set[str] = set()

    async def reconcile(self, in_the_way: Collection[str]) -> None:
        policy, snapshot = self._policy, self._context.cache.snapshot()
        if not (policy.lease or policy.idle_limit or policy.partitions):
            return
        notebooks = [
            (lab, workload)
            for lab in snapshot.labs.values()
            for workload in snapshot.ledger.workloads(lab.namespace)
            if lab.id and workload.kind is Kind.NOTEBOOK and workload.started
        ]
        running = {workload.id for _lab, workload in notebooks}
        self._stopping &= running
        self._warned = {key: end for key, end in self._warned.items() if key[0] in running}
        for lab, workload in notebooks:
            if workload.id not in self._stopping:
                self._mind_its_limits(lab, workload)
                await self._mind_its_lease(lab, workload, workload.id in in_the_way)

    def _mind_its_limits(self, lab: Lab, workload: Workload) -> None:
        now, name, policy = (
            self._context.events.clock(),
            workload.name or _("default"),
            self._policy,
        )
        if (end := limit_end(workload)) and now >= end:
            self._stop(lab, workload, Problem("time_limit", _("It reached its time limit.")))
        elif end and now >= end - policy.warning and self._is_news(workload, "limit", end):
            self._tell(
                lab,
                workload,
                _(
                    "{name} reaches its time limit at {time}, and stops then.",
                    name=name,
                    time=moment(end),
                ),
            )

        idle_since = self._context.usage.of(workload).idle_since
        if policy.idle_limit is None or idle_since is None:
            self._warned.pop((workload.id, "idle"), None)
        elif end := self._warned.get((workload.id, "idle")):
            if now >= end:
                self._stop(lab, workload, Problem("idle", _("Its GPU was idle for too long.")))
        elif now >= idle_since + policy.idle_limit - min(policy.warning, policy.idle_limit / 2):
            # Counted from the warning, which after a restart may come long after the limit.
            end = self._warned[workload.id, "idle"] = now + min(
                policy.warning, policy.idle_limit / 2
            )
            self._tell(
                lab,
                workload,
                _(
                    "The GPU of {name} is idle. Unless it is used, the notebook stops at {time}.",
                    name=name,
                    time=moment(end),
                ),
            )

    async def _mind_its_lease(self, lab: Lab, workload: Workload, is_wanted: bool) -> None:
        now, name = self._context.events.clock(), workload.name or _("default")
        end = lease_end(self._policy, workload, now) if is_wanted else None
        if end and workload.lease_ends and now >= end:
            self._stop(
                lab,
                workload,
                Problem(
                    "lease_ended", _("Its lease ended while someone was waiting for what it held.")
                ),
            )
        elif end != workload.lease_ends:
            # On the pod, so that a restart of the hub moves no end that was announced.
            marks = {
                "metadata": {
                    "uid": workload.id,
                    "annotations": {labelling.LEASE_ENDS: end and end.isoformat()},
                }
            }
            await self._context.cache.api.patch(PODS.path(workload.namespace, workload.pod), marks)
            if end and self._is_news(workload, "lease", end):
                text = _(
                    "Someone is waiting for what {name} holds. Its lease ends at {time}, and "
                    "it stops then. Its files are kept.",
                    name=name,
                    time=moment(end),
                )
                self._tell(lab, workload, text)

    def _is_news(self, workload: Workload, topic: str, end: datetime) -> bool:
        is_news = self._warned.get((workload.id, topic)) != end
        self._warned[workload.id, topic] = end
        return is_news

    def _tell(self, lab: Lab, workload: Workload, text: Text) -> None:
        self._context.notifier.send(workload.user or "", text, lab.name, notebook=workload.name)

    def _stop(self, lab: Lab, workload: Workload, why: Problem) -> None:
        self._stopping.add(workload.id)
        self._in_background(self._see_stopped(lab, workload, why))

    async def _see_stopped(self, lab: Lab, workload: Workload, why: Problem) -> None:
        user, context = workload.user or "", self._context
        try:
            await context.as_(Orphans).stop_either_way(workload, workload.name, why)
            if context.cache.ledger.workload(workload.id) is None:
                text = _(
                    "{name} was stopped. {reason}",
                    name=workload.name or _("default"),
                    reason=why.text,
                )
                context.notifier.send(user, text, lab.name)
        finally:
            asyncio.get_running_loop().call_later(
                _RETRY_SECONDS, self._stopping.discard, workload.id
            )
