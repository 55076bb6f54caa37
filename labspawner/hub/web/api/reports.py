"""Routes for usage reports, as JSON or for a spreadsheet."""

import csv
import io
from collections.abc import Iterator
from dataclasses import astuple
from datetime import timedelta
from typing import Any

from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.operations.activity.reports import Report, Reports

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_COLUMN_STEMS = {"cpu": "cpu", "memory": "memory_gib", "vram": "vram_gib", "gpus": "gpu"}
_COLUMN_ENDS = ("hours", "peak", "hours_used", "peak_used")


class UsageHandler(LabsAPIHandler):
    async def get(self, lab: str | None = None) -> None:
        query = {key: self.get_query_argument(key, None) for key in ("by", "days")}
        report = await self.use(Reports).report(self.caller, lab, query)
        if self.get_query_argument("format", None) == "csv":
            self.set_header(
                "Content-Disposition", f'attachment; filename="usage-by-{report.by}.csv"'
            )
            self.answer_text(as_csv(report), "text/csv")
            return
        days = [
            {"date": (report.start + timedelta(number)).date().isoformat(), **hours}
            for number, hours in enumerate(report.daily)
        ]
        self.answer(
            {
                "by": report.by,
                "items": list(_rows(report)),
                "days": days,
                "waits": report.waits,
                "refused": report.refused,
            }
        )


def as_csv(report: Report) -> str:
    # Without the mark, Excel reads names in its local code page.
    written = io.StringIO("\ufeff")
    written.seek(1)
    columns = [
        *report.columns,
        *(f"{stem}_{end}" for stem in _COLUMN_STEMS.values() for end in _COLUMN_ENDS),
    ]
    # All quoted, so that a semicolon starts no cell where that is the separator.
    writer = csv.DictWriter(written, columns, quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(
        {column: _inert(cell) for column, cell in row.items()} for row in _rows(report)
    )
    return written.getvalue()


def _rows(report: Report) -> Iterator[dict[str, Any]]:
    for key, sums in report.totals.items():
        row: dict[str, Any] = dict(zip(report.columns, key, strict=True))
        for measure, stem in _COLUMN_STEMS.items():
            for end, figure in zip(_COLUMN_ENDS, astuple(sums[measure]), strict=True):
                row[f"{stem}_{end}"] = None if figure is None else round(figure, 6)
        yield row


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    # Some spreadsheets split at a semicolon even inside quotes.
    parts = cell.split(";")
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(_FORMULA_STARTS) else part for part in parts
    )
