"""The JSON of the REST routes. Fields may be added here, and never changed or removed."""

from datetime import datetime
from typing import Any

from labspawner.cluster.objects.labs import member_list
from labspawner.core.admission.lab_terms import limit_as
from labspawner.core.admission.sizing import too_small_for_a_card
from labspawner.core.admission.storage import ONE_NODE_WARNING, kept_until
from labspawner.core.base.refusals import Fix, Holder, Kind, Objection, Problem, Reason, Refusal
from labspawner.core.base.resources import NOTHING, Resource
from labspawner.core.base.text import Language, _, written
from labspawner.core.ledger.capacity import Capacity, NodeUse, Share
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.activity import describe
from labspawner.core.model.events import Event
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK, Access, Volume, Workload
from labspawner.core.model.labs import Lab, Person
from labspawner.core.model.leases import announced_end
from labspawner.core.model.usage import Usage
from labspawner.core.model.wording import explain, explain_reason
from labspawner.history.notices import Notice
from labspawner.operations.admin.abandoned import Unused
from labspawner.operations.queue.manager import Standing
from labspawner.operations.storage.volumes import Listed
from labspawner.operations.workloads.jobs import SeenJob
from labspawner.operations.workloads.notebook_list import Seen
from labspawner.operations.workloads.release_requests import offers

Model = dict[str, Any]


def lab(
    each: Lab, snapshot: Snapshot, caller: Person, latest: Problem | None, language: Language
) -> Model:
    warning = too_small_for_a_card(snapshot, each.budget)
    return {
        "name": each.name,
        "tenant": each.tenant,
        "size": each.size,
        "namespace": each.namespace,
        "state": each.state,
        "budget": each.budget.public(),
        "used": snapshot.used(each).public(),
        "members": member_list(each.members),
        "role": each.role_of(caller),
        "suspended": each.suspension is not None,
        "defaults": each.defaults,
        "member_limit": limit_as(each.member_limit, Resource.public),
        "ends": _time(each.ends),
        "boost": each.boost
        and {
            "until": _time(each.boost.until),
            "resources": each.boost.budget.public(),
            "priority": each.boost.priority,
        },
        "problem": problem(latest, language),
        "warning": warning and language.say(warning),
    }


def notebook(seen: Seen, language: Language) -> Model:
    each, found = seen.notebook, problem(seen.notebook.problem, language)
    return {
        "user": each.user,
        "name": each.name or DEFAULT_NOTEBOOK,
        "state": each.state,
        "url": each.url,
        "shared": each.shared,
        "orphan": each.is_orphan,
        "options": each.options,
        "progress": each.progress and language.say(each.progress),
        "reserved": (seen.workload.demand if seen.workload else NOTHING).public(),
        "usage": _usage(seen.usage),
        "waiting": _standing(seen.standing, language),
        "stops_at": _time(announced_end(seen.workload)) if seen.workload else None,
        "problem": found and {**found, "fixes": [_fix(fix, language) for fix in seen.fixes]},
    }


def job(seen: SeenJob, language: Language) -> Model:
    each, outcome = seen.job, seen.job.outcome
    return {
        "name": each.name,
        "user": each.user,
        "state": seen.state,
        **each.spec.to_json(),
        "options": each.options,
        "submitted": _time(each.since),
        "ended": _time(outcome.time) if outcome else None,
        "requeues": each.requeues,
        "waiting": _standing(seen.standing, language),
        "exit_code": outcome and outcome.exit_code,
        "problem": problem(outcome.problem, language) if outcome else None,
    }


def notice(each: Notice, language: Language) -> Model:
    answers = {"release": _("Stop it now")} if each.notebook is not None else {}
    answers |= {"decline": _("Not now")} if each.asker else {}
    return {
        "id": each.id,
        "time": _time(each.time),
        "lab": each.lab,
        "message": language.say(each.text),
        "answers": [
            {"answer": answer, "label": language.say(label)} for answer, label in answers.items()
        ],
    }


def _standing(each: Standing | None, language: Language) -> Model | None:
    if each is None:
        return None
    return {
        "place": each.place,
        "reason": language.say(each.reason),
        "since": _time(each.since),
        "latest_start": _time(each.latest_start),
    }


def _usage(each: Usage) -> Model:
    amounts = {
        resource: each.of(resource) for resource in Resource if resource is not Resource.DISK
    }
    return {
        **{
            key.value: None if amount is None else key.public(amount)
            for key, amount in amounts.items()
        },
        "gpu_percent": each.gpu_percent,
        "gpu_idle_since": _time(each.idle_since),
    }


def volume(listed: Listed, language: Language) -> Model:
    each = listed.volume
    model = {
        "name": each.name,
        "size": Resource.DISK.public(each.size),
        "kind": each.kind,
        "storage_class": each.storage_class,
        "access_mode": each.access,
        "deleting": each.deleting,
        "mounted_by": [_workload(workload) for workload in listed.mounted_by],
    }
    if each.kind is Kind.DATA:
        warning = None if each.access is Access.MANY_NODES else language.say(ONE_NODE_WARNING)
        return {**model, "read_only": each.locked, "warning": warning}
    return {
        **model,
        "label": each.label,
        "user": each.user,
        "notebook": each.notebook or DEFAULT_NOTEBOOK,
        "kept": listed.kept,
        "kept_until": _time(listed.kept_until),
        "copy": listed.copy
        and {
            "state": listed.copy.state,
            "percent": listed.copy.percent,
            "message": language.say(listed.copy.text),
        },
    }


def own_workspace(of: Lab, each: Volume, snapshot: Snapshot) -> Model:
    return {
        "lab": of.name,
        "name": each.name,
        "label": each.label,
        "size": Resource.DISK.public(each.size),
        "kept_until": _time(kept_until(snapshot, each)),
    }


def unused(each: Unused) -> Model:
    return {
        "lab": each.lab.name,
        "volume": each.key[1],
        "people": [each.volume.user] if each.volume and each.volume.user else each.lab.owners,
        "size": Resource.DISK.public(each.size),
        "last_used": each.last_used.date().isoformat(),
    }


def event(each: Event, language: Language) -> Model:
    return {
        "time": _time(each.time),
        "action": each.action,
        "actor": each.actor,
        "lab": each.lab,
        "message": language.say(describe(each)),
        "details": {key: value for key, value in each.details.items() if key != "problem"},
    }


def capacity(whole: Capacity, offset: int, limit: int) -> Model:
    """`offset` and `limit` page the nodes."""
    used, total = whole.totals
    return {
        "used": used.public(),
        "total": total.public(),
        "tenants": [
            {
                "name": tenant.name,
                "labs": tenant.labs,
                "used": tenant.used.public(),
                "limit": {key.value: key.public(amount) for key, amount in tenant.limit.items()},
            }
            for tenant in whole.tenants
        ],
        "nodes": [node(whole.node(name)) for name in whole.node_names[offset : offset + limit]],
    }


def node(use: NodeUse) -> Model:
    def holders(shares: list[Share]) -> list[Model]:
        return [
            {"lab": each.lab, **_workload(each.workload), **each.amounts.public()}
            for each in shares
        ]

    return {
        "name": use.node.name,
        "available": use.node.available,
        "cordoned": use.node.cordoned,
        "maintenance": use.node.maintenance
        and {
            "deadline": _time(use.node.maintenance.deadline),
            "reason": use.node.maintenance.reason,
        },
        "empty": use.is_empty,
        "cpu": Resource.CPU.public(use.node.cpu),
        "memory": Resource.MEMORY.public(use.node.memory),
        "holders": holders(use.shares),
        "cards": [
            {
                "model": card.kind.model,
                "provider": card.kind.provider,
                "vram": Resource.VRAM.public(card.vram),
                "healthy": card.healthy,
                "holders": holders(shares),
            }
            for card, shares in use.cards
        ],
    }


def _workload(each: Workload) -> Model:
    return {"kind": each.kind, "user": each.user, "name": each.name or DEFAULT_NOTEBOOK}


def _time(time: datetime | None) -> str | None:
    return written(time) if time else None


def problem(each: Problem | None, language: Language) -> Model | None:
    if each is None:
        return None
    return {"code": each.code, "message": language.say(each.text), "details": each.details}


def refusal(each: Refusal, language: Language) -> Model:
    return {
        "message": language.say(explain(each)),
        "reasons": [_reason(reason, each, language) for reason in each.reasons],
        "fixes": [_fix(fix, language) for fix in each.fixes],
        "offers": [{"kind": kind, "label": language.say(label)} for kind, label in offers(each)],
    }


def _fix(fix: Fix, language: Language) -> Model:
    return {"label": language.say(fix.label), "kind": fix.kind, "options": fix.options}


def _reason(reason: Reason, of: Refusal, language: Language) -> Model:
    model = {
        "code": reason.code,
        "retryable": reason.retryable,
        "message": language.say(explain_reason(reason, of.subject, of.asker)),
    }
    if isinstance(reason, Objection):
        holders = [_holder(holder, Resource.DISK) for holder in reason.holders]
        return {**model, "field": reason.field, "holders": holders}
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
