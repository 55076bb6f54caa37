"""The first-lab tutorial in a browser, as ana."""

import re

from playwright.sync_api import expect

from tests.rig.browser import button, choice, expect_chips, field, link


def run_cell(page, code):
    page.locator(".jp-LauncherCard[data-category=Notebook]").first.click()
    notebook = page.locator(".jp-NotebookPanel:visible")
    expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")
    cell = notebook.locator(".cm-content").first
    cell.click()
    page.keyboard.insert_text(code)
    expect(notebook.locator(".jp-CodeCell")).to_contain_text(code)
    page.keyboard.press("Shift+Enter")
    return notebook.locator(".jp-OutputArea-output")


def start_again_and_read(page, sandbox, card, path):
    button(card, "Start hola-gpu").click()
    expect(card.locator("[data-notebook=hola-gpu] [data-state]")).to_have_text("running")
    page.goto(f"{sandbox.url}/user/ana/hola-gpu/lab?reset")
    return run_cell(page, f"print(open({path}).read())")


def create_lab(page):
    button(page, "New lab").click()
    field(page, "Lab name").fill("prueba-gpu")
    expect(field(page, "Size")).to_have_value("M")
    button(page, "Create lab").click()
    return page.get_by_role("region", name="prueba-gpu")


def walk(page, sandbox, card, path="'/home/jovyan/prueba.txt'"):
    expect(card.locator("[data-state]")).to_have_text("ready")
    expect_chips(card, cpu="0 / 4", memory="0 / 16 GiB", vram="0 / 12288 MiB", disk="0 / 50 GiB")
    link(card, "New notebook").click()
    field(page, "Notebook name").fill("hola-gpu")
    choice(page, "The lab's whole VRAM").check()
    expect(page.get_by_role("status")).to_contain_text("12 GiB of VRAM and 10 GiB of disk")
    button(page, "Start").click()
    page.wait_for_url(re.compile("/user/ana/hola-gpu/lab"))
    expect(run_cell(page, f"open({path}, 'w').write('hola')")).to_have_text("4")

    page.goto(f"{sandbox.url}/hub/labs")
    expect_chips(card, vram="12288 / 12288 MiB")
    link(card, "New notebook").click()
    field(page, "Notebook name").fill("otro")
    choice(page, "The lab's whole VRAM").check()
    button(page, "Start").click()
    expect(page.locator(".alert.alert-danger")).to_contain_text(
        "Your notebook hola-gpu holds 12 GiB."
    )

    link(page, "Labs").click()
    button(card, "Stop hola-gpu").click()
    expect_chips(card, vram="0 / 12288 MiB", disk="10 / 50 GiB")
    expect(start_again_and_read(page, sandbox, card, path)).to_have_text("hola")
