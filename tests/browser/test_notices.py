"""The bell, its list, and the question that comes forward."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.rig.browser import button, link


def findings(page):
    found = Axe().run(page, context="#labs-inbox, #labs-question").response["violations"]
    return [each["id"] for each in found if each["impact"] in ("serious", "critical")]


def overlap(one, other):
    a, b = one.bounding_box(), other.bounding_box()
    return all(
        a[start] < b[start] + b[size] and b[start] < a[start] + a[size]
        for start, size in (("x", "width"), ("y", "height"))
    )


def test_two_who_ask_are_one_question_that_can_be_put_back_and_answered_from_the_bell(
    hub, visit, ana, ben, team_lab
):
    carla = hub.user()
    team_lab.share(carla).as_(ben).run("train", gpus=1)
    for asker in (ana, carla):
        asker.post(f"{team_lab.path}/ask", {"gpus": 1}).expect(202)
    for asker in (ana, carla):
        ben.until_notice(f"{asker.name} is waiting for what train holds")
    assert [each["count"] for each in ben.notices()] == [1, 1]
    ben.get("lab-notices?merged=perhaps").refused(400, "invalid_option")

    page = visit(hub, ben.name, color_scheme="dark", viewport={"width": 360, "height": 740})
    page.goto(f"{hub.url}/hub/{team_lab.path}/launch")
    question, start = page.locator("#labs-question"), page.locator("form [type=submit]:visible")
    for asker in (ana, carla):
        expect(question).to_contain_text(asker.name)
    start.first.evaluate("each => each.scrollIntoView({block: 'end', behavior: 'instant'})")
    page.evaluate("new Promise(requestAnimationFrame)")
    assert not overlap(question, start.first)
    assert findings(page) == []

    button(page, "Put it behind the bell").press("Enter")
    expect(button(page, "Notices (1)")).to_be_focused()
    page.goto(f"{hub.url}/hub/home")
    expect(button(page, "Notices (1)")).to_be_in_viewport()
    expect(question).to_be_hidden()
    button(page, "Notices (1)").press("Enter")
    button(page, "Not now").click()
    expect(page.get_by_text("You have no notices.")).to_be_visible()
    expect(page.locator("#labs-inbox-menu")).to_be_in_viewport(ratio=1)
    page.keyboard.press("Escape")
    expect(button(page, "Notices")).to_be_focused()
    for asker in (ana, carla):
        asker.until_notice(f"{ben.name} cannot release it now.")

    team_lab.as_(ben).stop("train")
    for asker in (ana, carla):
        asker.until_notice(f"{ben.name} has released what you asked for.")


def test_news_stays_behind_the_bell_with_its_details_and_links(hub, visit, ana, ben, team_lab):
    for name in ("one", "two"):
        team_lab.as_(ben).submit(name, "pass", not_before="2099-01-01T00:00Z").expect(202)
        ana.delete(f"{team_lab.path}/jobs/{name}").expect(202)
    hub.admin.put(f"{team_lab.path}/suspension", {"reason": "<b>Unpaid</b>"}).expect(200)
    ben.until_notice("Unpaid")

    page = visit(hub, ben.name)
    page.goto(f"{hub.url}/hub/home")
    button(page, "Notices (2)").click()
    suspension, jobs = page.locator("#labs-notices > li").all()
    expect(suspension).to_contain_text(f"suspended lab {team_lab.name}: <b>Unpaid</b>")
    expect(jobs).to_contain_text("2 of your jobs have not succeeded.")
    expect(page.locator("#labs-question")).to_be_hidden()
    jobs.get_by_text("Details").click()
    expect(jobs.get_by_role("link", name="Your job one")).to_have_attribute(
        "href", f"/hub/{team_lab.path}/jobs/one"
    )
    expect(link(suspension, team_lab.name)).to_have_attribute("href", f"/hub/{team_lab.path}")
    assert findings(page) == []

    button(suspension, "Close").press("Enter")
    expect(button(page, "Notices (1)")).to_be_visible()
    expect(link(page.locator("#labs-notices"), team_lab.name)).to_have_count(1)
    expect(page.locator("#labs-inbox-menu")).to_be_focused()
    button(page, "Close all").click()
    expect(page.get_by_text("You have no notices.")).to_be_visible()
    assert ben.notices() == []


def test_a_notebooks_question_comes_before_a_jobs_which_leads_to_its_page(
    hub, visit, ana, ben, team_lab
):
    his = team_lab.as_(ben)
    his.submit("long", "import time; time.sleep(600)", cpu=2).expect(202)
    his.until_job("long", "running")
    ana.post(f"{team_lab.path}/ask", {"cpu": 4}).expect(202)
    his.run("train")
    ana.post(f"{team_lab.path}/ask", {"cpu": 4}).expect(202)
    ben.until_notice("what train holds")

    page = visit(hub, ben.name)
    question = page.locator("#labs-question")
    expect(question).to_contain_text("what train holds")
    button(question, "Stop it now").click()
    link(question, "Open the job").click()
    expect(page).to_have_url(f"{hub.url}/hub/{team_lab.path}/jobs/long")
    ben.delete(f"{team_lab.path}/jobs/long").expect(202)
