"""A long outage, a lost database, and a flood of events, on a hub of their own."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.rig.browsing import signed_in
from tests.rig.kube import bare_pod
from tests.rig.sandbox import Sandbox
from tests.rig.unreliable_api import UnreliableApi
from tests.rig.waiting import eventually


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with UnreliableApi(tmp_path_factory.mktemp("outages")) as api:
        yield api


@pytest.fixture(scope="module")
def hub(api):
    cluster = 'images: {"jupyter/pytorch-notebook:cuda12-latest": {pull_seconds: 3600}}'
    with Sandbox(api.folder, config=api.config, cluster=cluster) as sandbox:
        yield sandbox


def test_after_an_outage_longer_than_any_retry_limit_a_launch_sees_present_usage(api, hub, lab):
    exits = hub.output.count("exited")
    lab.run("stays")
    lab.run("goes", gpus=1)
    (gone,) = [each["metadata"] for each in lab.pods() if "goes" in each["metadata"]["name"]]
    api.go_down()
    eventually(lambda: lab.check().status == 503)
    lab.launch("more").refused(503, "cluster_unreachable")
    hub.kube.delete("pods", gone["namespace"], gone["name"])
    hub.kube.create("pods", gone["namespace"], bare_pod("new", {"cpu": "2", "memory": "1Gi"}))
    # KubeSpawner's own watch gives up after nine.
    eventually(lambda: api.turned_away["/api/v1/pods"] >= 15)
    api.is_down = False

    eventually(lambda: lab.check().status == 200)
    assert "The pod new holds 2 CPUs." in lab.launch("more", cpu=2).refused(409, "lab_full").message
    lab.run("more", gpus=1)
    assert (lab.notebook("stays")["state"], lab.used["cpu"]) == ("running", 4)
    assert hub.output.count("exited") == exits


def test_starts_outlast_a_hub_that_restarts_during_an_outage_and_can_be_cancelled(api, hub, lab):
    with hub.paused("kube-scheduler"):
        lab.launch("work").expect(202)
        lab.launch("slow", profile="pytorch").expect(202)
        eventually(lambda: len(lab.pods()) == 2)
        api.go_down()
        hub.kill_hub()
    eventually(lambda: "cluster_unreachable" in lab.client.get(lab.path).text)
    api.is_down = False
    hub.until_ready()
    lab.client.until_server_ready("work")
    lab.until_told("slow", "Fetching the image.")
    assert lab.stop("slow")["problem"] is None
    assert len(lab.pods()) == 1


@pytest.mark.long
def test_the_hubs_memory_does_not_follow_the_events(hub, lab):
    def tell(number):
        pod = {"metadata": {"namespace": namespace, "name": f"pod-{number}", "uid": str(number)}}
        hub.kube.tell(pod, "Pulled", "x" * 100_000)

    def megabytes(name):
        """Once the hub has told of a later event, and so has read all of these."""
        lab.launch(name, profile="pytorch").expect(202)
        lab.until_told(name, "image")
        lab.stop(name)
        return psutil.Process(hub.hub_pid).memory_info().rss / 1e6

    namespace, before = lab.namespace, megabytes("before")
    # As many bytes as 35,000 ordinary ones, which would take minutes to write.
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(tell, range(700)))
    assert megabytes("after") < before + 25
    hub.restart_hub()
    assert megabytes("restarted") < before + 25


def test_after_the_database_is_lost_pods_are_orphans_that_owners_and_admins_can_stop(
    hub, ana, ben, lab
):
    his = lab.share(ben)
    for name in ("one", "two", "three"):
        his.run(name)
    hub.kill_hub()
    (hub.directory / "hub" / "jupyterhub.sqlite").unlink()
    hub.until_ready()

    lab = lab.as_(hub.user(ana.name))
    listed = [
        (each["user"], each["state"], each["orphan"], each["problem"]["code"])
        for each in lab.notebooks()
    ]
    assert (listed, lab.used["cpu"]) == ([(ben.name, "running", True, "orphan")] * 3, 3)
    assert "The hub no longer knows" in signed_in(hub, ana.name).get(f"{hub.url}/hub/labs").text
    panel = signed_in(hub, "admin").get(f"{hub.url}/hub/admin/labs").text
    assert lab.name in panel.partition("data-orphans")[2].partition("</p>")[0]
    lab.share(hub.user()).cancel("one", ben.name).refused(403, "not_allowed")

    assert lab.cancel("one", ben.name).expect(202).body["state"] == "stopped"
    lab.as_(hub.admin).cancel("two", ben.name).expect(202)
    his = lab.as_(hub.user(ben.name))
    lab.run("large", cpu=3)
    his.wait("three", cpu=2)
    his.cancel("three").expect(202)
    assert [each["orphan"] for each in lab.notebooks() if each["name"] == "three"] == [True]
    lab.stop("large")
    assert "Starting this stops it." in his.check(name="three").message
    assert not his.run("three")["orphan"]
    assert (len(lab.notebooks()), lab.used["cpu"], len(lab.claims())) == (2, 1, 4)
    assert f"{ana.name} stopped {ben.name}'s notebook one." in lab.activity()
