"""How far a new pod has come, and whether its start can still succeed."""

import re

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import is_deleting
from labspawner.cluster.pods.diagnosis.ending import (
    disruption,
    pod_failed,
    why_it_ended,
    why_it_exited,
)
from labspawner.cluster.pods.diagnosis.stages import (
    PATIENCE_SECONDS,
    Facts,
    LatestEvents,
    Stage,
    failing,
    is_transient,
)
from labspawner.cluster.pods.diagnosis.status import (
    condition,
    container_statuses,
    details_of,
    is_serving,
    latest_exit,
    main_status,
    waiting,
)
from labspawner.cluster.pods.diagnosis.unscheduled import before_scheduling
from labspawner.core.base.refusals import Code, Problem
from labspawner.core.base.text import _, quoted

FIRST_STAGE = Stage(10, _("It fits. Asking the cluster for it."))
CHOOSING_AGAIN = Stage(20, _("It did not get the card that was chosen for it. Choosing again."))

_PERCENT = 50
_BAD_IMAGE = {"ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName"}
_NO_SUCH_IMAGE = re.compile(r"not found|denied|unauthorized|manifest unknown", re.IGNORECASE)
_BAD_CONFIGURATION = {"CreateContainerConfigError", "CreateContainerError", "RunContainerError"}
# A new namespace gets kube-root-ca.crt a moment after it is made.
_MISSING = re.compile(
    r'(?:secret|configmap)s? "(?!kube-root-ca)([^"]+)" not found'
    r"|couldn't find key \S+ in (?:Secret|ConfigMap) [^/\s]+/(\S+)",
    re.IGNORECASE,
)
_VOLUME_TROUBLE = ("FailedAttachVolume", "FailedMount")
# A node that has just started lacks its storage driver, and a volume needs time to leave a node.
_VOLUME_DELAYS = (
    "registered CSI drivers",
    "exclusively attached",
    "kube-root-ca",
    "failed to sync",
)


_LASTING = re.compile(r"denied|does not exist|no such|NotFound|InvalidArgument", re.IGNORECASE)
_PULL_RETRY_SECONDS = 300
_MOUNT_RETRY_SECONDS = 60


def pull_error_of(pod: Json) -> str:
    states = map(waiting, container_statuses(pod))
    return next((details_of(each) for each in states if each.get("reason") == "ErrImagePull"), "")


def assess(facts: Facts) -> Stage:
    pod = facts.pod
    if is_deleting(pod):
        return failing(_PERCENT, why_it_ended(pod, is_gone=True) or pod_failed(pod))
    if problem := disruption(pod):
        return failing(_PERCENT, problem)
    for container in container_statuses(pod):
        if stage := _stuck(pod, container, facts.pull_error):
            return stage
    if pod["status"].get("phase") == "Failed":
        return failing(_PERCENT, pod_failed(pod))
    if "nodeName" not in pod["spec"]:
        return before_scheduling(facts)
    if is_serving(pod):
        return Stage(80, _("Waiting for Jupyter to answer."))
    has_mounted = condition(pod, "PodReadyToStartContainers") or any(
        "waiting" not in container.get("state", {}) for container in container_statuses(pod)
    )
    latest = [*facts.events][-1] if facts.events else ""
    if latest in _VOLUME_TROUBLE and not has_mounted:
        return _volume_trouble(facts.events[latest])
    return _on_its_node(facts.events, latest)


def _on_its_node(events: LatestEvents, latest: str) -> Stage:
    if latest == "Pulling":
        text = _("Fetching the image. A large one can take several minutes.")
        return Stage(60, text, events[latest], slow=True)
    if latest == "FailedCreatePodSandBox":
        return Stage(
            _PERCENT, _("Its node has trouble setting it up, and keeps trying."), events[latest]
        )
    return Stage(70 if latest == "Pulled" else _PERCENT, _("Starting the container."))


def _stuck(pod: Json, container: Json, pull_error: str) -> Stage | None:
    state = waiting(container)
    reason, details = state.get("reason"), details_of(state)
    if reason in _BAD_IMAGE or (reason == "ErrImagePull" and _NO_SUCH_IMAGE.search(details)):
        text = _(
            "The image {image} cannot be fetched. Choose another environment, "
            "or tell an administrator.",
            image=container["image"],
        )
        problem = Problem("bad_image", text, details)
        if reason == "ImagePullBackOff" and is_transient(f"{pull_error} {details}"):
            text = _("The image's registry is busy or not answering. Its node keeps trying.")
            return Stage(
                60,
                text,
                pull_error or details,
                slow=True,
                problem=problem,
                patience=_PULL_RETRY_SECONDS,
            )
        return failing(_PERCENT, problem)
    if latest_exit(container).get("reason") == "StartError":
        reason, details = "RunContainerError", details_of(latest_exit(container))
    if reason in _BAD_CONFIGURATION and not is_transient(details):
        text = _("The environment is set up wrongly and cannot start. Tell an administrator.")
        problem = _missing(details) or Problem("bad_configuration", text, details)
        return failing(_PERCENT, problem, PATIENCE_SECONDS)

    code = latest_exit(container).get("exitCode")
    if container is main_status(pod) and code is not None:
        text = _(
            "Jupyter stopped as it started, with exit code {code}. Tell an administrator "
            "if this happens again.",
            code=code,
        )
        return failing(_PERCENT, why_it_exited(pod, container, text))
    # The others get a second try, since a helper may only have been too early.
    if code and (reason == "CrashLoopBackOff" or pod["status"].get("phase") == "Failed"):
        text = _(
            "Its helper container {name} failed, with exit code {code}. Tell an administrator.",
            name=container["name"],
            code=code,
        )
        return failing(_PERCENT, why_it_exited(pod, container, text))
    return None


def _volume_trouble(message: str) -> Stage:
    if is_transient(message) or any(sign in message for sign in _VOLUME_DELAYS):
        return Stage(40, _("Waiting for a volume to attach."), message, slow=True)
    if "already used by" in message:
        text = _("One of its volumes is in use on another node. Stop what uses it first.")
        problem = Problem(Code.VOLUME_BUSY, text, message)
    else:
        text = _("One of its volumes would not attach. Try again, or tell an administrator.")
        problem = _missing(message) or Problem("volume_not_attached", text, message)
    # A mount that succeeds on a retry sends no event, and the next step can be a while in coming.
    may_pass = "code = Internal" in message or (
        message.startswith("Mount") and not _LASTING.search(message)
    )
    if problem.code == "volume_not_attached" and may_pass:
        text = _("One of its volumes would not attach. Its node keeps trying.")
        return Stage(40, text, message, slow=True, problem=problem, patience=_MOUNT_RETRY_SECONDS)
    return failing(40, problem, PATIENCE_SECONDS)


def _missing(message: str) -> Problem | None:
    if not (found := _MISSING.search(message)):
        return None
    text = _(
        "Its environment needs the Secret or ConfigMap {name}, which is missing or incomplete in "
        "this lab. Tell an administrator.",
        name=quoted(found[1] or found[2]),
    )
    return Problem("missing_secret", text, message)
