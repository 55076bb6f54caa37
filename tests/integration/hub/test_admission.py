"""Launches that do not fit, through every route."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from kubernetes.utils import parse_quantity

from tests.rig.browsing import signed_in, spawn_error, submit_spawn_form
from tests.rig.kube import bare_pod
from tests.rig.people import unique
from tests.rig.waiting import eventually


def test_both_limits_and_the_holder_are_told_in_the_same_words_at_every_door(
    hub, ana, ben, team_lab
):
    lab = team_lab
    lab.as_(ben).run("train", cpu=3, memory="8Gi")
    options = {"lab": lab.name, "cpu": 2, "memory": "12Gi"}

    answer = lab.launch("work", **options).refused(409, "lab_full", "lab_full")
    assert answer.message == (
        f"Lab {lab.name} has 1 of its 4 CPUs free and this notebook needs 2 CPUs. "
        f"{ben.name}'s notebook train holds 3 CPUs. "
        f"Lab {lab.name} has 8 GiB of its 16 GiB of memory free and this notebook needs 12 GiB. "
        f"{ben.name}'s notebook train holds 8 GiB. "
        f"You can start with 1 CPU and 8 GiB of memory, grow the lab to size L or "
        f"ask {ben.name} to stop train."
    )
    cpu = answer.body["reasons"][0]
    assert (cpu["resource"], cpu["asked"], cpu["free"], cpu["limit"]) == ("cpu", 2, 1, 4)
    assert cpu["holders"] == [{"user": ben.name, "name": "train", "amount": 3, "kind": "notebook"}]
    assert "work" not in ana.servers()

    check = lab.check(**options).expect(200).body
    assert (check["fits"], check["message"]) == (False, answer.message)
    assert ana.hub_start("work", options).expect(409).message == answer.message
    session = signed_in(hub, ana.name)
    form = submit_spawn_form(hub, session, **options)
    assert (form.status_code, spawn_error(form)) == (409, answer.message)
    assert 'name="memory" value="12Gi"' in form.text
    link = session.get(f"{hub.url}/hub/spawn", params=options)
    assert (link.status_code, spawn_error(link)) == (409, answer.message)

    lab.run("work", **answer.body["fixes"][0]["options"])
    assert (lab.used["cpu"], lab.used["memory"]) == (4, 16384)


def test_what_can_never_fit_says_so_and_leaves_nothing(ana, lab):
    answer = lab.launch("huge", cpu=16, workspace={"size": "20Gi"}).refused(409, "lab_too_small")
    assert "never" in answer.message
    ana.hub_start("huge", {"lab": lab.name, "cpu": 16}).expect(409)
    assert (lab.claims(), lab.pods(), lab.notebooks()) == ([], [], [])
    assert set(lab.used.values()) == {0}


def test_of_fifty_launches_into_room_for_four_exactly_four_run(hub, ana, lab):
    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(lambda number: lab.launch(f"n{number}"), range(50)))
    admitted = [answer.body["name"] for answer in answers if answer.status == 202]
    assert len(admitted) == 4
    for answer in answers:
        if answer.status != 202:
            assert "0 of its 4 CPUs free" in answer.refused(409, "lab_full", "lab_full").message
    for name in admitted:
        lab.until_notebook(name, "running")
    assert len(lab.pods()) == len(lab.claims()) == 4
    assert set(ana.servers()) - {""} == set(admitted)
    assert lab.used == {"cpu": 4, "memory": 16384, "vram": 0, "disk": 40960}


def test_fifty_launches_through_the_hubs_own_route_neither_overspend_nor_exit_it(hub, ana, lab):
    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(lambda n: ana.hub_start(f"n{n}", {"lab": lab.name}), range(50)))
    assert sorted(answer.status for answer in answers) == [202] * 4 + [409] * 46
    eventually(lambda: [each["state"] for each in lab.notebooks()] == ["running"] * 4)
    assert len(lab.pods()) == len(lab.claims()) == 4
    assert "Aborting" not in hub.hub_log


def test_one_name_launched_ten_times_at_once_runs_once(lab):
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda _: lab.launch("work"), range(10)))
    refused = [answer.codes for answer in answers if answer.status != 202]
    assert refused == [["already_running"]] * 9
    lab.until_notebook("work", "running")
    assert lab.used["cpu"] == 1


def test_tenths_of_a_cpu_add_up_exactly(ana):
    lab = ana.create_lab(resources={"cpu": 0.3, "memory": "3Gi", "disk": "3Gi"})
    for name in "abc":
        lab.launch(name, cpu=0.1, memory="1Gi", workspace={"size": "1Gi"}).expect(202)
    assert lab.used == lab.read()["budget"] == {"cpu": 0.3, "memory": 3072, "vram": 0, "disk": 3072}
    lab.until_notebook("c", "running")


def test_containers_without_resources_are_charged_as_the_quota_charges_them(kube, lab):
    asked = lab.check(profile="sidecars").body["asked"]
    lab.run("work", profile="sidecars")
    assert lab.used == asked == {"cpu": 1.1, "memory": 4096 + 128, "vram": 0, "disk": 10240}
    charged = kube.get("resourcequotas", lab.namespace, "labspawner")["status"]["used"]
    assert parse_quantity(charged["requests.cpu"]) * 10 == 11
    assert parse_quantity(charged["requests.memory"]) == (4096 + 128) * 2**20


def test_what_a_hook_adds_is_checked_before_anything_is_created(ana, lab):
    answer = lab.launch("work", profile="inflated").refused(409, "lab_too_small")
    assert answer.body["reasons"][0]["asked"] == 4.5
    assert "work" not in ana.servers()
    assert (
        ana.hub_start("work", {"lab": lab.name, "profile": "inflated"}).expect(409).message
        == answer.message
    )
    assert (lab.claims(), lab.pods(), set(lab.used.values())) == ([], [], {0})
    lab.run("work", profile="inflated", cpu=0.5)
    assert lab.used["cpu"] == 4


def test_two_cards_are_charged_twice(lab):
    answer = lab.launch("work", gpus=2, vram=8192).refused(409, "lab_too_small")
    assert answer.body["reasons"][0]["asked"] == 16384
    lab.run("work", gpus=2)
    assert lab.used["vram"] == 12288


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"gpus": 4, "vram": 1024}, "no node can give it 4 such GPUs. The most is 3."),
        ({"gpus": 1, "gpu_model": "H100"}, "no “H100” card"),
        ({"gpus": 1, "vram": "100Gi"}, "the largest has 80 GiB"),
        ({"cpu": 65}, "needs 65 CPUs on one node, and the largest has 64 CPUs"),
        ({"profile": "nowhere"}, "No node of the cluster accepts this environment"),
    ],
)
def test_hardware_that_does_not_exist_is_refused_at_once(ana, options, words):
    lab = ana.create_lab(resources={"cpu": 100, "memory": "64Gi", "vram": "160Gi", "disk": "50Gi"})
    assert words in lab.launch("work", **options).refused(409, "no_such_hardware").message


def test_when_the_cards_are_taken_it_is_the_cluster_that_is_full(hub, ana, ben):
    large = {"resources": {"cpu": 8, "memory": "64Gi", "vram": "400Gi", "disk": "100Gi"}}
    hers, his = ana.create_lab(**large), ben.create_lab(**large)
    with ThreadPoolExecutor(7) as pool:
        answers = list(pool.map(lambda n: hers.launch(f"n{n}", gpus=1, vram="50Gi"), range(7)))
    assert sorted(answer.status for answer in answers) == [202] * 5 + [409] * 2
    eventually(lambda: [each["state"] for each in hers.notebooks()] == ["running"] * 5)

    answer = his.launch("work", gpus=1, vram="40Gi").refused(409, "cluster_full")
    assert answer.message.startswith(
        "The cluster, not your lab, is full: this notebook needs 40 GiB of VRAM on one card, "
        f"and the most that is free is 30 GiB. Lab {hers.name}, of {ana.name}, holds 250 GiB."
    )
    his.run("work", **answer.body["fixes"][0]["options"])


def test_cordoned_nodes_and_outsiders_count_and_placeholders_do_not(kube, ana):
    lab = ana.create_lab(resources={"cpu": 64, "memory": "16Gi", "vram": "12Gi", "disk": "50Gi"})
    three_cards = {"gpus": 3, "cpu": 8}  # Only rtx-2 has three.

    kube.patch("nodes", None, "rtx-2", {"spec": {"unschedulable": True}})
    try:
        eventually(lambda: "cluster_full" in lab.check(**three_cards).codes)
    finally:
        kube.patch("nodes", None, "rtx-2", {"spec": {"unschedulable": False}})
    eventually(lambda: lab.check(**three_cards).body["fits"])

    name = unique("outsider")
    kube.create("pods", "default", bare_pod(name, {"cpu": "60"}, nodeName="rtx-2"))
    eventually(lambda: "Other work holds 60 CPUs." in lab.check(**three_cards).message)
    kube.delete("pods", "default", name)

    kube.create("priorityclasses", None, {"metadata": {"name": name}, "value": -10})
    placeholder = bare_pod(name, {"cpu": "60"}, nodeName="rtx-2", priorityClassName=name)
    eventually(lambda: kube.call("POST", "pods", "default", body=placeholder).ok)
    eventually(lambda: lab.check(**three_cards).body["fits"])
    lab.run("work", **three_cards)
    assert kube.get("pods", "default", name) is None


def test_the_hubs_own_route_refuses_what_the_form_would(hub, ana, ben, lab):
    session = signed_in(hub, ben.name)
    his = ben.create_lab()
    for options, status, words in [
        ({"lab": lab.name}, 403, "not a member"),
        ({"lab": his.name, "cpu": "-1"}, 400, "cpu: “-1” is negative."),
        ({"lab": his.name, "profile": "secret"}, 400, "profile: There is no environment “secret”."),
    ]:
        message = ben.hub_start("", options).expect(status).message
        assert words in message
        # The page has the field's label where the API has its key.
        labelled = message.replace("cpu:", "CPU:").replace("profile:", "Environment:")
        assert spawn_error(submit_spawn_form(hub, session, **options)) == labelled


def test_an_admin_starts_a_server_with_its_owners_rights(hub, ana, ben, lab):
    hub.admin.post(f"users/{ben.name}/server", {"lab": lab.name}).expect(403)
    lab.as_(hub.admin).launch("work").refused(403, "not_allowed")
    ben.post(f"{ben.create_lab().path}/notebooks?user={ana.name}").refused(403, "not_allowed")
    hub.admin.post(f"{lab.path}/notebooks?user={ana.name}", {"name": "work"}).expect(202)
    lab.until_notebook("work", "running")


def test_a_storage_class_that_is_not_allowed_is_refused_before_anything_is_made(lab):
    answer = lab.launch("work", workspace={"storage_class": "premium"})
    assert "Use standard or shared." in answer.refused(400, "storage_class_not_allowed").message
    assert lab.claims() == []
