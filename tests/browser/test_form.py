"""The launch form on the hub's own spawn page, and the Labs page."""

import re

from playwright.sync_api import expect

from tests.rig.browser import button, choice, expect_chips, field, link
from tests.rig.people import unique


def test_the_verdict_follows_the_typing_and_a_refusal_keeps_the_input(
    hub, page, ana, ben, team_lab
):
    team_lab.as_(ben).run("train", cpu=3)
    page.goto(f"{hub.url}/hub/spawn")
    verdict = page.locator("#labs-verdict")
    expect(verdict).to_contain_text("It fits.")
    expect(page.locator("#labs-cpu-hint")).to_have_text("1 of 4 CPUs free")
    field(page, "Memory").fill("4")
    expect(field(page, "Memory")).to_have_accessible_description(re.compile("^“4” is too small"))
    expect(verdict).to_have_text("Correct what is marked in red.")
    field(page, "Memory").fill("2 gb")
    field(page, "CPU").fill("2")
    field(page, "Notebook name").fill("work")
    button(page, "Start").click()
    expect(page.locator(".alert.alert-danger")).to_contain_text(
        f"{ben.name}'s notebook train holds 3 CPUs."
    )
    expect(field(page, "Memory")).to_have_value("2 gb")
    assert "work" not in ana.servers()

    button(page, "Start with 1 CPU").click()
    page.wait_for_url(re.compile(f"/user/{ana.name}/work"))
    assert team_lab.used["memory"] == 4096 + 2048


def test_someone_with_no_lab_creates_one_from_the_form(hub, page, ana):
    name = unique("lab")
    page.goto(f"{hub.url}/hub/spawn")
    button(page, "New lab").click()
    field(page, "Lab name").fill("<b>TF 1.14</b>")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("“<b>TF 1.14</b>” cannot be used.")
    field(page, "Lab name").fill(name)
    button(page, "Create lab").click()
    expect(page.locator("#labs-verdict")).to_contain_text("It fits.")
    button(page, "Start").click()
    page.wait_for_url(re.compile(f"/user/{ana.name}/"))
    assert ana.in_lab(name).notebook("-")["state"] == "running"


def test_profile_options_and_a_profiles_defaults_work_in_the_form(hub, page, ana, lab):
    page.goto(f"{hub.url}/hub/spawn")
    page.get_by_role("radio", name="Trainer").check()
    expect(field(page, "Memory")).to_have_attribute("placeholder", "6 GiB")
    page.get_by_role("radio", name="Custom").check()
    field(page, "Image").select_option("unlisted-choice")
    field(page, "Image name").fill("untagged")
    expect(field(page, "Image name")).to_have_accessible_description(re.compile("give a tag$"))
    field(page, "Image name").fill("mine:3")
    button(page, "Start").click()
    page.wait_for_url(re.compile(f"/user/{ana.name}/"))
    assert lab.pod()["spec"]["containers"][0]["image"] == "mine:3"


def test_no_lab_is_still_a_choice(hub, page, ana, lab):
    page.goto(f"{hub.url}/hub/spawn")
    field(page, "Lab").select_option("")
    expect(choice(page, "No GPU")).to_be_hidden()
    expect(button(page, "Start")).to_have_class(re.compile("btn-jupyter"))
    field(page, "Notebook name").fill("Not a name")
    page.keyboard.press("Enter")
    expect(field(page, "Notebook name")).to_have_accessible_description(re.compile("^A name has"))
    field(page, "Notebook name").fill("")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile(f"/user/{ana.name}/"))
    assert lab.notebooks() == []


def test_a_start_is_cancelled_from_its_progress_page(hub, page, lab):
    lab.run("-")
    page.goto(f"{hub.url}/hub/labs")
    link(page, "New notebook").click()
    field(page, "Notebook name").fill("stuck")
    page.get_by_role("radio", name="Slow").check()
    button(page, "Start").click()
    expect(page.locator("#progress-message")).to_contain_text("Fetching the image")
    button(page, "Cancel the start").click()
    expect(page.locator("[data-notebook=stuck] [data-state]")).to_have_text("stopped")
    assert lab.notebook("-")["state"] == "running"


def test_an_owner_resizes_and_deletes_a_lab(hub, page, lab):
    page.goto(f"{hub.url}/hub/labs")
    button(page, f"Resize {lab.name}").click()
    dialog = page.get_by_role("dialog")
    field(dialog, "Size").select_option("")
    field(dialog, "CPU").fill("1,5")
    button(dialog, "Resize").click()
    expect_chips(page, cpu="0 / 1.5", memory="0 / 16 GiB")
    button(page, f"More for {lab.name}").click()
    button(page, f"Delete {lab.name}").click()
    button(dialog, "Move to the trash").click()
    expect(dialog).to_contain_text("To confirm, give its name")
    field(dialog, "Type its name to confirm").fill(lab.name)
    button(dialog, "Move to the trash").click()
    expect(page.get_by_text("You have no labs yet")).to_be_visible()
