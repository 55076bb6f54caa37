"""Making labs and their members what a file says, or showing what that would change."""

import asyncio
import base64
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import Json
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.client.pacing import yielding
from labspawner.cluster.objects.labs import budget_fields, member_list
from labspawner.cluster.stores.labs import LabStore
from labspawner.cluster.stores.writes import Outdated, redone_if_outdated
from labspawner.core.admission.checks.membership import not_ready, refuse_if_invalid
from labspawner.core.admission.sizing import (
    Grant,
    Sizing,
    choose_tenant,
    grant_budget,
    refuse_if_too_many_labs,
)
from labspawner.core.base.fields import Fields, Name, ShortText, read
from labspawner.core.base.refusals import Code, Refusal, invalid, refuse
from labspawner.core.base.text import Text, _, moment, quoted, written
from labspawner.core.model.events import Action, Events, size_details
from labspawner.core.model.lab_table import LabTable
from labspawner.core.model.labs import ROLE_NAMES, Lab, LabState, Member, MemberKind, Person, Role
from labspawner.core.model.policy import Tenant
from labspawner.core.model.wording import explain
from labspawner.operations.access import LabAccess, require
from labspawner.operations.labs.lifecycle import LabLifecycle
from labspawner.operations.labs.members import Members, member_details
from labspawner.operations.labs.roster_report import Change, RosterReport, digest_of
from labspawner.operations.labs.settings import (
    LabSettings,
    end_fields,
    member_limit_fields,
    refuse_if_past,
)
from labspawner.operations.servers import People
from labspawner.roster.files import Reading, read_roster
from labspawner.roster.logins import Choice, ask
from labspawner.roster.wanted import Listed, WantedLab, at_row

_USERS_IN_A_QUERY = 500


class _Asked(Fields):
    text: str | None = None
    file: str | None = None
    """Its bytes in base64, since their encoding is yet to be found out."""
    lab: Name | None = None
    dry_run: bool = False
    prune: bool = False
    column: ShortText | None = None
    digest: ShortText | None = None

    def content(self) -> bytes | str:
        if self.file is None:
            # JSON can have half a surrogate pair, which nothing else can.
            return (self.text or "").encode(errors="replace").decode()
        try:
            return base64.b64decode(self.file, validate=True)
        except ValueError:
            raise invalid("file", _("It must be in base64.")) from None


@dataclass
class _Draft:
    """A lab as it will be, and the fields of its object that make it so."""

    lab: Lab
    is_new: bool
    fields: Json = field(default_factory=dict)
    members_before: frozenset[str] = frozenset()
    changes: list[Change] = field(default_factory=list)
    listed: dict[Member, bool] = field(default_factory=dict)
    """Each member that the file lists, and whether they are so already."""

    def note(self, text: Text, action: Action, *, takes_away: bool = False, **details: Any) -> None:
        self.changes.append(Change(self.lab.name, text, action, details, takes_away))


@dataclass(frozen=True)
class Rosters:
    cache: ClusterCache
    access: LabAccess
    locks: KeyedLocks
    lab_store: LabStore
    events: Events
    lab_settings: LabSettings
    lifecycle: LabLifecycle
    members: Members
    people: People

    async def apply(self, caller: Person, body: object, only: str | None = None) -> RosterReport:
        """Nothing is written until all is checked."""
        if only:
            self.access.lab(caller, only, Role.OWNER)
        asked = read(_Asked, body)
        reading = await asyncio.to_thread(
            read_roster, asked.content(), only or asked.lab, asked.column
        )
        wanted = reading.labs
        names = [each.name for each in wanted]
        if only and names != [only]:
            raise invalid("file", _("It names labs other than {lab}.", lab=only))
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise invalid("file", _("{volume} is listed twice.", volume=twice[0]))
        async with AsyncExitStack() as locks:
            await locks.enter_async_context(self.locks.held("", "creator", caller.name or ""))
            for name in sorted(names):
                await locks.enter_async_context(self.locks.held(name))
            drafts: list[_Draft] = []
            for each in wanted:
                with _about_lab(each.name):
                    drafts.append(await self._draft(caller, each, asked.prune, drafts))
                await asyncio.sleep(0)
            if asked.prune and asked.column is None:
                await asyncio.to_thread(_refuse_to_prune_by_another_column, reading, drafts)
            if asked.digest not in (None, digest_of(_changes_of(drafts))):
                raise _changed_since_the_preview()
            for index, each in enumerate([] if asked.dry_run else wanted):
                try:
                    await self._write(caller, drafts[index])
                except Outdated:
                    drafts[index] = await self._draft_again_and_write(
                        caller, each, asked, drafts[index]
                    )
        return await self._report(asked, reading, drafts)

    async def _report(self, asked: _Asked, reading: Reading, drafts: list[_Draft]) -> RosterReport:
        listed = [each for draft in drafts for each in draft.listed.items()]
        users = list({each.name: None for each, _is_so in listed if each.kind == "user"})
        groups = {each.name: None for each, _is_so in listed if each.kind == "group"}
        existing: set[str] = set()
        async for start in yielding(range(0, len(users), _USERS_IN_A_QUERY)):
            existing |= self.people.existing(users[start : start + _USERS_IN_A_QUERY])
        return RosterReport(
            reading,
            _changes_of(drafts),
            is_applied=not asked.dry_run,
            unchanged=list({each.name: None for each, is_so in listed if is_so}),
            unknown_users=[name for name in users if name not in existing],
            empty_groups=[
                name async for name in yielding(groups) if not self.people.in_group(name)
            ],
            has_unread_text=bool(asked.text) and asked.file is not None,
        )

    @redone_if_outdated
    async def _draft_again_and_write(
        self, caller: Person, wanted: WantedLab, asked: _Asked, earlier: _Draft
    ) -> _Draft:
        with _about_lab(wanted.name):
            draft = await self._draft(caller, wanted, asked.prune, [])
        if asked.digest and draft.changes != earlier.changes:
            raise _changed_since_the_preview()
        await self._write(caller, draft)
        return draft

    async def _draft(
        self, caller: Person, wanted: WantedLab, prune: bool, earlier: list[_Draft]
    ) -> _Draft:
        lab = self.cache.snapshot().labs.get(wanted.name)
        if lab and lab.permits(caller, Role.VIEWER):
            require(lab, caller, Role.OWNER)
            draft = self._of_existing(caller, lab, wanted)
        else:
            draft = await self._of_new(
                caller, wanted, [each.lab for each in earlier if each.is_new]
            )
        await self._plan_members(caller, draft, wanted, prune)
        lab, spec = (
            draft.lab,
            {} if draft.is_new else self.cache.labs.objects[draft.lab.name]["spec"],
        )
        terms = []
        if wanted.defaults is not None:
            fields = await self.lab_settings.defaults_fields(caller, lab, wanted.defaults.to_json())
            terms.append((fields, _("Set the launch defaults"), Action.DEFAULTS_SET))
        if wanted.member_limit is not None:
            terms.append(
                (
                    member_limit_fields(wanted.member_limit),
                    _("Set the limit for each member"),
                    Action.MEMBER_LIMIT_SET,
                )
            )
        for fields, text, action in terms:
            if any(spec.get(key) != value for key, value in fields.items()):
                draft.fields |= fields
                draft.note(text, action, **fields)
        if wanted.ends not in (None, lab.ends) and wanted.ends:
            draft.fields |= end_fields(caller, lab, wanted.ends, self.events.clock())
            draft.note(
                _("End it at {time}", time=moment(wanted.ends)),
                Action.LAB_END_SET,
                ends=written(wanted.ends),
            )
        return draft

    async def _of_new(self, caller: Person, wanted: WantedLab, also_new: list[Lab]) -> _Draft:
        labs = self.lifecycle
        labs.refuse_if_taken(wanted.name)
        await labs.refuse_if_strangers(wanted.name)
        snapshot = self.cache.snapshot()
        tenant = choose_tenant(snapshot, caller, wanted.tenant)
        refuse_if_too_many_labs(
            replace(snapshot, labs=LabTable([*snapshot.labs.values(), *also_new])),
            caller,
            tenant,
        )
        grant = self._grant(caller, tenant, wanted, None)
        lab = Lab(
            wanted.name,
            tenant.name,
            grant.size,
            grant.budget,
            self.cache.site.prefix + wanted.name,
        )
        draft = _Draft(
            lab, True, {"tenant": tenant.name, **budget_fields(grant.size, grant.budget)}
        )
        draft.note(
            _("Create it at size {size}", size=grant.size or _("Custom")),
            Action.LAB_CREATED,
            **size_details(grant.size, grant.budget),
        )
        return draft

    def _of_existing(self, caller: Person, lab: Lab, wanted: WantedLab) -> _Draft:
        refuse_if_invalid(lab)
        if lab.state is LabState.DELETING:
            raise Refusal([not_ready(lab)])
        if wanted.tenant not in (None, lab.tenant):
            raise invalid(
                "tenant",
                _("The lab is in tenant {name}. An administrator can move it.", name=lab.tenant),
            )
        draft, policy = _Draft(lab, False), self.cache.policy
        is_as_wanted = (
            wanted.resources.resources() == lab.own_budget
            if wanted.resources
            else self._size(wanted) in (None, lab.size)
        )
        if not is_as_wanted:
            if lab.suspension and not caller.admin:
                raise refuse(Code.NOT_ALLOWED, lab.suspension.text)
            grant = self._grant(caller, policy.tenant(lab.tenant), wanted, lab)
            draft.lab, draft.fields = (
                replace(lab, budget=lab.boosted(grant.budget)),
                budget_fields(grant.size, grant.budget),
            )
            draft.note(
                _("Resize it to size {size}", size=grant.size or _("Custom")),
                Action.LAB_RESIZED,
                earlier=size_details(lab.size, lab.own_budget),
                **size_details(grant.size, grant.budget),
            )
        return draft

    def _size(self, wanted: WantedLab) -> str | None:
        sizes = {name.casefold(): name for name in self.cache.policy.sizes}
        return sizes.get((wanted.size or "").casefold(), wanted.size)

    def _grant(self, caller: Person, tenant: Tenant, wanted: WantedLab, lab: Lab | None) -> Grant:
        """A lab reserves nothing, so what is in use today is no reason to hold up a term."""
        snapshot = self.cache.snapshot()
        if caller.admin:
            snapshot = replace(snapshot, policy=replace(snapshot.policy, allow_anyway=True))
        return grant_budget(
            snapshot,
            caller,
            tenant,
            Sizing(size=self._size(wanted), resources=wanted.resources, anyway=True),
            lab,
        )

    async def _plan_members(
        self, caller: Person, draft: _Draft, wanted: WantedLab, prune: bool
    ) -> None:
        before = {(each.kind, each.name): each for each in draft.lab.members}
        listed: dict[tuple[MemberKind, str], Member] = {}
        for entry in wanted.members or ():
            with at_row(entry.row):
                member = self._member(entry, before)
                if listed.setdefault((member.kind, member.name), member) != member:
                    raise invalid(
                        member.kind,
                        _("{name} is listed twice, in different ways.", name=quoted(member.name)),
                    )
            await asyncio.sleep(0)
        # A class list does not have its teachers.
        after = {
            key: each
            for key, each in before.items()
            if each.role is Role.OWNER or not (prune and listed)
        } | listed
        has_owner = any(each.role is Role.OWNER for each in after.values())
        if draft.is_new and not (caller.admin and has_owner):
            if caller.name is None:
                raise invalid("owner", _("It is required."))
            after["user", caller.name] = Member("user", caller.name, Role.OWNER)
        self.members.validate(draft.lab, list(after.values()))
        draft.members_before = frozenset(name for kind, name in before if kind == "user")
        draft.listed = {each: before.get(key) == each for key, each in listed.items()}
        for key, member in after.items():
            if (earlier := before.get(key)) != member:
                demotes = earlier is not None and earlier.role is Role.OWNER
                details = member_details(member, earlier)
                text = _membership_in_words(member, earlier)
                draft.note(text, Action.MEMBER_SET, takes_away=demotes, **details)
        addresses = {name.partition("@")[0]: name for _kind, name in after.keys() - before.keys()}
        for kind, name in sorted(before.keys() - after.keys()):
            text = _("Remove {name}", name=name)
            if name in addresses:
                text = _(
                    "{change}, though {other} may be the same", change=text, other=addresses[name]
                )
            draft.note(text, Action.MEMBER_REMOVED, takes_away=True, **{kind: name})
        if after != before:
            draft.fields["members"] = member_list(after.values())
            draft.lab = draft.lab.with_members(after.values(), self.events.clock())

    def _member(self, entry: Listed, before: Mapping[tuple[MemberKind, str], Member]) -> Member:
        kind: MemberKind = "user" if entry.user else "group"
        name = self.members.normalized(kind, entry.user or entry.group or "")
        earlier = before.get((kind, name), Member(kind, name, Role.LAUNCHER))
        role = entry.role or earlier.role
        if entry.ends and entry.ends != earlier.ends:
            refuse_if_past("ends", entry.ends, self.events.clock())
        return Member(kind, name, role, None if role is Role.OWNER else entry.ends or earlier.ends)

    async def _write(self, caller: Person, draft: _Draft) -> None:
        name = draft.lab.name
        if draft.is_new:
            await self.lab_store.create(
                name, {key: value for key, value in draft.fields.items() if value}
            )
        elif draft.fields:
            with self.cache.labs.capped(name, draft.lab.budget):
                await self.lab_store.replace(draft.lab, draft.fields)
        for change in draft.changes:
            self.events.publish(change.action, caller.name, name, **change.details)


def _changes_of(drafts: list[_Draft]) -> list[Change]:
    return [change for draft in drafts for change in draft.changes]


def _changed_since_the_preview() -> Refusal:
    text = _("The changes are no longer those that were shown. Look at them again.")
    return invalid("digest", text)


def _membership_in_words(member: Member, earlier: Member | None) -> Text:
    text = _("Give {name} the role {role}", name=member.name, role=ROLE_NAMES[member.role])
    if earlier and earlier.role is not member.role:
        text = _("{change} in place of {role}", change=text, role=ROLE_NAMES[earlier.role])
    if member.ends:
        text = _("{change}, until {time}", change=text, time=moment(member.ends))
    return text


def _refuse_to_prune_by_another_column(reading: Reading, drafts: list[_Draft]) -> None:
    """Ask for the column if another reading of the file would keep more of the members."""
    removes = any(each.action is Action.MEMBER_REMOVED for each in _changes_of(drafts))
    if reading.chosen is None or not removes:
        return
    members = {name.casefold() for draft in drafts for name in draft.members_before}

    def kept_by(choice: Choice) -> int:
        return len(members.intersection(map(str.casefold, choice.names)))

    if any(kept_by(each) > kept_by(reading.chosen) for each in reading.other_choices):
        text = _(
            "With {choice}, members would be removed whom the file has elsewhere.",
            choice=reading.chosen.title,
        )
        raise ask(text, reading.choices)


@contextmanager
def _about_lab(name: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        problem = explain(Refusal(refusal.reasons, subject=refusal.subject, asker=refusal.asker))
        raise refuse(refusal.code, _("Lab {lab}: {problem}", lab=name, problem=problem)) from None
