"""Why an entry waits, in the few words that fit a table's cell."""

from collections.abc import Sequence

from labspawner.core.admission.personal_limits import LimitReached
from labspawner.core.base.refusals import Code, Promised, Reason, Shortage
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, _, ngettext
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.card_names import short_names

ABOUT_TO_START = _("About to start")
UNTIL_IDLE = _("Until something is idle")

_LAB_IS_FULL = {
    Resource.CPU: _("Lab's CPUs are taken"),
    Resource.MEMORY: _("Lab's memory is full"),
    Resource.VRAM: _("Lab's VRAM is full"),
    Resource.DISK: _("Lab's disk is full"),
}
_TENANT_IS_FULL = {
    Resource.CPU: _("Tenant's CPUs are taken"),
    Resource.MEMORY: _("Tenant's memory is full"),
    Resource.VRAM: _("Tenant's VRAM is full"),
    Resource.DISK: _("Tenant's disk is full"),
}
_OTHERS = {
    Code.VOLUME_BUSY: _("A volume is in use"),
    Code.LAB_NOT_READY: _("Lab is not ready"),
    Code.BOOKING_AHEAD: _("Until its lab's booking"),
}
# What is scarcest is most likely to be the last to come free.
_SCARCEST_FIRST = (Resource.VRAM, Resource.MEMORY, Resource.CPU, Resource.DISK)


def summary_of(
    snapshot: Snapshot, reasons: Sequence[Reason], models: Sequence[str], *, is_own: bool
) -> Text:
    """The innermost limit that stops it.

    `models` are the keys of those that it could run on. `is_own` says if the reader is its user.
    """
    if not reasons:
        return ABOUT_TO_START
    reason = min(reasons, key=_importance)
    if not reason.retryable:
        return _("Can no longer start")
    if isinstance(reason, LimitReached):
        return _at_limit(reason.most, is_own)
    if not isinstance(reason, Shortage):
        return _OTHERS.get(reason.code, _("Cannot start yet"))
    if isinstance(reason, Promised):
        return _("What is free is promised")
    match reason.code:
        case Code.OVER_LIMIT:
            return _at_limit(reason.resource.named(reason.limit), is_own)
        case Code.LAB_FULL:
            return _LAB_IS_FULL[reason.resource]
        case Code.TENANT_FULL:
            return _TENANT_IS_FULL[reason.resource]
    return _no_room(snapshot, models, reason)


def _importance(reason: Reason) -> tuple[bool, int, int]:
    resource = reason.resource if isinstance(reason, Shortage | LimitReached) else Resource.VRAM
    return reason.retryable, reason.code.rank, _SCARCEST_FIRST.index(resource)


def _at_limit(most: Text, is_own: bool) -> Text:
    if is_own:
        return _("Your limit of {most}", most=most)
    return _("Personal limit of {most}", most=most)


def _no_room(snapshot: Snapshot, models: Sequence[str], shortage: Shortage) -> Text:
    if shortage.is_outage:
        return _("Nodes are out of service")
    if shortage.resource is not Resource.VRAM:
        return _("No node has {amount} free", amount=shortage.resource.named(shortage.asked))
    model = short_names(snapshot.card_kinds)[models[0]] if len(models) == 1 else "GPU"
    if shortage.cards > 1:
        return ngettext(
            "No node has {count} {model} free",
            "No node has {count} {model}s free",
            shortage.cards,
            model=model,
        )
    if shortage.free and shortage.asked < shortage.limit:
        amount = Resource.VRAM.in_words(shortage.asked)
        return _("No {model} has {amount} free", model=model, amount=amount)
    if shortage.free and len(models) > 1:
        return _("No large enough GPU is free")
    return _("No {model} is free", model=model)
