"""Notices and events as JSON."""

from typing import Any, Literal

from typing_extensions import TypedDict

from labspawner.core.base.text import Language, _, written
from labspawner.core.model.activity import describe
from labspawner.core.model.events import Event
from labspawner.history.notices import Notice


class NoticeAnswerModel(TypedDict):
    answer: Literal["release", "decline"]
    label: str


class NoticeModel(TypedDict):
    """A message to the caller, with the answers that they can give."""

    id: str
    time: str
    lab: str
    message: str
    answers: list[NoticeAnswerModel]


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


def notice_model(notice: Notice, language: Language) -> NoticeModel:
    answers: list[NoticeAnswerModel] = []
    if notice.notebook is not None:
        answers.append({"answer": "release", "label": language.say(_("Stop it now"))})
    if notice.asker:
        answers.append({"answer": "decline", "label": language.say(_("Not now"))})
    return {
        "id": notice.id,
        "time": written(notice.time),
        "lab": notice.lab,
        "message": language.say(notice.text),
        "answers": answers,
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
