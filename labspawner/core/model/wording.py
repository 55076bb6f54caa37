"""A refusal in sentences: each limit, who holds it, then what would work."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from labspawner.core.base.refusals import (
    Code,
    FixKind,
    Holder,
    Kind,
    Objection,
    Problem,
    Promised,
    Reason,
    Refusal,
    Shortage,
)
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, Value, _, all_of, ngettext, one_of, sentences
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK, Asker

_MOST_HOLDERS_NAMED = 3


def explain(refusal: Refusal) -> Text:
    parts = [explain_reason(reason, refusal.subject, refusal.asker) for reason in refusal.reasons]
    if remedies := list(_remedies(refusal)):
        parts.append(_("You can {remedies}.", remedies=one_of(remedies)))
    return sentences(parts)


def explain_reason(reason: Reason, subject: Kind, asker: str | None) -> Text:
    if isinstance(reason, Objection):
        return reason.text
    if reason.is_outage and reason.note:
        return reason.note
    limit = _limit(reason, _subject(subject))
    if reason.note:
        limit = sentences([limit, reason.note])
    # Where nothing that is stopped would help, holders are beside the point.
    if not reason.holders or not (reason.retryable or reason.code is Code.BELOW_USAGE):
        return limit
    return sentences([limit, *_held_by(reason, asker), *_asked_by(reason, asker)])


def as_problem(refusal: Refusal) -> Problem:
    """The refusal as a whole lab may read it later: with no holders and no advice."""
    reasons = [without_holders(reason) for reason in refusal.reasons]
    words = sentences(explain_reason(reason, refusal.subject, None) for reason in reasons)
    return Problem(refusal.code, words)


def without_holders(reason: Reason) -> Reason:
    if isinstance(reason, Objection) and reason.holders:
        return Objection(reason.code, _("A volume that it needs is in use."))
    return replace(reason, holders=())


def could_be_a_spare_job(refusal: Refusal) -> bool:
    """Whether a notebook is kept off promised cards that a spare job could use now."""
    promised = (each for each in refusal.reasons if isinstance(each, Promised))
    return refusal.subject is Kind.NOTEBOOK and any(each.spare_fits for each in promised)


def _subject(kind: Kind) -> Text:
    match kind:
        case Kind.LAB:
            return _("this size")
        case Kind.DATA | Kind.WORKSPACE:
            return _("this volume")
        case Kind.JOB:
            return _("this job")
    return _("this notebook")


def _limit(shortage: Shortage, subject: Text) -> Text:
    resource = shortage.resource
    is_cpu = resource is Resource.CPU
    values: dict[str, Value] = {
        "name": shortage.of,
        "subject": subject,
        "asked": resource.in_words(shortage.asked),
        "free": resource.public(shortage.free) if is_cpu else resource.in_words(shortage.free),
        "limit": resource.named(shortage.limit),
    }
    match shortage.code:
        case Code.LAB_FULL:
            return _(
                "Lab {name} has {free} of its {limit} free and {subject} needs {asked}.", **values
            )
        case Code.TENANT_FULL:
            return _(
                "Tenant {name} has {free} of its {limit} free and {subject} needs {asked}.",
                **values,
            )
        case Code.LAB_TOO_SMALL if shortage.limit == 0 and resource is Resource.VRAM:
            return _("Lab {name} has no VRAM, so {subject} can never have a GPU there.", **values)
        case Code.LAB_TOO_SMALL:
            return _(
                "Lab {name} has only {limit} in all, {free} free, and {subject} needs {asked}, "
                "so it can never fit as asked.",
                **values,
            )
        case Code.TENANT_TOO_SMALL:
            return _(
                "Tenant {name} has only {limit} in all and {subject} needs {asked}, "
                "so it can never fit as asked.",
                **values,
            )
        case Code.OVER_LIMIT:
            return _(
                "Each member of lab {name} can have {limit}, of which {free} is left, and "
                "{subject} needs {asked}.",
                **values,
            )
        case Code.BELOW_USAGE:
            return _(
                "Lab {name} uses more than {asked}, so it cannot shrink to that.",
                name=shortage.of,
                asked=resource.named(shortage.asked),
            )
    return _cluster_limit(shortage, subject)


def _cluster_limit(shortage: Shortage, subject: Text) -> Text:
    resource, is_too_large = shortage.resource, shortage.code is Code.NO_SUCH_HARDWARE
    values: dict[str, Value] = {
        "subject": subject,
        "asked": resource.named(shortage.asked, beside=shortage.limit if is_too_large else 0),
        "free": resource.in_words(shortage.free),
        "limit": resource.in_words(shortage.limit),
    }
    if resource is Resource.VRAM and not shortage.cards:
        return _(
            "The cluster has {free} of its {limit} free and {subject} needs {asked}.", **values
        )
    if shortage.cards:
        values["where"] = ngettext(
            "on one card", "on each of {count} cards of one node", shortage.cards
        )
    else:
        values["where"] = _("on one node")
    if is_too_large:
        return _(
            "No hardware here is large enough: {subject} needs {asked} {where}, "
            "and the largest has {limit}.",
            **values,
        )
    return _(
        "The cluster, not your lab, is full: {subject} needs {asked} {where}, "
        "and the most that is free is {free}.",
        **values,
    )


def _held_by(shortage: Shortage, asker: str | None) -> Iterator[Text]:
    words = shortage.resource.in_words
    holders = [holder for holder in shortage.holders if holder.kind is not Kind.WAITER]
    for holder in holders[:_MOST_HOLDERS_NAMED]:
        yield _(
            "{holder} holds {amount}.",
            holder=holder_name(holder, asker),
            amount=words(holder.amount),
        )
    rest = holders[_MOST_HOLDERS_NAMED:]
    if rest and rest[-1].kind is Kind.OTHERS:
        amount = words(_total(rest))
        yield _("{holder} holds {amount}.", holder=holder_name(rest[-1], asker), amount=amount)
    elif rest:
        yield ngettext(
            "{count} more holds {amount}.",
            "{count} more hold {amount}.",
            len(rest),
            amount=words(_total(rest)),
        )


def _asked_by(shortage: Shortage, asker: str | None) -> Iterator[Text]:
    """Those for whom some of it is kept: a sentence for each person, and the reader's first."""
    by_user: defaultdict[str | None, list[Holder]] = defaultdict(list)
    for holder in shortage.holders:
        if holder.kind is Kind.WAITER:
            by_user[holder.user].append(holder)
    unnamed, words = by_user.pop(None, []), shortage.resource.in_words
    users = sorted(by_user, key=lambda user: (user != asker, -_total(by_user[user])))
    for user in users[:_MOST_HOLDERS_NAMED]:
        amount = words(_total(by_user[user]))
        if user == asker:
            yield _own_ahead(by_user[user], amount)
        else:
            yield _(
                "{user} is ahead in the waitlist, for {amount}.", user=user or "", amount=amount
            )
    if rest := users[_MOST_HOLDERS_NAMED:]:
        yield ngettext(
            "{count} more person is ahead, for {amount}.",
            "{count} more people are ahead, for {amount}.",
            len(rest),
            amount=words(sum(_total(by_user[user]) for user in rest)),
        )
    if unnamed:
        yield _("Those ahead in the waitlist ask for {amount}.", amount=words(_total(unnamed)))


def _own_ahead(entries: list[Holder], amount: Text) -> Text:
    """It says "of your", since more may be ahead for which nothing is left to keep."""
    kinds, count = {each.waits_as for each in entries if isinstance(each, Asker)}, len(entries)
    if count == 1 and kinds:
        holder = holder_name(replace(entries[0], kind=kinds.pop()), entries[0].user)
        return _("{holder} is ahead in the waitlist, for {amount}.", holder=holder, amount=amount)
    if kinds == {Kind.JOB}:
        return ngettext(
            "{count} of your jobs is ahead in the waitlist, for {amount}.",
            "{count} of your jobs are ahead in the waitlist, for {amount}.",
            count,
            amount=amount,
        )
    return ngettext(
        "{count} of your launches is ahead in the waitlist, for {amount}.",
        "{count} of your launches are ahead in the waitlist, for {amount}.",
        count,
        amount=amount,
    )


def _total(holders: Iterable[Holder]) -> int:
    return sum(holder.amount for holder in holders)


def holder_name(holder: Holder, asker: str | None) -> Text:
    """A holder's name, as the start of a sentence."""
    name, user = holder.name or "", holder.user or ""
    is_own = holder.user is not None and holder.user == asker
    match holder.kind:
        case Kind.NOTEBOOK if name == DEFAULT_NOTEBOOK:
            return (
                _("Your default notebook") if is_own else _("{user}'s default notebook", user=user)
            )
        case Kind.NOTEBOOK if is_own:
            return _("Your notebook {name}", name=name)
        case Kind.NOTEBOOK:
            return _("{user}'s notebook {name}", user=user, name=name)
        case Kind.WORKSPACE if is_own:
            return _("Your volume {name}", name=name)
        case Kind.WORKSPACE if user:
            return _("{user}'s volume {name}", user=user, name=name)
        case Kind.WORKSPACE | Kind.DATA:
            return _("The volume {name}", name=name)
        case Kind.JOB if is_own:
            return _("Your job {name}", name=name)
        case Kind.JOB:
            return _("{user}'s job {name}", user=user, name=name)
        case Kind.POD | Kind.COPY:
            return _("The pod {name}", name=name)
        case Kind.LAB if holder.owners:
            return _("Lab {name}, of {owners},", name=name, owners=all_of(holder.owners))
        case Kind.LAB:
            return _("Lab {name}", name=name)
    return _("Other work")


def _remedies(refusal: Refusal) -> Iterator[Text]:
    # One of each kind keeps the sentence short. The buttons have them all.
    firsts = {fix.kind: fix for fix in reversed(refusal.fixes)}
    yield from (
        fix.advice
        for fix in refusal.fixes
        if fix is firsts[fix.kind] or fix.kind in (FixKind.OTHER_SIZE, FixKind.OTHER_COLUMN)
    )
    if could_be_a_spare_job(refusal):
        yield _("run it as a spare job")
    shortages = [reason for reason in refusal.reasons if isinstance(reason, Shortage)]
    codes = {shortage.code for shortage in shortages}
    in_use = {each.resource for each in shortages if each.code is Code.BELOW_USAGE}
    if in_use:
        yield _freeing(in_use)
    growing_helps = Code.LAB_TOO_SMALL in codes and Code.NO_SUCH_HARDWARE not in codes
    if growing_helps and FixKind.GROW_LAB not in firsts:
        yield _("have an owner grow the lab")
    if FixKind.STOP in firsts or not all(reason.retryable for reason in refusal.reasons):
        return
    in_lab = [shortage for shortage in shortages if shortage.code is Code.LAB_FULL]
    if remedy := _stopping_that_helps(in_lab, refusal.asker):
        yield remedy
    elif in_lab and FixKind.GROW_LAB not in firsts:
        yield _("have an owner grow the lab")
    if (
        codes - {Code.OVER_LIMIT}
        and not in_lab
        and all(each.asked <= each.limit for each in shortages)
    ):
        yield _("try again later")


def _freeing(resources: set[Resource]) -> Text:
    if Resource.DISK not in resources:
        return _("stop notebooks or jobs first")
    if resources == {Resource.DISK}:
        return _("delete volumes first")
    return _("stop work and delete volumes first")


def _stopping_that_helps(shortages: list[Shortage], asker: str | None) -> Text | None:
    """Advice to stop a notebook, if stopping it alone would cover every shortage."""
    enough = [
        [
            (holder.user or "", holder.name or "")
            for holder in shortage.holders
            if holder.kind is Kind.NOTEBOOK and holder.amount >= shortage.asked - shortage.free
        ]
        for shortage in shortages
    ]
    if not enough:
        return None
    candidates = [each for each in enough[0] if all(each in other for other in enough[1:])]
    if not candidates:
        return None
    user, name = min(candidates, key=lambda candidate: candidate[0] != asker)
    if name == DEFAULT_NOTEBOOK:
        if user == asker:
            return _("stop your default notebook")
        return _("ask {user} to stop it", user=user)
    if user == asker:
        return _("stop {name}", name=name)
    return _("ask {user} to stop {name}", user=user, name=name)
