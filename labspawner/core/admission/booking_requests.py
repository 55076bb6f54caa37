"""Whether a booking can be promised, and if not, which could."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from labspawner.core.admission.checks.membership import refuse_unless_usable
from labspawner.core.base.amounts import BadInput
from labspawner.core.base.fields import Fields, ShortText, parse_time
from labspawner.core.base.refusals import Code, Fix, FixKind, Objection, Refusal, invalid, refuse
from labspawner.core.base.text import Text, _, moment, ngettext, one_of, quoted, written
from labspawner.core.ledger.calendar import Calendar
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.bookings import Booking
from labspawner.core.model.card_names import full_name
from labspawner.core.model.cards import model_key
from labspawner.core.model.hardware import CardKey
from labspawner.core.model.labs import Lab
from labspawner.core.model.options import MOST_GPUS

EARLIEST = "earliest"
MOST_BOOKINGS = 50
_MINUTE, _HOUR = timedelta(minutes=1), timedelta(hours=1)
_SHORTEST = timedelta(seconds=10)
# A page that offers "now" may be read for a while before its button is pressed.
_JUST_PAST = timedelta(minutes=15)
_MOST_TIMES_TRIED = 200
_MOST_HOURS = 100_000


def _time(given: str) -> str:
    return written(parse_time(given))


def _start(given: str) -> str:
    return given if given == EARLIEST else _time(given)


class NewBooking(Fields):
    """Cards for a period. `start` can be "earliest", and `hours` can stand in for `end`."""

    gpus: Annotated[int, Field(ge=1, le=MOST_GPUS)] = 1
    gpu_model: ShortText | None = None
    start: Annotated[ShortText, AfterValidator(_start)] = EARLIEST
    end: Annotated[ShortText, AfterValidator(_time)] | None = None
    hours: Annotated[float, Field(ge=0.01, le=_MOST_HOURS, allow_inf_nan=False)] | None = None

    @model_validator(mode="after")
    def _has_a_length(self) -> Self:
        if (self.end is None) == (self.hours is None):
            raise BadInput(_("Give an end or a number of hours, and not both."))
        if self.end and self.start == EARLIEST:
            raise BadInput(_("For the earliest time, give a number of hours."))
        return self


@dataclass(frozen=True)
class _Asked:
    gpus: int
    model: str
    start: datetime
    length: timedelta

    @property
    def end(self) -> datetime:
        return self.start + self.length

    def to_json(self) -> dict[str, Any]:
        period = {"start": written(self.start), "end": written(self.end)}
        return {"gpus": self.gpus, "gpu_model": self.model, **period}


def admit_booking(
    snapshot: Snapshot, lab: Lab, given: NewBooking, awaited: Mapping[CardKey, datetime]
) -> Booking:
    """The booking with its cards, and no id or user yet. Raises `Refusal`. Changes nothing.

    `awaited` are the cards on which waiters were promised a start, with when those will have ended.
    """
    if not snapshot.policy.booking_hours:
        raise refuse(Code.NOT_ALLOWED, _("This hub takes no bookings."))
    refuse_unless_usable(lab)
    asked = _read(snapshot, given)
    calendar = snapshot.promises.calendar(model_key(asked.model), snapshot.ledger)
    calendar.awaited = awaited
    desk = _Desk(snapshot, lab, calendar)
    if given.start == EARLIEST:
        asked = desk.earliest(asked) or asked
    if objections := list(desk.objections(asked)):
        raise Refusal(objections, desk.fixes(asked))
    cards = frozenset(calendar.choose(asked.gpus, asked.start, asked.end))
    return Booking("", None, asked.gpus, asked.model, asked.start, asked.end, cards)


def hours_booked(lab: Lab, now: datetime) -> float:
    return sum(each.hours_ahead(now) for each in lab.bookings)


def _read(snapshot: Snapshot, given: NewBooking) -> _Asked:
    now = snapshot.promises.now.replace(microsecond=0)
    start = now if given.start == EARLIEST else parse_time(given.start)
    if start < now - _JUST_PAST:
        raise invalid("start", _("It is in the past."))
    if start > now + snapshot.policy.booking_horizon:
        raise invalid("start", _too_far_ahead(snapshot))
    start = max(start, now).replace(microsecond=0)
    length = parse_time(given.end) - start if given.end else (given.hours or 0) * _HOUR
    if length < _SHORTEST:
        raise invalid("end", _("It must be after the start, and not in the past."))
    if length > _MOST_HOURS * _HOUR:
        raise invalid("end", _("It is too far in the future."))
    whole_seconds = timedelta(seconds=int(length.total_seconds()))
    return _Asked(given.gpus, _model(snapshot, given.gpu_model), start, whole_seconds)


def _model(snapshot: Snapshot, given: str | None) -> str:
    """A model of the nodes, by its full or its short name. If they have one, it needs none."""
    kinds = list(snapshot.ledger.fleet.cards)
    if not kinds:
        raise refuse(Code.NO_SUCH_HARDWARE, _("This cluster has no GPUs."))
    models = {model_key(kind.model): kind.model for kind in kinds}
    for key, model in models.items():
        is_named = given is not None and model_key(full_name(given, models.values())) == key
        if is_named or (given is None and len(models) == 1):
            return model
    choices = one_of(sorted(models.values()))
    if given is None:
        raise invalid("gpu_model", _("Choose {choices}.", choices=choices))
    text = _("There is no choice {given}. Choose {choices}.", given=quoted(given), choices=choices)
    raise Refusal([Objection(Code.NO_SUCH_HARDWARE, text, "gpu_model")])


def _too_far_ahead(snapshot: Snapshot) -> Text:
    latest = snapshot.promises.now + snapshot.policy.booking_horizon
    return _("A booking must begin by {time}.", time=moment(latest))


@dataclass(frozen=True)
class _Desk:
    """Judges one lab's requests for the cards of one model."""

    snapshot: Snapshot
    lab: Lab
    calendar: Calendar

    def objections(self, asked: _Asked) -> Iterator[Objection]:
        yield from self._over_limits(asked)
        total = self.snapshot.ledger.fleet.number_of(model_key(asked.model))
        guaranteed = len(self.calendar.guaranteed)
        values: dict[str, Any] = {"model": asked.model, "asked": asked.gpus}
        if asked.gpus > total:
            text = _("The cluster has {total} of {model}, not {asked}.", total=total, **values)
            yield Objection(Code.NO_SUCH_HARDWARE, text, "gpus")
        elif asked.gpus > total - guaranteed:
            text = _(
                "Of the cluster's {total} {model}, {guaranteed} are kept for tenants, so {asked} "
                "cannot be booked.",
                total=total,
                guaranteed=guaranteed,
                **values,
            )
            yield Objection(Code.CLUSTER_FULL, text)
        elif (free := len(self.calendar.free(asked.start, asked.end))) < asked.gpus:
            text = _(
                "For that period, {free} of the {total} {model} cards can be promised, not "
                "{asked}. The others are booked, guaranteed or out of service, or their work may "
                "not have ended by then.",
                total=total,
                free=free,
                **values,
            )
            yield Objection(Code.CLUSTER_FULL, text)

    def earliest(self, asked: _Asked) -> _Asked | None:
        """The same at the first time from its start on at which the cards are free."""
        horizon = self.calendar.now + self.snapshot.policy.booking_horizon
        clear = sorted(self.calendar.clear_at.values())
        if len(clear) < asked.gpus:
            return None
        soonest = max(asked.start, clear[asked.gpus - 1])
        later = {_next_minute(each) for each in self.calendar.changes() if each >= soonest}
        times = [asked.start, *sorted(each for each in later if each <= horizon)]
        for start in times[:_MOST_TIMES_TRIED]:
            if len(self.calendar.free(start, start + asked.length)) >= asked.gpus:
                return replace(asked, start=start)
        return None

    def fixes(self, asked: _Asked) -> Iterator[Fix]:
        changed = [(FixKind.LATER, self.earliest(asked))]
        if 0 < (free := len(self.calendar.free(asked.start, asked.end))) < asked.gpus:
            changed.append((FixKind.SMALLER, replace(asked, gpus=free)))
        length = self._hours_left / asked.gpus * _HOUR // _MINUTE * _MINUTE
        if self.lab.ends:
            length = min(length, self.lab.ends - asked.start)
        if _MINUTE <= length < asked.length:
            changed.append((FixKind.SHORTER, replace(asked, length=length)))
        for kind, other in changed:
            if other and not any(self.objections(other)):
                yield Fix(*_words(kind, other), other.to_json(), kind)

    @property
    def _hours_left(self) -> float:
        used = hours_booked(self.lab, self.calendar.now)
        return max(0, self.snapshot.policy.booking_hours - used)

    def _over_limits(self, asked: _Asked) -> Iterator[Objection]:
        lab, hours = self.lab, asked.gpus * (asked.length / _HOUR)
        if hours > self._hours_left + 1e-9:
            text = _(
                "Lab {lab} can have {most} card-hours booked ahead, of which {left} are left, and "
                "this is {asked}.",
                lab=lab.name,
                most=self.snapshot.policy.booking_hours,
                left=round(self._hours_left, 2),
                asked=round(hours, 2),
            )
            yield Objection(Code.OVER_LIMIT, text)
        if len(lab.bookings) >= MOST_BOOKINGS:
            text = _("A lab can have {most} bookings. Cancel one first.", most=MOST_BOOKINGS)
            yield Objection(Code.OVER_LIMIT, text)
        if lab.ends and asked.end > lab.ends:
            text = _("Lab {lab} ends before that, at {time}.", lab=lab.name, time=moment(lab.ends))
            yield Objection(Code.OVER_LIMIT, text, "end")


def _words(kind: FixKind, asked: _Asked) -> tuple[Text, Text]:
    if kind is FixKind.LATER:
        time = moment(asked.start)
        return _("Book from {time}", time=time), _("book from {time}", time=time)
    if kind is FixKind.SHORTER:
        time = moment(asked.end)
        return _("Book until {time}", time=time), _("book until {time}", time=time)
    cards = ngettext("{count} GPU", "{count} GPUs", asked.gpus)
    return _("Book {cards}", cards=cards), _("book {cards}", cards=cards)


def _next_minute(time: datetime) -> datetime:
    """Messages give times to the minute."""
    whole = time.replace(second=0, microsecond=0)
    return whole if whole == time else whole + _MINUTE
