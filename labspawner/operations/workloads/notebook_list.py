"""A lab's notebooks as one person sees them: what each holds and uses, and how to mend it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.metrics.usage import UsageMonitor
from labspawner.cluster.objects.waiters import WaitingNotebook, object_name
from labspawner.core.admission.fixes import recovery
from labspawner.core.admission.fixes.trial import Trial
from labspawner.core.base.refusals import DISK_FULL, OUT_OF_MEMORY, Fix, Kind, Refusal
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK, Workload
from labspawner.core.model.labs import Lab, Person
from labspawner.core.model.usage import UNKNOWN, Usage
from labspawner.core.model.variables import without_values
from labspawner.operations.queue.manager import QueueManager, Standing
from labspawner.operations.servers import Listed, Notebook, NotebookState, Servers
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

    def of(self, lab: Lab) -> list[Listed]:
        """Its servers, orphans and waiters, by user and name. An active server hides the rest."""
        found = {(each.user, each.name): each for each in self.servers.listing(lab)}

        def is_taken(key: tuple[str, str]) -> bool:
            return key in found and found[key].state is not NotebookState.STOPPED

        others = [
            Listed.of(self.orphans.as_notebook(lab, each))
            for each in self.orphans.of(lab)
            if not is_taken((each.user or "", each.name))
        ]
        state, read = NotebookState.WAITING, self.notebook_actions.as_notebook
        others += [
            Listed(each.user, each.name, state, partial(read, each, state))
            for each in self.cache.workloads.notebooks_in(lab.id)
            if not is_taken((each.user, each.name))
        ]
        for each in others:
            found.pop((each.user, each.name), None)
        return sorted([*found.values(), *others], key=lambda each: (each.user, each.name))

    def of_user(self, user: str) -> list[Notebook]:
        """A user's notebooks in any lab, those that wait included, by name."""
        found = {each.name: each for each in self.servers.of_user(user)}
        workloads = self.cache.workloads
        for entry in (workloads.entries[key] for key in workloads.entries_of(user)):
            if not isinstance(entry, WaitingNotebook):
                continue
            if entry.name not in found or found[entry.name].state is NotebookState.STOPPED:
                found[entry.name] = self.notebook_actions.as_notebook(entry, NotebookState.WAITING)
        return [found[name] for name in sorted(found) if found[name].lab_id]

    async def seen_by(self, caller: Person, lab: Lab, listed: Iterable[Listed]) -> list[Seen]:
        """Some of a lab's notebooks, each with what it holds, its fixes and its standing."""
        held = {
            (each.user, each.name): each
            for each in (self.cache.ledger.workloads(lab.namespace) if lab.id else ())
            if each.kind is Kind.NOTEBOOK
        }
        seen = []
        async for each in self.waitlist.caught_up([each.read() for each in listed]):
            if each.state is NotebookState.WAITING:
                seen.append(self.alone(caller, each))
                continue
            workload = held.get((each.user, each.name))
            usage = self.usage.of(workload) if workload else UNKNOWN
            fixes = await self._fixes(each) if each.user == caller.name else ()
            seen.append(Seen(as_seen_by(caller, each), workload, usage, fixes))
        return seen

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
    """Only its user may read its variables, and a crash's details, which are its log's end."""
    if caller.admin or notebook.user == caller.name:
        return notebook
    problem = notebook.problem and replace(notebook.problem, details="")
    return replace(notebook, problem=problem, options=without_values(notebook.options))
