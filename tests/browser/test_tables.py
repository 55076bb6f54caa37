"""The tables of a lab's page, and what its pages and dialogs do while things change."""

import re
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.rig.browser import button, field, link, loaded, sign_in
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


def test_a_search_and_a_sort_both_hold_while_the_hub_is_slow(hub, page, lab):
    page.route(re.compile("part=live"), lambda _route: None)
    page.goto(f"{hub.url}/hub/{lab.path}?tab=members&page=2")
    field(page, "User or group").fill("an")
    page.get_by_role("link", name="Role").click()
    expect(page).to_have_url(re.compile(r"\?tab=members&sort=role&search=an$"))
    field(page, "User or group").fill("")
    expect(page).to_have_url(re.compile(r"\?tab=members&sort=role$"))


def test_an_action_on_several_rows_says_for_which_it_failed(hub, page, lab):
    for name in ("mounted", "spare"):
        lab.create_volume(name).expect(201)
    lab.run("work", volumes=[{"name": "mounted"}])
    page.goto(f"{hub.url}/hub/{lab.path}?tab=volumes&show=data")
    field(page, "Select all on this page").check()
    button(page, "Delete (2)").click()
    button(page, "Move to the trash").click()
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


def test_a_proxys_error_page_is_a_lost_hub_and_a_refusal_is_not(hub, page, lab):
    page.goto(f"{hub.url}/hub/{lab.path}")
    answers = [
        (503, "text/html", {"Retry-After": "60"}, "does not answer"),
        (503, "application/json", {"Retry-After": "5"}, None),
        (502, "application/json", {}, "does not answer"),
        (404, "application/json", {}, None),
        (404, "text/plain", {}, "does not answer"),
        (403, "application/json", {}, None),
        (521, "text/html", {}, "does not answer"),
        (401, "text/html", {}, "no longer signed in"),
    ]
    ask = """async () => {
        const module = document.querySelector("script[src$='/page.js']").src.replace("page.js", "");
        const response = await (await import(`${module}api.js`)).request("/hub/answer");
        return response ? null : document.getElementById("labs-connection").textContent;
    }"""
    for status, kind, headers, expected in answers:
        answer = {"status": status, "content_type": kind, "headers": headers, "body": "{}"}
        page.route("**/hub/answer", lambda route, _request, answer=answer: route.fulfill(**answer))
        told = page.evaluate(ask)
        assert expected in (told or "") if expected else told is None, answer


def test_a_page_does_not_follow_a_sign_in_as_someone_else(hub, page, ben, lab):
    lab.share(ben)
    page.goto(f"{hub.url}/hub/{lab.path}")
    other = page.context.new_page()
    other.goto(f"{hub.url}/hub/logout")
    sign_in(other, hub, ben.name).close()
    with page.expect_response(re.compile("part=live")) as poll:
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    assert poll.value.status == 302
    expect(page.locator("#labs-connection")).to_contain_text("You are no longer signed in")
    expect(page.locator(".labs-title")).to_contain_text("Your role: owner")


def path_of(request):
    return urlsplit(request.url).path


def test_a_press_does_not_fall_on_the_action_that_took_its_buttons_place(hub, page, ana, lab):
    for name in ("first", "second"):
        lab.submit(name, command=["true"], not_before="2099-01-01T00:00:00Z").expect(202)
    page.goto(f"{hub.url}/hub/{lab.path}?tab=jobs&sort=name")
    changes = []
    page.on("request", lambda each: each.method != "GET" and changes.append(path_of(each)))

    button(page, "Cancel first").hover()
    page.mouse.down()
    ana.delete(f"{lab.path}/jobs/first").expect(202)
    expect(button(page, "Run again first")).to_be_visible()
    page.mouse.up()
    expect(link(page, "first")).to_be_focused()
    # The second half of a double click.
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    button(page, "Cancel second").click()
    expect(button(page, "Run again second")).to_be_visible()
    assert changes == [f"/hub/api/{lab.path}/jobs/second"]


def test_rows_that_others_depend_on_are_acted_on_in_their_turn(hub, page, ana, lab):
    lab.submit("parent", command=["true"], not_before="2099-01-01T00:00:00Z").expect(202)
    lab.submit("child", command=["true"], after="parent").expect(202)
    for name in ("child", "parent"):
        ana.delete(f"{lab.path}/jobs/{name}").expect(202)
    page.goto(f"{hub.url}/hub/{lab.path}?tab=jobs")
    steps = []
    for step in ("request", "response"):
        page.on(
            step,
            lambda each, step=step: (
                path_of(each).endswith("/again") and steps.append((step, each.url.split("/")[-2]))
            ),
        )
    field(page, "Select all on this page").check()
    button(page, "Run again (2)").click()
    button(page.get_by_role("dialog"), "Run again").click()
    expect(page.locator("#labs-notice")).to_have_text("Done for 2 of 2.")
    assert steps[:3] == [("request", "parent"), ("response", "parent"), ("request", "child")]


def test_an_answer_that_comes_after_its_dialog_was_closed_is_still_told(hub, page, lab):
    page.goto(f"{hub.url}/hub/{lab.path}?tab=volumes")
    held = []
    page.route(re.compile(r"/volumes\?$"), lambda route: held.append(route))
    button(page, "New data volume").click()
    field(page, "Name").fill("Not a name")
    with page.expect_request(re.compile(r"/volumes\?$")):
        button(page, "Create volume").click()
    button(page, "Cancel").click()
    button(page, "New data volume").click()
    held.pop().continue_()
    expect(page.locator("#labs-notice")).to_contain_text("Name: ")
    expect(field(page, "Name")).not_to_have_attribute("aria-invalid", "true")


def test_a_reason_that_the_reader_folded_stays_folded(hub, page, lab):
    lab.submit("later", command=["true"], not_before="2099-01-01T00:00:00Z").expect(202)
    page.goto(f"{hub.url}/hub/{lab.path}/jobs/later")
    loaded(page).locator("[data-standing] summary").click()
    page.route(
        re.compile("part=live"),
        lambda route: route.fulfill(
            body=page.request.get(route.request.url).text() + "<p>Changed</p>"
        ),
    )
    expect(page.get_by_text("Changed")).to_be_visible()
    expect(page.locator("[data-standing] p")).to_be_hidden()


def test_someone_elses_work_is_ended_only_after_a_question(hub, page, ben, team_lab):
    his = team_lab.as_(ben)
    his.run("work", cpu=2)
    his.submit("later", "pass", not_before="2099-01-01T00:00Z").expect(202)
    page.goto(f"{hub.url}/hub/{team_lab.path}")
    button(page, "Stop work").click()
    dialog = page.get_by_role("dialog", name=f"Stop work ({ben.name})")
    expect(dialog).to_be_visible()
    assert his.notebook("work")["state"] == "running"
    button(dialog, "Stop").click()
    row = page.locator("[data-notebook=work]")
    expect(row.locator("[data-state]")).to_have_text("stopped")
    expect(row).to_contain_text("2 CPUs")

    page.goto(f"{hub.url}/hub/{team_lab.path}/jobs/later")
    button(page, "Cancel later").click()
    button(page.get_by_role("dialog"), "Cancel the job").click()
    his.until_job("later", "cancelled")
