"""What a roster changed, or would change, as JSON."""

from typing_extensions import TypedDict

from labspawner.core.base.text import Language
from labspawner.core.model.labs import Role
from labspawner.operations.labs.roster_report import RosterReport, digest_of


class ChangeModel(TypedDict):
    """One that `takes_away` removes someone, or demotes an owner."""

    lab: str
    action: str
    message: str
    takes_away: bool


class ColumnModel(TypedDict):
    """A way to read the user names. A request's `column` asks for it."""

    column: str
    label: str


class SkippedRowModel(TypedDict):
    row: int
    cells: list[str]


class AppliedModel(TypedDict):
    """The changes that a roster made, or would make, and how its file was read.

    `unknown` are the names that match no user, and `roles` what a course's own roles stand for.
    `notes` say all that in sentences.
    """

    applied: bool
    changes: list[ChangeModel]
    message: str
    digest: str
    column: str | None
    columns: list[ColumnModel]
    skipped: list[SkippedRowModel]
    roles: dict[str, Role]
    unchanged: list[str]
    unknown: list[str]
    notes: list[str]


def applied_model(report: RosterReport, language: Language) -> AppliedModel:
    reading, say = report.reading, language.say
    return {
        "applied": report.is_applied,
        "changes": [
            {
                "lab": each.lab,
                "action": each.action,
                "message": say(each.text),
                "takes_away": each.takes_away,
            }
            for each in report.changes
        ],
        "message": say(report.summary),
        "digest": digest_of(report.changes),
        "column": reading.chosen.column if reading.chosen else None,
        "columns": [{"column": each.column, "label": say(each.label)} for each in reading.choices],
        "skipped": [{"row": number, "cells": cells} for number, cells in reading.skipped],
        "roles": reading.roles,
        "unchanged": report.unchanged,
        "unknown": report.unknown_users,
        "notes": list(map(say, report.notes())),
    }
