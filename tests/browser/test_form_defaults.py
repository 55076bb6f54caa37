"""The launch form in a lab that has defaults."""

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
