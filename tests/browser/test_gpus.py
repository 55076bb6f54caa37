"""GPUs, fixes and failures in the pages."""

import re

from playwright.sync_api import expect

from tests.rig.browser import button, choice, expect_chips, field, link
from tests.rig.sandbox import Sandbox


def test_a_fix_is_one_click_and_a_gpu_is_given_up_after_a_warning(hub, page, ana, lab):
    lab.run("old", gpus=1)
    other = ana.create_lab()
    page.goto(f"{hub.url}/hub/{lab.path}/launch?name=new&gpus=1")
    expect(button(page, "Stop old and start this")).to_be_visible()
    button(page, f"Start in lab {other.name}").click()
    page.wait_for_url(re.compile(f"/user/{ana.name}/new"))

    page.goto(f"{hub.url}/hub/{other.path}")
    expect(page.locator("[data-notebook=new]")).to_contain_text("RTX 3090 with 12 GiB")
    button(page, "More for new").click()
    button(page, "Give up the GPU new").click()
    expect(page.get_by_role("dialog")).to_contain_text("Its kernels stop")
    button(page, "Restart").click()
    expect_chips(page, cpu="1 / 4", vram="0 / 12288 MiB")


def test_a_failure_is_in_words_with_the_raw_text_under_details_and_memory_is_one_click(
    hub, page, lab
):
    def launch(name, image):
        choice = "profile-option-custom--image"
        page.goto(
            f"{hub.url}/hub/{lab.path}/launch?name={name}&profile=custom&{choice}=unlisted-choice&{choice}--unlisted-choice={image}"
        )
        with hub.paused("kube-scheduler"):
            button(page, "Start").click()
            expect(page.locator("#progress-message")).to_contain_text("Finding a node")

    launch("broken", "crashes:1")
    headline = page.locator("#progress-message")
    expect(headline).to_contain_text("Jupyter stopped as it started")
    expect(page.get_by_text("Your server is starting up")).to_be_hidden()
    expect(headline.locator("code")).to_be_hidden()
    expect(headline.locator("code")).to_have_text("Error: ModuleNotFoundError: <b>jupyterhub</b>")

    launch("big", "greedy:1")
    link(page, "Back to labs").click()
    button(page, "Start with 8 GiB of memory big").click()
    expect(page.locator("[data-notebook=big]")).to_contain_text("its limit was 8 GiB")


def test_a_link_to_what_does_not_exist_is_not_launched_as_something_else(hub, page, lab):
    page.goto(f"{hub.url}/hub/{lab.path}/launch?profile=gone")
    expect(page.get_by_role("group", name="Environment")).to_contain_text("no environment “gone”")
    page.goto(f"{hub.url}/hub/{lab.path}/launch?gpus=1&gpu_model=H100")
    expect(page.get_by_role("status")).to_contain_text("no “H100” card")


def test_where_cards_come_whole_the_pages_say_what_fits_and_what_is_free(visit, tmp_path):
    cluster = """
    nodes:
      - {name: n, cpu: 8, memory: 8G, gpus: {kind: whole, count: 2, model: NVIDIA L4, vram: 23034}}
      - {name: a, cpu: 8, memory: 64Gi, gpus: {kind: amd, model: AMD MI210, vram: 64Gi}}
    """
    with Sandbox(tmp_path, cluster=cluster) as sandbox:
        page = visit(sandbox, "ana")
        button(page, "New lab").click()
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text("This size is too small for any GPU here")
        field(page, "Size").select_option("L")
        expect(dialog).not_to_contain_text("too small")
        field(page, "Lab name").fill("vision")
        button(page, "Create lab").click()
        link(page, "New notebook").click()
        expect(choice(page, "MI210")).to_have_accessible_description("64 GiB Over the lab's 24 GiB")
        expect(choice(page, "L4")).to_have_accessible_description("23034 MiB 2 of 2 free")
        expect(choice(page, "A share")).to_have_count(0)
        choice(page, "Any GPU").check()
        verdict = page.locator("#labs-verdict")
        expect(verdict).to_contain_text("It goes on NVIDIA L4. The hardware enforces the VRAM cap.")
        page.get_by_role("radio", name="Minimal").check()
        expect(verdict.locator(".alert-warning")).to_contain_text("This environment has no CUDA")
        field(page, "Vendor").select_option("nvidia")
        offered = page.locator("#labs-gpu_model [data-vendor]:not([hidden])")
        expect(offered).to_have_text(["NVIDIA L4: 23034 MiB, 2 of 2 free"])
