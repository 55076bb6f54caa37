"""Sums over the spans, made by the database so that the hub never holds or walks them."""

from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from labspawner.core.base.refusals import Kind
from labspawner.core.model.spans import GROUPINGS, MEASURES, Totals
from labspawner.history.database import Database, snapshot, stored, streamed
from labspawner.history.spans import SPANS

Expression = sa.ColumnElement[Any]

_HOUR = 3600.0
_DAY = 24 * _HOUR


class UsageSums:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def totals_and_days(
        self, by: str, start: datetime, end: datetime, lab_id: str | None
    ) -> tuple[Totals, list[dict[str, float]]]:
        """Each group's totals over a period, and the reserved hours of each of its days."""
        days = (end - start).days + 1
        columns = (*GROUPINGS[by], "kind", "began", "until", "reserved", "used")
        rows = _overlapping(columns, start, start + timedelta(days))
        if lab_id:
            rows = rows.where(SPANS.c.lab_id == lab_id)

        def read(connection: sa.Connection) -> tuple[Totals, list[dict[str, float]]]:
            with snapshot(connection, rows) as spans:
                return (
                    _totals(connection, spans, by, start, end),
                    _daily(connection, spans, start, days),
                )

        return await self._database.scan(read)

    async def gpu_hours(self, start: datetime, end: datetime) -> dict[str, float]:
        """The GPU hours that each person reserved in a period."""
        rows = _overlapping(("person", "began", "until", "reserved"), start, end)

        def read(connection: sa.Connection) -> dict[str, float]:
            with snapshot(connection, rows) as spans:
                began, until = _seconds_within(connection, spans, start, end)
                hours = sa.func.sum((until - began) * _reserved(spans, "gpus")) / _HOUR
                statement = sa.select(spans.c.person, hours).group_by(spans.c.person)
                return {person: float(total) for person, total in connection.execute(statement)}

        return await self._database.scan(read)


def _overlapping(columns: tuple[str, ...], start: datetime, end: datetime) -> sa.Select[Any]:
    return sa.select(*(SPANS.c[name] for name in columns)).where(
        SPANS.c.until > stored(start), SPANS.c.began < stored(end), SPANS.c.until > SPANS.c.began
    )


def _totals(
    connection: sa.Connection, spans: sa.FromClause, by: str, start: datetime, end: datetime
) -> Totals:
    """The totals of each group.

    A span is two steps: up by what it reserves as it begins, and down as it ends. A group's peak
    is the highest running sum of its steps. Steps at one moment count together, so a card that
    changes hands counts once.
    """
    names = GROUPINGS[by]
    steps = _steps(connection, spans, by, start, end)
    window: dict[str, Any] = {
        "partition_by": [steps.c[name] for name in names],
        "order_by": steps.c.time,
    }
    levels = sa.select(
        steps,
        *(sa.func.sum(steps.c[each]).over(**window).label(f"{each}_level") for each in MEASURES),
    ).subquery()
    figures: list[Expression] = []
    for each in MEASURES:
        figures += [
            sa.func.sum(levels.c.seconds * levels.c[each]) / _HOUR,
            sa.func.max(levels.c[f"{each}_level"]),
            sa.func.sum(levels.c[f"{each}_used"] * (levels.c.seconds / levels.c.lasted)),
            sa.func.max(levels.c[f"{each}_used_peak"]),
        ]
    group = [levels.c[name] for name in names]
    # Sorting rows that came out of order would hold the GIL, and so stall the hub.
    statement = sa.select(*group, *figures).group_by(*group).order_by(*group)
    return Totals((row[: len(names)], row[len(names) :]) for row in streamed(connection, statement))


def _steps(
    connection: sa.Connection, spans: sa.FromClause, by: str, start: datetime, end: datetime
) -> sa.Subquery:
    """Two rows for each span. Only the step up carries the span's duration and use.

    Use is kept as one sum for each pod, so it is prorated by `seconds`, the time within the
    period, over `lasted`, the whole time.
    """
    group = [_in_code_point_order(connection, spans.c[name]).label(name) for name in GROUPINGS[by]]
    began, until = _seconds_within(connection, spans, start, end)
    lasted = _seconds(connection, start, spans.c.until) - _seconds(connection, start, spans.c.began)
    carried = [(until - began).label("seconds"), lasted.label("lasted")]
    for each in MEASURES:
        carried.append(spans.c.used[each, 0].as_float().label(f"{each}_used"))
        carried.append(spans.c.used[each, 1].as_float().label(f"{each}_used_peak"))
    counted = [spans.c.began < stored(end)]
    if by == "job":
        counted.append(spans.c.kind == Kind.JOB.value)
    up = sa.select(
        *group,
        spans.c.began.label("time"),
        *(_reserved(spans, each).label(each) for each in MEASURES),
        *carried,
    )
    down = sa.select(
        *group,
        spans.c.until,
        *(-_reserved(spans, each) for each in MEASURES),
        *(sa.null() for _each in carried),
    )
    return sa.union_all(up.where(*counted), down.where(*counted)).subquery()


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
    timed = sa.select(began.label("began"), until.label("until"), *amounts).offset(0).subquery()
    first = _whole_days(connection, timed.c.began)
    last = _whole_days(connection, timed.c.until)
    on_first = sa.case((first == last, timed.c.until), else_=(first + 1) * _DAY) - timed.c.began
    on_last = sa.case((first == last, 0.0), else_=timed.c.until - last * _DAY)
    figures = [
        sa.func.sum(seconds * timed.c[each]) / _HOUR
        for each in MEASURES
        for seconds in (on_first, on_last, sa.literal(_DAY))
    ]
    group = first.label("first_day"), last.label("last_day")
    statement = sa.select(*group, *figures).group_by(*group)
    # With a day more, for spans that last until the period's final midnight.
    sums = [dict.fromkeys(MEASURES, 0.0) for _day in range(days + 1)]
    for first_day, last_day, *hours in streamed(connection, statement):
        for index, measure in enumerate(MEASURES):
            first_hours, last_hours, full_hours = map(float, hours[3 * index : 3 * index + 3])
            sums[first_day][measure] += first_hours
            sums[last_day][measure] += last_hours
            for day in range(first_day + 1, last_day):
                sums[day][measure] += full_hours
    return sums[:days]


def _reserved(spans: sa.FromClause, measure: str) -> Expression:
    amount: Expression = spans.c.reserved[measure].as_float()
    return amount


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
