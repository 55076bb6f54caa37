"""A waitlist over a small world, with a virtual clock and jobs that run for as long as they say."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from labspawner.core.admission.admit import admit
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import CORE, GIB, Resources
from labspawner.core.model.labs import Person, Role
from labspawner.core.model.options import read_options
from labspawner.core.model.policy import Partition
from labspawner.core.model.request import Request
from labspawner.core.queue.forecast import forecast
from labspawner.core.queue.order import Deferral, Waiter, next_change
from labspawner.core.queue.waitlist import Waitlist
from tests.unit.builders import World, lab

START, STEP = datetime(2030, 1, 1, tzinfo=UTC), timedelta(minutes=10)
PEOPLE = ["ana", "ben", "carla", "dana"]
PARTITIONS = {"usual": Partition("usual"), "urgent": Partition("urgent", priority=5)}
ROOMY = Resources(512 * CORE, 2048 * GIB, 2048 * GIB, 10**6 * GIB)


class Day:
    """Each person owns a lab of their name, and can launch in everyone's."""

    def __init__(self, nodes, budgets=(), **policy):
        everyone = dict.fromkeys(PEOPLE, Role.EDITOR)
        labs = [
            lab(name, budget=dict(budgets).get(name, ROOMY), **everyone | {name: Role.OWNER})
            for name in PEOPLE
        ]
        self.world = World(nodes, labs, partitions=PARTITIONS, **policy)
        self.waitlist = Waitlist(self.world.snapshot)
        self.now = START
        self.promised = {}
        self.ends = {}
        self.started = {}
        self.count = 0

    def request(self, user, **options):
        self.count += 1
        name = f"w{self.count}"
        options = read_options({"lab": user, **options}, {})
        return Request(name, Person(user), name, options, kind=Kind.JOB)

    def join(self, user, steps=1, hours=None, not_before=None, **options):
        request, deferral = self.request(user, **options), None
        if hours and not hours.include(self.now):
            deferral = Deferral(hours.text, next_change(hours, self.now))
        elif not_before:
            deferral = Deferral("It waits.", not_before)
        since = self.now + timedelta(microseconds=self.count)
        self.waitlist.put(Waiter(request, since, hours, deferral, steps * STEP))
        return request.name

    def check(self, user, **options):
        """The verdict on a newcomer."""
        request = self.request(user, **options)
        return admit(self.waitlist.view_for(request), request)

    def run(self, user, lasts=None, **options):
        """Start a notebook past the waitlist, and return its id."""
        self.count += 1
        plan = self.world.launch(Person(user), f"n{self.count}", **{"lab": user, **options})
        running = replace(plan.workload, started=self.now, time_limit=lasts, scheduled=True)
        self.world.ledger.put_workload(running)
        return running.id

    def edit(self, name, **changes):
        earlier = self.world.labs[name]
        self.world.labs.put(replace(earlier, **changes))
        self.waitlist.lab_was_edited(name, earlier)

    def turns(self, gpu_hours=None):
        if gpu_hours:
            self.waitlist.set_gpu_hours(gpu_hours)
        self.waitlist.settle()
        return self.waitlist.turns()

    def forecast(self):
        outlooks = forecast(self.world.snapshot, self.waitlist, self.now)
        self.waitlist.set_promises({key: each.assignment for key, each in outlooks.items()})
        return {key[2]: each for key, each in outlooks.items()}

    def step(self):
        ledger = self.world.ledger
        for name in [name for name, end in self.ends.items() if end <= self.now]:
            ledger.drop_workload(name)
            del self.ends[name]
        for turn in self.turns():
            if turn.waiter.deferral and turn.waiter.deferral.earliest_end <= self.now:
                self.waitlist.put(replace(turn.waiter, deferral=None))
        for name, outlook in self.forecast().items():
            if outlook.latest_start:
                self.promised.setdefault(name, outlook.latest_start)
        while turn := next((each for each in self.turns() if each.is_ready), None):
            request, limit = turn.waiter.request, turn.waiter.time_limit
            workload = admit(self.waitlist.view_for(request), request).workload
            ledger.put_workload(
                replace(workload, started=self.now, time_limit=limit, scheduled=True)
            )
            self.waitlist.remove(request.key)
            self.ends[workload.id], self.started[workload.id] = self.now + limit, self.now
        self.now += STEP
