"""What the trash holds, who may take it out, and what a deletion pushes out of it.

A lab's trash holds as much as its disk budget. With a budget of 50 GiB, and `a` (30 GiB) and then
`b` (10 GiB) in the trash, deleting 20 GiB more pushes out `a`, the oldest. What has just been
deleted always stays. A deleted lab is an item too: a person's deleted labs are held to the limits
that their live ones have.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from labspawner.core.admission.storage import is_own, may_grow
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, Value, _, ngettext, some_of
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.holdings import Volume
from labspawner.core.model.labs import Lab, Person, Role
from labspawner.core.model.trash import Deletion

_MOST_NAMED = 10


@dataclass(frozen=True)
class Item:
    """Something in the trash. With no `volume`, it is the whole lab."""

    id: str
    lab: Lab
    volume: Volume | None
    size: int
    deletion: Deletion

    @property
    def name(self) -> str:
        return self.volume.name if self.volume else self.lab.name

    @property
    def label(self) -> str:
        return self.volume.label if self.volume else self.lab.name

    @property
    def in_words(self) -> Value:
        if self.volume is None:
            return _("lab {lab}", lab=self.lab.name)
        whose = self.volume.user or self.volume.former_user
        return f"{self.label} ({whose})" if whose else self.label


def items(snapshot: Snapshot) -> Iterator[Item]:
    """All that can be brought back. A deleted lab's own trash is part of it."""
    for namespace in snapshot.ledger.namespaces_with_trash:
        if (lab := snapshot.labs.at(namespace)) and lab.deletion is None:
            yield from volumes_in(snapshot, lab)
    yield from as_items(snapshot, snapshot.deleted_labs.values())


def volumes_in(snapshot: Snapshot, lab: Lab) -> list[Item]:
    """The volumes in a lab's trash, the oldest first."""
    return _oldest_first(
        Item(each.uid or "", lab, each, each.size, each.deletion)
        for each in snapshot.ledger.trash(lab.namespace)
        if lab.id and each.deletion and not each.deleting
    )


def as_items(snapshot: Snapshot, deleted_labs: Iterable[Lab]) -> list[Item]:
    """Deleted labs as items, the oldest first."""
    return _oldest_first(
        Item(lab.id, lab, None, _size_of(snapshot, lab), lab.deletion)
        for lab in deleted_labs
        if lab.id and lab.deletion
    )


def may_restore(item: Item, person: Person) -> bool:
    if item.lab.permits(person, Role.OWNER):
        return True
    if item.volume and item.volume.kind is Kind.DATA:
        return may_grow(item.lab, person, item.volume)
    return item.volume is not None and is_own(item.volume, person)


def may_purge(item: Item, person: Person) -> bool:
    """Whether they may delete it for good. An editor may not, or the trash would guard nothing."""
    if person.admin:
        return True
    if item.volume and item.volume.kind is Kind.WORKSPACE:
        return is_own(item.volume, person)
    return item.lab.grants(person, Role.OWNER) and not item.lab.suspended


def pushed_out_by_volumes(
    snapshot: Snapshot, lab: Lab, person: Person, sizes: Iterable[int]
) -> list[Item]:
    """What has to go for good as someone deletes volumes of these sizes, one after another.

    What they could not have deleted themselves goes last.
    """
    if not snapshot.policy.trash_period:
        return []
    held = sorted(volumes_in(snapshot, lab), key=lambda each: not may_restore(each, person))
    going: list[Item] = []
    for size in accumulate(sizes):
        going += _beyond([each for each in held if each not in going], lab.budget.disk - size)
    return going


def pushed_out_by_lab(snapshot: Snapshot, lab: Lab, person: Person) -> list[Item]:
    """What has to go for good, so that the whole lab fits in the trash."""
    if not snapshot.policy.trash_period:
        return []
    own = pushed_out_by_volumes(snapshot, lab, person, [snapshot.used(lab).disk])
    if person.admin:
        return own
    tenant = snapshot.policy.tenant(lab.tenant)
    others = (
        each
        for each in snapshot.deleted_labs.values()
        if each.tenant == tenant.name and each.namespace != lab.namespace
    )
    earlier = [each for each in as_items(snapshot, others) if may_purge(each, person)]
    too_many = max(0, len(earlier) - max(0, tenant.labs_per_person - 1))
    labs, rest = earlier[:too_many], earlier[too_many:]
    if (cap := tenant.limit.get(Resource.DISK)) is not None:
        size = _size_of(snapshot, lab) - sum(each.size for each in own)
        labs += _beyond(rest, cap - size)
    return [*own, *labs]


def tell_of(pushed_out: Sequence[Item]) -> Iterator[Text]:
    if pushed_out:
        yield ngettext(
            "The trash is full, so this deletes {count} older item in it for good: {names}.",
            "The trash is full, so this deletes {count} older items in it for good: {names}.",
            len(pushed_out),
            names=some_of([each.in_words for each in pushed_out], _MOST_NAMED),
        )


def _beyond(held: Sequence[Item], room: int) -> list[Item]:
    """The first items without which the rest fit in `room`, less any that could stay after all."""
    excess, going = sum(each.size for each in held) - max(0, room), []
    for each in held:
        if excess > 0:
            going.append(each)
            excess -= each.size
    for each in going[::-1]:
        if excess + each.size <= 0:
            going.remove(each)
            excess += each.size
    return going


def _size_of(snapshot: Snapshot, lab: Lab) -> int:
    return snapshot.used(lab).disk + sum(each.size for each in volumes_in(snapshot, lab))


def _oldest_first(found: Iterable[Item]) -> list[Item]:
    return sorted(found, key=lambda each: (each.deletion.time, each.id))
