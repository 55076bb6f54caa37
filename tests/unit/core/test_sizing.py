import pytest

from labspawner.core.admission.sizing import Sizing, grant_budget
from labspawner.core.base.fields import read
from labspawner.core.base.refusals import Refusal
from labspawner.core.base.resources import GIB, Resource
from labspawner.core.model.policy import Tenant
from tests.unit.builders import ANA, BEN, World, codes, node, words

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
