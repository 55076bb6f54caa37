import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.rig.waiting import DEADLINE_SECONDS

_NAMES = ("chromium", "chromium-browser", "google-chrome")
# Nothing but the sandbox is contacted.
_HOSTS = "MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
_FLAGS = [f"--host-resolver-rules={_HOSTS}", "--no-proxy-server"]
_UNFOLD = """controls => controls
    .filter((each) => !each.closest(".modal"))
    .forEach((each) => each.closest("details")?.setAttribute("open", ""))"""


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("The browser tests need Chromium, and there is none on PATH.")
    expect.set_options(timeout=DEADLINE_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_FLAGS)


def sign_in(page, sandbox, name):
    page.goto(f"{sandbox.url}/hub/login")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(sandbox.report["password"])
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(lambda url: "/login" not in url)
    return page


def loaded(scope):
    """A control is there before the script that makes it work."""
    getattr(scope, "page", scope).wait_for_load_state()
    return scope


def button(scope, name):
    return loaded(scope).get_by_role("button", name=name, exact=True)


def link(scope, name):
    return scope.get_by_role("link", name=name, exact=True)


def field(scope, label):
    """The control with this label. If the launch form has folded it away, that is opened."""
    controls = loaded(scope).get_by_label(label, exact=True)
    if getattr(scope, "page", scope).locator("#labs-form").count():
        controls.evaluate_all(_UNFOLD)
    return controls.locator("visible=true")


def unfold(page, title):
    """Open the launch form's section with this title, and return it."""
    section = loaded(page).locator("details", has=page.get_by_text(title, exact=True))
    if section.count() and section.first.get_attribute("open") is None:
        section.first.locator("summary").click()
    return section


def choice(page, title):
    """The radio button of one of the launch form's cards, such as "No GPU"."""
    return loaded(page).get_by_role("radio", name=title, exact=True)


def expect_chips(scope, **readings):
    for resource, reading in readings.items():
        expect(scope.locator(f"[data-resource={resource}] .labs-chip-reading")).to_have_text(
            reading
        )
