"""The files page and the trash."""

from playwright.sync_api import expect

from tests.rig.browser import button, field, link

MIB = 2**20


def upload(page, **files):
    with page.expect_file_chooser() as chooser:
        button(page, "Upload files").click()
    chooser.value.set_files(
        [{"name": name, "mimeType": "text/html", "buffer": files[name]} for name in files]
    )


def test_files_are_browsed_uploaded_through_a_strict_proxy_and_downloaded(hub, page, lab):
    lab.create_volume("datasets").expect(201)
    lab.upload("datasets", "%3Cb%3Eraw%20%231/old", b"old").expect(201)
    page.goto(f"{hub.url}/hub/{lab.path}?tab=volumes")
    link(page, "Files datasets").click()
    link(page, "<b>raw #1").click()
    expect(page.locator("[data-entry=old]")).to_contain_text("3 bytes")

    def limit_bodies(route):
        is_too_large = len(route.request.post_data_buffer or b"") > MIB
        return route.fulfill(status=413, body="<html>") if is_too_large else route.continue_()

    page.route("**/files/**/large?*", limit_bodies)
    large = bytes(range(256)) * 6000
    upload(page, large=large, old=b"newer")
    panel = page.get_by_role("region", name="Uploads")
    expect(panel).to_contain_text("Uploaded 1 of 2.")
    expect(panel).to_contain_text("is there already. It was not overwritten.")
    expect(page.locator("[data-entry=large]")).to_contain_text("1.5 MiB")
    expect(page.locator("[data-entry=old]")).to_contain_text("3 bytes")
    button(panel, "Replace it").click()
    expect(page.locator("[data-entry=old]")).to_contain_text("5 bytes")
    expect(page.locator("[data-fullness]")).to_contain_text("1.5 MiB used, 5 GiB free")
    with page.expect_download() as download:
        link(page, "Download large").click()
    assert download.value.path().read_bytes() == large


def test_a_deletion_says_what_it_pushes_out_and_is_undone_from_the_trash(hub, page, lab):
    lab.create_volume("older", "30Gi").expect(201)
    lab.delete_volume("older").expect(204)
    lab.create_volume("datasets", "30Gi").expect(201)
    page.goto(f"{hub.url}/hub/{lab.path}?tab=volumes")
    button(page, "More for datasets").click()
    button(page, "Delete datasets").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("can be restored from the trash for 7 days")
    field(dialog, "Type its name to confirm").fill("datasets")
    button(dialog, "Move to the trash").click()
    expect(dialog).to_contain_text("deletes 1 older item in it for good: older.")
    button(dialog, "Go ahead").click()
    expect(page.locator("[data-volume=datasets]")).to_have_count(0)

    lab.create_volume("datasets", "1Gi").expect(201)
    link(page, "Trash (1)").click()
    button(page, "Restore datasets").click()
    button(page, "Restore it as datasets-2").click()
    expect(page.locator("#labs-notice")).to_contain_text(f"datasets-2 is back in lab {lab.name}.")
    expect(page.get_by_text("The trash is empty")).to_be_visible()
