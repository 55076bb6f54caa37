"""Spare jobs, bookings and guarantees on whole cards."""

import pytest

from tests.rig.people import unique
from tests.rig.waiting import eventually, in_seconds

A100 = {"gpus": 1, "gpu_model": "A100"}
L4 = {"gpus": 1, "gpu_model": "L4"}
IGNORES_ITS_SIGNAL = """
import os, signal, time
signal.signal(signal.SIGUSR1, lambda *_: print("checkpoint"))
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print("run", os.environ["LAB_JOB_REQUEUES"])
time.sleep(3600)
"""
GUARANTEE = """
c.Labs.tenants = {
    "paying": {"groups": ["paying"], "guarantee": {"A100": 1, "H100": 1}},
    "others": {"groups": ["others"]},
}
"""


@pytest.fixture
def without_gpus(ana):
    return ana.create_lab(size="CPU")


def book(lab, **body):
    return lab.client.post(f"{lab.path}/bookings", body)


def test_a_spare_job_runs_beyond_the_budget_and_gives_way_to_a_notebook(hub, without_gpus, his):
    lab = without_gpus
    asked = {"grace_seconds": 600, **A100}
    refusal = lab.submit("scan", IGNORES_ITS_SIGNAL, **asked).refused(409, "lab_too_small")
    assert refusal.fix("spare")["label"] == "Run on spare GPUs"
    lab.submit("scan", IGNORES_ITS_SIGNAL, spare=True, **asked).expect(202)
    lab.until_logged("scan", "run 0")
    assert (lab.used["vram"], lab.read()["spare"]["vram"]) == (0, 81920)
    assert lab.pod()["spec"]["terminationGracePeriodSeconds"] == 3 + 10

    his.launch("work", **A100).expect(202)
    his.until_told("work", "Making room, about a minute")
    his.until_notebook("work", "running")
    lab.until_job("scan", "waiting")
    assert "checkpoint" in lab.log("scan")
    assert any("It gave way to other work" in line for line in lab.activity())

    his.stop("work")
    lab.until_logged("scan", "run 1")


def test_a_booked_card_is_kept_for_its_lab_until_that_cancels(ana, without_gpus, his):
    lab = without_gpus
    booking = book(lab, start=in_seconds(0), hours=1, **A100).expect(201).body
    assert "booked" in his.launch("work", **A100).refused(409, "cluster_full").message
    clash = book(his, start=in_seconds(0), hours=1, **A100).refused(409, "cluster_full")
    assert clash.fix("later")["options"]["start"] >= booking["end"]
    his.wait("work", **A100)
    assert f"UID:{booking['id']}" in ana.get(f"{lab.path}/booking-calendar").text

    lab.run("talk", **A100)
    assert (lab.used["vram"], lab.read()["booked"]["vram"]) == (0, 81920)
    ana.delete(f"{lab.path}/bookings/{booking['id']}").refused(409, "below_usage")
    lab.stop("talk")
    assert his.notebook("work")["state"] == "waiting"
    ana.delete(f"{lab.path}/bookings/{booking['id']}").expect(204)
    his.until_notebook("work", "running")


@pytest.mark.long
def test_work_on_a_booking_stops_as_that_ends(without_gpus):
    lab = without_gpus
    for model, cards in (("A100", 1), ("L4", 2)):
        book(lab, start=in_seconds(0), end=in_seconds(40), gpus=cards, gpu_model=model).expect(201)
    lab.run("talk", **A100)
    lab.submit("train", IGNORES_ITS_SIGNAL, **L4).expect(202)
    assert lab.until_job("train", "running")["must_end"]
    assert lab.until_notebook("talk", "stopped")["problem"]["code"] == "booking_ended"
    lab.until_logged("train", "checkpoint")
    assert "book cards and run it again" in lab.until_job("train", "failed")["problem"]["message"]


@pytest.mark.long
def test_guarantees_and_bookings_hold_after_a_restart_and_a_lost_node_is_told(hub, ana, lab):
    booking = book(lab, start=in_seconds(7200), hours=2, gpus=2, gpu_model="L4").expect(201).body
    with hub.configured(GUARANTEE):
        assert "H100" in hub.hub_log
        found = hub.doctor()
        assert [each["check"] for each in found if each["status"] == "failed"] == ["guarantees"]
        (prices,) = [each for each in found if each["check"] == "prices"]
        assert prices["message"].endswith("so reports charge nothing for them: L4.")
        assert ana.get(f"{lab.path}/bookings").body["items"] == [booking]

        other, payer = (hub.user(unique(group), [group]) for group in ("others", "paying"))
        theirs, paid = (each.create_lab(size="XXL", anyway=True) for each in (other, payer))
        assert "kept for another tenant" in theirs.launch("work", **A100).expect(409).message
        assert "booked from" in theirs.launch("work", **L4).expect(409).message
        theirs.submit("short", "pass", minutes=30, **L4).expect(202)
        theirs.until_job("short", "succeeded")
        theirs.submit("scan", IGNORES_ITS_SIGNAL, spare=True, **A100).expect(202)
        theirs.until_logged("scan", "run 0")
        paid.run("work", **A100)
        theirs.until_job("scan", "waiting")

        hub.kubectl("cordon", "small")
        try:
            ana.until_notice("2 of its cards are out of service")
        finally:
            hub.kubectl("uncordon", "small")
        eventually(lambda: ana.get(f"{lab.path}/bookings").body["items"] == [booking])
