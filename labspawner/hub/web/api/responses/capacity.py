"""Tenants, nodes, cards and what is free of them as JSON."""

from typing_extensions import TypedDict

from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Language, written
from labspawner.core.ledger.capacity import Capacity, NodeUse, Share
from labspawner.hub.web.api.responses.common import (
    AmountsModel,
    HolderModel,
    amounts_model,
    holder_model,
)
from labspawner.operations.queue.availability import ModelAvailability


class TenantModel(TypedDict):
    """A tenant. Its `limit` has only the resources that are limited."""

    name: str
    labs: int
    used: AmountsModel
    limit: dict[str, float]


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
    """The cluster's totals, every tenant, and one page of nodes."""

    used: AmountsModel
    total: AmountsModel
    tenants: list[TenantModel]
    nodes: list[NodeModel]


class AvailabilityModel(TypedDict):
    """What is free of one card model. `vram` is of one card."""

    model: str
    short_name: str
    cards: int
    free_cards: int
    largest_free: float
    vram: float
    divisible: bool
    on_demand: bool
    waiting: int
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
        "label": language.say(model.text),
    }


def capacity_model(capacity: Capacity, offset: int, limit: int) -> CapacityModel:
    used, total = capacity.totals
    names = capacity.node_names[offset : offset + limit]
    return {
        "used": amounts_model(used),
        "total": amounts_model(total),
        "tenants": [
            {
                "name": tenant.name,
                "labs": tenant.labs,
                "used": amounts_model(tenant.used),
                "limit": {key.value: key.public(amount) for key, amount in tenant.limit.items()},
            }
            for tenant in capacity.tenants
        ],
        "nodes": [node_model(capacity.node(name)) for name in names],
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
