"""HAMi, which hands out parts of NVIDIA cards by the MiB."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import annotations_of
from labspawner.cluster.client.quantities import Quantity, count_in, whole
from labspawner.core.base.resources import MIB
from labspawner.core.ledger.fleet import Fleet
from labspawner.core.model.cards import Card, CardKind, Enforcement, GpuAsk, Vendor
from labspawner.core.model.hardware import Assignment

COUNT = "nvidia.com/gpu"
MEMORY = "nvidia.com/gpumem"
PERCENTAGE = "nvidia.com/gpumem-percentage"

REGISTER = "hami.io/node-nvidia-register"
CORDONED = "hami.io/device-cordon"
ALLOCATED = "hami.io/vgpu-devices-allocated"
ASSIGNED_NODE = "hami.io/vgpu-node"
USE_TYPE = "nvidia.com/use-gputype"
AVOID_TYPE = "nvidia.com/nouse-gputype"

DEFAULT_SCHEDULER = "hami-scheduler"
OPT_OUT = {"hami.io/webhook": "ignore"}
"""The label that keeps HAMi's webhook from taking over a pod that asks for `nvidia.com/gpu`."""


@dataclass
class Hami:
    scheduler: str = DEFAULT_SCHEDULER

    name = "hami"

    def cards(self, node: Json) -> tuple[Card, ...]:
        annotations = annotations_of(node)
        register = annotations.get(REGISTER, "").strip()
        cordoned = {id.strip() for id in annotations.get(CORDONED, "").split(",")}
        devices = json.loads(register) if register.startswith("[") else _before_2_8(register)
        return tuple(
            Card(
                str(device["id"]),
                CardKind(
                    provider=self.name,
                    resource=COUNT,
                    vendor=Vendor.NVIDIA,
                    model=_model(str(device.get("type", ""))),
                    vram=int(device.get("devmem", 0)) * MIB,
                    enforcement=Enforcement.COOPERATIVE,
                    divisible=True,
                ),
                int(device.get("count", 0)),
                # HAMi leaves out zero values, so a missing "health" is false.
                healthy=device.get("health") is True and device["id"] not in cordoned,
            )
            for device in devices
            # In that mode HAMi rounds a request up to a slice, by a table that only it has.
            if device.get("mode") != "mig"
        )

    def asked(self, resources: Mapping[str, Quantity]) -> GpuAsk | None:
        memory, percent = whole(resources.get(MEMORY, 0)), whole(resources.get(PERCENTAGE, 0))
        count = whole(resources.get(COUNT, 1 if memory or percent else 0))
        return (
            GpuAsk(count, memory * MIB, resource=COUNT, percent=percent or 100) if count else None
        )

    def assigned(self, pod: Json) -> Assignment | None:
        annotations = annotations_of(pod)
        node = pod["spec"].get("nodeName") or annotations.get(ASSIGNED_NODE)
        entries = annotations.get(ALLOCATED, "").replace(";", ":").split(":")
        devices = [entry.split(",") for entry in entries]
        cards = tuple(
            (fields[0], mib * MIB)
            for fields in devices
            if len(fields) >= 3 and (mib := count_in(fields[2])) is not None
        )
        return Assignment(node, cards, reported=True) if node and cards else None

    def limits(self, kind: CardKind, ask: GpuAsk) -> dict[str, str]:
        # A plain number of MiB: HAMi would read "12Gi" as twelve billion of them.
        return {COUNT: str(ask.count), MEMORY: str(ask.vram // MIB)}

    def steer(self, pod: Json, chosen: Sequence[CardKind], fleet: Fleet) -> None:
        # HAMi's webhook skips pods that name another scheduler, as the chart's do.
        pod["spec"]["schedulerName"] = self.scheduler
        annotations = pod["metadata"]["annotations"]
        wanted = sorted({kind.model for kind in chosen})
        others = sorted({kind.model for kind in fleet.kinds if kind.divisible} - {*wanted})
        # Left to itself, HAMi would put small requests on large cards. An operator's choice stands.
        if not others or annotations.keys() & {USE_TYPE, AVOID_TYPE}:
            return
        annotations[USE_TYPE] = ",".join(wanted)
        # Types match as substrings, so asking for an A10 would also accept an A100.
        if longer := [
            each for each in others if any(one.lower() in each.lower() for one in wanted)
        ]:
            annotations[AVOID_TYPE] = ",".join(longer)

    def quota(self, vram: int, kinds: Sequence[CardKind]) -> dict[str, str]:
        # Kubernetes enforces the first key, per card. HAMi enforces the second, over all cards.
        mib = str(vram // MIB)
        quota = {f"requests.{MEMORY}": mib, f"limits.{MEMORY}": mib}
        # Before 2.10, HAMi takes a limit of 0 for no limit.
        return quota if vram else {**quota, f"requests.{COUNT}": "0"}


def _before_2_8(register: str) -> Iterator[Json]:
    for entry in filter(None, register.split(":")):
        id, count, memory, _cores, model, _numa, health, *rest = entry.split(",")
        yield {
            "id": id,
            "count": count,
            "devmem": memory,
            "type": model,
            "health": health == "true",
            "mode": rest[1] if rest[1:] else None,
        }


def _model(reported: str) -> str:
    """The driver's name for a card, without the "NVIDIA-" that HAMi puts before it."""
    return reported.removeprefix("NVIDIA-")
