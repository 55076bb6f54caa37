"""Events, as a kubelet or a storage driver would send them."""

from datetime import UTC, datetime
from uuid import uuid4

from labspawner.cluster.client.api import EVENTS, KubeApi
from labspawner.cluster.client.watch import Ref
from labspawner.core.base.text import written
from labspawner.sandbox.simulated.tasks import retry_write


async def send_event(api: KubeApi, kind: str, about: Ref, reason: str, message: str) -> None:
    event = {
        "metadata": {"name": uuid4().hex},
        "involvedObject": {"kind": kind, **about._asdict()},
        "lastTimestamp": written(datetime.now(UTC).replace(microsecond=0)),
        "reason": reason,
        "message": message,
        "type": "Warning" if "Failed" in reason else "Normal",
    }
    await retry_write(lambda: api.create(EVENTS.path(about.namespace), event))
