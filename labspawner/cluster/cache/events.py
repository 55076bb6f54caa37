"""The few events that explain a start. A cluster has tens of thousands, and none is listed."""

from collections import OrderedDict
from collections.abc import Mapping

from labspawner.cluster.client.api import Json

NOT_PROVISIONED = "NotProvisioned"
"""Our name for Karpenter's `FailedScheduling`. The scheduler's own is in the pod's status too."""
_KARPENTERS_WORDS = "Failed to schedule pod"

_TELLING = frozenset(
    {
        NOT_PROVISIONED,
        "ExternalProvisioning",
        "FailedAttachVolume",
        "FailedCreatePodSandBox",
        "FailedMount",
        "FailedResourceClaimCreation",
        "FailedScaleUp",
        "Nominated",
        "NotTriggerScaleUp",
        "ProvisioningFailed",
        "ProvisioningSucceeded",
        "Pulled",
        "Pulling",
        "SuccessfulAttachVolume",
        "TriggeredScaleUp",
    }
)
# A selector can only exclude, so it names the commonest of the rest.
_COMMON = "BackOff Created Killing Scheduled Started SuccessfulCreate Unhealthy"
FIELD_SELECTOR = ",".join(f"reason!={reason}" for reason in _COMMON.split())

_MOST_OBJECTS = 2000
_LONGEST_MESSAGE = 1000


class EventCache:
    def __init__(self) -> None:
        self._by_uid: OrderedDict[str, dict[str, str]] = OrderedDict()

    def about(self, uid: str | None) -> Mapping[str, str]:
        """The latest message of each reason, oldest first."""
        return self._by_uid.get(uid or "", {})

    def add(self, event: Json) -> bool:
        """Whether it was worth keeping."""
        reason, uid = event.get("reason"), event["involvedObject"].get("uid")
        if reason == "FailedScheduling" and event.get("message", "").startswith(_KARPENTERS_WORDS):
            reason = NOT_PROVISIONED
        if reason not in _TELLING or not uid:
            return False
        said = self._by_uid.setdefault(uid, {})
        said.pop(reason, None)
        said[reason] = event.get("message", "")[:_LONGEST_MESSAGE]
        self._by_uid.move_to_end(uid)
        if len(self._by_uid) > _MOST_OBJECTS:
            self._by_uid.popitem(last=False)
        return True
