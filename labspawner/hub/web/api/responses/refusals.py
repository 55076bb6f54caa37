"""Refusals, problems and their fixes as JSON."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, cast

from typing_extensions import TypedDict

from labspawner.core.base.refusals import (
    Code,
    Fix,
    FixKind,
    Holder,
    Objection,
    Problem,
    Reason,
    Refusal,
)
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Language
from labspawner.core.model.field_labels import labelled, without_key
from labspawner.core.model.wording import explain, explain_reason
from labspawner.hub.web.api.responses.common import HolderModel
from labspawner.operations.workloads.release_requests import offers

OfferKind = Literal["wait", "ask", "spare"]


class FixModel(TypedDict):
    """A request that would work. Its `options` are a whole body."""

    label: str
    kind: FixKind
    options: Mapping[str, Any]


class OfferModel(TypedDict):
    """What the caller can do besides asking for something else."""

    kind: OfferKind
    label: str


class ReasonModel(TypedDict):
    """One cause of a refusal. A shortage has a `resource` and amounts, and any other a `field`.

    `message` starts with the field's key. For people, `problem` is the same to show at that
    field, and `labelled` to show elsewhere.
    """

    code: Code
    retryable: bool
    message: str
    field: NotRequired[str | None]
    problem: NotRequired[str]
    labelled: NotRequired[str]
    resource: NotRequired[Resource]
    asked: NotRequired[float]
    free: NotRequired[float]
    limit: NotRequired[float]
    holders: list[HolderModel]


class ExplanationModel(TypedDict):
    message: str
    reasons: list[ReasonModel]
    fixes: list[FixModel]
    offers: list[OfferModel]


class RefusalModel(ExplanationModel):
    status: int


class ProblemModel(TypedDict):
    """What went wrong, with Kubernetes' own text as `details`. Only a notebook's has `fixes`."""

    code: str
    message: str
    details: str
    fixes: NotRequired[list[FixModel]]


def refusal_model(refusal: Refusal, language: Language) -> RefusalModel:
    return {"status": refusal.code.status, **explanation_model(refusal, language)}


def explanation_model(refusal: Refusal, language: Language) -> ExplanationModel:
    return {
        "message": language.say(explain(refusal)),
        "reasons": [_reason_model(reason, refusal, language) for reason in refusal.reasons],
        "fixes": [fix_model(fix, language) for fix in refusal.fixes],
        "offers": [
            {"kind": cast(OfferKind, kind), "label": language.say(label)}
            for kind, label in offers(refusal)
        ],
    }


def problem_model(problem: Problem | None, language: Language) -> ProblemModel | None:
    if problem is None:
        return None
    return {"code": problem.code, "message": language.say(problem.text), "details": problem.details}


def fix_model(fix: Fix, language: Language) -> FixModel:
    return {"label": language.say(fix.label), "kind": fix.kind, "options": fix.options}


def _reason_model(reason: Reason, refusal: Refusal, language: Language) -> ReasonModel:
    message = language.say(explain_reason(reason, refusal.subject, refusal.asker))
    if isinstance(reason, Objection):
        return {
            "code": reason.code,
            "retryable": reason.retryable,
            "message": message,
            "field": reason.field,
            "problem": language.say(without_key(reason.text)),
            "labelled": language.say(labelled(reason.text)),
            "holders": [_holder_model(holder, Resource.DISK) for holder in reason.holders],
        }
    resource = reason.resource
    return {
        "code": reason.code,
        "retryable": reason.retryable,
        "message": message,
        "resource": resource,
        "asked": resource.public(reason.asked),
        "free": resource.public(reason.free),
        "limit": resource.public(reason.limit),
        "holders": [_holder_model(holder, resource) for holder in reason.holders],
    }


def _holder_model(holder: Holder, resource: Resource) -> HolderModel:
    return {
        "user": holder.user,
        "name": holder.name,
        "amount": resource.public(holder.amount),
        "kind": holder.kind,
    }
