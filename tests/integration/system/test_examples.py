"""Each file in jupyterhub_config/, doing what it says."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.rig.browsing import signed_in
from tests.rig.sandbox import Sandbox
from tests.rig.waiting import eventually

EXAMPLES = Path(__file__).parents[3] / "jupyterhub_config"


def example(name):
    return (EXAMPLES / f"{name}.py").read_text()


def test_minimal_on_a_cluster_with_no_gpus_and_no_shared_storage(tmp_path):
    cluster = """
    nodes: [{name: small, cpu: 8, memory: 32Gi}]
    storage_classes: [{name: disk, default: true}]
    """
    with Sandbox(tmp_path, config=example("minimal"), cluster=cluster) as sandbox:
        lab = sandbox.user("ana").create_lab()
        assert lab.read()["budget"]["vram"] == 0
        lab.run("work")
        assert "This cluster has no GPUs." in lab.launch("more", gpus=1).expect(409).message
        assert "one node at a time" in lab.create_volume("data").expect(201).body["warning"]
        assert "cannot grow" in lab.change_volume("data", size="9Gi").expect(400).message
        session = signed_in(sandbox, "ana")
        for page in ("labs", "spawn", f"labs/{lab.name}"):
            text = session.get(f"{sandbox.url}/hub/{page}").text
            assert not {"VRAM", "GPUs"} & {word.partition("<")[0] for word in text.split(">")}


@pytest.fixture(scope="module")
def departments(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("tenants"), config=example("tenants")) as sandbox:
        yield sandbox


def test_a_tenants_cap_is_over_all_its_labs(departments):
    ana, ben = departments.user("ana"), departments.user("ben")
    optics = ana.create_lab("optics", size="L", tenant="physics")
    plasma, lasers = (ben.create_lab(name, size="L") for name in ("plasma", "lasers"))
    optics.run("work", gpus=1)
    plasma.run("work", gpus=1, vram="16Gi")

    answer = lasers.launch("more", gpus=1).refused(409, "tenant_full")
    assert "Lab optics, of ana, holds 24 GiB." in answer.message
    answer = ben.post("labs", {"name": "fusion", "size": "M"}).refused(409, "tenant_full")
    assert [holder["name"] for holder in answer.body["reasons"][0]["holders"]] == [
        "optics",
        "plasma",
    ]
    labels = [fix["label"] for fix in answer.body["fixes"]]
    assert labels == ["Choose size CPU", "Choose size S", "Create it anyway"]
    ben.post("labs", answer.body["fixes"][-1]["options"]).expect(201)
    ben.post("labs", {"name": "huge", "size": "XL", "anyway": True}).refused(
        409, "tenant_too_small"
    )

    capacity = departments.user("dana").get("lab-admin/capacity").expect(200).body
    physics = next(each for each in capacity["tenants"] if each["name"] == "physics")
    assert (physics["labs"], physics["used"]["vram"], physics["limit"]["vram"]) == (4, 40960, 49152)


def test_a_tenant_says_who_creates_labs_how_large_and_how_many(departments):
    ana, carla, eve = map(departments.user, ("ana", "carla", "eve"))
    assert "Choose physics or biology." in ana.post("labs", {"name": "a"}).expect(400).message
    for outsider in (carla, eve):
        outsider.post("labs", {"name": "a", "tenant": "biology"}).refused(403, "not_allowed")
    biology = {"name": "genes", "tenant": "biology"}
    assert "CPU, S or M" in ana.post("labs", {**biology, "size": "L"}).expect(403).message
    custom = {"cpu": 1, "memory": "1Gi", "disk": "1Gi"}
    ana.post("labs", {**biology, "resources": custom}).refused(403, "not_allowed")

    with ThreadPoolExecutor(5) as pool:
        answers = list(pool.map(lambda n: ana.post("labs", {**biology, "name": f"g{n}"}), range(5)))
    assert [each.codes for each in answers if each.status != 201] == [["over_limit"]] * 3
    mine = next(each.body["name"] for each in answers if each.status == 201)
    ana.patch(f"labs/{mine}", {"size": "L"}).refused(403, "not_allowed")
    departments.user("dana").patch(f"labs/{mine}", {"size": "L"}).expect(200)


def test_a_lab_counts_towards_its_tenant_when_it_is_moved_there_or_loses_its_object(departments):
    def used():
        tenants = departments.admin.get("lab-admin/capacity").body["tenants"]
        return next(each["used"]["cpu"] for each in tenants if each["name"] == "biology")

    eve = departments.user("eve")
    departments.kube.apply_lab("early", size="S", members=[{"user": "eve", "role": "owner"}])
    lab = eve.in_lab("early").until("ready")
    lab.run("work", cpu=2)
    assert "no longer exists" in eve.patch(lab.path, {"size": "XXL"}).expect(403).message
    departments.admin.patch(lab.path, {"tenant": "biology"}).expect(200)
    departments.kube.delete("labs", "jupyterhub", "early")
    eventually(lambda: eve.get(lab.path).status == 404)
    assert used() == 2


def test_course(tmp_path):
    with Sandbox(tmp_path, config=example("course")) as sandbox:
        teacher, student = sandbox.user("ana"), sandbox.user("ben")
        student.post("labs", {"name": "mine"}).refused(403, "not_allowed")
        lab = teacher.create_lab("deep-learning")
        teacher.put(f"{lab.path}/groups/students", {"role": "launcher"}).expect(200)
        lab.as_(student).run("-", gpus=1, vram="2Gi")
        assert lab.used == {"cpu": 1, "memory": 2048, "vram": 2048, "disk": 5120}
