"""The parts of a check's answer that are for our own forms, and a job's verdict."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NotRequired

from typing_extensions import TypedDict

from labspawner.core.admission.gpu_offers import model_offers
from labspawner.core.base.refusals import Code, Refusal, Shortage
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Language, Text, _, moment, sentences
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.jobs import Job
from labspawner.core.model.labs import Lab
from labspawner.core.model.request import Plan, Request
from labspawner.core.model.wording import explain_reason
from labspawner.hub.web.api.responses.verdicts import VerdictModel
from labspawner.hub.web.form_data import spelled_out
from labspawner.hub.web.hardware_cards import CardKind, CardState, hardware_cards


class HardwareCardModel(TypedDict):
    kind: CardKind
    model: str | None
    vram: str | None
    divisible: bool
    title: str
    detail: str
    room: str
    state: CardState


class MeterModel(TypedDict):
    """How much of the lab's budget is used, and how much more is asked. It may be `short`."""

    resource: Resource
    used_percent: float
    asked_percent: float
    short: bool
    reading: str


class DrawingModel(TypedDict):
    """What the hub's own forms draw, in the caller's language."""

    placeholders: dict[str, str]
    meters: list[MeterModel]
    hardware: list[HardwareCardModel]


class CheckModel(VerdictModel):
    """Whether a launch fits, and what a form for it shows.

    One that fits has `asked` and `cards`, and one that does not has `offers`. A job's has `waits`:
    true if it does not fit now, but would be accepted and wait.
    """

    form: DrawingModel
    waits: NotRequired[bool]


def drawing_model(
    snapshot: Snapshot,
    lab: Lab,
    request: Request,
    decided: Plan | Refusal,
    defaults: Mapping[str, str | int | None],
    language: Language,
) -> DrawingModel:
    given = {key: str(value) for key, value in defaults.items() if value is not None}
    cards = hardware_cards(snapshot, lab, request, model_offers(snapshot, request.template))
    return {
        "placeholders": spelled_out(given),
        "meters": list(_meters(snapshot, lab, decided, language)),
        "hardware": [
            {
                "kind": card.kind,
                "model": card.model,
                "vram": Resource.VRAM.typed(card.vram) if card.vram else None,
                "divisible": card.divisible,
                "title": language.say(card.title),
                "detail": language.say(card.detail),
                "room": language.say(card.room),
                "state": card.state,
            }
            for card in cards
        ],
    }


def _meters(
    snapshot: Snapshot, lab: Lab, decided: Plan | Refusal, language: Language
) -> Iterator[MeterModel]:
    """A refusal knows the amounts only of what is lacking."""
    used = snapshot.used(lab)
    reasons = decided.reasons if isinstance(decided, Refusal) else ()
    lacking = {
        each.resource: each.asked
        for each in reasons
        if isinstance(each, Shortage) and each.code in (Code.LAB_FULL, Code.LAB_TOO_SMALL)
    }
    for resource in Resource:
        if not (budget := lab.budget[resource]):
            continue
        asked = decided.demand[resource] if isinstance(decided, Plan) else lacking.get(resource, 0)
        free = max(budget - used[resource], 0)
        reading = _(
            "{free} of {cap} free",
            free=resource.public(free) if resource is Resource.CPU else resource.in_words(free),
            cap=resource.in_words(budget),
        )
        yield {
            "resource": resource,
            "used_percent": round(100 * (budget - free) / budget, 1),
            "asked_percent": round(100 * min(asked, free) / budget, 1),
            "short": resource in lacking,
            "reading": language.say(reading),
        }


def job_message(
    job: Job, request: Request, decided: Plan | Refusal, account: str, language: Language
) -> str:
    """The verdict on a job that fits, after its `account`, or that waits, which is no fault."""
    timing = list(_timing(job))
    if isinstance(decided, Plan):
        at_site = decided.has_site_home or request.template.layout.has_other_home
        if decided.workspace is None and not at_site:
            timing.insert(0, _("It gets no workspace."))
        return " ".join([account, *map(language.say, timing)])
    reasons = [explain_reason(each, decided.subject, decided.asker) for each in decided.reasons]
    waiting = _("It will wait, and start by itself when it fits.")
    return language.say(sentences([waiting, *reasons, *timing]))


def _timing(job: Job) -> Iterator[Text]:
    if job.spec.after:
        yield _("It starts only after job {name} succeeds.", name=job.spec.after)
    if job.spec.not_before and (time := datetime.fromisoformat(job.spec.not_before)) > job.since:
        yield _("It starts no earlier than {time}.", time=moment(time))
