import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.rig.waiting import DEADLINE_SECONDS

_NAMES = ("chromium", "chromium-browser", "google-chrome")
# Nothing but the sandbox is contacted.
_FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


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
    return loaded(scope).get_by_label(label, exact=True).locator("visible=true")


def expect_chips(scope, **readings):
    for resource, reading in readings.items():
        expect(scope.locator(f"[data-resource={resource}] .labs-chip-reading")).to_have_text(
            reading
        )
