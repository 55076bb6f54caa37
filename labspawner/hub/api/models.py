"""The JSON of the REST routes. Fields may be added here, and never changed or removed."""

from typing import Any

from labspawner.cluster.lab_objects import member_list
from labspawner.core.holdings import DEFAULT_NOTEBOOK
from labspawner.core.labs import Lab, Person
from labspawner.core.refusals import Holder, Objection, Problem, Reason, Refusal
from labspawner.core.resources import Resource
from labspawner.core.snapshot import Snapshot
from labspawner.core.text import Language
from labspawner.core.wording import explain, explain_reason
from labspawner.operations.servers import Notebook

Model = dict[str, Any]


def lab(each: Lab, snapshot: Snapshot, caller: Person, language: Language) -> Model:
    return {
        "name": each.name,
        "tenant": each.tenant,
        "size": each.size,
        "namespace": each.namespace,
        "state": each.state,
        "budget": each.budget.public(),
        "used": snapshot.used(each).public(),
        "members": member_list(each.users, each.groups),
        "role": each.role_of(caller),
        "problem": problem(each.problem, language),
    }


def notebook(each: Notebook, language: Language) -> Model:
    return {
        "user": each.user,
        "name": each.name or DEFAULT_NOTEBOOK,
        "state": each.state,
        "url": each.url,
        "problem": problem(each.problem, language),
    }


def problem(each: Problem | None, language: Language) -> Model | None:
    if each is None:
        return None
    return {"code": each.code, "message": language.say(each.text), "details": each.details}


def refusal(each: Refusal, language: Language) -> Model:
    return {
        "message": language.say(explain(each)),
        "reasons": [_reason(reason, each, language) for reason in each.reasons],
        "fixes": [{"label": language.say(fix.label), "options": fix.options} for fix in each.fixes],
    }


def _reason(reason: Reason, of: Refusal, language: Language) -> Model:
    model = {
        "code": reason.code,
        "retryable": reason.code.retryable,
        "message": language.say(explain_reason(reason, of.subject, of.asker)),
    }
    if isinstance(reason, Objection):
        return {**model, "field": reason.field}
    public = reason.resource.public
    return {
        **model,
        "resource": reason.resource,
        "asked": public(reason.asked),
        "free": public(reason.free),
        "limit": public(reason.limit),
        "holders": [_holder(holder, reason.resource) for holder in reason.holders],
    }


def _holder(holder: Holder, resource: Resource) -> Model:
    model = {"user": holder.user, "name": holder.name, "amount": resource.public(holder.amount)}
    return {**model, "kind": holder.kind}
