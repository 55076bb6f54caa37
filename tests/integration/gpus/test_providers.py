"""Each kind of GPU, from the request to the node that the real scheduler picks."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from labspawner.sandbox.description import Gpus, NodeGroup
from labspawner.sandbox.simulated.nodes import node_manifest
from tests.rig.kube import bare_pod, environment
from tests.rig.waiting import eventually


def gpu_limits(pod):
    limits = pod["spec"]["containers"][0]["resources"]["limits"]
    return {name: amount for name, amount in limits.items() if "/" in name}


@pytest.mark.parametrize(
    ("options", "node", "limits", "charged", "enforcement"),
    [
        (
            {"vram": 2048, "gpu_model": "NVIDIA GeForce RTX 3090"},
            "hami",
            {"nvidia.com/gpu": "1", "nvidia.com/gpumem": "2048"},
            2048,
            "cooperative",
        ),
        (
            {"vram": 43008},
            "hami-old",
            {"nvidia.com/gpu": "1", "nvidia.com/gpumem": "43008"},
            43008,
            "cooperative",
        ),
        ({"vram": 2048}, "sliced", {"nvidia.com/gpu": "1"}, 3840, "none"),
        ({"gpu_model": "NVIDIA L4"}, "mps", {"nvidia.com/gpu.shared": "1"}, 7678, "cooperative"),
        (
            {"gpu_model": "NVIDIA A30 MIG 1g.6gb"},
            "mig-single",
            {"nvidia.com/gpu": "1"},
            5952,
            "hardware",
        ),
        ({"vram": 9728}, "mig-mixed", {"nvidia.com/mig-1g.10gb": "1"}, 9728, "hardware"),
        ({"profile": "slice"}, "mig-mixed", {"nvidia.com/mig-3g.40gb": "1"}, 40192, "hardware"),
        ({"gpu_vendor": "amd"}, "amd", {"amd.com/gpu": "1"}, 65536, "hardware"),
        ({"profile": "rocm"}, "amd", {"amd.com/gpu": "1"}, 65536, "hardware"),
        (
            {"gpu_model": "GTX 1080 Ti", "vram": 1024},
            "plain",
            {"nvidia.com/gpu": "1"},
            11264,
            "hardware",
        ),
    ],
)
def test_a_notebook_lands_on_its_kind_and_is_charged_what_it_gets(
    large_lab, options, node, limits, charged, enforcement
):
    assert large_lab.check(gpus=1, **options).body["cards"][0]["enforcement"] == enforcement
    large_lab.run("work", gpus=1, **options)
    pod = large_lab.pod()
    assert (pod["spec"]["nodeName"], gpu_limits(pod), large_lab.used["vram"]) == (
        node,
        limits,
        charged,
    )
    assert environment(pod["spec"]["containers"][0])["LAB_VRAM_MIB"] == str(charged)


def test_whole_cards_and_fractions_of_one_model_are_told_apart_and_the_sick_card_is_not_used(
    hub, large_lab
):
    rtx = {"gpus": 1, "gpu_model": "NVIDIA GeForce RTX 3090"}
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda n: large_lab.launch(f"n{n}", **rtx), range(6)))
    assert sorted(answer.status for answer in answers) == [202] * 4 + [409] * 2
    eventually(lambda: list(large_lab.states().values()) == ["running"] * 4, large_lab.notebooks)
    placed = sorted((pod["spec"]["nodeName"], len(gpu_limits(pod))) for pod in large_lab.pods())
    assert placed == [("hami", 2), ("hami", 2), ("whole", 1), ("whole", 1)]
    hub.restart_hub()
    assert large_lab.used["vram"] == 4 * 24576
    assert large_lab.check(**rtx).codes == ["cluster_full"]


def test_a_card_that_cannot_be_divided_says_what_it_would_cost(lab):
    answer = lab.launch("work", gpus=1, vram="4Gi", gpu_vendor="amd").refused(409, "lab_too_small")
    assert "These GPUs cannot be divided: each is 64 GiB." in answer.message
    assert "other_model" in [fix["kind"] for fix in answer.body["fixes"]]


@pytest.mark.parametrize("model", ["NVIDIA L4", "Tesla T4"])
def test_a_notebook_gets_one_share_of_a_shared_card(large_lab, model):
    answer = large_lab.launch("work", gpus=2, gpu_model=model).refused(409, "no_such_hardware")
    assert answer.fix("smaller")["label"] == "Start with 1 GPU"


def test_the_cards_are_chosen_again_after_a_hook_has_moved_the_pod(lab):
    lab.run("work", profile="hooked", gpus=1, vram="2Gi")
    assert (gpu_limits(lab.pod()), lab.used["vram"]) == ({"nvidia.com/gpu.shared": "1"}, 7678)


def test_the_quota_counts_each_kind_of_unit(kube, lab):
    hard = kube.get("resourcequotas", lab.namespace, "labspawner")["spec"]["hard"]
    counted = {
        key.partition("/")[2]: amount
        for key, amount in hard.items()
        if key.startswith(("requests.nv", "requests.amd"))
    }
    assert counted == {
        "gpumem": "12288",
        "gpu.shared": "1",
        "mig-1g.10gb": "1",
        "mig-3g.40gb": "0",
        "gpu": "0",
    }


def test_an_outsiders_pod_counts_once_it_has_a_node(kube, large_lab):
    amd = {"gpus": 1, "gpu_vendor": "amd"}
    kube.create("pods", "default", bare_pod("waits", {"amd.com/gpu": "1"}, schedulerName="none"))
    kube.create("pods", "default", bare_pod("runs", {"nvidia.com/mig-3g.40gb": "1"}))
    eventually(lambda: large_lab.check(profile="slice", vram="20Gi").codes == ["cluster_full"])
    assert large_lab.check(**amd).body["fits"]
    for name in ("waits", "runs"):
        kube.delete("pods", "default", name)


def test_a_pool_at_zero_admits_tells_of_the_new_node_and_ends_at_its_most(kube, large_lab):
    big = {"gpus": 1, "vram": "100Gi"}
    assert "A node has to start" in large_lab.check(**big).message
    large_lab.launch("work", **big).expect(202)
    large_lab.until_told("work", "A node is starting")
    large_lab.launch("more", **big).refused(409, "cluster_full")
    cards = Gpus(kind="whole", model="NVIDIA H200", vram=143771)
    group = NodeGroup(name="new", cpu=96, memory="512Gi", gpus=cards, labels={"pool": "cloud"})
    kube.create("nodes", None, node_manifest("new", group))
    large_lab.until_notebook("work", "running")
    assert (large_lab.pod()["spec"]["nodeName"], large_lab.used["vram"]) == ("new", 141 * 1024)
    large_lab.stop("work")
    kube.delete("nodes", None, "new")


def test_when_the_autoscaler_declines_the_start_fails(kube, large_lab):
    large_lab.launch("work", cpu=90).expect(202)
    large_lab.until_told("work", "A node is starting")
    kube.tell(large_lab.pod(), "NotTriggerScaleUp", "pod didn't trigger scale-up: out of stock")
    assert "out of stock" in large_lab.until_notebook("work", "stopped")["problem"]["details"]


def test_a_local_workspace_keeps_its_notebook_to_the_cards_of_its_node(large_lab):
    large_lab.run("work", gpus=1, gpu_model="Tesla T4", workspace={"storage_class": "local"})
    large_lab.stop("work")
    answer = large_lab.launch("work", gpus=1, gpu_model="NVIDIA L4").refused(
        409, "no_such_hardware"
    )
    assert answer.message.startswith("No node that can reach work-workspace suits")
    large_lab.run("work", gpus=1, vram="1Gi")
    assert large_lab.pod()["spec"]["nodeName"] == "sliced"


@pytest.mark.parametrize(
    ("storage_class", "code", "disk"),
    [("no-disks", "volume_not_created", 0), ("no-cable", "volume_not_attached", 10240)],
)
def test_a_volume_that_never_comes_fails_the_start(lab, storage_class, code, disk):
    lab.launch("work", workspace={"storage_class": storage_class}).expect(202)
    problem = lab.until_notebook("work", "stopped")["problem"]
    assert (problem["code"], "rpc error" in problem["details"], lab.used["disk"]) == (
        code,
        True,
        disk,
    )
