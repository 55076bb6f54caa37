"""What else a change would do, for a caller who wants to be asked before it is made."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.objects.waiters import WaitingNotebook
from labspawner.core.admission import trash
from labspawner.core.admission.lab_defaults import MemberLimit, default_mounts, mounts_in
from labspawner.core.admission.sizing import Sizing
from labspawner.core.base.fields import End, Fields, read, take
from labspawner.core.base.refusals import Code, Fix, FixKind, Kind, Objection, Refusal, invalid
from labspawner.core.base.resources import NOTHING, Resource
from labspawner.core.base.text import Text, _, all_of, moment, ngettext, quoted, sentences, some_of
from labspawner.core.model.events import Clock
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK, Volume
from labspawner.core.model.job_spec import Condition
from labspawner.core.model.jobs import Job
from labspawner.core.model.labs import ROLE_NAMES, Lab, MemberKind, Person, Role
from labspawner.core.model.options import read_options
from labspawner.core.model.variables import Secret
from labspawner.operations.access import LabAccess, require_admin
from labspawner.operations.labs.members import Members
from labspawner.operations.queue.manager import QueueManager
from labspawner.operations.servers import Notebook, People, Servers
from labspawner.roster.words import could_be_a_login

_MOST_NAMED = 10
_WORK = (Kind.NOTEBOOK, Kind.JOB)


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
    waitlist: QueueManager
    clock: Clock

    def deleting_a_lab(self, caller: Person, name: str) -> Iterator[Text]:
        lab, snapshot = self.access.lab(caller, name), self.cache.snapshot()
        running = snapshot.ledger.workloads(lab.namespace) if lab.id else ()
        work = [*(each for each in running if each.kind in _WORK), *self._waiting_in(lab)]
        if others := sorted({each.user or "" for each in work} - {caller.name}):
            yield _(
                "Others have work here that runs or waits, and this ends it: {names}.",
                names=some_of(others, _MOST_NAMED),
            )
        yield from trash.tell_of(trash.pushed_out_by_lab(snapshot, lab, caller))

    def resizing(self, caller: Person, name: str, body: Mapping[str, Any]) -> Iterator[Text]:
        lab, asked = self.access.lab(caller, name, Role.OWNER), take(Sizing, body)[0]
        sizes = self.cache.policy.sizes
        if (
            budget := asked.resources.resources()
            if asked.resources
            else sizes.get(asked.size or "")
        ):
            most = lab.boosted(budget)
            yield from self._no_longer_fit(
                lab, lambda _user: {each: most[each] for each in Resource}
            )

    def cancelling_a_job(self, lab: Lab, name: str) -> Iterator[Text]:
        workloads = self.cache.workloads
        job = workloads.jobs.get((lab.name, name))
        # A schedule's chain stops with it, and comes back with it.
        dependents = workloads.dependents_of(job) if job and not job.repeats else []
        waiting = [each for each in dependents if each.is_waiting]
        needs_success = (name, Condition.SUCCESS)
        if after := [_named(each) for each in waiting if needs_success in each.spec.named_parents]:
            yield ngettext(
                "{count} job waits for it to succeed, and would fail: {names}.",
                "{count} jobs wait for it to succeed, and would fail: {names}.",
                len(after),
                names=some_of(after, _MOST_NAMED),
            )

    def moving_a_workspace(self, lab: Lab, name: str, body: Mapping[str, Any]) -> Iterator[Text]:
        volume = self.cache.ledger.volume(lab.namespace, name)
        if volume and volume.kind is Kind.WORKSPACE and body.keys() & {"user", "notebook"}:
            yield from self._jobs_that_need(lab, volume)

    def deleting_a_volume(self, caller: Person, lab: Lab, name: str) -> Iterator[Text]:
        yield from self._of_deleting(caller, lab, self.cache.ledger.volume(lab.namespace, name))

    def deleting_a_workspace(
        self, caller: Person, lab_name: str, user: str, name: str
    ) -> Iterator[Text]:
        lab = self.access.lab(caller, lab_name)
        yield from self._of_deleting(caller, lab, self.cache.snapshot().workspace(lab, user, name))

    def setting_a_secret(self, lab: Lab, name: str, user: str | None) -> Iterator[Text]:
        if lab.secret(name, user):
            yield _("There is a secret {name} already. This replaces its value.", name=name)

    def deleting_a_secret(self, lab: Lab, secret: Secret) -> Iterator[Text]:
        def needs_it(work: Job | Notebook | WaitingNotebook) -> bool:
            named = work.options.get("secrets")
            own, shared = lab.secret(secret.name, work.user), lab.secret(secret.name, None)
            has_only_it = {own, shared} - {None} == {secret}
            return isinstance(named, list) and secret.name in named and has_only_it

        work = [*self._waiting_in(lab), *self.servers.notebooks(lab)]
        if names := sorted({_named(each) for each in work if needs_it(each)}):
            yield _(
                "These name it, and would not start without it: {names}.",
                names=some_of(names, _MOST_NAMED),
            )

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
        groups = sorted(person.groups & lab.groups.keys())
        if not groups and any(each.user == given for each in lab.secrets):
            yield _("The secrets that {name} has in this lab are deleted for good.", name=given)
        for group in groups:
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
        yield from self._no_longer_fit(
            lab,
            lambda user: (
                {} if lab.grants(self.people.find(user) or Person(user), Role.OWNER) else limit
            ),
        )

    def beginning_maintenance(self, caller: Person, body: Mapping[str, Any]) -> Iterator[Text]:
        require_admin(caller)
        if take(_Deadline, body)[0].deadline <= self.clock():
            yield _("That deadline has passed, so everything on the node stops at once.")

    def _of_deleting(self, caller: Person, lab: Lab, volume: Volume | None) -> Iterator[Text]:
        if volume:
            yield from self._dependents(lab, volume)
            pushed_out = trash.pushed_out_by_volumes(
                self.cache.snapshot(), lab, caller, [volume.size]
            )
            yield from trash.tell_of(pushed_out)

    def _dependents(self, lab: Lab, volume: Volume) -> Iterator[Text]:
        yield from self._jobs_that_need(lab, volume)
        saved: list[Notebook | WaitingNotebook] = [
            *self.servers.notebooks(lab),
            *self.cache.workloads.notebooks_in(lab.id),
        ]
        if notebooks := {_named(each) for each in saved if _mounts(each.options, volume)}:
            yield ngettext(
                "{count} notebook mounts it, and would not start until edited: {names}.",
                "{count} notebooks mount it, and would not start until edited: {names}.",
                len(notebooks),
                names=some_of(sorted(notebooks), _MOST_NAMED),
            )
        if any(each["name"] == volume.name for each in default_mounts(lab)):
            yield _("It is among the lab's defaults.")

    def _jobs_that_need(self, lab: Lab, volume: Volume) -> Iterator[Text]:
        whose = (volume.user, volume.notebook) if volume.kind is Kind.WORKSPACE else None
        jobs = [
            _named(job)
            for job in self.cache.workloads.sorted_jobs(lab.name).still_to_start
            if (job.user, job.spec.home) == whose or _mounts(job.options, volume)
        ]
        if jobs:
            yield ngettext(
                "{count} waiting job needs it: {names}.",
                "{count} waiting jobs need it: {names}.",
                len(jobs),
                names=some_of(jobs, _MOST_NAMED),
            )

    def _no_longer_fit(
        self, lab: Lab, limit_for: Callable[[str], Mapping[Any, int]]
    ) -> Iterator[Text]:
        """The notebooks and jobs that wait for more than a new limit allows."""

        def is_too_large(entry: Job | WaitingNotebook) -> bool:
            planned, limit = self.waitlist.planned(entry.key), limit_for(entry.user)
            demand = planned.demand if planned and planned.is_budgeted else NOTHING
            return any(demand[each] > limit.get(each, demand[each]) for each in Resource)

        if too_large := [_named(each) for each in self._waiting_in(lab) if is_too_large(each)]:
            yield ngettext(
                "{count} entry of the waitlist asks for more, and could never start: {names}.",
                "{count} entries of the waitlist ask for more, and could never start: {names}.",
                len(too_large),
                names=some_of(too_large, _MOST_NAMED),
            )

    def _waiting_in(self, lab: Lab) -> list[Job | WaitingNotebook]:
        workloads = self.cache.workloads
        return [*workloads.notebooks_in(lab.id), *workloads.sorted_jobs(lab.name).still_to_start]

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


def _named(work: Job | Notebook | WaitingNotebook) -> str:
    return f"{work.name or DEFAULT_NOTEBOOK} ({work.user})"


def _mounts(options: Mapping[str, Any], volume: Volume) -> bool:
    return any(each["name"] == volume.name for each in mounts_in(options))
