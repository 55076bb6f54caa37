"""Links into notebooks, followed in a browser."""

import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.rig.browser import button, field, link
from tests.rig.people import escape, unique
from tests.rig.sandbox import Sandbox

LINK = "git-pull?repo=https%3A%2F%2Fgit.example%2Fx&urlpath=lab%2Ftree%2Fx"

# The sandbox loads this after `labspawner.setup(c)`.
CONFIG = """
c.JupyterHub.base_url = "/campus/"
# A plain web server cannot serve a shallow clone.
c.KubeSpawner.environment = {"NBGITPULLER_DEPTH": "0"}
c.JupyterHub.user_redirect_hook = (
    lambda path, request, user, base_url: f"{base_url}hub/token" if path == "theirs" else None
)
"""


@pytest.fixture
def repository(tmp_path):
    """The address of a git repository on loopback, with one file."""
    folder = tmp_path / "course"
    folder.mkdir()
    (folder / "week1.txt").write_text("Measure g.")
    teacher = ["-c", "user.name=Teacher", "-c", "user.email=teacher@example.org"]
    for words in ("init -b main", "add .", "commit -m Begin", "update-server-info"):
        subprocess.run(["git", *teacher, *words.split()], cwd=folder, check=True)
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/.git"
        server.shutdown()


def until_inside(page, hub, person, name):
    user = escape(person.name).replace("%40", "@")
    page.wait_for_url(lambda url: url == f"{hub.url}/user/{user}/{name}/{LINK}")


@pytest.mark.parametrize("is_in_a_lab", [True, False])
def test_a_name_typed_in_the_form_keeps_the_link(hub, visit, lab, is_in_a_lab):
    student = hub.user(unique("zoë o'neil+1@uni"))
    lab.share(student, "launcher")
    page = visit(hub, student.name)
    page.goto(f"{hub.url}/hub/user-redirect/{LINK}")
    field(page, "Lab").select_option(lab.name if is_in_a_lab else "")
    field(page, "Notebook name").fill("hw")
    button(page, "Start").click()
    until_inside(page, hub, student, "hw")


def test_one_of_several_is_picked_or_a_new_one_is_made(hub, page, ana, lab):
    lab.run("-", cpu=1)
    lab.run("hw", cpu=1)
    page.goto(f"{hub.url}/user-redirect/{LINK}")
    expect(page.locator("[data-notebook=hw]")).to_contain_text(lab.name)
    link(page, "Open hw").click()
    until_inside(page, hub, ana, "hw")

    page.goto(f"{hub.url}/user-redirect/{LINK}")
    link(page, "New notebook").click()
    field(page, "Notebook name").fill("more")
    button(page, "Start").click()
    until_inside(page, hub, ana, "more")


def test_a_refused_notebook_waits_and_then_opens_the_link(hub, page, ana, ben, team_lab):
    team_lab.run("hw", cpu=2)
    team_lab.stop("hw")
    team_lab.as_(ben).run("train", cpu=3)
    page.goto(f"{hub.url}/hub/user-redirect/{LINK}")
    expect(page.locator("#labs-notice")).to_contain_text(f"{ben.name}'s notebook train holds 3")
    expect(button(page, "Start with 1 CPU")).to_be_visible()
    button(page, "Wait for it").click()
    expect(page.locator("[data-standing]")).to_contain_text("Place 1")
    team_lab.as_(ben).stop("train")
    until_inside(page, hub, ana, "hw")
    assert team_lab.used["cpu"] == 2


def test_a_new_notebook_that_has_to_wait_keeps_the_link(hub, page, ana, ben, team_lab):
    team_lab.as_(ben).run("train", cpu=4)
    page.goto(f"{hub.url}/hub/user-redirect/{LINK}")
    field(page, "Notebook name").fill("hw")
    button(page, "Wait for it").click()
    expect(page.get_by_text("The link opens as soon as this notebook runs.")).to_be_visible()
    team_lab.as_(ben).stop("train")
    until_inside(page, hub, ana, "hw")


def test_a_notebook_that_is_stopping_starts_again(hub, page, ana, lab):
    lab.run("hw")
    pod = ["pod", lab.pod()["metadata"]["name"], "--namespace", lab.namespace, "--type=merge"]
    hub.kubectl("patch", *pod, "-p", '{"metadata": {"finalizers": ["example.org/hold"]}}')
    stop = Thread(target=lab.cancel, args=["hw"])
    stop.start()
    lab.until_notebook("hw", "stopping")
    page.goto(f"{hub.url}/hub/user-redirect/{LINK}")
    expect(page.locator("[data-state]")).to_have_text("stopping")
    hub.kubectl("patch", *pod, "-p", '{"metadata": {"finalizers": null}}')
    until_inside(page, hub, ana, "hw")
    stop.join()


def test_nbgitpuller_pulls_into_the_workspace_of_someone_not_signed_in(visit, tmp_path, repository):
    with Sandbox(tmp_path, config=CONFIG, stub=False) as sandbox:
        lab = sandbox.user("ana").create_lab()
        lab.launch("hw").expect(202)
        lab.stop("hw")
        page = visit(sandbox, "ana")
        page.goto(f"{sandbox.url}/hub/user-redirect/theirs")
        expect(page).to_have_url(f"{sandbox.url}/hub/token")

        page.context.clear_cookies()
        query = {"repo": repository, "targetPath": "course", "urlpath": "lab/tree/course/week1.txt"}
        page.goto(f"{sandbox.url}/hub/user-redirect/git-pull?{urlencode(query)}")
        field(page, "Username:").fill("ana")
        field(page, "Password:").fill(sandbox.report["password"])
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator(".jp-FileEditor")).to_contain_text("Measure g.")
        assert page.url.startswith(f"{sandbox.url}/user/ana/hw/lab")
        assert (lab.folder_of(lab.workspace()["name"]) / "course" / "week1.txt").exists()
        page.close()
