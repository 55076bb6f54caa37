"""An entry of the waitlist, its rank, and what was last decided about it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from labspawner.core.admission.decision import Decision
from labspawner.core.base.resources import MIB
from labspawner.core.base.text import Text
from labspawner.core.ledger.reservations import Rank, Reservation
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.hours import Hours
from labspawner.core.model.request import Request

_AFTER_ALL_OTHERS = 2**63


@dataclass(frozen=True)
class Deferral:
    """What an entry waits for other than room. It keeps its place, holds nothing and is passed."""

    text: Text
    earliest_end: datetime | None = None
    """When it could next ask for room. None if it has its room already."""
    summary: Text | None = None
    """`text` in a few words."""
    cause: str = "starting"
    """The same for programs. docs/api.md lists them."""


@dataclass(frozen=True)
class Waiter:
    request: Request
    since: datetime
    hours: Hours | None = None
    deferral: Deferral | None = None
    time_limit: timedelta | None = None
    expires: datetime | None = None
    least_hours: int = 0
    """It ranks as if its user had this many GPU-hours, if they have fewer."""

    def would_start_at(self, time: datetime) -> bool:
        return (self.hours is None or self.hours.include(time)) and time <= (self.expires or time)


@dataclass(frozen=True)
class Turn:
    """The decision on a waiter, made behind the reservations of those ahead of it."""

    waiter: Waiter
    rank: Rank
    decision: Decision
    deferral: Deferral | None
    reservation: Reservation | None = None
    is_unaffordable: bool = False
    """Whether it keeps nothing because its lab or person has all the room that they could use."""

    @property
    def is_ready(self) -> bool:
        return not (self.deferral or self.decision.reasons)

    @property
    def is_hopeless(self) -> bool:
        return not all(reason.retryable for reason in self.decision.reasons)


def rank_of(snapshot: Snapshot, waiter: Waiter, gpu_hours: Mapping[str, float]) -> Rank:
    """Higher priority first, then fewer GPU-hours, then arrival.

    Spare jobs come after all others, and first those of the people whose spare jobs hold least.
    """
    request = waiter.request
    if request.is_spare:
        theirs = (each for each in snapshot.ledger.workloads_of(request.user) if each.is_spare)
        held = sum(each.demand.vram // MIB or 1 for each in theirs)
        return _AFTER_ALL_OTHERS, held, waiter.since, request.key
    priority = snapshot.policy.partition(request.options.partition).priority
    lab = snapshot.labs.get(request.options.lab or "")
    if lab and lab.boost:
        priority += lab.boost.priority
    # Whole hours, so that places do not swap with every minute of someone's running notebook.
    hours = max(int(gpu_hours.get(request.user, 0)), waiter.least_hours)
    return -priority, hours, waiter.since, request.key


def next_change(hours: Hours, now: datetime) -> datetime:
    """The first minute at which these hours have begun, or ended if they include `now`."""
    is_within, minute = hours.include(now), now.replace(second=0, microsecond=0)
    # Step by step, since a change of the zone's clocks can skip or repeat the boundary itself.
    while hours.include(minute) == is_within:
        local = minute.astimezone(ZoneInfo(hours.timezone))
        boundaries = (int(each[-2:]) for each in (hours.start, hours.end, "00"))
        minute += timedelta(minutes=min((each - local.minute - 1) % 60 + 1 for each in boundaries))
    return minute
