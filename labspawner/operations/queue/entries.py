"""Joining and leaving the waitlist, and keeping it in step with what Kubernetes stores."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.workloads import WORKLOADS
from labspawner.cluster.client.api import WAITERS
from labspawner.cluster.client.pacing import in_turns
from labspawner.cluster.objects.waiters import WaitingNotebook, object_name
from labspawner.cluster.stores.labs import WATCH_SECONDS, kubernetes_errors
from labspawner.cluster.stores.locks import KeyedLocks
from labspawner.core.base.refusals import Code, Problem, Refusal, refuse, unreachable
from labspawner.core.base.text import Text, _, moment
from labspawner.core.model.events import Action, Events, problem_details
from labspawner.core.model.jobs import Job, JobState
from labspawner.core.model.labs import Lab
from labspawner.core.model.request import Key
from labspawner.core.queue.order import Waiter
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.queue.manager import QueueManager
from labspawner.operations.servers import Servers

Entry = WaitingNotebook | Job

MOST_WAITING_EACH = 100
# A person's groups and environments can change while they wait.
_READ_AGAIN_AFTER = timedelta(seconds=30)


@dataclass(frozen=True)
class QueueEntries:
    cache: ClusterCache
    locks: KeyedLocks
    events: Events
    servers: Servers
    waitlist: QueueManager
    notifier: Notifier

    @property
    def entries(self) -> dict[Key, Entry]:
        return {each.key: each for each in self.cache.workloads.waiting}

    def find(self, lab: Lab, user: str, name: str) -> WaitingNotebook | None:
        entry = self.cache.workloads.notebooks.get(object_name(user, name))
        return entry if entry and entry.lab_id == lab.id else None

    def refuse_if_too_many(self, user: str) -> None:
        if sum(each.user == user for each in self.entries.values()) >= MOST_WAITING_EACH:
            text = _(
                "You can have {most} entries in the waitlist. Cancel one first.",
                most=MOST_WAITING_EACH,
            )
            raise refuse(Code.OVER_LIMIT, text)

    async def join(self, entry: WaitingNotebook, actor: str | None) -> None:
        """Asking again for the same, as with other hours, keeps the place."""
        async with self.locks.held("", "waiter", entry.object_name):
            waiting = self.cache.workloads.notebooks
            earlier = waiting.get(entry.object_name)
            is_same = earlier is not None and (earlier.lab_id, earlier.options) == (
                entry.lab_id,
                entry.options,
            )
            if earlier and is_same:
                entry = replace(entry, since=earlier.since)
                changes = {"spec": {"hours": entry.manifest()["spec"].get("hours")}}
                with kubernetes_errors(self.cache):
                    await self.cache.api.patch(self._path(entry), changes)
            else:
                self.refuse_if_too_many(entry.user)
                with kubernetes_errors(self.cache):
                    await self.cache.api.delete(self._path(entry))
                    await self.cache.api.create(
                        WAITERS.path(self.cache.site.namespace), entry.manifest()
                    )
            if not await self.cache.changes.until(
                WORKLOADS, lambda: waiting.get(entry.object_name) == entry, WATCH_SECONDS
            ):
                raise unreachable()
        if not is_same:
            self.events.publish(
                Action.WAIT_BEGAN, actor, entry.lab, user=entry.user, name=entry.name
            )
        await self.catch_up()

    async def remove(self, entry: WaitingNotebook) -> None:
        waiting = self.cache.workloads.notebooks
        with kubernetes_errors(self.cache):
            await self.cache.api.delete(self._path(entry))
        await self.cache.changes.until(
            WORKLOADS, lambda: waiting.get(entry.object_name) != entry, WATCH_SECONDS
        )
        self.waitlist.waiters.pop(entry.key, None)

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
            text = _(
                "{name} has left the waitlist. {reason}",
                name=entry.name or _("default"),
                reason=why.text,
            )
            self.notifier.send(entry.user, text, entry.lab)

    async def catch_up(self) -> dict[Key, Refusal]:
        """Returns those whose options can no longer be read, with why."""
        waitlist, unreadable = self.waitlist, {}
        async for key, entry in in_turns(self.entries.items()):
            source, read_at = waitlist.sources.get(key, (None, None))
            now = self.events.clock()
            try:
                if (
                    key not in waitlist.waiters
                    or source != entry
                    or not read_at
                    or now - read_at > _READ_AGAIN_AFTER
                ):
                    waitlist.waiters[key], waitlist.sources[key] = (
                        await self._waiter(entry),
                        (entry, now),
                    )
            except Refusal as refusal:
                waitlist.waiters.pop(key, None)
                # Someone whom the hub does not know may have been lost with its database.
                if refusal.code is not Code.NOT_FOUND and not refusal.retryable:
                    unreadable[key] = refusal
                continue
            except Exception:
                # An operator's hook that fails for one person must not hold up the others.
                self.cache.log.exception("Cannot read what %r waits with", entry.user)
                unreadable[key] = refuse(
                    Code.NOT_ALLOWED,
                    _("The hub could not start it. Tell an administrator; its log has the cause."),
                )
                continue
            if (
                isinstance(entry, Job)
                and (deferred := self._deferral(entry, now)) != waitlist.waiters[key].deferred
            ):
                waitlist.waiters[key] = replace(waitlist.waiters[key], deferred=deferred)
        for key in (waitlist.waiters.keys() | waitlist.sources.keys()) - self.entries.keys():
            waitlist.waiters.pop(key, None)
            waitlist.sources.pop(key, None)
        return unreadable

    async def _waiter(self, entry: Entry) -> Waiter:
        policy = self.cache.policy
        if isinstance(entry, Job):
            request = await self.servers.read_job_request(entry)
            limit = entry.spec.time_limit(policy.partition(request.options.partition))
            return Waiter(
                request,
                entry.since,
                entry.spec.hours,
                self._deferral(entry, self.events.clock()),
                limit,
            )
        request = await self.servers.read_request(entry.user, entry.name, entry.options)
        return Waiter(
            request,
            entry.since,
            entry.hours,
            None,
            policy.partition(request.options.partition).time_limit,
            entry.since + policy.longest_wait,
        )

    def _deferral(self, job: Job, now: datetime) -> Text | None:
        if job.spec.after and self.state_before(job) is not JobState.SUCCEEDED:
            return _("It waits for the job {name} to succeed.", name=job.spec.after)
        if job.spec.not_before and now < (time := datetime.fromisoformat(job.spec.not_before)):
            return _("It waits until {time}.", time=moment(time))
        return None

    def state_before(self, job: Job) -> JobState | None:
        """How the job before it has ended: None if not yet, and cancelled if it is gone."""
        earlier = self.cache.workloads.jobs.get((job.lab, job.spec.after or ""))
        if earlier is None:
            return JobState.CANCELLED
        return earlier.outcome.state if earlier.outcome else None

    def _path(self, entry: WaitingNotebook) -> str:
        return WAITERS.path(self.cache.site.namespace, entry.object_name)
