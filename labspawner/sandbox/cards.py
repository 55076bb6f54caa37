"""A scheduler extender that assigns simulated cards as HAMi's does.

It shares no arithmetic with the hub's ledger, so that each is a check on the other.
"""

import json
from collections import Counter

from aiohttp import web

from labspawner.cluster.client.api import PODS, Json, KubeApi
from labspawner.cluster.client.labelling import annotations_of, labels_of
from labspawner.cluster.client.quantities import whole
from labspawner.cluster.client.watch import Ref
from labspawner.cluster.gpus import hami
from labspawner.cluster.objects.pods import has_ended, limits_of

Share = tuple[str, int]
"""A card's id, and the MiB taken of it."""


class CardScheduler:
    def __init__(self, api: KubeApi, nodes: dict[str, Json]) -> None:
        self._api = api
        self._nodes = nodes
        self._assigned: dict[str, list[Share]] = {}

    def pod_changed(self, pod: Json) -> None:
        uid = pod["metadata"]["uid"]
        if has_ended(pod):
            self._assigned.pop(uid, None)
        elif "nodeName" in pod["spec"] and (allocated := annotations_of(pod).get(hami.ALLOCATED)):
            entries = [
                entry.split(",") for entry in allocated.replace(";", ":").split(":") if entry
            ]
            self._assigned[uid] = [(fields[0], int(fields[2])) for fields in entries]

    def pod_gone(self, ref: Ref) -> None:
        self._assigned.pop(ref.uid, None)

    async def filter(self, request: web.Request) -> web.Response:
        arguments = await request.json()
        pod, names = arguments["Pod"], arguments["NodeNames"]
        ref = Ref.of(pod)
        if not self._is_for_hami(pod):
            return web.json_response({"NodeNames": names})
        self._assigned.pop(ref.uid, None)
        offers = {name: offer for name in names if (offer := self._offer(name, pod))}
        if not offers:
            failed = dict.fromkeys(names, "CardInsufficientMemory")
            return web.json_response({"NodeNames": [], "FailedNodes": failed})
        node = min(offers, key=lambda name: offers[name][0])
        containers = offers[node][1]
        self._assigned[ref.uid] = [share for shares in containers for share in shares]
        allocated = "".join(
            "".join(f"{card},NVIDIA,{mib},0:" for card, mib in shares) + ";"
            for shares in containers
        )
        annotations = {hami.ASSIGNED_NODE: node, hami.ALLOCATED: allocated}
        changes = {"metadata": {"uid": ref.uid, "annotations": annotations}}
        try:
            await self._api.patch(PODS.path(ref.namespace, ref.name), changes)
        except BaseException:
            self._assigned.pop(ref.uid, None)
            raise
        return web.json_response({"NodeNames": [node]})

    def _is_for_hami(self, pod: Json) -> bool:
        """Whether HAMi is installed and the pod has not opted out of its webhook."""
        is_installed = any(hami.REGISTER in annotations_of(node) for node in self._nodes.values())
        return is_installed and not hami.OPT_OUT.items() <= labels_of(pod).items()

    def _offer(self, node: str, pod: Json) -> tuple[int, list[list[Share]]] | None:
        """The MiB that would be left on the chosen cards, and each container's shares."""
        register = (
            annotations_of(self._nodes[node]).get(hami.REGISTER) if node in self._nodes else None
        )
        if not register:
            return None
        devices = [each for each in _devices(register) if _is_wanted(each, pod)]
        held = [share for shares in self._assigned.values() for share in shares]
        tenants = Counter(card for card, _ in held)
        free = {device["id"]: device["devmem"] for device in devices}
        for card, mib in held:
            free[card] = free.get(card, 0) - mib
        containers = []
        for container in pod["spec"]["containers"]:
            limits = limits_of(container)
            mib, percent = (
                whole(limits.get(hami.MEMORY, 0)),
                whole(limits.get(hami.PERCENTAGE, 100)),
            )
            count = whole(limits.get(hami.COUNT, 1 if mib else 0))
            serving = [
                (device["id"], taken)
                for device in devices
                if (taken := mib or device["devmem"] * percent // 100) <= free[device["id"]]
                and tenants[device["id"]] < device["count"]
            ]
            if len(serving) < count:
                return None
            shares = sorted(serving, key=lambda share: free[share[0]])[:count]
            for card, taken in shares:
                free[card] -= taken
                tenants[card] += 1
            containers.append(shares)
        return sum(free[card] for shares in containers for card, _ in shares), containers


def _devices(register: str) -> list[Json]:
    if register.startswith("["):
        return list(json.loads(register))
    rows = [entry.split(",") for entry in register.split(":") if entry]
    return [
        {
            "id": row[0],
            "count": int(row[1]),
            "devmem": int(row[2]),
            "type": row[4],
            "health": row[6] == "true",
        }
        for row in rows
    ]


def _is_wanted(device: Json, pod: Json) -> bool:
    def listed_in(annotation: str) -> bool:
        parts = annotations_of(pod).get(annotation, "").lower().split(",")
        return any(part.strip() and part.strip() in device["type"].lower() for part in parts)

    wanted = hami.USE_TYPE not in annotations_of(pod) or listed_in(hami.USE_TYPE)
    return bool(device.get("health")) and wanted and not listed_in(hami.AVOID_TYPE)
