"""What Kueue needs of a lab and of its work."""

from labspawner.cluster.client.api import Json

LABEL = "kueue.x-k8s.io/queue-name"
TENANT = "{tenant}"


def local_queue_spec(cluster_queue: str, tenant: str) -> Json:
    return {"clusterQueue": cluster_queue.replace(TENANT, tenant)}
