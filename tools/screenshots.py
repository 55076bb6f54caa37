"""Takes the docs' screenshots on a sandbox with examples. `make screenshots` runs it."""

import argparse
import json
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest
from playwright.sync_api import TimeoutError as BrowserTimeoutError
from playwright.sync_api import expect

from labspawner.client.hub import HubClient
from labspawner.hub.web.links import LINK_PAGE
from labspawner.sandbox.examples.story import ARCHIVE, COURSE, EMPTY, SPEECH, STUDENTS, VISION
from tests.rig.browser import chromium, sign_in
from tests.rig.sandbox import Sandbox
from tests.rig.tutorial import run_cell

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SIZES = {"laptop": {"width": 1366, "height": 768}, "phone": {"width": 360, "height": 740}}
THEMES = ("light", "dark")

_LAB_TABS = (
    "notebooks",
    "jobs",
    "bookings",
    "volumes",
    "secrets",
    "members",
    "usage",
    "activity",
    "settings",
)
_ADMIN_TABS = ("labs", "nodes", "waitlist", "bookings", "usage", "abandoned", "refusals", "audit")
# A page that follows a start or a log is never quiet.
_QUIET_MS = 2500
_TRAINS = """
import time
for epoch in range(1, 6):
    print(f"epoch {epoch}: loss {1 / epoch:.3f}")
time.sleep(600)
"""


@dataclass(frozen=True)
class Shot:
    name: str
    who: str
    address: str
    """Under /hub/."""
    status: int = 200


DOCS = [
    Shot("labs", "ana", "labs"),
    Shot("lab", "ana", f"labs/{VISION.name}"),
    Shot("jobs", "ana", f"labs/{VISION.name}?tab=jobs"),
    Shot("bookings", "ana", f"labs/{VISION.name}?tab=bookings"),
    Shot("launch", "ana", f"labs/{VISION.name}/launch"),
    Shot("admin", "admin", "admin/labs"),
]


def every_page(invitation: str) -> list[Shot]:
    vision = f"labs/{VISION.name}"
    common = {"labs": "labs", "limits": "lab-limits", "home": "home", "spawn": "spawn"}
    pages = {
        "ana": {
            **common,
            **_tabs("vision", vision, _LAB_TABS),
            **_tabs("empty", f"labs/{EMPTY.name}", _LAB_TABS),
            "trash": "lab-trash",
            "viewer": f"labs/{SPEECH.name}?tab=jobs",
            "suspended": f"labs/{ARCHIVE.name}",
            "launch": f"{vision}/launch",
            "submit": f"{vision}/submit",
            "edit": f"{vision}/edit/figures",
            "job-running": f"{vision}/jobs/pretrain",
            "job-waiting": f"{vision}/jobs/evaluate",
            "job-spare": f"labs/{SPEECH.name}/jobs/sweep-rates",
            "job-failed": f"{vision}/jobs/sweep-3",
            "progress-stopped": "spawn-pending/ana/figures",
            "link": f"{LINK_PAGE}?to=lab",
        },
        "ben": {
            "waiting": vision,
            "bookings": f"{vision}?tab=bookings",
            "progress-waiting": "spawn-pending/ben/attention-maps",
        },
        "noor": {"spare": f"labs/{SPEECH.name}?tab=jobs"},
        COURSE.owner: _tabs("course", f"labs/{COURSE.name}", _LAB_TABS),
        STUDENTS[6]: {"limits": "lab-limits", "launch": f"labs/{COURSE.name}/launch"},
        "newcomer": {**common, "join": invitation},
        "admin": {"labs": "labs", "users": "admin", **_tabs("panel", "admin/labs", _ADMIN_TABS)},
    }
    return [
        *(Shot(f"{who}-{name}", who, pages[who][name]) for who in pages for name in pages[who]),
        Shot("ana-not-running", "ana", "user/ana/figures/", 424),
        Shot("newcomer-not-found", "newcomer", vision, 404),
    ]


def _tabs(name, address, tabs):
    return {f"{name}-{tab}": f"{address}?tab={tab}" for tab in tabs}


class Camera:
    """A browser on one sandbox. Its `faults` are what went wrong on the pages that it took."""

    def __init__(self, browser, sandbox):
        self.faults = []
        self._browser = browser
        self._sandbox = sandbox
        self._sessions = {}

    def take(self, shot, path, size="laptop", theme="light", language="en", *, whole=False):
        def fault(what):
            self.faults.append(f"{path.name}: {what}")

        with self._browser.new_context(
            storage_state=self._session(shot.who),
            viewport=SIZES[size],
            color_scheme=theme,
            locale=language,
        ) as context:
            page = context.new_page()
            page.on("pageerror", lambda error: fault(f"a script failed: {error.message}"))
            status = page.goto(f"{self._sandbox.url}/hub/{shot.address}").status
            with suppress(BrowserTimeoutError):
                page.wait_for_load_state("networkidle", timeout=_QUIET_MS)
            if status != shot.status:
                fault(f"/hub/{shot.address.partition('?')[0]} answered {status}")
            if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                fault("it scrolls sideways")
            page.screenshot(path=path, full_page=whole, animations="disabled")
        print(path, flush=True)

    def _session(self, who):
        if who not in self._sessions:
            with self._browser.new_context(locale="en") as context:
                sign_in(context.new_page(), self._sandbox, who)
                self._sessions[who] = context.storage_state()
        return self._sessions[who]


@contextmanager
def sandbox_with_examples(directory):
    """The one that runs in a folder, or else a new one."""
    if directory is None:
        print("Starting a sandbox with examples…", flush=True)
        with TemporaryDirectory() as folder, Sandbox(folder, examples=True) as sandbox:
            yield sandbox
        return
    path = directory / "sandbox.json"
    report = json.loads(path.read_text()) if path.exists() else {}
    if report.get("examples") != "ready":
        sys.exit(f"No sandbox with its examples in runs in {directory}. Start it with --examples.")
    yield SimpleNamespace(url=report["url"], report=report)


def admin_of(sandbox):
    return HubClient(sandbox.url, sandbox.report["admin_token"], direct=True)


@contextmanager
def invitation_to_the_course(sandbox):
    """The address of an invitation, which is revoked afterwards."""
    admin = admin_of(sandbox)
    path = ("labs", COURSE.name, "invitations")
    invitation = admin.call("POST", *path, body={})
    try:
        yield invitation["url"].partition("/hub/")[2]
    finally:
        admin.call("DELETE", *path, invitation["id"])


def take_every_page(camera, sandbox, given):
    with invitation_to_the_course(sandbox) as invitation:
        shots = [each for each in every_page(invitation) if any(w in each.name for w in given.only)]
        if not shots:
            sys.exit(f"No page's name has {' or '.join(given.only)} in it.")
        for shot, *look in product(shots, given.sizes, given.themes, given.languages):
            path = given.all / f"{'.'.join([shot.name, *look])}.png"
            camera.take(shot, path, *look, whole=not given.first_screen)


def take_the_docs_images(camera, sandbox, *, is_ours):
    for shot in DOCS:
        path = IMAGES / f"{shot.name}.png"
        camera.take(shot, path)
        shrink(path)
        if is_ours:
            # A question is on every page until it is answered, and one picture of it is enough.
            dismiss_questions(sandbox, shot.who)


def take_jupyterlab(browser):
    """On a sandbox of its own, since the examples' notebooks are stubs."""
    with TemporaryDirectory() as folder, Sandbox(folder, stub=False) as sandbox:
        lab = sandbox.user("ana").create_lab("vision")
        lab.run("explore", gpus=1, vram="8Gi")
        lab.submit("prepare", "print('done')").expect(202)
        lab.until_job("prepare", "succeeded")
        lab.client.until_notice("succeeded")
        lab.client.delete("lab-notices").expect(204)
        lab.submit("train", _TRAINS).expect(202)
        lab.until_logged("train", "epoch 5")
        page = sign_in(browser.new_page(viewport=SIZES["laptop"]), sandbox, "ana")
        page.goto(f"{sandbox.url}/user/ana/explore/lab")
        page.locator(".Toastify__toast", has_text="Jupyter news").get_by_title("Hide").click()
        expect(run_cell(page, "!lab status")).to_contain_text("VRAM")
        page.locator(".labspawner-status").click()
        page.locator(".labspawner-job", has_text="train").click()
        expect(page.get_by_role("log").last).to_contain_text("epoch 5")
        ben = lab.share(sandbox.user("ben")).client
        ben.post(f"{lab.path}/ask", {"gpus": 1, "vram": "8Gi"}).expect(202)
        expect(page.locator(".Toastify__toast", has_text="ben").first).to_be_visible()
        page.screenshot(path=IMAGES / "jupyterlab.png", animations="disabled")
    shrink(IMAGES / "jupyterlab.png")


def dismiss_questions(sandbox, who):
    token = admin_of(sandbox).call("POST", "users", who, "tokens")["token"]
    person = HubClient(sandbox.url, token, direct=True)
    for notice in person.call("GET", "lab-notices")["items"]:
        if notice["answers"]:
            person.call("DELETE", "lab-notices", notice["id"])


def shrink(path):
    """A page needs no more than 256 colours, with which its file is under half the size."""
    # Only the docs' images need it.
    from PIL import Image

    with Image.open(path) as image:
        reduced = image.convert("RGB").quantize()
    reduced.save(path, optimize=True)


def read_arguments():
    parser = argparse.ArgumentParser(prog="make screenshots", description=__doc__)
    add = parser.add_argument
    add("--dir", type=Path, help="use the sandbox that runs in this folder with --examples")
    add("--all", type=Path, metavar="DIR", help="also write every page and tab into this folder")
    add("--no-docs", action="store_true", help="leave docs/images as it is")
    add = parser.add_argument_group("with --all").add_argument
    add("--only", nargs="+", default=[""], metavar="WORD", help="pages with one in their name")
    add("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    add("--themes", nargs="+", choices=THEMES, default=THEMES)
    add("--languages", nargs="+", choices=("en", "es", "pt"), default=("en", "es"))
    add("--first-screen", action="store_true", help="only what shows without scrolling")
    return parser.parse_args()


def main():
    given = read_arguments()
    with chromium() as browser, sandbox_with_examples(given.dir) as sandbox:
        camera = Camera(browser, sandbox)
        if given.all:
            take_every_page(camera, sandbox, given)
        if not given.no_docs:
            take_the_docs_images(camera, sandbox, is_ours=given.dir is None)
            take_jupyterlab(browser)
    if camera.faults:
        sys.exit("\n".join(["Something is wrong on these pages:", *camera.faults]))


if __name__ == "__main__":
    try:
        main()
    except (pytest.skip.Exception, pytest.fail.Exception) as error:
        sys.exit(str(error))
