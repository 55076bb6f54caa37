"""Why a pod that ran is over, or was restarted."""

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import is_deleting
from labspawner.cluster.client.quantities import whole
from labspawner.cluster.objects.pods import has_ended, limits_of
from labspawner.cluster.pods.diagnosis.status import (
    condition,
    details_of,
    latest_exit,
    main_exit,
    main_status,
    waiting,
)
from labspawner.core.base.refusals import DISK_FULL, OUT_OF_MEMORY, Problem
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, _, sentences

_NODE_LOST = ("DeletionByTaintManager", "DeletionByPodGC", "NodeLost")
_NO_SPACE = ("No space left on device", "Disk quota exceeded", "database or disk is full")


def is_over(pod: Json) -> bool:
    main = main_status(pod)
    return (
        has_ended(pod)
        or main_exit(pod) is not None
        or main.get("state", {}).get("terminated", {}).get("reason") == "OOMKilled"
        # It would hold its GPU for ever, and nobody could reach it.
        or waiting(main).get("reason") == "CrashLoopBackOff"
        # With no kubelet to confirm the deletion, the pod would never go.
        or (is_deleting(pod) and condition(pod, "DisruptionTarget").get("reason") in _NODE_LOST)
    )


def why_it_ended(pod: Json | None, is_gone: bool = False) -> Problem | None:
    """Why a pod ended, or None if Jupyter shut itself down.

    With `is_gone`, `pod` is as last seen.
    """
    deleted = Problem("pod_deleted", _("Its pod was deleted from outside the hub."))
    if pod is None:
        return deleted
    if problem := disruption(pod):
        return problem
    ended = latest_exit(main_status(pod))
    was_running = "running" in main_status(pod).get("state", {})
    if (is_gone or is_deleting(pod)) and (was_running or ended.get("reason") != "OOMKilled"):
        return deleted
    if ended.get("exitCode") or ended.get("reason") == "OOMKilled":
        crashed = _("Jupyter crashed, with exit code {code}.", code=ended["exitCode"])
        return why_it_exited(pod, main_status(pod), crashed)
    if pod["status"].get("phase") == "Failed":
        return pod_failed(pod)
    return None


def pod_failed(pod: Json) -> Problem:
    return Problem("pod_failed", _("The cluster ended it."), details_of(pod["status"]))


def why_it_was_restarted(pod: Json) -> Problem | None:
    main = main_status(pod)
    if not (ended := main.get("lastState", {}).get("terminated")):
        return None
    crashed = _("Jupyter crashed, with exit code {code}.", code=ended["exitCode"])
    problem = why_it_exited(pod, main, crashed)
    text = sentences([problem.text, _("It was restarted, and its kernels were lost.")])
    return Problem(problem.code, text, problem.details)


def why_it_exited(pod: Json, container: Json, otherwise: Text) -> Problem:
    ended = latest_exit(container)
    details = details_of(ended)
    if ended.get("reason") == "OOMKilled" and container is main_status(pod):
        limit = whole(limits_of(pod["spec"]["containers"][0]).get("memory", 0))
        text = _(
            "It ran out of memory: its limit was {limit}. That is main memory, not VRAM. "
            "Start it with more, or load less at a time.",
            limit=Resource.MEMORY.in_words(limit),
        )
        return Problem(OUT_OF_MEMORY, text, details)
    if any(sign in details for sign in _NO_SPACE):
        text = _("Its workspace is full, so Jupyter cannot run. Grow it, on the lab's page.")
        return Problem(DISK_FULL, text, details)
    return Problem("crashed", otherwise, details)


def disruption(pod: Json) -> Problem | None:
    status = pod["status"]
    if not (has_ended(pod) or is_deleting(pod)):
        return None
    report = status if status.get("reason") else condition(pod, "DisruptionTarget")
    found = _cause(report.get("reason", ""), report.get("message", ""))
    return found and Problem(*found, details_of(report))


def _cause(reason: str, message: str) -> tuple[str, Text] | None:
    if reason in _NODE_LOST:
        return "node_lost", _("Its node was lost. Start it again to get another.")
    if reason in ("Terminated", "NodeShutdown"):
        return "node_shut_down", _("Its node was shut down.")
    if reason in ("PreemptionByScheduler", "Preempting"):
        return "preempted", _("It was stopped to make room for work of a higher priority.")
    if reason == "EvictionByEvictionAPI":
        return "evicted", _(
            "It was evicted because its node was being emptied, as for maintenance. "
            "Start it again to get another."
        )
    if reason in ("Evicted", "TerminationByKubelet"):
        return "evicted", _why_evicted(message.lower())
    if reason == "UnexpectedAdmissionError":
        if "maximum request size" in message:
            return "gpu_rejected", _("These GPUs are shared, and a notebook can have only one.")
        return "gpu_rejected", _(
            "Its node could not hand over the GPU. Try again, and tell an administrator if this "
            "happens again."
        )
    if reason.startswith("OutOf") or reason == "NodeAffinity":
        return "node_rejected", _("Its node turned out to have no room for it. Try again.")
    return None


def _why_evicted(message: str) -> Text:
    if "labspawner-shm" in message:
        return _("It was evicted because /dev/shm outgrew its memory. Start it with more memory.")
    if any(sign in message for sign in ("ephemeral", "emptydir", "diskpressure")):
        return _(
            "It was evicted because its node ran short of scratch disk. Keep large files in the "
            "workspace or a data volume, not in /tmp."
        )
    if "memory" in message:
        return _("It was evicted because its node ran short of memory. Start it again.")
    return _("It was evicted because its node ran short of resources. Start it again.")
