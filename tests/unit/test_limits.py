"""The list of every limit that applies to one person."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from labspawner.core.base.resources import CORE, GIB, Resource
from labspawner.core.model.labs import Boost, Member, Person, Role
from labspawner.core.model.policy import DEFAULT_SIZES, Limit, NoLab, Partition, Tenant
from labspawner.operations.queue.limits import Limits
from tests.unit.builders import ANA, BEN, World, lab, node

NOW, DAY = datetime(2030, 1, 1, tzinfo=UTC), timedelta(days=1)


def limits_of(world, person, waiting=0):
    workloads = SimpleNamespace(entries_of=lambda _user: range(waiting))
    cache = SimpleNamespace(snapshot=lambda: world.snapshot, workloads=workloads)
    return {
        str(group.title): {
            str(each.what): f"{each.used} of {each.most}" if each.used else str(each.most)
            for each in group.limits
        }
        for group in Limits(cache, lambda: NOW).of(person)
    }


def test_a_hub_with_no_settings_lists_only_what_it_has():
    assert limits_of(World([node(cards=())], [lab(size="CPU")]), ANA, waiting=3) == {
        "You, over all labs": {
            "Entries in the waitlist": "3 of 100",
            "A notebook's time in the waitlist": "3 days",
        },
        "In lab vision": {
            "CPU": "0 CPUs of 4 CPUs",
            "Memory": "0 GiB of 16 GiB",
            "Disk": "0 GiB of 50 GiB",
        },
        "Tenant default": {"Labs that you own": "1 of 10"},
    }


def test_every_setting_that_limits_someone_is_listed_with_their_use():
    tenant = Tenant(
        "default", limit={Resource.VRAM: 48 * GIB}, sizes=frozenset("SM"), custom_resources=False
    )
    world = World(
        labs=[replace(lab(), member_limit={"disk": 20 * GIB, "running": 2}, ends=NOW + DAY)],
        tenants={"default": tenant},
        person_limit=Limit(cpu=8 * CORE, gpus=2, running=5),
        partitions={
            "short": Partition("short", Limit(gpus=2, cpu=4 * CORE), timedelta(hours=4)),
            "open": Partition("open"),
        },
        lease=timedelta(hours=8),
        idle_limit=timedelta(minutes=45),
        no_lab=NoLab.CPU_ONLY,
    )
    world.launch(BEN, gpus=1, vram="4Gi")
    world.launch(ANA, gpus=1, vram="2Gi")
    limits = limits_of(world, BEN)
    assert limits["You, over all labs"] == {
        "GPUs": "1 of 2",
        "CPU": "1 CPU of 8 CPUs",
        "Notebooks and jobs at a time": "1 of 5",
        "Servers outside labs": "Only without a GPU",
        "Entries in the waitlist": "0 of 100",
        "A notebook's time in the waitlist": "3 days",
        "A GPU notebook's lease": "8 h, renewed while nobody waits",
        "A notebook with an idle GPU": "45 min, and then it is stopped",
    }
    assert limits["Partition short (the default)"] == {
        "Each notebook or job": "2 GPUs and 4 CPUs",
        "Time limit": "4 h",
    }
    assert "Partition open" not in limits
    assert limits["In lab vision"]["VRAM"] == "6 GiB of 12 GiB"
    assert limits["In lab vision"]["The lab ends"] == "2030-01-02 00:00 UTC"
    assert limits["You, in lab vision"] == {
        "Disk": "10 GiB of 20 GiB",
        "Notebooks and jobs at a time": "1 of 2",
    }
    assert limits["Tenant default"] == {
        "VRAM, over all its labs": "6 GiB of 48 GiB",
        "Labs that you own": "0 of 10",
        "A lab's size": "S or M",
    }
    assert "You, in lab vision" not in limits_of(world, ANA)


def test_a_stranger_learns_nothing_of_other_labs_or_tenants():
    tenant = Tenant("default", frozenset({"staff"}), {Resource.VRAM: GIB})
    assert limits_of(World(tenants={"default": tenant}), Person("eve")) == {}


def test_a_membership_ends_when_the_last_that_gives_its_role_does():
    def end(*members):
        world = World(labs=[lab().with_members(members, NOW)])
        limits = limits_of(world, Person("ben", frozenset({"class"})))
        return limits.get("You, in lab vision", {}).get("Your membership ends")

    own = Member("user", "ben", Role.EDITOR, NOW + DAY)
    assert end(own, Member("group", "class", Role.VIEWER)) == "2030-01-02 00:00 UTC"
    assert end(own, Member("group", "class", Role.EDITOR, NOW + 2 * DAY)) == "2030-01-03 00:00 UTC"
    assert end(own, Member("group", "class", Role.EDITOR)) is None


def test_a_boost_says_what_the_lab_goes_back_to():
    own = DEFAULT_SIZES["M"]
    budget = replace(own, vram=80 * GIB)
    world = World(labs=[replace(lab(budget=budget), boost=Boost(NOW + DAY, budget, 0, own))])
    assert limits_of(world, ANA)["In lab vision"]["Its boosted budget"] == (
        "Until 2030-01-02 00:00 UTC, and then 12 GiB of VRAM"
    )
