"""What is on each node. A change to one node outdates only what was worked out for that node."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from weakref import WeakSet

from labspawner.core.base.lru import LRUCache
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import Resource
from labspawner.core.ledger.fleet import Fleet
from labspawner.core.ledger.node_fit import Load, NodeFree, suits
from labspawner.core.ledger.scoring import Candidate, best_assignment
from labspawner.core.model.cards import GpuAsk
from labspawner.core.model.hardware import USUAL, Assignment, Constraints, Hold, Needs, Node, Scope
from labspawner.core.model.holdings import Workload


@dataclass(frozen=True)
class FreeCards:
    """The cards that have any VRAM free: how many, their free VRAM, and the most on one."""

    number: int
    vram: int
    largest: int
    whole: int
    """How many of them have all of it free."""


@dataclass
class _Candidates:
    outdated: dict[str, None]
    candidates: dict[str, Candidate] = field(default_factory=dict)


class NodeUsage:
    """The loads on each node. With `beneath`, it is a layer that adds its loads to that one's."""

    def __init__(self, fleet: Fleet, beneath: "NodeUsage | None" = None) -> None:
        self._beneath = beneath
        self._above: WeakSet[NodeUsage] = WeakSet()
        if beneath:
            beneath.add_layer(self)
        self.waited_for: Counter[str] = Counter()
        """For each node, how many of the waitlist hold room on it."""
        self._fleet = fleet
        self._workloads: defaultdict[str, dict[str, Workload]] = defaultdict(dict)
        self._loads: defaultdict[str, dict[tuple[int, Hold], Load]] = defaultdict(dict)
        self.spare_jobs = 0
        self._priorities: Counter[int] = Counter()
        self._rooms: dict[str, NodeFree] = {}
        self._candidates: LRUCache[Hashable, _Candidates] = LRUCache()
        self._changed: dict[str, None] = {}
        """The nodes that changed since candidates were last asked for."""
        self._assignments: LRUCache[Needs, Assignment | None] = LRUCache()
        self._free_cards: LRUCache[Hashable, FreeCards] = LRUCache()
        self._held: LRUCache[tuple[frozenset[str], Resource], Counter[str]] = LRUCache()

    def add_layer(self, layer: "NodeUsage") -> None:
        """Outdate another with this one, for as long as that is in use."""
        self._above.add(layer)

    @property
    def loaded_nodes(self) -> set[str]:
        return {*self._loads, *(self._beneath.loaded_nodes if self._beneath else ())}

    def workloads_on(self, node: str) -> Collection[Workload]:
        return self._workloads.get(node, {}).values()

    def room(self, node: Node) -> NodeFree:
        """What is free once spare jobs have given way."""
        room = self._rooms.get(node.name)
        if room is None or room.node is not node:
            loads = self.loads_on(node.name)
            room = self._rooms[node.name] = NodeFree(
                node, (load for (_priority, hold), load in loads if hold is not Hold.SPARE)
            )
        return room

    def idle_room(self, node: Node) -> NodeFree:
        """What is free beside the spare jobs."""
        return NodeFree(node, (load for _tier, load in self.loads_on(node.name)))

    def candidates(self, needs: Needs) -> list[Candidate]:
        """A candidate for each node that suits, less the pods that this one would preempt."""
        if self._changed:
            for each in self._candidates.values():
                each.outdated.update(self._changed)
            self._changed.clear()
        fleet = self._fleet
        ask = needs.gpu
        cards = ask and (
            ask.count,
            ask.cores,
            not ask.vram and ask.percent,
            frozenset(filter(ask.accepts, fleet.kinds)),
        )
        cached = self._candidates.recall(
            (needs.constraints, cards, needs.scope), lambda: _Candidates(dict.fromkeys(fleet.nodes))
        )
        for name in cached.outdated:
            if (node := fleet.nodes.get(name)) and suits(node, needs):
                cached.candidates[name] = self.candidate(node, needs)
            else:
                cached.candidates.pop(name, None)
        cached.outdated.clear()
        loaded = self.loaded_nodes if fleet.pools else ()
        to_come = (node for node in fleet.to_come(loaded) if suits(node, needs))
        return [*cached.candidates.values(), *(self.candidate(node, needs) for node in to_come)]

    def assignment_for(self, needs: Needs) -> Assignment | None:
        """Where a pod would land, or None.

        It is cached, since most fixes ask about the same needs.
        """
        return self._assignments.recall(
            needs, lambda: best_assignment(self.candidates(needs), needs)
        )

    def can_hold(self, assignment: Assignment, needs: Needs) -> bool:
        node = self._fleet.named(assignment.node)
        if node is None or not suits(node, needs):
            return False
        return self.candidate(node, needs).room.can_hold(assignment, needs)

    def could_preempt(self, constraints: Constraints) -> bool:
        """Whether anything runs that a pod with these constraints could displace."""
        if self._beneath:
            return self._beneath.could_preempt(constraints)
        priorities = (priority for priority, pods in self._priorities.items() if pods)
        return constraints.preempts and any(each < constraints.priority for each in priorities)

    def free_cards(
        self, model: str | None, constraints: Constraints, scope: Scope = USUAL
    ) -> FreeCards:
        def add_up() -> FreeCards:
            candidates = self.candidates(Needs(0, 0, GpuAsk(1, model=model), constraints, scope))
            present = [each for each in candidates if not each.node.future]
            amounts = [amount for each in present for amount in each.free]
            whole = sum(each.whole for each in present)
            return FreeCards(len(amounts), sum(amounts), max(amounts, default=0), whole)

        return self._free_cards.recall((model, constraints, scope), add_up)

    def held_on(self, nodes: frozenset[str], resource: Resource) -> Mapping[str, int]:
        """How much of a resource each namespace holds on these nodes, in this layer alone.

        Spare jobs are left out, since they are in nobody's way.
        """

        def add_up() -> Counter[str]:
            held: Counter[str] = Counter()
            for node in self._workloads.keys() & nodes:
                for workload in self.workloads_on(node):
                    if not workload.is_spare:
                        held[workload.namespace] += workload.demand[resource]
            return held

        return self._held.recall((nodes, resource), add_up) if len(nodes) > 1 else add_up()

    def count(self, workload: Workload, times: int) -> None:
        """Add a workload to its node's load with `times` 1, or take it away with -1."""
        assert workload.assignment is not None
        node = workload.assignment.node
        priority = workload.needs.constraints.priority
        is_pod = workload.kind is not Kind.WAITER
        if workload.is_spare:
            tier = priority, Hold.SPARE
            self.spare_jobs += times
        else:
            tier = priority, Hold.FIRM if is_pod else Hold.KEPT
            self._priorities[priority] += times
        if (load := self._loads[node].get(tier)) is None:
            load = self._loads[node][tier] = Load()
        load.count(workload.needs, workload.assignment, times, is_pod=is_pod)
        if times > 0:
            self._workloads[node][workload.id] = workload
        else:
            del self._workloads[node][workload.id]
        if load.pods == load.waiters == 0:
            del self._loads[node][tier]
        if not self._workloads[node]:
            del self._workloads[node], self._loads[node]
        if not is_pod:
            self.waited_for[node] += times
            if not self.waited_for[node]:
                del self.waited_for[node]
        for (nodes, resource), held in self._held.items():
            if node in nodes and not workload.is_spare:
                held[workload.namespace] += times * workload.demand[resource]
        self.outdate(node)

    def outdate(self, node: str) -> None:
        self._rooms.pop(node, None)
        self._assignments.clear()
        self._free_cards.clear()
        self._changed[node] = None
        if self._beneath is None:
            for layer in self._above:
                layer.outdate(node)

    def loads_on(self, node: str) -> list[tuple[tuple[int, Hold], Load]]:
        """Each load with the priority of its pods, and how firmly they hold it."""
        beneath = self._beneath.loads_on(node) if self._beneath else []
        return [*beneath, *self._loads.get(node, {}).items()]

    def candidate(self, node: Node, needs: Needs) -> Candidate:
        constraints, scope = needs.constraints, needs.scope
        is_spare = scope.overlooks is Hold.KEPT
        if is_spare and node.future:
            # A node that does not exist is not idle.
            node = replace(node, available=False)
        staying: list[Load] = []
        preempted: list[Load] = []
        for (priority, hold), load in self.loads_on(node.name):
            if hold is scope.overlooks:
                continue
            if hold is Hold.KEPT and scope.only is not None:
                # What a waiter keeps beside a promised card must not make that card useless.
                load = replace(load, cpu=0, memory=0)
            is_lower = constraints.preempts and priority < constraints.priority
            gives_way = is_lower and not is_spare and hold is not Hold.SPARE
            (preempted if gives_way else staying).append(load)
        if scope == USUAL and not preempted:
            return Candidate(self.room(node), needs.gpu)
        if scope.closed or scope.only is not None:
            staying.append((self._beneath or self).room(node).out_of(scope))
        return Candidate(NodeFree(node, staying, preempted=preempted), needs.gpu)
