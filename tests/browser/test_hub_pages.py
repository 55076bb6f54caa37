"""JupyterHub's own pages for a notebook in a lab: Home, its start, and "not running"."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.rig.browser import button, link


def serious_findings(page):
    found = Axe().run(page, context=".labs").response["violations"]
    return [each["id"] for each in found if each["impact"] in ("serious", "critical")]


def test_home_starts_a_labs_notebook_with_its_settings_and_leaves_others_to_the_hub(
    hub, page, ana, lab
):
    lab.run("train", cpu=3)
    lab.stop("train")
    ana.hub_start("plain").expect(201, 202)
    ana.until_server_ready("plain")
    page.goto(f"{hub.url}/hub/home")
    expect(link(page, f"In lab {lab.name}")).to_have_attribute("href", f"/hub/{lab.path}")
    assert page.locator("[data-server-name]").count() == 1
    assert serious_findings(page) == []

    button(page, "Start train").click()
    expect(link(page, "Open train")).to_be_visible()
    assert lab.used["cpu"] == 3
    lab.wait("later", cpu=2)
    expect(page.locator("[data-notebook=later] [data-state]")).to_have_text("waiting")

    page.wait_for_function("window._jupyterhub_page_loaded")
    page.locator("#stop-plain").click()
    expect(page.locator("#start-plain")).to_be_visible()
    lab.cancel("later").expect(202)


def test_a_failed_start_is_told_once_and_its_advice_is_a_button(hub, page, ana, lab):
    image = {"profile": "custom", "image--unlisted-choice": "greedy:1"}
    with hub.paused("kube-scheduler"):
        lab.launch("big", memory="4Gi", **image).expect(202)
        page.goto(f"{hub.url}/hub/spawn-pending/{ana.name}/big")
        expect(page.get_by_role("heading", name="Starting big")).to_be_visible()
        expect(page.locator("#progress-message")).to_contain_text("Finding a node")
    for _visit in ("as it fails", "afterwards"):
        expect(page.get_by_role("heading", name="big could not start")).to_be_visible()
        expect(button(page, "Try again")).to_be_visible()
        expect(link(page, "Edit its settings")).to_be_visible()
        expect(link(page, f"Back to lab {lab.name}")).to_be_visible()
        assert page.locator("body").text_content().count("It ran out of memory") == 1
        page.reload()
    assert serious_findings(page) == []
    with hub.paused("kube-scheduler"):
        button(page, "Start with 8 GiB of memory").click()
        expect(page.get_by_role("heading", name="Starting big")).to_be_visible()
        assert lab.used["memory"] == 8192


def test_a_stopped_notebook_says_why_then_waits_and_opens_where_its_reader_was_going(
    hub, visit, ana, ben, team_lab
):
    his = team_lab.as_(ben)
    his.run("work", cpu=2)
    team_lab.cancel("work", ben.name).expect(202)
    his.until_notebook("work", "stopped")
    team_lab.run("train", cpu=3)
    page = visit(hub, ben.name)
    page.goto(f"{hub.url}/user/{ben.name}/work/tree/results")
    expect(page.get_by_role("heading", name="work is not running")).to_be_visible()
    expect(page.locator("#labs-live")).to_contain_text(
        f"{ana.name} stopped it. Its files are kept."
    )

    button(page, "Start").click()
    button(page, "Wait for it").click()
    expect(page.get_by_role("heading", name="work is waiting to start")).to_be_visible()
    expect(page.locator("[data-standing]")).to_contain_text("Place 1")
    team_lab.stop("train")
    page.wait_for_url(f"{hub.url}/user/{ben.name}/work/tree/results*")


def test_a_start_that_a_program_began_is_told_in_its_readers_language(hub, visit, ana, lab):
    lab.launch("slow", profile="slow").expect(202)
    lab.until_told("slow", "Fetching the image")
    page = visit(hub, ana.name, locale="es")
    page.goto(f"{hub.url}/hub/spawn-pending/{ana.name}/slow")
    expect(page.locator("#progress-message")).to_contain_text("imagen")
    expect(page.locator("#progress-log")).to_contain_text("Servidor solicitado")
    for english in ("Fetching", "Event log", "Your server", "Starting", "Logout"):
        expect(page.locator("body")).not_to_contain_text(english)
