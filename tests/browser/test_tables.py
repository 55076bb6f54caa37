"""The tables of a lab's page, and what its pages and dialogs do while things change."""

import re

from playwright.sync_api import expect

from tests.rig.browser import button, field, link
from tests.rig.waiting import eventually

LAPTOP = {"width": 1366, "height": 768}


def test_jobs_are_filtered_sorted_and_cancelled_together(hub, visit, ana, ben, lab):
    his = lab.share(ben)
    his.run("hog", cpu=4)
    for name in ("sweep-b", "other", "sweep-a"):
        lab.submit(name, command=["true"]).expect(202)
    his.submit("sweep-c", command=["true"]).expect(202)
    page = visit(hub, ana.name, viewport=LAPTOP)
    card = page.get_by_role("region", name=lab.name)
    expect(card).to_contain_text("Jobs running: 0 · waiting: 4")
    expect(card.locator("[data-job=sweep-b] summary")).to_contain_text("Place 1")

    page.goto(f"{hub.url}/hub/{lab.path}?tab=jobs")
    names = page.locator("[data-job] th")
    assert names.first.bounding_box()["y"] < LAPTOP["height"] / 2
    field(page, "Name or user").press_sequentially("SWEEP")
    expect(names).to_have_text(["sweep-b", "sweep-a", "sweep-c"])
    expect(field(page, "Name or user")).to_be_focused()
    page.get_by_role("link", name="Name").press("Enter")
    expect(names).to_have_text(["sweep-a", "sweep-b", "sweep-c"])
    page.reload()

    field(page, "Select all on this page").check()
    page.locator("[data-job=sweep-b] summary").click()
    ben.delete(f"{lab.path}/jobs/sweep-c").expect(202)
    expect(page.locator("[data-job=sweep-c] [data-state]")).to_have_text("cancelled")
    expect(page.get_by_text("No start time is guaranteed.").locator("visible=true")).to_have_count(
        1
    )
    button(page, "Cancel (2)").click()
    expect(page.get_by_role("dialog")).to_contain_text("sweep-a, sweep-b")
    button(page, "Cancel them").click()
    expect(page.locator("#labs-notice")).to_have_text("Done for 2 of 2.")
    field(page, "Name or user").fill("")
    link(page, "waiting 1").click()
    expect(names).to_have_text(["other"])
    ana.delete(f"{lab.path}/jobs/other").expect(202)
    expect(page.get_by_text("Nothing matches.")).to_be_visible()


def test_an_action_on_several_rows_says_for_which_it_failed(hub, page, lab):
    for name in ("mounted", "spare"):
        lab.create_volume(name).expect(201)
    lab.run("work", volumes=[{"name": "mounted"}])
    page.goto(f"{hub.url}/hub/{lab.path}?tab=volumes&show=data")
    field(page, "Select all on this page").check()
    button(page, "Delete (2)").click()
    button(page, "Delete for good").click()
    expect(field(page, "Type how many they are to confirm")).to_have_accessible_description(
        "That is not their number."
    )
    page.keyboard.type("2\n")
    expect(page.locator("#labs-notice")).to_contain_text(re.compile("Done for 1 of 2.mounted: .+"))
    expect(page.locator("[data-volume]")).to_have_count(1)
    expect(field(page, "Select mounted")).to_be_checked()


def test_times_are_the_readers_own_and_a_dialog_keeps_what_it_does_not_change(
    hub, visit, ana, ben, lab
):
    member = f"{lab.path}/members/{ben.name}"
    ana.put(member, {"role": "editor", "ends": "2099-01-31"}).expect(200)
    page = visit(hub, ana.name, timezone_id="Asia/Tokyo")
    page.goto(f"{hub.url}/hub/{lab.path}?tab=members")
    row = page.locator(f"[data-member={ben.name}]")
    expect(row).to_contain_text("1 Feb 2099, 08:59")
    button(page, f"editor {ben.name}").click()
    expect(field(page, "Last day")).to_have_value("2099-02-01")
    field(page, "Role").select_option("launcher")
    button(page, "Save").click()
    field(page, f"Select {ben.name}").check()
    button(page, "Change role (1)").click()
    field(page, "Role").select_option("viewer")
    button(page, "Save").click()
    expect(row).to_contain_text(re.compile(r"viewer\s+1 Feb 2099, 08:59"))

    button(page, f"viewer {ben.name}").click()
    field(page, "Last day").fill("2020-01-01")
    button(page, "Save").click()
    expect(field(page, "Last day")).to_have_accessible_description(re.compile("^It is in the past"))
    field(page, "Last day").fill("2099-03-01")
    button(page, "Save").click()
    expect(row).to_contain_text("1 Mar 2099, 23:59")


def test_a_log_follows_its_end_until_the_reader_scrolls_away(hub, page, lab):
    lab.submit("talk", command=["sh", "-c", "seq 200; while sleep 0.1; do date +%N; done"])
    page.goto(f"{hub.url}/hub/{lab.path}/jobs/talk")
    log = page.locator(".labs-log")

    def grow():
        before = log.inner_text()
        eventually(lambda: log.inner_text() != before)

    expect(log).to_contain_text("200")
    grow()
    assert log.evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight") < 2
    log.evaluate("log => log.scrollTop = 100")
    grow()
    assert log.evaluate("log => log.scrollTop") == 100
    button(page, "Cancel talk").click()
    expect(page.locator("[data-state]")).to_have_text("cancelled")


def test_a_page_says_when_it_has_lost_the_hub_or_the_sign_in(hub, page, ana, lab):
    lab.run("work")
    page.goto(f"{hub.url}/hub/{lab.path}")
    banner = page.locator("#labs-connection")
    page.context.set_offline(True)
    expect(banner).to_contain_text("The hub does not answer")
    page.context.set_offline(False)
    expect(banner).to_be_empty()

    page.context.new_page().goto(f"{hub.url}/hub/logout")
    page.bring_to_front()
    button(page, "Stop work").click()
    expect(page.locator("#labs-notice")).to_contain_text("You are no longer signed in")
    button(banner, "Sign in again").click()
    page.wait_for_url(re.compile("/hub/login"))
    assert lab.notebook("work")["state"] == "running"
