"""Tenants, nodes, cards and what is free of them as JSON."""

from typing_extensions import TypedDict

from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Language, written
from labspawner.core.ledger.capacity import Capacity, NodeUse, Share
from labspawner.core.ledger.guarantees import Guarantee
from labspawner.hub.web.api.responses.common import (
    AmountsModel,
    HolderModel,
    amounts_model,
    holder_model,
)
from labspawner.operations.queue.availability import ModelAvailability


class GuaranteeModel(TypedDict):
    """A tenant's guarantee of so many `cards`.

    `in_force` is less while cards are out of service. Of those it is `short` of the ones that
    others' work is still on. `used` is how many cards of the model its work fills.
    """

    model: str
    cards: int
    in_force: int
    short: int
    used: float


class TenantModel(TypedDict):
    """A tenant. Its `limit` has only the resources that are limited."""

    name: str
    labs: int
    used: AmountsModel
    spare: AmountsModel
    limit: dict[str, float]
    guarantees: list[GuaranteeModel]


class CardModel(TypedDict):
    model: str
    provider: str
    vram: float
    healthy: bool
    holders: list[HolderModel]


class MaintenanceModel(TypedDict):
    deadline: str
    reason: str


class NodeModel(TypedDict):
    name: str
    available: bool
    cordoned: bool
    maintenance: MaintenanceModel | None
    empty: bool
    cpu: float
    memory: float
    holders: list[HolderModel]
    cards: list[CardModel]


class CapacityModel(TypedDict):
    """The cluster's totals, every tenant, and one page of nodes. `used` leaves `spare` out."""

    used: AmountsModel
    spare: AmountsModel
    total: AmountsModel
    tenants: list[TenantModel]
    nodes: list[NodeModel]


class AvailabilityModel(TypedDict):
    """What is free of one card model. `vram` is of one card.

    What spare jobs have counts as free. Cards that are idle but `promised` do not.
    """

    model: str
    short_name: str
    cards: int
    free_cards: int
    largest_free: float
    vram: float
    divisible: bool
    on_demand: bool
    waiting: int
    promised: int
    label: str


def availability_model(model: ModelAvailability, language: Language) -> AvailabilityModel:
    return {
        "model": model.model,
        "short_name": model.short_name,
        "cards": model.cards,
        "free_cards": model.free_cards,
        "largest_free": Resource.VRAM.public(model.largest_free),
        "vram": Resource.VRAM.public(model.vram),
        "divisible": model.divisible,
        "on_demand": model.on_demand,
        "waiting": model.waiting,
        "promised": model.promised,
        "label": language.say(model.text),
    }


def capacity_model(capacity: Capacity, offset: int, limit: int) -> CapacityModel:
    used, total = capacity.totals
    names = capacity.node_names[offset : offset + limit]
    return {
        "used": amounts_model(used),
        "spare": amounts_model(capacity.spare),
        "total": amounts_model(total),
        "tenants": [
            {
                "name": tenant.name,
                "labs": tenant.labs,
                "used": amounts_model(tenant.used),
                "limit": {key.value: key.public(amount) for key, amount in tenant.limit.items()},
                "spare": amounts_model(tenant.spare),
                "guarantees": list(map(_guarantee_model, tenant.guarantees)),
            }
            for tenant in capacity.tenants
        ],
        "nodes": [node_model(capacity.node(name)) for name in names],
    }


def _guarantee_model(guarantee: Guarantee) -> GuaranteeModel:
    return {
        "model": guarantee.model,
        "cards": guarantee.asked,
        "in_force": guarantee.in_force,
        "short": guarantee.short,
        "used": round(guarantee.used, 2),
    }


def node_model(use: NodeUse) -> NodeModel:
    node = use.node
    maintenance: MaintenanceModel | None = None
    if node.maintenance:
        maintenance = {
            "deadline": written(node.maintenance.deadline),
            "reason": node.maintenance.reason,
        }
    return {
        "name": node.name,
        "available": node.available,
        "cordoned": node.cordoned,
        "maintenance": maintenance,
        "empty": use.is_empty,
        "cpu": Resource.CPU.public(node.cpu),
        "memory": Resource.MEMORY.public(node.memory),
        "holders": _holder_models(use.shares),
        "cards": [
            {
                "model": card.kind.model,
                "provider": card.kind.provider,
                "vram": Resource.VRAM.public(card.vram),
                "healthy": card.healthy,
                "holders": _holder_models(shares),
            }
            for card, shares in use.cards
        ],
    }


def _holder_models(shares: list[Share]) -> list[HolderModel]:
    return [
        {"lab": each.lab, **holder_model(each.workload), **amounts_model(each.amounts)}
        for each in shares
    ]
