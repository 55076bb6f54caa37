import pytest

from labspawner.cluster.gpus.hami import ALLOCATED, CORDONED, REGISTER, Hami
from labspawner.core.base.resources import MIB
from labspawner.core.ledger.fleet import Fleet
from labspawner.core.model.hardware import Assignment, Node

AS_JSON = (
    '[{"id":"GPU-a","count":10,"devmem":24576,"type":"NVIDIA GeForce RTX 3090","health":true}]'
)


def cards(register, **more):
    units = {"nvidia.com/gpu": "10"}
    status = {"capacity": units, "allocatable": units}
    return Hami().cards(
        {"metadata": {"annotations": {REGISTER: register, **more}}, "status": status}
    )


@pytest.mark.parametrize(
    "register",
    [
        AS_JSON,
        "GPU-a,10,24576,100,NVIDIA-NVIDIA GeForce RTX 3090,0,true,0,hami-core:",
        "GPU-a,10,24576,100,NVIDIA-NVIDIA GeForce RTX 3090,0,true:",
    ],
    ids=["2.8", "2.5", "2.4"],
)
def test_every_format_of_the_register_gives_the_same_card(register):
    (card,) = cards(register)
    assert (card.id, card.kind.model, card.vram, card.shares, card.healthy) == (
        "GPU-a",
        "NVIDIA GeForce RTX 3090",
        24576 * MIB,
        10,
        True,
    )


def test_a_card_with_no_health_or_a_cordon_is_not_healthy():
    assert not cards(AS_JSON.replace(',"health":true', ""))[0].healthy
    assert not cards(AS_JSON, **{CORDONED: "GPU-b, GPU-a"})[0].healthy


def test_an_allocation_skips_containers_without_cards():
    annotations = {ALLOCATED: ";GPU-a,NVIDIA,1024,0:GPU-b,NVIDIA,1024,0:;"}
    pod = {"metadata": {"annotations": annotations}, "spec": {"nodeName": "n"}}
    assert Hami().assigned(pod) == Assignment(
        "n", (("GPU-a", 1024 * MIB), ("GPU-b", 1024 * MIB)), reported=True
    )


def test_asking_for_a_model_keeps_off_those_that_contain_its_name():
    pod = {"metadata": {"annotations": {}}, "spec": {}}
    fleet = Fleet()
    for model in ("NVIDIA A10", "NVIDIA A100", "NVIDIA T4"):
        fleet.put(Node(model, 1, 1, cards=cards(AS_JSON.replace("NVIDIA GeForce RTX 3090", model))))
    Hami().steer(pod, fleet.kinds[:1], fleet)
    assert pod["metadata"]["annotations"] == {
        "nvidia.com/use-gputype": "NVIDIA A10",
        "nvidia.com/nouse-gputype": "NVIDIA A100",
    }


def test_a_lab_with_no_vram_is_also_denied_cards():
    assert Hami().quota(0, [])["requests.nvidia.com/gpu"] == "0"


def test_cards_in_mig_mode_are_left_out_since_their_charge_is_unknown():
    assert (
        cards(AS_JSON.replace('"health"', '"mode":"mig","health"'))
        == cards("GPU-a,7,81920,100,A100,0,true,0,mig:")
        == ()
    )
