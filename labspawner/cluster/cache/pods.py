"""Whole pods, kept packed.

As dicts, thousands of them take several times the memory, and give the garbage collector so much
to walk that it stalls the hub.
"""

import marshal
from collections.abc import Iterator, MutableMapping

from labspawner.cluster.client.api import Json


class PodCache(MutableMapping[str, Json]):
    """Each read unpacks a copy. To go through all pods, use the ledger."""

    def __init__(self) -> None:
        self._packed: dict[str, bytes] = {}

    def __getitem__(self, key: str) -> Json:
        pod: Json = marshal.loads(self._packed[key])
        return pod

    def __setitem__(self, key: str, pod: Json) -> None:
        self._packed[key] = marshal.dumps(pod)

    def __delitem__(self, key: str) -> None:
        del self._packed[key]

    def __contains__(self, key: object) -> bool:
        return key in self._packed

    def __iter__(self) -> Iterator[str]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)
