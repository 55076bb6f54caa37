"""Routes for usage reports, as JSON or for a spreadsheet."""

import csv
import io

from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import Query, operation
from labspawner.hub.web.api.responses.reports import (
    FiguresModel,
    UsageModel,
    row_models,
    usage_model,
)
from labspawner.operations.activity.reports import Report, Reports

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_QUERY = (
    Query("by", "What to total by: tenant, lab, person or job."),
    Query("days", "How many days to cover, today included."),
    Query("format", "csv, for a spreadsheet."),
)


class UsageHandler(LabsAPIHandler):
    @operation("The usage of the lab in the path, or else of all", query=_QUERY, media="text/csv")
    async def get(self, lab: str | None = None) -> UsageModel | None:
        query = {key: self.get_query_argument(key, None) for key in ("by", "days")}
        report = await self.use(Reports).report(self.caller, lab, query)
        if self.get_query_argument("format", None) != "csv":
            return usage_model(report)
        self.set_header("Content-Disposition", f'attachment; filename="usage-by-{report.by}.csv"')
        self.answer_text(as_csv(report), "text/csv")
        return None


def as_csv(report: Report) -> str:
    # Without the mark, Excel reads names in its local code page.
    written = io.StringIO("\ufeff")
    written.seek(1)
    columns = [*report.columns, *FiguresModel.__annotations__]
    # All quoted, so that a semicolon starts no cell where that is the separator.
    writer = csv.DictWriter(written, columns, quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(
        {column: _inert(cell) for column, cell in row.items()} for row in row_models(report)
    )
    return written.getvalue()


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    # Some spreadsheets split at a semicolon even inside quotes.
    parts = cell.split(";")
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(_FORMULA_STARTS) else part for part in parts
    )
