"""Looking things up in a pod's status."""

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import is_deleting
from labspawner.cluster.objects.pods import has_ended


def is_serving(pod: Json) -> bool:
    status = pod["status"]
    containers = status.get("containerStatuses", ())
    return (
        status.get("phase") == "Running"
        and "podIP" in status
        and not is_deleting(pod)
        and bool(containers)
        and all(container["ready"] for container in containers)
    )


def condition(pod: Json, name: str, status: str = "True") -> Json:
    """The pod's condition of this type, or an empty one unless it has that status."""
    conditions = pod["status"].get("conditions") or ()
    return next(
        (each for each in conditions if (each["type"], each["status"]) == (name, status)), {}
    )


def container_statuses(pod: Json) -> list[Json]:
    status = pod["status"]
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def main_status(pod: Json) -> Json:
    name = pod["spec"]["containers"][0]["name"]
    return next((each for each in container_statuses(pod) if each["name"] == name), {})


def waiting(container: Json) -> Json:
    state: Json = container.get("state", {}).get("waiting", {})
    return state


def latest_exit(container: Json) -> Json:
    """A container's latest exit, if any. After a restart in place it is only in `lastState`."""
    exits = (container.get(key, {}).get("terminated") for key in ("state", "lastState"))
    return next(filter(None, exits), {})


def main_exit(pod: Json) -> Json | None:
    """How the main container ended, if it has for good: a failed one is restarted in place."""
    ended: Json | None = main_status(pod).get("state", {}).get("terminated")
    if ended and (has_ended(pod) or ended["exitCode"] == 0):
        return ended
    return None


def details_of(report: Json) -> str:
    return ": ".join(filter(None, (report.get("reason"), report.get("message", "").strip())))
