"""Whatever our parsers are given, they answer with a result or with a sentence."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from labspawner.cluster.gpus import Providers, hami
from labspawner.cluster.objects.labs import lab_status, read_lab
from labspawner.cluster.objects.nodes import read_cards, read_node
from labspawner.cluster.objects.pods import read_workload
from labspawner.core.admission.gpu_offers import model_offers
from labspawner.core.admission.lab_defaults import with_defaults
from labspawner.core.admission.sizing import MOST_LABS, refuse_if_too_many_labs
from labspawner.core.admission.storage import MOST_DATA_VOLUMES
from labspawner.core.base.refusals import Kind, Refusal
from labspawner.core.base.resources import MIB
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.model.holdings import Volume
from labspawner.core.model.labs import Role
from labspawner.core.model.options import LaunchOptions
from labspawner.core.model.policy import Policy, Tenant
from labspawner.hub.web.form_data import fields_from_options
from labspawner.roster.files import read_roster
from tests.unit.builders import ANA, World, codes, lab, node, words

GPUS = Providers.standard(hami.Hami())
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=12)
ANY_JSON = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "size", "x"]), inner)
    ),
    max_leaves=6,
)


def spliced(*pieces):
    """Text that gets further into a parser than random characters would."""
    return st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=30).map("".join)


DEVICE = {"id": "a", "count": 10, "devmem": 24576, "type": "Card", "health": True}
REGISTERS = spliced(
    "GPU-a,10,24576,100,Card,0,true", ",", ":", "-1", "9" * 30, "[", "{"
) | st.lists(
    st.dictionaries(st.sampled_from([*DEVICE, "mode"]), ANY_JSON, max_size=2).map(DEVICE.__or__)
    | ANY_JSON,
    max_size=3,
).map(json.dumps)
LABELS = st.dictionaries(
    st.sampled_from(
        [
            *(
                f"nvidia.com/gpu.{key}"
                for key in ("memory", "product", "count", "replicas", "sharing-strategy")
            ),
            "amd.com/gpu.vram",
        ]
    ),
    st.sampled_from(["", "0", "1", "4", "24576", "9" * 63, "16G", "mps", "A-MIG-1g"]),
)


@given(st.none() | REGISTERS, LABELS)
@example("[" * 100_000, {})
@example(json.dumps([{**DEVICE, "id": each, "devmem": each + 1} for each in range(5000)]), {})
def test_a_node_that_says_anything_of_its_gpus_keeps_no_launch_from_another(register, labels):
    amounts = {
        "cpu": "8",
        "memory": "8Gi",
        "pods": "110",
        "nvidia.com/gpu": "4",
        "amd.com/gpu": "1",
    }
    item = {
        "metadata": {
            "name": "odd",
            "labels": labels,
            "annotations": {hami.REGISTER: register} if register else {},
        },
        "status": {
            "capacity": amounts,
            "allocatable": amounts,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }
    world = World([node(), read_node(item, read_cards(item, GPUS) or ())])
    assert codes(world.check(gpus=1)) == []
    assert words(world.check(gpus=3, vram="20Gi")).endswith(".")
    assert all(str(offer.text).encode() for offer in model_offers(world.snapshot))
    assert GPUS.quota(2**34, world.snapshot.card_kinds)


@given(spliced("GPU-a,NVIDIA,1024,0", ",", ":", ";", "-", "²", "9" * 5000))
def test_a_pod_counts_whatever_its_annotations_say(text):
    keys = (
        hami.ALLOCATED,
        *(f"labspawner.io/{key}" for key in ("vram", "time-limit", "lease-ends")),
    )
    limits = {"cpu": "2", "nvidia.com/gpu": "1", "nvidia.com/gpumem": "1024"}
    pod = {
        "metadata": {
            "uid": "1",
            "name": "a",
            "namespace": "b",
            "annotations": dict.fromkeys(keys, text),
        },
        "spec": {"nodeName": "node", "containers": [{"resources": {"limits": limits}}]},
    }
    demand = read_workload(pod, GPUS).demand
    assert (demand.cpu, demand.vram >= 1024 * MIB) == (2000, True)


@given(
    spliced(
        *',;\t\n\r"\0',
        "user",
        "role",
        "ends",
        "lab",
        "size",
        "group",
        "ana",
        "editor",
        "2030-01-31",
        "99/99/9999",
        "labs:",
        "\n- ",
        "\n  ",
        "name: a",
        "members: ",
        "[",
        "]",
        "{",
        "}",
        "&a ",
        "*a",
        "? ",
        "!x ",
        "~",
    ),
    st.sampled_from(["utf-8", "utf-16", "utf-16-be", "cp1252"]),
    st.binary(max_size=2),
)
def test_any_file_is_a_roster_or_is_explained(text, encoding, tail):
    try:
        said = read_roster(text.encode(encoding, "replace") + tail, "vision").labs[0].name
    except Refusal as refusal:
        said = words(refusal)
    assert said


AMOUNTS = st.dictionaries(
    st.sampled_from(["cpu", "memory", "vram", "disk"]), st.integers() | spliced("4", "Gi")
)
DATES = spliced("2030-01-31", "0001-01-01", "9999-12-31", "T23:59", "-23:59")


@given(
    st.fixed_dictionaries(
        {
            "members": st.lists(
                st.fixed_dictionaries(
                    {"user": st.text(min_size=1), "role": st.sampled_from(Role)},
                    optional={"ends": DATES},
                ),
                max_size=2,
            )
        },
        optional={
            "size": st.text(),
            "resources": AMOUNTS,
            "memberLimit": AMOUNTS,
            "ends": DATES,
            "boost": st.fixed_dictionaries({"until": DATES}, optional={"resources": AMOUNTS}),
            "defaults": st.dictionaries(
                st.sampled_from(list(LaunchOptions.model_fields)), ANY_JSON
            ),
        },
    )
)
def test_any_lab_that_the_schema_lets_in_is_read_or_fails_with_words(spec):
    read = read_lab({"metadata": {"name": "a"}, "spec": spec}, Policy(), "lab-a", datetime.now(UTC))
    problem = lab_status(read)["problem"]
    assert problem["message"].endswith((".", "?")) if problem else read.budget.cpu > 0
    assert with_defaults(read, Ledger(), {"lab": "a"})["lab"] == "a"
    assert all(isinstance(each, str) for each in fields_from_options(read.defaults).values())


def test_there_is_a_limit_to_labs_and_to_a_labs_volumes():
    world = World(
        labs=[lab(f"lab-{each}", carla=Role.OWNER, ana=Role.EDITOR) for each in range(MOST_LABS)]
    )
    with pytest.raises(Refusal) as raised:
        refuse_if_too_many_labs(world.snapshot, ANA, Tenant("default"))
    assert words(raised.value).startswith("A hub can have 5000 labs.")
    for each in range(MOST_DATA_VOLUMES):
        world.ledger.put_volume(Volume(f"data-{each}", "lab-lab-0", Kind.DATA, 64 * MIB))
    assert codes(world.check(volumes=[{"name": "more", "size": "1Gi"}])) == ["over_limit"]
