"""Labs and volumes that nobody has used for long, and deleting them in bulk."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.core.admission import trash
from labspawner.core.base.fields import Fields, ShortText, read
from labspawner.core.base.refusals import Code, refuse
from labspawner.core.base.text import _, quoted
from labspawner.core.model.events import Events
from labspawner.core.model.holdings import Volume
from labspawner.core.model.labs import Lab, LabState, Person
from labspawner.operations.access import Ask, LabAccess, require_admin
from labspawner.operations.labs.lifecycle import LabLifecycle
from labspawner.operations.storage.volumes import Volumes


class _Period(Fields):
    days: Annotated[int, Field(ge=1, le=36_500, strict=False)] = 90


class _Chosen(Fields):
    lab: ShortText
    volume: ShortText | None = None


class _Deletion(_Period):
    items: Annotated[list[_Chosen], Field(min_length=1, max_length=500)]
    confirm: str | None = None


@dataclass(frozen=True)
class Unused:
    """With no `volume`, the whole lab."""

    lab: Lab
    volume: Volume | None
    size: int
    last_used: datetime

    @property
    def key(self) -> tuple[str, str | None]:
        return self.lab.name, self.volume.name if self.volume else None


@dataclass(frozen=True)
class Abandoned:
    cache: ClusterCache
    access: LabAccess
    events: Events
    volumes: Volumes
    lifecycle: LabLifecycle

    def report(self, caller: Person, days: str | None) -> tuple[int, list[Unused]]:
        """The period in days, and what was unused for that long, the largest first."""
        require_admin(caller)
        period = read(_Period, {"days": days} if days else {}).days
        unused = (
            each
            for lab in self.cache.snapshot().labs.values()
            for each in self._unused(lab, period)
        )
        return period, sorted(unused, key=lambda each: (-each.size, each.last_used))

    def pushed_out(self, caller: Person, body: object) -> Iterator[trash.Item]:
        """What a deletion with this body would push out of the trash."""
        snapshot, sizes = self.cache.snapshot(), defaultdict[str, list[int]](list)
        for each in dict.fromkeys(read(_Deletion, body).items):
            lab = self.access.lab(caller, each.lab)
            volume = snapshot.ledger.volume(lab.namespace, each.volume or "")
            sizes[lab.name].append(volume.size if volume else snapshot.used(lab).disk)
        for name in sizes:
            yield from trash.pushed_out_by_volumes(
                snapshot, snapshot.labs[name], caller, sizes[name]
            )

    async def delete(self, caller: Person, body: object, ask: Ask) -> int:
        require_admin(caller)
        asked = read(_Deletion, body)
        chosen = list(dict.fromkeys(asked.items))
        if asked.confirm != str(len(chosen)):
            text = _("To confirm, give the number of items, {number}.", number=len(chosen))
            raise self.volumes.purging.unconfirmed([], text)
        for each in chosen:
            self._still_unused(caller, each, asked.days)
        ask()
        for each in chosen:
            # Once more, since someone may have come back while the others were deleted.
            lab = self._still_unused(caller, each, asked.days)
            if each.volume:
                await self.volumes.delete(caller, lab, each.volume, each.volume)
            else:
                await self.lifecycle.delete(caller, lab.name, lab.name)
        return len(chosen)

    def _still_unused(self, caller: Person, chosen: _Chosen, days: int) -> Lab:
        lab = self.access.lab(caller, chosen.lab)
        if all(each.key != (chosen.lab, chosen.volume) for each in self._unused(lab, days)):
            raise refuse(
                Code.VOLUME_BUSY,
                _(
                    "{name} is not in the report any more. Look at it again.",
                    name=quoted(chosen.volume or chosen.lab),
                ),
            )
        return lab

    def _unused(self, lab: Lab, days: int) -> Iterator[Unused]:
        snapshot, namespace = (
            self.cache.snapshot(),
            self.cache.labs.namespaces.get(lab.name),
        )
        if namespace is None or lab.state is LabState.DELETING:
            return
        now = self.events.clock()
        # Use is noted by the day, as of its first minute.
        since, volumes = now - timedelta(days + 1), snapshot.ledger.volumes(lab.namespace)
        last = max(
            [labelling.last_used(namespace) or now, *(each.last_used or now for each in volumes)]
        )
        if any(each.lab == lab.name for each in self.cache.workloads.waiting):
            return
        if last < since and not snapshot.ledger.workloads(lab.namespace):
            yield Unused(lab, None, snapshot.used(lab).disk, last)
            return
        for each in volumes:
            if (
                each.last_used
                and each.last_used < since
                and not (each.deleting or snapshot.mounted_by(each))
            ):
                yield Unused(lab, each, each.size, each.last_used)
