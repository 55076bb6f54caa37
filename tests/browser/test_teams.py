"""The lab page and the admin's pages, used as people would."""

import re
import tarfile

from playwright.sync_api import expect

from tests.rig.browser import button, expect_chips, field, link, unfold
from tests.rig.browsing import signed_in
from tests.rig.waiting import eventually


def choose(page, of, action):
    button(page, f"More for {of}").click()
    page.locator(".dropdown-menu.show").get_by_text(action, exact=True).click()


def test_an_owner_shares_a_lab_and_sees_a_members_launch_as_it_happens(hub, page, ana, ben, lab):
    link(page, lab.name).click()
    link(page, "Members").click()
    button(page, "Add a member").press("Enter")
    expect(field(page, "Name")).to_be_focused()
    page.keyboard.type(f"{ben.name}\n")
    expect(button(page, f"editor {ben.name}")).to_be_visible()

    lab.as_(ben).run("train", gpus=1, vram="8Gi")
    expect(page.locator(".labs-gauge[data-resource=vram]")).to_contain_text(
        f"{ben.name}'s notebook train 8 GiB"
    )
    lab.launch("work", gpus=1).expect(409)
    link(page, "Notebooks").click()
    expect(page.locator("[data-refusal]")).to_contain_text("4 GiB of its 12 GiB")
    for address in ("labs", lab.path):
        his = signed_in(hub, ben.name).get(f"{hub.url}/hub/{address}").text
        assert ("train" in his, "4 GiB of its" in his) == (True, False)
    link(page, "Members").click()

    button(page, f"editor {ben.name}").click()
    field(page, "Role").select_option("viewer")
    button(page, "Save").click()
    expect_chips(page, vram="0 / 12288 MiB")
    link(page, "Activity").click()
    expect(page.get_by_text(f"{ana.name} gave {ben.name} the role viewer.")).to_be_visible()


def test_volumes_are_made_mounted_edited_and_deleted_from_the_pages(hub, page, ana, lab):
    page.goto(f"{hub.url}/hub/{lab.path}?tab=volumes")
    button(page, "New data volume").click()
    field(page, "Name").fill("datasets")
    button(page, "Create volume").click()
    button(page, "Grow datasets").click()
    field(page, "New size").fill("60Gi")
    button(page, "Grow").click()
    expect(page.get_by_role("dialog")).to_contain_text("40 GiB of its 50 GiB of disk free")
    button(page, "Cancel").click()

    link(page, "New notebook").click()
    unfold(page, "Data volumes")
    page.get_by_role("checkbox", name="datasets").check()
    button(page, "Add a new data volume").click()
    field(page, "Name of the new volume").fill("scratch")
    field(page, "Notebook name").fill("work")
    expect(page.get_by_role("status")).to_contain_text("20 GiB of disk")
    button(page, "Start").click()
    page.wait_for_url(re.compile(f"/user/{ana.name}/work"))
    lab.stop("work")

    page.goto(f"{hub.url}/hub/{lab.path}")
    choose(page, "work", "Edit")
    unfold(page, "Data volumes")
    page.get_by_role("checkbox", name="scratch").uncheck()
    field(page, "CPU").fill("3")
    button(page, "Save").click()
    button(page, "Start work").click()
    expect_chips(page, cpu="3 / 4")
    assert [each["name"] for each in lab.notebook("work")["options"]["volumes"]] == ["datasets"]

    button(page, "Stop work").click()
    expect(button(page, "Start work")).to_be_visible()
    choose(page, "work", "Delete")
    field(page, "Its workspace").select_option("keep")
    button(page, "Delete").click()
    expect(page.get_by_text("No notebooks yet")).to_be_visible()
    link(page, "Volumes").click()
    choose(page, "scratch", "Delete")
    field(page, "Type its name to confirm").fill("scratch")
    button(page, "Move to the trash").click()
    expect_chips(page, disk="20 / 50 GiB")
    link(page, "Reattach work-workspace").click()
    expect(page.get_by_role("status")).to_contain_text("It reuses work-workspace")


def test_a_link_prefills_the_form_through_a_sign_in_and_starts_nothing(hub, page, ana, lab):
    lab.create_volume("course").expect(201)
    page.goto(
        f"{hub.url}/hub/spawn#lab={lab.name}&profile=cuda&gpus=1&vram=2Gi&volume=course:/data:ro"
    )
    expect(page.get_by_role("status")).to_contain_text("2 GiB of VRAM")
    address = link(page, "A link to these settings").get_attribute("href")
    page.context.clear_cookies()
    page.goto(hub.url + address)
    page.get_by_label("Username").fill(ana.name)
    page.get_by_label("Password").fill(hub.report["password"])
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("2 GiB of VRAM")
    expect(page.get_by_role("radio", name="Cuda")).to_be_checked()
    expect(field(page, "Mount path")).to_have_value("/data")
    expect(page.get_by_role("checkbox", name="read-only")).to_be_checked()
    assert lab.notebooks() == []


def test_someone_who_leaves_downloads_their_files_from_the_labs_page(hub, visit, ben, lab):
    his = lab.share(ben)
    his.run("work")
    (lab.folder_of(his.workspace()["name"]) / "thesis.txt").write_text("mine")
    page = visit(hub, ben.name)
    choose(page, lab.name, "Leave")
    button(page, "Leave").click()
    with page.expect_download() as download:
        link(page, "Download work-workspace").click()
    with tarfile.open(download.value.path()) as archive:
        assert archive.extractfile("work-workspace/thesis.txt").read() == b"mine"


def test_the_admin_goes_from_the_stock_page_to_the_panel(hub, visit, ana, lab):
    lab.run("train", gpus=1)
    lab.launch("more", gpus=1).expect(409)
    page = visit(hub, "admin")
    link(page, "Admin").click()
    expect(page.locator(".labs-free")).to_have_text(
        ["RTX 3090: 10 of 11 free", "A100: 5 of 5 free"]
    )
    link(page, "Open the full panel").click()
    link(page, "Nodes and cards").click()
    node = page.get_by_role("region", name=lab.pod()["spec"]["nodeName"])
    expect(node).to_contain_text(f"{ana.name}'s notebook train, in {lab.name} 12 GiB")
    link(page, "Refusals").click()
    expect(page.locator("[data-cause]", has_text="The lab was full")).to_be_visible()

    link(page, "Tenants and labs").click()
    page.get_by_role("searchbox").fill(ana.name)
    page.keyboard.press("Enter")
    expect(page.locator("[data-lab]")).to_have_count(1)
    button(page, f"Resize {lab.name}").click()
    field(page, "Size").select_option("L")
    button(page, "Resize").click()
    expect_chips(page.locator("[data-lab]"), cpu="1 / 8")
    choose(page, lab.name, "Suspend")
    button(page, "Suspend").click()
    expect_chips(page.locator("[data-lab]"), cpu="0 / 8")


def test_the_stock_admin_buttons_act_with_the_rights_of_the_servers_owner(hub, visit, ben, lab):
    his = lab.share(ben)
    his.run("-", gpus=1)
    page = visit(hub, "admin")
    admin_page = f"{hub.url}/hub/admin#/?name_filter={ben.name}"
    page.goto(admin_page)
    row = page.locator("tr.user-row", has_text=ben.name)
    button(row, "Stop Server").click()
    his.until_notebook("-", "stopped")
    button(row, "Start Server").click()
    his.until_notebook("-", "running")
    assert lab.used["vram"] == 12288
    his.stop("-")

    page.reload()
    row.get_by_text("Spawn Page").click()
    field(page, "CPU").fill("2")
    button(page, "Start").click()
    his.until_notebook("-", "running")
    assert lab.used["cpu"] == 2

    lab.unshare(ben).expect(204)
    eventually(lambda: lab.states() == {(ben.name, "-"): "stopped"})
    page.goto(admin_page)
    with page.expect_response(re.compile("/server")) as refused:
        button(row, "Start Server").click()
    assert refused.value.status == 403
