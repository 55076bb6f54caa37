"""Under each site's configuration, "no lab" is stock's, and the tutorial runs in a lab."""

import pytest

from tests.integration.sites.rig import (
    CONFIGS,
    config_of,
    form_and_pod_outside_labs,
    make_claim,
    walk_tutorial,
)
from tests.rig.kube import environment
from tests.rig.other_hub import WITH_LABS, OtherHub
from tests.rig.people import unique
from tests.rig.sandbox import Sandbox

# What a person sends with each site's own form.
FIELDS = {
    "fancy_profiles": {"profile": "chosen", "profile-option-chosen--image": "b"},
    "own_profile_template": {"profile": "julia", "gpus": "two"},
    "own_subclass": {"toolkit": "modern"},
    "profiles_set_by_form": {"profile": "research"},
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("sites"), stub=False) as sandbox:
        if "bubblewrap is not permitted" in sandbox.output:
            pytest.skip("Without bubblewrap, volumes are not at their real paths.")
        yield sandbox


def main(lab):
    return lab.pod()["spec"]["containers"][0]


def in_bursting_profile(hub, lab):
    resources = main(lab)["resources"]
    assert (resources["requests"]["cpu"], resources["limits"]["cpu"]) == ("100m", "15500m")
    assert (resources["requests"]["memory"], resources["limits"]["memory"]) == ("1Gi", "60Gi")
    assert (lab.used["cpu"], lab.used["memory"]) == (0.1, 1024)
    assert "can use up to 15.5 CPUs and 60 GiB of memory" in lab.check().message


def in_home_in_extra_config(hub, lab):
    assert (hub.directory / "volumes/site/127.0.0.1/people/ana/prueba.txt").exists()


def in_home_moved_by_hook(hub, lab):
    assert main(lab)["workingDir"] == "/home/ana"
    assert (lab.folder_of(lab.workspace()["name"]) / "prueba.txt").exists()


def in_static_claim(hub, lab):
    assert (hub.directory / "volumes/site/127.0.0.1/export/ana/prueba.txt").exists()
    assert lab.claims() == []


def in_profiles_set_by_form(hub, lab):
    lab.stop("hola-gpu")
    lab.run("hola-gpu", profile="research")
    assert main(lab)["image"] == "research"
    his = lab.share(hub.user("ben"))
    assert "Choose basic." in his.launch("work", profile="research").expect(400).message


def in_own_subclass(hub, lab):
    assert environment(main(lab)).items() >= {"TOOLKIT": "classic", "FACULTY": "science"}.items()
    assert "Choose classic or modern" in lab.launch("other", toolkit="mine").expect(400).message
    script = "import os; print(os.environ['TOOLKIT'], os.environ['FACULTY'])"
    lab.submit("job", script, toolkit="modern").expect(202)
    lab.until_job("job", "succeeded")
    assert lab.log("job") == "modern science\n"


AFTER_THE_TUTORIAL = {
    "bursting_profile": in_bursting_profile,
    "home_in_extra_config": in_home_in_extra_config,
    "home_moved_by_hook": in_home_moved_by_hook,
    "own_subclass": in_own_subclass,
    "profiles_set_by_form": in_profiles_set_by_form,
    "static_claim": in_static_claim,
}


IN_EVERY_RUN = ("bursting_profile", "profiles_set_by_form", "static_claim")
SITES = [
    pytest.param(path.stem, marks=() if path.stem in IN_EVERY_RUN else pytest.mark.long)
    for path in sorted(CONFIGS.glob("*.py"))
]


@pytest.mark.parametrize("site", SITES)
def test_a_site_keeps_its_form_and_pod_and_its_people_can_use_a_lab(cluster, tmp_path, site):
    namespace, fields = unique("hub"), FIELDS.get(site, {})
    with OtherHub(cluster, tmp_path, namespace) as hub:
        make_claim(hub.kube, namespace, "nas", nfs={"server": "127.0.0.1", "path": "/export"})
        hub.start(config_of(site))
        ana = hub.user("ana")
        stock_form, stock_pod = form_and_pod_outside_labs(hub, namespace, ana, fields)
        # The form shows what was last chosen, so she begins again.
        hub.admin.delete("users/ana").expect(204)

        cluster.apply_manifests("--namespace", namespace)
        hub.start(f"{config_of(site)}\n{WITH_LABS}")
        ana = hub.user("ana")
        form, pod = form_and_pod_outside_labs(hub, namespace, ana, {"lab": "", **fields})
        assert stock_form or site in ("home_moved_by_hook", "static_claim")
        assert stock_form in form
        assert pod == stock_pod

        lab = ana.create_lab("prueba-gpu")
        walk_tutorial(lab)
        if check := AFTER_THE_TUTORIAL.get(site):
            check(hub, lab)
        lab.stop("hola-gpu")
