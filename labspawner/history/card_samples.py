"""Samples of how each model's cards are taken, added up by the hour so that a year stays small."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from math import ceil
from typing import Any

import sqlalchemy as sa

from labspawner.core.model.card_states import STATES, CardHistory, CardStates, ModelHistory
from labspawner.core.model.cards import model_key
from labspawner.history.database import Database, snapshot, storable, streamed

CARD_HOURS = sa.table(
    "labspawner_card_hours",
    sa.column("hour", sa.Integer),
    sa.column("model_key", sa.Text),
    sa.column("model", sa.Text),
    sa.column("samples", sa.Integer),
    *(sa.column(each, sa.Double) for each in (*STATES, "most_asked")),
)
_HOUR = timedelta(hours=1)
_LONGEST_KEY = 255
# This row counts all of an hour's samples. It tells a model that had no cards from an outage.
_ALL = ""


class CardSamples:
    def __init__(self, database: Database, retention: timedelta) -> None:
        self._database = database
        self._retention = retention

    async def add(self, time: datetime, uses: Mapping[str, CardStates]) -> None:
        """Add one sample, with the use of each model, and forget those past their retention."""
        hour = _hour_of(time)
        rows = {_ALL: _first_row(hour, _ALL, _ALL)}
        for model, use in uses.items():
            if key := storable(model_key(model))[:_LONGEST_KEY]:
                row = rows.setdefault(key, _first_row(hour, key, storable(model)))
                for state in STATES:
                    row[state] += getattr(use, state)
                row["most_asked"] = row["asked"]
        old = sa.delete(CARD_HOURS).where(CARD_HOURS.c.hour < _hour_of(time - self._retention))

        def write(connection: sa.Connection) -> None:
            # In one order, so that two hubs that overlap cannot deadlock.
            for _key, row in sorted(rows.items()):
                if not connection.execute(_adding(row)).rowcount:
                    connection.execute(sa.insert(CARD_HOURS), row)
            connection.execute(old)

        await self._database.run(write)

    async def history(self, start: datetime, end: datetime, step: timedelta) -> CardHistory:
        """The means in each step of a period. `start` and `step` are whole hours."""
        first, hours = _hour_of(start), step // _HOUR
        steps = max(1, ceil((end - start) / step))
        rows = sa.select(CARD_HOURS).where(
            CARD_HOURS.c.hour >= first, CARD_HOURS.c.hour < first + steps * hours
        )

        def read(connection: sa.Connection) -> CardHistory:
            sums: defaultdict[str, dict[int, list[Any]]] = defaultdict(dict)
            with snapshot(connection, rows) as found:
                for key, number, *figures in streamed(connection, _by_step(found, first, hours)):
                    sums[key][number] = figures
            samples = [0] * steps
            for number, (_model, count, *_figures) in sums.pop(_ALL, {}).items():
                samples[number] = int(count)
            models = [_means(sums[key], samples) for key in sorted(sums)]
            return CardHistory(start, step, samples, models)

        return await self._database.scan(read)


def _hour_of(time: datetime) -> int:
    """Whole hours since 1970."""
    return int(time.timestamp() // _HOUR.total_seconds())


def _first_row(hour: int, key: str, model: str) -> dict[str, Any]:
    zeros = dict.fromkeys((*STATES, "most_asked"), 0.0)
    return {"hour": hour, "model_key": key, "model": model, "samples": 1, **zeros}


def _adding(row: Mapping[str, Any]) -> sa.Update:
    stored = CARD_HOURS.c
    most = sa.case((stored.most_asked < row["asked"], row["asked"]), else_=stored.most_asked)
    sums = {each: stored[each] + row[each] for each in ("samples", *STATES)}
    return (
        sa.update(CARD_HOURS)
        .where(stored.hour == row["hour"], stored.model_key == row["model_key"])
        .values(most_asked=most, **sums)
    )


def _by_step(rows: sa.FromClause, first: int, hours: int) -> "sa.Select[*tuple[Any, ...]]":
    numbered = sa.select(rows, ((rows.c.hour - first) // hours).label("step")).subquery()
    group = numbered.c.model_key, numbered.c.step
    return sa.select(
        *group,
        sa.func.max(numbered.c.model),
        sa.func.sum(numbered.c.samples),
        sa.func.max(numbered.c.most_asked),
        *(sa.func.sum(numbered.c[each]) for each in STATES),
    ).group_by(*group)


def _means(sums: Mapping[int, list[Any]], samples: list[int]) -> ModelHistory:
    steps = [CardStates() if count else None for count in samples]
    most_asked = 0.0
    for number, (_model, _count, most, *totals) in sums.items():
        steps[number] = CardStates(*(total / samples[number] for total in totals))
        most_asked = max(most_asked, most)
    latest_name, *_figures = sums[max(sums)]
    return ModelHistory(latest_name, steps, most_asked)
