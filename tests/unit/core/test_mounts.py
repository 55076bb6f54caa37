from dataclasses import replace

import pytest

from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import GIB
from labspawner.core.model.holdings import Access, Volume
from labspawner.core.model.request import Layout, Template
from tests.unit.builders import BEN, World, codes, node, words


@pytest.fixture
def world():
    world = World([node("a"), node("b")])
    for name, access in {
        "data": Access.MANY_NODES,
        "more": Access.MANY_NODES,
        "disk": Access.ONE_NODE,
        "solo": Access.ONE_POD,
    }.items():
        world.ledger.put_volume(Volume(name, "lab-vision", Kind.DATA, GIB, access=access))
    return world


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("/home/jovyan/", "would hide the workspace"),
        ("/home//jovyan/.", "would hide the workspace"),
        ("/home", "would hide the workspace"),
        ("/", "would hide the workspace"),
        ("data", "Give a whole path"),
        ("/home/jovyan/../../etc", "Give a whole path"),
        ("/data:/etc", "Give a whole path"),
        ("/etc/jupyter", "where programs or their settings live"),
        ("/dev/shm", "where programs or their settings live"),
        ("/home/jovyan/.ssh", "where programs or their settings live"),
        ("/home/jovyan/more/", "data at “/home/jovyan/more” clashes with more at"),
        ("/home/jovyan/more/inside", "clashes with more"),
        ("/srv", "“/srv/public”, which the environment already mounts"),
    ],
)
def test_a_clashing_or_dangerous_path_is_refused_by_name(world, path, said):
    template = Template(layout=Layout(mount_paths=("/home/jovyan", "/srv/public")))
    refusal = world.check(
        template=template, volumes=[{"name": "more"}, {"name": "data", "mount_path": path}]
    )
    assert refusal.reasons[0].field == "volumes.1.mount_path"
    assert said in words(refusal)


def test_a_single_node_volume_waits_until_its_first_holder_has_a_node(world):
    first = world.launch(BEN, volumes=[{"name": "disk"}, {"name": "solo"}]).workload
    assert "has no node yet" in words(world.check(volumes=[{"name": "disk"}]))
    world.ledger.put_workload(replace(first, scheduled=True))
    assert world.check(volumes=[{"name": "disk"}]).workload.assignment.node == first.assignment.node
    assert codes(world.check(volumes=[{"name": "solo"}])) == ["volume_busy"]


def test_a_volume_that_is_being_deleted_cannot_be_mounted_meanwhile(world):
    with world.ledger.amending(world.ledger.volume("lab-vision", "data"), deleting=True):
        assert codes(world.check(volumes=[{"name": "data"}])) == ["volume_busy"]
    assert codes(world.check(volumes=[{"name": "data"}])) == []
