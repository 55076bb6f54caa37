"""Keeping work off the cards that are guaranteed to another tenant, or booked."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from labspawner.core.admission.checks.cluster import likely_assignment, plan_fit
from labspawner.core.base.refusals import Promised, Reason, Shortage
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, _, moment
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.hardware import SPARE, Assignment, CardKey
from labspawner.core.model.request import Plan, Request

_MOST_BOOKINGS_TRIED = 8


def check(snapshot: Snapshot, plan: Plan, request: Request) -> Iterator[Reason]:
    is_early = plan.booking is not None and snapshot.promises.now < plan.booking.start
    if is_early or not (plan.closed_cards or plan.booking):
        return
    if likely_assignment(snapshot, plan, request):
        return
    needs = plan.workload.needs
    # Where there is no room anyway, the check of the cluster says so.
    if not isinstance(plan_fit(snapshot, plan, request, needs), Assignment):
        return
    reasons = plan_fit(snapshot, plan, request, plan.places_to_try[-1])
    assert not isinstance(reasons, Assignment)
    if not snapshot.tells_holders:
        yield from (_promised(each, None, None, spare_fits=False) for each in reasons)
        return
    until = None if plan.booking else _free_until(snapshot, plan, request)
    as_spare = plan_fit(snapshot, plan, request, replace(needs, scope=SPARE))
    fits = isinstance(as_spare, Assignment) and snapshot.policy.allows_spare_jobs(plan.lab.tenant)
    is_about_cards = any(
        isinstance(each, Shortage) and each.resource is Resource.VRAM for each in reasons
    )
    note = _note(snapshot, plan, request, until, is_about_cards=is_about_cards)
    for reason in reasons:
        yield _promised(reason, note if reason is reasons[-1] else None, until, spare_fits=fits)


def _promised(
    reason: Reason, note: Text | None, until: datetime | None, *, spare_fits: bool
) -> Reason:
    if not isinstance(reason, Shortage):
        return reason
    return Promised(**vars(replace(reason, note=note)), free_until=until, spare_fits=spare_fits)


def _fits_but_for(
    closed: frozenset[CardKey], snapshot: Snapshot, plan: Plan, request: Request
) -> bool:
    return likely_assignment(snapshot, replace(plan, closed_cards=closed), request) is not None


def _free_until(snapshot: Snapshot, plan: Plan, request: Request) -> datetime | None:
    """The latest time by which it would have to end, to be lent a card that is booked."""
    promises, latest = snapshot.promises, None
    starts = {each.booking.start for each in promises.booked.values()}
    for start in sorted(each for each in starts if each > promises.now)[:_MOST_BOOKINGS_TRIED]:
        _own, closed = promises.cards_for(plan.lab, until=start)
        if not _fits_but_for(closed, snapshot, plan, request):
            break
        latest = start
    return latest


def _note(
    snapshot: Snapshot,
    plan: Plan,
    request: Request,
    until: datetime | None,
    *,
    is_about_cards: bool,
) -> Text:
    if plan.booking:
        return _("Only the cards that lab {lab} has booked count.", lab=plan.lab.name)
    if until:
        return _(
            "More is free, but booked from {time}, so work there must end by then.",
            time=moment(until),
        )
    if not is_about_cards:
        return _("More is free, but is kept beside cards that are promised to others.")
    booked = {card for each in snapshot.promises.booked.values() for card in each.cards}
    if _fits_but_for(plan.closed_cards & booked, snapshot, plan, request):
        return _("A card that would serve is kept for another tenant.")
    return _("A card that would serve is booked.")
