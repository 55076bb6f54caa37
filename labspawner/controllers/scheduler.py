"""Starts what has its turn, and takes out of the waitlist what never will."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.workloads import Entry
from labspawner.cluster.client import labelling
from labspawner.cluster.objects.waiters import WaitingNotebook
from labspawner.controllers.jobs import JobController
from labspawner.controllers.runner import Controller
from labspawner.core.base.refusals import Code, Failure, Kind, Problem, Refusal
from labspawner.core.base.text import _
from labspawner.core.model.causes import Cause, CauseKind, run_id
from labspawner.core.model.events import Action, Clock, Events
from labspawner.core.model.jobs import NOT_NEEDED, Job, JobState
from labspawner.core.model.request import Key
from labspawner.core.model.wording import as_problem
from labspawner.core.queue.forecast import Forecast
from labspawner.core.queue.order import Turn
from labspawner.operations.access import LabAccess
from labspawner.operations.activity.causes import present_run
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.queue.entries import QueueEntries
from labspawner.operations.queue.hooks import while_unchanged
from labspawner.operations.queue.manager import PAUSE, QueueManager
from labspawner.operations.servers import NotebookState, Servers
from labspawner.operations.workloads.job_store import JobStore
from labspawner.operations.workloads.notebooks import Notebooks

_POLL = timedelta(seconds=0.5)
_RETRY = timedelta(seconds=5)
_BRIEF = timedelta(seconds=2)
# A node that is being replaced is absent for a while, and its hardware has not gone for good.
_ABSENCE = timedelta(minutes=15)
# After a restart nobody starts until all are read, except for one whose hook takes this long.
_SLOW_READ = timedelta(seconds=1)
_DECISIONS_AT_ONCE = 4
# GPU-hours change without a word to this controller.
_GPU_HOURS_POLL = timedelta(seconds=30)
# The pause after a forecast grows with its length, so that it takes a small share of the hub.
_FORECAST_PAUSE = timedelta(seconds=2)
_FORECAST_PAUSE_PER_STEP = timedelta(milliseconds=20)
_PAUSES_WHEN_UNCHANGED = 30


class Chore(Enum):
    """The keys that are no entry's."""

    DECIDE = "decide"
    FORECAST = "forecast"


@dataclass
class _Progress:
    """What this process remembers of one entry."""

    since: datetime | None = None
    """The entry's own, which tells it from an earlier one of its name."""
    is_due: bool = False
    """Whether it was found ready or hopeless."""
    eligible_since: datetime | None = None
    absent_since: datetime | None = None
    retry_at: datetime | None = None
    latest_task: datetime | None = None
    """When an array last had its turn."""
    error: Exception | None = None
    """What the last attempt raised."""


class Scheduler(Controller[Key | Chore]):
    """Keyed by entry, so that a slow hook or a denied write holds up only its own."""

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
        self._progress: dict[Key, _Progress] = {}
        self._stale: set[Key] = set()
        """The entries whose user's groups have changed since they were read."""
        self._first_reads: dict[Key, datetime | None] | None = None
        """The entries that were stored at the start and are not read yet, with when that began."""
        self._forecast: Forecast | None = None
        self._forecast_steps = 0
        self._forecast_version = -1
        self._forecast_ended = clock() - _FORECAST_PAUSE
        self._next_decision = clock()
        cache.workloads.entry_listeners.append(self.queue.add)
        cache.changes.follow("pod", self._see_pod)
        waitlist.listeners.append(lambda: self.queue.add(Chore.DECIDE))
        self.queue.add_all(cache.workloads.entries)

    def notice_person(self, user: str | None) -> None:
        """Read again the entries of someone whose groups have changed, or with None, everyone's."""
        workloads = self._cache.workloads
        keys = workloads.entries if user is None else workloads.entries_of(user)
        self._stale.update(keys)
        self.queue.add_all(keys)

    async def reconcile(self, key: Key | Chore) -> timedelta | None:
        if key is Chore.DECIDE:
            return self._decide()
        if key is Chore.FORECAST:
            return self._go_on_forecasting()
        if self._first_reads is None:
            self._first_reads = dict.fromkeys(self._cache.workloads.entries)
        if key in self._first_reads:
            self._first_reads[key] = self.clock()
        try:
            return await self._look_at(key)
        finally:
            self._first_reads.pop(key, None)

    def _decide(self) -> timedelta | None:
        """Make a few of the decisions that are called for, and hand on the entries that are due."""
        waitlist, has_more, now = self._waitlist.current(), True, self.clock()
        # A start changes the ledger several times, and each would cut the pause short.
        if now < self._next_decision and not waitlist.due:
            return self._next_decision - now
        for _each in range(_DECISIONS_AT_ONCE):
            if waitlist.due or not (has_more := waitlist.step()):
                break
        has_found_one = bool(waitlist.due)
        for key in waitlist.due:
            self._progress.setdefault(key, _Progress()).is_due = True
            self.queue.add(key)
        waitlist.due.clear()
        if waitlist.version != self._forecast_version:
            self.queue.add(Chore.FORECAST, PAUSE if has_found_one else self._waitlist.pause())
        if has_more:
            pause = timedelta() if has_found_one else self._waitlist.pause()
            self._next_decision = now + pause
            return pause
        return _GPU_HOURS_POLL if len(waitlist) else None

    def _go_on_forecasting(self) -> timedelta | None:
        waitlist, now = self._waitlist.current(), self.clock()
        if not len(waitlist):
            self._forecast, self._forecast_steps = None, 0
            self._forecast_version = waitlist.version
            self._waitlist.set_outlooks({})
            return None
        if self._forecast is None:
            pause = self._forecast_steps * _FORECAST_PAUSE_PER_STEP
            if waitlist.version == self._forecast_version:
                # Leases renew and hours pass, with no change to the ledger.
                pause = max(pause, _FORECAST_PAUSE) * _PAUSES_WHEN_UNCHANGED
            elif all(map(waitlist.waiter, self._waitlist.outlooks)):
                pause = max(pause, _FORECAST_PAUSE)
            if (left := self._forecast_ended + pause - now) > timedelta():
                return left
            if waitlist.step():
                return self._waitlist.pause()
            self._forecast = Forecast(self._cache.snapshot(), waitlist, now)
            self._forecast_steps, self._forecast_version = 0, waitlist.version
        # One that raises is not taken up again where it broke off.
        forecast, self._forecast = self._forecast, None
        if forecast.step():
            self._forecast = forecast
            self._forecast_steps += 1
        else:
            self._forecast_ended = now
            self._waitlist.set_outlooks(forecast.outlooks)
        return self._waitlist.pause()

    def _see_pod(self, pod_key: str) -> None:
        """A waiting notebook may have been started by another route, in any lab or none."""
        workloads = self._cache.workloads
        if workloads.notebooks and (pod := self._cache.pods.get(pod_key)):
            notes = labelling.annotations_of(pod)
            user = notes.get(labelling.USER) or notes.get(labelling.HUB_USER) or ""
            self.queue.add_all(key for key in workloads.entries_of(user) if key[0] is Kind.NOTEBOOK)

    async def _look_at(self, key: Key) -> timedelta | None:
        if (entry := self._cache.workloads.entries.get(key)) is None:
            self._progress.pop(key, None)
            self._stale.discard(key)
            return None
        progress, now = self._progress.setdefault(key, _Progress()), self.clock()
        if progress.since != entry.since:
            progress = self._progress[key] = _Progress(entry.since, progress.is_due)
        if progress.retry_at and now < progress.retry_at:
            if progress.error:
                # The runner would take a return for a success.
                raise progress.error
            return progress.retry_at - now
        progress.error = None
        try:
            again_in = await self._advance(entry, progress)
        except Exception as error:
            progress.retry_at, progress.error = self.clock() + _RETRY, error
            raise
        now = self.clock()
        deadline = self._waiting.next_deadline(entry, now)
        waits = [again_in, deadline - now if deadline else None]
        return min((each for each in waits if each is not None), default=None)

    async def _advance(self, entry: Entry, progress: _Progress) -> timedelta | None:
        state = self._state_by_another_route(entry)
        if state is NotebookState.RUNNING and isinstance(entry, WaitingNotebook):
            # Left there, it would start again when it is stopped.
            await self._waiting.remove(entry)
            return None
        if why := self._why_it_never_will(entry):
            await self._drop(entry, why)
            return None
        is_stale = entry.key in self._stale
        self._stale.discard(entry.key)
        if not await self._read(entry, again=is_stale):
            return _RETRY
        self._update_deferral(entry, progress)
        if state is NotebookState.STARTING:
            return _POLL
        turn = self._waitlist.current().turn(entry.key) if progress.is_due else None
        if turn and turn.is_hopeless:
            return await self._give_up_on(entry, turn, progress)
        progress.absent_since = None
        if not (turn and turn.is_ready):
            progress.is_due = False
            return None
        if self._is_still_reading():
            return _POLL
        await self._start(entry, turn, progress)
        return _RETRY

    def _state_by_another_route(self, entry: Entry) -> NotebookState | None:
        notebook = None if isinstance(entry, Job) else self._servers.find(entry.user, entry.name)
        return notebook.state if notebook else None

    async def _read(self, entry: Entry, *, again: bool = False) -> bool:
        """Whether its request could be read. One that never can is dropped."""
        try:
            await self._waiting.read(entry, again=again)
        except Refusal as refusal:
            self._waitlist.set_aside(entry.key)
            # Someone whom the hub does not know may have been lost with its database.
            if refusal.code is not Code.NOT_FOUND and not refusal.retryable:
                await self._drop(entry, as_problem(refusal))
            return False
        if self._first_reads:
            self._first_reads.pop(entry.key, None)
        return self._waitlist.source_of(entry.key) == entry

    def _is_still_reading(self) -> bool:
        recently = self.clock() - _SLOW_READ
        return any(
            began is None or began > recently for began in (self._first_reads or {}).values()
        )

    def _update_deferral(self, entry: Entry, progress: _Progress) -> None:
        waiter, now = self._waitlist.current().waiter(entry.key), self.clock()
        assert waiter is not None
        is_requeued = isinstance(entry, Job) and entry.requeues > 0
        if waiter.deferral or (is_requeued and progress.eligible_since is None):
            progress.eligible_since = now
        # Its tasks may have moved on while it was being read.
        latest = self._cache.workloads.entries.get(entry.key)
        deferral = self._waiting.deferral(latest if latest and latest == entry else entry, now)
        if progress.latest_task and waiter.since != progress.latest_task:
            behind = self._waitlist.current().at_the_back(waiter, progress.latest_task)
            self._waitlist.put(entry, replace(behind, deferral=deferral))
        elif deferral != waiter.deferral:
            self._waitlist.put(entry, replace(waiter, deferral=deferral))

    def _why_it_never_will(self, entry: Entry) -> Problem | None:
        if isinstance(entry, Job):
            return self._waiting.failed_dependency(entry)
        if self.clock() - entry.since >= self._cache.policy.longest_wait:
            return Problem("expired", _("It waited as long as this hub allows."))
        if self._cache.labs.id_of(entry.lab) != entry.lab_id:
            return Problem("lab_deleted", _("Its lab was deleted."))
        return None

    async def _give_up_on(self, entry: Entry, turn: Turn, progress: _Progress) -> timedelta | None:
        if Refusal(turn.decision.reasons).code is Code.NO_SUCH_HARDWARE:
            progress.absent_since = progress.absent_since or self.clock()
            if (left := progress.absent_since + _ABSENCE - self.clock()) > timedelta():
                return left
        # Its user's groups and environments may have changed since it was read.
        if not await self._read(entry, again=True):
            return _RETRY
        latest = self._waitlist.current().turn(entry.key)
        if latest and latest.is_hopeless:
            refusal = Refusal(latest.decision.reasons, subject=latest.waiter.request.kind)
            await self._drop(entry, as_problem(refusal))
        return None

    async def _drop(self, entry: Entry, why: Problem) -> None:
        if isinstance(entry, Job):
            is_no_fault = why.code in (Code.NOT_ALLOWED, NOT_NEEDED)
            state = JobState.CANCELLED if is_no_fault else JobState.FAILED
            await self._job_store.give_up(entry, state, why)
        else:
            await self._waiting.leave(entry, None, why)

    async def _start(self, entry: Entry, turn: Turn, progress: _Progress) -> None:
        self._waitlist.latest_start = self.clock()
        since = max(entry.since, progress.eligible_since or entry.since)
        seconds = round((self.clock() - since).total_seconds())
        # Every job passes through the waitlist, and one that found room did not wait.
        has_waited = not isinstance(entry, Job) or seconds > _BRIEF.total_seconds()
        # An array's wait is the one for its first task.
        has_waited = has_waited and not (
            isinstance(entry, Job) and entry.tasks and entry.tasks.has_begun
        )
        try:
            if isinstance(entry, Job):
                has_started = await self._job_controller.start(entry) is not None
                if has_started and entry.tasks:
                    progress.latest_task = self.clock()
                    self.queue.add(entry.key)
            else:
                has_started = await self._start_notebook(entry)
            if has_started and has_waited:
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
                # Each start of a spare job puts the others in a new order, which is no fault.
                is_overtaken = turn.waiter.request.is_spare and not self._is_ready(entry)
                progress.retry_at = None if is_overtaken else self.clock() + _RETRY
                await self._read(entry, again=True)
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

    def _is_ready(self, entry: Entry) -> bool:
        turn = self._waitlist.current().turn(entry.key)
        return turn is not None and turn.is_ready

    async def _start_notebook(self, entry: WaitingNotebook) -> bool:
        reading = self._servers.read_request(entry.user, entry.name, entry.options)
        if (request := await while_unchanged(self._cache, entry, reading)) is None:
            return False
        await self._notebooks.start(
            self._access.lab(request.person, entry.lab), request, entry.options
        )
        text = _("Your turn has come: {name} is starting.", name=entry.name or _("default"))
        run = present_run(self._cache, entry.user, entry.lab, entry.name)
        cause = Cause(CauseKind.TURN, entry.name, run_id(run) if run else request.id)
        self._notifier.send(entry.user, text, entry.lab, cause)
        return True
