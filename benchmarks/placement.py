"""How much of a public trace's cards is handed out, as Weng et al. measure it (USENIX ATC 2023).

The tasks are shuffled, random copies are added until they ask for 130% of all cards, and they are
placed in order. None ends, and one that does not fit is dropped.
"""

import time
from dataclasses import replace
from random import Random
from statistics import mean, median

from benchmarks.figures import Figure, against, note, spread
from benchmarks.trace import CARD_MIB, NOT_RUN, read_trace
from labspawner.core.admission.admit import admit, reserve
from labspawner.core.admission.placement import place
from labspawner.core.base.refusals import Kind, Refusal
from labspawner.core.base.resources import CORE, GIB, MIB, Resources
from labspawner.core.model.cards import Card
from labspawner.core.model.hardware import Node
from labspawner.core.model.labs import Person, Role
from labspawner.core.model.options import read_options
from labspawner.core.model.request import Request
from labspawner.sandbox.hami.devices import Device, Share, fullness
from tests.unit.builders import World, kind, lab

_ASKED_FOR = 1.3
_FEWER_NODES = 200
_SLOTS = 10
_PEOPLE = 100


def measure(runs):
    if (trace := read_trace()) is None:
        return [Figure("Placement on a trace", NOT_RUN)]
    machines, tasks = trace
    shares = {policy: [] for policy in ("labspawner", "best fit", "HAMi's defaults")}
    seconds = {"all": [], "fewer": []}
    for seed in range(runs):
        stream = in_order(machines, tasks, seed)
        handed_out, times = through_admission(machines, stream)
        for policy, mib in zip(
            shares, (handed_out, best_fit(machines, stream), as_hami(machines, stream)), strict=True
        ):
            shares[policy].append(100 * mib / _total_mib(machines))
        fewer = Random(seed).sample(machines, min(_FEWER_NODES, len(machines)))
        seconds["all"].append(times)
        seconds["fewer"].append(through_admission(fewer, in_order(fewer, tasks, seed))[1])
        note(f"Seed {seed}: { {policy: round(each[-1], 2) for policy, each in shares.items()} }")

    def cost(name, of):
        large, small = ([1000 * of(run) for run in seconds[key]] for key in ("all", "fewer"))
        measure = f"A decision on its {len(machines):,} nodes, {name}"
        return against(measure, large, small, "ms", 3, f"on {_FEWER_NODES} of them")

    ours, *others = shares
    return [
        Figure(
            "Cards handed out on the trace",
            spread(shares[ours], "%"),
            "; ".join(f"{policy}: {spread(shares[policy], '%')}" for policy in others),
            "≥ 94 %",
            min(shares[ours]) >= 94,
        ),
        cost("median", median),
        cost("mean", mean),
    ]


def in_order(machines, tasks, seed):
    random, stream, asked = Random(seed), [], 0
    shuffled = random.sample(tasks, len(tasks))
    while asked < _ASKED_FOR * _total_mib(machines):
        stream.append(task := shuffled.pop() if shuffled else random.choice(tasks))
        asked += task.cards * task.vram
    return stream


def through_admission(machines, stream):
    """The MiB handed out by the hub's own decisions, and the seconds that each took."""
    cards_kind = replace(kind(1), vram=CARD_MIB * MIB)
    nodes = [
        Node(
            f"node-{number}",
            machine.cpu,
            machine.memory * MIB,
            cards=tuple(Card(f"{number}-{n}", cards_kind, _SLOTS) for n in range(machine.cards)),
        )
        for number, machine in enumerate(machines)
    ]
    unlimited = Resources(10**6 * CORE, 10**7 * GIB, 10**7 * GIB, GIB)
    people = [f"user-{number}" for number in range(_PEOPLE)]
    labs = [lab(name, budget=unlimited, **{name: Role.OWNER}) for name in people]
    world, handed_out, times = World(nodes, labs), 0, []
    for number, task in enumerate(stream):
        # A launch cannot ask for no CPU or no memory at all.
        options = {"cpu": max(task.cpu, 10) / CORE, "memory": max(task.memory, 64)}
        options |= {"gpus": task.cards, "vram": task.vram} if task.cards else {}
        person = Person(people[number % len(people)])
        options = read_options({"lab": person.name, **options}, {})
        request = Request(f"{number}", person, f"task-{number}", options, kind=Kind.JOB)
        began = time.process_time()
        verdict = admit(world.snapshot, request)
        plan = None if isinstance(verdict, Refusal) else place(world.snapshot, verdict)
        times.append(time.process_time() - began)
        if plan:
            reserve(world.ledger, plan)
            handed_out += plan.workload.assignment.vram // MIB
        else:
            assert verdict.code in ("cluster_full", "no_such_hardware"), verdict
    return handed_out, times


def best_fit(machines, stream):
    """The paper's: the node with the least CPU and VRAM left, and there the fullest cards."""
    most_cpu, most_cards = max(each.cpu for each in machines), max(each.cards for each in machines)

    def left(room):
        free = sum(card.mib - card.used_mib for card in room.cards)
        return room.cpu / most_cpu + free / (most_cards * CARD_MIB)

    return _by_rule(machines, stream, left, lambda card: -card.used_mib)


def as_hami(machines, stream):
    """The fullest node and there the emptiest cards, by HAMi's scores.

    HAMi does not see a pod without a GPU, which kube-scheduler sends to the emptiest node.
    """

    def unused(room):
        return -(room.cpu / room.machine.cpu + room.memory / room.machine.memory)

    return _by_rule(
        machines, stream, lambda room: -fullness(room.cards), lambda card: fullness([card]), unused
    )


class _Room:
    def __init__(self, machine):
        self.machine, self.cpu, self.memory = machine, machine.cpu, machine.memory
        self.cards = [Device("", "", _SLOTS, CARD_MIB, 100, True) for _ in range(machine.cards)]

    def pieces(self):
        """The free MiB of each card that has a slot left, the largest first."""
        return sorted(
            (each.mib - each.used_mib for each in self.cards if each.used_slots < _SLOTS),
            reverse=True,
        )


def _by_rule(machines, stream, node_order, card_order, without_a_gpu=None):
    """The MiB handed out if each task takes the first node and cards that fit, in these orders."""

    def described(room):
        return node_order(room), (without_a_gpu or node_order)(room), room.pieces()

    rooms, handed_out = {room: described(room) for room in map(_Room, machines)}, 0
    for cpu, memory, count, vram, _seconds in stream:
        fitting = [
            room
            for room, (_first, _second, pieces) in rooms.items()
            if room.cpu >= cpu
            and room.memory >= memory
            and (not count or (len(pieces) >= count and pieces[count - 1] >= vram))
        ]
        if not fitting:
            continue
        room = min(fitting, key=lambda each, which=0 if count else 1: rooms[each][which])
        serving = [
            each
            for each in room.cards
            if each.mib - each.used_mib >= vram and each.used_slots < _SLOTS
        ]
        for card in sorted(serving, key=card_order)[:count]:
            card.take(Share("", vram, 0))
        room.cpu, room.memory = room.cpu - cpu, room.memory - memory
        rooms[room] = described(room)
        handed_out += count * vram
    return handed_out


def _total_mib(machines):
    return sum(each.cards for each in machines) * CARD_MIB
