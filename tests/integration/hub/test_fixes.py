"""Each fix that a refusal offers, taken as one request."""


def test_stopping_my_notebook_in_another_lab_or_this_one_makes_room(ana, lab):
    lab.run("old", gpus=1)
    fix = lab.launch("new", gpus=1).refused(409, "lab_full").fix("stop")
    assert fix["label"] == "Stop old and start this"
    assert lab.check(name="new", **fix["options"]).body["fits"]
    assert lab.notebook("old")["state"] == "running"
    assert lab.take("new", fix)["options"] == {"lab": lab.name, "gpus": 1}
    assert (lab.notebook("old")["state"], lab.notebook("old")["problem"]) == ("stopped", None)


def test_nothing_is_stopped_or_grown_for_a_launch_that_would_still_not_fit(ben, lab):
    lab.run("old")
    lab.launch("new", cpu=9, stop_first="old", grow_lab={"size": "L"}).refused(409, "lab_too_small")
    lab.share(ben).launch("new", grow_lab={"size": "L"}).refused(403, "not_allowed")
    assert lab.launch("new", stop_first=["old"]).expect(400).message.startswith("stop_first: ")
    lab.launch("old", stop_first="old", grow_lab={"size": "L"}, grow_workspace="999Gi").expect(409)
    assert (lab.notebook("old")["state"], lab.read()["size"]) == ("running", "M")


def test_an_owner_grows_the_lab_and_an_editor_is_not_offered_that(ben, lab):
    his = lab.share(ben)
    his.run("train", gpus=1)
    assert "grow_lab" not in [fix["kind"] for fix in his.check(gpus=1).body["fixes"]]
    fix = lab.launch("work", gpus=1).expect(409).fix("grow_lab")
    assert fix["label"] == "Grow the lab to size L and start this"
    lab.take("work", fix)
    assert (lab.read()["size"], lab.used["vram"]) == ("L", 24576)


def test_another_of_my_labs(ana, lab):
    larger = ana.create_lab(size="L")
    lab.take("work", lab.launch("work", cpu=6).expect(409).fix("other_lab"))
    assert (lab.used["cpu"], larger.used["cpu"]) == (0, 6)


def test_another_card_model(ana):
    lab = ana.create_lab(size="XL")
    answer = lab.launch("work", gpus=1, vram="40Gi", gpu_model="NVIDIA GeForce RTX 3090")
    fix = answer.refused(409, "no_such_hardware").fix("other_model")
    assert fix["label"] == "Start on NVIDIA A100-SXM4-80GB"
    lab.take("work", fix)
    assert lab.used["vram"] == 40960


def test_a_running_notebook_gives_up_its_gpu_even_in_a_full_lab(lab):
    lab.run("work", cpu=4, gpus=1)
    lab.run("work", cpu=4, gpus=0, stop_first="work")
    assert lab.used == {"cpu": 4, "memory": 4096, "vram": 0, "disk": 10240}


def test_a_gpu_with_an_environment_that_has_no_cuda_fits_with_a_warning(lab):
    assert "has no CUDA" in lab.check(profile="cpu-only", gpus=1).body["warnings"][0]
    assert (
        lab.check(profile="cpu-only").body["warnings"] == lab.check(gpus=1).body["warnings"] == []
    )
