from playwright.sync_api import expect

from tests.rig.browser import button, field, link
from tests.rig.waiting import eventually


def test_wait_ask_the_holder_and_be_handed_the_gpu(hub, visit, page, ana, ben, team_lab):
    team_lab.as_(ben).run("train", gpus=1)
    page.goto(f"{hub.url}/hub/{team_lab.path}/launch?gpus=1&name=work")
    button(page, f"Tell {ben.name} that you are waiting").click()
    expect(page.locator("#labs-asked")).to_contain_text(f"Asked: {ben.name}")
    button(page, "Wait for it").click()
    expect(page.locator("[data-standing]")).to_contain_text("Place 1")
    button(page, "More for work").click()
    button(page, "Set hours work").click()
    field(page, "From").fill("00:00")
    field(page, "To").fill("00:00")
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("must not start and end at the same time")
    field(page, "To").fill("23:59")
    button(page, "Save").click()
    eventually(
        lambda: "23:59" in page.locator("[data-dialog=set-hours]").get_attribute("data-values")
    )
    button(page, "More for work").click()
    button(page, "Set hours work").click()
    expect(field(page, "To")).to_have_value("23:59")
    field(page, "From").fill("")
    field(page, "To").fill("")
    button(page, "Save").click()

    his = visit(hub, ben.name)
    his.goto(f"{hub.url}/hub/home")
    expect(his.locator("#labs-notices")).to_contain_text(
        f"{ana.name} is waiting for what train holds"
    )
    button(his, "Stop it now").click()
    expect(page.locator("[data-notebook=work] [data-state]")).to_have_text("running")
    page.reload()
    expect(page.locator("#labs-notices")).to_contain_text("Your turn has come")


def test_a_notebook_hands_its_gpu_to_a_job_whose_log_and_usage_are_shown(hub, page, lab):
    lab.run("work", gpus=1)
    page.goto(f"{hub.url}/hub/{lab.path}")
    button(page, "More for work").click()
    link(page, "Run as a job").click()
    field(page, "Command").fill("echo '<b>'$LAB_VRAM_MIB")
    field(page, "Job name").fill("train")
    button(page, "Submit and stop the notebook").click()
    link(page, "train").click()
    expect(page.locator("[data-state]")).to_have_text("succeeded")
    expect(page.locator(".labs-log")).to_have_text("<b>12288")

    page.goto(f"{hub.url}/hub/{lab.path}/launch")
    link(page, "Run as a job").click()
    field(page, "Command").fill("exit 4")
    button(page, "Submit").click()
    expect(page.locator("[data-job]").first).to_contain_text("Exit code 4")

    link(page, "Usage").click()
    expect(page.locator("[data-chart]")).to_have_count(4)
    with page.expect_download() as download:
        link(page, "Download as CSV").click()
    assert lab.client.name in download.value.path().read_text()
