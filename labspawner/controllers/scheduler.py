"""Starts what has its turn, and takes out of the waitlist what never will."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from functools import partial

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.workloads import WORKLOADS
from labspawner.cluster.objects.waiters import WaitingNotebook
from labspawner.controllers.jobs import JobController
from labspawner.controllers.runner import Controller
from labspawner.core.base.refusals import Code, Failure, Problem, Refusal
from labspawner.core.base.text import _
from labspawner.core.model.events import Action, Clock, Events
from labspawner.core.model.jobs import Job, JobState
from labspawner.core.model.request import Key
from labspawner.core.model.wording import as_problem
from labspawner.core.queue.forecast import forecast
from labspawner.core.queue.order import Turn
from labspawner.operations.access import LabAccess
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.queue.entries import Entry, QueueEntries
from labspawner.operations.queue.manager import QueueManager
from labspawner.operations.servers import NotebookState, Servers
from labspawner.operations.workloads.job_store import JobStore
from labspawner.operations.workloads.notebooks import Notebooks

_GLANCE = timedelta(seconds=0.5)
_FORECAST_SECONDS = 2
_RETRY_SECONDS = 5
_BRIEF_SECONDS = 2
# A node that is being replaced is absent for a while, and its hardware has not gone for good.
_ABSENCE_SECONDS = 900


class Scheduler(Controller[Key | None]):
    """With the key None it goes through the waitlist. With an entry's key it starts or drops it."""

    name = "scheduler"
    workers = 64

    def __init__(
        self,
        cache: ClusterCache,
        waitlist: QueueManager,
        entries: QueueEntries,
        notebooks: Notebooks,
        job_controller: JobController,
        job_store: JobStore,
        access: LabAccess,
        servers: Servers,
        events: Events,
        notifier: Notifier,
        clock: Clock,
    ) -> None:
        super().__init__(clock)
        self._cache = cache
        self._waitlist = waitlist
        self._waiting = entries
        self._notebooks = notebooks
        self._job_controller = job_controller
        self._job_store = job_store
        self._access = access
        self._servers = servers
        self._events = events
        self._notifier = notifier
        self._next_steps: dict[Key, Callable[[], Awaitable[None]]] = {}
        self._absent_since: dict[Key, float] = {}
        self._eligible_since: dict[Key, datetime] = {}
        self._forecast_at = 0.0
        cache.changes.listen(WORKLOADS, lambda: self.queue.add(None))
        self.queue.add(None)

    async def reconcile(self, key: Key | None) -> timedelta | None:
        if key is None:
            await self._dispatch()
            self._forecast()
            return _GLANCE if self._waiting.entries else None
        try:
            if step := self._next_steps.get(key):
                await step()
        except Exception:
            # It is decided afresh, but no sooner than this.
            await asyncio.sleep(_RETRY_SECONDS)
            raise
        finally:
            self._next_steps.pop(key, None)
        return None

    def _plan(self, key: Key, step: Callable[[], Awaitable[None]]) -> None:
        self._next_steps[key] = step
        self.queue.add(key)

    async def _dispatch(self) -> None:
        unreadable = await self._waiting.catch_up()
        turns = {turn.waiter.request.key: turn for turn in self._waitlist.turns()}
        now, entries = self._events.clock(), self._waiting.entries
        self._absent_since = {
            key: since
            for key, since in self._absent_since.items()
            if key in turns and turns[key].is_hopeless
        }
        self._eligible_since = {
            key: time for key, time in self._eligible_since.items() if key in entries
        }
        for key, entry in entries.items():
            turn = turns.get(key)
            if key in self._next_steps:
                continue
            if turn and turn.deferred:
                self._eligible_since[key] = now
            if not isinstance(entry, Job) and self._has_started_otherwise(entry):
                self._plan(key, partial(self._waiting.remove, entry))
                continue
            if (
                why := as_problem(unreadable[key])
                if key in unreadable
                else self._why_it_never_will(entry, turn, now)
            ):
                self._plan(key, partial(self._drop, entry, why))
            elif turn and turn.is_ready:
                self._plan(key, partial(self._start, entry, turn))

    def _has_started_otherwise(self, entry: WaitingNotebook) -> bool:
        """As through the hub's own route. Left there, it would start again when it is stopped."""
        notebook = self._servers.find(entry.user, entry.name)
        return notebook is not None and notebook.state is NotebookState.RUNNING

    def _why_it_never_will(self, entry: Entry, turn: Turn | None, now: datetime) -> Problem | None:
        cache = self._cache
        if isinstance(entry, Job):
            if entry.spec.after and self._waiting.state_before(entry) in (
                JobState.FAILED,
                JobState.CANCELLED,
            ):
                return Problem(
                    "dependency_failed",
                    _(
                        "The job {name}, which it was to run after, did not succeed.",
                        name=entry.spec.after,
                    ),
                )
        elif now - entry.since > cache.policy.longest_wait:
            return Problem("expired", _("It waited as long as this hub allows."))
        elif cache.labs.id_of(entry.lab) != entry.lab_id:
            return Problem("lab_deleted", _("Its lab was deleted."))
        if turn is None or not turn.is_hopeless:
            return None
        refusal = Refusal(turn.decision.reasons, subject=turn.waiter.request.kind)
        if (
            refusal.code is Code.NO_SUCH_HARDWARE
            and time.monotonic() - self._absent_since.setdefault(entry.key, time.monotonic())
            < _ABSENCE_SECONDS
        ):
            return None
        return as_problem(refusal)

    async def _drop(self, entry: Entry, why: Problem) -> None:
        if isinstance(entry, Job):
            await self._job_store.end(
                entry, JobState.CANCELLED if why.code == Code.NOT_ALLOWED else JobState.FAILED, why
            )
        else:
            await self._waiting.leave(entry, None, why)

    async def _start(self, entry: Entry, turn: Turn) -> None:
        since = max(entry.since, self._eligible_since.get(entry.key, entry.since))
        seconds = round((self._events.clock() - since).total_seconds())
        # Every job passes through the waitlist, and one that found room did not wait.
        has_waited = not isinstance(entry, Job) or seconds > _BRIEF_SECONDS
        try:
            if (
                await (
                    self._job_controller.start(entry)
                    if isinstance(entry, Job)
                    else self._start_notebook(entry)
                )
                and has_waited
            ):
                cards = turn.decision.plan.cards if turn.decision.plan else ()
                self._events.publish(
                    Action.WAIT_ENDED,
                    None,
                    entry.lab,
                    user=entry.user,
                    name=entry.name,
                    seconds=seconds,
                    model=cards[0].model if cards else "",
                )
        except Refusal as refusal:
            if refusal.retryable:
                await asyncio.sleep(_RETRY_SECONDS)
            elif refusal.code is Code.ALREADY_RUNNING and isinstance(entry, WaitingNotebook):
                await self._waiting.remove(entry)
            else:
                await self._drop(entry, as_problem(refusal))
        except Failure as failure:
            await self._drop(entry, failure.problem)
        except Exception:
            self._cache.log.exception("Cannot start %r of %r", entry.name, entry.user)
            await self._drop(
                entry,
                Problem(
                    "start_failed",
                    _("The hub could not start it. Tell an administrator; its log has the cause."),
                ),
            )

    async def _start_notebook(self, entry: WaitingNotebook) -> bool:
        request = await self._servers.read_request(entry.user, entry.name, entry.options)
        if self._waiting.entries.get(entry.key) != entry:
            return False
        await self._notebooks.start(
            self._access.lab(request.person, entry.lab), request, entry.options
        )
        text = _("Your turn has come: {name} is starting.", name=entry.name or _("default"))
        self._notifier.send(entry.user, text, entry.lab)
        return True

    def _forecast(self) -> None:
        waitlist = self._waitlist
        if (
            not waitlist.waiters
            or time.monotonic() >= self._forecast_at
            or waitlist.outlooks.keys() - waitlist.waiters.keys()
        ):
            turns = waitlist.turns()
            waitlist.outlooks = (
                forecast(self._cache.snapshot(), turns, self._events.clock()) if turns else {}
            )
            self._forecast_at = time.monotonic() + _FORECAST_SECONDS * bool(turns)
