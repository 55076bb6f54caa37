"""Creating, resizing, deleting and restoring labs."""

import asyncio
from dataclasses import dataclass
from typing import Any

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.labs import namespace_taken
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import NAMESPACES
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.objects import labs as lab_objects
from labspawner.cluster.stores.labs import LabStore
from labspawner.cluster.stores.writes import kubernetes_errors, redone_if_outdated
from labspawner.core.admission.checks.membership import not_ready
from labspawner.core.admission.sizing import (
    NewLab,
    Sizing,
    choose_tenant,
    grant_budget,
    refuse_if_too_many_labs,
    without_boost,
)
from labspawner.core.admission.trash import pushed_out_by_lab
from labspawner.core.base.fields import Fields, ShortText, read
from labspawner.core.base.refusals import Code, Kind, Objection, Refusal, invalid, refuse
from labspawner.core.base.text import _, quoted
from labspawner.core.model.events import Action, Events, size_details, trash_details
from labspawner.core.model.labs import Lab, LabState, Member, Person, Role
from labspawner.operations.access import LAB_WAS_DELETED, Ask, LabAccess, ask_nothing, require_admin
from labspawner.operations.servers import People, Servers
from labspawner.operations.storage.purging import Purging


class _Suspension(Fields):
    reason: ShortText | None = None


class _Move(Fields):
    tenant: ShortText


@dataclass(frozen=True)
class LabLifecycle:
    cache: ClusterCache
    access: LabAccess
    locks: KeyedLocks
    lab_store: LabStore
    events: Events
    servers: Servers
    people: People
    purging: Purging

    def list(self, caller: Person, search: str = "") -> list[Lab]:
        """`search` is part of the name of the lab, its tenant, or one of its members."""
        labs, wanted = self.cache.snapshot().labs, search.strip().casefold()
        return [
            lab
            for name, lab in sorted(labs.items())
            if lab.permits(caller, Role.VIEWER)
            and any(
                wanted in each.casefold() for each in (name, lab.tenant, *lab.users, *lab.groups)
            )
        ]

    async def create(self, caller: Person, body: object) -> Lab:
        asked = read(NewLab, body)
        owner = self._first_owner(caller, asked.owner)
        # By owner too, so that several at once cannot pass the limit on their number.
        async with self.locks.held("", "creator", owner), self.locks.held(asked.name):
            snapshot = self.cache.snapshot()
            self.refuse_if_taken(asked.name)
            with self.events.refusals(caller.name, asked.name, Kind.LAB, **_asked_for(asked)):
                tenant = choose_tenant(snapshot, caller, asked.tenant)
                refuse_if_too_many_labs(snapshot, caller, tenant)
                grant = grant_budget(snapshot, caller, tenant, asked)
            await self.refuse_if_strangers(asked.name)
            spec = {
                "tenant": tenant.name,
                **lab_objects.budget_fields(grant.size, grant.budget),
                "members": lab_objects.member_list([Member("user", owner, Role.OWNER)]),
            }
            await self.lab_store.create(asked.name, spec)
        details = {"user": owner, **size_details(grant.size, grant.budget)}
        self.events.publish(Action.LAB_CREATED, caller.name, asked.name, **details)
        return self.access.lab(caller, asked.name)

    @redone_if_outdated
    async def resize(self, caller: Person, name: str, body: object) -> Lab:
        """Returns once the new quota is in force, so that a launch can follow at once."""
        async with self.locks.held(name):
            lab = self.access.lab(caller, name, Role.OWNER)
            asked = without_boost(read(Sizing, body), lab)
            if asked.size is None and asked.resources is None:
                raise invalid("size", _("Give a size or resources."))
            if lab.state is LabState.DELETING:
                raise Refusal([not_ready(lab)])
            snapshot = self.cache.snapshot()
            earlier = size_details(lab.size, lab.own_budget)
            with self.events.refusals(
                caller.name, name, Kind.LAB, earlier=earlier, **_asked_for(asked)
            ):
                if lab.suspension and not caller.admin:
                    raise refuse(Code.NOT_ALLOWED, lab.suspension.text)
                grant = grant_budget(
                    snapshot, caller, snapshot.policy.tenant(lab.tenant), asked, lab
                )
            with self.cache.labs.capped(name, grant.budget):
                fields = lab_objects.budget_fields(grant.size, grant.budget)
                await self.lab_store.change(lab, {"spec": fields})
        details = size_details(grant.size, grant.budget)
        self.events.publish(Action.LAB_RESIZED, caller.name, name, earlier=earlier, **details)
        await self.lab_store.until_in_force(name)
        return self.access.lab(caller, name)

    @redone_if_outdated
    async def move(self, caller: Person, name: str, body: object) -> Lab:
        """To another tenant. What runs goes on, even if that puts the tenant over its cap."""
        async with self.locks.held(name):
            lab = self.access.lab(caller, name)
            require_admin(caller)
            tenant = choose_tenant(self.cache.snapshot(), caller, read(_Move, body).tenant)
            await self.lab_store.change(lab, {"spec": {"tenant": tenant.name}})
        self.events.publish(
            Action.LAB_MOVED, caller.name, name, name=tenant.name, earlier={"tenant": lab.tenant}
        )
        return self.access.lab(caller, name)

    @redone_if_outdated
    async def delete(
        self, caller: Person, name: str, confirmation: str | None, ask: Ask = ask_nothing
    ) -> None:
        """Move it to the trash. `ask` comes last of the checks, while nothing else can change."""
        async with (
            # By person too, so that several at once cannot pass the limit on their deleted labs.
            self.locks.held("", "creator", caller.name or ""),
            self.locks.held(name),
            self.purging.held(self.access.lab(caller, name, Role.OWNER)),
        ):
            lab = self.access.lab(caller, name, Role.OWNER)
            if lab.suspended and lab.suspension and not caller.admin:
                raise refuse(Code.NOT_ALLOWED, lab.suspension.text)
            pushed_out = pushed_out_by_lab(self.cache.snapshot(), lab, caller)
            if confirmation != name:
                whole = _("Deleting a lab also deletes all its volumes and files.")
                text = _("To confirm, give its name, {name}.", name=name)
                raise self.purging.unconfirmed(pushed_out, whole, text)
            if lab.state is LabState.DELETING:
                return
            ask()
            uid = self.cache.labs.objects[name]["metadata"]["uid"]
            deletion = self.purging.new_deletion(caller)
            await self.lab_store.change(lab, lab_objects.deletion_mark(uid, deletion))
            await self.purging.push_out(pushed_out, caller)
        details = size_details(lab.size, lab.own_budget) | trash_details(deletion)
        self.events.publish_for(lab, Action.LAB_DELETED, caller.name, **details)
        notebooks = self.servers.notebooks(lab)
        await asyncio.gather(
            *(
                self.servers.stop(each.user, each.name, caller.name, LAB_WAS_DELETED)
                for each in notebooks
            )
        )

    @redone_if_outdated
    async def suspend(self, caller: Person, name: str, suspended: bool, body: object) -> Lab:
        """The membership controller then stops what runs. Files and members stay."""
        async with self.locks.held(name):
            lab = self.access.lab(caller, name)
            require_admin(caller)
            reason = read(_Suspension, body).reason
            spec = {
                "suspended": suspended or None,
                "suspensionReason": reason if suspended else None,
            }
            await self.lab_store.change(lab, {"spec": spec})
        if suspended != lab.suspended:
            action = Action.LAB_SUSPENDED if suspended else Action.LAB_RESUMED
            self.events.publish(action, caller.name, name, reason=reason)
        return self.access.lab(caller, name)

    async def restore(self, caller: Person, name: str) -> Lab:
        """Make the `Lab` object again from the copy that its namespace keeps."""
        require_admin(caller)
        async with self.locks.held(name):
            labs, namespace = (
                self.cache.snapshot().labs,
                self.cache.labs.namespaces.get(name),
            )
            spec = namespace and lab_objects.mirrored_spec(namespace)
            if (
                name in labs
                or namespace is None
                or spec is None
                or labelling.is_deleting(namespace)
            ):
                text = _("There is no lost lab named {lab} to restore.", lab=quoted(name))
                raise refuse(Code.NOT_FOUND, text)
            await self.lab_store.create(name, spec)
        self.events.publish(Action.LAB_RESTORED, caller.name, name)
        return self.access.lab(caller, name)

    def _first_owner(self, caller: Person, chosen: str | None) -> str:
        if chosen is not None:
            require_admin(caller)
            return self.people.normalize_name(chosen, "owner")
        if caller.name is None:
            raise invalid("owner", _("It is required."))
        return caller.name

    def refuse_if_taken(self, name: str) -> None:
        lab_cache = self.cache.labs
        if name in lab_cache.by_name:
            text = _("There is already a lab named {lab}. Choose another name.", lab=name)
        elif name in lab_cache.namespaces:
            text = _(
                "The name {lab} is kept for an earlier lab whose files still exist. "
                "Choose another name, or ask an administrator to restore that lab.",
                lab=name,
            )
        else:
            return
        raise Refusal([Objection(Code.NAME_TAKEN, text, "name")])

    async def refuse_if_strangers(self, name: str) -> None:
        # Asked directly: a namespace made a moment ago may not have reached the watch.
        namespace = self.cache.site.prefix + name
        if self.cache.labs.all_namespaces.is_anothers(namespace, name):
            return
        with kubernetes_errors(self.cache):
            if await self.cache.api.find(NAMESPACES.path(name=namespace)):
                raise Refusal([Objection(Code.NAME_TAKEN, namespace_taken(namespace).text, "name")])


def _asked_for(asked: Sizing) -> dict[str, Any]:
    return size_details(asked.size, asked.resources.resources() if asked.resources else None)
