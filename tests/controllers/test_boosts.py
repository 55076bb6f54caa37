"""Labs that are resized during a boost."""

import json

import pytest

from labspawner.controllers.expiry import ExpiryController
from labspawner.core.admission.admit import admit, admit_after
from labspawner.core.admission.pre_launch import split_pre_launch
from labspawner.core.base.refusals import FixKind, Refusal
from labspawner.core.base.resources import CORE, GIB, Resource, Resources
from labspawner.core.base.text import written
from labspawner.core.model.options import read_options
from labspawner.core.model.policy import Tenant
from labspawner.core.model.request import Request
from labspawner.operations.labs.lifecycle import LabLifecycle
from labspawner.operations.labs.roster import Rosters
from tests.controllers.rig import ANA, DAY, START, hub_with_a_lab
from tests.unit.builders import codes

OWN = {"cpu": 4, "memory": "16Gi", "disk": "50Gi"}
BOOST = {"until": written(START + DAY), "resources": {"cpu": 8, "memory": "64Gi", "disk": "50Gi"}}


async def boosted(**policy):
    hub = await hub_with_a_lab(ExpiryController, **policy)
    hub.cache._put_class(
        {
            "metadata": {
                "name": "standard",
                "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
            },
            "provisioner": "local",
        }
    )
    await hub.apply(resources=OWN, boost=BOOST)

    async def until_in_force(_name):
        await hub.run()

    hub.parts.get(LabLifecycle).lab_store.until_in_force = until_in_force
    return hub


async def resize(hub, body):
    await hub.parts.get(LabLifecycle).resize(ANA, "vision", body)


async def test_a_budget_that_is_read_changed_and_sent_back_leaves_the_boost_out():
    hub = await boosted()
    await resize(hub, {"resources": hub.lab.budget.public() | {"disk": "80Gi"}})
    assert hub.lab.budget == Resources(8 * CORE, 64 * GIB, 0, 80 * GIB)
    await hub.run(DAY)
    assert hub.lab.budget == Resources(4 * CORE, 16 * GIB, 0, 80 * GIB)


@pytest.mark.parametrize(
    ("sizes", "lasting"),
    [
        ({}, Resources(12 * CORE, 16 * GIB, 0, 50 * GIB)),
        ({"wide": Resources(16 * CORE, 16 * GIB, 0, 50 * GIB)}, None),
    ],
    ids=["to custom amounts", "to a size"],
)
async def test_the_fix_grows_only_what_the_boost_does_not_cover(sizes, lasting):
    hub = await boosted(sizes={"M": Resources(CORE, GIB, 0, GIB), **sizes})
    options = read_options({"lab": "vision", "cpu": 12, "memory": "48Gi"}, {})
    request = Request("id", ANA, "work", options)
    fixes = admit(hub.cache.snapshot(), request).fixes
    (fix,) = [each for each in fixes if each.kind is FixKind.GROW_LAB]
    steps, _options = split_pre_launch(fix.options)
    assert codes(admit_after(steps, hub.cache.snapshot(), request)) == []
    await resize(hub, steps.grow_lab)
    assert codes(admit(hub.cache.snapshot(), request)) == []
    await hub.run(DAY)
    assert hub.lab.budget == (lasting or sizes["wide"])


async def test_growth_beneath_a_boost_is_held_to_the_tenants_limit():
    hub = await boosted(tenants={"default": Tenant("default", limit={Resource.CPU: 6 * CORE})})
    with pytest.raises(Refusal, match="tenant"):
        await resize(hub, {"resources": OWN | {"cpu": 7}})


async def test_what_runs_on_a_boost_keeps_nobody_from_resizing_the_lab():
    hub = await boosted()
    for number in range(6):
        hub.start_notebook("ana", f"work-{number}")
    roster = {"labs": [{"name": "vision", "resources": OWN | {"cpu": 5}}]}
    await hub.parts.get(Rosters).apply(ANA, {"text": json.dumps(roster)})
    assert (hub.lab.own_budget.cpu, hub.lab.budget.cpu) == (5 * CORE, 8 * CORE)
