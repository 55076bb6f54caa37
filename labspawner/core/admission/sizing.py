"""Whether a lab may be created at a size, or changed to one."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from labspawner.core.admission.checks.tenant import tenant_shortages
from labspawner.core.base.amounts import SMALLEST_SIZE
from labspawner.core.base.fields import Budget, Fields, Name, ShortText
from labspawner.core.base.refusals import (
    Code,
    Fix,
    FixKind,
    Kind,
    Objection,
    Refusal,
    Shortage,
    invalid,
    refuse,
)
from labspawner.core.base.resources import MIB, NOTHING, Resource, Resources
from labspawner.core.base.text import Text, _, all_of, ngettext, one_of, quoted
from labspawner.core.ledger.holders import lab_holders, node_holders
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.hardware import ANYWHERE
from labspawner.core.model.labs import Lab, LabState, Person, Role
from labspawner.core.model.policy import Tenant

MOST_LABS = 5000


class Sizing(Fields):
    size: ShortText | None = None
    resources: Budget | None = None
    anyway: bool = False


class NewLab(Sizing):
    name: Name
    tenant: ShortText | None = None
    owner: ShortText | None = None


@dataclass(frozen=True)
class Grant:
    """A budget that may be given. `size` is None for custom resources."""

    size: str | None
    budget: Resources

    def to_json(self) -> dict[str, Any]:
        return {"size": self.size} if self.size else {"resources": self.budget.public()}


def offered_sizes(snapshot: Snapshot, person: Person, tenant: Tenant) -> dict[str, Resources]:
    has_gpus = snapshot.has_gpus
    return {
        name: budget if has_gpus else replace(budget, vram=0)
        for name, budget in snapshot.policy.sizes.items()
        if person.admin or tenant.sizes is None or name in tenant.sizes
    }


def labs_owned(snapshot: Snapshot, person: Person, tenant: Tenant) -> list[Lab]:
    return [
        lab
        for lab in snapshot.labs.of_member(person)
        if lab.tenant == tenant.name
        and lab.grants(person, Role.OWNER)
        and lab.state is not LabState.DELETING
    ]


def refuse_if_too_many_labs(snapshot: Snapshot, person: Person, tenant: Tenant) -> None:
    if len(snapshot.labs) >= MOST_LABS:
        text = _("A hub can have {most} labs. Ask an administrator to delete some.", most=MOST_LABS)
        raise refuse(Code.OVER_LIMIT, text)
    if len(labs_owned(snapshot, person, tenant)) >= tenant.labs_per_person and not person.admin:
        text = ngettext(
            "You can own {count} lab in tenant {tenant}. Delete it or hand it over first.",
            "You can own {count} labs in tenant {tenant}. Delete one or hand it over first.",
            tenant.labs_per_person,
            tenant=tenant.name,
        )
        raise refuse(Code.OVER_LIMIT, text)


def usual_size(snapshot: Snapshot, sizes: Collection[str]) -> str:
    default = snapshot.policy.default_size
    return default if default in sizes else next(iter(sizes), default)


def choose_tenant(snapshot: Snapshot, person: Person, chosen: str | None) -> Tenant:
    tenants = {tenant.name: tenant for tenant in snapshot.policy.tenants_of(person)}
    if not tenants:
        raise refuse(
            Code.NOT_ALLOWED,
            _(
                "You cannot create labs on this hub. Ask an owner to add you to theirs, "
                "or ask an administrator."
            ),
        )
    if chosen is None:
        if len(tenants) > 1:
            raise invalid("tenant", _("Choose {choices}.", choices=one_of(tenants)))
        return next(iter(tenants.values()))
    if chosen not in tenants:
        raise refuse(
            Code.NOT_ALLOWED,
            _(
                "You cannot create labs in a tenant named {tenant}. Choose {choices}.",
                tenant=quoted(chosen),
                choices=one_of(tenants),
            ),
        )
    return tenants[chosen]


def without_boost(asked: Sizing, lab: Lab) -> Sizing:
    """A resize in which each amount that only repeats the boost's is the lab's own again.

    Forms, commands and programs read the budget in force, change a part, and send it all back.
    """
    if asked.resources is None:
        return asked
    given = asked.resources.resources()
    kept = {
        each.value: lab.own_budget[each] for each in Resource if given[each] == lab.budget[each]
    }
    return asked.model_copy(update={"resources": asked.resources.model_copy(update=kept)})


def grant_budget(
    snapshot: Snapshot, person: Person, tenant: Tenant, asked: Sizing, lab: Lab | None = None
) -> Grant:
    """The budget for a new lab, or a new budget for `lab`. Raises a refusal with its fixes."""
    if tenant.name not in snapshot.policy.tenants and not person.admin:
        text = _(
            "Tenant {name} no longer exists, so only an administrator can resize this lab.",
            name=tenant.name,
        )
        raise refuse(Code.NOT_ALLOWED, text)
    sizes = offered_sizes(snapshot, person, tenant)
    may_customise = person.admin or tenant.custom_resources
    grant = _as_asked(snapshot, asked, sizes, may_customise)
    reasons = list(_shortages(snapshot, person, tenant, grant.budget, lab))
    only_for_now = all(reason.retryable for reason in reasons)
    may_insist = only_for_now and snapshot.policy.allow_anyway
    if not reasons or (asked.anyway and may_insist):
        return grant
    fixes = [
        _as_fix(asked, other)
        for other in _other_grants(snapshot, sizes, grant, reasons, lab)
        if (other.size or may_customise) and can_supply(snapshot, person, tenant, other.budget, lab)
    ]
    if may_insist:
        if lab is None:
            label, advice = _("Create it anyway"), _("create it anyway")
        else:
            label, advice = _("Resize it anyway"), _("resize it anyway")
        fixes.append(Fix(label, advice, {**_resent(asked, grant), "anyway": True}, FixKind.ANYWAY))
    raise Refusal(reasons, fixes, subject=Kind.LAB, asker=person.name)


def _other_grants(
    snapshot: Snapshot,
    sizes: dict[str, Resources],
    refused: Grant,
    reasons: list[Shortage],
    lab: Lab | None,
) -> list[Grant]:
    """What to try in its place. For a resize, only what goes the way that was asked."""
    grants = [Grant(name, budget) for name, budget in sizes.items()]
    if lab is None:
        return grants
    own, wanted = lab.own_budget, refused.budget
    in_use = {each.resource for each in reasons if each.code is Code.BELOW_USAGE}
    if not in_use:
        return [each for each in grants if _larger(each.budget, own) & _larger(wanted, own)]
    used = snapshot.used(lab)
    least = Resources(*(_typable(each, used[each]) if each in in_use else 0 for each in Resource))
    smallest = wanted.at_least(least.at_most(lab.budget))
    if smallest not in sizes.values():
        grants.append(Grant(None, smallest))
    return [
        each
        for each in grants
        if _larger(own, each.budget) & _larger(own, wanted)
        and not _larger(each.budget, own.at_least(wanted))
    ]


def _larger(budget: Resources, than: Resources) -> set[Resource]:
    return {each for each in Resource if budget[each] > than[each]}


def _typable(resource: Resource, amount: int) -> int:
    """The amount, rounded up to one that a request can name."""
    return amount if resource is Resource.CPU else max(-(-amount // MIB) * MIB, SMALLEST_SIZE)


def _as_fix(asked: Sizing, grant: Grant) -> Fix:
    if size := grant.size:
        label, advice = _("Choose size {size}", size=size), _("choose size {size}", size=size)
    else:
        budget = grant.budget
        amounts = all_of(each.named(budget[each]) for each in Resource if budget[each])
        label = _("Shrink to {amounts}", amounts=amounts)
        advice = _("shrink only as far as what is in use")
    return Fix(label, advice, _resent(asked, grant), FixKind.OTHER_SIZE)


def can_supply(
    snapshot: Snapshot, person: Person, tenant: Tenant, budget: Resources, lab: Lab | None
) -> bool:
    return not any(_shortages(snapshot, person, tenant, budget, lab))


def too_small_for_a_card(snapshot: Snapshot, budget: Resources) -> Text | None:
    kinds = snapshot.card_kinds
    if not kinds or any(kind.divisible for kind in kinds):
        return None
    smallest = min(kind.vram for kind in kinds)
    if not 0 < budget.vram < smallest:
        return None
    return _(
        "This size is too small for any GPU here: they cannot be divided, and the smallest "
        "is {size}.",
        size=Resource.VRAM.in_words(smallest),
    )


def _as_asked(
    snapshot: Snapshot, asked: Sizing, sizes: dict[str, Resources], may_customise: bool
) -> Grant:
    if asked.resources is not None:
        if asked.size is not None:
            raise invalid("size", _("Give a size or resources, not both."))
        if not may_customise:
            text = _(
                "Labs of this tenant come in fixed sizes. Choose {choices}.", choices=one_of(sizes)
            )
            raise Refusal([Objection(Code.NOT_ALLOWED, text, "resources")])
        return Grant(None, asked.resources.resources())
    size = asked.size or usual_size(snapshot, sizes)
    if size in snapshot.policy.sizes and size not in sizes:
        text = _(
            "Labs of this tenant cannot have size {size}. Choose {choices}.",
            size=size,
            choices=one_of(sizes),
        )
        raise Refusal([Objection(Code.NOT_ALLOWED, text, "size")])
    if size not in sizes:
        text = _(
            "There is no size {size}. Choose {choices}.", size=quoted(size), choices=one_of(sizes)
        )
        raise invalid("size", text)
    return Grant(size, sizes[size])


def _shortages(
    snapshot: Snapshot, person: Person, tenant: Tenant, budget: Resources, lab: Lab | None
) -> Iterator[Shortage]:
    current, used = (lab.budget, snapshot.used(lab)) if lab else (NOTHING, NOTHING)
    for resource in Resource:
        if lab and lab.boosted(budget)[resource] < min(used[resource], current[resource]):
            holders = lab_holders(snapshot, lab, resource)
            free, limit = snapshot.free(lab)[resource], current[resource]
            too_much = used[resource] - lab.boosted(budget)[resource]
            yield Shortage(
                Code.BELOW_USAGE,
                resource,
                budget[resource],
                free,
                limit,
                of=lab.name,
                holders=holders,
                note=_("It has to free {amount} first.", amount=resource.in_words(too_much)),
            )
    # Only what grows has to be supplied, and what the lab uses is supplied already.
    own = lab.own_budget if lab else NOTHING
    grown = Resources(*(budget[each] if budget[each] > own[each] else 0 for each in Resource))
    for shortage in tenant_shortages(snapshot, tenant.name, grown, person):
        free = shortage.free + used[shortage.resource]
        if shortage.asked > min(free, shortage.limit):
            yield replace(shortage, free=min(free, shortage.limit))
    if grown.vram and not snapshot.ledger.fleet.grows_gpus:
        ledger = snapshot.ledger
        free = (
            used.vram + ledger.node_usage.free_cards(None, replace(ANYWHERE, preempts=False)).vram
        )
        if grown.vram > free:
            total = sum(kind.vram * number for kind, number in ledger.fleet.cards.items())
            holders = node_holders(snapshot, ledger.nodes, Resource.VRAM, person)
            yield Shortage(
                Code.CLUSTER_FULL, Resource.VRAM, grown.vram, free, total, of="", holders=holders
            )


def _resent(asked: Sizing, grant: Grant) -> dict[str, Any]:
    body = asked.model_dump(exclude_none=True, exclude=set(Sizing.model_fields))
    return {**body, **grant.to_json()}
