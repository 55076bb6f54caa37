import pytest

from labspawner.core.admission.sizing import Sizing, grant_budget
from labspawner.core.base.fields import read
from labspawner.core.base.refusals import Refusal
from labspawner.core.base.resources import GIB, Resource
from labspawner.core.model.policy import Tenant
from tests.unit.builders import ANA, BEN, World, codes, lab, node, words

TENANTS = {"default": Tenant("default", limit={Resource.VRAM: 24 * GIB})}


def grant(world, lab=None, **body):
    tenant = world.snapshot.policy.tenant("default")
    try:
        return grant_budget(world.snapshot, ANA, tenant, read(Sizing, body), lab)
    except Refusal as refusal:
        return refusal


@pytest.fixture
def busy():
    world = World(tenants=TENANTS)
    world.launch(BEN, gpus=1)
    return world


def test_a_size_that_is_not_free_now_offers_those_that_are_and_anyway(busy):
    refusal = grant(busy, size="L")
    assert codes(refusal) == ["tenant_full"]
    assert "Lab vision, of ana, holds 12 GiB." in words(refusal)
    offered = [fix.options for fix in refusal.fixes]
    assert offered == [{"size": "CPU"}, {"size": "S"}, {"size": "M"}, {"size": "L", "anyway": True}]
    assert [codes(grant(busy, **options)) for options in offered] == [[]] * 4


def test_anyway_does_not_lift_a_tenants_cap(busy):
    assert "tenant_too_small" in codes(grant(busy, size="XL", anyway=True))


def test_the_operator_can_forbid_anyway():
    world = World(tenants=TENANTS, allow_anyway=False)
    world.launch(gpus=1)
    refusal = grant(world, size="L", anyway=True)
    assert [fix.options["size"] for fix in refusal.fixes] == ["CPU", "S", "M"]


def test_what_a_growing_lab_already_uses_counts_as_supplied(busy):
    assert grant(busy, busy.labs["vision"], size="L").budget.vram == 24 * GIB


def test_on_a_cluster_with_no_gpus_sizes_carry_no_vram():
    assert grant(World([node(cards=())]), size="XL").budget.vram == 0


def large_lab(**tenant):
    """Size XL, of which ben uses 10 GiB of VRAM."""
    world = World(labs=[lab(size="XL")], tenants={"default": Tenant("default", **tenant)})
    world.launch(BEN, "train", gpus=1, vram="10Gi")
    return world, world.labs["vision"]


def test_a_refused_shrink_offers_smaller_budgets_that_work_and_says_what_to_free():
    world, vision = large_lab()
    refusal = grant(world, vision, size="S")
    offered = [fix.options for fix in refusal.fixes]
    smallest = {"cpu": 2, "memory": 8192, "vram": 10240, "disk": 25600}
    assert offered == [{"size": "M"}, {"size": "L"}, {"resources": smallest}]
    assert [codes(grant(world, vision, **options)) for options in offered] == [[]] * 3
    assert words(refusal) == (
        "Lab vision uses more than 6 GiB of VRAM, so it cannot shrink to that. It has to free "
        "4 GiB first. ben's notebook train holds 10 GiB. You can choose size M, choose size L, "
        "shrink only as far as what is in use or stop notebooks or jobs first."
    )


def test_a_tenant_with_fixed_sizes_is_offered_no_custom_budget():
    world, vision = large_lab(custom_resources=False)
    assert [fix.options for fix in grant(world, vision, size="S").fixes] == [
        {"size": "M"},
        {"size": "L"},
    ]


def test_a_lab_that_can_give_up_nothing_is_not_offered_to_grow():
    world = World(nodes=[node(cards=[80, 80, 80])])
    world.launch(workspace={"size": "50Gi"})
    budget = world.labs["vision"].budget.public() | {"disk": "20Gi"}
    refusal = grant(world, world.labs["vision"], resources=budget)
    assert refusal.fixes == ()
    assert words(refusal).endswith("You can delete volumes first.")


def test_a_refused_growth_is_not_offered_to_shrink(busy):
    refusal = grant(busy, busy.labs["vision"], size="XL")
    assert [fix.options for fix in refusal.fixes] == [{"size": "L"}]
