"""The volumes that a launch mounts, and the node that they tie it to."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from labspawner.core.admission.lab_defaults import is_kept_from_writing
from labspawner.core.admission.storage import new_data_volume, refuse_if_changing
from labspawner.core.base.paths import HOME, mount_path, overlap, refuse_if_taken
from labspawner.core.base.refusals import (
    Code,
    Kind,
    Objection,
    Reason,
    Refusal,
    Shortage,
    invalid,
    refuse,
)
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, _, quoted
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.holdings import Access, Volume, Workload
from labspawner.core.model.labs import Lab, Role
from labspawner.core.model.options import VolumeOptions
from labspawner.core.model.request import Mount, Request, Tie
from labspawner.core.model.wording import holder_name


def plan_mounts(
    snapshot: Snapshot, lab: Lab, request: Request, site_paths: Sequence[str]
) -> tuple[Mount, ...]:
    mounts: list[Mount] = []
    layout = request.template.layout
    for index, asked in enumerate(request.options.volumes or ()):
        field = f"volumes.{index}"
        volume = _volume(snapshot, lab, request, asked, field)
        path = mount_path(asked.mount_path or f"{HOME}/{volume.label}", f"{field}.mount_path")
        refuse_if_taken(
            path, layout.homes, [*layout.mount_paths, *site_paths], f"{field}.mount_path"
        )
        for earlier in mounts:
            if earlier.volume.name == volume.name:
                raise invalid(f"{field}.name", _("{volume} is listed twice.", volume=volume.label))
            if overlap(earlier.path, path):
                text = _(
                    "{volume} at {path} clashes with {other} at {other_path}.",
                    volume=volume.label,
                    path=quoted(path),
                    other=earlier.volume.label,
                    other_path=quoted(earlier.path),
                )
                raise invalid(f"{field}.mount_path", text)
        is_locked = volume.locked or is_kept_from_writing(lab, request.person, volume)
        mounts.append(Mount(volume, path, asked.read_only or is_locked))
    return tuple(mounts)


def tie_to_node(snapshot: Snapshot, volumes: Iterable[Volume], request: Request) -> Tie | None:
    """The node on which a single-node volume is in use, if any.

    Refuses one that cannot be shared.
    """
    tie = beside_spare = None
    for volume in volumes:
        if volume.access is Access.MANY_NODES:
            continue
        for other in snapshot.mounted_by(volume):
            if (other.kind, other.user, other.name) == (request.kind, request.user, request.name):
                continue
            if other.is_spare and not request.is_spare:
                if other.scheduled and other.assignment:
                    beside_spare = Tie(other.assignment.node, volume, other, can_give_way=True)
                continue
            if volume.access is Access.ONE_POD:
                raise _busy(volume, other, request, _("Only one can mount it at a time."))
            if not (other.scheduled and other.assignment):
                advice = _("That has no node yet. Try again in a few seconds.")
                raise _busy(volume, other, request, advice)
            if tie and tie.node != other.assignment.node:
                advice = _("{volume} is in use on another node.", volume=tie.volume.label)
                raise _busy(volume, other, request, advice)
            tie = Tie(other.assignment.node, volume, other)
    return tie or beside_spare


def no_room_beside(tie: Tie, request: Request) -> Refusal:
    if request.kind is Kind.JOB:
        advice = _("That node cannot take this job as well.")
    else:
        advice = _("That node cannot take this notebook as well.")
    return _busy(tie.volume, tie.holder, request, advice)


def within_reach_of(volume: Volume, reason: Reason, request: Request) -> Reason:
    if isinstance(reason, Shortage):
        note = _("Only the nodes that can reach {volume} count.", volume=volume.label)
        return replace(reason, note=note)
    if request.kind is Kind.JOB:
        text = _("No node that can reach {volume} suits this job.", volume=volume.label)
    else:
        text = _("No node that can reach {volume} suits this notebook.", volume=volume.label)
    return replace(reason, text=text)


def _busy(volume: Volume, other: Workload, request: Request, advice: Text) -> Refusal:
    holder = replace(other.holder(Resource.DISK), amount=volume.size)
    text = _(
        "{holder} has {volume} mounted, and it can be on only one node at a time. {advice}",
        holder=holder_name(holder, request.user),
        volume=volume.label,
        advice=advice,
    )
    return Refusal([Objection(Code.VOLUME_BUSY, text, holders=(holder,))])


def _volume(
    snapshot: Snapshot, lab: Lab, request: Request, asked: VolumeOptions, field: str
) -> Volume:
    volume = snapshot.ledger.volume(lab.namespace, asked.name)
    if volume is None:
        if asked.size is None:
            text = _("Lab {lab} has no volume named {name}.", lab=lab.name, name=quoted(asked.name))
            raise invalid(f"{field}.name", text)
        if not lab.grants(request.person, Role.EDITOR):
            raise refuse(Code.NOT_ALLOWED, _("Only editors and owners can create data volumes."))
        return new_data_volume(
            snapshot, lab, asked.name, asked.size, asked.storage_class, f"{field}."
        )
    if volume.kind is Kind.WORKSPACE:
        if volume.user != request.user:
            raise refuse(Code.NOT_ALLOWED, _("A workspace can be mounted only by its own person."))
        if volume.notebook == request.home:
            raise invalid(f"{field}.name", _("That workspace is already at /home/jovyan."))
    refuse_if_changing(snapshot, volume)
    return volume
