"""Presses that would do more than they say."""

from playwright.sync_api import expect

from tests.rig.browser import button, field, link, unfold


def test_a_new_notebook_takes_over_none_that_exists(hub, page, ana, lab):
    other = ana.create_lab()
    for name in ("-", "work"):
        other.run(name, cpu=2)
        other.stop(name)
    page.goto(f"{hub.url}/hub/{lab.path}/launch")
    name = field(page, "Notebook name")
    expect(name).to_have_value(lab.name)

    for reads_alike in ("default", "-"):
        name.fill(reads_alike)
        button(page, "Start").click()
        expect(page.locator("#labs-verdict .alert-danger")).to_be_visible()
        expect(page.locator("[data-field-error]")).to_contain_text("the notebook without a name")
    name.fill("work")
    expect(page.locator("[data-field-error]")).to_have_text(
        f"You already have this one, in lab {other.name}. "
        "For a new one, choose a name such as work-2."
    )
    link(page, "Open that notebook's settings").click()
    expect(field(page, "CPU")).to_have_value("2")
    assert ana.get(f"{lab.path}/notebooks").body["items"] == []
    # Without the form's parameter, the route starts it again as before.
    other.launch("work", cpu=1).expect(202)


def test_a_new_volumes_row_needs_a_free_name_and_can_be_removed(hub, page, lab):
    lab.create_volume("datasets").expect(201)
    page.goto(f"{hub.url}/hub/{lab.path}/launch")
    expect(unfold(page, "Data volumes").get_by_role("checkbox", name="datasets")).to_be_visible()
    button(page, "Add a new data volume").click()
    button(page, "Start").click()
    name = field(page, "Name of the new volume")
    expect(name).to_have_accessible_description("Give it a name, or remove the row.")
    name.fill("datasets")
    expect(page.locator("[data-field-error]")).to_contain_text("a volume of this name already")
    button(page, "Remove this row").click()
    expect(page.get_by_role("status")).to_contain_text("It fits")


def test_what_needs_a_volume_is_told_before_it_is_deleted(hub, page, ana, lab):
    lab.create_volume("datasets").expect(201)
    mounts = [{"name": "datasets"}]
    lab.run("work", volumes=mounts)
    lab.stop("work")
    lab.submit("later", "pass", volumes=mounts, not_before="2099-01-01T00:00Z").expect(202)
    page.goto(f"{hub.url}/hub/{lab.path}?tab=volumes")
    button(page, "More for datasets").click()
    button(page, "Delete datasets").click()
    dialog = page.get_by_role("dialog")
    field(dialog, "Type its name to confirm").fill("datasets")
    button(dialog, "Move to the trash").click()
    expect(dialog).to_contain_text(f"1 waiting job needs it: later ({ana.name}).")
    expect(dialog).to_contain_text(f"would not start until edited: work ({ana.name}).")
    ana.get(f"{lab.path}/volumes/datasets").expect(200)
    button(dialog, "Go ahead").click()
    expect(page.locator("[data-volume=datasets]")).to_have_count(0)


def test_adding_a_member_again_is_told_and_so_is_a_link_that_changes_nothing(
    hub, visit, page, ana, ben, lab
):
    lab.share(ben, "viewer")
    page.goto(f"{hub.url}/hub/{lab.path}?tab=members")
    button(page, "Add a member").click()
    field(page, "Name").fill(ben.name)
    button(page, "Add").click()
    expect(page.get_by_role("dialog")).to_contain_text("is in this lab already, as viewer.")

    invitation = ana.post(f"{lab.path}/invitations", {"role": "launcher"}).expect(201)
    his = visit(hub, ben.name)
    his.goto(hub.url + invitation.body["url"])
    button(his, "Join").click()
    expect(his.locator("#labs-notice")).to_contain_text("Ask an owner for the role launcher.")
    assert lab.roles()[ben.name] == "viewer"


def test_a_jobs_command_is_for_its_user_and_admins(hub, page, ana, ben, team_lab):
    his = team_lab.as_(ben)
    his.submit("later", "token = 's3cret'", not_before="2099-01-01T00:00Z").expect(202)
    for path in (f"{team_lab.path}/jobs", f"{team_lab.path}/jobs/later"):
        readers = [each for each in (ana, ben, hub.admin) if "s3cret" in each.get(path).text]
        assert readers == [ben, hub.admin]
    page.goto(f"{hub.url}/hub/{team_lab.path}/jobs/later")
    expect(page.get_by_role("heading", level=1)).to_have_text("later")
    assert "s3cret" not in page.content()


def test_a_page_that_is_out_of_date_does_nothing_to_what_has_the_name_now(hub, page, ana, ben, lab):
    def open_and_freeze(tab):
        page.goto(f"{hub.url}/hub/{lab.path}?tab={tab}")

    page.route(lambda url: "part=live" in url, lambda route: route.fulfill(status=304))
    notice, dialog = page.locator("#labs-notice"), page.get_by_role("dialog")
    lab.run("work")
    open_and_freeze("notebooks")
    lab.stop("work")
    lab.run("work")
    button(page, "Stop work").click()
    expect(notice).to_contain_text("stopped and started again since this page was drawn")
    assert lab.notebook("work")["state"] == "running"

    lab.create_volume("data").expect(201)
    open_and_freeze("volumes")
    lab.delete_volume("data").expect(204)
    lab.create_volume("data").expect(201)
    button(page, "More for data").click()
    button(page, "Delete data").click()
    field(dialog, "Type its name to confirm").fill("data")
    button(dialog, "Move to the trash").click()
    expect(dialog).to_contain_text("another has that name now. Nothing was done.")

    lab.share(ben)
    open_and_freeze("members")
    lab.unshare(ben).expect(204)
    button(page, f"editor {ben.name}").click()
    button(dialog, "Save").click()
    expect(dialog).to_contain_text("was removed or given another role")
    assert ben.name not in lab.roles()


def test_what_waits_is_told_of_before_a_cancellation_or_a_shrink_ends_it(hub, page, ana, lab):
    lab.submit("first", "pass", cpu=4, not_before="2099-01-01T00:00Z").expect(202)
    lab.submit("second", "pass", after="first").expect(202)
    page.goto(f"{hub.url}/hub/{lab.path}?tab=jobs")
    button(page, f"Resize {lab.name}").click()
    dialog = page.get_by_role("dialog")
    field(dialog, "Size").select_option("S")
    button(dialog, "Resize").click()
    expect(dialog).to_contain_text(f"could never start: first ({ana.name}).")
    button(dialog, "Cancel").click()

    button(page, "Cancel first").click()
    expect(page.locator("#labs-notice")).to_contain_text(f"would fail: second ({ana.name}).")
    assert lab.job("first")["state"] == "waiting"
    button(page, "Go ahead").click()
    lab.until_job("first", "cancelled")
