"""What a notebook's pod is made of."""

import pytest

from tests.rig.kube import environment
from tests.rig.people import unique


def main(pod):
    return pod["spec"]["containers"][0]


def volume_at(pod, path, container=None):
    mounts = (container or main(pod))["volumeMounts"]
    (name,) = [mount["name"] for mount in mounts if mount["mountPath"].rstrip("/") == path]
    return next(volume for volume in pod["spec"]["volumes"] if volume["name"] == name)


def test_a_gpu_notebook_asks_hami_for_plain_mib(lab):
    lab.run("work", gpus=1, vram="12Gi")
    pod = lab.pod()
    amounts = {"cpu": "1", "memory": "4Gi", "nvidia.com/gpu": "1", "nvidia.com/gpumem": "12288"}
    assert main(pod)["resources"] == {"limits": amounts, "requests": amounts}
    assert pod["spec"]["schedulerName"] == "hami-scheduler"
    assert "NVIDIA_VISIBLE_DEVICES" not in environment(main(pod))
    assert environment(main(pod))["MEM_LIMIT"] == str(4 * 2**30)


def test_a_pod_is_told_its_lab_and_its_share(lab):
    lab.run("work", gpus=2)
    told = {"LAB_NAME": lab.name, "LAB_GPUS": "2", "LAB_VRAM_MIB": "6144"}
    assert environment(main(lab.pod())).items() >= told.items()


def test_a_chosen_model_is_where_it_lands(lab):
    lab.run("work", gpus=1, gpu_model="NVIDIA-A100-SXM4-80GB")
    assert lab.pod()["spec"]["nodeName"].startswith("a100")


def test_the_workspace_replaces_the_home_in_every_container(ana, lab):
    lab.run("work", profile="sidecars", workspace={"size": "2Gi"})
    pod, (claim,) = lab.pod(), lab.claims()
    workspace = volume_at(pod, "/home/jovyan")
    assert workspace["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"]
    assert volume_at(pod, "/target", pod["spec"]["initContainers"][0]) == workspace
    assert claim["spec"]["resources"]["requests"]["storage"] == "2Gi"
    assert claim["metadata"]["annotations"]["labspawner.io/user"] == ana.name
    assert pod["spec"]["securityContext"] == {
        "fsGroup": 100,
        "fsGroupChangePolicy": "OnRootMismatch",
    }


def test_shared_memory_is_memory_within_the_limit(lab):
    lab.run("work", memory="8Gi")
    assert volume_at(lab.pod(), "/dev/shm")["emptyDir"] == {"medium": "Memory", "sizeLimit": "8Gi"}


def test_the_operators_own_shared_memory_is_the_only_one(lab):
    lab.run("work", memory="8Gi", profile="own-shm")
    assert volume_at(lab.pod(), "/dev/shm")["name"] == "shm"


@pytest.mark.parametrize("profile", ["cuda", "sidecars"])
def test_no_container_sees_a_card_that_it_did_not_ask_for(lab, profile):
    lab.run("work", profile=profile)
    spec = lab.pod()["spec"]
    for container in spec["containers"] + spec.get("initContainers", []):
        visible = [
            each["value"] for each in container["env"] if each["name"] == "NVIDIA_VISIBLE_DEVICES"
        ]
        assert visible == ["void"]
    assert environment(main({"spec": spec}))["LAB_GPUS"] == "0"


def test_a_profiles_resources_are_defaults_and_are_charged(lab):
    lab.run("as-offered", profile="trainer")
    assert lab.used == {"cpu": 2, "memory": 6144, "vram": 2048, "disk": 10240}
    lab.stop("as-offered")
    lab.run("changed", profile="trainer", cpu=0.5, gpus=0)
    assert main(lab.pod())["resources"]["limits"] == {"cpu": "500m", "memory": "6Gi"}


@pytest.mark.parametrize(
    ("choice", "image", "cpu"),
    [
        ({}, "small", 1),
        ({"image": "large"}, "large", 3),
        ({"image--unlisted-choice": "mine:1"}, "mine:1", 1),
    ],
)
def test_profile_options_choose_the_image(lab, choice, image, cpu):
    lab.run("work", profile="custom", **choice)
    assert (main(lab.pod())["image"], lab.used["cpu"]) == (image, cpu)


@pytest.mark.parametrize(
    "name",
    ["ana.pérez+gpu@example.org", "{username} <b>&\"%s'", "李雷", "9" + "x" * 200, "-", "a!user=b"],
    ids=["email", "markup", "chinese", "long", "hyphen", "scope syntax"],
)
def test_any_name_that_the_hub_accepts_works(hub, name):
    person = hub.user(name)
    lab = person.create_lab(unique("lab"))
    assert lab.run("work", gpus=1)["user"] == name
    assert lab.claims()[0]["metadata"]["annotations"]["labspawner.io/user"] == name
    assert lab.launch("more", gpus=1).body["reasons"][0]["holders"][0]["user"] == name
    lab.stop("work")


def test_with_no_gpu_none_of_hamis_resources_is_left(lab):
    lab.run("work", profile="slice", gpus=0)
    assert main(lab.pod())["resources"]["limits"].keys() == {"cpu", "memory"}


def test_a_privileged_environment_is_told_that_no_cap_holds(lab):
    answer = lab.check(profile="privileged", gpus=1, vram="4Gi").body
    assert "no VRAM cap holds" in answer["warnings"][0]
    assert "enforces" not in answer["message"]


def test_a_share_of_a_cards_cores_goes_to_hami_with_the_card(lab):
    lab.run("work", profile="slice", vram="2Gi")
    assert main(lab.pod())["resources"]["limits"]["nvidia.com/gpucores"] == "30"
