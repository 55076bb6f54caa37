"""Sums over the spans, made by the database so that the hub never holds or walks them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from labspawner.core.base.refusals import Kind
from labspawner.core.model.spans import MEASURES, UNKNOWN_MODEL, CardHolder, Totals, columns_of
from labspawner.history.database import Database, snapshot, stored, streamed
from labspawner.history.spans import SPANS

Expression = sa.ColumnElement[Any]

_HOUR = 3600.0
_DAY = 24 * _HOUR
_ALWAYS_READ = ("began", "until", "reserved", "model", "cards", "is_spare")
_READINGS = ("measured_hours", "idle_hours", "load_hours")


@dataclass(frozen=True)
class Breakdown:
    """Which spans a report covers besides its period and lab, and how it treats their models."""

    is_split: bool = False
    """Whether each group has a row for each model."""
    names: Mapping[str, str] = field(default_factory=dict)
    """The name to report for a model as it is stored, since providers spell one model apart."""
    prices: Mapping[str, float] = field(default_factory=dict)
    """By the name that is reported."""
    model: str | None = None
    """The only model that counts, by the name that is reported."""
    has_outside: bool = True
    """Whether servers outside labs count, in a report of all labs."""


_EVERYTHING = Breakdown()


class UsageSums:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def totals_and_days(
        self,
        by: str,
        start: datetime,
        end: datetime,
        lab_id: str | None,
        breakdown: Breakdown = _EVERYTHING,
    ) -> tuple[Totals, list[dict[str, float]]]:
        """Each group's totals over a period, and the reserved hours of each of its days.

        A day has each measure, and after "spare_" the same for spare work.
        """
        days = (end - start).days + 1
        names = columns_of(by, is_split=breakdown.is_split)
        columns = (*names, "kind", "used", *_ALWAYS_READ)
        rows = _covered(columns, start, start + timedelta(days), lab_id, breakdown)

        def read(connection: sa.Connection) -> tuple[Totals, list[dict[str, float]]]:
            with snapshot(connection, rows) as found:
                spans = _with_models(found, breakdown)
                counted = spans.c.kind == Kind.JOB.value if by == "job" else sa.true()
                steps = _steps(connection, spans, names, counted, start, end, breakdown.prices)
                return _totals(connection, steps, names), _daily(connection, spans, start, days)

        return await self._database.scan(read)

    async def holders(
        self, start: datetime, end: datetime, lab_id: str | None, breakdown: Breakdown = _EVERYTHING
    ) -> list[CardHolder]:
        """Those who held cards for ordinary work: the most idle first, and the unmeasured last."""
        columns = ("person", *_READINGS, *_ALWAYS_READ)
        rows = _covered(columns, start, end, lab_id, breakdown).where(~SPANS.c.is_spare)

        def read(connection: sa.Connection) -> list[CardHolder]:
            with snapshot(connection, rows) as found:
                statement = _holders(connection, _with_models(found, breakdown), start, end)
                holders = [CardHolder(*row) for row in streamed(connection, statement)]
            return sorted(holders, key=_rank)

        return await self._database.scan(read)

    async def models(self, start: datetime, end: datetime, lab_id: str | None) -> list[str]:
        """The models of the cards that were held in a period, as they are stored."""
        model = sa.func.coalesce(SPANS.c.model, UNKNOWN_MODEL).label("model")
        rows = (
            _covered(("model",), start, end, lab_id, _EVERYTHING)
            .where(sa.or_(SPANS.c.model.is_not(None), _reserved(SPANS, "gpus") > 0))
            .with_only_columns(model)
            .distinct()
        )

        def read(connection: sa.Connection) -> list[str]:
            with snapshot(connection, rows) as found:
                return sorted(connection.scalars(sa.select(found)))

        return await self._database.scan(read)

    async def gpu_hours(self, start: datetime, end: datetime) -> dict[str, float]:
        """The GPU hours that each person reserved in a period, for ordinary work in labs."""
        columns = ("person", "began", "until", "reserved")
        rows = _covered(columns, start, end, None, Breakdown(has_outside=False))
        rows = rows.where(~SPANS.c.is_spare)

        def read(connection: sa.Connection) -> dict[str, float]:
            with snapshot(connection, rows) as spans:
                began, until = _seconds_within(connection, spans, start, end)
                hours = sa.func.sum((until - began) * _reserved(spans, "gpus")) / _HOUR
                statement = sa.select(spans.c.person, hours).group_by(spans.c.person)
                return {person: float(total) for person, total in connection.execute(statement)}

        return await self._database.scan(read)


def _covered(
    columns: tuple[str, ...],
    start: datetime,
    end: datetime,
    lab_id: str | None,
    breakdown: Breakdown,
) -> sa.Select[Any]:
    """Some columns of the spans that overlap a period, in one lab or else in all."""
    rows = sa.select(*(SPANS.c[name] for name in dict.fromkeys(columns))).where(
        SPANS.c.until > stored(start), SPANS.c.began < stored(end), SPANS.c.until > SPANS.c.began
    )
    if lab_id is not None:
        return rows.where(SPANS.c.lab_id == lab_id)
    return rows if breakdown.has_outside else rows.where(SPANS.c.lab_id != "")


def _with_models(spans: sa.FromClause, breakdown: Breakdown) -> sa.Subquery:
    """The spans of the chosen model, in which `model` and `cards` are as reports have them.

    Without a GPU the model is empty. Where it is unknown, so is the share, and each card counts
    as a whole one.
    """
    gpus = _reserved(spans, "gpus")
    renamed = ((spans.c.model == old, new) for old, new in breakdown.names.items() if old != new)
    unnamed = sa.case((gpus > 0, UNKNOWN_MODEL), else_="")
    model = sa.case((spans.c.model.is_(None), unnamed), *renamed, else_=spans.c.model)
    others = (each for each in spans.c if each.name not in ("model", "cards"))
    cards = sa.func.coalesce(spans.c.cards, gpus)
    rows = sa.select(*others, model.label("model"), cards.label("cards"))
    return (rows if breakdown.model is None else rows.where(model == breakdown.model)).subquery()


def _totals(connection: sa.Connection, steps: sa.Subquery, names: tuple[str, ...]) -> Totals:
    """The totals of each group.

    A span is two steps: up by what it reserves as it begins, and down as it ends. A group's peak
    is the highest running sum of its steps. Steps at one moment count together, so a card that
    changes hands counts once.
    """
    window: dict[str, Any] = {
        "partition_by": [steps.c[name] for name in names],
        "order_by": steps.c.time,
    }
    ordinary = {each: sa.case((steps.c.is_spare, 0.0), else_=steps.c[each]) for each in MEASURES}
    levels = sa.select(
        steps,
        *(sa.func.sum(ordinary[each]).over(**window).label(f"{each}_level") for each in MEASURES),
    ).subquery()
    is_spare = levels.c.is_spare

    def hours(amount: Expression, of: Expression) -> Expression:
        return sa.func.coalesce(sa.func.sum(sa.case((of, levels.c.seconds * amount))) / _HOUR, 0.0)

    figures: list[Expression] = []
    for each in MEASURES:
        figures += [
            hours(levels.c[each], ~is_spare),
            sa.func.max(levels.c[f"{each}_level"]),
            sa.func.sum(levels.c[f"{each}_used"] * (levels.c.seconds / levels.c.lasted)),
            sa.func.max(levels.c[f"{each}_used_peak"]),
            hours(levels.c[each], is_spare),
        ]
    for work in (~is_spare, is_spare):
        figures += [
            hours(levels.c.cards, work),
            hours(levels.c.cards * levels.c.price, work),
            hours(levels.c.cards, work & levels.c.price.is_(None)),
        ]
    group = [levels.c[name] for name in names]
    # Sorting rows that came out of order would hold the GIL, and so stall the hub.
    statement = sa.select(*group, *figures).group_by(*group).order_by(*group)
    return Totals((row[: len(names)], row[len(names) :]) for row in streamed(connection, statement))


def _steps(
    connection: sa.Connection,
    spans: sa.FromClause,
    names: tuple[str, ...],
    counted: Expression,
    start: datetime,
    end: datetime,
    prices: Mapping[str, float],
) -> sa.Subquery:
    """Two rows for each span. Only the step up carries the span's duration, cards and use.

    Use is kept as one sum for each pod, so it is prorated by `seconds`, the time within the
    period, over `lasted`, the whole time.
    """
    group = [_in_code_point_order(connection, spans.c[name]).label(name) for name in names]
    began, until = _seconds_within(connection, spans, start, end)
    price = sa.case({"": 0.0, **prices}, value=spans.c.model)
    carried = [
        (until - began).label("seconds"),
        _lasted(connection, spans, start).label("lasted"),
        spans.c.cards.label("cards"),
        sa.cast(price, sa.Double).label("price"),
    ]
    for each in MEASURES:
        for index, name in enumerate((f"{each}_used", f"{each}_used_peak")):
            reading = spans.c.used[each, index].as_float()
            carried.append(sa.case((~spans.c.is_spare, reading)).label(name))
    counted &= spans.c.began < stored(end)
    up = sa.select(
        *group,
        spans.c.is_spare,
        spans.c.began.label("time"),
        *(_reserved(spans, each).label(each) for each in MEASURES),
        *carried,
    )
    down = sa.select(
        *group,
        spans.c.is_spare,
        spans.c.until,
        *(-_reserved(spans, each) for each in MEASURES),
        *(sa.null() for _each in carried),
    )
    return sa.union_all(up.where(counted), down.where(counted)).subquery()


def _holders(
    connection: sa.Connection, spans: sa.FromClause, start: datetime, end: datetime
) -> "sa.Select[*tuple[Any, ...]]":
    """The fields of each person's `CardHolder`. Readings are prorated as in `_steps`."""
    began, until = _seconds_within(connection, spans, start, end)
    card_seconds = (until - began) * spans.c.cards
    weight = card_seconds / _lasted(connection, spans, start)
    weighted = (
        sa.select(spans.c.person, card_seconds.label("held"), weight.label("weight"))
        .add_columns(*(spans.c[each] for each in _READINGS))
        .where(spans.c.cards > 0)
        .offset(0)
        .subquery()
    )
    measured, idle, load = (sa.func.sum(weighted.c[each] * weighted.c.weight) for each in _READINGS)
    return sa.select(
        weighted.c.person,
        sa.func.sum(weighted.c.held) / _HOUR,
        measured,
        sa.case((measured > 0, idle)),
        sa.case((measured > 0, 100 * load / measured)),
    ).group_by(weighted.c.person)


def _rank(holder: CardHolder) -> tuple[bool, float, float, str]:
    idle = holder.idle_card_hours
    return idle is None, -(idle or 0), -holder.card_hours, holder.person


def _daily(
    connection: sa.Connection, spans: sa.FromClause, start: datetime, days: int
) -> list[dict[str, float]]:
    """The reserved hours of each day from `start`.

    Spans with the same first and last day are summed together: their hours on the first, their
    hours on the last, and what they reserve, which counts in full on each day between.
    """
    began, until = _seconds_within(connection, spans, start, start + timedelta(days))
    amounts = (_reserved(spans, each).label(each) for each in MEASURES)
    # With an offset, the database works these out once, and not wherever they are named.
    ends = began.label("began"), until.label("until")
    timed = sa.select(*ends, spans.c.is_spare, *amounts).offset(0).subquery()
    first = _whole_days(connection, timed.c.began)
    last = _whole_days(connection, timed.c.until)
    on_first = sa.case((first == last, timed.c.until), else_=(first + 1) * _DAY) - timed.c.began
    on_last = sa.case((first == last, 0.0), else_=timed.c.until - last * _DAY)
    figures = [
        sa.func.sum(seconds * timed.c[each]) / _HOUR
        for each in MEASURES
        for seconds in (on_first, on_last, sa.literal(_DAY))
    ]
    group = first.label("first_day"), last.label("last_day"), timed.c.is_spare
    statement = sa.select(*group, *figures).group_by(*group)
    # With a day more, for spans that last until the period's final midnight.
    spare = [f"spare_{each}" for each in MEASURES]
    sums = [dict.fromkeys((*MEASURES, *spare), 0.0) for _day in range(days + 1)]
    for first_day, last_day, is_spare, *hours in streamed(connection, statement):
        for index, measure in enumerate(spare if is_spare else MEASURES):
            first_hours, last_hours, full_hours = map(float, hours[3 * index : 3 * index + 3])
            sums[first_day][measure] += first_hours
            sums[last_day][measure] += last_hours
            for day in range(first_day + 1, last_day):
                sums[day][measure] += full_hours
    return sums[:days]


def _reserved(spans: sa.FromClause, measure: str) -> Expression:
    amount: Expression = spans.c.reserved[measure].as_float()
    return amount


def _lasted(connection: sa.Connection, spans: sa.FromClause, start: datetime) -> Expression:
    """A span's whole length, in seconds."""
    return _seconds(connection, start, spans.c.until) - _seconds(connection, start, spans.c.began)


def _seconds_within(
    connection: sa.Connection, spans: sa.FromClause, start: datetime, end: datetime
) -> tuple[Expression, Expression]:
    """The two ends of a span, cut to a period, in seconds from its start."""
    began, until = spans.c.began, spans.c.until
    length = (end - start).total_seconds()
    return (
        sa.case((began < stored(start), 0.0), else_=_seconds(connection, start, began)),
        sa.case((until > stored(end), length), else_=_seconds(connection, start, until)),
    )


def _seconds(connection: sa.Connection, start: datetime, time: Expression) -> Expression:
    """The seconds from `start` to a time, to the microsecond."""
    if connection.dialect.name == "postgresql":
        return sa.func.date_part("epoch", time - stored(start), type_=sa.Double)
    if connection.dialect.name == "sqlite":
        # Its times are text, and its functions would round them to the millisecond.
        whole = sa.extract("epoch", sa.func.substr(time, 1, 19)) - start.timestamp()
        return sa.cast(sa.func.substr(time, 20), sa.Double) + whole
    microseconds = sa.func.timestampdiff(sa.text("MICROSECOND"), stored(start), time)
    return sa.type_coerce(microseconds, sa.Double) / 1e6


def _whole_days(connection: sa.Connection, seconds: Expression) -> Expression:
    days = seconds / _DAY
    # SQLite's cast rounds down, and it may have been built without `floor`.
    return sa.cast(days if connection.dialect.name == "sqlite" else sa.func.floor(days), sa.Integer)


def _in_code_point_order(connection: sa.Connection, text: Expression) -> Expression:
    return text.collate("C") if connection.dialect.name == "postgresql" else text
