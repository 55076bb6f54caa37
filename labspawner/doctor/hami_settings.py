"""Whether the hub's settings for HAMi are HAMi's own."""

from collections.abc import AsyncIterator
from dataclasses import asdict

import yaml

from labspawner.cluster.client.api import CONFIG_MAPS, Json
from labspawner.cluster.client.labelling import annotations_of
from labspawner.cluster.gpus.hami import REGISTER, USUAL_NAMES, registered_devices
from labspawner.core.base.resources import MIB
from labspawner.doctor.findings import Finding, failed, ok, some, warning
from labspawner.doctor.subject import Subject

OF_HAMI = "app.kubernetes.io/component=hami-scheduler"
_NAMES = {
    "count": "resourceCountName",
    "memory": "resourceMemoryName",
    "percentage": "resourceMemoryPercentageName",
    "cores": "resourceCoreName",
}


async def check(subject: Subject) -> AsyncIterator[Finding]:
    registered = [node for node in subject.nodes if REGISTER in annotations_of(node)]
    if not registered:
        return
    if (theirs := await _its_configuration(subject)) is None:
        remedy = "If it renames resources or scales memory, set Labs.hami_… to match."
        yield warning("hami", "HAMi's device-config.yaml was not found in any ConfigMap.", remedy)
    elif lines := _corrections(subject, theirs):
        yield failed("hami", "HAMi's configuration is not what the hub expects.", "\n".join(lines))
    else:
        yield ok("hami", "The hub's resource names and units are HAMi's.")
    if scaled := [node["metadata"]["name"] for node in registered if _is_scaled(subject, node)]:
        message = f"HAMi offers more VRAM than there is on {some(scaled)}."
        if subject.settings.bind_placement:
            yield ok("hami", f"{message} Labs get the real size.")
        else:
            remedy = "Set Labs.bind_placement = True, or HAMi's deviceMemoryScaling to 1."
            yield warning("hami", f"{message} It may put a pod on a card that is full.", remedy)
    if subject.report and subject.report.get("privileged"):
        yield warning(
            "hami",
            "Some notebooks have a privileged container. HAMi 2.10 denies them a GPU, and before "
            "that no VRAM cap holds for them.",
            "Remove it. In the chart, set singleuser.cloudMetadata.blockWithIptables to false.",
        )


async def _its_configuration(subject: Subject) -> Json | None:
    for item in (await subject.api.get(CONFIG_MAPS.path(), labelSelector=OF_HAMI))["items"]:
        try:
            return dict(yaml.safe_load(item["data"]["device-config.yaml"])["nvidia"])
        except (KeyError, TypeError, ValueError, yaml.YAMLError):
            continue
    return None


def _corrections(subject: Subject, theirs: Json) -> list[str]:
    """The lines of configuration that would make the hub agree with HAMi."""
    ours, usual, lines = subject.gpus.hami, asdict(USUAL_NAMES), []
    names = {key: theirs.get(option) or usual[key] for key, option in _NAMES.items()}
    if names != asdict(ours.resources):
        renamed = {key: name for key, name in names.items() if name != usual[key]}
        lines.append(f"c.Labs.hami_resources = {renamed}")
    if (factor := theirs.get("memoryFactor") or 1) != ours.memory_factor:
        lines.append(f"c.Labs.hami_memory_factor = {factor}")
    scaling = theirs.get("deviceMemoryScaling") or 1
    is_scaled = isinstance(scaling, int | float) and scaling > 1
    if is_scaled and scaling != ours.memory_scaling and not ours.oversubscribes:
        lines.append(f"c.Labs.hami_memory_scaling = {scaling}")
    return lines


def _is_scaled(subject: Subject, node: Json) -> bool:
    cards = subject.fleet.nodes[node["metadata"]["name"]].cards
    real = {card.id: card.vram for card in cards if card.kind.divisible}
    return bool(real) and any(
        int(each["devmem"]) * MIB > real[each["id"]]
        for each in registered_devices(node)
        if each["id"] in real
    )
