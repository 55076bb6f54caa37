"""A site's own form beside the lab's, as a browser runs them."""

import re

from playwright.sync_api import expect

from tests.integration.sites.rig import CONFIGS
from tests.rig.browser import button, field
from tests.rig.kube import HUB_NAMESPACE


def site(name):
    return (CONFIGS / f"{name}.py").read_text()


def start_outside_labs(page, person):
    button(page, "Start").click()
    page.wait_for_url(re.compile(f"/user/{person.name}/"))
    options = person.server("")["user_options"]
    pod = person.sandbox.kube.get("pods", HUB_NAMESPACE, f"jupyter-{person.name}")
    person.hub_stop("")
    return options, pod["spec"]["containers"][0]["image"]


def test_fancy_profiles_serves_no_lab_and_the_labs_form_still_starts(hub, page, ana, lab):
    with hub.configured(site("fancy_profiles")):
        page.goto(f"{hub.url}/hub/spawn")
        expect(page.locator("#form .profile-select")).to_have_count(2)
        expect(page.locator("#form")).to_be_hidden()
        page.get_by_role("radio", name="Chosen").check()
        field(page, "Notebook name").fill("work")
        expect(button(page, "Start")).to_be_visible()
        page.keyboard.press("Enter")
        page.wait_for_url(re.compile(f"/user/{ana.name}/work"))
        assert lab.pod()["spec"]["containers"][0]["image"] == "a"

        # One of its own links.
        page.goto(f'{hub.url}/hub/spawn/{ana.name}#fancy-forms-config={{"profile":"chosen"}}')
        expect(field(page, "Lab")).to_have_value("")
        page.locator("#form .select__control").click()
        page.get_by_role("option", name="b", exact=True).click()
        assert start_outside_labs(page, ana) == ({"profile": "chosen", "image": "b"}, "b")


def test_the_sites_code_gets_its_own_fields_and_none_of_ours(hub, page, ana, lab):
    options = 'c.Labs.site_options = {"course": {"title": "Course", "pattern": "[a-z]+[0-9]+"}}'
    with hub.configured(f"{site('own_profile_template')}\n{options}"):
        page.goto(f"{hub.url}/hub/spawn")
        expect(page.get_by_label("Course")).to_be_visible()
        field(page, "GPUs").fill("1")
        field(page, "Course").fill("cs101; rm")
        expect(field(page, "Course")).to_have_accessible_description(re.compile("is not allowed"))
        field(page, "Course").fill("cs101")
        field(page, "Notebook name").fill("work")
        button(page, "Start").click()
        page.wait_for_url(re.compile(f"/user/{ana.name}/work"))
        assert "('course', 'cs101')" in str(lab.pod()["spec"]["containers"][0]["env"])

        page.goto(f"{hub.url}/hub/spawn/{ana.name}")
        field(page, "GPUs").fill("1")
        field(page, "Lab").select_option("")
        assert start_outside_labs(page, ana) == ({"profile": "julia", "gpus": "none"}, "julia")
