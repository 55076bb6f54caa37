"""What a pod's status means, in words."""

from dataclasses import dataclass

from labspawner.cluster.api import Json, KubeError
from labspawner.cluster.markings import is_deleting
from labspawner.cluster.pods import has_ended
from labspawner.core.refusals import Code, Problem
from labspawner.core.text import Text, _

_BAD_IMAGE = {"ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName"}
_BAD_CONFIGURATION = {"CreateContainerConfigError", "CreateContainerError", "RunContainerError"}


@dataclass(frozen=True)
class Stage:
    percent: int
    text: Text
    details: str = ""


def stage_of(pod: Json | None) -> Stage:
    if pod is None:
        return Stage(10, _("It fits. Asking the cluster for it."))
    if "nodeName" not in pod["spec"]:
        for condition in pod["status"].get("conditions", ()):
            if condition.get("reason") == "Unschedulable":
                text = _("Waiting for a node with room for it.")
                return Stage(25, text, condition.get("message", ""))
        return Stage(25, _("Finding a node and preparing the workspace."))
    if not is_serving(pod):
        return Stage(50, _("Fetching the image and starting the container."))
    return Stage(80, _("Waiting for Jupyter to answer."))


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


def main_exit(pod: Json) -> Json | None:
    """How the main container ended, if it has for good: a failed one is restarted in place."""
    ended: Json | None = _main_status(pod).get("state", {}).get("terminated")
    if ended and (has_ended(pod) or ended["exitCode"] == 0):
        return ended
    return None


def why_it_ended(pod: Json | None) -> Problem | None:
    """None if it still runs, or if Jupyter shut itself down."""
    if pod is None or is_deleting(pod):
        return Problem("pod_deleted", _("Its pod was deleted from outside the hub."))
    status = pod["status"]
    if status.get("phase") != "Failed":
        return None
    details = ": ".join(filter(None, (status.get("reason"), status.get("message"))))
    if status.get("reason") in ("Terminated", "NodeShutdown"):
        return Problem("node_shut_down", _("Its node was shut down."), details)
    return Problem("pod_failed", _("The cluster ended it."), details)


def why_it_cannot_start(pod: Json | None) -> Problem | None:
    """None while there is hope."""
    if problem := why_it_ended(pod):
        return problem
    assert pod is not None
    status = pod["status"]
    for container in (
        *status.get("initContainerStatuses", ()),
        *status.get("containerStatuses", ()),
    ):
        waiting = container.get("state", {}).get("waiting", {})
        details = waiting.get("message", "")
        if waiting.get("reason") in _BAD_IMAGE:
            text = _(
                "The image {image} cannot be fetched. Choose another environment, "
                "or tell an administrator.",
                image=container["image"],
            )
            return Problem("bad_image", text, details)
        if waiting.get("reason") in _BAD_CONFIGURATION:
            text = _("The environment is set up wrongly and cannot start. Tell an administrator.")
            return Problem("bad_configuration", text, details)
    main = _main_status(pod)
    for key in ("state", "lastState"):
        if ended := main.get(key, {}).get("terminated"):
            text = _(
                "Jupyter stopped as it started, with exit code {code}. Tell an administrator "
                "if this happens again.",
                code=ended["exitCode"],
            )
            return Problem("crashed", text, ended.get("message") or ended.get("reason", ""))
    return None


def why_it_was_rejected(error: KubeError) -> Problem:
    if "exceeded quota" in error.message:
        text = _("Kubernetes' own count says that the lab is full. Try again in a minute.")
        return Problem(Code.LAB_FULL, text, error.message)
    if error.passing:
        text = _("The cluster did not answer in time. Try again in a moment.")
        return Problem(Code.CLUSTER_UNREACHABLE, text, error.message)
    return Problem("rejected", _("The cluster rejected it. Tell an administrator."), error.message)


def _main_status(pod: Json) -> Json:
    name = pod["spec"]["containers"][0]["name"]
    statuses = pod["status"].get("containerStatuses", ())
    return next((each for each in statuses if each["name"] == name), {})
