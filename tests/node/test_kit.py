"""The kit on a real kubelet, in images that know nothing of labspawner."""

import requests
from playwright.sync_api import expect

from tests.node.test_real_node import SMALL
from tests.rig.browser import chromium, sign_in
from tests.rig.jupyter import run_code

SHELL = "import subprocess; print(subprocess.getoutput({!r}))"


def test_jupyterlab_has_the_extension_and_a_cell_has_the_command_and_a_secret(hub, ana, lab):
    lab.put("secrets/KEY", value="s3cret").expect(200)
    lab.run("work", env={"NOTE": "$(HOME)"}, secrets=["KEY"], **SMALL)
    with chromium() as browser:
        page = sign_in(browser.new_page(), hub, ana.name)
        page.goto(hub.url + lab.notebook("work")["url"])
        expect(page.locator(".labspawner-status")).to_contain_text(f"{lab.name} · 0 / 12 GiB")

    def shell(line):
        return run_code(lab, "work", SHELL.format(line))

    assert shell("echo $KEY $NOTE") == "s3cret $(HOME)"
    job = "/usr/local/bin/lab run --name inner --cpu 0.2 --memory 200Mi --follow"
    assert shell(f"{job} -- /bin/sh -c 'echo $KEY $NOTE; pwd'").splitlines() == [
        "inner",
        "*** $(HOME)",
        "/home/jovyan",
    ]
    assert shell("lab status").startswith(f"Lab {lab.name} is ready.")


def test_an_image_without_python_starts_and_has_its_secrets_as_files(hub, ana, lab):
    lab.put("secrets/KEY", value="s3cret").expect(200)
    url = lab.run("work", profile="no-python", secrets=["KEY"], **SMALL)["url"]
    assert requests.get(hub.url + url).text == "s3cret"
