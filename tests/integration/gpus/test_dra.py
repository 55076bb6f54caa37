"""NVIDIA's DRA driver's objects, allocated by the real scheduler."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rig.kube import bare_pod
from tests.rig.waiting import eventually

H100, CARD_MIB = "NVIDIA H100 80GB HBM3", 81559


def allocated(kube, namespace):
    return sorted(
        result["device"]
        for claim in kube.list("resourceclaims", namespace)
        for result in claim["status"].get("allocation", {}).get("devices", {}).get("results", ())
    )


def claim_a_card(kube, namespace, name):
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com"}}
    claim = {"metadata": {"name": name}, "spec": {"devices": {"requests": [request]}}}
    return kube.call("POST", "resourceclaims", namespace, body=claim)


def pod_with(name, claim):
    pod = bare_pod(
        name, {"cpu": "100m"}, resourceClaims=[{"name": "gpu", "resourceClaimName": claim}]
    )
    pod["spec"]["containers"][0]["resources"]["claims"] = [{"name": "gpu"}]
    return pod


@pytest.mark.parametrize(
    ("options", "devices", "charged"),
    [
        ({"gpus": 2, "gpu_model": H100}, ["gpu-0", "gpu-1"], 2 * CARD_MIB),
        ({"gpus": 1, "gpu_model": "NVIDIA H100 NVL MIG 3g.47gb"}, ["gpu-0-mig-3g47gb-0"], 47488),
    ],
    ids=["whole cards", "a MIG slice"],
)
def test_a_notebook_gets_the_devices_that_its_lab_is_charged_for(
    kube, large_lab, options, devices, charged
):
    for _again in range(2):
        large_lab.run("work", **options)
        assert (allocated(kube, large_lab.namespace), large_lab.used["vram"]) == (devices, charged)
        large_lab.stop("work")
    assert len(kube.list("resourceclaimtemplates", large_lab.namespace)) == 1


def test_a_burst_gets_exactly_the_cards_that_there_are_and_a_job_gets_the_next(hub, large_lab):
    one = {"gpus": 1, "gpu_model": H100}
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda n: large_lab.launch(f"n{n}", **one), range(4)))
    assert sorted(answer.status for answer in answers) == [202, 202, 202, 409]
    eventually(lambda: list(large_lab.states().values()) == ["running"] * 3, large_lab.notebooks)
    hub.restart_hub()
    assert (large_lab.used["vram"], large_lab.check(**one).codes) == (
        3 * CARD_MIB,
        ["cluster_full"],
    )
    large_lab.submit("train", "pass", **one).expect(202)
    large_lab.stop(large_lab.notebooks()[0]["name"])
    large_lab.until_job("train", "succeeded")


def test_a_claim_of_others_pods_in_a_lab_is_charged_once_and_capped(kube, ana):
    lab = ana.create_lab(resources={"cpu": 4, "memory": "16Gi", "vram": "100Gi", "disk": "50Gi"})
    namespace = lab.namespace
    assert claim_a_card(kube, namespace, "shared").ok
    for name in ("first", "second"):
        kube.create("pods", namespace, pod_with(name, "shared"))
    eventually(lambda: all("nodeName" in pod["spec"] for pod in lab.pods()))
    eventually(lambda: lab.used["vram"] == CARD_MIB, lambda: lab.used)
    assert "exceeded quota" in claim_a_card(kube, namespace, "more").text
    assert lab.check(gpus=1, gpu_model=H100).codes == ["lab_full"]
    kube.delete("pods", namespace, "first")
    eventually(lambda: lab.used["cpu"] == 0.1)
    assert lab.used["vram"] == CARD_MIB
    kube.delete("pods", namespace, "second")
    eventually(lambda: lab.used["vram"] == 0)


def test_doctor_finds_a_missing_device_class(hub, kube):
    found = kube.get("deviceclasses", None, "mig.nvidia.com")
    kube.delete("deviceclasses", None, "mig.nvidia.com")
    try:
        assert [each["check"] for each in hub.failures()] == ["dra"]
    finally:
        kube.create("deviceclasses", None, {**found, "metadata": {"name": "mig.nvidia.com"}})
