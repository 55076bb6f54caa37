"""Jobs through the hub's own admission, waitlist, placement and reclaim, from event to event."""

from collections import deque
from dataclasses import dataclass
from datetime import timedelta

from labspawner.core.base.refusals import Refusal
from labspawner.core.base.resources import CORE
from labspawner.core.queue.order import Waiter
from tests.unit.core.campus import Campus

POD_START = timedelta(seconds=30)
CHECKPOINTS = timedelta(minutes=30)
_NO_TIME = timedelta()


@dataclass(eq=False)
class Job:
    """What is asked for, in millicores and MiB, and then what became of it."""

    tenant: str
    arrives: timedelta
    """Like all its times, from the start of the replay."""
    cpu: int
    memory: int
    cards: int
    vram: int
    model: str
    share: float
    """Of each of its cards."""
    lasts: timedelta

    is_spare: bool = False
    began: timedelta | None = None
    ended: timedelta | None = None
    saved: timedelta = _NO_TIME
    lost: timedelta = _NO_TIME
    evictions: int = 0


class Replay(Campus):
    """A pod holds its room for `POD_START` before it computes.

    An evicted job stops computing at once, holds its room for the whole grace period, and loses
    what it did since its last checkpoint.
    """

    def __init__(self, nodes, *, takes_spare, **policy):
        super().__init__(nodes, **policy)
        self.jobs = {}
        """Those that have arrived and not ended, by name."""
        self._takes_spare, self._origin = takes_spare, self.now
        self._evictions_seen = 0

    def play(self, jobs, on_arrival, on_interval):
        """Until nothing more happens. `on_interval` is told of the time between two events."""
        ahead = deque(sorted(jobs, key=lambda job: job.arrives))
        while times := [time for time in self._changes(ahead) if time > self.now]:
            next_time = min(times)
            on_interval(self.now - self._origin, next_time - self._origin, self._computing())
            self.world.now = next_time
            self._advance()
            while ahead and self._origin + ahead[0].arrives <= self.now:
                on_arrival(ahead[0])
                self._submit(ahead.popleft())
                self._advance()

    def _changes(self, ahead):
        if ahead:
            yield self._origin + ahead[0].arrives
        for run in self.runs.values():
            if run.started:
                yield run.started + POD_START
            if end := self._end_of(run):
                yield end

    def _computing(self):
        """Each job that computes now, with its node and cards."""
        return {
            self.jobs[name]: run.plan.workload.assignment
            for name, run in self.runs.items()
            if run.started and run.started + POD_START <= self.now and not run.leaves
        }

    def _submit(self, job):
        asked = {"cpu": job.cpu / CORE, "memory": job.memory}
        asked |= {"gpus": job.cards, "vram": job.vram, "gpu_model": job.model}
        job.is_spare = self._takes_spare and isinstance(self.check(job.tenant, **asked), Refusal)
        request = self.request(job.tenant, spare=job.is_spare, **asked)
        self.jobs[request.name], self._lasts[request.name] = job, POD_START + job.lasts
        self._queue(request)

    def _queue(self, request):
        """An evicted job goes back to its place."""
        self.waitlist.put(Waiter(request, self._origin + self.jobs[request.name].arrives))

    def _advance(self):
        elapsed = self.now - self._origin
        for job in self._computing():
            job.began = job.began or elapsed
        for name, run in self.runs.items():
            if not run.leaves and self._end_of(run) == self.now:
                self.jobs.pop(name).ended = elapsed
        self.settle()
        for name in self.evicted[self._evictions_seen :]:
            self._give_way(self.jobs[name], self.runs[name])
        self._evictions_seen = len(self.evicted)

    def _give_way(self, job, run):
        done = max(_NO_TIME, self.now - (run.started or self.now) - POD_START)
        job.evictions += 1
        job.saved += done - done % CHECKPOINTS
        job.lost += done % CHECKPOINTS
        run.lasts, self._lasts[run.request.name] = None, POD_START + job.lasts - job.saved


class LateReplay(Replay):
    """With a broken scheduler, which starts spare jobs only every half hour."""

    _EVERY = timedelta(minutes=30)

    def _changes(self, ahead):
        yield from super()._changes(ahead)
        if any(job.is_spare for job in self.jobs.values()):
            yield self.now + self._EVERY - (self.now - self._origin) % self._EVERY

    def _next_turn(self):
        turn, is_early = super()._next_turn(), (self.now - self._origin) % self._EVERY
        return None if turn and turn.waiter.request.is_spare and is_early else turn
