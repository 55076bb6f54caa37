"""What the cluster offers to the examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Options = dict[str, object]


@dataclass(frozen=True)
class Hardware:
    """Launch options for the largest card and for a share, from the admin's list of nodes."""

    large_card: Options
    share: Options
    """A third of the smallest card."""
    large_vram: int
    small_vram: int

    @classmethod
    def of(cls, nodes: Sequence[dict[str, Any]]) -> "Hardware":
        cards = [
            (int(card["vram"]), card["model"])
            for node in nodes
            for card in node["cards"]
            if card["healthy"]
        ]
        large, small = max(cards, default=(0, "")), min(cards, default=(0, ""))
        share = small[0] // 3, small[1]
        return cls(_options(*large), _options(*share), large[0], small[0])

    @property
    def has_gpus(self) -> bool:
        return self.large_vram > 0


def _options(vram: int, model: str) -> Options:
    return {"profile": "pytorch", "gpus": 1, "gpu_model": model, "vram": vram}


def spare_node(nodes: Sequence[dict[str, Any]]) -> str | None:
    """An empty node with the smallest cards, if another like it stays in service.

    Only an empty one will do, since maintenance stops whatever is on it.
    """

    def vram(node: dict[str, Any]) -> float:
        return float(max((card["vram"] for card in node["cards"]), default=0))

    available = [node for node in nodes if node["available"]]
    smallest = min(map(vram, available), default=0)
    alike = [node for node in available if vram(node) == smallest]
    empty = [node["name"] for node in alike if not node["holders"]]
    return empty[-1] if empty and len(alike) > 1 else None
