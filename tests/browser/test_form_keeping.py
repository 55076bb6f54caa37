"""What the launch form keeps, on the way to another page and back."""

from playwright.sync_api import expect

from tests.rig.browser import button, choice, field, link, unfold


def test_a_job_gets_the_chosen_card_and_no_default_volume_that_was_unticked(hub, page, lab):
    lab.create_volume("datasets").expect(201)
    defaults = {"gpus": 1, "gpu_model": "NVIDIA A100-SXM4-80GB", "volumes": [{"name": "datasets"}]}
    lab.client.put(f"{lab.path}/defaults", defaults).expect(200)
    page.goto(f"{hub.url}/hub/{lab.path}/launch")
    expect(page.get_by_role("status")).to_contain_text("It goes on NVIDIA A100")
    expect(choice(page, "A100")).to_be_checked()
    choice(page, "RTX 3090").check()
    unfold(page, "Data volumes").get_by_role("checkbox", name="datasets").uncheck()

    link(page, "Run as a job").click()
    field(page, "Command").fill("true")
    with page.expect_request("**/jobs?*") as sent:
        button(page, "Submit").click()
    body = sent.value.post_data_json
    assert (body["gpu_model"], body.get("volumes")) == ("NVIDIA GeForce RTX 3090", [])
    page.wait_for_url("**?tab=jobs")


def test_the_back_button_brings_back_what_was_chosen(hub, page, lab):
    page.goto(f"{hub.url}/hub/{lab.path}/launch")
    field(page, "Notebook name").fill("work")
    choice(page, "RTX 3090").check()
    link(page, "My limits").click()
    page.wait_for_url("**/lab-limits")
    page.go_back()
    expect(field(page, "Notebook name")).to_have_value("work")
    expect(choice(page, "RTX 3090")).to_be_checked()
    link(page, "My limits").click()
    page.goto(f"{hub.url}/hub/{lab.path}/launch")
    expect(page.get_by_role("status")).to_contain_text("It fits")
    expect(field(page, "Notebook name")).to_have_value("")
