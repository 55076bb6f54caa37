"""Notebooks' pods that the hub has no server for, as after the loss of its database."""

from collections.abc import Iterable
from dataclasses import dataclass

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.stores.pods import PodStore
from labspawner.cluster.stores.writes import WATCH_SECONDS
from labspawner.core.base.refusals import Kind, Problem
from labspawner.core.base.text import _
from labspawner.core.model.events import Action, Events, problem_details
from labspawner.core.model.holdings import Workload
from labspawner.core.model.labs import Lab
from labspawner.operations.servers import Notebook, NotebookState, Servers

ORPHANED = Problem(
    "orphan",
    _(
        "The hub no longer knows this notebook, so it cannot be opened, but it still holds its "
        "part of the budget. Stop it: its files are kept."
    ),
)


@dataclass(frozen=True)
class Orphans:
    """The hub never stops one just for being one: it may be a run of three days."""

    cache: ClusterCache
    events: Events
    servers: Servers
    pods: PodStore

    def of(self, lab: Lab) -> list[Workload]:
        return self._among(self.cache.ledger.workloads(lab.namespace) if lab.id else ())

    def labs(self) -> list[Lab]:
        """Those that have any."""
        namespaces = {each.namespace for each in self._among(self.cache.ledger.all_workloads)}
        return list(filter(None, map(self.cache.labs.by_name.at, sorted(namespaces))))

    def named(self, lab: Lab, user: str, name: str) -> Workload | None:
        return next((each for each in self.of(lab) if (each.user, each.name) == (user, name)), None)

    def as_notebook(self, lab: Lab, orphan: Workload) -> Notebook:
        user, now = orphan.user or "", self.cache.ledger.workload(orphan.id)
        url = self.servers.url_of(user, orphan.name)
        if now is None:
            return Notebook(user, orphan.name, lab.id, NotebookState.STOPPED, url, {})
        state = NotebookState.STOPPING if now.is_leaving else NotebookState.RUNNING
        return Notebook(user, orphan.name, lab.id, state, url, {}, ORPHANED, is_orphan=True)

    async def stop(self, orphan: Workload, actor: str | None, why: Problem | None = None) -> None:
        cache, key = self.cache, orphan.pod_key
        lab = cache.labs.by_name.at(orphan.namespace)
        node = cache.ledger.nodes.get(orphan.assignment.node if orphan.assignment else "")
        # A silent node would never confirm that the pod has gone.
        await self.pods.delete(orphan, grace=1 if node and node.answers else 0)
        details = {"user": orphan.user, "name": orphan.name, **problem_details(why)}
        self.events.publish(Action.STOPPED, actor, lab.name if lab else "", **details)
        await cache.changes.until(
            ("pod", key), lambda: orphan.id not in cache.ledger.ids, WATCH_SECONDS
        )

    def include(self, workload: Workload) -> bool:
        return bool(self._among([workload]))

    async def stop_own(self, user: str, name: str, actor: str, *, patiently: bool) -> None:
        """To make room for their next launch. A server comes before an orphan of its name."""
        server = self.servers.find(user, name)
        if server and server.state is not NotebookState.STOPPED:
            await self.servers.stop(user, name, actor, patiently=patiently)
            return
        for orphan in self._among(self.cache.snapshot().work_of(user)):
            if orphan.name == name:
                await self.stop(orphan, actor)

    def _among(self, workloads: Iterable[Workload]) -> list[Workload]:
        followed, notebook = self.cache.followed, Kind.NOTEBOOK
        return [
            each
            for each in workloads
            if each.kind is notebook and each.launch and each.launch not in followed
        ]
