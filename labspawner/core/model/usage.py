"""What a workload really uses, beside what it reserves. None is unknown, which is never zero."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, ngettext
from labspawner.core.model.holdings import Workload

# A shorter pause is only someone thinking.
NOTABLY_IDLE = timedelta(minutes=10)


@dataclass(frozen=True)
class Usage:
    cpu: int | None = None
    memory: int | None = None
    vram: int | None = None
    gpu_percent: int | None = None
    idle_since: datetime | None = None

    def of(self, resource: Resource) -> int | None:
        amount: int | None = getattr(self, resource, None)
        return amount

    def idle_for(self, now: datetime) -> Text | None:
        if self.idle_since is None or (idle := now - self.idle_since) < NOTABLY_IDLE:
            return None
        if idle.days >= 2:
            return ngettext("GPU idle for {count} day", "GPU idle for {count} days", idle.days)
        if hours := idle // timedelta(hours=1):
            return ngettext("GPU idle for {count} hour", "GPU idle for {count} hours", hours)
        minutes = idle // timedelta(minutes=1)
        return ngettext("GPU idle for {count} minute", "GPU idle for {count} minutes", minutes)


UNKNOWN = Usage()


def total_use(measured: Sequence[tuple[Workload, Usage]], resource: Resource) -> int | None:
    """The summed use of a resource. None if any holder's is unknown, since a part would mislead."""
    amounts = [usage.of(resource) for workload, usage in measured if workload.demand[resource]]
    return None if None in amounts else sum(filter(None, amounts))
