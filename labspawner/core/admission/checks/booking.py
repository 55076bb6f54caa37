"""The limits on work that runs on a booking: its start, and the CPU and memory that go with it."""

from collections.abc import Iterator

from labspawner.core.base.refusals import Code, Objection, Reason, Shortage
from labspawner.core.base.resources import NOTHING, Resource, Resources
from labspawner.core.base.text import _, moment
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.request import Plan, Request


def check(snapshot: Snapshot, plan: Plan, request: Request) -> Iterator[Reason]:
    lab = plan.lab
    if plan.booking is None:
        return
    if snapshot.promises.now < plan.booking.start:
        text = _(
            "It needs more than lab {lab} has, so it can start only on the lab's booking, which "
            "begins at {time}.",
            lab=lab.name,
            time=moment(plan.booking.start),
        )
        yield Objection(Code.BOOKING_AHEAD, text)
        return
    # Or a sliver of one booked card would open a whole node.
    limit = sum(_shares_of_their_nodes(snapshot, plan), lab.budget)
    free = (limit - snapshot.ledger.booked(lab.namespace)).at_least(NOTHING)
    note = _("That is what it can use beside its booked cards.")
    for each in (Resource.CPU, Resource.MEMORY):
        if (asked := plan.demand[each]) > free[each]:
            code = Code.LAB_TOO_SMALL if asked > limit[each] else Code.LAB_FULL
            yield Shortage(code, each, asked, free[each], limit[each], of=lab.name, note=note)


def _shares_of_their_nodes(snapshot: Snapshot, plan: Plan) -> Iterator[Resources]:
    for booked in snapshot.promises.of_lab(plan.lab):
        for name, _id in booked.cards if booked.is_open else ():
            if node := snapshot.ledger.nodes.get(name):
                yield Resources(node.cpu // len(node.cards), node.memory // len(node.cards))
