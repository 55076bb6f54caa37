"""The parts of a check's answer that are for our own forms, and a job's verdict."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NotRequired

from typing_extensions import TypedDict

from labspawner.core.admission.checks.member import used_by_member
from labspawner.core.admission.gpu_offers import model_offers
from labspawner.core.admission.job_advice import Advice
from labspawner.core.base.refusals import Code, Refusal, Shortage
from labspawner.core.base.resources import NOTHING, Resource
from labspawner.core.base.text import Language, Text, Value, _, moment, ngettext, sentences
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.cards import model_key
from labspawner.core.model.job_spec import Condition
from labspawner.core.model.jobs import Job
from labspawner.core.model.labs import Lab, Person
from labspawner.core.model.request import Plan, Request
from labspawner.core.model.wording import explain_reason
from labspawner.core.queue.summaries import summary_of
from labspawner.hub.web.api.responses.verdicts import VerdictModel
from labspawner.hub.web.form_data import spelled_out
from labspawner.hub.web.hardware_cards import CardKind, CardState, hardware_cards

_OF_THE_LAB = (Code.LAB_FULL, Code.LAB_TOO_SMALL, Code.OVER_LIMIT)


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
    """What the hub's own forms draw, in the caller's language.

    `headline` is the few words for a launch that lacks room now.
    """

    headline: str | None
    placeholders: dict[str, str]
    meters: list[MeterModel]
    hardware: list[HardwareCardModel]
    secrets: list[str]


class NamesakeModel(TypedDict):
    """With `new`: a name that would do, and the `lab` of the notebook that has the given one."""

    free_name: str
    lab: str | None


class AdviceModel(TypedDict):
    """What to know before a job runs.

    It `is_tied` if it waits only because its workspace cannot go to another node. From one of the
    `shared_volumes` it could run anywhere.
    """

    warnings: list[str]
    is_tied: bool
    shared_volumes: list[str]


class CheckModel(VerdictModel):
    """Whether a launch fits, and what a form for it shows.

    One that fits has `asked` and `cards`, and one that does not has `offers`. A job's has `waits`:
    true if it does not fit now, but would be accepted and wait.
    """

    form: DrawingModel
    waits: NotRequired[bool]
    advice: NotRequired[AdviceModel]
    namesake: NotRequired[NamesakeModel]


def drawing_model(
    snapshot: Snapshot,
    lab: Lab,
    request: Request,
    decided: Plan | Refusal,
    defaults: Mapping[str, str | int | None],
    viewer: str | None,
    language: Language,
) -> DrawingModel:
    given = {key: str(value) for key, value in defaults.items() if value is not None}
    cards = hardware_cards(snapshot, lab, request, model_offers(snapshot, request.template, lab))
    headline = _headline(snapshot, request, decided)
    return {
        "headline": language.say(headline) if headline else None,
        "placeholders": spelled_out(given),
        "meters": list(_meters(snapshot, lab, request.person, decided, language)),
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
        "secrets": sorted({each.name for each in lab.secrets_for(viewer)}),
    }


def _headline(snapshot: Snapshot, request: Request, decided: Plan | Refusal) -> Text | None:
    if isinstance(decided, Plan) or not decided.retryable:
        return None
    if not (shortages := [each for each in decided.reasons if isinstance(each, Shortage)]):
        return None
    chosen = request.options.gpu_model
    models = {model_key(kind.model) for kind in snapshot.card_kinds}
    if chosen:
        models &= {model_key(chosen)}
    return summary_of(snapshot, shortages, list(models), is_own=True)


def _meters(
    snapshot: Snapshot, lab: Lab, person: Person, decided: Plan | Refusal, language: Language
) -> Iterator[MeterModel]:
    """The lab's budget, or the member's limit where that leaves less.

    A refusal knows the amounts only of what is lacking.
    """
    used, limit = snapshot.used(lab), lab.limit_for(person)
    own = used_by_member(snapshot, lab, person) if limit else NOTHING
    reasons = decided.reasons if isinstance(decided, Refusal) else ()
    lacking = {
        each.resource: each.asked
        for each in reasons
        if isinstance(each, Shortage) and each.code in _OF_THE_LAB
    }
    for resource in Resource:
        if not (budget := lab.budget[resource]):
            continue
        asked = decided.demand[resource] if isinstance(decided, Plan) else lacking.get(resource, 0)
        if (
            isinstance(decided, Plan)
            and not decided.workload.is_budgeted
            and resource is not Resource.DISK
        ):
            asked = 0
        free = max(budget - used[resource], 0)
        words = _("{free} of {cap} free")
        if (most := limit.get(resource)) and most - own[resource] < free:
            budget, free = most, max(most - own[resource], 0)
            words = _("{free} of your {cap} free")
        amounts: dict[str, Value] = {
            "free": resource.public(free) if resource is Resource.CPU else resource.in_words(free),
            "cap": resource.in_words(budget),
        }
        reading = Text(words.message, amounts)
        yield {
            "resource": resource,
            "used_percent": round(100 * (budget - free) / budget, 1),
            "asked_percent": round(100 * min(asked, free) / budget, 1),
            "short": resource in lacking,
            "reading": language.say(reading),
        }


def advice_model(advice: Advice, language: Language) -> AdviceModel:
    return {
        "warnings": list(map(language.say, advice.warnings)),
        "is_tied": advice.is_tied,
        "shared_volumes": [each.name for each in advice.shared_volumes],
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
    if job.tasks:
        count = len(job.tasks.letters)
        yield ngettext("It has {count} task.", "It has {count} tasks, each of that size.", count)
    for parent in job.parents:
        if parent.condition is Condition.SUCCESS:
            yield _("It starts only after job {name} succeeds.", name=parent.name)
    if job.due:
        yield _("Its first run is at {time}.", time=moment(job.due))
    if job.spec.not_before and (time := datetime.fromisoformat(job.spec.not_before)) > job.since:
        yield _("It starts no earlier than {time}.", time=moment(time))
