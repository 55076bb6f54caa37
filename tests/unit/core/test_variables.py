import pytest

from labspawner.core.base.refusals import Refusal
from labspawner.core.model.options import read_options
from labspawner.core.model.wording import explain


def refusal_of(**options):
    with pytest.raises(Refusal) as refused:
        read_options(options, {})
    return str(explain(refused.value))


@pytest.mark.parametrize(
    "name",
    [
        "NVIDIA_VISIBLE_DEVICES",
        "CUDA_DEVICE_MEMORY_LIMIT_0",
        "CUDA_DISABLE_CONTROL",
        "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT",
        "LD_PRELOAD",
        "NB_UID",
        "GRANT_SUDO",
        "JUPYTERHUB_API_URL",
        "LAB_TOKEN",
    ],
)
def test_a_name_that_the_hub_or_the_cluster_sets_is_refused(name):
    assert f"{name} is the hub's or the cluster's to set" in refusal_of(env={name: "0"})
    assert f"{name} is the hub's or the cluster's to set" in refusal_of(secrets=[name])


def test_the_variables_that_researchers_set_are_kept_as_given():
    env = {"CUDA_VISIBLE_DEVICES": "0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID", "PYTHONPATH": ""}
    env["NOTE"] = " $(HOME) {user}\n“é” "
    assert read_options({"env": env}, {}).to_json() == {"env": env}


@pytest.mark.parametrize(
    ("env", "words"),
    [
        (["A=1"], "an object of names and values"),
        ({"A": 1}, "The value of “A” must be text"),
        ({"A": "\0"}, "must be text"),
        ({"A": "\ud800"}, "must be text"),
        ({"A": "x" * 20_000}, "larger than 16 KiB"),
        ({f"A{number}": "" for number in range(65)}, "at most 64"),
        ({"1A": ""}, "no digit first"),
        ({"A\n": ""}, "no digit first"),
    ],
)
def test_bad_variables_are_refused_in_words(env, words):
    assert words in refusal_of(env=env)


def test_a_value_that_was_pasted_as_a_name_is_not_repeated():
    assert "s3cret" not in refusal_of(secrets=["hf-s3cret"])


def test_a_sites_own_option_of_the_same_name_stays_its_own():
    assert read_options({"env": "production"}, {"env": None}).env is None
