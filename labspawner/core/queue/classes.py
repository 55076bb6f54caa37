"""Classes of waiters: those that ask for the same, and are stopped by the same limit.

If the head of a class does not pass that limit, nobody behind it does. So a class sleeps until the
limit changes, and then only its head is decided. A waiter that could be helped in several ways, as
by either of two sizes of card, is in a class for each.
"""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from labspawner.core.admission.decision import Decision
from labspawner.core.base.refusals import Code
from labspawner.core.ledger.reservations import Rank
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.request import Plan, Request

Topic = tuple[str, str]
"""Something whose change can wake a class: ("lab", name), ("person", name), ("tenant", name),
("volumes", a lab's name), `ROOM` or `HARDWARE`."""

ROOM: Topic = ("room", "")
HARDWARE: Topic = ("hardware", "")


class WaitClass(NamedTuple):
    topic: Topic
    ask: Hashable
    is_stopped: bool = True
    """False if its members pass this limit, and are woken only to see whether they still do."""


class Classes:
    """The members of each class, in order."""

    def __init__(self) -> None:
        self._members: defaultdict[Topic, dict[WaitClass, list[Rank]]] = defaultdict(dict)

    def join(self, rank: Rank, classes: Iterable[WaitClass]) -> None:
        for each in classes:
            insort(self._members[each.topic].setdefault(each, []), rank)

    def leave(self, rank: Rank, classes: Iterable[WaitClass]) -> None:
        for each in classes:
            of_topic = self._members[each.topic]
            members = of_topic[each]
            del members[bisect_left(members, rank)]
            if not members:
                del of_topic[each]
            if not of_topic:
                del self._members[each.topic]

    def is_head(self, rank: Rank, of: WaitClass) -> bool:
        """Whether nobody in the class is ahead of this rank."""
        members = self._members.get(of.topic, {}).get(of)
        return not members or rank <= members[0]

    def heads(self, topic: Topic, behind: Rank | None) -> Iterator[Rank]:
        """The first of each class that sleeps on a topic, or the first that is behind a rank."""
        for members in self._members.get(topic, {}).values():
            yield from _first(members, behind)

    def next_in(self, of: WaitClass, behind: Rank | None) -> list[Rank]:
        return _first(self._members.get(of.topic, {}).get(of, []), behind)


def _first(members: list[Rank], behind: Rank | None) -> list[Rank]:
    index = bisect_right(members, behind) if behind else 0
    return members[index : index + 1]


def classes_of(
    snapshot: Snapshot, request: Request, decision: Decision, *, is_unaffordable: bool
) -> set[WaitClass]:
    """The classes in which a waiter with this decision sleeps."""
    classes: set[WaitClass] = set()
    lab = request.options.lab or ""
    if request.options.volumes or decision.plan is None:
        classes.add(WaitClass(("volumes", lab), request.key))
    for each in decision.tried or [decision]:
        if each.reasons:
            classes.update(_stopped_by(snapshot, request, each, is_unaffordable))
    return classes


def _stopped_by(
    snapshot: Snapshot, request: Request, decision: Decision, is_unaffordable: bool
) -> list[WaitClass]:
    plan, codes = decision.plan, {reason.code for reason in decision.reasons}
    lab, person = ("lab", request.options.lab or ""), ("person", request.user)
    if not all(reason.retryable for reason in decision.reasons):
        # Only other hardware can help, or an edit of its lab, which wakes all who wait there.
        has_no_hardware = Code.NO_SUCH_HARDWARE in codes
        return [WaitClass(HARDWARE, request.key)] if has_no_hardware else []
    if Code.BOOKING_AHEAD in codes:
        # All who wait in a lab are woken when its booking opens.
        return []
    if plan is None or Code.VOLUME_BUSY in codes:
        return [WaitClass(topic, request.key) for topic in (lab, ROOM)]
    amounts = plan.demand, plan.workload.gpus, plan.workload.is_budgeted
    if Code.OVER_LIMIT in codes:
        ask = request.person, plan.lab.name, amounts
        return [WaitClass(person, ask), *_if_it_needs_disk(plan, lab, ask)]
    if Code.LAB_FULL in codes:
        return [WaitClass(lab, amounts), *_if_it_needs_disk(plan, lab, request.key)]
    if Code.TENANT_FULL in codes:
        return [WaitClass(("tenant", plan.lab.tenant), amounts)]
    if codes != {Code.CLUSTER_FULL}:
        return [WaitClass(topic, request.key) for topic in (lab, person, ROOM)]

    reach = tuple(filter(None, (snapshot.ledger.reach.get(v.backing or "") for v in plan.volumes)))
    cap = plan.lab.tenant if snapshot.policy.tenant(plan.lab.tenant).limit else None
    classes = [
        WaitClass(ROOM, (plan.workload.needs, reach, cap, is_unaffordable, _terms(snapshot, plan))),
        WaitClass(lab, amounts, is_stopped=False),
    ]
    if is_unaffordable:
        # It gets to keep room once another under the same limits no longer does.
        ask = request.person, plan.lab.name, amounts
        classes += [WaitClass(lab, ask), WaitClass(person, ask)]
        if cap:
            classes.append(WaitClass(("tenant", cap), ("unaffordable", amounts)))
    return classes


def _terms(snapshot: Snapshot, plan: Plan) -> Hashable:
    """What decides which promised cards are open to it, whichever cards those are at the time."""
    lab, policy = plan.lab, snapshot.policy
    return (
        lab.tenant if policy.tenant(lab.tenant).guarantee else None,
        lab.name if lab.bookings else None,
        plan.booking and plan.booking.id,
        plan.workload.time_limit if snapshot.promises.booked else None,
    )


def _if_it_needs_disk(plan: Plan, lab: Topic, ask: Hashable) -> list[WaitClass]:
    """Its new volume may be made by another launch, or another volume deleted."""
    return [WaitClass(("volumes", lab[1]), ask)] if plan.new_volumes else []
