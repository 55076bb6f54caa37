"""Starts what has its turn, and takes out of the waitlist what never will."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import datetime
from typing import Any

from labspawner.cluster.cache.workloads import WORKLOADS
from labspawner.cluster.client.api import KubeError
from labspawner.cluster.objects.waiters import WaitingNotebook
from labspawner.controllers.jobs import JobController
from labspawner.controllers.time_limits import TimeLimitController
from labspawner.core.base.refusals import Code, Failure, Problem, Refusal
from labspawner.core.base.text import _
from labspawner.core.model.events import Action
from labspawner.core.model.jobs import Job, JobState
from labspawner.core.model.request import Key
from labspawner.core.model.wording import as_problem
from labspawner.core.queue.forecast import forecast
from labspawner.core.queue.order import Turn
from labspawner.operations.context import Context
from labspawner.operations.queue.entries import Entry, QueueEntries
from labspawner.operations.servers import NotebookState
from labspawner.operations.workloads.job_store import JobStore
from labspawner.operations.workloads.notebooks import Notebooks

_GLANCE_SECONDS = 0.5
_FORECAST_SECONDS = 2
_RETRY_SECONDS = 5
_BRIEF_SECONDS = 2
# A node that is being replaced is absent for a while, and its hardware has not gone for good.
_ABSENCE_SECONDS = 900


class Scheduler:
    def __init__(
        self,
        context: Context,
        job_controller: JobController,
        in_background: Callable[[Coroutine[Any, Any, Any]], object],
    ) -> None:
        self._context = context
        self._waiting = context.as_(QueueEntries)
        self._job_controller = job_controller
        self._time_limits = TimeLimitController(context, in_background)
        self._in_background = in_background
        self._starting: set[Key] = set()
        self._absent_since: dict[Key, float] = {}
        self._eligible_since: dict[Key, datetime] = {}
        self._forecast_at = 0.0

    async def run(self) -> None:
        cache, changed, complaint = self._context.cache, asyncio.Event(), None
        cache.changes.listen(WORKLOADS, changed.set)
        while True:
            await cache.until_known()
            changed.clear()
            for step in (self._job_controller.reconcile, self._dispatch, self._keep_time):
                try:
                    await step()
                except Exception as error:
                    if complaint != (complaint := repr(error)):
                        cache.log.warning(
                            "The waitlist will try again: %s",
                            complaint,
                            exc_info=not isinstance(error, Refusal | KubeError),
                        )
            with suppress(TimeoutError):
                async with asyncio.timeout(_GLANCE_SECONDS):
                    await changed.wait()

    async def _dispatch(self) -> None:
        unreadable = await self._waiting.catch_up()
        turns = {turn.waiter.request.key: turn for turn in self._context.waitlist.turns()}
        now, entries = self._context.events.clock(), self._waiting.entries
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
            if key in self._starting:
                continue
            if turn and turn.deferred:
                self._eligible_since[key] = now
            if not isinstance(entry, Job) and self._has_started_otherwise(entry):
                await self._waiting.remove(entry)
                continue
            if (
                why := as_problem(unreadable[key])
                if key in unreadable
                else self._why_it_never_will(entry, turn, now)
            ):
                await self._drop(entry, why)
            elif turn and turn.is_ready:
                self._starting.add(key)
                self._in_background(self._start(entry, turn))

    def _has_started_otherwise(self, entry: WaitingNotebook) -> bool:
        """As through the hub's own route. Left there, it would start again when it is stopped."""
        notebook = self._context.servers.find(entry.user, entry.name)
        return notebook is not None and notebook.state is NotebookState.RUNNING

    def _why_it_never_will(self, entry: Entry, turn: Turn | None, now: datetime) -> Problem | None:
        cache = self._context.cache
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
            await self._context.as_(JobStore).end(
                entry, JobState.CANCELLED if why.code == Code.NOT_ALLOWED else JobState.FAILED, why
            )
        else:
            await self._waiting.leave(entry, None, why)

    async def _start(self, entry: Entry, turn: Turn) -> None:
        context = self._context
        since = max(entry.since, self._eligible_since.get(entry.key, entry.since))
        seconds = round((context.events.clock() - since).total_seconds())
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
                context.events.publish(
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
            context.cache.log.exception("Cannot start %r of %r", entry.name, entry.user)
            await self._drop(
                entry,
                Problem(
                    "start_failed",
                    _("The hub could not start it. Tell an administrator; its log has the cause."),
                ),
            )
        finally:
            self._starting.discard(entry.key)

    async def _start_notebook(self, entry: WaitingNotebook) -> bool:
        context = self._context
        request = await context.servers.read_request(entry.user, entry.name, entry.options)
        if self._waiting.entries.get(entry.key) != entry:
            return False
        await context.as_(Notebooks).start(
            context.lab(request.person, entry.lab), request, entry.options
        )
        text = _("Your turn has come: {name} is starting.", name=entry.name or _("default"))
        context.notifier.send(entry.user, text, entry.lab)
        return True

    async def _keep_time(self) -> None:
        context, waitlist = self._context, self._context.waitlist
        if (
            not waitlist.waiters
            or time.monotonic() >= self._forecast_at
            or waitlist.outlooks.keys() - waitlist.waiters.keys()
        ):
            turns = waitlist.turns()
            waitlist.outlooks = (
                forecast(context.cache.snapshot(), turns, context.events.clock()) if turns else {}
            )
            self._forecast_at = time.monotonic() + _FORECAST_SECONDS * bool(turns)
        await self._time_limits.reconcile(
            {id for outlook in waitlist.outlooks.values() for id in outlook.in_the_way}
        )
