"""What holds of guarantees, bookings and spare work on any day."""

from contextlib import suppress
from dataclasses import replace

from hypothesis import event, given, settings
from hypothesis import strategies as st

from labspawner.core.base.refusals import Kind, Refusal
from labspawner.core.base.resources import CORE, GIB, NOTHING, Resource
from tests.unit.builders import node, words
from tests.unit.core.campus import MINUTE, Campus
from tests.unit.core.days import PEOPLE, ROOMY

LARGE, WHOLE = "Card 80", "Whole nvidia 24"
SIZES = {LARGE: 80, WHOLE: 24}
GUARANTEES = {"ana": {LARGE: 2}, "ben": {LARGE: 1, WHOLE: 1}}
BUDGETS = {"carla": replace(ROOMY, vram=24 * GIB, cpu=8 * CORE)}
CAPS = {"dana": {Resource.VRAM: 104 * GIB}}

people, models = st.sampled_from(PEOPLE), st.sampled_from([LARGE, WHOLE])
minutes = st.integers(2, 25).map(lambda number: number * MINUTE)
asks = st.sampled_from(
    [
        {"cpu": 6},
        {"cpu": 14},
        {"gpus": 1, "vram": "20Gi", "gpu_model": LARGE},
        {"gpus": 1, "vram": "50Gi", "gpu_model": LARGE, "cpu": 6},
        {"gpus": 1, "vram": "80Gi", "gpu_model": LARGE},
        {"gpus": 2, "vram": "80Gi", "gpu_model": LARGE, "cpu": 12},
        {"gpus": 1, "gpu_model": WHOLE},
        {"gpus": 2, "gpu_model": WHOLE, "cpu": 4},
    ]
)
steps = st.one_of(
    st.tuples(st.just("job"), people, asks, minutes, st.booleans()),
    st.tuples(st.just("spare"), people, asks, minutes),
    st.tuples(st.just("spare"), people, asks, st.none()),
    st.tuples(st.just("notebook"), people, asks),
    st.tuples(st.just("book"), people, models, st.integers(1, 2), st.none() | minutes, minutes),
    st.tuples(st.just("wait"), st.integers(1, 8)),
    st.tuples(st.just("stop"), st.integers(0, 20)),
    st.tuples(st.just("restart")),
)


class Watched(Campus):
    """A campus that checks its promises after every change."""

    def __init__(self):
        nodes = [
            node("a", cpu=24, cards=[80] * 2),
            node("a2", cpu=24, cards=[80] * 2),
            node("b", cpu=16, cards=[80]),
            node("c", cpu=16, cards=[24] * 3, whole=True),
        ]
        super().__init__(nodes, GUARANTEES, BUDGETS, CAPS)
        self.notebooks = set()

    def settle(self):
        super().settle()
        self.check_the_caps()
        self.check_the_waits()
        self.check_that_no_card_is_promised_twice()
        self.check_the_guarantees()
        self.check_the_bookings()

    def check_the_caps(self):
        for name, lab in self.world.labs.items():
            work = self.ledger.workloads(lab.namespace)
            charged = sum((each.demand for each in work if each.is_budgeted), NOTHING)
            assert charged.at_most(lab.budget) == charged
            assert charged.vram <= CAPS.get(name, {}).get(Resource.VRAM, charged.vram)
            booked = {card for each in self.snapshot.promises.of_lab(lab) for card in each.cards}
            assert all(each.assignment.card_keys <= booked for each in work if each.booked_until)

    def check_the_waits(self):
        for run in self.runs.values():
            assert run.started or self.now - run.admitted < self.grace
        assert all(self.is_spare[name] for name in self.evicted)
        assert self.notebooks <= self.runs.keys()
        # Nobody sleeps who could start, with the room of spare jobs or on what is idle.
        for turn in self.waitlist.turns():
            assert self.waitlist.explain(turn.waiter.request.key).reasons

    @property
    def is_spare(self):
        return {run.request.id: run.request.is_spare for run, _wait in self.waits}

    def check_that_no_card_is_promised_twice(self):
        promises = self.snapshot.promises
        kept = [card for each in promises.guarantees for card in each.cards]
        assert len(kept) == len(set(kept)) == 4
        for one in promises.booked.values():
            assert (len(one.cards), one.missing) == (one.booking.gpus, 0)
            assert one.cards.isdisjoint(kept)
            for other in promises.booked.values():
                if other is not one and other.booking.overlaps(one.booking.start, one.booking.end):
                    assert one.cards.isdisjoint(other.cards)

    def check_the_guarantees(self):
        """Counted from the ledger, and not from the cards that were chosen."""
        for tenant, guarantee in GUARANTEES.items():
            for model, cards in guarantee.items():
                if len(self.cards_used(tenant, model)) < cards:
                    self.assert_a_card_is_there(tenant, model)
                    event("a guarantee had a card left")

    def check_the_bookings(self):
        for booked in list(self.snapshot.promises.booked.values()):
            model, lab = booked.booking.model, booked.lab
            if booked.is_open and not self.cards_used(lab, model):
                self.assert_a_card_is_there(lab, model)
                event("a booking was open")

    def cards_used(self, user, model):
        runs = (run for run in self.runs.values() if not run.request.is_spare)
        own = (run for run in runs if run.request.user == user and run.plan.cards)
        alike = (run.request.id for run in own if run.plan.cards[0].model == model)
        return {card for name in alike for card in self.cards_of(name)}

    def assert_a_card_is_there(self, user, model):
        """Unless the user's own work, running or ahead, has taken what goes with it."""
        waiting = [each.waiter.request for each in self.waitlist.turns()]
        waiting = [each for each in waiting if each.user == user and not each.is_spare]
        large = (run.request for run in self.runs.values() if run.plan.cpu > CORE)
        if any(each.user == user and not each.is_spare for each in large):
            return
        if waiting:
            first = waiting[0].options
            assert (first.gpus, first.gpu_model, first.cpu) != (1, model, None)
        else:
            verdict = self.check(user, gpus=1, gpu_model=model, vram=f"{SIZES[model]}Gi")
            assert not isinstance(verdict, Refusal), words(verdict)

    def take(self, kind, *given):
        match kind, given:
            case "job", (user, ask, lasts, has_limit):
                self.join(user, lasts, limit=lasts if has_limit else None, **ask)
            case "spare", (user, ask, lasts):
                self.join(user, lasts, spare=True, **ask)
            case "notebook", (user, ask):
                verdict = self.check(user, kind=Kind.NOTEBOOK, **ask)
                if not isinstance(verdict, Refusal):
                    name = self.launch(user, kind=Kind.NOTEBOOK, **ask)
                    # One on a booking was told of its end before it started.
                    self.notebooks.update([] if verdict.booking else [name])
            case "book", (user, model, gpus, begins, lasts):
                with suppress(Refusal):
                    self.book(user, begins, lasts * 2, gpus=gpus, gpu_model=model)
            case "restart", ():
                self.snapshot.promises.__init__()
            case "wait", (number,):
                self.pass_time(number * MINUTE)
            case "stop", (number,) if self.runs:
                name = list(self.runs)[number % len(self.runs)]
                self.notebooks.discard(name)
                self.stop(name)
        self.settle()


@settings(max_examples=25)
@given(st.lists(steps, min_size=25, max_size=50))
def test_promises_are_kept_and_spare_work_delays_nobody_beyond_its_grace(day):
    campus = Watched()
    for step in day:
        campus.take(*step)
    campus.pass_time(30 * MINUTE)
    event(f"spare jobs gave way: {bool(campus.evicted)}")


@settings(max_examples=15)
@given(st.lists(st.tuples(people, asks, minutes, st.booleans()), min_size=10, max_size=25))
def test_other_work_that_fits_is_admitted_whatever_spare_work_runs(arrivals):
    campus = Watched()
    for user, ask, lasts, is_spare in arrivals:
        if is_spare:
            campus.take("spare", user, ask, None)
            continue
        beside_them = campus.check(user, **ask)
        spare = [each.id for each in campus.ledger.all_workloads if each.is_spare]
        with campus.ledger.without(spare):
            alone = campus.check(user, **ask)
        assert isinstance(beside_them, Refusal) == isinstance(alone, Refusal)
        campus.take("job", user, ask, lasts, True)
        campus.take("wait", 1)
