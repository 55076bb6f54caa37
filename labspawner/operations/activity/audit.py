"""Reading what happened in a lab, and for administrators, in all of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

from pydantic import Field

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.core.base.fields import Fields, ShortText, read
from labspawner.core.ledger.capacity import Capacity
from labspawner.core.model.events import Action, Event
from labspawner.core.model.labs import Person
from labspawner.core.model.request import Request
from labspawner.history.audit import Audit, Query
from labspawner.operations.access import LabAccess, require_admin
from labspawner.operations.queue.manager import QueueManager, Standing

RECENT = timedelta(days=7)
# Larger numbers overflow a database's integers.
_FARTHEST = 2**31


class _Filters(Fields):
    lab: ShortText | None = None
    actor: ShortText | None = None
    search: ShortText | None = None
    action: Annotated[Action, Field(strict=False)] | None = None


@dataclass(frozen=True)
class AuditQueries:
    cache: ClusterCache
    access: LabAccess
    audit: Audit
    waitlist: QueueManager

    async def activity(
        self,
        caller: Person,
        lab: str,
        offset: int,
        limit: int,
        filters: Mapping[str, str | None],
    ) -> list[Event]:
        # By id, so that a lab never shows what happened in an earlier one of its name.
        lab_id = self.cache.labs.id_of(self.access.lab(caller, lab).name)
        return await self.audit.events(_query(lab_id, filters, offset, limit))

    async def search(
        self, caller: Person, filters: Mapping[str, str | None], offset: int, limit: int
    ) -> list[Event]:
        require_admin(caller)
        return await self.audit.events(_query(None, filters, offset, limit))

    async def recent_refusals(self, caller: Person) -> dict[str, int]:
        require_admin(caller)
        return await self.audit.refusals_by_cause(RECENT)

    def capacity(self, caller: Person) -> Capacity:
        require_admin(caller)
        return Capacity(self.cache.snapshot())

    async def waiting(
        self, caller: Person, offset: int, limit: int
    ) -> list[tuple[Request, Standing]]:
        require_admin(caller)
        await self.waitlist.catch_up()
        waiters = self.waitlist.page(offset, limit)
        return [
            (each.request, self.waitlist.standing(each.request.key, each.since, caller.name))
            async for each in self.waitlist.caught_up(waiters)
        ]

    def lost_labs(self, caller: Person) -> list[str]:
        """The labs whose `Lab` object is gone while their namespace and files remain."""
        require_admin(caller)
        lab_cache = self.cache.labs
        return sorted(lab_cache.namespaces.keys() - lab_cache.by_name.keys())


def _query(lab_id: str | None, filters: Mapping[str, str | None], offset: int, limit: int) -> Query:
    asked = read(_Filters, {key: value for key, value in filters.items() if value})
    return Query(
        lab_id=lab_id,
        lab=asked.lab,
        actor=asked.actor,
        action=asked.action,
        search=asked.search,
        offset=min(offset, _FARTHEST),
        limit=limit,
    )
