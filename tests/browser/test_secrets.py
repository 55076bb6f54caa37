from playwright.sync_api import expect

from tests.rig.browser import button, field, unfold


def test_a_secret_is_set_ticked_in_the_form_and_deleted(page, hub, lab):
    page.goto(f"{hub.url}/hub/{lab.path}?tab=secrets")
    dialog = page.get_by_role("dialog")
    button(page, "New secret").click()
    field(dialog, "Name").fill("hf token")
    field(dialog, "Value").fill("s3cret")
    button(dialog, "Save").click()
    expect(dialog).to_contain_text("no digit first")
    field(dialog, "Name").fill("HF_TOKEN")
    button(dialog, "Save").click()
    expect(page.locator("[data-secret-name=HF_TOKEN]")).to_contain_text("only you")
    expect(page.locator("#new-secret-value")).to_have_value("")

    page.goto(f"{hub.url}/hub/{lab.path}/launch?name=work&env=FROM_A_LINK%3D1")
    fold = unfold(page, "Variables and secrets")
    expect(field(fold, "Variables")).to_have_value("")
    field(fold, "Variables").fill("NB_UID=0")
    expect(fold).to_contain_text("NB_UID is the hub's or the cluster's to set")
    field(fold, "Variables").fill('# From a file\nexport A = "1 2"\n\nB=x=y')
    fold.get_by_label("HF_TOKEN").check()
    expect(fold.locator("summary")).to_contain_text("A, B, HF_TOKEN")
    button(page, "Start").click()
    options = lab.until_notebook("work", "running")["options"]
    assert (options["env"], options["secrets"]) == ({"A": "1 2", "B": "x=y"}, ["HF_TOKEN"])

    lab.stop("work")
    odd = {"A": ' "two\nlines" '}
    lab.client.patch(lab.notebook_path("work"), options | {"env": odd}).expect(200)
    page.goto(f"{hub.url}/hub/{lab.path}/edit/work")
    field(page, "CPU").fill("2")
    button(page, "Save").click()
    page.wait_for_url(f"**/{lab.path}")
    options = lab.notebook("work")["options"]
    assert (options["cpu"], options["env"], options["secrets"]) == ("2", odd, ["HF_TOKEN"])

    page.goto(f"{hub.url}/hub/{lab.path}?tab=secrets")
    button(page, "Delete HF_TOKEN").click()
    button(dialog, "Delete for good").click()
    expect(dialog).to_contain_text("would not start without it: work")
    button(dialog, "Go ahead").click()
    expect(page.get_by_text("No secrets yet")).to_be_visible()
