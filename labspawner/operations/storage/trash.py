"""Listing the trash, bringing things back from it, and emptying it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.objects.labs import mirrored_spec
from labspawner.cluster.stores.claims import ClaimStore
from labspawner.cluster.stores.labs import LabStore
from labspawner.cluster.stores.writes import WATCH_SECONDS, until_seen
from labspawner.core.admission import storage, trash
from labspawner.core.admission.checks.tenant import tenant_shortages
from labspawner.core.admission.sizing import refuse_if_too_many_labs
from labspawner.core.admission.trash import Item
from labspawner.core.base.amounts import BadInput
from labspawner.core.base.fields import Fields, ShortText, read
from labspawner.core.base.names import free_name, parse_name
from labspawner.core.base.refusals import (
    Code,
    Fix,
    FixKind,
    Kind,
    Objection,
    Refusal,
    invalid,
    refuse,
)
from labspawner.core.base.resources import Resources
from labspawner.core.base.text import _
from labspawner.core.model.events import Action, Events, volume_details
from labspawner.core.model.holdings import Volume
from labspawner.core.model.labs import Lab, Person
from labspawner.operations.access import Ask, ask_nothing, require_admin
from labspawner.operations.labs.lifecycle import LabLifecycle
from labspawner.operations.storage.purging import STILL_BEING_DELETED, Purging


class Restoration(Fields):
    name: ShortText | None = None
    """Another name for the lab or data volume, or for a workspace, another notebook."""


@dataclass(frozen=True)
class Trash:
    cache: ClusterCache
    locks: KeyedLocks
    claims: ClaimStore
    lab_store: LabStore
    lifecycle: LabLifecycle
    purging: Purging
    events: Events

    def items(self, caller: Person) -> list[Item]:
        """What the caller may bring back, the latest first."""
        theirs = [
            each
            for each in trash.items(self.cache.snapshot())
            if self._may_restore(each, caller) and not self._is_coming_back(each)
        ]
        return sorted(theirs, key=lambda each: each.deletion.time, reverse=True)

    async def restore(self, caller: Person, id: str, body: object) -> Item:
        """Bring an item back. Returns it under the name that it has now."""
        item, name = self._find(caller, id), read(Restoration, body).name
        if item.volume:
            return await self._restore_volume(caller, item, _renamed(item.volume, name))
        return await self._restore_lab(caller, item, _checked(name) if name else item.name)

    async def purge(self, caller: Person, id: str, confirmation: str | None) -> None:
        item = self._find(caller, id)
        if not trash.may_purge(item, caller):
            raise refuse(Code.NOT_ALLOWED, _("You can restore this, but not delete it for good."))
        if confirmation not in (item.name, item.label):
            raise invalid("confirm", _("To confirm, give its name, {name}.", name=item.label))
        await self._until_closed(item)
        async with self.purging.held(item.lab):
            await self.purging.purge(self._find(caller, id), caller.name)

    async def empty(self, caller: Person, confirmation: str | None, ask: Ask = ask_nothing) -> int:
        """Delete all that is in the trash now. A lab whose work will not stop stays."""
        require_admin(caller)
        ask()
        items, deleted = self.items(caller), 0
        if confirmation != str(len(items)):
            text = _("To confirm, give the number of items, {number}.", number=len(items))
            raise invalid("confirm", text)
        for item in items:
            if await self._is_closed(item):
                async with self.purging.held(item.lab):
                    await self.purging.purge(item, caller.name)
                deleted += 1
        return deleted

    async def _restore_volume(self, caller: Person, item: Item, wanted: Volume) -> Item:
        async with self.locks.held(item.lab.name, wanted.name), self.purging.held(item.lab):
            item = self._find(caller, item.id)
            assert item.volume is not None
            volume = replace(item.volume, name=wanted.name, notebook=wanted.notebook, deletion=None)
            like = volume.name if volume.kind is Kind.DATA else volume.notebook or "notebook"
            _check(
                lambda name: self._validate_volume(caller, item.lab, _renamed(volume, name)), like
            )
            await self.claims.restore(item.volume, volume)
        details = volume_details(volume, volume.size)
        if volume.label != item.label:
            details["former_name"] = item.label
        self.events.publish(Action.VOLUME_UNDELETED, caller.name, item.lab.name, **details)
        return replace(item, volume=volume)

    def _validate_volume(self, caller: Person, lab: Lab, volume: Volume) -> None:
        snapshot = self.cache.snapshot()
        if volume.kind is Kind.DATA:
            storage.refuse_another_data_volume(snapshot, lab, volume.name)
        elif volume.user and snapshot.workspace(lab, volume.user, volume.notebook or ""):
            text = _("That notebook already has a workspace. Choose another notebook name.")
            raise Refusal([Objection(Code.NAME_TAKEN, text, "name")])
        storage.refuse_unless_disk_is_free(snapshot, lab, caller, volume.size, volume.kind)

    async def _restore_lab(self, caller: Person, item: Item, name: str) -> Item:
        await self._until_closed(item)
        labs = self.cache.labs
        async with (
            self.locks.held("", "creator", caller.name or ""),
            self.locks.held(name),
            self.purging.held(item.lab),
        ):
            lab = replace(self._find(caller, item.id).lab, name=name)
            _check(lambda other: self._validate_lab(caller, replace(lab, name=other or name)), name)
            if (namespace := labs.all_namespaces.trashed.get(lab.namespace)) is None:
                raise refuse(Code.LAB_NOT_READY, STILL_BEING_DELETED)
            with labs.returning(lab):
                await self.lab_store.create(name, mirrored_spec(namespace) or {}, lab.namespace)
                await until_seen(self.cache, ("lab", name), lambda: name in labs.namespaces)
        await self.lab_store.until_in_force(name)
        details = {} if name == item.name else {"former_name": item.name}
        self.events.publish(Action.LAB_UNDELETED, caller.name, name, **details)
        return replace(item, lab=lab)

    def _validate_lab(self, caller: Person, lab: Lab) -> None:
        snapshot = self.cache.snapshot()
        self.lifecycle.refuse_if_taken(lab.name)
        refuse_if_too_many_labs(snapshot, caller, snapshot.policy.tenant(lab.tenant))
        disk = Resources(disk=snapshot.used(lab).disk)
        if shortages := list(tenant_shortages(snapshot, lab.tenant, disk, caller)):
            raise Refusal(shortages, subject=Kind.DATA, asker=caller.name)

    async def _until_closed(self, item: Item) -> None:
        if not await self._is_closed(item):
            raise refuse(Code.LAB_NOT_READY, STILL_BEING_DELETED)

    async def _is_closed(self, item: Item) -> bool:
        """Wait for a deleted lab's work to stop, and for its `Lab` object to go."""
        labs, lab = self.cache.labs.by_name, item.lab

        def is_closed() -> bool:
            left = labs.get(lab.name)
            return not (left and left.deletion and left.deletion.time == item.deletion.time)

        until = self.cache.changes.until
        return bool(item.volume) or await until(("lab", lab.name), is_closed, WATCH_SECONDS)

    def _find(self, caller: Person, id: str) -> Item:
        for item in self.items(caller):
            if item.id == id:
                return item
        text = _("That is not in the trash. It was restored, or deleted for good.")
        raise refuse(Code.NOT_FOUND, text)

    def _may_restore(self, item: Item, caller: Person) -> bool:
        if not trash.may_restore(item, caller):
            return False
        if item.volume or caller.admin:
            return True
        # No controller ends the memberships of a deleted lab.
        lab = item.lab.with_members(item.lab.members, self.events.clock())
        return trash.may_restore(replace(item, lab=lab), caller)

    def _is_coming_back(self, item: Item) -> bool:
        return item.volume is None and self.cache.labs.is_restoring(item.lab.namespace)


def _check(validate: Callable[[str | None], None], like: str) -> None:
    """Validate a restoration. If only its name is in the way, a free one is the fix."""

    def is_taken(name: str) -> bool:
        try:
            validate(name)
        except Refusal as refusal:
            return refusal.code is Code.NAME_TAKEN
        return False

    try:
        validate(None)
    except Refusal as refusal:
        if refusal.code is Code.NAME_TAKEN:
            name = free_name(like, is_taken)
            with suppress(Refusal):
                validate(name)
                label = _("Restore it as {name}", name=name)
                advice = _("restore it as {name}", name=name)
                refusal.fixes = (Fix(label, advice, {"name": name}, FixKind.OTHER_NAME),)
        raise


def _renamed(volume: Volume, name: str | None) -> Volume:
    if not name:
        return volume
    if volume.kind is Kind.WORKSPACE:
        return replace(volume, notebook=storage.notebook_name(name, "name"))
    return replace(volume, name=_checked(name))


def _checked(name: str) -> str:
    try:
        return parse_name(name)
    except BadInput as error:
        raise invalid("name", error.text) from None
