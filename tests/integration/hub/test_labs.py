"""Creating, resizing and deleting labs through the REST routes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rig.kube import HUB_NAMESPACE, environment
from tests.rig.people import Client, unique
from tests.rig.waiting import eventually

M = {"cpu": 4, "memory": 16384, "vram": 12288, "disk": 51200}
ZERO = dict.fromkeys(M, 0)


def test_a_new_lab_has_the_default_size_and_its_creator_as_owner(ana, lab):
    assert lab.read() == {
        "name": lab.name,
        "tenant": "default",
        "size": "M",
        "namespace": f"jupyterhub-lab-{lab.name}",
        "state": "ready",
        "budget": M,
        "used": ZERO,
        "spare": ZERO,
        "booked": ZERO,
        "members": [{"user": ana.name, "role": "owner"}],
        "role": "owner",
        "suspended": False,
        "defaults": {},
        "member_limit": {},
        "ends": None,
        "boost": None,
        "problem": None,
        "warning": None,
    }


def test_a_lab_is_not_ready_until_its_quota_is_in_force(hub, ana):
    lab = ana.in_lab(unique("lab"))
    with hub.paused("kube-controller-manager"):
        ana.post("labs", {"name": lab.name}).expect(201)
        lab.until("preparing")
        eventually(lambda: hub.kube.list("networkpolicies", lab.namespace))
        lab.launch("early").refused(409, "lab_not_ready")
    lab.until("ready").run("early")


def test_custom_resources_are_read_as_people_write_them(ana):
    resources = {"cpu": "1,5", "memory": "4 gb", "vram": 12000, "disk": "20 GiB"}
    lab = ana.create_lab(resources=resources).read()
    assert (lab["size"], lab["budget"]) == (
        None,
        {"cpu": 1.5, "memory": 4096, "vram": 12000, "disk": 20480},
    )


def test_a_bad_name_gets_the_rule_and_a_suggestion_and_creates_nothing(kube, ana):
    before = len(kube.list("labs"))
    answer = ana.post("labs", {"name": "TF 1.14"}).refused(400, "invalid_option")
    assert "lowercase letters" in answer.message
    assert answer.message.endswith("Try tf-1-14.")
    assert len(kube.list("labs")) == before


def test_of_ten_people_who_want_one_name_one_gets_it(hub):
    people, name = [hub.user() for _ in range(10)], unique("lab")
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda each: each.post("labs", {"name": name}), people))
    assert sorted(answer.status for answer in answers) == [201] + [409] * 9
    assert {answer.codes[0] for answer in answers if answer.status == 409} == {"name_taken"}


def test_the_list_is_ones_own_labs_in_pages_and_an_admin_sees_all(hub, ana, ben):
    names = sorted(ana.create_lab().name for _ in range(3))

    def listed(client, query=""):
        return [lab["name"] for lab in client.get(f"labs?{query}").expect(200).body["items"]]

    assert listed(ana) == names
    assert listed(ana, "offset=1&limit=1") == names[1:2]
    assert listed(ben) == []
    assert set(names) <= set(listed(hub.admin))


def test_to_an_outsider_a_lab_looks_like_one_that_does_not_exist(lab, ben):
    for method, path in [
        ("GET", ""),
        ("PATCH", ""),
        ("DELETE", f"?confirm={lab.name}"),
        ("POST", "/check"),
        ("GET", "/notebooks"),
        ("POST", "/notebooks"),
        ("DELETE", f"/notebooks/{lab.client.name}/-"),
    ]:
        real = ben.call(method, lab.path + path).refused(404, "not_found")
        assert real.text == ben.call(method, f"labs/nothing{path}").text.replace(
            "nothing", lab.name
        )


def test_only_an_owner_resizes_or_deletes(team_lab, ben):
    ben.patch(team_lab.path, {"size": "L"}).refused(403, "not_allowed")
    ben.delete(f"{team_lab.path}?confirm={team_lab.name}").refused(403, "not_allowed")


def test_a_notebooks_own_token_cannot_use_labs(hub, ana, lab):
    lab.run("work")
    variables = environment(lab.pod()["spec"]["containers"][0])
    notebook = Client(hub, ana.name, variables["JUPYTERHUB_API_TOKEN"])
    assert notebook.get("user").body["name"] == ana.name
    notebook.get("labs").refused(403, "not_allowed")
    notebook.delete(f"{lab.path}?confirm={lab.name}").refused(403, "not_allowed")
    assert variables["JUPYTERHUB_API_TOKEN"] not in hub.hub_log


def test_a_read_only_token_reads_and_no_more(hub, ana, lab):
    reader = Client(hub, ana.name, ana.token_for(ana.name, scopes=["read:servers!user"]))
    reader.get(lab.path).expect(200)
    lab.as_(reader).launch("work").refused(403, "not_allowed")
    Client(hub, "nobody", "wrong").get("labs").refused(403, "not_allowed")


def test_a_resize_keeps_the_notebook_running_and_a_launch_can_follow_at_once(ana, lab):
    lab.run("first", cpu=4)
    uid = lab.pod()["metadata"]["uid"]
    resized = ana.patch(lab.path, {"size": "L"}).expect(200).body
    assert (resized["size"], resized["state"], resized["budget"]["cpu"]) == ("L", "ready", 8)
    assert lab.pod()["metadata"]["uid"] == uid
    lab.run("second", cpu=4)


def test_a_lab_cannot_shrink_below_what_it_uses(ana, lab):
    lab.run("work", cpu=3, gpus=1)
    answer = ana.patch(lab.path, {"size": "S"}).refused(409, "below_usage", "below_usage")
    assert [reason["resource"] for reason in answer.body["reasons"]] == ["cpu", "vram"]
    assert "Your notebook work holds 3 CPUs." in answer.message
    assert lab.read()["budget"] == M
    exact = {"cpu": 3, "memory": "4Gi", "vram": "12Gi", "disk": "10Gi"}
    resized = ana.patch(lab.path, {"resources": exact}).expect(200).body
    assert (resized["size"], resized["budget"]) == (None, resized["used"])


def test_more_vram_than_the_cluster_has_free_needs_anyway(ana):
    body = {
        "name": unique("lab"),
        "resources": {"cpu": 1, "memory": "1Gi", "vram": "1Ti", "disk": "1Gi"},
    }
    answer = ana.post("labs", body).refused(409, "cluster_full")
    anyway = answer.body["fixes"][-1]
    assert anyway["label"] == "Create it anyway"
    assert ana.post("labs", anyway["options"]).expect(201).body["budget"]["vram"] == 2**20


@pytest.mark.parametrize("query", ["", "?confirm=", "?confirm=other"])
def test_deletion_needs_the_name_as_confirmation(ana, lab, query):
    ana.delete(lab.path + query).refused(400, "invalid_option")
    assert lab.read()["state"] == "ready"


def test_a_confirmed_deletion_stops_notebooks_and_the_trash_removes_the_rest(kube, ana, ben, lab):
    lab.run("work")
    namespace = lab.namespace
    ana.delete(f"{lab.path}?confirm={lab.name}").expect(202)
    assert not ana.server("work").get("ready")
    eventually(lambda: ana.get(lab.path).status == 404)
    assert kube.get("labs", HUB_NAMESPACE, lab.name) is None
    (item,) = eventually(lambda: ana.get("lab-trash").body["items"])
    ana.delete(f"lab-trash/{item['id']}?confirm={lab.name}").expect(204)
    eventually(lambda: kube.get("namespaces", None, namespace) is None)

    eventually(lambda: "work" not in ana.servers(), ana.servers)
    assert "not a member" in ana.hub_start("again", {"lab": lab.name}).expect(403).message
    assert ben.create_lab(lab.name).notebooks() == []
    ana.create_lab().run("work")
