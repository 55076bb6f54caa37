"""Notices and events as JSON."""

from collections.abc import Mapping
from typing import Any, Literal
from urllib.parse import quote

from typing_extensions import TypedDict

from labspawner.core.base.text import Language, _, moment, written
from labspawner.core.model.activity import describe
from labspawner.core.model.causes import CauseKind
from labspawner.core.model.events import Event
from labspawner.core.model.labs import Lab, LabState, Person, Role
from labspawner.history.notices import Notice
from labspawner.operations.activity.inbox import Shown
from labspawner.operations.activity.merging import Merged


class NoticeAnswerModel(TypedDict):
    answer: Literal["release", "decline"]
    label: str


class ParticularModel(TypedDict):
    """One of the notices that were merged."""

    time: str
    when: str
    message: str
    url: str | None


class NoticeModel(TypedDict):
    """A message to the caller, with the answers that they can give.

    If merged, it stands for `count` like notices. `summary` says them in short, `particulars` has
    the newest 20, and `message` has both. `when` is `time` in words, and `url` the page of what it
    is about.
    """

    id: str
    time: str
    lab: str
    message: str
    answers: list[NoticeAnswerModel]
    needs_answer: bool
    kind: str | None
    when: str
    url: str | None
    job: str | None
    count: int
    summary: str
    particulars: list[ParticularModel]


class NoticesModel(TypedDict):
    """Up to 20 notices, newest first, out of `total`."""

    items: list[NoticeModel]
    total: int


class ToldModel(TypedDict):
    """The users who were asked to release something: now, or a short while ago."""

    told: list[str]
    told_earlier: list[str]
    message: str


class EventModel(TypedDict):
    time: str
    action: str
    actor: str | None
    lab: str
    message: str
    details: dict[str, Any]


def notices_model(
    shown: Shown,
    reader: Person,
    labs: Mapping[str, Lab],
    base_url: str,
    language: Language,
) -> NoticesModel:
    def lab_url(name: str) -> str | None:
        lab = labs.get(name)
        is_open = lab and lab.state is not LabState.DELETING and lab.permits(reader, Role.VIEWER)
        return f"{base_url}labs/{quote(name, safe='')}" if is_open else None

    items = []
    for each in shown.notices:
        item = _notice_model(each, lab_url(each.head.lab), language)
        if each.kind is CauseKind.REMOVED:
            # Where a former member finds their files.
            item["url"] = f"{base_url}labs"
        items.append(item)
    return {"items": items, "total": shown.total}


def _notice_model(merged: Merged, lab_url: str | None, language: Language) -> NoticeModel:
    if lab_url and merged.kind in (CauseKind.BOOKING, CauseKind.BOOKING_RETURNED):
        lab_url += "?tab=bookings"

    def url_of(each: Notice) -> str | None:
        return f"{lab_url}/jobs/{quote(each.job, safe='')}" if lab_url and each.job else lab_url

    notice = merged.head
    is_about_one = merged.count == 1 or notice.asker is not None
    answers: list[NoticeAnswerModel] = []
    if notice.notebook is not None:
        answers.append({"answer": "release", "label": language.say(_("Stop it now"))})
    if notice.asker:
        answers.append({"answer": "decline", "label": language.say(_("Not now"))})
    return {
        "id": notice.id,
        "time": written(notice.time),
        "lab": notice.lab,
        "message": language.say(merged.whole),
        "answers": answers,
        "needs_answer": bool(notice.asker),
        "kind": merged.kind,
        "when": language.say(moment(notice.time)),
        "url": url_of(notice) if is_about_one else lab_url,
        "job": notice.job if is_about_one else None,
        "count": merged.count,
        "summary": language.say(merged.summary),
        "particulars": [
            {
                "time": written(each.time),
                "when": language.say(moment(each.time)),
                "message": language.say(text),
                "url": url_of(each),
            }
            for each, text in merged.particulars()
        ],
    }


def event_model(event: Event, language: Language) -> EventModel:
    return {
        "time": written(event.time),
        "action": event.action,
        "actor": event.actor,
        "lab": event.lab,
        "message": language.say(describe(event)),
        "details": {key: value for key, value in event.details.items() if key != "problem"},
    }
