"""What else a change would do, for a caller who wants to be asked before it is made."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.objects.waiters import WaitingNotebook
from labspawner.core.admission.lab_defaults import MemberLimit, default_mounts, mounts_in
from labspawner.core.admission.storage import why_not_delete
from labspawner.core.base.fields import End, Fields, read, take
from labspawner.core.base.refusals import Code, Fix, FixKind, Kind, Objection, Refusal, invalid
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, _, all_of, moment, ngettext, quoted, sentences, some_of
from labspawner.core.model.events import Clock
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK, Volume
from labspawner.core.model.labs import ROLE_NAMES, Lab, MemberKind, Person, Role
from labspawner.core.model.options import read_options
from labspawner.operations.access import LabAccess, require_admin
from labspawner.operations.labs.members import Members
from labspawner.operations.servers import Notebook, People, Servers
from labspawner.roster.words import could_be_a_login

_MOST_NAMED = 10


class _Deadline(Fields):
    deadline: End


def refuse_unless_seen(consequences: Iterable[Text], seen: str) -> None:
    """Refuse with the consequences, unless `seen` is from a refusal that had just these."""
    if not (texts := list(consequences)):
        return
    text = sentences(texts)
    digest = sha256(str(text).encode(errors="replace")).hexdigest()[:16]
    if seen != digest:
        fix = Fix(_("Go ahead"), _("go ahead all the same"), {"seen": digest}, FixKind.ANYWAY)
        raise Refusal([Objection(Code.UNCONFIRMED, text)], [fix])


@dataclass(frozen=True)
class Consequences:
    """Each method is named for a change, makes none, and yields what its caller may not expect."""

    cache: ClusterCache
    access: LabAccess
    members: Members
    people: People
    servers: Servers
    clock: Clock

    def deleting_a_volume(self, caller: Person, lab_name: str, name: str) -> Iterator[Text]:
        lab = self.access.lab(caller, lab_name)
        yield from self._of_deleting(caller, lab, self.cache.ledger.volume(lab.namespace, name))

    def deleting_a_notebooks_workspace(
        self, caller: Person, lab_name: str, user: str, name: str
    ) -> Iterator[Text]:
        lab = self.access.lab(caller, lab_name)
        yield from self._of_deleting(caller, lab, self.cache.snapshot().workspace(lab, user, name))

    def adding_a_member(
        self, caller: Person, lab_name: str, kind: MemberKind, given: str
    ) -> Iterator[Text]:
        lab = self.access.lab(caller, lab_name, Role.OWNER)
        name = self.members.normalized(kind, given)
        if kind == "user" and not self.people.find(name):
            if "," in name or ";" in name:
                text = _("It must be one user name. To add several, import a roster.")
                raise invalid("user", text)
            if not could_be_a_login(name):
                yield _(
                    "{given} does not look like the name that someone signs in with.",
                    given=quoted(name),
                )
        listed = {(each.kind, each.name): each for each in lab.members}
        if earlier := listed.get((kind, name)):
            role: Text = ROLE_NAMES[earlier.role]
            if earlier.ends:
                role = _("{change}, until {time}", change=role, time=moment(earlier.ends))
            yield _(
                "{name} is in this lab already, as {role}. This replaces that role and last day.",
                name=name,
                role=role,
            )
        elif kind == "group" and (spelled := self.people.group_named(name)) != name:
            if spelled:
                text = _("The hub's group is spelled {name}.", name=quoted(spelled))
                raise invalid("group", text)
            yield _("The hub has no group {name}, so nobody gets in yet.", name=quoted(name))

    def removing_a_member(self, caller: Person, lab_name: str, given: str) -> Iterator[Text]:
        lab = self.access.lab(caller, lab_name)
        person = self.people.find(given) if given in lab.users else None
        if person is None or not (given == caller.name or lab.permits(caller, Role.OWNER)):
            return
        for group in sorted(person.groups & lab.groups.keys()):
            yield _(
                "{name} stays in the lab through the group {group}, as {role}.",
                name=given,
                group=quoted(group),
                role=ROLE_NAMES[lab.groups[group]],
            )

    def limiting_members(self, caller: Person, lab_name: str, body: object) -> Iterator[Text]:
        lab = self.access.lab(caller, lab_name, Role.OWNER)
        limit, usual = read(MemberLimit, body).amounts(), self._usual_amounts(lab)
        over = [
            each.named(asked) for each, asked in usual.items() if asked > limit.get(each, asked)
        ]
        if over:
            yield _(
                "By default a launch here asks for {amounts}, which is over this limit. Members "
                "would be refused until they ask for less.",
                amounts=all_of(over),
            )

    def beginning_maintenance(self, caller: Person, body: Mapping[str, Any]) -> Iterator[Text]:
        require_admin(caller)
        if take(_Deadline, body)[0].deadline <= self.clock():
            yield _("That deadline has passed, so everything on the node stops at once.")

    def _of_deleting(self, caller: Person, lab: Lab, volume: Volume | None) -> Iterator[Text]:
        """Nothing if the deletion is refused anyway, which says more."""
        snapshot = self.cache.snapshot()
        if volume is None or snapshot.mounted_by(volume):
            return
        if not why_not_delete(snapshot, lab, caller, volume, self.clock()):
            yield from self._dependents(lab, volume)

    def _dependents(self, lab: Lab, volume: Volume) -> Iterator[Text]:
        def needs_it(user: str, options: Mapping[str, Any], home: str | None) -> bool:
            is_home = volume.kind is Kind.WORKSPACE and (user, home) == (
                volume.user,
                volume.notebook,
            )
            return is_home or any(each["name"] == volume.name for each in mounts_in(options))

        workloads = self.cache.workloads
        jobs = [
            f"{job.name} ({job.user})"
            for job in workloads.sorted_jobs(lab.name).waiting
            if needs_it(job.user, job.options, job.spec.home)
        ]
        saved: list[Notebook | WaitingNotebook] = [
            *self.servers.notebooks(lab),
            *workloads.notebooks_in(lab.id),
        ]
        notebooks = {
            f"{each.name or DEFAULT_NOTEBOOK} ({each.user})"
            for each in saved
            if needs_it(each.user, each.options, None)
        }
        if jobs:
            yield ngettext(
                "{count} waiting job needs it: {names}.",
                "{count} waiting jobs need it: {names}.",
                len(jobs),
                names=some_of(jobs, _MOST_NAMED),
            )
        if notebooks:
            yield ngettext(
                "{count} notebook mounts it, and would not start until edited: {names}.",
                "{count} notebooks mount it, and would not start until edited: {names}.",
                len(notebooks),
                names=some_of(sorted(notebooks), _MOST_NAMED),
            )
        if any(each["name"] == volume.name for each in default_mounts(lab)):
            yield _("It is among the lab's defaults.")

    def _usual_amounts(self, lab: Lab) -> dict[Resource, int]:
        """What a launch that names nothing asks for, unless its environment has its own."""
        keys = ("cpu", "memory", "gpus", "vram", "workspace")
        own = read_options({key: lab.defaults.get(key) for key in keys}, {})
        hubs = self.cache.policy.launch_defaults
        return {
            Resource.CPU: own.cpu or min(hubs.cpu, lab.budget.cpu),
            Resource.MEMORY: own.memory or min(hubs.memory, lab.budget.memory),
            Resource.VRAM: (own.gpus or 0) * (own.vram or 0),
            # Without a default of the lab's, a workspace is made as small as the limit.
            Resource.DISK: (own.workspace and own.workspace.size) or 0,
        }
