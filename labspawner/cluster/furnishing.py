"""What the operator's pods need in a lab's namespace, besides its budget."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from labspawner.cluster.references import Reference


@dataclass(frozen=True)
class Furnishing:
    notebook_labels: Mapping[str, str] = field(default_factory=dict)
    """Those of a notebook's pod, by which network policies select it."""
    copied: frozenset[Reference] = frozenset()
    pod_security: str = ""
