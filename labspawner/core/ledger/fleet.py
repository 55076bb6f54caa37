"""The cluster's nodes, and those that its autoscaled pools could add."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from itertools import count

from labspawner.core.base.lru import LRUCache
from labspawner.core.model.cards import CardKind, model_key
from labspawner.core.model.hardware import Constraints, Node, Pool

# No real node can have this in its name.
_FUTURE = "#"


class Fleet:
    def __init__(self, pools: Iterable[Pool] = ()) -> None:
        self.nodes: dict[str, Node] = {}
        self.pools = {pool.node.name: pool for pool in pools}
        self.cards: Counter[CardKind] = Counter()
        """How many of each kind the nodes have."""
        self._samples: LRUCache[Constraints, list[Node]] = LRUCache()
        self._pool_sizes: Counter[str] = Counter()
        self._kinds = Counter(kind for pool in self.pools.values() for kind in pool.node.kinds)

    @property
    def kinds(self) -> list[CardKind]:
        return list(self._kinds)

    @property
    def grows_gpus(self) -> bool:
        return any(pool.node.cards for pool in self.pools.values())

    def number_of(self, model: str) -> int:
        """How many cards the nodes have of the model with this key, in service or not."""
        return sum(self.cards[kind] for kind in self.cards if model_key(kind.model) == model)

    def put(self, node: Node) -> None:
        self.drop(node.name)
        self.nodes[node.name] = node
        self._kinds.update(node.kinds.keys())
        self.cards.update(node.kinds)
        self._pool_sizes.update(self._pools_of(node))

    def drop(self, name: str) -> None:
        self._samples.clear()
        if node := self.nodes.pop(name, None):
            self._kinds -= Counter(node.kinds.keys())
            self.cards -= Counter(node.kinds)
            self._pool_sizes.subtract(self._pools_of(node))

    def named(self, name: str) -> Node | None:
        pool, is_future, index = name.partition(_FUTURE)
        return self._future(self.pools[pool], int(index)) if is_future else self.nodes.get(name)

    def candidates(self) -> Iterator[Node]:
        yield from self.nodes.values()
        yield from self.to_come()

    def samples(self, constraints: Constraints) -> list[Node]:
        """One allowed node for each distinct set of cards, in service and out."""

        def choose() -> list[Node]:
            allowed = filter(constraints.allow, self.candidates())
            alike = {(node.available, frozenset(node.kinds.items())): node for node in allowed}
            return list(alike.values())

        return self._samples.recall(constraints, choose)

    def to_come(self, spoken_for: Container[str] = ()) -> Iterator[Node]:
        """The nodes that each pool could add: those in `spoken_for`, and one more."""
        for pool in self.pools.values():
            for index in count():
                yield (node := self._future(pool, index))
                if node.name not in spoken_for:
                    break

    def _future(self, pool: Pool, index: int) -> Node:
        has_room = pool.most is None or self._pool_sizes[pool.node.name] + index < pool.most
        name = f"{pool.node.name}{_FUTURE}{index}"
        return replace(pool.node, name=name, available=has_room, future=True)

    def _pools_of(self, node: Node) -> list[str]:
        return [name for name, pool in self.pools.items() if pool.has(node)]
