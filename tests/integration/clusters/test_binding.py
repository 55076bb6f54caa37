"""The card that was promised is the card, under a HAMi that would rather spread."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.clusters.rig import cards_of, in_pool, pod_named
from tests.rig.waiting import eventually

PINNED = "nvidia.com/use-gpuuuid"


def test_two_small_launches_share_a_card_so_that_a_large_one_gets_the_other(hub, pools, lab):
    pool = pools.add((2, 24))
    with hub.paused("kube-scheduler"):
        for name, vram in {"first": "8Gi", "second": "8Gi", "whole": "24Gi"}.items():
            lab.launch(name, **in_pool(pool, gpus=1, vram=vram)).expect(202)
    for name in ("first", "second", "whole"):
        lab.until_notebook(name, "running")
    assert cards_of(pod_named(lab, "first")) == cards_of(pod_named(lab, "second"))


def test_left_to_itself_hami_spreads_them_and_no_card_stays_whole(hub, pools, lab):
    pool = pools.add((2, 24))
    with hub.configured("c.Labs.bind_placement = False"):
        for name in ("first", "second"):
            lab.run(name, **in_pool(pool, gpus=1, vram="8Gi"))
        assert lab.check(**in_pool(pool, gpus=1, vram="24Gi")).codes == ["cluster_full"]


def test_a_small_launch_leaves_a_waiters_card_and_node_alone(pools, lab, ben):
    pool = pools.add((1, 24), (1, 24), cpu=8)
    in_the_way = pools.seize(f"GPU-{pool}-0-0", 2)
    pools.seize(f"GPU-{pool}-1-0", 12)
    pools.occupy(f"{pool}-0", {"cpu": "1"})
    pools.occupy(f"{pool}-1", {"cpu": "4"})
    his = lab.share(ben)
    his.wait("large", **in_pool(pool, gpus=1, vram="24Gi", cpu=7.5))
    lab.run("small", **in_pool(pool, gpus=1, vram="4Gi"))
    lab.run("no-gpu", **in_pool(pool))
    assert {pod["spec"]["nodeName"] for pod in lab.pods()} == {f"{pool}-1"}
    pools.release(in_the_way)
    eventually(lambda: "CPU" in his.notebook("large")["waiting"]["reason"])


@pytest.mark.parametrize("kind", ["hami", "whole"])
def test_when_a_stranger_takes_the_card_first_a_notebook_gets_another(hub, pools, lab, kind):
    # The resumed scheduler can bind our pod before it reads of the stranger's, who then was late.
    for _try in range(5):
        pool = pools.add((1, 24), (1, 24), kind=kind)
        with hub.paused("kube-scheduler"):
            lab.launch("work", **in_pool(pool, gpus=1, vram="24Gi")).expect(202)
            first = eventually(lambda: pod_named(lab, "work"))
            node = f"{pool}-0" if f"{pool}-0" in str(first["spec"]["affinity"]) else f"{pool}-1"
            if kind == "hami":
                pools.seize(first["metadata"]["annotations"][PINNED], 1)
            else:
                pools.occupy(node, {"nvidia.com/gpu": "1"})
        held = set()
        eventually(
            lambda held=held: (
                held.add(lab.used["vram"]) or lab.notebook("work")["state"] != "starting"
            )
        )
        assert (lab.notebook("work")["state"], held) == ("running", {24576})
        if lab.pod()["metadata"]["uid"] != first["metadata"]["uid"]:
            break
        lab.stop("work")
    assert lab.pod()["spec"]["nodeName"] != node


def test_with_no_other_card_it_fails_as_a_full_cluster_and_holds_nothing(hub, pools, lab):
    pool = pools.add((1, 24))
    with hub.paused("kube-scheduler"):
        lab.launch("work", **in_pool(pool, gpus=1, vram="24Gi")).expect(202)
        eventually(lab.pods)
        pools.seize(f"GPU-{pool}-0-0", 1)
    problem = lab.until_notebook("work", "stopped")["problem"]
    assert (problem["code"], "CardInsufficientMemory" in problem["details"]) == (
        "cluster_full",
        True,
    )
    assert lab.used["vram"] == 0


def test_where_the_scheduler_knows_better_it_is_left_to_choose(pools, lab):
    pool = pools.add((1, 24), (1, 24))
    no_notebooks = {
        "labelSelector": {"matchLabels": {"component": "singleuser-server"}},
        "namespaceSelector": {},
        "topologyKey": "kubernetes.io/hostname",
    }
    required = {"requiredDuringSchedulingIgnoredDuringExecution": [no_notebooks]}
    pools.seize(f"GPU-{pool}-0-0", 8, affinity={"podAntiAffinity": required})
    lab.run("work", **in_pool(pool, gpus=1, vram="8Gi"))
    pod = lab.pod()
    assert (cards_of(pod), PINNED in pod["metadata"]["annotations"]) == ([f"GPU-{pool}-1-0"], False)


def test_a_job_that_the_scheduler_turns_down_waits_again_and_then_runs(hub, pools, lab):
    pool = pools.add((1, 24))
    with hub.paused("kube-scheduler"):
        lab.submit("train", "pass", **in_pool(pool, gpus=1, vram="24Gi")).expect(202)
        eventually(lab.pods)
        stranger = pools.seize(f"GPU-{pool}-0-0", 1)
    lab.until_job("train", "waiting")
    pools.release(stranger)
    assert lab.until_job("train", "succeeded")["requeues"] == 0


def test_cores_are_counted_and_a_launch_without_a_gpu_keeps_none(pools, lab):
    pool = pools.add((2, 24))
    assert cards_of(pools.ask(pool, 4, cores=100))
    options = in_pool(pool, "cores", gpus=1, vram="1000Mi")
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(lambda n: lab.launch(f"n{n}", **options), range(4)))
    (refused,) = [each for each in answers if each.status != 202]
    assert "reserves 30 percent of a card's compute" in refused.message
    eventually(lambda: list(lab.states().values()) == ["running"] * 3, lab.notebooks)
    # In HAMi's unit of 512 MiB.
    assert lab.used["vram"] == 3 * 1024
    lab.run("no-gpu", **in_pool(pool, "cores", gpus=0))
    limits = pod_named(lab, "no-gpu")["spec"]["containers"][0]["resources"]["limits"]
    assert limits.keys() == {"cpu", "memory"}


def test_doctor_gives_the_settings_that_hamis_configuration_calls_for(hub):
    def remedies():
        return [each["remedy"] for each in hub.failures() if each["check"] == "hami"]

    assert remedies() == []
    with hub.configured("c.Labs.hami_resources = {}\nc.Labs.hami_memory_factor = 1"):
        assert eventually(remedies) == [
            "c.Labs.hami_resources = {'count': 'nvidia.com/vgpu', 'memory': 'nvidia.com/vgpumem'}\n"
            "c.Labs.hami_memory_factor = 512"
        ]
