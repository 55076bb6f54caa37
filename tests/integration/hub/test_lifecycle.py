"""Starting, stopping, cancelling and losing notebooks."""

import json

import pytest
import requests

from tests.rig.waiting import eventually


def test_stopping_frees_all_but_the_disk_and_the_name_starts_it_as_saved(ana, lab):
    running = lab.run("work", cpu=2, gpus=1)
    assert (running["reserved"]["vram"], set(running["usage"].values())) == (12288, {None})
    assert running["url"] == f"/user/{ana.name}/work/"
    assert requests.get(ana.sandbox.url + running["url"]).json() == {"stub": True}
    assert lab.check(name="work").codes == ["already_running"]
    lab.launch("work").refused(409, "already_running")
    assert lab.stop("work")["problem"] is None
    assert lab.used == {"cpu": 0, "memory": 0, "vram": 0, "disk": 10240}
    assert lab.pods() == []

    lab.run("work")
    assert lab.used == {"cpu": 2, "memory": 4096, "vram": 12288, "disk": 10240}
    lab.stop("work")
    lab.run("work", memory="1Gi", workspace={"size": "40Gi"})
    assert lab.used == {"cpu": 1, "memory": 1024, "vram": 0, "disk": 10240}


def test_a_full_disk_does_not_keep_an_existing_notebook_from_starting(lab):
    lab.run("work", workspace={"size": "50Gi"})
    lab.stop("work")
    assert "work-workspace holds 50 GiB" in lab.launch("other").refused(409, "lab_full").message
    lab.run("work")


def test_the_whole_budget_can_be_stopped_and_started_again_at_once(lab):
    for _ in range(5):
        lab.run("work", cpu=4, gpus=1)
        lab.cancel("work").expect(202)


@pytest.mark.parametrize("route", ["ours", "the hub's"])
def test_a_cancelled_start_frees_its_gpu_for_the_next_at_once(ana, lab, route):
    lab.launch("first", profile="slow", gpus=1).expect(202)
    eventually(lambda: lab.pods() and "nodeName" in lab.pod()["spec"])
    assert (lab.notebook("first")["state"], lab.used["vram"]) == ("starting", 12288)
    if route == "ours":
        lab.cancel("first").expect(202)
    else:
        ana.hub_stop("first")
    lab.run("second", gpus=1)
    assert lab.pod()["metadata"]["annotations"]["labspawner.io/notebook"] == "second"
    assert (lab.notebook("first")["state"], lab.notebook("first")["problem"]) == ("stopped", None)


def test_a_start_cancelled_the_moment_it_is_admitted_leaves_nothing_running(lab):
    for _ in range(5):
        lab.launch("work", gpus=1).expect(202)
        lab.stop("work")
        assert (lab.pods(), lab.used["vram"], lab.used["disk"]) == (
            [],
            0,
            10240 * len(lab.claims()),
        )


@pytest.mark.parametrize(
    ("profile", "code", "words"),
    [
        ("missing", "bad_image", "The image missing cannot be fetched."),
        ("hurried", "timeout", "It did not start in 2 seconds."),
        ("broken", "start_failed", "The hub could not start it."),
        ("host-path", "rejected", "The cluster rejected it."),
    ],
)
def test_a_launch_that_fails_after_its_202_reads_stopped_with_a_problem(lab, profile, code, words):
    lab.launch("work", profile=profile, gpus=1).expect(202)
    problem = lab.until_notebook("work", "stopped")["problem"]
    assert (problem["code"], problem["message"][: len(words)]) == (code, words)
    assert (lab.used["vram"], lab.pods()) == (0, [])
    assert lab.run("work", gpus=1)["problem"] is None


def test_progress_is_told_in_words(hub, ana, lab):
    lab.launch("work", profile="slow").expect(202)
    url = f"{hub.url}/hub/api/users/{ana.name}/servers/work/progress"
    with requests.get(
        url, headers={"Authorization": f"token {ana.token}"}, stream=True, timeout=60
    ) as stream:
        messages = (json.loads(line[5:])["message"] for line in stream.iter_lines(1) if line)
        assert "Fetching the image. A large one can take several minutes." in messages


def test_a_pod_deleted_by_hand_stops_the_notebook_and_says_so(kube, lab):
    lab.run("work")
    kube.delete("pods", lab.namespace, lab.pod()["metadata"]["name"])
    assert lab.until_notebook("work", "stopped")["problem"]["code"] == "pod_deleted"
    lab.run("work")


def test_a_named_notebook_keeps_to_its_lab_and_the_default_one_moves(ana, lab):
    other = ana.create_lab()
    lab.run("work")
    other.launch("work").refused(409, "name_taken")
    lab.stop("work")
    answer = other.launch("work").refused(409, "name_taken")
    assert ana.hub_start("work", {"lab": other.name}).expect(409).message == answer.message

    assert lab.run("-")["url"] == f"/user/{ana.name}/"
    other.launch("-").refused(409, "already_running")
    lab.stop("-")
    other.run("-")
    assert lab.notebook("-") == {}
    assert (len(lab.claims()), len(other.claims())) == (2, 1)


def test_only_its_person_or_an_owner_stops_a_notebook(ana, ben, team_lab):
    hers, his = team_lab, team_lab.as_(ben)
    hers.run("work")
    his.run("work")
    his.cancel("work", ana.name).refused(403, "not_allowed")
    hers.cancel("nothing", ben.name).refused(404, "not_found")
    ana.create_lab().cancel("work", ben.name).refused(404, "not_found")
    hers.cancel("work", ben.name).expect(202)
    his.until_notebook("work", "stopped")


def test_removing_the_server_or_its_user_keeps_the_workspace(hub, ana, lab):
    for name in ("work", "-"):
        lab.run(name)
        lab.stop(name)
    ana.hub_stop("work", remove=True)
    assert lab.notebook("work") == {}
    hub.admin.delete(f"users/{ana.name}").expect(204)
    claims = lab.as_(hub.admin).claims()
    assert [claim["metadata"].get("deletionTimestamp") for claim in claims] == [None, None]
