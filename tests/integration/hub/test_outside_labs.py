"""A server outside every lab is stock KubeSpawner's."""

from concurrent.futures import ThreadPoolExecutor

from tests.rig.browsing import signed_in, submit_spawn_form
from tests.rig.kube import HUB_NAMESPACE, environment


def home_pod(kube, person):
    return kube.get("pods", HUB_NAMESPACE, f"jupyter-{person.name}")


def test_it_runs_in_the_hubs_namespace_on_the_users_home(kube, ana):
    ana.hub_start("").expect(202)
    ana.until_server_ready("")
    spec = home_pod(kube, ana)["spec"]
    assert spec["volumes"] == [
        {"name": "home", "persistentVolumeClaim": {"claimName": f"claim-{ana.name}"}}
    ]
    assert spec["containers"][0]["resources"] == {"requests": {"memory": "1073741824"}}
    assert "NVIDIA_VISIBLE_DEVICES" not in environment(spec["containers"][0])
    ana.hub_stop("")
    assert home_pod(kube, ana) is None


def test_the_form_starts_it_with_its_profile_options(hub, ana):
    fields = {
        "profile-option-custom--image": "unlisted-choice",
        "profile-option-custom--image--unlisted-choice": "mine:2",
    }
    response = submit_spawn_form(
        hub, signed_in(hub, ana.name), lab="", cpu="", profile="custom", **fields
    )
    assert response.status_code == 302
    ana.until_server_ready("")
    assert home_pod(hub.kube, ana)["spec"]["containers"][0]["image"] == "mine:2"


def test_a_visit_to_a_lab_leaves_the_saved_home_alone(hub, ana, lab):
    def state():
        return ana.server("")["state"]

    ana.hub_start("").expect(202)
    ana.until_server_ready("")
    ana.hub_stop("")
    home = {key: value for key, value in state().items() if key != "labspawner"}
    assert (home["namespace"], home["pvc_name"]) == (HUB_NAMESPACE, f"claim-{ana.name}")

    lab.run("-")
    assert state().items() > home.items()
    assert state()["labspawner"]["placement"]["namespace"] == lab.namespace
    lab.stop("-")
    ana.hub_start("", {"profile": "plain"}).expect(202)
    ana.until_server_ready("")
    assert (
        home_pod(hub.kube, ana)["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"]
        == home["pvc_name"]
    )
    assert (lab.notebooks(), lab.used["cpu"]) == ([], 0)


def test_options_that_stock_would_crash_on_are_refused(ana):
    assert ana.hub_start("", {"profile": "secret"}).expect(400).message.startswith("profile: ")
    assert ana.hub_start("", {"cpu": -1}).expect(400).message.startswith("cpu: ")


def test_it_counts_towards_the_limit_on_a_person(hub, ana, lab):
    with hub.configured('c.Labs.person_limit = {"running": 4}'):
        lab.run("in-lab")
        with ThreadPoolExecutor(7) as pool:
            answers = list(pool.map(ana.hub_start, [f"outside-{each}" for each in range(7)]))
        refused = [each for each in answers if each.status != 202]
        assert len(refused) == 4
        assert all("at most 4 notebooks or jobs" in each.message for each in refused)
        started = [name for name, each in ana.servers().items() if each["pending"] or each["ready"]]
        for name in started:
            ana.until_server_ready(name)
        lab.launch("another").refused(409, "over_limit")

        ana.hub_stop(next(name for name in started if name != "in-lab"))
        lab.run("another")
