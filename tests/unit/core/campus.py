"""Four tenants on one cluster, on a virtual clock: the real waitlist, placement and reclaim.

Kubernetes' part is played here. A pod starts once its node has room for it beside all that is
there, and a spare job that is evicted leaves after the grace period.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import count

from labspawner.core.admission.admit import admit
from labspawner.core.admission.booking_requests import NewBooking, admit_booking
from labspawner.core.admission.placement import place
from labspawner.core.base.fields import read
from labspawner.core.base.refusals import Kind, Refusal
from labspawner.core.base.text import written
from labspawner.core.ledger.making_room import to_evict
from labspawner.core.ledger.node_fit import Load, NodeFree
from labspawner.core.model.labs import Person, Role
from labspawner.core.model.leases import limit_end
from labspawner.core.model.options import read_options
from labspawner.core.model.policy import Tenant
from labspawner.core.model.request import Plan, Request
from labspawner.core.queue.order import Waiter
from labspawner.core.queue.waitlist import Waitlist
from tests.unit.builders import World, lab, words
from tests.unit.core.days import PEOPLE, ROOMY

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)


@dataclass
class Run:
    request: Request
    plan: Plan
    admitted: datetime
    lasts: timedelta | None
    started: datetime | None = None
    leaves: datetime | None = None


class Campus:
    """Each person owns a lab of their name, in a tenant of that name."""

    def __init__(self, nodes, guarantees=(), budgets=(), caps=(), **policy):
        labs = [
            lab(name, tenant=name, budget=dict(budgets).get(name, ROOMY), **{name: Role.OWNER})
            for name in PEOPLE
        ]
        tenants = {
            name: Tenant(
                name, limit=dict(caps).get(name, {}), guarantee=dict(guarantees).get(name, {})
            )
            for name in PEOPLE
        }
        self.world = World(nodes, labs, **{"tenants": tenants, "booking_hours": 1000} | policy)
        self.ledger, self.grace = self.world.ledger, self.world.snapshot.policy.spare_grace
        self.waitlist = Waitlist(self.world.snapshot)
        self.runs, self.evicted, self.waits = {}, [], []
        """`waits` has each run that has started, with how long that took from its admission."""
        self._lasts, self._ids = {}, count(1)

    @property
    def now(self):
        return self.world.now

    @property
    def snapshot(self):
        self.world.snapshot.refresh(self.now)
        return self.world.snapshot

    def request(self, user, kind=Kind.JOB, limit=None, spare=False, **options):
        name, options = f"w{next(self._ids)}", read_options({"lab": user, **options}, {})
        return Request(
            name, Person(user), name, options, kind=kind, time_limit=limit, is_spare=spare
        )

    def verdict(self, request):
        self.world.snapshot.refresh(self.now)
        return admit(self.waitlist.view_for(request), request)

    def check(self, user, **asked):
        return self.verdict(self.request(user, **asked))

    def launch(self, user, lasts=None, **asked):
        """Admit and place something that has to fit, and return its name."""
        request = self.request(user, **asked)
        self._lasts[request.name] = lasts
        self._begin(request)
        self.settle()
        return request.name

    def join(self, user, lasts=None, **asked):
        request = self.request(user, **asked)
        self._lasts[request.name] = lasts
        self._queue(request)
        return request.name

    def stop(self, name):
        self.ledger.drop_workload(name)
        del self.runs[name]
        self.settle()

    def book(self, user, begins, lasts, **body):
        """`begins` is from now, and None is the earliest. Raises `Refusal`."""
        start = "earliest" if begins is None else written(self.now + begins)
        asked = read(NewBooking, {"start": start, "hours": lasts / HOUR, **body})
        booking = admit_booking(self.snapshot, self.world.labs[user], asked, {})
        booking = replace(booking, id=f"b{next(self._ids)}")
        self.edit(user, bookings=(*self.world.labs[user].bookings, booking))
        return booking

    def edit(self, name, **changes):
        earlier = self.world.labs[name]
        self.world.labs.put(replace(earlier, **changes))
        self.ledger.version += 1
        self.waitlist.lab_was_edited(name, earlier)

    def lose(self, name, *, is_back=False):
        self.ledger.put_node(replace(self.ledger.nodes[name], available=is_back))

    def guarantee(self, tenant):
        return next(each for each in self.snapshot.promises.guarantees if each.tenant == tenant)

    def booked(self, booking):
        return self.snapshot.promises.booked[booking.id]

    def is_running(self, name):
        return name in self.runs and self.runs[name].started is not None

    def cards_of(self, name):
        return self.ledger.workload(name).assignment.card_keys

    def pass_time(self, time):
        """A minute at a time, which is the grace period."""
        self.settle()
        for _minute in range(time // MINUTE):
            self.world.now += MINUTE
            self.settle()

    def settle(self):
        for name, run in list(self.runs.items()):
            if (end := self._end_of(run)) and end <= self.now:
                self.ledger.drop_workload(name)
                del self.runs[name]
                if run.leaves:
                    self._queue(run.request)
        self._schedule()
        while turn := self._next_turn():
            self._begin(turn.waiter.request)
            self.waitlist.remove(turn.waiter.request.key)
            self._schedule()

    def _end_of(self, run):
        own = run.started + run.lasts if run.started and run.lasts else None
        ends = (own, run.leaves, limit_end(self.ledger.workload(run.request.id)))
        return min(filter(None, ends), default=None)

    def _next_turn(self):
        self.world.snapshot.refresh(self.now)
        self.waitlist.settle()
        return next((each for each in self.waitlist.turns() if each.is_ready), None)

    def _queue(self, request):
        since = self.now + timedelta(microseconds=next(self._ids))
        self.waitlist.put(Waiter(request, since, time_limit=request.time_limit))

    def _begin(self, request):
        plan = self.verdict(request)
        assert not isinstance(plan, Refusal), words(plan)
        plan = place(self.waitlist.view_for(request), plan)
        self.ledger.put_workload(replace(plan.workload, pod=request.name))
        for volume in plan.new_volumes:
            self.ledger.put_volume(volume)
        self.runs[request.id] = Run(request, plan, self.now, self._lasts[request.name])

    def _schedule(self):
        for name, run in self.runs.items():
            workload = self.ledger.workload(name)
            if run.started is None and self._has_room(workload):
                run.started = self.now
                self.waits.append((run, self.now - run.admitted))
                self.ledger.put_workload(replace(workload, scheduled=True, started=self.now))
            for victim in to_evict(self.ledger, self.ledger.workload(name)):
                self.evicted.append(victim.id)
                self.runs[victim.id].leaves = self.now + self.grace
                self.ledger.put_workload(replace(victim, is_leaving=True))

    def _has_room(self, workload):
        at, load = workload.assignment, Load()
        for other in self.ledger.workloads_on(at.node):
            if other.scheduled:
                load.count(other.needs, other.assignment, 1, is_pod=True)
        return NodeFree(self.ledger.nodes[at.node], [load]).can_hold(at, workload.needs)
