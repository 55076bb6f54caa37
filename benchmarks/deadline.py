"""A deadline week: what a long waitlist adds to the cost of each thing that the hub does."""

import time
from dataclasses import dataclass
from statistics import median

from benchmarks import pages, year
from benchmarks.calls import cpu_seconds, percent_of_a_core, until_calm
from benchmarks.figures import Figure, against, note, under
from benchmarks.hubs import LabsHub
from benchmarks.watching import watching
from benchmarks.week import A100, COMMAND, PEOPLE_IN_A_LAB, RTX, VRAM, WHOLE_RTX, Week
from tests.rig.people import unique
from tests.rig.waiting import eventually

# JupyterHub's own round of its servers' activity would land in one measure or another by chance.
_CONFIG = f"c.Labs.lease_hours = 8\nc.JupyterHub.last_activity_interval = 0\n{pages.CONFIG}"
_CHECKS = 300
_SUBMITS = 30
# What a submit sets off in the hub within this time is part of its cost.
_AFTER_A_SUBMIT_SECONDS = 0.1
_IDLE_SECONDS = 20
_FREED_CARDS = 3
_NEXT_POD_SECONDS = 20
_PAGES_WHILE_FREEING = 10


@dataclass(frozen=True)
class Deadline:
    entries: int
    nodes: int
    cards_each: int
    labs: int

    @property
    def _nodes_of(self):
        return {RTX: self.nodes * 3 // 4, A100: self.nodes // 4}

    @property
    def cluster(self):
        return "nodes:\n" + "".join(
            f"  - {{name: {name}, count: {self._nodes_of[model]}, cpu: 64, memory: 256Gi, "
            f"gpus: {{count: {self.cards_each}, model: {model}, vram: {VRAM[model]}}}}}\n"
            for name, model in (("rtx", RTX), ("a100", A100))
        )

    def measure(self, sandbox, folder, runs):
        labs = [f"lab-{number}" for number in range(self.labs)]
        names = [f"person-{number}" for number in range(self.labs * PEOPLE_IN_A_LAB)]
        cards = [model for model, n in self._nodes_of.items() for _ in range(n * self.cards_each)]
        with LabsHub(sandbox, folder) as hub:
            year.record_a_year(hub, labs, names)
            hub.start(_CONFIG)
            note(f"Holding {len(cards)} cards…")
            week = Week(hub, names, labs, cards)
            alone = _costs(week, runs)
            freed_alone = _freed_cards(week, runs, _with_one_waiting)
            note(f"Filling the waitlist with {self.entries}…")
            week.fill_the_waitlist(self.entries)
            crowded = _costs(week, runs)
            stalls, reports = _stalls(week, runs)
            freed = _freed_cards(week, runs, _free_the_next)

        def cost(key, measure, unit):
            ours, reference = crowded[key], alone[key]
            return against(f"{size}: {measure}", ours, reference, unit, 2, "with nobody waiting")

        size = f"{self.entries:,} waiting for {len(cards)} cards"
        return [
            cost("check", "the hub's CPU for a `check`", "ms"),
            cost("submit", "the hub's CPU for a submit", "ms"),
            cost("idle", "the idle hub's CPU", "% of a core"),
            against(
                f"{size}: from a card being freed to the next pod",
                freed,
                freed_alone,
                "ms",
                2,
                "with one waiting",
            ),
            Figure(
                f"{size}: freed cards on which nothing started within {_NEXT_POD_SECONDS} s",
                f"{len(week.unused)} of {len(week.unused) + runs * _FREED_CARDS}",
            ),
            under(f"{size}: longest stall, with pages open and a report", stalls, "ms", 100),
            under(f"{size}: memory added by a year's report", reports, "MB", 50),
        ]


SMALL = Deadline(entries=1000, nodes=4, cards_each=4, labs=10)
LARGE = Deadline(entries=10_000, nodes=200, cards_each=2, labs=50)


def _costs(week, runs):
    costs = {"check": [], "submit": [], "idle": []}
    until_calm(week.hub)
    for _run in range(runs):
        costs["idle"].append(percent_of_a_core(week.hub, lambda: time.sleep(_IDLE_SECONDS)))
    for _run in range(runs):
        costs["check"].append(_check(week))
        costs["submit"].append(_submit(week))
    note(f"Costs: {costs}")
    return costs


def _check(week):
    """Mean milliseconds of CPU. Every one is refused, and comes with its fixes."""
    before = cpu_seconds(week.hub)
    for _each in range(_CHECKS):
        person = week.random.choice(week.people)
        assert not week.call(person, "POST", f"{week.lab_of(person)}/check", week.ask())["fits"]
    return 1000 * (cpu_seconds(week.hub) - before) / _CHECKS


def _submit(week):
    """Mean milliseconds of CPU. Each job is cancelled again, which keeps the waitlist's length."""
    seconds = 0
    for _each in range(_SUBMITS):
        person, job = week.random.choice(week.people), week.job()
        jobs, before = f"{week.lab_of(person)}/jobs", cpu_seconds(week.hub)
        assert week.call(person, "POST", jobs, job)["state"] == "waiting"
        time.sleep(_AFTER_A_SUBMIT_SECONDS)
        seconds += cpu_seconds(week.hub) - before
        week.call(person, "DELETE", f"{jobs}/{job['name']}")
        time.sleep(_AFTER_A_SUBMIT_SECONDS)
    return 1000 * seconds / _SUBMITS


def _pages(week):
    """Of each person in turn: their Labs page, and their lab's notebooks and jobs."""
    return [
        (
            person.name,
            ("labs?", f"{week.lab_of(person)}?", f"{week.lab_of(person)}?tab=jobs")[n % 3],
        )
        for n, person in enumerate(week.people)
    ]


def _stalls(week, runs):
    open_pages, added = pages.with_admin_panels(_pages(week), "labs", "nodes", "waitlist"), []

    def report_once_all_are_open():
        time.sleep(pages.OPENING_SECONDS)
        added.append(year.make_the_report(week.hub))

    stalls = [
        pages.longest_stall(week.hub, open_pages, report_once_all_are_open) for _run in range(runs)
    ]
    return stalls, added


def _freed_cards(week, runs, free):
    """For each run, the median milliseconds. Some pages are open meanwhile."""
    with pages.kept_open(week.hub, _pages(week)[:_PAGES_WHILE_FREEING]):
        time.sleep(pages.OPENING_SECONDS)
        times = [[free(week) for _each in range(_FREED_CARDS)] for _run in range(runs)]
    note(f"Freed cards: {[[round(each) for each in run] for run in times]} ms")
    return list(map(median, times))


def _with_one_waiting(week):
    """Afterwards the card is held as before."""
    holder, waiter = week.holders[0], week.people[-1]
    job = {"name": unique("only"), "command": COMMAND, **WHOLE_RTX}
    week.call(waiter, "POST", f"{week.lab_of(waiter)}/jobs", job)
    milliseconds = _free(week, holder)
    week.call(waiter, "DELETE", f"{week.lab_of(waiter)}/jobs/{job['name']}")
    person, name, _model = holder
    asked = {"name": name, **WHOLE_RTX}
    eventually(lambda: week.call(person, "POST", f"{week.lab_of(person)}/check", asked)["fits"])
    week.hold([holder])
    return milliseconds


def _free_the_next(week):
    """A card may be kept for a waiter that needs two. Then the next is freed."""
    while (milliseconds := _free(week, holder := week.holders.pop(0))) is None:
        week.unused.append(holder)
    return milliseconds


def _free(week, holder):
    """Milliseconds from the end of a holder's pod until another pod is created, if one soon is."""
    time.sleep(2)
    with watching(week.hub.kube, "api/v1/pods") as events:
        week.release(holder)

        def first(kind):
            return next((at for at, each, _pod in list(events) if each == kind), None)

        freed = eventually(lambda: first("DELETED"))
        eventually(lambda: first("ADDED") or time.perf_counter() > freed + _NEXT_POD_SECONDS)
        created = first("ADDED")
        return created and 1000 * (created - freed)
