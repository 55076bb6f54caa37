"""Listing, creating, changing and deleting a lab's volumes."""

from dataclasses import dataclass
from datetime import datetime

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.stores.claims import ClaimStore
from labspawner.core.admission import storage, trash
from labspawner.core.admission.checks.membership import not_ready, refuse_unless_usable
from labspawner.core.base.fields import read
from labspawner.core.base.refusals import Code, Kind, Objection, Refusal, invalid, refuse
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import _, quoted
from labspawner.core.model.events import Action, Events, trash_details, volume_details
from labspawner.core.model.holdings import Volume, Workload
from labspawner.core.model.labs import Lab, LabState, Person, Role
from labspawner.operations.access import Ask, LabAccess, ask_nothing, require, require_admin
from labspawner.operations.servers import People, Servers
from labspawner.operations.storage.home_copies import CopyState, HomeCopies
from labspawner.operations.storage.purging import Purging


@dataclass(frozen=True)
class Listed:
    """A volume as one person sees it. A workspace is `kept` when its notebook is gone."""

    volume: Volume
    mounted_by: list[Workload]
    kept: bool
    kept_until: datetime | None
    can_grow: bool
    can_delete: bool
    copy: CopyState | None


@dataclass(frozen=True)
class Volumes:
    cache: ClusterCache
    access: LabAccess
    locks: KeyedLocks
    claims: ClaimStore
    events: Events
    servers: Servers
    people: People
    home_copies: HomeCopies
    purging: Purging

    def all(self, caller: Person, lab_name: str) -> list[Listed]:
        lab = self.access.lab(caller, lab_name)
        volumes = self.cache.ledger.volumes(lab.namespace) if lab.id else ()
        in_order = sorted(volumes, key=lambda each: (each.kind, each.user or "", each.label))
        return [self.listed(caller, lab, volume) for volume in in_order]

    def get(self, caller: Person, lab_name: str, name: str) -> Listed:
        lab = self.access.lab(caller, lab_name)
        return self.listed(caller, lab, self._find(lab, name))

    def listed(self, caller: Person, lab: Lab, volume: Volume) -> Listed:
        snapshot = self.cache.snapshot()
        return Listed(
            volume,
            snapshot.mounted_by(volume),
            volume.kind is Kind.WORKSPACE and not self._has_notebook(lab, volume),
            storage.kept_until(snapshot, volume),
            storage.may_grow(lab, caller, volume),
            not storage.why_not_delete(snapshot, lab, caller, volume, self.events.clock()),
            self.home_copies.state(volume),
        )

    async def create(self, caller: Person, lab_name: str, body: object) -> Listed:
        lab, snapshot = self.access.lab(caller, lab_name, Role.EDITOR), self.cache.snapshot()
        asked = read(storage.NewVolume, body)
        disk = Resource.DISK.public(asked.size)
        with self.events.refusals(caller.name, lab.name, Kind.DATA, name=asked.name, disk=disk):
            refuse_unless_usable(lab)
            volume = storage.new_data_volume(
                snapshot, lab, asked.name, asked.size, asked.storage_class
            )
            storage.refuse_unless_disk_is_free(snapshot, lab, caller, volume.size)
            if lab.state is not LabState.READY:
                raise Refusal([not_ready(lab)])
        await self.claims.create(lab.name, volume)
        self._publish(Action.VOLUME_CREATED, caller, lab, volume, volume.size)
        return self.get(caller, lab_name, volume.name)

    async def change(self, caller: Person, lab_name: str, name: str, body: object) -> Listed:
        async with self.locks.held(lab_name, name):
            lab = self.access.lab(caller, lab_name)
            volume, asked = self._find(lab, name), read(storage.VolumeChanges, body)
            storage.refuse_if_changing(self.cache.snapshot(), volume)
            moves = asked.user is not None or asked.notebook is not None
            if [asked.size is not None, asked.read_only is not None, moves].count(True) != 1:
                raise invalid("body", _("Change one thing: size, read_only, or user and notebook."))
            if asked.size is not None:
                await self._grow(caller, lab, volume, asked.size)
            elif asked.read_only is not None:
                await self._lock(caller, lab, volume, asked.read_only)
            else:
                await self._move(caller, lab, volume, asked)
        return self.get(caller, lab_name, name)

    async def delete(
        self, caller: Person, lab: Lab, name: str, confirmation: str | None, ask: Ask = ask_nothing
    ) -> None:
        """Move it to the trash. `ask` comes last of the checks, while nothing else can change."""
        async with self.locks.held(lab.name, name), self.purging.held(lab):
            volume, snapshot = self._find(lab, name), self.cache.snapshot()
            pushed_out = trash.pushed_out_by_volumes(snapshot, lab, caller, [volume.size])
            if why := storage.why_not_delete(snapshot, lab, caller, volume, self.events.clock()):
                raise refuse(Code.NOT_ALLOWED, why)
            if confirmation not in (volume.name, volume.label):
                text = _("To confirm, give its name, {name}.", name=volume.label)
                raise self.purging.unconfirmed(pushed_out, text)
            storage.refuse_if_mounted(snapshot, volume, caller)
            storage.refuse_if_changing(snapshot, volume)
            ask()
            if deletion := self.purging.new_deletion(caller):
                await self.claims.put_in_trash(volume, deletion)
                await self.purging.push_out(pushed_out, caller)
            else:
                await self.claims.delete(volume)
        details = volume_details(volume, volume.size) | trash_details(deletion)
        self.events.publish(Action.VOLUME_DELETED, caller.name, lab.name, **details)

    async def _grow(self, caller: Person, lab: Lab, volume: Volume, size: int) -> None:
        if not storage.may_grow(lab, caller, volume):
            require(lab, caller, Role.OWNER)
        if size == volume.size:
            return
        storage_class = self.cache.snapshot().storage_classes.get(volume.storage_class or "")
        if storage_class and not storage_class.binds_late:
            await self.claims.until(volume, lambda seen: seen is None or seen.bound)
        lab, volume = self.access.lab(caller, lab.name), self._find(lab, volume.name)
        with self.events.refusals(
            caller.name, lab.name, volume.kind, **volume_details(volume, size)
        ):
            refuse_unless_usable(lab)
            storage.validate_growth(self.cache.snapshot(), lab, caller, volume, size)
        await self.claims.grow(volume, size)
        self._publish(Action.VOLUME_GROWN, caller, lab, volume, size)

    async def _lock(self, caller: Person, lab: Lab, volume: Volume, locked: bool) -> None:
        require(lab, caller, Role.OWNER)
        if volume.kind is not Kind.DATA:
            raise invalid("read_only", _("Only a data volume can be locked."))
        mark = {labelling.READ_ONLY: "true" if locked else None}
        await self.claims.annotate(volume, mark, locked=locked)
        action = Action.VOLUME_LOCKED if locked else Action.VOLUME_UNLOCKED
        self._publish(action, caller, lab, volume, volume.size)

    async def _move(
        self, caller: Person, lab: Lab, volume: Volume, asked: storage.VolumeChanges
    ) -> None:
        """Attach a workspace to another notebook of its user, or hand it to someone else."""
        if volume.kind is not Kind.WORKSPACE:
            raise invalid("notebook", _("Only a workspace belongs to a notebook."))
        user = self.people.normalize_name(asked.user, "user") if asked.user else volume.user
        if user != volume.user or not storage.is_own(volume, caller):
            require_admin(caller)
        if user is None or lab.role_of(self.people.find(user) or Person(user)) is None:
            raise invalid("user", _("Name a member of lab {lab}.", lab=lab.name))
        notebook = (
            storage.notebook_name(asked.notebook) if asked.notebook else volume.notebook or ""
        )
        snapshot = self.cache.snapshot()
        storage.refuse_if_mounted(snapshot, volume, caller)
        if user == volume.user and self._has_notebook(lab, volume):
            text = _("Its notebook still exists. Delete that first, and keep the workspace.")
            raise refuse(Code.VOLUME_BUSY, text)
        if snapshot.workspace(lab, user, notebook) not in (None, volume):
            text = _("That notebook already has a workspace. Choose another notebook name.")
            raise Refusal([Objection(Code.NAME_TAKEN, text, "notebook")])
        marks = {
            labelling.USER: user,
            labelling.NOTEBOOK: notebook,
            labelling.FORMER_USER: None,
            labelling.LEFT_AT: None,
        }
        await self.claims.annotate(volume, marks, user=user, notebook=notebook)
        self.events.publish(
            Action.WORKSPACE_MOVED,
            caller.name,
            lab.name,
            volume=volume.name,
            user=user,
            name=notebook,
            earlier={"user": volume.user or volume.former_user, "name": volume.label},
        )

    def _find(self, lab: Lab, name: str) -> Volume:
        volume = self.cache.ledger.volume(lab.namespace, name) if lab.id else None
        if volume is None:
            text = _("Lab {lab} has no volume named {name}.", lab=lab.name, name=quoted(name))
            raise refuse(Code.NOT_FOUND, text)
        return volume

    def _has_notebook(self, lab: Lab, workspace: Volume) -> bool:
        notebook = workspace.user and self.servers.find(workspace.user, workspace.notebook or "")
        return bool(notebook and notebook.lab_id == lab.id)

    def _publish(self, action: Action, caller: Person, lab: Lab, volume: Volume, size: int) -> None:
        self.events.publish(action, caller.name, lab.name, **volume_details(volume, size))
