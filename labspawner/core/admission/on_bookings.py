"""When a launch runs on its lab's booking, and not on its budget.

Work on a booking stops as that ends. So work that the budget has room for stays on the budget,
unless it ends first anyway, or the booking gives it more of a card. Either way it takes the booked
cards first.
"""

from dataclasses import replace

from labspawner.core.admission.planning import make_plans
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.cards import model_key
from labspawner.core.model.request import Plan, Request


def booked_plans(snapshot: Snapshot, usual: Plan, request: Request) -> list[Plan]:
    """A plan for each open booking of its lab that has such cards, and for the next to open."""
    ask = usual.workload.needs.gpu
    if not snapshot.promises.booked or ask is None or request.is_spare:
        return []
    kinds = filter(replace(ask, vram=0).accepts, snapshot.card_kinds)
    models = {model_key(kind.model) for kind in kinds}
    serving = [
        each
        for each in snapshot.promises.of_lab(usual.lab)
        if model_key(each.booking.model) in models and each.booking.gpus >= ask.count
    ]
    ahead = [each for each in serving if each.booking.start > snapshot.promises.now]
    chosen = [*(each for each in serving if each.is_open), *ahead[:1]]
    return [plan for each in chosen for plan in make_plans(snapshot, usual.lab, request, each)]


def is_open(snapshot: Snapshot, plan: Plan) -> bool:
    return plan.booking is not None and plan.booking.start <= snapshot.promises.now


def is_preferred(snapshot: Snapshot, booked: Plan, usual: Plan) -> bool:
    limit, closes = booked.workload.time_limit, booked.workload.booked_until
    ends_first = bool(limit and closes and snapshot.promises.now + limit <= closes)
    gets_more = not booked.whole_cards and booked.demand.vram > usual.demand.vram
    return is_open(snapshot, booked) and (ends_first or gets_more)
