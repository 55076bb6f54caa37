"""A lab's notebooks as one person sees them: what each holds and uses, and how to mend it."""

from dataclasses import dataclass, replace

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.metrics.usage import UsageMonitor
from labspawner.cluster.objects.waiters import object_name
from labspawner.core.admission.fixes import recovery
from labspawner.core.admission.fixes.trial import Trial
from labspawner.core.base.refusals import DISK_FULL, OUT_OF_MEMORY, Fix, Kind, Refusal
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK, Workload
from labspawner.core.model.labs import Lab, Person
from labspawner.core.model.usage import UNKNOWN, Usage
from labspawner.operations.queue.manager import QueueManager, Standing
from labspawner.operations.servers import Notebook, NotebookState, Servers
from labspawner.operations.workloads.launcher import Launcher
from labspawner.operations.workloads.notebooks import Notebooks
from labspawner.operations.workloads.orphans import Orphans


@dataclass(frozen=True)
class Seen:
    notebook: Notebook
    workload: Workload | None = None
    usage: Usage = UNKNOWN
    fixes: tuple[Fix, ...] = ()
    standing: Standing | None = None


@dataclass(frozen=True)
class NotebookList:
    cache: ClusterCache
    launcher: Launcher
    servers: Servers
    usage: UsageMonitor
    waitlist: QueueManager
    orphans: Orphans
    notebook_actions: Notebooks

    async def notebooks(self, caller: Person, lab: Lab) -> list[Seen]:
        held = {
            (workload.user, workload.name): (workload, usage)
            for workload, usage in self.measured(lab)
            if workload.kind is Kind.NOTEBOOK
        }
        seen, orphans = [], self.orphans
        orphaned = {(each.user, each.name): each for each in orphans.of(lab)}
        waiting = {
            (each.user, each.name): each
            for each in self.cache.workloads.notebooks.values()
            if each.lab_id == lab.id
        }
        for each in self.servers.notebooks(lab):
            key = each.user, each.name
            if each.state is not NotebookState.STOPPED:
                waiting.pop(key, None)
                # Its start is replacing the orphan.
                orphaned.pop(key, None)
            elif key in waiting or key in orphaned:
                continue
            workload, usage = held.get(key, (None, UNKNOWN))
            fixes = await self._fixes(each) if each.user == caller.name else ()
            seen.append(Seen(as_seen_by(caller, each), workload, usage, fixes))
        seen += [
            Seen(orphans.as_notebook(lab, each), each, self.usage.of(each))
            for each in orphaned.values()
        ]
        for entry in waiting.values():
            if notebook := self.notebook_actions.find(lab, entry.user, entry.name):
                seen.append(self.alone(caller, notebook))
        return sorted(seen, key=lambda each: (each.notebook.user, each.notebook.name))

    def alone(self, caller: Person, notebook: Notebook) -> Seen:
        entry = self.cache.workloads.notebooks.get(object_name(notebook.user, notebook.name))
        is_waiting = entry is not None and notebook.state is NotebookState.WAITING
        standing = (
            self.waitlist.standing(entry.key, entry.since, caller.name)
            if entry and is_waiting
            else None
        )
        return Seen(as_seen_by(caller, notebook), standing=standing)

    def measured(self, lab: Lab) -> list[tuple[Workload, Usage]]:
        workloads = self.cache.ledger.workloads(lab.namespace) if lab.id else ()
        return [(workload, self.usage.of(workload)) for workload in workloads]

    async def _fixes(self, notebook: Notebook) -> tuple[Fix, ...]:
        code = notebook.problem and notebook.problem.code
        is_stopped = notebook.state is NotebookState.STOPPED
        if code != OUT_OF_MEMORY and not (code == DISK_FULL and is_stopped):
            return ()
        try:
            request = await self.servers.read_request(
                notebook.user, notebook.name, notebook.options
            )
            with self.launcher.view_for(request, replaces_its_pod=True) as snapshot:
                if code == DISK_FULL:
                    return tuple(recovery.larger_workspace(Trial(snapshot, request)))
                steps = {} if is_stopped else {"stop_first": notebook.name or DEFAULT_NOTEBOOK}
                return tuple(recovery.more_memory(Trial(snapshot, request), **steps))
        except Refusal:
            return ()


def as_seen_by(caller: Person, notebook: Notebook) -> Notebook:
    """A crash's details are the end of the notebook's log, which is its person's own."""
    if notebook.problem is None or caller.admin or notebook.user == caller.name:
        return notebook
    return replace(notebook, problem=replace(notebook.problem, details=""))
