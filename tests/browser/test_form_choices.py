"""The launch form's cards, folded sections and panel."""

import re

from playwright.sync_api import expect

from tests.rig.browser import button, choice, field, link, unfold

WHOLE = "The lab's whole VRAM"


def summary(page, fold):
    return page.locator(f"[data-fold={fold}] [data-summary]")


def test_an_untouched_form_sends_no_amounts_and_shows_the_defaults_card(hub, page, ana, lab):
    lab.client.put(f"{lab.path}/defaults", {"profile": "trainer", "memory": "3Gi"}).expect(200)
    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(f"{hub.url}/hub/spawn")
    expect(page.get_by_role("heading", level=1)).to_have_text("Start a notebook")
    expect(choice(page, "A share")).to_be_checked()
    expect(summary(page, "gpu")).to_have_text("1 GPU, 2 GiB of VRAM")
    expect(summary(page, "resources")).to_have_text("2 CPUs, 3 GiB of memory, 10 GiB workspace")
    expect(page.get_by_role("status")).to_be_in_viewport(ratio=1)
    expect(button(page, "Start")).to_be_in_viewport(ratio=1)
    with page.expect_request("**/notebooks?*") as sent:
        button(page, "Start").click()
    assert sent.value.post_data_json == {"lab": lab.name, "name": "", "profile": "trainer"}
    page.wait_for_url(re.compile(f"/user/{ana.name}/"))


def test_the_cards_fill_in_the_fields_and_the_fields_choose_the_card(hub, page, lab):
    page.goto(f"{hub.url}/hub/{lab.path}/launch")
    verdict = page.get_by_role("status")
    expect(choice(page, WHOLE)).to_have_accessible_description(
        "12 GiB on one GPU 12 GiB free in the lab"
    )
    choice(page, "No GPU").focus()
    page.keyboard.press("ArrowRight")
    expect(page.get_by_label("VRAM per GPU")).to_be_visible()
    expect(verdict).to_contain_text("4 GiB of VRAM")
    choice(page, "A100").check()
    expect(verdict).to_contain_text(re.compile("4 GiB of VRAM.*It goes on NVIDIA A100"))
    field(page, "Card model").select_option("")
    expect(choice(page, "A share")).to_be_checked()
    field(page, "VRAM per GPU").fill("12288")
    expect(choice(page, WHOLE)).to_be_checked()
    field(page, "GPUs").fill("2")
    expect(page.locator("[data-card] :checked")).to_have_count(0)

    # An empty field would mean this environment's own 2 GiB.
    choice(page, "No GPU").check()
    choice(page, "Trainer").check()
    expect(field(page, "Memory")).to_have_attribute("placeholder", "6 GiB")
    expect(verdict).not_to_contain_text("VRAM")
    choice(page, WHOLE).check()
    expect(verdict).to_contain_text("12 GiB of VRAM")


def test_an_error_opens_its_section_and_what_was_typed_outlives_a_change_of_language(
    hub, page, ana, lab
):
    other = ana.create_lab()
    other.create_volume("datasets").expect(201)
    page.goto(f"{hub.url}/hub/{lab.path}/launch")
    field(page, "Lab").select_option(other.name)
    field(page, "Notebook name").fill("work")
    choice(page, "Cuda").check()
    choice(page, "A share").check()
    unfold(page, "Data volumes").get_by_role("checkbox", name="datasets").check()
    button(page, "Add a new data volume").click()
    field(page, "Name of the new volume").fill("Not a name")
    expect(summary(page, "volumes")).to_have_text("datasets, Not a name")

    with page.expect_navigation():
        field(page, "Language").select_option("es")
    name = page.locator("[data-part=name]")
    expect(name).to_be_visible()
    expect(name).to_have_accessible_description(re.compile("^“Not a name”"))
    expect(page.locator("#labs-form")).not_to_contain_text("volumes.1")
    name.fill("scratch")
    with page.expect_request("**/notebooks?*") as sent:
        button(page, "Iniciar").click()
    assert sent.value.post_data_json == {
        "lab": other.name,
        "name": "work",
        "profile": "cuda",
        "gpus": 1,
        "vram": "4 GiB",
        "volumes": [
            {"name": "datasets", "read_only": False},
            {"name": "scratch", "read_only": False, "size": "10 GiB"},
        ],
    }
    page.wait_for_url(re.compile(f"/user/{ana.name}/work"))


def test_on_a_phone_a_refused_edit_offers_to_save_and_starts_nothing(hub, page, lab):
    lab.run("work", memory="2Gi")
    lab.stop("work")
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(f"{hub.url}/hub/{lab.path}/edit/work")
    expect(button(page, "Save")).to_be_in_viewport(ratio=1)
    expect(field(page, "Memory")).to_have_value("2 GiB")
    field(page, "CPU").fill("5")
    expect(page.get_by_role("status")).to_contain_text("can never fit")
    expect(button(page, "Save with 4 CPUs")).to_be_hidden()
    button(page, "Show all").click()
    expect(button(page, "Save with 4 CPUs")).to_be_in_viewport()
    button(page, "Save").click()
    button(page.locator(".alert-danger"), "Save with 4 CPUs").click()
    page.wait_for_url(f"**/{lab.path}")
    saved = lab.notebook("work")
    assert (saved["state"], saved["options"]["cpu"]) == ("stopped", 4)


def test_a_jobs_form_takes_a_notebooks_settings_and_gives_a_jobs_verdict(hub, page, lab):
    lab.run("work", gpus=1)
    verdict = page.get_by_role("status")
    page.goto(f"{hub.url}/hub/{lab.path}/launch?cpu=2")
    link(page, "Run as a job").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("New job")
    expect(verdict).to_have_text(
        "It fits. It takes 2 CPUs and 4 GiB of memory. It gets no workspace."
    )
    button(page, "Submit").click()
    expect(field(page, "Command")).to_be_focused()
    expect(field(page, "Command")).to_have_accessible_description("It is required.")

    page.goto(f"{hub.url}/hub/{lab.path}/submit?from=work")
    expect(verdict).to_contain_text(re.compile("It will wait.*this job needs 12 GiB"))
    field(page, "Command").fill("echo $LAB_JOB")
    field(page, "Job name").fill("train")
    field(page, "Time limit in minutes").fill("30")
    with page.expect_request("**/jobs?*") as sent:
        button(page, "Submit and stop the notebook").click()
    assert sent.value.post_data_json == {
        "lab": lab.name,
        "name": "train",
        "profile": "plain",
        "gpus": 1,
        "command": ["sh", "-c", "echo $LAB_JOB"],
        "minutes": 30,
        "workspace_of": "work",
        "stop_first": "work",
    }
    expect(link(page, "train")).to_be_visible()
    assert lab.notebook("work")["state"] in ("stopping", "stopped")


def test_a_job_with_half_a_start_time_is_not_submitted_without_it(hub, page, lab):
    page.goto(f"{hub.url}/hub/{lab.path}/submit")
    field(page, "Command").fill("true")
    field(page, "Not before").press_sequentially("01012031")
    button(page, "Submit").click()
    expect(field(page, "Not before")).to_have_accessible_description(
        "Fill it in completely, or leave it empty."
    )
    field(page, "Not before").fill("2031-01-01T09:00")
    button(page, "Submit").click()
    page.wait_for_url("**tab=jobs")
    (job,) = lab.client.get(f"{lab.path}/jobs").body["items"]
    assert job["state"] == "waiting"


def test_without_javascript_the_form_has_one_button_and_starts(hub, visit, ana, lab):
    page = visit(hub, ana.name, java_script_enabled=False)
    page.goto(f"{hub.url}/hub/spawn")
    page.locator("[data-fold=gpu] summary").click()
    page.get_by_label("GPUs", exact=True).fill("1")
    button(page, "Start").click()
    page.wait_for_url(re.compile("/spawn-pending/|/user/"))
    assert lab.used["vram"] == 12288
