"""Data volumes and workspaces."""

from concurrent.futures import ThreadPoolExecutor

from tests.rig.waiting import eventually


def mounts(pod):
    claims = {each["name"]: each.get("persistentVolumeClaim") for each in pod["spec"]["volumes"]}
    return {
        mount["mountPath"]: (claims[mount["name"]]["claimName"], mount.get("readOnly", False))
        for mount in pod["spec"]["containers"][0]["volumeMounts"]
        if claims[mount["name"]] and mount["mountPath"] != "/home/jovyan"
    }


def test_a_data_volume_is_shared_grown_and_deleted_once_nobody_has_it(ana, ben, lab):
    created = lab.create_volume("datasets", "20Gi").expect(201).body
    assert (created["kind"], created["size"], created["storage_class"], created["warning"]) == (
        "data",
        20480,
        "shared",
        None,
    )
    assert (
        lab.change_volume("datasets", size="25Gi").expect(200).body["size"]
        == lab.used["disk"]
        == 25600
    )
    assert lab.claims()[0]["spec"]["accessModes"] == ["ReadWriteMany"]
    lab.create_volume("datasets").refused(409, "name_taken")
    assert "cannot shrink" in lab.change_volume("datasets", size="1Gi").expect(400).message

    his = lab.share(ben)
    lab.run("work", volumes=[{"name": "datasets"}])
    his.run(
        "train", volumes=[{"name": "datasets", "mount_path": "/data/{set}/", "read_only": True}]
    )
    assert list(map(mounts, lab.pods())) == [
        {"/home/jovyan/datasets": ("datasets", False)},
        {"/data/{set}": ("datasets", True)},
    ]
    lab.stop("work")
    ana.delete(f"{lab.path}/volumes/datasets").refused(400, "invalid_option")
    answer = lab.delete_volume("datasets").refused(409, "volume_busy")
    assert answer.message.startswith(f"{ben.name}'s notebook train has datasets mounted.")
    his.stop("train")
    lab.delete_volume("datasets").expect(204)
    assert lab.used["disk"] == 20480

    answer = lab.launch("work").refused(400, "invalid_option")
    assert answer.body["fixes"][0]["label"] == "Start without datasets"
    lab.run("work", **answer.body["fixes"][0]["options"])


def test_volumes_made_and_grown_at_once_stay_within_the_disk_budget(lab):
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda n: lab.create_volume(f"v{n}", "11Gi"), range(10)))
        made = [each.body["name"] for each in answers if each.status == 201]
        assert [each.codes for each in answers if each.status != 201] == [["lab_full"]] * 6
        answers = list(pool.map(lambda name: lab.change_volume(name, size="14Gi"), made))
    assert sorted(each.status for each in answers) == [200, 200, 409, 409]
    assert lab.used["disk"] == 51200
    lab.delete_volume(made[0]).expect(204)
    lab.create_volume("again", "11Gi").expect(201)


def test_a_class_that_is_not_allowed_makes_nothing(lab):
    lab.create_volume("fast", storage_class="premium").refused(400, "storage_class_not_allowed")
    inline = {"name": "fast", "size": "1Gi", "storage_class": "premium"}
    lab.launch("work", volumes=[inline]).refused(400, "storage_class_not_allowed")
    assert lab.claims() == []


def test_a_launch_creates_a_volume_only_if_all_of_it_fits(hub, lab):
    scratch = {"name": "scratch", "size": "45Gi"}
    assert (
        lab.launch("work", volumes=[scratch])
        .refused(409, "lab_too_small")
        .body["reasons"][0]["asked"]
        == 56320
    )
    small = {**scratch, "size": "5Gi"}
    lab.share(hub.user(), "launcher").launch("work", volumes=[small]).refused(403, "not_allowed")
    assert lab.claims() == []
    assert lab.run("work", volumes=[small])["options"]["volumes"] == [{"name": "scratch"}]
    assert mounts(lab.pod()) == {"/home/jovyan/scratch": ("scratch", False)}


def test_a_locked_volume_is_read_only_for_all_and_safe_from_editors(ben, lab):
    his = lab.share(ben)
    his.create_volume("course").expect(201)
    assert lab.change_volume("course", read_only=True).expect(200).body["read_only"]
    his.change_volume("course", read_only=False).refused(403, "not_allowed")
    his.delete_volume("course").refused(403, "not_allowed")
    his.run("work", volumes=[{"name": "course", "read_only": False}])
    assert mounts(lab.pod()) == {"/home/jovyan/course": ("course", True)}


def test_a_single_node_volume_takes_the_next_notebook_to_its_node_or_names_its_holder(
    ana, ben, lab
):
    his, disk = lab.share(ben), [{"name": "disk"}]
    assert lab.create_volume("disk", storage_class="standard").expect(201).body["warning"]
    lab.run("work", gpus=1, vram="1Gi", gpu_model="NVIDIA A100-SXM4-80GB", volumes=disk)
    answer = his.launch(
        "train", gpus=1, vram="1Gi", gpu_model="NVIDIA GeForce RTX 3090", volumes=disk
    )
    assert answer.refused(409, "volume_busy").message.startswith(
        f"{ana.name}'s notebook work has disk"
    )
    assert answer.body["reasons"][0]["holders"][0]["user"] == ana.name
    his.run("train", volumes=disk)
    assert len({pod["spec"]["nodeName"] for pod in lab.pods()}) == 1


def test_the_workspace_and_volumes_go_where_an_environment_has_its_home(lab):
    lab.run("work", profile="elsewhere", volumes=[{"name": "data", "size": "1Gi"}])
    mounts = lab.pod()["spec"]["containers"][0]["volumeMounts"]
    names = {each["mountPath"]: each["name"] for each in mounts}
    assert names["/home/rstudio"] == names["/home/jovyan"]
    assert names["/home/rstudio/data"] == names["/home/jovyan/data"]


def test_a_kept_workspace_is_listed_counted_and_openly_reused(ana, lab):
    lab.run("exp1")
    remove = lab.notebook_path("exp1") + "/remove"
    ana.post(remove, {"workspace": "keep"}).refused(409, "already_running")
    lab.stop("exp1")
    assert ana.post(remove).expect(400).message.startswith("workspace: ")
    ana.post(remove, {"workspace": "keep"}).expect(204)
    kept = lab.workspace()
    assert (kept["kept"], lab.used["disk"], lab.notebooks()) == (True, 10240, [])
    assert "exp1" not in ana.servers()
    assert "It reuses exp1-workspace" in lab.check(name="exp1").message

    lab.change_volume(kept["name"], notebook="exp2").expect(200)
    lab.run("exp2")
    assert (lab.workspace()["name"], lab.workspace()["kept"]) == (kept["name"], False)
    eventually(lambda: lab.change_volume(kept["name"], size="50Gi").status == 200)
    lab.stop("exp2")
    lab.run("exp2")
    lab.stop("exp2")

    remove = lab.notebook_path("exp2") + "/remove"
    ana.post(remove, {"workspace": "delete"}).refused(400, "invalid_option")
    ana.post(remove, {"workspace": "delete", "confirm": "exp2"}).expect(204)
    assert (lab.volumes(), lab.notebooks()) == ([], [])


def test_a_stopped_notebook_is_edited_without_starting_it(ana, lab):
    lab.create_volume("data").expect(201)
    lab.run("-")
    path, edited = (
        lab.notebook_path("-"),
        {"profile": "cuda", "cpu": 4, "gpus": 1, "volumes": [{"name": "data"}]},
    )
    ana.patch(path, edited).refused(409, "already_running")
    lab.stop("-")
    lab.run("other")
    assert ana.patch(path, edited).expect(200).body["state"] == "stopped"
    ana.patch(path, {"cpu": 16}).refused(409, "lab_too_small")
    lab.launch("-").refused(409, "lab_full")
    lab.stop("other")
    lab.run("-")
    assert (lab.used["cpu"], lab.used["vram"], list(mounts(lab.pod()))) == (
        4,
        12288,
        ["/home/jovyan/data"],
    )
    lab.stop("-")
    ana.post(f"{path}/remove", {"workspace": "keep"}).expect(204)
    assert lab.notebook("-") == {}
