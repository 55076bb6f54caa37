"""HAMi, which hands out parts of NVIDIA cards by the MiB."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import annotations_of, labels_of
from labspawner.cluster.client.quantities import Quantity, count_in, whole
from labspawner.cluster.gpus.models import vram_of
from labspawner.cluster.gpus.resources import NVIDIA
from labspawner.core.base.resources import MIB
from labspawner.core.ledger.fleet import Fleet
from labspawner.core.model.cards import Card, CardKind, Enforcement, GpuAsk, Vendor
from labspawner.core.model.hardware import Assignment

REGISTER = "hami.io/node-nvidia-register"
CORDONED = "hami.io/device-cordon"
ALLOCATED = "hami.io/vgpu-devices-allocated"
ASSIGNED_NODE = "hami.io/vgpu-node"
USE_TYPE = "nvidia.com/use-gputype"
AVOID_TYPE = "nvidia.com/nouse-gputype"
USE_CARDS = "nvidia.com/use-gpuuuid"
AVOID_CARDS = "nvidia.com/nouse-gpuuuid"
_WISHES = {USE_TYPE, AVOID_TYPE, USE_CARDS, AVOID_CARDS, "nvidia.com/numa-bind"}

DEFAULT_SCHEDULER = "hami-scheduler"
OPT_OUT = {"hami.io/webhook": "ignore"}
"""The label that keeps HAMi's webhook from taking over a pod that asks for `nvidia.com/gpu`."""

# A card's size differs a little between drivers, and with error correction.
_SAME_SIZE = 1.1


@dataclass(frozen=True)
class ResourceNames:
    count: str = NVIDIA
    memory: str = "nvidia.com/gpumem"
    percentage: str = "nvidia.com/gpumem-percentage"
    cores: str = "nvidia.com/gpucores"

    def __contains__(self, name: str) -> bool:
        return name in (self.count, self.memory, self.percentage, self.cores)


USUAL_NAMES = ResourceNames()


class _Share(NamedTuple):
    card: str
    mib: int
    cores: int


@dataclass(frozen=True)
class Hami:
    scheduler: str = DEFAULT_SCHEDULER
    resources: ResourceNames = USUAL_NAMES
    memory_factor: int = 1
    memory_scaling: float = 1
    oversubscribes: bool = False

    name = "hami"

    def cards(self, node: Json) -> tuple[Card, ...]:
        """The registered cards, as far as the node agrees: the annotation outlives the plugin."""
        status, resource = node.get("status", {}), self.resources.count
        if resource not in status.get("capacity", {}) or not is_registered(node, resource):
            return ()
        is_served = whole(status.get("allocatable", {}).get(resource, 0)) > 0
        cordoned = {id.strip() for id in annotations_of(node).get(CORDONED, "").split(",")}
        devices = registered_devices(node)
        return tuple(
            Card(
                str(device["id"]),
                CardKind(
                    provider=self.name,
                    resource=resource,
                    vendor=Vendor.NVIDIA,
                    model=_model(device),
                    vram=self._vram(device, devices, node),
                    enforcement=Enforcement.COOPERATIVE,
                    divisible=True,
                    step=self._unit,
                    preemptible=False,
                ),
                int(device.get("count", 0)),
                # HAMi leaves out zero values, so a missing "health" is false.
                healthy=is_served and device.get("health") is True and device["id"] not in cordoned,
                cores=int(device.get("devcore", 0)),
            )
            for device in devices
            # In that mode HAMi rounds a request up to a slice, by a table that only it has.
            if device.get("mode") != "mig"
        )

    def asked(self, resources: Mapping[str, Quantity]) -> GpuAsk | None:
        names = self.resources
        memory, percent, cores = (
            whole(resources.get(name, 0)) for name in (names.memory, names.percentage, names.cores)
        )
        # Its webhook gives one card to a container that asks for any of those.
        count = whole(resources.get(names.count, 1 if memory or percent or cores else 0))
        if not count:
            return None
        vram, percent, cores = memory * self._unit, percent or 100, min(cores, 100)
        return GpuAsk(count, vram, resource=names.count, percent=percent, cores=cores)

    def assigned(self, pod: Json) -> Assignment | None:
        annotations = annotations_of(pod)
        node = pod["spec"].get("nodeName") or annotations.get(ASSIGNED_NODE)
        if not (node and ALLOCATED in annotations and (shares := _held_by(pod))):
            return None
        cards = tuple((each.card, each.mib * MIB) for each in shares)
        cores = tuple((each.card, each.cores) for each in shares if each.cores)
        return Assignment(node, cards, reported=True, cores=cores)

    def limits(self, kind: CardKind, ask: GpuAsk) -> dict[str, str]:
        # A plain number: HAMi would read "12Gi" as twelve billion MiB.
        names = self.resources
        limits = {names.count: str(ask.count), names.memory: str(-(-ask.vram // self._unit))}
        return limits | ({names.cores: str(ask.cores)} if ask.cores else {})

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

    def may_pin(self, pod: Json) -> bool:
        return _WISHES.isdisjoint(annotations_of(pod))

    def pin(self, pod: Json, cards: Collection[str]) -> None:
        # Left to itself, HAMi spreads pods over the emptiest cards.
        pod["metadata"]["annotations"][USE_CARDS] = ",".join(cards)

    def avoid(self, pod: Json, cards: Collection[str]) -> None:
        if cards:
            annotations = pod["metadata"]["annotations"]
            annotations[AVOID_CARDS] = ",".join(
                filter(None, (annotations.get(AVOID_CARDS), *cards))
            )

    def objects_for(self, pod: Json, chosen: Sequence[CardKind]) -> list[Json]:
        return []

    def quota(self, vram: int, kinds: Sequence[CardKind]) -> dict[str, str]:
        # Kubernetes enforces the first key, per card. HAMi enforces the second, over all cards.
        names, units = self.resources, vram // self._unit
        quota = {f"{side}.{names.memory}": str(units) for side in ("requests", "limits")}
        # Before 2.10, HAMi takes a limit of 0 for no limit.
        return quota if vram else {**quota, f"requests.{names.count}": "0"}

    @property
    def _unit(self) -> int:
        return self.memory_factor * MIB

    def _vram(self, device: Json, devices: Sequence[Json], node: Json) -> int:
        """A card's real size, unless the operator wants all that HAMi has scaled it to."""
        registered = int(device.get("devmem", 0))
        if self.oversubscribes:
            return registered * MIB
        # The label describes only one of a node's models.
        is_alike = all(each.get("type") == device.get("type") for each in devices)
        labelled = count_in(labels_of(node).get(f"{NVIDIA}.memory", "")) if is_alike else None
        real = labelled * MIB if labelled else vram_of(_model(device))
        if real is None:
            return int(registered / max(self.memory_scaling, 1)) * MIB
        return real if registered * MIB > real * _SAME_SIZE else registered * MIB


def pinned_cards(pod: Json) -> frozenset[str]:
    return frozenset(filter(None, annotations_of(pod).get(USE_CARDS, "").split(",")))


def registered_devices(node: Json) -> list[Json]:
    register = annotations_of(node).get(REGISTER, "").strip()
    return list(json.loads(register) if register.startswith("[") else _before_2_8(register))


def is_registered(node: Json, resource: str = NVIDIA) -> bool:
    """Whether HAMi has registered a node, and NVIDIA's own plugin has not taken its place."""
    if REGISTER not in annotations_of(node):
        return False
    devices = registered_devices(node)
    units = whole(node.get("status", {}).get("capacity", {}).get(resource, 0))
    replicas = count_in(labels_of(node).get(f"{NVIDIA}.replicas", "")) or 1
    its_own = sum(int(each.get("count", 0)) for each in devices)
    return not 0 < units <= len(devices) * replicas < its_own


def _held_by(pod: Json) -> list[_Share]:
    """The shares of lasting containers, topped up to those of an init container yet to run."""
    spec = pod["spec"]
    lists = annotations_of(pod)[ALLOCATED].removesuffix(";").split(";")
    # Init containers are listed from 2.9 on, and come first.
    inits = spec.get("initContainers") or ()
    inits = inits if len(lists) > len(spec.get("containers", ())) else ()
    brief = {index for index, each in enumerate(inits) if each.get("restartPolicy") != "Always"}
    held = [
        each for index, text in enumerate(lists) if index not in brief for each in _shares(text)
    ]
    if pod.get("status", {}).get("phase") == "Running":
        return held
    for share in (each for index in brief if index < len(lists) for each in _shares(lists[index])):
        there = [each for each in held if each.card == share.card]
        mib = share.mib - sum(each.mib for each in there)
        cores = share.cores - sum(each.cores for each in there)
        if mib > 0 or cores > 0:
            held.append(_Share(share.card, max(mib, 0), max(cores, 0)))
    return held


def _shares(text: str) -> Iterator[_Share]:
    for fields in (entry.split(",") for entry in text.split(":")):
        if len(fields) >= 3 and (mib := count_in(fields[2])) is not None:
            yield _Share(fields[0], mib, count_in("".join(fields[3:4])) or 0)


def _before_2_8(register: str) -> Iterator[Json]:
    for entry in filter(None, register.split(":")):
        id, count, memory, cores, model, _numa, health, *rest = entry.split(",")
        yield {
            "id": id,
            "count": count,
            "devmem": memory,
            "devcore": cores,
            "type": model,
            "health": health == "true",
            "mode": rest[1] if rest[1:] else None,
        }


def _model(device: Json) -> str:
    """The driver's name for a card, without the "NVIDIA-" that HAMi puts before it."""
    return str(device.get("type", "")).removeprefix("NVIDIA-")
