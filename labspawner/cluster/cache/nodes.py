"""The cluster's nodes, with the maintenance that this hub has put them in."""

import logging
import marshal
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from labspawner.cluster.client.api import MAINTENANCES, NODES, Json
from labspawner.cluster.client.changes import Changes
from labspawner.cluster.client.labelling import Site
from labspawner.cluster.client.watch import Ref, Watch
from labspawner.cluster.gpus import Providers
from labspawner.cluster.gpus.dra import DRIVER
from labspawner.cluster.gpus.resources import advertised
from labspawner.cluster.objects.nodes import needed_fields, read_cards, read_node
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.model.hardware import Maintenance, Node


class NodeCache:
    def __init__(
        self,
        ledger: Ledger,
        gpus: Providers,
        passing_taints: tuple[str, ...],
        on_other_cards: Callable[[], None],
        changes: Changes,
        log: logging.Logger,
    ) -> None:
        self.in_maintenance: dict[str, Maintenance] = {}
        self._ledger = ledger
        self._gpus = gpus
        self._passing_taints = passing_taints
        self._on_other_cards = on_other_cards
        self._changes = changes
        self._log = log
        self._objects: dict[str, bytes] = {}
        """Packed as pods are, and read again when their DRA slices change."""
        self._nodes: dict[str, Node] = {}

    @property
    def closed(self) -> list[Node]:
        """The nodes that are in maintenance."""
        return [self._nodes[name] for name in self.in_maintenance if name in self._nodes]

    def watches(self, make: Callable[..., Watch], site: Site) -> list[Watch]:
        return [
            make(NODES.path(), self._put_node, self._drop_node),
            make(MAINTENANCES.path(site.namespace), self._put_maintenance, self._drop_maintenance),
        ]

    def read_again(self, name: str) -> None:
        if name in self._objects:
            self._put_node(marshal.loads(self._objects[name]))

    def _put_node(self, item: Json) -> None:
        name = item["metadata"]["name"]
        self._objects[name] = marshal.dumps(needed_fields(item))
        if (cards := read_cards(item, self._gpus)) is None:
            self._log.warning("Ignoring the unreadable GPUs of node %s", name)
        elif not cards and not advertised(item) and (earlier := self._nodes.get(name)):
            # Its plugin or driver is away, as for an upgrade, and work can wait for it.
            cards = tuple(replace(card, healthy=False) for card in earlier.cards)
        node = read_node(item, cards or (), self._passing_taints)
        if self._gpus.dra.has_unsized_devices(name):
            node = replace(node, unsized=(*node.unsized, DRIVER))
        self._nodes[name] = node
        self._enter(name)

    def _drop_node(self, ref: Ref) -> None:
        self._objects.pop(ref.name, None)
        self._nodes.pop(ref.name, None)
        self._enter(ref.name)

    def _put_maintenance(self, item: Json) -> None:
        name, spec = item["metadata"]["name"], item["spec"]
        self.in_maintenance[name] = Maintenance(
            datetime.fromisoformat(spec["deadline"]),
            spec.get("reason", ""),
            spec.get("cordoned", False),
        )
        self._enter(name)

    def _drop_maintenance(self, ref: Ref) -> None:
        self.in_maintenance.pop(ref.name, None)
        self._enter(ref.name)

    def _enter(self, name: str) -> None:
        kinds = set(self._ledger.fleet.kinds)
        if (node := self._nodes.get(name)) is None:
            self._ledger.drop_node(name)
        elif maintenance := self.in_maintenance.get(name):
            self._ledger.put_node(replace(node, available=False, maintenance=maintenance))
        else:
            self._ledger.put_node(node)
        if set(self._ledger.fleet.kinds) != kinds:
            self._on_other_cards()
        self._changes.announce(("node", name))
