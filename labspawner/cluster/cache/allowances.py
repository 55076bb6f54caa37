"""What each lab's quota allows beyond its budget, to let its spare and booked work through."""

from collections.abc import Callable, Container
from datetime import datetime, timedelta

from labspawner.cluster.cache.workloads import WorkloadCache
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import NOTHING, Resources
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.model.causes import run_id
from labspawner.core.model.events import Clock
from labspawner.core.model.holdings import Workload
from labspawner.core.model.labs import Lab

LOWERED_AFTER = timedelta(seconds=30)
"""Until then it stays, so that the tasks of an array do not each rewrite the quota twice."""


class Allowances:
    """Each is what that work takes, so the quota goes on holding all else to the budget."""

    def __init__(
        self,
        ledger: Ledger,
        workloads: WorkloadCache,
        followed: Container[str],
        on_change: Callable[[str], None],
        clock: Clock,
    ) -> None:
        self._ledger = ledger
        self._workloads = workloads
        self._followed = followed
        self._on_change = on_change
        self._clock = clock
        self._allowed: dict[str, tuple[Resources, datetime]] = {}
        """By namespace, with when that was last all needed."""

    def of(self, namespace: str) -> Resources:
        return self._allowed[namespace][0] if namespace in self._allowed else NOTHING

    def is_changing(self, namespace: str) -> bool:
        """Whether a lab has an allowance, or had one a moment ago."""
        return namespace in self._allowed

    def update(self, lab: Lab) -> None:
        """Raise a lab's at once to what its work takes, or lower it if that has long been less."""
        beyond = [each for each in self._ledger.workloads(lab.namespace) if not each.is_budgeted]
        if not (beyond or lab.namespace in self._allowed):
            return
        runs = {run_id(each): each.demand for each in beyond if self._is_the_hubs(lab, each)}
        needed, now = sum(runs.values(), NOTHING), self._clock()
        allowed, since = self._allowed.get(lab.namespace, (NOTHING, now))
        is_due = now - since >= LOWERED_AFTER
        if is_due and not beyond and allowed == NOTHING:
            del self._allowed[lab.namespace]
        elif is_due or lab.namespace not in self._allowed:
            self._allowed[lab.namespace] = needed, now
        elif allowed.at_least(needed) != allowed:
            self._allowed[lab.namespace] = allowed.at_least(needed), now
        if self.of(lab.namespace) != allowed or lab.namespace not in self._allowed:
            self._on_change(lab.name)

    def _is_the_hubs(self, lab: Lab, workload: Workload) -> bool:
        """Whoever can create pods in a lab can mark them, and must not raise its quota by that."""
        if workload.kind is Kind.NOTEBOOK:
            return not workload.pod or workload.launch in self._followed
        job = self._workloads.jobs.get((lab.name, workload.name))
        return not workload.pod or (job is not None and job.launch == workload.launch)
