from datetime import UTC, datetime, timedelta

import pytest

from tests.rig.browsing import signed_in
from tests.rig.kube import HUB_NAMESPACE
from tests.rig.waiting import eventually

L4 = {"gpus": 1, "gpu_model": "L4"}
A100 = {"gpus": 1, "gpu_model": "A100"}


def test_a_waiter_survives_a_restart_and_starts_by_itself_before_a_newcomer(
    hub, ana, ben, lab, his, chat
):
    his.run("train", **A100)
    refusal = lab.launch("work", **A100).refused(409, "cluster_full")
    assert [offer["kind"] for offer in refusal.body["offers"]] == ["wait", "ask"]
    waiting = lab.wait("work", **A100)
    assert waiting["place"] == 1
    assert "The cluster, not your lab, is full" in waiting["reason"]
    assert ("work" in ana.servers(), lab.pods(), lab.claims()) == (False, [], [])

    hub.restart_hub()
    his.stop("train")
    his.launch("again", **A100).refused(409, "cluster_full")
    lab.until_notebook("work", "running")
    ana.until_notice("Your turn has come: work is starting.")
    eventually(lambda: (ana.name, "Your turn has come: work is starting.") in chat.messages)
    assert hub.kube.list("waiters", HUB_NAMESPACE) == []
    eventually(lambda: "Cannot deliver a notice" in hub.hub_log)
    assert "s3cret" not in hub.hub_log + hub.kubectl("get", "configmaps", "-A", "-o", "yaml")
    (waited,) = ana.get(f"{lab.path}/usage").body["waits"]
    assert (waited["model"], waited["count"]) == ("A100", 1)


def test_a_report_charges_for_cards_in_labs_and_outside(hub, ana, lab):
    lab.run("train", **A100)
    ana.hub_start("").expect(202)
    ana.until_server_ready("")
    today = datetime.now(UTC).date()
    period = f"first_day={today - timedelta(1)}&last_day={today + timedelta(1)}"

    def report():
        return hub.admin.get(f"lab-admin/usage?{period}&split=model").expect(200).body

    def rows():
        return {(each["lab"], each["model"]): each for each in report()["items"]}

    eventually(lambda: {(lab.name, "A100"), ("", "")} <= rows().keys(), rows)
    row = rows()[lab.name, "A100"]
    assert row["cost"] == pytest.approx(3600 * row["card_hours"], abs=0.01)
    assert [each["model"] for each in report()["cards"]] == ["A100", "L4"]
    own = ana.get(f"{lab.path}/usage?by=lab").body
    assert ([each["lab"] for each in own["items"]], "cards" in own) == ([lab.name], False)
    assert [(each["person"], each["idle_card_hours"]) for each in own["holders"]] == [
        (ana.name, None)
    ]
    ana.get(f"{lab.path}/usage?format=csv&table=cards").refused(400, "invalid_option")
    browser, tab = signed_in(hub, "admin"), f"{hub.url}/hub/admin/labs?tab=usage"
    page = browser.get(f"{tab}&{period}").text
    assert all(each in page for each in ("Servers outside labs", " EUR", 'data-chart="cards"'))
    wrong = browser.get(f"{tab}&first_day={today}&last_day={today - timedelta(1)}")
    assert wrong.status_code == 400
    assert 'id="usage-last_day-error">It cannot be before the first day.' in wrong.text
    ana.hub_stop("")


def test_a_large_request_is_not_starved_and_blocks_no_other_model(hub, lab, his):
    his.run("one", **L4)
    lab.wait("pair", gpus=2, gpu_model="L4")
    his.launch("two", **L4).refused(409, "cluster_full")
    small, large = hub.user().get("lab-availability").expect(200).body["items"]
    assert (small["label"], small["largest_free"]) == ("L4: 0 of 2 free, 1 waiting", 0)
    assert large == {
        "model": "A100",
        "short_name": "A100",
        "cards": 1,
        "free_cards": 1,
        "largest_free": 81920,
        "vram": 81920,
        "divisible": False,
        "on_demand": False,
        "waiting": 0,
        "promised": 0,
        "label": "A100: 1 of 1 free",
    }
    form = his.client.post(f"{his.path}/check", {}).expect(200).body
    assert (form["lab_vram"], [each["availability"] for each in form["gpu_models"]]) == (
        163840,
        ["0 of 2 free, 1 waiting", "1 of 1 free"],
    )
    his.run("other-model", **A100)
    later = lab.wait("later", **A100)
    assert (later["place"], later["overall_place"], later["summary"]) == (1, 2, "No A100 is free")
    his.run("no-gpu")
    his.stop("one")
    lab.until_notebook("pair", "running")


def test_an_entry_stuck_on_its_own_lab_blocks_nobody_and_can_leave(ana, his):
    small = ana.create_lab(size="L")
    small.run("first", **L4)
    assert "of its 24 GiB of VRAM free" in small.wait("second", **L4)["reason"]
    his.run("train", **L4)
    assert small.cancel("second").expect(202).body["state"] == "stopped"
    assert [each["name"] for each in small.notebooks()] == ["first"]


def test_what_can_never_fit_cannot_wait(lab):
    refusal = lab.launch("huge", gpus=1, vram="100Gi", wait=True).refused(409, "no_such_hardware")
    assert (refusal.body["offers"], lab.notebooks()) == ([], [])


def test_priority_comes_first_and_hours_keep_the_place(hub, lab, his):
    def hours(start, end):
        times = (f"{datetime.now(UTC) + timedelta(hours=each):%H:%M}" for each in (start, end))
        return dict(zip(("from", "to"), times, strict=True))

    lab.run("holder", **A100)
    since = his.wait("night", **A100)["since"]
    assert lab.wait("urgent", partition="long", **A100)["place"] == 1
    lab.cancel("urgent").expect(202)
    later = his.wait("night", hours=hours(2, 3))
    assert (later["place"], later["since"], later["reason"][:22]) == (
        None,
        since,
        "It waits for its hours",
    )
    lab.stop("holder")
    lab.run("holder")
    lab.stop("holder")
    his.launch("night", wait=True, hours=hours(-1, 1)).expect(202)
    his.until_notebook("night", "running")


def test_the_same_amounts_in_other_words_keep_the_place(lab):
    lab.run("holder", **A100)
    since = lab.wait("work", memory="4Gi", **A100)["since"]
    lab.wait("next", **A100)
    again = lab.wait("work", memory="4 GiB", **A100)
    assert (again["place"], again["since"]) == (1, since)
    assert lab.wait("work", memory="5 GiB", **A100)["place"] == 2


def test_someone_who_is_removed_leaves_the_waitlist(ben, lab):
    lab.run("holder", **A100)
    lab.share(ben).wait("work", **A100)
    lab.unshare(ben).expect(204)
    ben.until_notice("work has left the waitlist.")
    assert len(lab.notebooks()) == 1


def test_the_holder_is_asked_once_and_declines_or_releases(hub, ana, ben, chat):
    lab = ana.create_lab(size="L")
    lab.share(ben).run("train", **L4)
    lab.wait("work", **L4)
    assert ana.post(f"{lab.path}/ask", {"name": "work"}).expect(202).body["told"] == [ben.name]
    assert ana.post(f"{lab.path}/ask", L4).body["told_earlier"] == [ben.name]
    asked = ben.until_notice(f"{ana.name} is waiting for what train holds")
    eventually(lambda: (ben.name, asked["message"]) in chat.messages)
    ana.post(f"lab-notices/{asked['id']}", {"answer": "release"}).expect(404)
    ben.post(f"lab-notices/{asked['id']}", {"answer": "decline"}).expect(204)
    ana.until_notice(f"{ben.name} cannot release it now.")
    assert asked not in ben.notices()

    carla = hub.user()
    carla.post(f"{lab.share(carla).path}/ask", L4).expect(202)
    ben.post(f"lab-notices/{ben.until_notice(carla.name)['id']}", {"answer": "release"}).expect(204)
    lab.until_notebook("work", "running")


def test_partitions_and_personal_limits_hold_over_all_labs(ana, lab):
    refusal = lab.launch("wide", gpus=2, partition="long").refused(409, "over_limit")
    assert "Partition long allows at most 1 GPU" in refusal.message
    lab.take("wide", refusal.fix("other_partition"))
    lab.launch("x", partition="nope").refused(400, "invalid_option")
    second = ana.create_lab(anyway=True)
    for name in ("a", "b", "c"):
        second.run(name)
    assert "at most 4 notebooks or jobs" in second.wait("d")["reason"]
    lab.stop("wide")
    second.until_notebook("d", "running")


def test_a_partitions_time_limit_stops_a_notebook_with_the_reason(ana, lab):
    lab.launch("brief", partition="blink").expect(202)
    ana.until_notice("brief was stopped. It reached its time limit.")
    assert lab.until_notebook("brief", "stopped")["problem"]["code"] == "time_limit"


def test_a_lease_ends_for_someone_who_waits_and_entries_expire(hub, ana, ben, lab, his):
    with hub.configured(
        "c.Labs.lease_hours = 1 / 3600; c.Labs.warning_minutes = 1 / 60; "
        "c.Labs.idle_gpu_minutes = 0.001"
    ):
        his.run("train", **A100)
        lab.wait("work", **A100)
        eventually(
            lambda: (
                lab.notebook("work")["state"] != "waiting"
                or lab.notebook("work")["waiting"]["latest_start"]
            )
        )
        ben.until_notice("Its lease ends at")
        lab.until_notebook("work", "running")
        assert his.until_notebook("train", "stopped")["problem"]["code"] == "lease_ended"
        assert his.used["disk"] == 10240
    his.wait("train")
    (waiter,) = hub.kube.list("waiters", HUB_NAMESPACE)
    hub.kube.patch(
        "waiters",
        HUB_NAMESPACE,
        waiter["metadata"]["name"],
        {"spec": {"since": "2020-01-01T00:00:00Z"}},
    )
    ben.until_notice("It waited as long as this hub allows.")


def test_a_place_is_only_for_what_it_was_taken_with(lab, his):
    lab.run("one", **L4)
    lab.wait("pair", gpus=2, gpu_model="L4")
    his.run("holder", **A100)
    assert his.wait("decoy", partition="long", **A100)["place"] == 1
    assert "ahead in the waitlist" in his.launch("decoy", **L4).refused(409, "cluster_full").message


def test_waiting_for_one_model_keeps_nothing_else_from_ones_own_lab(ben, lab, his):
    his.run("holder", **A100)
    for name in ("a", "b"):
        lab.submit(name, "pass", cpu=16, **A100).expect(202)
    lab.share(ben).run("work", cpu=16, **L4)


def test_a_start_through_the_hubs_own_route_ends_the_wait(hub, ana, lab, his):
    his.run("holder", **A100)
    lab.wait("work", **A100)
    ana.hub_start("work", {"lab": lab.name}).expect(202)
    eventually(lambda: hub.kube.list("waiters", HUB_NAMESPACE) == [])


def test_no_stop_is_offered_whose_room_someone_who_waits_would_take(hub, ana, lab, his):
    l4, carla = {"gpus": 1, "gpu_model": "L4"}, hub.user()
    lab.run("one", **l4)
    lab.share(carla).run("other", **l4)

    def stops_offered():
        answers = [each.check(name="new", **l4) for each in (lab, lab.as_(carla))]
        answers += [each.launch("new", **l4) for each in (lab, lab.as_(carla))]
        return [fix["kind"] for each in answers for fix in each.body["fixes"]].count("stop")

    assert stops_offered() == 4
    assert lab.check(name="new", **l4).body["form"]["headline"] == "No L4 is free"
    his.wait("work", **l4)
    assert stops_offered() == 0
