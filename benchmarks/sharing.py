"""A week of four tenants' jobs on the sandbox's 16 cards, with and without spare work.

It is a simulation on a virtual clock. What is used and idle is counted here, from the sizes of the
nodes and of the jobs, and not by the hub's ledger.
"""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import timedelta
from functools import partial
from multiprocessing import get_context
from random import Random
from statistics import mean, median

from benchmarks.figures import Figure, note, p95, spread
from benchmarks.replay import Job, LateReplay, Replay
from benchmarks.trace import CARD_MIB, NOT_RUN, read_trace
from benchmarks.week import A100, RTX
from labspawner.core.base.resources import GIB, MIB, Resource
from labspawner.core.model.cards import Card
from labspawner.core.model.hardware import Node
from labspawner.sandbox.description import load_description
from tests.unit.builders import kind
from tests.unit.core.days import PEOPLE as TENANTS

_MINUTE, _DAY = timedelta(minutes=1), timedelta(days=1)
_DAYS = 7
_WEEK = _DAYS * _DAY
_BUSY_DAYS = 3
_LOAD = 0.8
# Shorter tasks are most of the trace and little of its card-time, and take long to replay.
_SHORTEST_SECONDS = 1800
_GUARANTEE = {RTX: 2, A100: 1}
_CAP_MIB = 200 * GIB // MIB
_SLOTS = 10
_MOST_IDLE_PERCENT = 2
_IDLE = "Card-time that a waiting spare job could have used"


def measure(runs):
    if (trace := read_trace()) is None:
        return [Figure("A week of sharing", NOT_RUN)]
    seeds, tasks = range(runs), trace[1]
    with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
        without = pool.map(partial(_week, tasks, Replay, takes_spare=False), seeds)
        ours = pool.map(partial(_week, tasks, Replay, takes_spare=True), seeds)
        broken = pool.submit(_week, tasks, LateReplay, 0, takes_spare=True).result()
        ours, without = list(ours), list(without)
    figures = []
    for key in ours[0]:
        (name, unit), values = key, [run[key] for run in ours]
        figures.append(figure := Figure(name, spread(values, unit)))
        if name == _IDLE:
            figure.reference = f"a broken scheduler: {spread([broken[key]], unit)}"
            figure.target = f"< {_MOST_IDLE_PERCENT} %"
            figure.is_met = max(values) < _MOST_IDLE_PERCENT
        elif key in without[0]:
            figure.reference = f"no spare work: {spread([run[key] for run in without], unit)}"
    return figures


def _week(tasks, replay, seed, *, takes_spare):
    nodes = _nodes()
    tally = _Tally(nodes, _demand(nodes, tasks, seed), replay, takes_spare=takes_spare)
    results = dict(tally.results())
    note(f"Seed {seed}: {[round(value, 2) for value in results.values()]}")
    return results


def _nodes():
    nodes = []
    for group in load_description(None).nodes:
        model = replace(kind(1), model=group.gpus.model, vram=group.gpus.vram)
        for name in group.names:
            cards = tuple(Card(f"{name}-{n}", model, _SLOTS) for n in range(group.gpus.count))
            nodes.append(Node(name, group.cpu, group.memory, cards=cards))
    return nodes


def _demand(nodes, tasks, seed):
    """Each tenant submits on some days only, at random times, for the model of a random card."""
    random, cards = Random(seed), [card for node in nodes for card in node.cards]
    usable = [
        (task, task.vram / CARD_MIB, min(timedelta(seconds=task.seconds), _DAY))
        for task in tasks
        if (task.seconds or 0) >= _SHORTEST_SECONDS and 1 <= task.cards <= 2
    ]
    card_days = mean(task.cards * share * (lasts / _DAY) for task, share, lasts in usable)
    in_a_day = round(_LOAD * len(cards) * _DAYS / card_days / (len(TENANTS) * _BUSY_DAYS))

    def job(tenant, day):
        (task, share, lasts), card = random.choice(usable), random.choice(cards)
        # A launch cannot ask for no CPU or no memory at all.
        size = max(task.cpu, 10), max(task.memory, 64), task.cards, int(share * card.vram / MIB)
        return Job(tenant, (day + random.random()) * _DAY, *size, card.kind.model, share, lasts)

    return [
        job(tenant, day)
        for tenant in TENANTS
        for day in random.sample(range(_DAYS), _BUSY_DAYS)
        for _each in range(in_a_day)
    ]


class _Tally:
    """One replay. Shares are of the week, and waits are of all jobs, some of which end after it."""

    def __init__(self, nodes, jobs, replay, *, takes_spare):
        self._nodes, self._jobs = nodes, jobs
        self._guaranteed, self._used, self._idle = set(), timedelta(), timedelta()
        self._replay = replay(
            nodes,
            takes_spare=takes_spare,
            guarantees=dict.fromkeys(TENANTS, _GUARANTEE),
            caps={tenant: {Resource.VRAM: _CAP_MIB * MIB} for tenant in TENANTS},
        )
        self._replay.play(jobs, self._see_arrival, self._see_interval)

    def results(self):
        """Each measure's name and unit, with its value."""
        jobs, total = self._jobs, sum(len(node.cards) for node in self._nodes) * _WEEK

        def card_time(time_of):
            return sum((job.cards * job.share * time_of(job) for job in jobs), timedelta())

        yield ("Jobs", "jobs"), len(jobs)
        yield ("Card-time asked for", "%"), 100 * card_time(lambda job: job.lasts) / total
        yield ("Card-time in use", "%"), 100 * self._used / total
        started = [job for job in jobs if job.ended]
        yield ("Jobs that never started", "jobs"), len(jobs) - len(started)
        others = [job for job in started if job not in self._guaranteed]
        for name, group in (
            ("within a guarantee", self._guaranteed.intersection(started)),
            ("of other ordinary work", [job for job in others if not job.is_spare]),
            ("of spare work", [job for job in others if job.is_spare]),
        ):
            if waits := [(job.began - job.arrives) / _MINUTE for job in group]:
                yield (f"Waits {name}", "jobs"), len(waits)
                for called, of in (("median", median), ("p95", p95), ("longest", max)):
                    yield (f"Waits {name}, {called}", "min"), of(waits)
        delays = [(job.ended - job.arrives - job.lasts) / _MINUTE for job in started]
        for called, of in (("median", median), ("p95", p95)):
            yield (f"Delay of any job's end, {called}", "min"), of(delays)
        if any(job.is_spare for job in jobs):
            yield ("Evictions", "times"), sum(job.evictions for job in jobs)
            yield ("Card-time lost to them", "%"), 100 * card_time(lambda job: job.lost) / total
            yield (_IDLE, "%"), 100 * self._idle / total

    def _see_arrival(self, job):
        """It is within the guarantee if that has a card for each of its tenant's ordinary jobs."""
        present = self._replay.jobs.values()
        own = [job, *(one for one in present if one.tenant == job.tenant and not one.is_spare)]
        cards = sum(one.cards for one in own if one.model == job.model)
        if cards <= _GUARANTEE[job.model] and sum(one.cards * one.vram for one in own) <= _CAP_MIB:
            self._guaranteed.add(job)

    def _see_interval(self, start, end, computing):
        if start < _WEEK:
            length, present = min(end, _WEEK) - start, self._replay.jobs.values()
            waiting = [job for job in present if job.is_spare and job not in computing]
            self._used += length * sum(job.cards * job.share for job in computing)
            self._idle += length * _cards_of_use(self._nodes, computing, waiting)


def _cards_of_use(nodes, computing, waiting):
    """How many cards the waiting jobs would get, beside only those that compute.

    So a pod that is starting or leaving holds nothing. Each job takes the emptiest cards, and a
    card of which it would take any part counts whole.
    """
    taken, of_use = Counter(), set()

    def take(job, node, cards):
        taken[node, "cpu"] += job.cpu
        taken[node, "memory"] += job.memory
        taken.update(dict.fromkeys(cards, job.vram))

    def places(job):
        for node in nodes:
            model = node.cards[0].kind
            if model.model != job.model or taken[node.name, "cpu"] + job.cpu > node.cpu:
                continue
            if taken[node.name, "memory"] + job.memory > node.memory // MIB:
                continue
            cards = sorted((card.id for card in node.cards), key=taken.__getitem__)[: job.cards]
            if len(cards) == job.cards and taken[cards[-1]] + job.vram <= model.vram // MIB:
                yield taken[cards[-1]], node.name, cards

    for job, at in computing.items():
        take(job, at.node, dict(at.cards))
    too_large = set()
    for job in waiting:
        size = job.model, job.cpu, job.memory, job.cards, job.vram
        if size not in too_large and (place := min(places(job), default=None)):
            take(job, *place[1:])
            of_use.update(place[2])
        else:
            too_large.add(size)
    return len(of_use)
