"""Routes for usage reports, as JSON or for a spreadsheet."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from itertools import islice

from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import Query, operation
from labspawner.hub.web.api.responses.reports import (
    FiguresModel,
    UsageModel,
    UsageRowModel,
    row_models,
    usage_model,
)
from labspawner.operations.activity.reports import Report, Reports

_ROWS_IN_A_PIECE = 100
_NO_ITEMS = '"items": []'
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_QUERY = (
    Query("by", "What to total by: tenant, lab, person or job."),
    Query("days", "How many days to cover, today included."),
    Query("format", "csv, for a spreadsheet."),
)


class UsageHandler(LabsAPIHandler):
    @operation(
        "The usage of the lab in the path, or else of all",
        query=_QUERY,
        media="text/csv",
        for_runs=True,
    )
    async def get(self, lab: str | None = None) -> UsageModel | None:
        query = {key: self.get_query_argument(key, None) for key in ("by", "days")}
        report = await self.use(Reports).report(self.caller, lab, query)
        if self.get_query_argument("format", None) == "csv":
            name = f"usage-by-{report.by}.csv"
            self.set_header("Content-Disposition", f'attachment; filename="{name}"')
            await self.answer_in_pieces(as_csv(report), "text/csv")
        else:
            await self.answer_in_pieces(_as_json(report), "application/json")
        return None


def _as_json(report: Report) -> Iterator[str]:
    before, after = json.dumps(usage_model(report, [])).split(_NO_ITEMS, 1)
    yield f'{before}"items": ['
    for number, rows in enumerate(_batches(report)):
        yield (", " if number else "") + json.dumps(rows)[1:-1]
    yield f"]{after}"


def as_csv(report: Report) -> Iterator[str]:
    columns = [*report.columns, *FiguresModel.__annotations__]
    # Without the mark, Excel reads names in its local code page.
    yield "\ufeff" + _lines([columns])
    for rows in _batches(report):
        yield _lines([_inert(cell) for cell in row.values()] for row in rows)


def _batches(report: Report) -> Iterator[list[UsageRowModel]]:
    rows = row_models(report)
    while batch := list(islice(rows, _ROWS_IN_A_PIECE)):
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
