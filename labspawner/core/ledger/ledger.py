"""Who holds what: observed pods and claims, plus reservations for those not seen yet."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from labspawner.core.base.lru import LRUCache
from labspawner.core.base.resources import NOTHING, Resources
from labspawner.core.ledger.fleet import Fleet
from labspawner.core.ledger.journal import Journal
from labspawner.core.ledger.node_usage import NodeUsage
from labspawner.core.ledger.packing import Packing
from labspawner.core.ledger.reclaim import least_reclaiming
from labspawner.core.model.hardware import SPARE, Affinity, Assignment, Needs, Node, Pool
from labspawner.core.model.holdings import Volume, Workload

Key = TypeVar("Key")
Value = TypeVar("Value")


class Ledger:
    """Workloads, volumes and nodes, with running totals so that no decision walks the cluster."""

    def __init__(self, pools: Iterable[Pool] = ()) -> None:
        self.fleet = Fleet(pools)
        self.node_usage = NodeUsage(self.fleet)
        self.packing = Packing()
        self.reach: dict[str, Affinity] = {}
        """The node affinity of each persistent volume that only some nodes can use."""
        self.idle_helpers: set[str] = set()
        """The launch ids of helper pods that give their volume up to whoever needs it."""
        self._workloads: dict[str, Workload] = {}
        self._in_namespace: defaultdict[str, dict[str, Workload]] = defaultdict(dict)
        self._unplaced: dict[str, None] = {}
        self._unsettled: set[str] = set()
        self._of_user: defaultdict[str, dict[str, Workload]] = defaultdict(dict)
        self.version = 0
        """A counter that changes whenever a decision might."""
        self.left_out = 0
        """How many workloads are missing because a decision supposes them gone."""
        self.journal: Journal | None = None
        """Where changes are noted, while anyone wants to know of them."""
        self._volumes: defaultdict[str, dict[str, Volume]] = defaultdict(dict)
        """By namespace and claim, as `_trash` is."""
        self._trash: defaultdict[str, dict[str, Volume]] = defaultdict(dict)
        self._renamed: dict[tuple[str, str], Volume] = {}
        """The volumes whose claim is not named as they are, by namespace and name."""
        self._reserved_volumes: set[tuple[str, str]] = set()
        self._amendments: dict[tuple[str, str], tuple[Volume, dict[str, Any]]] = {}
        self._volumes_of: defaultdict[str, dict[tuple[str, str], Volume]] = defaultdict(dict)
        self._used: dict[str, Resources] = {}
        self._sums: LRUCache[frozenset[str], Resources] = LRUCache()

    @property
    def nodes(self) -> Mapping[str, Node]:
        return self.fleet.nodes

    @property
    def all_workloads(self) -> Collection[Workload]:
        return self._workloads.values()

    @property
    def ids(self) -> Set[str]:
        return self._workloads.keys()

    def used(self, namespace: str) -> Resources:
        return self._used.get(namespace, NOTHING)

    def spare(self, namespace: str) -> Resources:
        """What a lab's spare jobs hold. Like booked work, they are no part of `used`."""
        there = self.workloads(namespace) if self.node_usage.spare_jobs else ()
        return sum((each.demand for each in there if each.is_spare), NOTHING)

    def booked(self, namespace: str) -> Resources:
        there = self.workloads(namespace)
        return sum((each.demand for each in there if each.booked_until), NOTHING)

    def used_in(self, namespaces: frozenset[str]) -> Resources:
        return self._sums.recall(namespaces, lambda: sum(map(self.used, namespaces), NOTHING))

    def workload(self, id: str) -> Workload | None:
        return self._workloads.get(id)

    def workloads(self, namespace: str) -> Collection[Workload]:
        return self._in_namespace.get(namespace, {}).values()

    def workloads_of(self, user: str) -> Collection[Workload]:
        return self._of_user.get(user, {}).values()

    def workloads_on(self, node: str) -> Collection[Workload]:
        return self.node_usage.workloads_on(node)

    def volumes(self, namespace: str) -> Collection[Volume]:
        return self._volumes.get(namespace, {}).values()

    def volumes_of(self, user: str) -> Collection[Volume]:
        return self._volumes_of.get(user, {}).values()

    def volume(self, namespace: str, name: str) -> Volume | None:
        """The volume that people know by this name."""
        found = self._volumes.get(namespace, {}).get(name)
        return found if found and found.name == name else self._renamed.get((namespace, name))

    def claim(self, namespace: str, claim: str) -> Volume | None:
        """The volume that Kubernetes knows by this name, also if it is in the trash."""
        live = self._volumes.get(namespace, {}).get(claim)
        return live or self._trash.get(namespace, {}).get(claim)

    def trash(self, namespace: str) -> Collection[Volume]:
        """The deleted volumes whose claims remain. They draw on no budget."""
        return self._trash.get(namespace, {}).values()

    @property
    def namespaces_with_trash(self) -> Collection[str]:
        return self._trash.keys()

    def is_reserved(self, volume: Volume) -> bool:
        return (volume.namespace, volume.claim) in self._reserved_volumes

    def put_node(self, node: Node) -> None:
        if node != self.nodes.get(node.name):
            self.version += 1
            self.fleet.put(node)
            self.node_usage.outdate(node.name)
            self._unsettled.add(node.name)
            if self.journal:
                self.journal.note_nodes()

    def drop_node(self, name: str) -> None:
        self.version += 1
        self.fleet.drop(name)
        self.node_usage.outdate(name)
        if self.journal:
            self.journal.note_nodes()

    def put_workload(self, workload: Workload, reservation: str | None = None) -> None:
        """Record a workload. It takes the place of its `reservation` in the same step."""
        earlier = self.drop_workload(workload.id)
        if reservation is not None:
            earlier = self.drop_workload(reservation) or earlier
        if earlier is None:
            self.packing.note(workload.launch or workload.id, workload.needs)
        # A device plugin names no cards, so a pod keeps those that were chosen for it.
        stays = earlier is not None and _has_no_cards_at(workload, earlier)
        if earlier and (workload.assignment is None or stays):
            workload = _at(workload, earlier.assignment)
        if (
            workload.scheduled
            and workload.assignment
            and not (stays and earlier and earlier.scheduled)
        ):
            self._unsettled.add(workload.assignment.node)
        self._enter(workload)

    def _enter(self, workload: Workload) -> None:
        if self.journal:
            self.journal.note_workload(workload.id, None, workload)
        self._add(workload)

    def _add(self, workload: Workload) -> None:
        self._workloads[workload.id] = workload
        self._in_namespace[workload.namespace][workload.id] = workload
        self._of_user[workload.user or ""][workload.id] = workload
        self._charge(workload.namespace, workload.demand if workload.is_budgeted else NOTHING)
        if workload.assignment is not None:
            self.node_usage.count(workload, +1)
        else:
            self._unplaced[workload.id] = None

    def drop_workload(self, id: str) -> Workload | None:
        workload = self._remove(id)
        if workload and self.journal:
            self.journal.note_workload(id, workload, None)
        return workload

    def _remove(self, id: str) -> Workload | None:
        workload = self._workloads.pop(id, None)
        if workload is None:
            return None
        self._unplaced.pop(id, None)
        _discard(self._in_namespace, workload.namespace, id)
        _discard(self._of_user, workload.user or "", id)
        charged = workload.demand if workload.is_budgeted else NOTHING
        self._charge(workload.namespace, NOTHING - charged)
        if workload.assignment is not None:
            self.node_usage.count(workload, -1)
        return workload

    def put_volume(self, volume: Volume) -> None:
        self.drop_volume(volume.namespace, volume.claim)
        if amendment := self._amendments.get(key := (volume.namespace, volume.claim)):
            self._amendments[key] = volume, amendment[1]
            volume = replace(volume, **amendment[1])
        if volume.deletion:
            self._trash[volume.namespace][volume.claim] = volume
            return
        self._volumes[volume.namespace][volume.claim] = volume
        self._volumes_of[volume.user or ""][key] = volume
        if volume.name != volume.claim:
            self._renamed[volume.namespace, volume.name] = volume
        self._charge(volume.namespace, Resources(disk=volume.size))
        if self.journal:
            self.journal.note_volumes(volume.namespace)

    def drop_volume(self, namespace: str, claim: str) -> None:
        volume = self.claim(namespace, claim)
        if volume and volume.deletion:
            _discard(self._trash, namespace, claim)
        elif volume:
            self._reserved_volumes.discard((namespace, claim))
            _discard(self._volumes, namespace, claim)
            _discard(self._volumes_of, volume.user or "", (namespace, claim))
            if self._renamed.get((namespace, volume.name)) is volume:
                del self._renamed[namespace, volume.name]
            self._charge(namespace, Resources(disk=-volume.size))
            if self.journal:
                self.journal.note_volumes(namespace)

    def reserve_volume(self, volume: Volume) -> None:
        self.put_volume(volume)
        self._reserved_volumes.add((volume.namespace, volume.claim))

    def release_volume(self, volume: Volume) -> None:
        """End a reservation. A volume that has been observed since stays."""
        if self.is_reserved(volume):
            self.drop_volume(volume.namespace, volume.claim)

    @contextmanager
    def amending(self, volume: Volume, **changes: Any) -> Iterator[None]:
        """Let decisions see a change while it is being written. Afterwards, what was observed."""
        key = volume.namespace, volume.claim
        self._amendments[key] = volume, changes
        self.put_volume(volume)
        try:
            yield
        finally:
            observed, _changes = self._amendments.pop(key)
            if self.claim(*key):
                self.put_volume(observed)

    def observed(self, volume: Volume) -> Volume | None:
        """The volume as it was last seen, without any change that is under way."""
        current = self.claim(volume.namespace, volume.claim)
        if current is None or self.is_reserved(current):
            return None
        return self._amendments.get((volume.namespace, volume.claim), (current,))[0]

    def place_pending(self) -> None:
        """Guess a node and cards for pods that have none yet, so that their room is not free."""
        while self._unsettled:
            if node := self.nodes.get(self._unsettled.pop()):
                self._settle(node)
        for workload in [self._workloads[id] for id in self._unplaced]:
            assignment = self._as_pinned(workload) or self._guess(workload.needs)
            if assignment:
                self.drop_workload(workload.id)
                self._enter(_at(workload, assignment))

    def _guess(self, needs: Needs) -> Assignment | None:
        usage = self.node_usage
        usual = usage.assignment_for(needs)
        if not (usual and usage.spare_jobs) or needs.scope == SPARE:
            return usual
        idle = usage.assignment_for(needs.on_idle_room)
        if idle and idle.node in self.nodes:
            return idle
        return least_reclaiming(usage, usage, needs) or usual

    def _as_pinned(self, workload: Workload) -> Assignment | None:
        """The cards that an earlier hub process chose for it, if they still have room."""
        ask, ids = workload.needs.gpu, workload.pinned_to
        if ask is None or len(ids) != ask.count:
            return None
        for node in self.nodes.values():
            if len(cards := [card for card in node.cards if card.id in ids]) == ask.count:
                assignment = Assignment.of(node, cards, ask)
                return assignment if self.node_usage.can_hold(assignment, workload.needs) else None
        return None

    def _settle(self, node: Node) -> None:
        """Give scheduled pods their cards, and move what is unconfirmed and no longer fits."""
        movable = [
            workload
            for workload in self.workloads_on(node.name)
            if not workload.scheduled
            or (workload.needs.gpu and workload.assignment and not workload.assignment.reported)
        ]
        for workload in movable:
            self.drop_workload(workload.id)
        # Those that have cards keep them, since a launch may be bound to its own.
        movable.sort(key=lambda each: (not each.scheduled, not _has_cards(each), each.is_spare))
        usage = self.node_usage
        for workload in movable:
            needs, assignment = workload.needs, workload.assignment
            # One that is on the node has taken nothing from a spare job.
            there = needs.on_idle_room if workload.scheduled else needs
            if not (assignment and usage.can_hold(assignment, there)):
                room = usage.idle_room(node)
                assignment = room.assignment_for(needs)
                if not (assignment or workload.is_spare):
                    assignment = usage.room(node).assignment_for(needs)
                if workload.scheduled and needs.gpu:
                    assignment = room.assignment_for_running(needs.gpu)
            self._enter(_at(workload, assignment))

    @contextmanager
    def without(self, workloads: Iterable[str]) -> Iterator[None]:
        """Leave some workloads out for the length of one decision."""
        version = self.version
        removed = [workload for id in list(workloads) if (workload := self._remove(id))]
        self.left_out += len(removed)
        try:
            yield
        finally:
            self.left_out -= len(removed)
            for workload in removed:
                self._add(workload)
            self.version = version

    def copy(self) -> "Ledger":
        """A ledger whose nodes and workloads can be changed apart. Its volumes are this one's."""
        copy = Ledger(self.fleet.pools.values())
        for node in self.nodes.values():
            copy.fleet.put(node)
        for workload in self.all_workloads:
            copy._add(workload)
        copy.reach, copy.idle_helpers = self.reach, self.idle_helpers
        copy._used = dict(self._used)
        copy._volumes, copy._volumes_of = self._volumes, self._volumes_of
        copy._trash, copy._renamed = self._trash, self._renamed
        return copy

    def _charge(self, namespace: str, change: Resources) -> None:
        self.version += 1
        total = self._used.pop(namespace, NOTHING) + change
        if total != NOTHING:
            self._used[namespace] = total
        for namespaces in self._sums:
            if namespace in namespaces:
                self._sums[namespaces] += change


def _has_no_cards_at(workload: Workload, earlier: Workload) -> bool:
    """Whether it names no cards, and is on the node where it was expected."""
    now, before = workload.assignment, earlier.assignment
    return bool(now and before and now.node == before.node and not now.cards)


def _has_cards(workload: Workload) -> bool:
    return bool(workload.assignment and workload.assignment.cards)


def _at(workload: Workload, assignment: Assignment | None) -> Workload:
    # A pod that asks for whole cards has no VRAM figure until it has cards.
    demand = workload.demand.at_least(Resources(vram=assignment.vram if assignment else 0))
    return replace(workload, assignment=assignment, demand=demand)


def _discard(index: dict[str, dict[Key, Value]], group: str, key: Key) -> None:
    del index[group][key]
    if not index[group]:
        del index[group]
