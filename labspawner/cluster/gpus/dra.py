"""NVIDIA's DRA driver: whole cards and MIG slices, which a pod asks for with a claim."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

from labspawner.cluster.client.api import RESOURCE_CLAIM_TEMPLATES, Json
from labspawner.cluster.client.quantities import Quantity, whole
from labspawner.cluster.client.watch import Ref
from labspawner.cluster.gpus.models import vram_of
from labspawner.core.base.resources import MIB
from labspawner.core.ledger.fleet import Fleet
from labspawner.core.model.cards import Card, CardKind, Enforcement, GpuAsk, Vendor
from labspawner.core.model.hardware import Assignment

DRIVER = "gpu.nvidia.com"
CLASSES = {"gpu": "gpu.nvidia.com", "mig": "mig.nvidia.com"}
"""The DeviceClass of each type of device. It stands in a kind's `resource`."""

_CLAIM = "labspawner-gpus"

Name = tuple[str, str]
"""A namespace, and the name of a claim or a template in it."""


@dataclass(frozen=True)
class _Claim:
    ask: GpuAsk | None
    cards: tuple[str, ...] = ()
    """The ids of the devices that it was given."""


class Dra:
    """Unlike a device plugin's, its cards and holders are in objects of their own, kept here."""

    name = "dra"

    def __init__(self) -> None:
        self.templates: dict[Name, GpuAsk | None] = {}
        self.payers: dict[Name, str] = {}
        """For each claim in use, the uid of the one pod that is charged for it."""
        self._claims: dict[Name, _Claim] = {}
        self._slices: defaultdict[str, dict[str, Json]] = defaultdict(dict)
        self._vram: dict[str, int] = {}
        """Of every device that was seen, since pods keep theirs while the driver restarts."""

    def put_slice(self, item: Json) -> str | None:
        """Returns the node that it is about."""
        node: str | None = item["spec"].get("nodeName")
        if node and item["spec"]["driver"] == DRIVER:
            self._slices[node][item["metadata"]["name"]] = item["spec"]
            self._vram |= {card.id: card.vram for card in _cards_in(item["spec"])}
        return node

    def drop_slice(self, name: str) -> str | None:
        """Returns the node that it was about."""
        return next((node for node, of in self._slices.items() if of.pop(name, None)), None)

    def put_claim(self, item: Json) -> None:
        results = item.get("status", {}).get("allocation", {}).get("devices", {}).get("results", ())
        cards = tuple(
            f"{each['pool']}/{each['device']}"
            for each in results
            if each["driver"] == DRIVER and not each.get("adminAccess")
        )
        ask = _ask_in(item["spec"])
        if cards:
            # Whatever class it named, and however many it left open.
            ask = replace(ask or GpuAsk(0, resource=DRIVER), count=len(cards))
        self._claims[Ref.of(item)[:2]] = _Claim(ask, cards)

    def drop_claim(self, name: Name) -> None:
        self._claims.pop(name, None)

    def put_template(self, item: Json) -> None:
        self.templates[Ref.of(item)[:2]] = _ask_in(item["spec"]["spec"])

    def has_unsized_devices(self, node: str) -> bool:
        pools = self._current_slices(node)
        return any(not _vram_of(each) for spec in pools for each, _type in _devices_in(spec))

    def cards(self, node: Json) -> tuple[Card, ...]:
        specs = self._current_slices(node["metadata"].get("name", ""))
        return tuple(card for spec in specs for card in _cards_in(spec))

    def asked(self, resources: Mapping[str, Quantity]) -> GpuAsk | None:
        return None

    def claimed(self, pod: Json) -> GpuAsk | None:
        """What a pod asks for through the claims that it is charged for."""
        asks = [claim.ask for claim in self._charged_to(pod) if claim.ask]
        return replace(asks[0], count=sum(ask.count for ask in asks)) if asks else None

    def assigned(self, pod: Json) -> Assignment | None:
        ids = [id for claim in self._charged_to(pod) for id in claim.cards]
        if not (ids and (node := pod["spec"].get("nodeName"))):
            return None
        return Assignment(node, tuple((id, self._vram.get(id, 0)) for id in ids), reported=True)

    def limits(self, kind: CardKind, ask: GpuAsk) -> dict[str, str]:
        return {}

    def steer(self, pod: Json, chosen: Sequence[CardKind], fleet: Fleet) -> None:
        """Give the main container a claim on such cards, unless the site has given it one."""
        if self.claimed(pod) is None:
            spec, template = pod["spec"], _template(chosen)["metadata"]["name"]
            claim = {"name": _CLAIM, "resourceClaimTemplateName": template}
            spec.setdefault("resourceClaims", []).append(claim)
            resources = spec["containers"][0].setdefault("resources", {})
            resources.setdefault("claims", []).append({"name": _CLAIM})

    def may_pin(self, pod: Json) -> bool:
        # The selectors of a site's own claim are not read, and may rule out any node.
        return self.claimed(pod) is None

    def pin(self, pod: Json, cards: Collection[str]) -> None:
        """The node is enough, since its devices of one kind are alike."""

    def avoid(self, pod: Json, cards: Collection[str]) -> None:
        """Any that it takes leaves as many of that kind."""

    def objects_for(self, pod: Json, chosen: Sequence[CardKind]) -> list[Json]:
        is_steered = any(each["name"] == _CLAIM for each in pod["spec"].get("resourceClaims", ()))
        return [_template(chosen)] if is_steered else []

    def quota(self, vram: int, kinds: Sequence[CardKind]) -> dict[str, str]:
        """A quota in devices, which is all that Kubernetes counts: as many as of the smallest."""
        smallest: dict[str, int] = {}
        for kind in kinds:
            if kind.provider == self.name:
                smallest[kind.resource] = min(kind.vram, smallest.get(kind.resource, kind.vram))
        return {
            f"{name}.deviceclass.resource.k8s.io/devices": str(vram // size)
            for name, size in smallest.items()
        }

    def _current_slices(self, node: str) -> list[Json]:
        """The slices of each pool's latest generation, if all of them are there."""
        specs = [spec for _name, spec in sorted(self._slices.get(node, {}).items())]
        current = []
        for pool in sorted({spec["pool"]["name"] for spec in specs}):
            of_pool = [spec for spec in specs if spec["pool"]["name"] == pool]
            latest = max(spec["pool"].get("generation", 0) for spec in of_pool)
            of_pool = [spec for spec in of_pool if spec["pool"].get("generation", 0) == latest]
            if len(of_pool) >= of_pool[0]["pool"]["resourceSliceCount"]:
                current += of_pool
        return current

    def _charged_to(self, pod: Json) -> Iterator[_Claim]:
        """A pod's claims that no other pod pays for. A template stands for one yet to be made."""
        metadata = pod["metadata"]
        for name, template in claims_named_by(pod):
            claim = self._claims.get(name) if name else None
            if name and self.payers.get(name, metadata.get("uid")) != metadata.get("uid"):
                continue
            yield claim or _Claim(self.templates.get(template) if template else None)


def claims_named_by(pod: Json) -> list[tuple[Name | None, Name | None]]:
    """Each of a pod's claims, once it has a name, with the template that it is made from."""
    status, entries = pod.get("status", {}), pod["spec"].get("resourceClaims") or ()
    if extended := status.get("extendedResourceClaimStatus"):
        entries = [*entries, {"name": "", "resourceClaimName": extended["resourceClaimName"]}]
    if not entries:
        return []
    made = {
        each["name"]: each.get("resourceClaimName")
        for each in status.get("resourceClaimStatuses", ())
    }

    def in_namespace(name: str | None) -> Name | None:
        return (pod["metadata"].get("namespace", ""), name) if name else None

    named = (
        (
            in_namespace(each.get("resourceClaimName") or made.get(each["name"])),
            in_namespace(each.get("resourceClaimTemplateName")),
        )
        for each in entries
    )
    # Two entries can name one claim, but each entry of a template gets a claim of its own.
    unique = {name or index: (name, template) for index, (name, template) in enumerate(named)}
    return list(unique.values())


def _ask_in(spec: Json) -> GpuAsk | None:
    requests: Iterator[Json] = (
        each.get("exactly") or next(iter(each.get("firstAvailable", ())), {})
        for each in spec.get("devices", {}).get("requests", ())
    )
    ours = [
        each
        for each in requests
        if each.get("deviceClassName") in CLASSES.values() and not each.get("adminAccess")
    ]
    count = sum(each.get("count") or 1 for each in ours)
    return GpuAsk(count, resource=ours[0]["deviceClassName"]) if ours else None


def _attribute(device: Json, name: str) -> str:
    return str(device.get("attributes", {}).get(name, {}).get("string", ""))


def _devices_in(spec: Json) -> Iterator[tuple[Json, str]]:
    typed = ((each, _attribute(each, "type")) for each in spec.get("devices", ()))
    return ((each, type) for each, type in typed if type in CLASSES)


def _vram_of(device: Json) -> int | None:
    if memory := device.get("capacity", {}).get("memory"):
        return whole(memory["value"]) // MIB * MIB
    return vram_of(
        _attribute(device, "profile").partition(".")[2] or _attribute(device, "productName")
    )


def _cards_in(spec: Json) -> Iterator[Card]:
    for device, type in _devices_in(spec):
        if not (vram := _vram_of(device)):
            continue
        told = {key: _attribute(device, key) for key in ("productName", "profile")}
        kind = CardKind(
            provider=Dra.name,
            resource=CLASSES[type],
            vendor=Vendor.NVIDIA,
            model=" MIG ".join(filter(None, told.values())) or "NVIDIA GPU",
            vram=vram,
            enforcement=Enforcement.HARDWARE,
            selector=tuple((key, value) for key, value in told.items() if value),
            preemptible=False,
        )
        is_tainted = any(each.get("effect") != "None" for each in device.get("taints", ()))
        yield Card(f"{spec['pool']['name']}/{device['name']}", kind, healthy=not is_tainted)


def _template(chosen: Sequence[CardKind]) -> Json:
    """The template for these cards. None can be changed, so its name follows from its content."""
    tests = sorted(
        {
            " && ".join(
                f"device.attributes[{json.dumps(DRIVER)}].{key} == {json.dumps(value)}"
                for key, value in kind.selector
            )
            or "true"
            for kind in chosen
        }
    )
    exactly = {
        "deviceClassName": chosen[0].resource,
        "count": len(chosen),
        "selectors": [{"cel": {"expression": " || ".join(tests)}}],
    }
    digest = sha256(json.dumps(exactly).encode()).hexdigest()[:10]
    return {
        "apiVersion": RESOURCE_CLAIM_TEMPLATES.version,
        "kind": "ResourceClaimTemplate",
        "metadata": {"name": f"{_CLAIM}-{digest}"},
        "spec": {"spec": {"devices": {"requests": [{"name": "gpus", "exactly": exactly}]}}},
    }
