"""A pod's status, as a kubelet would write it."""

from datetime import UTC, datetime

from labspawner.cluster.client.api import Json


def waiting(reason: str, message: str = "") -> Json:
    return {"waiting": {"reason": reason, "message": message}}


def running() -> Json:
    return {"running": {"startedAt": _now()}}


def terminated(code: int, message: str = "", reason: str = "", since: Json | None = None) -> Json:
    """`since` is the running state that it follows, if it ran."""
    reason = reason or ("Completed" if code == 0 else "Error")
    times = {**(since or running())["running"], "finishedAt": _now()}
    return {"terminated": {"exitCode": code, "reason": reason, "message": message, **times}}


def pod_status(
    pod: Json, phase: str, address: str, state: Json, last: Json | None = None, restarts: int = 0
) -> Json:
    """A pod's status. `state` is the main container's. Others are reported but not run."""
    main, *others = pod["spec"]["containers"]
    beside = running() if phase == "Running" else state
    # A kubelet runs no init container before it has mounted the pod's volumes.
    is_creating = state.get("waiting", {}).get("reason") == "ContainerCreating"
    before = waiting("PodInitializing") if is_creating else terminated(0)
    inits = [
        _container(each, beside if each.get("restartPolicy") == "Always" else before)
        for each in pod["spec"].get("initContainers", ())
    ]
    ready = "True" if "running" in state else "False"
    conditions = {
        "PodScheduled": "True",
        "Initialized": "True",
        "ContainersReady": ready,
        "Ready": ready,
    }
    return {
        "phase": phase,
        "startTime": pod["metadata"]["creationTimestamp"],
        "podIP": address,
        "podIPs": [{"ip": address}],
        "conditions": [{"type": name, "status": value} for name, value in conditions.items()],
        "initContainerStatuses": inits,
        "containerStatuses": [
            {**_container(main, state), "lastState": last or {}, "restartCount": restarts},
            *(_container(each, beside) for each in others),
        ],
    }


def shut_down(pod: Json) -> Json:
    """What a kubelet leaves of a pod when its node is switched off."""
    status = pod_status(pod, "Failed", pod["status"]["podIP"], terminated(137))
    return {**status, "reason": "Terminated", "message": "The sandbox was stopped."}


def _container(container: Json, state: Json) -> Json:
    return {
        "name": container["name"],
        "image": container.get("image", ""),
        "imageID": "",
        "state": state,
        "ready": "running" in state,
        "restartCount": 0,
    }


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
