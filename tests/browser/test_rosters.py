"""Importing a roster on the Members tab."""

from playwright.sync_api import expect

from tests.rig.browser import button, field


def open_the_dialog(hub, page, lab):
    page.goto(f"{hub.url}/hub/{lab.path}?tab=members")
    button(page, "Import a roster").click()
    expect(field(page, "Paste it")).to_be_visible()
    return page.get_by_role("dialog")


def test_an_unclear_column_is_asked_for_and_a_removal_is_confirmed(hub, page, ana, ben, lab):
    lab.share(ben)
    dialog = open_the_dialog(hub, page, lab)
    field(page, "Paste it").fill("Name,Student ID\nMaya,500123\n<b>Omar,500124")
    dialog.get_by_role("checkbox", name="Remove those who are not listed").check()
    button(dialog, "Apply").click()
    button(dialog, "Use column “Name” (Maya, <b>Omar)").click()
    expect(dialog).to_contain_text("Give maya the role launcher")
    field(page, "Read the user names from").select_option("Student ID")
    expect(dialog).to_contain_text("Give 500123 the role launcher")
    expect(dialog).to_contain_text("2 names match no user")
    expect(dialog).to_contain_text(f"Remove {ben.name}")

    button(dialog, "Apply").click()
    sure = dialog.get_by_role("checkbox", name="Yes, remove or demote")
    expect(sure).to_have_accessible_description("Tick this to go on.")
    assert ben.name in lab.roles()

    late = hub.user()
    lab.share(late)
    sure.check()
    button(dialog, "Apply").click()
    expect(dialog).to_contain_text("The changes are no longer those that were shown.")
    button(dialog, "Show the changes").click()
    expect(dialog).to_contain_text(f"Remove {late.name}")
    sure.check()
    button(dialog, "Apply").click()
    expect(page.locator("[data-member='500124']")).to_be_visible()
    assert lab.roles().keys() == {ana.name, "500123", "500124"}


def test_what_is_typed_after_a_preview_is_shown_before_it_is_applied(hub, page, lab, tmp_path):
    dialog = open_the_dialog(hub, page, lab)
    field(page, "Paste it").fill("maya")
    button(dialog, "Show the changes").click()
    expect(dialog).to_contain_text("Give maya")
    field(page, "Paste it").fill("omar")
    button(dialog, "Apply").click()
    expect(dialog).to_contain_text("Give omar")
    assert len(lab.roles()) == 1

    (tmp_path / "class.csv").write_text("carla")
    field(page, "Or upload a CSV file").set_input_files(tmp_path / "class.csv")
    expect(dialog).to_contain_text("Give either pasted text or a file.")
