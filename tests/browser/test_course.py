from playwright.sync_api import expect

from tests.rig.browser import button, field, link
from tests.rig.people import unique
from tests.rig.waiting import eventually


def test_a_teacher_sets_up_a_course_and_a_student_joins_by_link(hub, browser, page, lab, tmp_path):
    lab.create_volume("dataset").expect(201)
    page.goto(f"{hub.url}/hub/{lab.path}/launch?profile=cuda&cpu=2&volume=dataset::ro")
    button(page, "Save as the lab's defaults").click()
    expect(page.locator("#labs-live")).to_contain_text("Environment: cuda")
    button(page, "Change Limit for each member").click()
    field(page, "Running notebooks and jobs").fill("1")
    button(page, "Save").click()
    expect(page.locator("#labs-live")).to_contain_text("1 notebook or job")

    link(page, "Members").click()
    (tmp_path / "class.csv").write_text("Login\tRole\nNúñez\tViewer\n", "utf-16")
    button(page, "Import a roster").click()
    field(page, "Or upload a CSV file").set_input_files(tmp_path / "class.csv")
    expect(page.get_by_role("dialog")).to_contain_text("Give núñez the role viewer")
    assert len(lab.roles()) == 1
    button(page, "Apply").click()
    expect(page.locator("[data-member=núñez]")).to_be_visible()

    button(page, "Invite by link").click()
    button(page, "Make the link").click()
    page.context.grant_permissions(["clipboard-read"])
    button(page, "Copy the link").click()
    expect(field(page, "Invitation link")).to_be_in_viewport()
    address = page.evaluate("navigator.clipboard.readText()")
    with browser.new_context() as context:
        student = context.new_page()
        student.goto(address)
        student.get_by_label("Username").fill(unique("student"))
        student.get_by_label("Password").fill(hub.report["password"])
        student.get_by_role("button", name="Sign in").click()
        button(student, "Join").click()
        link(student, "New notebook").click()
        expect(student.locator("#labs-verdict")).to_contain_text("It takes 2 CPUs")
        expect(student.get_by_role("radio", name="Cuda")).to_be_checked()
        expect(student.get_by_label("dataset")).to_be_checked()
    assert address.partition("#")[2] not in hub.hub_log


def test_an_admin_empties_a_node_and_clears_out_a_volume(hub, visit, lab):
    page = visit(hub, "admin")
    page.goto(f"{hub.url}/hub/admin/labs?tab=nodes&search=a100-3")
    button(page, "More for a100-3").click()
    button(page, "Maintenance a100-3").click()
    field(page, "Deadline").fill("2099-01-01T10:00")
    button(page, "Save").click()
    expect(page.get_by_role("region", name="a100-3")).to_contain_text("maintenance empty")
    button(page, "More for a100-3").click()
    button(page, "Maintenance a100-3").click()
    expect(field(page, "Deadline")).to_have_value("2099-01-01T10:00")
    button(page, "Cancel").click()
    button(page, "More for a100-3").click()
    button(page, "Back into service a100-3").click()
    expect(page.get_by_role("region", name="a100-3")).not_to_contain_text("empty")

    lab.create_volume("old").expect(201)
    hub.kubectl("annotate", "pvc", "-n", lab.namespace, "old", "labspawner.io/last-used=2020-01-01")
    eventually(lambda: lab.name in hub.admin.get("lab-admin/abandoned").text)
    link(page, "Abandoned").click()
    page.get_by_label(lab.name).check()
    button(page, "Delete those ticked").click()
    field(page, "Type how many you ticked to confirm").fill("1")
    button(page, "Move to the trash").click()
    expect(page.get_by_label(lab.name)).to_have_count(0)
    assert lab.volumes() == []
