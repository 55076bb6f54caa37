from dataclasses import replace

import pytest

from labspawner.core.base.resources import GIB, Resource, Resources
from labspawner.core.model.hardware import Constraints, Requirement, Taint, Toleration
from labspawner.core.model.labs import Person, Role
from labspawner.core.model.policy import Tenant
from labspawner.core.model.request import Range, Template
from tests.unit.builders import ANA, BEN, World, codes, lab, node, words


def test_a_refusal_gives_the_limit_the_holder_and_what_would_work():
    world = World()
    world.launch(BEN, "train", gpus=1, vram="8Gi")
    refusal = world.check(gpus=1, vram="8Gi")
    assert words(refusal) == (
        "Lab vision has 4 GiB of its 12 GiB of VRAM free and this notebook needs 8 GiB. "
        "ben's notebook train holds 8 GiB. "
        "You can start with 4 GiB, start without a GPU, grow the lab to size L or "
        "ask ben to stop train."
    )
    assert (str(refusal.fixes[0].label), refusal.fixes[0].options) == (
        "Start with 4 GiB of VRAM",
        {"lab": "vision", "gpus": 1, "vram": 4096},
    )


def test_never_is_told_before_not_now():
    world = World()
    world.launch(BEN, cpu=4)
    assert codes(world.check(memory="17Gi")) == ["lab_too_small", "lab_full"]


@pytest.mark.parametrize(
    ("size", "cards", "gpus", "each"),
    [
        ("M", (24, 24), 1, 12),
        ("M", (24, 24), 2, 6),
        ("XL", (24, 24), 1, 24),
        ("XL", (24, 80), 1, 80),
        ("XXL", (24, 80), 2, 24),
    ],
)
def test_with_no_amount_gpus_share_the_labs_vram_up_to_the_largest_card(size, cards, gpus, each):
    plan = World([node(cards=cards)], [lab(size=size)]).launch(gpus=gpus)
    assert (plan.gpu.vram, plan.demand.vram) == (each * GIB, gpus * each * GIB)


def test_vram_that_is_free_in_total_but_on_no_card_is_refused_with_the_largest_piece():
    world = World(labs=[lab(size="XL")])
    world.launch(name="a", gpus=1, vram="17Gi")
    world.launch(name="b", gpus=1, vram="19Gi")
    refusal = world.check(gpus=1, vram="12Gi")
    assert (codes(refusal), refusal.reasons[0].free) == (["cluster_full"], 7 * GIB)


TAINT = Taint("pool", "paid", "NoSchedule")


@pytest.mark.parametrize(
    ("machine", "constraints", "expected"),
    [
        (node(available=False), Constraints(), {"cluster_full"}),
        (node(pods=0), Constraints(), {"cluster_full"}),
        (node(taints=(TAINT,)), Constraints(), {"no_such_hardware"}),
        (node(taints=(TAINT,)), Constraints(tolerations=(Toleration("pool"),)), set()),
        (
            node(taints=(TAINT,)),
            Constraints(tolerations=(Toleration("pool", "free"),)),
            {"no_such_hardware"},
        ),
        (node(labels={"a": "1"}), Constraints((Requirement("a", "In", ("1",)),)), set()),
        (
            node(labels={"a": "1"}),
            Constraints((Requirement("a", "Gt", ("1",)),)),
            {"no_such_hardware"},
        ),
    ],
    ids=[
        "cordoned",
        "no pod slots",
        "tainted",
        "tolerated",
        "other value",
        "selected",
        "not selected",
    ],
)
def test_only_nodes_that_would_take_the_pod_count(machine, constraints, expected):
    assert (
        set(codes(World([machine]).check(template=Template(constraints=constraints)))) == expected
    )


def test_init_containers_count_only_where_they_exceed_the_rest():
    template = Template(beside=Resources(cpu=100), before=Resources(cpu=500, memory=8 * GIB))
    assert World().launch(template=template).workload.demand == Resources(1100, 8 * GIB)


def test_an_outsider_and_a_viewer_are_not_allowed_and_a_groups_higher_role_wins():
    vision = replace(lab(ana=Role.OWNER, ben=Role.VIEWER), groups={"class": Role.LAUNCHER})
    world = World(labs=[vision])
    assert (
        codes(world.check(Person("eve", admin=True))) == codes(world.check(BEN)) == ["not_allowed"]
    )
    assert codes(world.check(Person("ben", frozenset({"class"})))) == []


def test_labs_of_ones_own_tenant_are_named_and_other_tenants_are_a_total():
    tenants = {
        "physics": Tenant("physics", frozenset({"physics"}), {Resource.CPU: 4000}),
        "biology": Tenant("biology", frozenset({"biology"})),
    }
    labs = [
        lab("mine", tenant="physics", ana=Role.OWNER),
        lab("optics", tenant="physics", ben=Role.OWNER),
        lab("genes", tenant="biology", eve=Role.OWNER),
    ]
    world = World([node(cpu=8)], labs, tenants=tenants)
    world.launch(BEN, "secret", lab="optics", cpu=3)
    world.launch(Person("eve"), "secret", lab="genes", cpu=4)
    refusal = world.check(replace(ANA, groups=frozenset({"physics"})), cpu=2)
    assert codes(refusal) == ["tenant_full", "cluster_full"]
    assert "Lab optics, of ben, holds 3 CPUs. Other work holds 4 CPUs." in words(refusal)
    assert not {"secret", "genes", "eve"} & set(words(refusal).replace(",", "").split())


@pytest.mark.parametrize(
    ("cpu", "named", "reserved", "most"),
    [
        (Range(), None, 1000, 1000),
        (Range(100, 15_500), None, 100, 15_500),
        (Range(100, 15_500), 2, 2000, 2000),
        (Range(guarantee=50), None, 50, 4000),
        (Range(limit=2000, hub_guarantee=100), None, 2000, 2000),
        (Range(limit=16_000, hub_guarantee=100), None, 100, 16_000),
    ],
    ids=["neither", "both", "named", "no limit", "limit", "limit over the budget"],
)
def test_a_lab_is_charged_what_an_environment_guarantees(cpu, named, reserved, most):
    plan = World([node()]).check(template=Template(cpu=cpu), cpu=named)
    assert (plan.demand.cpu, plan.workload.needs.cpu, plan.limits.cpu) == (reserved, reserved, most)
