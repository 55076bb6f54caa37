"""Every page: accessible in both themes, at phone width, in three languages, and themed."""

import pytest
from playwright.sync_api import expect

from tests.browser.looks import expect_sound
from tests.rig.browser import button, field, link
from tests.rig.people import unique
from tests.rig.sandbox import Sandbox

MARKUP = '<img src=x onerror="throw 1">{{7*7}}\''


@pytest.fixture
def busy_lab(hub):
    """The admin's lab, with a member whose name is markup."""
    lab = hub.admin.create_lab(unique("a-lab-with-a-long-name"))
    his = lab.share(hub.user(MARKUP))
    lab.create_volume("datasets").expect(201)
    his.run(unique("train"), gpus=1, volumes=[{"name": "datasets"}])
    lab.launch(unique("work"), gpus=1).expect(409)
    lab.wait(unique("work"), gpus=1)
    his.submit("job", command=[MARKUP], gpus=1).expect(202)
    his.submit("spare", command=["true"], spare=True, not_before="2100-01-01T00:00Z").expect(202)
    yield lab
    hub.admin.post(f"{lab.path}/stop").expect(202)


@pytest.mark.parametrize(
    ("theme", "width"), [("light", 1280), pytest.param("dark", 360, marks=pytest.mark.long)]
)
def test_no_page_has_a_serious_finding_overflows_or_runs_a_users_markup(
    hub, visit, busy_lab, theme, width
):
    page = visit(hub, "admin", color_scheme=theme, viewport={"width": width, "height": 800})

    addresses = [
        "labs",
        "lab-limits",
        "spawn",
        f"{busy_lab.path}/launch",
        f"{busy_lab.path}/jobs/job",
    ]
    addresses += ["home", f"{busy_lab.path}/submit", f"{busy_lab.path}?tab=bookings"]
    addresses += [
        f"admin/labs?tab={tab}"
        for tab in ("labs", "nodes", "waitlist", "usage", "abandoned", "refusals", "audit")
    ]
    addresses += [
        f"{busy_lab.path}?tab={tab}"
        for tab in ("notebooks", "jobs", "usage", "volumes", "activity", "settings", "members")
    ]
    for address in addresses:
        page.goto(f"{hub.url}/hub/{address}")
        expect(page.locator("html")).to_have_attribute("data-bs-theme", theme)
        expect_sound(page)
    button(page, f"Remove {MARKUP}").click()
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
    expect_sound(page)


def test_the_browsers_language_is_used_until_the_switch_says_otherwise(hub, visit, ana, lab):
    page = visit(hub, ana.name, locale="es-CL")
    expect(link(page, "Nuevo notebook")).to_be_visible()
    field(page, "Idioma").select_option("pt")
    link(page, "Novo notebook").click()
    field(page, "CPU").fill("4,5")
    expect(page.get_by_role("status")).to_contain_text("precisa de 4,5 CPUs")


def test_under_a_base_url_with_the_operators_own_page(visit, tmp_path):
    (tmp_path / "page.html").write_text(
        '{% extends "templates/page.html" %}{% block nav_bar_left_items %}{{ super() }}'
        '<li><a href="#">Helpdesk</a></li>{% endblock %}'
    )
    config = (
        f"c.JupyterHub.base_url = '/campus/'\nc.JupyterHub.template_paths = [{str(tmp_path)!r}]"
    )
    with Sandbox(tmp_path, config=config) as sandbox:
        page = visit(sandbox, "admin")
        link(page, "Labs").click()
        expect(link(page, "Helpdesk")).to_be_visible()
        button(page, "New lab").click()
        field(page, "Lab name").fill("vision")
        button(page, "Create lab").click()
        link(page, "vision").click()
        expect(page.locator("[data-state]")).to_have_text("ready")
        link(page, "New notebook").click()
        button(page, "Start").click()
        page.wait_for_url("**/campus/user/admin/**")
        page.goto(f"{sandbox.url}/hub/admin")
        expect(page.locator(".labs-gauge[data-resource=cpu]")).to_contain_text("1 / 576")
