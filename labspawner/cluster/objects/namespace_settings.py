"""What the operator's pods need in a lab's namespace, besides its budget."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from labspawner.cluster.client import labelling
from labspawner.cluster.objects import kubeflow, kueue
from labspawner.cluster.objects.namespace_objects import OBJECT_NAME
from labspawner.cluster.objects.references import Reference


@dataclass(frozen=True)
class NamespaceSettings:
    notebook_labels: Mapping[str, str] = field(default_factory=dict)
    """The labels of a notebook's pod, by which network policies select it."""
    copied: frozenset[Reference] = frozenset()
    pod_security: str = ""
    pipelines: bool = False
    cluster_queue: str = ""
    """The ClusterQueue of Kueue's that each lab's LocalQueue leads to, if labs have one."""

    @property
    def queue_label(self) -> dict[str, str]:
        """The label that puts a pod or a Job in its lab's queue."""
        return {kueue.LABEL: OBJECT_NAME} if self.cluster_queue else {}

    @property
    def namespace_labels(self) -> dict[str, str | None]:
        """The labels for a lab's namespace, with None for one that must not be there."""
        security = {labelling.POD_SECURITY: self.pod_security} if self.pod_security else {}
        if self.pipelines:
            return {**security, **kubeflow.NAMESPACE_LABELS}
        return {**security, **dict.fromkeys(kubeflow.NAMESPACE_LABELS)}
