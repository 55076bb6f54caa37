"""Checks for a job and for saving, and the cards that a check describes."""


def check(lab, purpose, **body):
    return lab.client.post(f"{lab.path}/check?for={purpose}", body)


def test_a_jobs_check_counts_no_workspace_and_makes_nothing(lab):
    lab.run("work", cpu=3)
    fitting = check(lab, "job", name="work").expect(200).body
    assert (fitting["fits"], fitting["waits"], fitting["has_workspace"]) == (True, False, False)
    assert fitting["asked"]["disk"] == 0

    waiting = check(lab, "job", cpu=2, workspace_of="work").expect(200).body
    assert (waiting["fits"], waiting["waits"], waiting["offers"]) == (False, True, [])
    assert [each["label"] for each in waiting["fixes"]] == [
        "Submit with 1 CPU",
        "Stop work and start this",
        "Run on spare CPUs",
    ]
    assert [each["resource"] for each in waiting["form"]["meters"] if each["short"]] == ["cpu"]
    assert check(lab, "job", cpu=2, stop_first="work").body["fits"]
    assert not check(lab, "job", cpu=5).body["waits"]

    wrong = {"workspace_of": "gone", "after": "gone", "stop_first": "gone", "minutes": -1}
    for field, value in wrong.items():
        assert check(lab, "job", **{field: value}).expect(400).body["reasons"][0]["field"] == field
    check(lab, "fun").expect(400)
    assert lab.client.get(f"{lab.path}/jobs").body["items"] == []


def test_a_jobs_fixes_can_be_submitted_and_bring_no_workspace_with_them(lab):
    lab.client.put(f"{lab.path}/defaults", {"workspace": {"size": "2Gi"}}).expect(200)
    lab.run("work", cpu=3)
    fix, _spare = check(lab, "job", cpu=2, not_before="2999-01-01T00:00Z").body["fixes"]
    assert (fix["label"], "workspace" in fix["options"]) == ("Submit with 1 CPU", False)
    lab.submit("small", "pass", **fix["options"]).expect(202)
    lab.until_job("small", "succeeded")
    assert len(lab.claims()) == 1

    own = check(lab, "job", cpu=2, workspace={"size": "1Gi"}).body["fixes"]
    assert [each["options"]["workspace"] for each in own] == [{"size": 1024}] * 3


def test_every_fix_for_an_edit_can_be_saved(lab):
    lab.run("work")
    lab.stop("work")
    path, asked = f"{lab.path}/notebooks/{lab.client.name}/work", {"gpus": 1, "vram": "20Gi"}
    fixes = lab.client.patch(path, asked).expect(409).body["fixes"]
    assert [each["label"] for each in fixes] == ["Save with 12 GiB of VRAM", "Save without a GPU"]
    assert check(lab, "save", name="work", **asked).body["fixes"] == fixes
    for fix in fixes:
        assert lab.client.patch(path, fix["options"]).expect(200).body["state"] == "stopped"


def test_the_cards_keep_within_a_members_own_limit(lab, ben):
    his = lab.share(ben, "launcher")
    lab.client.put(f"{lab.path}/member-limit", {"vram": "6Gi"}).expect(200)
    share, whole, *_models = check(his, "start").body["form"]["hardware"]
    assert (share["vram"], whole["vram"]) == ("2 GiB", "6 GiB")
    assert whole["title"] == "All the VRAM you may use"
    assert check(his, "start", gpus=1).body["asked"]["vram"] == 6 * 1024


def test_a_meter_shows_the_members_limit_where_that_leaves_less(lab, ben):
    his = lab.share(ben, "launcher")
    lab.client.put(f"{lab.path}/member-limit", {"cpu": 2, "memory": "8Gi"}).expect(200)
    lab.run("work", cpu=1, memory="10Gi")
    cpu, memory, *_rest = check(his, "start", cpu=3).body["form"]["meters"]
    assert (cpu["reading"], cpu["short"]) == ("2 of your 2 CPUs free", True)
    assert memory["reading"] == "6 GiB of 16 GiB free"


def test_growing_the_lab_is_not_advised_for_more_than_any_node_has(lab):
    assert "grow the lab" not in check(lab, "start", cpu=1000).message
