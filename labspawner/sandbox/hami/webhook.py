"""HAMi's admission webhook: it completes a pod's request, sends it to HAMi, or denies it."""

import json
from base64 import b64encode

from aiohttp import web

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.quantities import whole
from labspawner.cluster.objects.pods import containers_of
from labspawner.sandbox.description import HamiSettings
from labspawner.sandbox.hami.devices import request_of
from labspawner.sandbox.hami.scheduler import NAME, Scheduler

_NOT_IGNORED = {
    "matchExpressions": [{"key": "hami.io/webhook", "operator": "NotIn", "values": ["ignore"]}]
}
# HAMi is sent every pod and leaves the others as they are. This spares the calls.
_ASKS_FOR_A_DEVICE = (
    "(object.spec.containers + object.spec.?initContainers.orValue([]))"
    ".exists(each, each.?resources.?limits.orValue({}).exists(name, name.contains('/')))"
)


def registration(url: str, certificate: bytes) -> Json:
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    webhook = {
        "name": "vgpu.hami.io",
        "clientConfig": {"url": url, "caBundle": b64encode(certificate).decode()},
        "rules": [{**pods, "operations": ["CREATE"]}],
        "namespaceSelector": _NOT_IGNORED,
        "objectSelector": _NOT_IGNORED,
        "matchConditions": [{"name": "devices", "expression": _ASKS_FOR_A_DEVICE}],
        "failurePolicy": "Ignore",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "hami-webhook"},
        "webhooks": [webhook],
    }


async def review(scheduler: Scheduler, request: web.Request) -> web.Response:
    asked = await request.json()
    spec = asked["request"]["object"]["spec"]
    answer: Json = {"uid": asked["request"]["uid"], "allowed": True}
    if spec.get("schedulerName") in (None, "default-scheduler", NAME):
        if denial := admit(spec, asked["request"]["namespace"], scheduler):
            answer |= {"allowed": False, "status": {"code": 403, "message": denial}}
        else:
            patch = json.dumps([{"op": "replace", "path": "/spec", "value": spec}])
            answer |= {"patchType": "JSONPatch", "patch": b64encode(patch.encode()).decode()}
    return web.json_response(
        {"apiVersion": asked["apiVersion"], "kind": asked["kind"], "response": answer}
    )


def admit(spec: Json, namespace: str, scheduler: Scheduler) -> str | None:
    """Change a pod's spec as HAMi does, and return its denial, if any."""
    settings, containers = scheduler.settings, containers_of(spec)
    asking = [each for each in containers if _complete(each, settings)]
    if not asking:
        return None
    for each in containers:
        if each.get("securityContext", {}).get("privileged"):
            return f"container {each['name']} is privileged"
    spec["schedulerName"] = NAME
    if spec.get("nodeName"):
        return "pod has node assigned"

    def mib(container: Json) -> int:
        request = request_of(container, settings)
        return request.cards * request.mib

    most = max([sum(map(mib, spec["containers"])), *map(mib, spec.get("initContainers", ()))])
    return (
        None if not most or scheduler.is_in_quota(namespace, most) else "exceeding resource quota"
    )


def _complete(container: Json, settings: HamiSettings) -> bool:
    """Fill in a container's defaults, and return whether it asks for a card."""
    names, limits = settings.resources, container.get("resources", {}).get("limits", {})
    if limits.keys() & {names.memory, names.percentage, names.cores}:
        limits.setdefault(names.count, "1")
    if names.count not in limits:
        return False
    if names.percentage in limits:
        takes_all = whole(limits[names.percentage]) == 100
    else:
        takes_all = names.memory not in limits
    if takes_all:
        limits.setdefault(names.cores, "100")
    return True
