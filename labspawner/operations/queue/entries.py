"""Joining and leaving the waitlist, and keeping it in step with what Kubernetes stores."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.workloads import Entry
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.objects.waiters import WaitingNotebook, object_name
from labspawner.cluster.stores.waiters import WaiterStore
from labspawner.core.base.refusals import Code, Problem, Refusal, refuse
from labspawner.core.base.text import Text, _, moment, sentences
from labspawner.core.model.causes import Cause, CauseKind
from labspawner.core.model.events import Action, Events, problem_details
from labspawner.core.model.hours import Hours
from labspawner.core.model.job_spec import Condition
from labspawner.core.model.jobs import DEPENDENCY_FAILED, NOT_NEEDED, Job, Parent
from labspawner.core.model.labs import Lab, Person
from labspawner.core.model.request import Key
from labspawner.core.queue.order import Deferral, Waiter, next_change
from labspawner.operations.activity.causes import was_shut_out
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.queue.hooks import HooksHang, while_unchanged
from labspawner.operations.queue.manager import QueueManager
from labspawner.operations.servers import People, Servers

MOST_WAITING_EACH = 100
_CATCH_UP_SECONDS = 5
_WAITS_FOR = {
    Condition.SUCCESS: _("It waits for the job {name} to succeed."),
    Condition.END: _("It waits for the job {name} to end."),
    Condition.FAILURE: _("It runs if the job {name} fails."),
}


@dataclass(frozen=True)
class QueueEntries:
    cache: ClusterCache
    locks: KeyedLocks
    events: Events
    servers: Servers
    people: People
    waitlist: QueueManager
    notifier: Notifier
    store: WaiterStore

    @property
    def entries(self) -> dict[Key, Entry]:
        return dict(self.cache.workloads.entries)

    def find(self, lab: Lab, user: str, name: str) -> WaitingNotebook | None:
        entry = self.cache.workloads.notebooks.get(object_name(user, name))
        return entry if entry and entry.lab_id == lab.id else None

    @contextmanager
    def counting(self, entry: Entry) -> Iterator[None]:
        """Count an entry among its user's while it is being stored. Refuses one too many."""
        joining = self.waitlist.joining[entry.user]
        if len(joining.union(self.cache.workloads.entries_of(entry.user))) >= MOST_WAITING_EACH:
            text = _(
                "You can have {most} entries in the waitlist. Cancel one first.",
                most=MOST_WAITING_EACH,
            )
            raise refuse(Code.OVER_LIMIT, text)
        joining.add(entry.key)
        try:
            yield
        finally:
            joining.discard(entry.key)

    async def join(self, entry: WaitingNotebook, actor: str | None, **details: Any) -> None:
        """Asking again for the same, as with other hours, keeps the place."""
        async with self.locks.held("", "waiter", entry.object_name):
            earlier = self.cache.workloads.notebooks.get(entry.object_name)
            is_same = earlier is not None and (earlier.lab_id, earlier.options) == (
                entry.lab_id,
                entry.options,
            )
            if earlier and is_same:
                await self.store.set_hours(replace(entry, since=earlier.since))
            else:
                with self.counting(entry):
                    await self.store.put(entry)
        if not is_same:
            self.events.publish(
                Action.WAIT_BEGAN, actor, entry.lab, user=entry.user, name=entry.name, **details
            )
        await self.catch_up(entry.key)

    async def remove(self, entry: WaitingNotebook) -> None:
        await self.store.delete(entry)
        self.waitlist.forget(entry.key)

    async def leave(self, entry: WaitingNotebook, actor: str | None, why: Problem | None) -> None:
        await self.remove(entry)
        self.events.publish(
            Action.WAIT_LEFT,
            actor,
            entry.lab,
            user=entry.user,
            name=entry.name,
            **problem_details(why),
        )
        if why:
            name = entry.name or _("default")
            text = _("{name} has left the waitlist. {reason}", name=name, reason=why.text)
            brief = _("{name} has left the waitlist.", name=name)
            cause = Cause(CauseKind.LEFT_WAITLIST, entry.name)
            person = self.people.find(entry.user) or Person(entry.user)
            if was_shut_out(self.cache, entry.lab, person, why):
                cause = Cause(CauseKind.SHUT_OUT)
            self.notifier.send(entry.user, text, entry.lab, cause, brief=brief)

    async def catch_up(self, key: Key) -> None:
        """Give a new entry its place, if that is quick, so that the answer can tell it."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_CATCH_UP_SECONDS):
                await self.try_to_read(key)

    async def try_to_read(self, key: Key) -> None:
        if entry := self.cache.workloads.entries.get(key):
            # The scheduler reads it too, and deals with one that cannot be read.
            with suppress(Refusal):
                await self.read(entry)

    async def read(self, entry: Entry, *, again: bool = False) -> None:
        """Put an entry in the waitlist with its request, which is read once unless `again`."""
        async with self.locks.held("", "reading", *entry.key):
            if self.waitlist.source_of(entry.key) == entry and not again:
                return
            try:
                waiter = await while_unchanged(self.cache, entry, self._waiter(entry))
            except Refusal:
                raise
            except Exception as error:
                self.cache.log.exception("Cannot read what %r waits with", entry.user)
                # One that hangs here keeps no room, and so can be tried again.
                raise refuse(
                    Code.HUB_BUSY if isinstance(error, HooksHang) else Code.NOT_ALLOWED,
                    _("The hub could not start it. Tell an administrator; its log has the cause."),
                ) from error
            if waiter:
                self.waitlist.put(entry, waiter)

    async def _waiter(self, entry: Entry) -> Waiter:
        policy = self.cache.policy
        if isinstance(entry, Job):
            request = await self.servers.read_job_request(entry)
            limit = entry.spec.time_limit(policy.partition(request.options.partition))
            expires = None
        else:
            request = await self.servers.read_request(entry.user, entry.name, entry.options)
            limit = policy.partition(request.options.partition).time_limit
            expires = entry.since + policy.longest_wait
        deferral = self.deferral(entry, self.events.clock())
        return Waiter(request, entry.since, _hours(entry), deferral, limit, expires)

    def deferral(self, entry: Entry, now: datetime) -> Deferral | None:
        """What an entry waits for other than room: another job, a time, a pause or its hours."""
        causes: list[Deferral] = []
        if isinstance(entry, Job) and (unmet := self._unmet(entry)):
            parent = unmet[0][0]
            text = Text(_WAITS_FOR[parent.condition].message, {"name": parent.name})
            summary = _("After job {name}", name=parent.name)
            causes.append(Deferral(text, entry.since, summary, "dependency"))
        if isinstance(entry, Job) and entry.is_at_its_limit:
            text = _("It runs at most {most} of its tasks at once.", most=entry.array.limit or 0)
            summary = _("At most {most} at once", most=entry.array.limit or 0)
            causes.append(Deferral(text, entry.since, summary, "task_limit"))
        if (time := _not_before(entry)) and now < time:
            text = _("It waits until {time}.", time=moment(time))
            causes.append(Deferral(text, time, _("Until {time}", time=moment(time)), "time"))
        if isinstance(entry, Job) and (last := entry.false_starts) and now < last.until:
            again = _("The hub itself tries again at {time}.", time=moment(last.until))
            text = sentences([_("It could not start."), last.problem.text, again])
            summary = _("Next try at {time}", time=moment(last.until))
            causes.append(Deferral(text, last.until, summary, "retry"))
        if (hours := _hours(entry)) and not hours.include(now):
            time = next_change(hours, now)
            causes.append(Deferral(hours.text, time, _("Until {time}", time=moment(time)), "time"))
        if not causes:
            return None
        return replace(causes[0], earliest_end=max(each.earliest_end or now for each in causes))

    def next_deadline(self, entry: Entry, now: datetime) -> datetime | None:
        """When time alone next changes how an entry stands."""
        hours = _hours(entry)
        times = [_not_before(entry), next_change(hours, now) if hours else None]
        if isinstance(entry, WaitingNotebook):
            times.append(entry.since + self.cache.policy.longest_wait)
        elif entry.false_starts:
            times.append(entry.false_starts.until)
        return min((time for time in times if time and time > now), default=None)

    def failed_dependency(self, job: Job) -> Problem | None:
        """Why the jobs before it will never let it start, if that is so."""
        for parent, found in self._unmet(job):
            if found and found.outcome and parent.condition is Condition.FAILURE:
                text = _("It was to run only if the job {name} failed.", name=parent.name)
                return Problem(NOT_NEEDED, text)
            if found and found.spec.schedule and found.was_cancelled:
                text = _("The schedule of {name} was cancelled.", name=parent.name)
                return Problem(NOT_NEEDED, text)
            if (
                found
                and found.outcome
                and (why := found.outcome.problem)
                and why.code == NOT_NEEDED
            ):
                return Problem(NOT_NEEDED, _("The job {name} was not run.", name=parent.name))
            if found is None or found.outcome:
                text = _(
                    "The job {name}, which it was to run after, did not succeed.", name=parent.name
                )
                return Problem(DEPENDENCY_FAILED, text)
        return None

    def _unmet(self, job: Job) -> list[tuple[Parent, Job | None]]:
        """The jobs before it that have not ended as it needs. None is one that has gone."""
        if job.requeues or job.false_starts or (job.tasks and job.tasks.has_begun):
            # They let it start once, and may have gone since.
            return []
        found = ((each, self.cache.workloads.parent_of(job, each)) for each in job.parents)
        return [
            (parent, other)
            for parent, other in found
            if not (other and other.outcome and parent.is_met_by(other.outcome))
        ]


def _hours(entry: Entry) -> Hours | None:
    return entry.spec.hours if isinstance(entry, Job) else entry.hours


def _not_before(entry: Entry) -> datetime | None:
    if isinstance(entry, Job) and entry.due:
        return entry.due
    if isinstance(entry, Job) and entry.spec.not_before:
        return datetime.fromisoformat(entry.spec.not_before)
    return None
