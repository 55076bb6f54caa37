"""Routes for usage reports, as JSON or for a spreadsheet."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Literal

from labspawner.core.base.fields import Fields, read
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import Query, operation
from labspawner.hub.web.api.responses.reports import (
    CardHolderModel,
    CardStepModel,
    CostsModel,
    FiguresModel,
    UsageModel,
    history_models,
    holder_model,
    row_models,
    usage_model,
)
from labspawner.operations.activity.reports import PARAMETERS, Report, Reports

Row = Mapping[str, object]

_ROWS_IN_A_PIECE = 100
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_QUERY = (
    Query("by", "What to total by: tenant, lab, person, job or model."),
    Query("days", "How many days to cover, today included, unless a first or last day is given."),
    Query("first_day", "The first day to cover, in UTC, such as 2030-01-01."),
    Query("last_day", "The last day to cover, which is included."),
    Query("split", "model, for a row for each model of card in each group."),
    Query("model", "The only model of card that counts."),
    Query("outside", "false, to leave out the servers outside labs."),
    Query("format", "csv, for a spreadsheet."),
    Query("table", "What the spreadsheet has: items, holders or, for all labs, cards."),
)


class _OfALab(Fields):
    table: Literal["items", "holders"]


class _OfAllLabs(Fields):
    table: Literal["items", "holders", "cards"]


class UsageHandler(LabsAPIHandler):
    @operation(
        "The usage of the lab in the path, or else of all",
        query=_QUERY,
        media="text/csv",
        for_runs=True,
    )
    async def get(self, lab: str | None = None) -> UsageModel | None:
        query = {key: self.get_query_argument(key, None) for key in PARAMETERS}
        report = await self.use(Reports).report(self.caller, lab, query)
        if self.get_query_argument("format", None) == "csv":
            asked = {"table": self.get_query_argument("table", None) or "items"}
            table = read(_OfALab, asked).table if lab else read(_OfAllLabs, asked).table
            name = f"usage-by-{report.by}.csv" if table == "items" else f"usage-{table}.csv"
            self.set_header("Content-Disposition", f'attachment; filename="{name}"')
            await self.answer_in_pieces(as_csv(report, table), "text/csv")
        else:
            await self.answer_in_pieces(as_json(report), "application/json")
        return None


def as_json(report: Report) -> Iterator[str]:
    long_lists: dict[str, Iterator[list[Row]]] = {
        "items": _batches(row_models(report)),
        "holders": _batches(map(holder_model, report.holders)),
    }
    if report.cards:
        long_lists["cards"] = _batches(history_models(report.cards), 1)
    short = {key: value for key, value in usage_model(report).items() if key not in long_lists}
    yield json.dumps(short).removesuffix("}")
    for key, batches in long_lists.items():
        yield f', "{key}": ['
        for number, rows in enumerate(batches):
            yield (", " if number else "") + json.dumps(rows)[1:-1]
        yield "]"
    yield "}"


def as_csv(report: Report, table: str = "items") -> Iterator[str]:
    columns, rows = _table(report, table)
    # Without the mark, Excel reads names in its local code page.
    yield "\ufeff" + _lines([columns])
    for batch in _batches(rows):
        yield _lines([_inert(row[column]) for column in columns] for row in batch)


def _table(report: Report, name: str) -> tuple[list[str], Iterable[Row]]:
    """The columns and the rows of a spreadsheet."""
    if name == "holders":
        return list(CardHolderModel.__annotations__), map(holder_model, report.holders)
    if name == "cards" and report.cards:
        models = history_models(report.cards)
        steps = ({"model": each["model"], **step} for each in models for step in each["steps"])
        return ["model", *CardStepModel.__annotations__], steps
    costs = () if report.currency is None else CostsModel.__annotations__
    return [*report.columns, *FiguresModel.__annotations__, *costs], row_models(report)


def _batches(rows: Iterable[Row], size: int = _ROWS_IN_A_PIECE) -> Iterator[list[Row]]:
    remaining = iter(rows)
    while batch := list(islice(remaining, size)):
        yield batch


def _lines(rows: Iterable[Iterable[object]]) -> str:
    written = io.StringIO()
    # All quoted, so that a semicolon starts no cell where that is the separator.
    csv.writer(written, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return written.getvalue()


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    # Some spreadsheets split at a semicolon even inside quotes.
    parts = cell.split(";")
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(_FORMULA_STARTS) else part for part in parts
    )
