"""What lies ahead of a running notebook: when it stops, and who waits for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.core.model.causes import CauseKind, run_id
from labspawner.core.model.events import Clock
from labspawner.core.model.holdings import Workload
from labspawner.core.model.labs import Lab, Person, Role
from labspawner.core.model.leases import announced_end
from labspawner.history.notices import Notice
from labspawner.operations.queue.manager import QueueManager

# The end of a term, months away, is no news.
_HORIZON = timedelta(days=1)


@dataclass(frozen=True)
class Outlook:
    stops_at: datetime | None = None
    askers: Sequence[str] = ()
    is_wanted: bool = False
    """Whether someone in the waitlist needs what it holds, though they may not have asked."""


@dataclass(frozen=True)
class Outlooks:
    cache: ClusterCache
    waitlist: QueueManager
    clock: Clock

    def of(self, lab: Lab, user: Person, work: Workload, notices: Sequence[Notice]) -> Outlook:
        """`notices` are those of its user that still hold."""
        own = [each for each in notices if each.cause and each.cause.run == run_id(work)]
        near = (end for end in self._ends(lab, user, work, own) if end < self.clock() + _HORIZON)
        return Outlook(
            min(filter(None, [announced_end(work), *near]), default=None),
            sorted({each.asker for each in own if each.asker}),
            self.waitlist.is_in_the_way(work.id),
        )

    def _ends(
        self, lab: Lab, user: Person, work: Workload, notices: Sequence[Notice]
    ) -> Iterator[datetime]:
        for cause in filter(None, (each.cause for each in notices)):
            if cause.kind is CauseKind.IDLE:
                yield datetime.fromisoformat(cause.terms)
        node = self.cache.ledger.nodes.get(work.assignment.node if work.assignment else "")
        if node and node.maintenance:
            yield node.maintenance.deadline
        if lab.ends:
            yield lab.ends
        ends = [
            each.ends
            for each in lab.members
            if each.role is not Role.VIEWER
            and (each.name == user.name if each.kind == "user" else each.name in user.groups)
        ]
        if ends and all(ends):
            yield max(filter(None, ends))
