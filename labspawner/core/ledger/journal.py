"""What has changed in the ledger since the waitlist last looked."""

from collections.abc import Callable

from labspawner.core.model.holdings import Workload


class Journal:
    """The ledger's net changes. A workload that came and went, or is as it was, leaves no trace."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.workloads: dict[str, tuple[Workload | None, Workload | None]] = {}
        """Each changed workload by id, as it was and as it is."""
        self.volumes: set[str] = set()
        """The namespaces in which a volume has changed."""
        self.has_node_changes = False
        self.bookings: set[str] = set()
        """The labs of which a booking has begun, closed or moved."""
        self._on_change = on_change

    @property
    def is_empty(self) -> bool:
        return not (self.workloads or self.volumes or self.has_node_changes or self.bookings)

    def note_workload(self, id: str, before: Workload | None, after: Workload | None) -> None:
        first, _latest = self.workloads.pop(id, (before, None))
        if first != after:
            self.workloads[id] = first, after
            self._on_change()

    def note_volumes(self, namespace: str) -> None:
        self.volumes.add(namespace)
        self._on_change()

    def note_bookings(self, lab: str) -> None:
        self.bookings.add(lab)
        self._on_change()

    def note_nodes(self) -> None:
        self.has_node_changes = True
        self._on_change()
