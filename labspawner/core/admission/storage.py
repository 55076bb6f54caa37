"""Whether a volume may be created, grown, moved or deleted."""

from dataclasses import replace
from datetime import datetime
from itertools import count

from labspawner.core.admission.checks.lab import lab_shortages
from labspawner.core.admission.checks.member import over_member_limit
from labspawner.core.admission.checks.tenant import tenant_shortages
from labspawner.core.base.amounts import BadInput
from labspawner.core.base.fields import Fields, Name, ShortText, SomeSize
from labspawner.core.base.names import parse_name
from labspawner.core.base.refusals import Code, Kind, Objection, Refusal, invalid, refuse
from labspawner.core.base.resources import Resource, Resources
from labspawner.core.base.text import Text, _, one_of, quoted, sentences
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK, Access, Volume
from labspawner.core.model.labs import Lab, Person, Role
from labspawner.core.model.wording import holder_name

MOST_DATA_VOLUMES = 500
ONE_NODE_WARNING = _(
    "Its storage class serves one node at a time, so notebooks that use it together must fit "
    "on one node."
)


class NewVolume(Fields):
    name: Name
    size: SomeSize
    storage_class: ShortText | None = None


class VolumeChanges(Fields):
    size: SomeSize | None = None
    read_only: bool | None = None
    user: ShortText | None = None
    notebook: ShortText | None = None


def allowed_storage_class(snapshot: Snapshot, chosen: str, field: str) -> str:
    allowed = snapshot.allowed_storage_classes
    if chosen in allowed:
        return chosen
    advice = _("Use {classes}.", classes=one_of(allowed)) if allowed else _("Leave it out.")
    text = _(
        "{field}: Labs cannot use the storage class {name}. {advice}",
        field=field,
        name=quoted(chosen),
        advice=advice,
    )
    raise Refusal([Objection(Code.STORAGE_CLASS_NOT_ALLOWED, text, field)])


def new_data_volume(
    snapshot: Snapshot, lab: Lab, name: str, size: int, chosen: str | None, within: str = ""
) -> Volume:
    """Validate and describe a new data volume. `within` prefixes field names in refusals."""
    try:
        parse_name(name)
    except BadInput as error:
        raise invalid(f"{within}name", error.text) from None
    refuse_another_data_volume(snapshot, lab, name)
    shared = snapshot.shared_storage_classes
    if chosen is None:
        chosen = next(iter(shared or snapshot.allowed_storage_classes), None)
    else:
        allowed_storage_class(snapshot, chosen, f"{within}storage_class")
    access = Access.MANY_NODES if chosen in shared else Access.ONE_NODE
    # A claim cannot be renamed, so one in the trash keeps its name. No user's has two hyphens.
    claims = (f"{name}--{number}" if number > 1 else name for number in count(1))
    claim = next(each for each in claims if not snapshot.ledger.claim(lab.namespace, each))
    return Volume(name, lab.namespace, Kind.DATA, size, chosen, access=access, claim=claim)


def refuse_another_data_volume(snapshot: Snapshot, lab: Lab, name: str) -> None:
    """Refuse if the lab has a volume of this name, or as many as it may have."""
    if snapshot.ledger.volume(lab.namespace, name):
        text = _("Lab {lab} already has a volume named {name}.", lab=lab.name, name=name)
        raise Refusal([Objection(Code.NAME_TAKEN, text, "name")])
    volumes = snapshot.ledger.volumes(lab.namespace)
    if sum(each.kind is Kind.DATA for each in volumes) >= MOST_DATA_VOLUMES:
        text = _("A lab can have {most} data volumes. Delete one first.", most=MOST_DATA_VOLUMES)
        raise refuse(Code.OVER_LIMIT, text)


def refuse_unless_disk_is_free(
    snapshot: Snapshot, lab: Lab, person: Person, more: int, kind: Kind = Kind.DATA
) -> None:
    demand = Resources(disk=more)
    reasons = [
        *lab_shortages(snapshot, lab, demand),
        *tenant_shortages(snapshot, lab.tenant, demand, person),
        *(over_member_limit(snapshot, lab, person, demand) if kind is Kind.WORKSPACE else ()),
    ]
    if reasons:
        raise Refusal(reasons, subject=Kind.DATA, asker=person.name)


def validate_growth(
    snapshot: Snapshot, lab: Lab, person: Person, volume: Volume, size: int
) -> None:
    storage_class = snapshot.storage_classes.get(volume.storage_class or "")
    if size < volume.size:
        now = Resource.DISK.in_words(volume.size)
        raise invalid("size", _("A volume cannot shrink, and this one has {size}.", size=now))
    if storage_class is None or not storage_class.expandable:
        raise invalid("size", _("Volumes of this storage class cannot grow."))
    refuse_unless_disk_is_free(snapshot, lab, person, size - volume.size, volume.kind)
    if not volume.bound:
        text = _(
            "Kubernetes has not made {volume} yet, so it cannot grow. Mount it once, or "
            "create it again at the size you want.",
            volume=volume.label,
        )
        raise refuse(Code.VOLUME_BUSY, text)


def refuse_if_changing(snapshot: Snapshot, volume: Volume) -> None:
    if volume.deleting:
        text = _("{volume} is being deleted. Try again in a moment.", volume=volume.label)
    elif volume.restoring:
        text = _("{volume} is being restored. Try again in a moment.", volume=volume.label)
    elif any(each.kind is Kind.COPY for each in snapshot.mounted_by(volume)):
        text = _(
            "A home is being copied into {volume}. Try again when that is done.",
            volume=volume.label,
        )
    elif volume.kind is Kind.DATA and snapshot.ledger.is_reserved(volume):
        text = _("{volume} is being created. Try again in a moment.", volume=volume.label)
    else:
        return
    raise refuse(Code.VOLUME_BUSY, text)


def refuse_if_mounted(snapshot: Snapshot, volume: Volume, person: Person) -> None:
    holders = tuple(
        replace(workload.holder(Resource.DISK), amount=volume.size)
        for workload in snapshot.mounted_by(volume)
    )
    if holders:
        parts = [
            _(
                "{holder} has {volume} mounted.",
                holder=holder_name(each, person.name),
                volume=volume.label,
            )
            for each in holders[:5]
        ]
        text = sentences([*parts, _("Stop what uses it first.")])
        raise Refusal([Objection(Code.VOLUME_BUSY, text, holders=holders)])


def kept_until(snapshot: Snapshot, volume: Volume) -> datetime | None:
    """Until when a former member's workspace is safe from the lab's owners."""
    return volume.left_at and volume.left_at + snapshot.policy.former_member_period


def may_grow(lab: Lab, person: Person, volume: Volume) -> bool:
    if volume.kind is Kind.WORKSPACE:
        return lab.permits(person, Role.LAUNCHER if is_own(volume, person) else Role.OWNER)
    return lab.permits(person, Role.OWNER if volume.locked else Role.EDITOR)


def why_not_delete(
    snapshot: Snapshot, lab: Lab, person: Person, volume: Volume, now: datetime
) -> Text | None:
    if person.admin or is_own(volume, person):
        return None
    if volume.kind is Kind.DATA:
        if may_grow(lab, person, volume):
            return None
        return _("Editors can delete a data volume, and only owners one that is locked.")
    until = kept_until(snapshot, volume)
    if until is None or not lab.grants(person, Role.OWNER):
        return _("A workspace can be deleted only by its own person.")
    if now < until:
        date = until.date().isoformat()
        return _("It is kept for its person to download until {date}.", date=date)
    return None


def is_own(volume: Volume, person: Person) -> bool:
    return volume.kind is Kind.WORKSPACE and person.name is not None and volume.user == person.name


def notebook_name(given: str, field: str = "notebook") -> str:
    try:
        return "" if given == DEFAULT_NOTEBOOK else parse_name(given)
    except BadInput as error:
        raise invalid(field, error.text) from None
