"""The extension in real JupyterLab, on a hub with a `base_url` and a domain for each user."""

import re
from copy import copy
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.rig.browser import button
from tests.rig.other_hub import WITH_LABS, OtherHub
from tests.rig.sandbox import Sandbox
from tests.rig.tutorial import run_cell
from tests.rig.waiting import eventually

CLUSTER = "nodes: [{name: gpu, cpu: 16, memory: 64Gi, gpus: {model: L4, vram: 24Gi}}]"
CONFIG = f"""
c.JupyterHub.authenticator_class = "dummy"
c.Authenticator.allow_all = True
c.JupyterHub.subdomain_host = f"http://hub.localhost:{{c.JupyterHub.port}}"
c.KubeSpawner.default_url = "/lab"
c.KubeSpawner.start_timeout = c.KubeSpawner.http_timeout = 120
c.Labs.lease_hours, c.Labs.warning_minutes = 1 / 3600, 0.25
{WITH_LABS}
"""
RECIPE = (Path(__file__).parents[2] / "docs" / "jupyterlab.md").read_text()


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with (
        Sandbox(tmp_path_factory.mktemp("cluster"), cluster=CLUSTER, stub=False) as sandbox,
        OtherHub(sandbox, tmp_path_factory.mktemp("hub"), "campus", base_url="/base") as hub,
    ):
        sandbox.apply_manifests("--namespace", "campus")
        hub.start(CONFIG)
        yield hub


def open_jupyterlab(visit, lab, **options):
    hub = copy(lab.client.sandbox)
    # Only the browser can find that name.
    hub.url = hub.url.replace("127.0.0.1", "hub.localhost")
    page = visit(hub, lab.client.name, **options)
    page.goto(f"{hub.url}/user/{lab.client.name}/work/lab")
    expect(page.locator(".labspawner-status")).to_contain_text(lab.name)
    assert page.url.startswith(f"http://{lab.client.name}.hub.localhost")
    return page


def poll_now(page):
    """As when its reader comes back to the tab."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def type_in_a_new_file(page, kind, text):
    page.locator(".jp-LauncherCard:visible", has_text=kind).click()
    page.locator(".jp-FileEditor:visible .cm-content").click()
    page.keyboard.insert_text(text)


def toast(page, words):
    return page.locator(".Toastify__toast", has_text=words)


def test_someone_waits_and_the_lease_ends_with_nothing_lost(visit, ana, ben):
    lab, his = (each.create_lab(size="XL", anyway=True) for each in (ana, ben))
    lab.run("work", gpus=1, vram="16Gi")
    page = open_jupyterlab(visit, lab)
    answers = []
    page.on("response", lambda each: "lab-run/status" in each.url and answers.append(each.status))
    status = page.locator(".labspawner-status")
    expect(status).to_have_text(re.compile(rf"^{lab.name} · 16 / \d+ GiB VRAM$"))

    wanted = {"name": "work", "gpus": 1, "vram": "16Gi"}
    ben.post(f"{his.path}/ask", wanted).expect(202)
    question = toast(page, ben.name)
    expect(button(question, "Release and stop")).to_be_visible()
    expect(status).to_contain_text(f"VRAM · {ben.name} is waiting")
    button(question, "Not now").click()
    ben.until_notice("not")
    expect(status).not_to_contain_text("waiting")

    his.wait(**wanted)
    ana.until_notice("Its lease ends")
    poll_now(page)
    expect(toast(page, "Its lease ends")).to_be_visible()
    his.cancel("work").expect(202)
    eventually(lambda: ana.notices() == [])
    poll_now(page)
    expect(toast(page, "Its lease ends")).to_have_count(0)

    type_in_a_new_file(page, "Text File", "not saved by hand")
    his.wait(**wanted)
    expect(status).to_contain_text(re.compile(r"stops in \d+ s · someone is waiting"))
    # Only a status below 300 is activity to the hub's proxy.
    assert set(answers) <= {300, 304}
    dialog = page.locator(".jp-Dialog", has_text="This notebook has stopped")
    expect(dialog).to_contain_text("Its lease ended while someone was waiting")
    expect(dialog).to_contain_text("Its files are kept.")
    saved = lab.folder_of(lab.workspace()["name"]) / "untitled.txt"
    assert saved.read_text() == "not saved by hand"
    button(dialog, "Start again").click()
    expect(page.locator("[data-status=stopped] #start")).to_be_visible()
    his.cancel("work").expect(202)


def test_a_day_of_cells_and_jobs_in_spanish(visit, ana, lab):
    lab.put("secrets/HF_TOKEN", value="s3cret").expect(200)
    lab.run("work", env={"PROJECT": "$vision"}, secrets=["HF_TOKEN"], cpu=1.5)
    page = open_jupyterlab(visit, lab, locale="es")
    expect(page.locator(".labspawner-status")).to_contain_text("0 / 12 GiB de VRAM")

    code = "import labclient, os; print(labclient.Lab().name, os.environ['HF_TOKEN'][::-1])"
    expect(run_cell(page, code)).to_have_text(f"{lab.name} terc3s")
    button(page, "Ejecutar como trabajo").click()
    dialog = page.locator(".jp-Dialog")
    expect(dialog.get_by_label("CPU")).to_have_value("1.5")
    dialog.get_by_label("Nombre del trabajo").fill("libreta")
    dialog.get_by_label("CPU").fill("40")
    button(dialog, "Enviar").click()
    expect(dialog.locator(".labspawner-failed")).to_contain_text("40")
    dialog.get_by_label("CPU").fill("1")
    button(dialog, "Enviar").click()
    panel = page.locator("#labspawner-panel")
    expect(panel).to_contain_text("libreta")
    expect(panel.locator(".labspawner-gauge").first).to_contain_text("/ 4")

    page.keyboard.press("Control+Shift+L")
    script = "import os, time\nprint('<b>', os.environ['PROJECT'])\ntime.sleep(600)"
    type_in_a_new_file(page, "Python File", script)
    button(page.locator(".jp-Document:visible"), "Ejecutar como trabajo").click()
    dialog.get_by_label("Nombre del trabajo").fill("guion")
    dialog.get_by_role("textbox", name="CPU").fill("8")
    expect(toast(page, "libreta terminó")).to_be_visible()
    dialog.get_by_role("checkbox", name="sobrantes").check()
    button(dialog, "Enviar").click()
    expect(panel.locator(".labspawner-gauge").first).to_contain_text("+ 8 CPUs en trabajos")
    expect(panel.get_by_role("log")).to_have_text("<b> $vision")
    button(panel, "Cancelar").click()
    button(dialog, "Cancelar").click()
    lab.until_job("guion", "cancelled")
    results = lab.folder_of(lab.workspace()["name"]) / "Untitled.libreta.ipynb"
    assert f"{lab.name} terc3s" in results.read_text()

    page.keyboard.press("Control+Shift+L")
    page.locator(".jp-LauncherCard:visible", has_text="Terminal").click()
    page.locator(".jp-Terminal .xterm").click()
    page.keyboard.type("lab run --name desde-la-terminal true\n")
    expect(panel).to_contain_text("desde-la-terminal")
    lab.stop("work")


def test_a_web_server_beside_the_notebook_and_a_release_that_saves_first(visit, ana, ben):
    lab, his = (each.create_lab(size="XL", anyway=True) for each in (ana, ben))
    lab.submit("work", "pass", workspace={"size": "1Gi"}).expect(202)
    lab.until_job("work", "succeeded")
    home = lab.folder_of(lab.workspace()["name"])
    (home / ".jupyter").mkdir()
    (recipe,) = re.findall(r"```python\n(c\.ServerProxy.*?)```", RECIPE, re.DOTALL)
    (home / ".jupyter" / "jupyter_server_config.py").write_text(recipe)
    (home / "site").mkdir()
    (home / "site" / "index.html").write_text("<h1>Results</h1>")
    lab.run("work", gpus=1, vram="16Gi")
    page = open_jupyterlab(visit, lab)
    with page.expect_popup() as opened:
        page.locator(".jp-LauncherCard", has_text="site").click()
    expect(opened.value.get_by_role("heading")).to_have_text("Results")
    opened.value.close()

    type_in_a_new_file(page, "Text File", "typed just now")
    ben.post(f"{his.path}/ask", {"gpus": 1, "vram": "16Gi"}).expect(202)
    ana.until_notice(ben.name)
    poll_now(page)
    button(toast(page, ben.name), "Release and stop").click()
    expect(page.locator(".jp-Dialog")).to_contain_text(f"{ana.name} stopped it.")
    expect(page.locator(".labspawner-status")).to_contain_text("This notebook has stopped")
    assert (home / "untitled.txt").read_text() == "typed just now"
