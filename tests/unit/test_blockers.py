"""Who is asked when the cluster or the tenant is full and the lab is not."""

from labspawner.core.base.resources import CORE, Resource
from labspawner.core.model.labs import Role
from labspawner.core.model.options import read_options
from labspawner.core.model.policy import Tenant
from labspawner.core.model.request import Request
from labspawner.operations.workloads.blockers import blockers
from labspawner.operations.workloads.release_requests import askable, offers
from tests.unit.builders import ANA, BEN, World, lab, node

MINE = lab("mine", "XL", ana=Role.OWNER)


def asked(world, **options):
    request = Request("id", ANA, "work", read_options({"lab": "mine", **options}, {}))
    found = blockers(world.snapshot, request, world.check(**options))
    return [(where, holder.user, holder.name) for where, holder in found]


def test_only_work_whose_end_would_be_enough_is_asked_for():
    world = World([node(cards=(24,))], [MINE, lab("his", "XL", ben=Role.OWNER)])
    world.launch(BEN, "large", lab="his", gpus=1, vram="16Gi")
    world.launch(BEN, "small", lab="his", gpus=1, vram="2Gi")
    world.launch(BEN, "no-gpu", lab="his")
    assert asked(world, gpus=1, vram="12Gi") == [("his", "ben", "large")]
    assert [name for *_, name in asked(world, gpus=1, vram="24Gi")] == ["large", "small"]


def test_work_on_a_node_that_could_not_take_the_request_is_left_alone():
    nodes = [node("small", cards=(8,)), node("large", cards=(24,))]
    world = World(nodes, [MINE, lab("his", "XL", ben=Role.OWNER)])
    world.launch(BEN, "elsewhere", lab="his", gpus=1, vram="8Gi")
    world.launch(ANA, "own", gpus=1, vram="20Gi")
    assert asked(world, gpus=1, vram="12Gi") == []


def test_a_holder_whom_the_refusal_hides_can_be_asked_without_being_named():
    tenants = {"default": Tenant("default"), "closed": Tenant("closed", frozenset({"staff"}))}
    labs = [MINE, lab("his", "XL", "closed", ben=Role.OWNER)]
    world = World([node(cards=(24,))], labs, tenants=tenants)
    world.launch(BEN, "train", lab="his", gpus=1, vram="24Gi")
    refusal = world.check(gpus=1, vram="8Gi")
    assert askable(refusal) == []
    assert str(dict(offers(refusal))["ask"]) == "Tell whoever holds it that you are waiting"
    assert asked(world, gpus=1, vram="8Gi") == [("his", "ben", "train")]


def test_those_who_fill_the_tenant_are_asked():
    tenants = {"default": Tenant("default", limit={Resource.CPU: 4 * CORE})}
    world = World(labs=[MINE, lab("his", "XL", ben=Role.OWNER)], tenants=tenants)
    world.launch(BEN, "train", lab="his", cpu=4)
    assert asked(world, cpu=1) == [("his", "ben", "train")]
