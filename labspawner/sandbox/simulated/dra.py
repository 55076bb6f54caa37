"""What NVIDIA's DRA driver publishes. The real scheduler allocates from it."""

from collections.abc import Iterable, Iterator

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import SIMULATED
from labspawner.core.base.resources import MIB
from labspawner.sandbox.description import Gpus, NodeGroup

_DRIVER = "gpu.nvidia.com"


def class_manifests() -> list[Json]:
    def one(kind: str) -> Json:
        test = f"device.driver == '{_DRIVER}' && device.attributes['{_DRIVER}'].type == '{kind}'"
        return {
            "metadata": {"name": f"{kind}.nvidia.com", "labels": {SIMULATED: "true"}},
            "spec": {"selectors": [{"cel": {"expression": test}}]},
        }

    return [one("gpu"), one("mig")]


def slice_manifests(groups: Iterable[NodeGroup]) -> list[Json]:
    return [
        {
            "metadata": {"name": f"{name}-{_DRIVER}", "labels": {SIMULATED: "true"}},
            "spec": {
                "driver": _DRIVER,
                "nodeName": name,
                "pool": {"name": name, "generation": 1, "resourceSliceCount": 1},
                "devices": list(_devices(name, group.gpus)),
            },
        }
        for group in groups
        if group.gpus and group.gpus.kind == "dra"
        for name in group.names
    ]


def _devices(node: str, gpus: Gpus) -> Iterator[Json]:
    """The healthy cards, or the MIG slices in their place."""

    def device(name: str, vram: int, **attributes: str) -> Json:
        attributes |= {"productName": gpus.model, "uuid": f"{node}-{name}"}
        return {
            "name": name,
            "attributes": {key: {"string": text} for key, text in attributes.items()},
            "capacity": {"memory": {"value": f"{vram // MIB}Mi"}},
        }

    for card in (f"gpu-{index}" for index in range(gpus.count - gpus.unhealthy)):
        if not gpus.slices:
            yield device(card, gpus.vram, type="gpu")
        for each in gpus.slices:
            for number in range(each.count):
                name = f"{card}-mig-{each.profile.replace('.', '')}-{number}"
                parent = f"{node}-{card}"
                yield device(name, each.vram, type="mig", profile=each.profile, parentUUID=parent)
