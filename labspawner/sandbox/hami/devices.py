"""Which cards of one node HAMi gives a pod, or its reason for giving none."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import annotations_of
from labspawner.cluster.client.quantities import whole
from labspawner.cluster.objects.pods import containers_of, limits_of
from labspawner.sandbox.description import HamiSettings

REGISTER = "hami.io/node-nvidia-register"
_CORDON = "hami.io/device-cordon"
_CARD_POLICY = "hami.io/gpu-scheduler-policy"


class NoFit(Exception):
    """A node's verdict, in HAMi's words."""


class Request(NamedTuple):
    """What one container asks of each card. With no `mib` it takes `percent` of the memory."""

    cards: int
    mib: int
    percent: int
    cores: int


class Share(NamedTuple):
    card: str
    mib: int
    cores: int


Allocation = list[list[Share]]
"""The shares of each container, init containers first."""


@dataclass
class Device:
    id: str
    type: str
    slots: int
    mib: int
    cores: int
    is_healthy: bool
    is_cordoned: bool = False
    used_slots: int = 0
    used_mib: int = 0
    used_cores: int = 0

    def take(self, share: Share) -> None:
        self.used_slots += 1
        self.used_mib += share.mib
        self.used_cores += share.cores


def devices_of(node: Json) -> list[Device]:
    annotations = annotations_of(node)
    register = annotations.get(REGISTER, "")
    if register.startswith("["):
        rows = json.loads(register)
    else:
        keys = ("id", "count", "devmem", "devcore", "type", "numa", "health")
        rows = [dict(zip(keys, row.split(","), strict=False)) for row in register.split(":") if row]
    return [
        Device(
            row["id"],
            row["type"],
            slots=int(row.get("count", 0)),
            mib=int(row.get("devmem", 0)),
            cores=int(row.get("devcore", 0)),
            is_healthy=row.get("health") in (True, "true"),
            is_cordoned=row["id"] in _listed(annotations, _CORDON),
        )
        for row in rows
    ]


def request_of(container: Json, settings: HamiSettings) -> Request:
    def amount(resource: str) -> int:
        return whole(limits_of(container).get(resource, 0))

    names = settings.resources
    return Request(
        amount(names.count),
        amount(names.memory) * settings.memory_factor,
        amount(names.percentage) or 100,
        min(amount(names.cores), 100),
    )


def fullness(devices: Sequence[Device]) -> float:
    """The score of a card or a node: the shares of its slots, memory and cores that are taken."""
    parts = (
        (sum(each.used_slots for each in devices), sum(each.slots for each in devices)),
        (sum(each.used_mib for each in devices), sum(each.mib for each in devices)),
        (sum(each.used_cores for each in devices), sum(each.cores for each in devices)),
    )
    return sum(used / total for used, total in parts) if all(total for _, total in parts) else 0


def held_by(pod: Json, allocation: Allocation) -> list[Share]:
    """What a pod holds: its containers' shares, topped up to its largest init container's."""
    inits = len(pod["spec"].get("initContainers") or ())
    held = [share for shares in allocation[inits:] for share in shares]
    if pod.get("status", {}).get("phase") == "Running":
        return held
    for share in (share for shares in allocation[:inits] for share in shares):
        same = [each for each in held if each.card == share.card]
        mib = share.mib - sum(each.mib for each in same)
        cores = share.cores - sum(each.cores for each in same)
        if mib > 0 or cores > 0:
            held.append(Share(share.card, max(mib, 0), max(cores, 0)))
    return held


def allocate(
    pod: Json, devices: Sequence[Device], settings: HamiSettings, is_in_quota: Callable[[int], bool]
) -> Allocation:
    """Each container's shares, or `NoFit`. `is_in_quota` is asked about the pod's total MiB."""
    inits = len(pod["spec"].get("initContainers") or ())
    allocation: Allocation = []

    def may_have(shares: list[Share]) -> bool:
        return is_in_quota(sum(each.mib for each in held_by(pod, [*allocation, shares])))

    for index, container in enumerate(containers_of(pod["spec"])):
        # Init containers run one at a time, so each finds the cards as they were.
        cards = [replace(each) for each in devices] if index < inits else devices
        request = request_of(container, settings)
        allocation.append(_fit(request, cards, annotations_of(pod), may_have))
    return allocation


def _fit(
    request: Request,
    devices: Sequence[Device],
    annotations: Mapping[str, str],
    may_have: Callable[[list[Share]], bool],
) -> list[Share]:
    if request.cards > len(devices):
        raise NoFit("NodeInsufficientDevice")
    sign = -1 if annotations.get(_CARD_POLICY) == "binpack" else 1
    shares: list[Share] = []
    reasons = Counter[str]()
    # As HAMi has it: the best is sorted last, and tried first.
    for device in sorted(devices, key=lambda each: -sign * fullness([each]))[::-1]:
        if len(shares) == request.cards:
            break
        share = Share(device.id, request.mib or device.mib * request.percent // 100, request.cores)
        if reason := _objection(device, share, annotations, may_have([*shares, share])):
            reasons[reason] += 1
        else:
            shares.append(share)
            device.take(share)
    if len(shares) == request.cards:
        return shares
    if shares:
        reasons["AllocatedCardsInsufficientRequest"] = len(shares)
    raise NoFit(", ".join(sorted(f"{n}/{len(devices)} {code}" for code, n in reasons.items())))


def _objection(
    device: Device, share: Share, annotations: Mapping[str, str], is_in_quota: bool
) -> str | None:
    """The first of HAMi's tests that the card fails."""

    def is_excluded(what: str, matches: Callable[[str], bool]) -> bool:
        wanted = _listed(annotations, f"nvidia.com/use-{what}")
        unwanted = _listed(annotations, f"nvidia.com/nouse-{what}")
        return any(map(matches, unwanted)) or (bool(wanted) and not any(map(matches, wanted)))

    free_cores = device.cores - device.used_cores
    failures = {
        "CardNotHealth": not device.is_healthy,
        "CardCordoned": device.is_cordoned,
        "CardTypeMismatch": is_excluded(
            "gputype", lambda part: part.upper() in device.type.upper()
        ),
        "CardUuidMismatch": is_excluded("gpuuuid", lambda id: id == device.id),
        "CardTimeSlicingExhausted": device.used_slots >= device.slots,
        "ResourceQuotaNotFit": not is_in_quota,
        "CardInsufficientMemory": device.mib - device.used_mib < share.mib,
        "CardInsufficientCore": free_cores < share.cores,
        "ExclusiveDeviceAllocateConflict": (
            device.cores == share.cores == 100 and device.used_slots > 0
        ),
        "CardComputeUnitsExhausted": device.cores > 0 and free_cores == share.cores == 0,
    }
    return next((code for code, has_failed in failures.items() if has_failed), None)


def _listed(annotations: Mapping[str, str], key: str) -> list[str]:
    parts: Iterable[str] = annotations.get(key, "").split(",")
    return [part.strip() for part in parts if part.strip()]
