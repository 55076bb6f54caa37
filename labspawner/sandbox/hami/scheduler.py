"""HAMi's scheduler extender: it narrows kube-scheduler's nodes to one, and names the cards."""

from collections import defaultdict
from contextlib import suppress
from functools import partial

from aiohttp import web

from labspawner.cluster.client.api import PODS, Json, KubeApi
from labspawner.cluster.client.labelling import annotations_of
from labspawner.cluster.client.quantities import whole
from labspawner.cluster.client.watch import Ref
from labspawner.cluster.objects.pods import containers_of, has_ended
from labspawner.sandbox.description import HamiSettings
from labspawner.sandbox.hami import devices
from labspawner.sandbox.hami.devices import Allocation, Device, NoFit, Share

NAME = "hami-scheduler"
ALLOCATED = "hami.io/vgpu-devices-allocated"
_NODE = "hami.io/vgpu-node"
_NODE_POLICY = "hami.io/node-scheduler-policy"


class Scheduler:
    def __init__(self, api: KubeApi, settings: HamiSettings) -> None:
        self.settings = settings
        self._api = api
        self._nodes: dict[str, Json] = {}
        self._held: dict[Ref, list[Share]] = {}
        self._quotas: dict[str, int] = {}

    def node_changed(self, node: Json) -> None:
        self._nodes[node["metadata"]["name"]] = node

    def node_gone(self, ref: Ref) -> None:
        self._nodes.pop(ref.name, None)

    def pod_changed(self, pod: Json) -> None:
        annotations = annotations_of(pod)
        if has_ended(pod):
            self._held.pop(Ref.of(pod), None)
        elif _NODE in annotations and ALLOCATED in annotations:
            self._held[Ref.of(pod)] = devices.held_by(pod, decode(annotations[ALLOCATED]))

    def pod_gone(self, ref: Ref) -> None:
        self._held.pop(ref, None)

    def quota_changed(self, quota: Json) -> None:
        self.quota_gone(ref := Ref.of(quota))
        limit = quota["spec"].get("hard", {}).get(f"limits.{self.settings.resources.memory}")
        if limit is not None:
            self._quotas[ref.namespace] = whole(limit) * self.settings.memory_factor

    def quota_gone(self, ref: Ref) -> None:
        self._quotas.pop(ref.namespace, None)

    def is_in_quota(self, namespace: str, mib: int) -> bool:
        """Whether this much more keeps to `limits.…gpumem`, which Kubernetes itself ignores."""
        held = (shares for ref, shares in self._held.items() if ref.namespace == namespace)
        used = sum(share.mib for shares in held for share in shares)
        return namespace not in self._quotas or used + mib <= self._quotas[namespace]

    async def filter(self, request: web.Request) -> web.Response:
        arguments = await request.json()
        pod, names = arguments["Pod"], arguments["NodeNames"]
        asks = (devices.request_of(each, self.settings) for each in containers_of(pod["spec"]))
        # Here one kube-scheduler stands for both, and calls its extender for the other's pods too.
        if pod["spec"]["schedulerName"] != NAME or not any(ask.cards for ask in asks):
            return web.json_response({"NodeNames": names})
        ref = Ref.of(pod)
        self._held.pop(ref, None)
        offers, failures = self._offers(pod, names)
        if not offers:
            return web.json_response({"FailedNodes": failures})
        choose = min if annotations_of(pod).get(_NODE_POLICY) == "spread" else max
        _score, node, allocation = choose(offers)
        self._held[ref] = devices.held_by(pod, allocation)
        annotations = {_NODE: node, ALLOCATED: _encode(allocation)}
        changes = {"metadata": {"uid": ref.uid, "annotations": annotations}}
        try:
            await self._api.patch(PODS.path(ref.namespace, ref.name), changes)
        except BaseException:
            self._held.pop(ref, None)
            raise
        return web.json_response({"NodeNames": [node]})

    def _offers(
        self, pod: Json, names: list[str]
    ) -> tuple[list[tuple[float, str, Allocation]], dict[str, str]]:
        """The nodes that fit, each with its score and allocation, and the others' reasons."""
        shares_of = defaultdict(list)
        for share in (share for shares in self._held.values() for share in shares):
            shares_of[share.card].append(share)
        is_in_quota = partial(self.is_in_quota, pod["metadata"]["namespace"])
        offers, failures = [], {}
        for name in names:
            if not (cards := self._devices(name)):
                failures[name] = "node unregistered"
                continue
            for card in cards:
                for share in shares_of[card.id]:
                    card.take(share)
            score = devices.fullness(cards)
            try:
                offers.append(
                    (score, name, devices.allocate(pod, cards, self.settings, is_in_quota))
                )
            except NoFit as verdict:
                failures[name] = str(verdict)
        return offers, failures

    def _devices(self, name: str) -> list[Device]:
        """A node's cards. HAMi forgets one that has nothing allocatable, or a garbled register."""
        node = self._nodes.get(name)
        if node and whole(node["status"]["allocatable"].get(self.settings.resources.count, 0)):
            with suppress(KeyError, TypeError, ValueError):
                return devices.devices_of(node)
        return []


def decode(annotation: str) -> Allocation:
    return [
        [
            Share(card, int(mib), int(cores))
            for card, _vendor, mib, cores in (row.split(",") for row in container.split(":") if row)
        ]
        for container in annotation.split(";")[:-1]
    ]


def _encode(allocation: Allocation) -> str:
    return "".join(
        "".join(f"{each.card},NVIDIA,{each.mib},{each.cores}:" for each in shares) + ";"
        for shares in allocation
    )
