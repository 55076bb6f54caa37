"""Spare jobs, guarantees and bookings, on one A100 that is guaranteed and two L4s."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.browser.looks import expect_sound
from tests.rig.browser import button, expect_chips, field, link
from tests.rig.sandbox import Sandbox

CLUSTER = """
nodes:
  - {name: small, cpu: 16, memory: 64Gi, gpus: {count: 2, model: L4, vram: 24Gi}}
  - {name: large, cpu: 16, memory: 64Gi, gpus: {model: A100, vram: 80Gi}}
"""
CONFIG = """
c.Labs.booking_hours, c.Labs.spare_grace_seconds = 100, 5
c.Labs.tenants = {
    "default": {},
    "physics": {"groups": ["physics"], "guarantee": {"A100": 1}, "spare_jobs": False},
}
"""
HOLDS_ON = "trap '' USR1 TERM; sleep 600"
PHONE = {"width": 360, "height": 740}
# Half an hour off UTC's hours.
ZONE = ZoneInfo("Asia/Kolkata")


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("promises"), cluster=CLUSTER, config=CONFIG) as sandbox:
        yield sandbox


def test_a_guaranteed_card_is_lent_to_a_spare_job_that_then_makes_room(hub, visit, page, lab):
    page.goto(f"{hub.url}/hub/{lab.path}/launch?gpus=1&gpu_model=A100&vram=8Gi")
    button(page, "Run a job on spare GPUs").click()
    expect(field(page, "Spare job")).to_be_checked()
    expect(field(page, "Card model")).to_have_value("A100")
    field(page, "Spare job").uncheck()
    field(page, "Command").fill(HOLDS_ON)
    field(page, "Job name").fill("lent")
    expect(page.locator("#labs-verdict")).to_contain_text("It will wait")
    button(page, "Run on spare GPUs").click()
    row = page.locator("[data-job=lent]")
    expect(row.locator("[data-state]")).to_have_text("running")
    expect(row).to_contain_text("spare")
    expect_chips(page, vram="0 / 12288 MiB")
    expect(page.locator("[data-resource=vram]")).to_contain_text("+ 8 GiB in spare jobs")

    owner = hub.user(groups=["physics"])
    theirs = owner.create_lab(
        resources={"cpu": 4, "memory": "16Gi", "vram": "80Gi", "disk": "9Gi"}, tenant="physics"
    )
    other = visit(hub, owner.name)
    link(other, "My limits").click()
    expect(other.get_by_role("row", name="A100 guaranteed to its labs")).to_contain_text("1")
    other.goto(f"{hub.url}/hub/{theirs.path}/submit")
    field(other, "Command").fill("sleep 600")
    expect(field(other, "Spare job")).to_have_count(0)
    theirs.submit("own", command=["sleep", "600"], gpus=1, vram="80Gi").expect(202)
    other.goto(f"{hub.url}/hub/{theirs.path}?tab=jobs")
    expect(other.locator("[data-job=own]")).to_contain_text("Making room, about a minute")

    expect(row).to_contain_text("Until something is idle")
    expect(row).not_to_contain_text("Place")
    expect_sound(page)
    button(row, "More for lent").click()
    button(row, "Make it an ordinary job lent").click()
    expect(row).to_contain_text("Place 1")
    link(row, "lent").click()
    expect(page.locator("[data-key^=run] [data-state]")).to_have_text("stopped")
    button(page, "Run on spare GPUs lent").click()
    expect(page.locator("[data-standing]")).to_contain_text("holds no place in line")

    other = visit(hub, "admin")
    other.goto(f"{hub.url}/hub/admin/labs")
    expect(other.locator("[data-tenant=physics] .labs-guarantee")).to_have_text(
        "Guaranteed: 1 × A100 In force: 1 In use: 1"  # noqa: RUF001
    )
    for each in (lab, theirs):
        hub.admin.post(f"{each.path}/stop").expect(202)


def test_booking_on_the_timeline_being_refused_and_cancelling(hub, visit, ana, lab):
    tomorrow = datetime.now(ZONE).replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(1)

    def at(hour):
        return (tomorrow + timedelta(hours=hour)).astimezone(UTC).isoformat()

    def periods():
        found = ana.get(f"{lab.path}/bookings").body["items"]
        return [
            tuple(datetime.fromisoformat(each[key]).isoformat() for key in ("start", "end"))
            for each in found
        ]

    page = visit(hub, ana.name, timezone_id=ZONE.key, viewport=PHONE, color_scheme="dark")
    page.goto(f"{hub.url}/hub/{lab.path}")
    link(page, "Bookings").click()
    page.wait_for_load_state()
    dialog, rows = page.get_by_role("dialog"), page.locator("[data-booking]")
    hours = {
        each: page.locator(f"[data-timeline=L4] [data-start='{at(each)}']") for each in (9, 11)
    }
    expect(page.locator(f"[data-timeline=A100] [data-start='{at(9)}']")).to_have_text("0")
    hours[11].click()
    hours[9].click()
    expect(field(dialog, "Beginning")).to_have_value(f"{tomorrow.date()}T09:00")
    field(dialog, "GPUs").fill("2")
    button(dialog, "Book").click()
    expect(page.get_by_text("Card-hours left: 94 of 100")).to_be_visible()
    expect(hours[9]).to_have_text("0")
    expect_sound(page)

    expect(hours[9]).to_be_focused()
    for key in ("Enter", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    button(dialog, "Book").click()
    expect(dialog).to_contain_text("0 of the 2 L4 cards can be promised")
    dialog.get_by_role("button", name="Book from").click()
    expect(rows).to_have_count(2)
    assert periods() == [(at(9), at(12)), (at(12), at(14))]
    with page.expect_download() as download:
        link(page, "Download the calendar").click()
    assert download.value.path().read_text().count("BEGIN:VEVENT") == 2

    rows.first.get_by_role("button", name="Cancel").click()
    button(dialog, "Cancel the booking").click()
    expect(hours[9]).to_have_text("2")

    button(page, "Book the earliest L4").click()
    field(dialog, "Length in hours").fill("0.5")
    button(dialog, "Book").click()
    expect(dialog).to_contain_text("It begins now.")
    dialog.get_by_role("alert").get_by_role("button").click()
    expect(rows.first).to_contain_text("under way")
    ana.until_notice("It has begun")
    assert ana.notices()[0]["url"].endswith(f"{lab.path}?tab=bookings")

    page = visit(hub, "admin")
    page.goto(f"{hub.url}/hub/admin/labs?tab=bookings")
    expect(page.locator("[data-booking]", has_text=lab.name)).to_have_count(2)
    expect_sound(page)
    ana.delete(f"{lab.path}?confirm={lab.name}").expect(202)
