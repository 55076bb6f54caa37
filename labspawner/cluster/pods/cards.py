"""Giving a pod the cards that it was admitted to, and keeping every other card from it."""

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.cluster.gpus import Providers
from labspawner.cluster.gpus.resources import TOLERATIONS
from labspawner.cluster.objects.pods import containers_of, limits_of, set_variables
from labspawner.core.base.resources import MIB
from labspawner.core.ledger.fleet import Fleet
from labspawner.core.model.cards import CardKind, Vendor
from labspawner.core.model.request import Plan

NO_CARDS: Json = {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}


def planned_limits(plan: Plan, gpus: Providers) -> dict[str, str]:
    return gpus.limits(plan.cards[0], plan.gpu) if plan.gpu and plan.cards else {}


def has_gpus_as_planned(pod: Json, plan: Plan, gpus: Providers) -> bool:
    if gpus.dra.claimed(pod):
        return False
    spec = pod["spec"]
    main = spec["containers"][0]
    others = (each for each in containers_of(spec) if each is not main)
    is_same = gpus.asked(limits_of(main)) == gpus.asked(planned_limits(plan, gpus))
    return is_same and not any(gpus.asked(limits_of(each)) for each in others)


def asks_for_cards(pod: Json, gpus: Providers) -> bool:
    by_limits = (gpus.asked(limits_of(container)) for container in containers_of(pod["spec"]))
    return any(by_limits) or gpus.dra.claimed(pod) is not None


def tolerate_gpu_nodes(spec: Json) -> None:
    tolerations = spec.setdefault("tolerations", [])
    tolerations += [each for each in TOLERATIONS if each not in tolerations]


def give_cards(pod: Json, plan: Plan, gpus: Providers, fleet: Fleet) -> None:
    """Give a pod the cards that the final check chose, which may differ from the first check's."""
    spec = pod["spec"]
    assignment = plan.workload.assignment
    main = spec["containers"][0]
    vram = assignment.vram // MIB if assignment else 0
    if plan.gpu:
        limits = planned_limits(plan, gpus)
        for side, amounts in main["resources"].items():
            if side in ("limits", "requests"):
                others = {name: amounts[name] for name in amounts if not gpus.is_about_gpus(name)}
                main["resources"][side] = others | limits
    if plan.cards:
        # A device plugin's limits do not say how much VRAM they stand for.
        pod["metadata"]["annotations"][labelling.VRAM] = str(vram)
        send_to_cards(pod, plan.cards, gpus, fleet)
    variables = {
        "LAB_NAME": plan.lab.name,
        "LAB_GPUS": str(len(plan.cards)),
        "LAB_VRAM_MIB": str(vram // max(1, len(plan.cards))),
    }
    set_variables(main, variables)
    _hide_unasked_cards(spec, gpus)


def send_to_cards(pod: Json, cards: tuple[CardKind, ...], gpus: Providers, fleet: Fleet) -> None:
    gpus.of(cards[0]).steer(pod, cards, fleet)
    if gpus.runtime_class and cards[0].vendor is Vendor.NVIDIA:
        pod["spec"].setdefault("runtimeClassName", gpus.runtime_class)


def _hide_unasked_cards(spec: Json, gpus: Providers) -> None:
    """Hide the cards from containers that asked for none. CUDA images ask for all by a variable."""
    for container in containers_of(spec):
        others = [each for each in container.get("env") or () if each["name"] != NO_CARDS["name"]]
        ask = gpus.asked(limits_of(container))
        has_nvidia = ask is not None and gpus.vendor_of(ask.resource) is Vendor.NVIDIA
        container["env"] = others if has_nvidia else [*others, NO_CARDS]
