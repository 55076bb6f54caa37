"""The parts of the chaos run that need no sandbox."""

import json
from collections import Counter
from copy import deepcopy
from datetime import UTC, datetime
from itertools import combinations

import pytest

from tests.chaos.checker import over_a_cap, stopped_for_no_reason
from tests.chaos.faults import KINDS, schedule
from tests.chaos.job_checker import wrongs_to_jobs
from tests.chaos.journal import Journal
from tests.chaos.observer import Change
from tests.chaos.promise_checker import wrongs_to_promises
from tests.chaos.spare_checker import wrongs_of_spare_work
from tests.chaos.trash_checker import gone_for_good, wrongs_to_the_trash
from tests.chaos.waitlist_checker import Entry, overlooked

LABS = {
    name: {"tenant": tenant, "resources": {"cpu": 4, "memory": "8Gi", "vram": "8Gi"}}
    for name, tenant in (("optics", "physics"), ("lasers", "physics"), ("cells", "biology"))
}
NODE = {"metadata": {"name": "gpu"}, "status": {"allocatable": {"cpu": "12", "memory": "48Gi"}}}
IN_OPTICS = {
    "metadata": {"namespace": "jupyterhub-lab-optics", "labels": {}, "annotations": {}},
    "spec": {
        "nodeName": "gpu",
        "containers": [{"resources": {"limits": {"cpu": "3", "memory": "1Gi"}}}],
    },
    "status": {"phase": "Running"},
}


def test_a_seed_fixes_bursts_of_faults_that_can_be_in_force_together():
    bursts = schedule(7, 2 * len(KINDS), at_once=3)
    assert bursts == schedule(7, 2 * len(KINDS), 3) != schedule(8, 2 * len(KINDS), 3)
    assert Counter(kind for burst in bursts for kind in burst) == dict.fromkeys(KINDS, 2)
    assert max(map(len, bursts)) == 3
    for burst in bursts:
        assert not any(KINDS[one] & KINDS[other] for one, other in combinations(burst, 2))


@pytest.mark.parametrize(
    ("waiting", "expected"),
    [
        pytest.param([("optics", 1)], ["optics"], id="it fits"),
        pytest.param([("optics", 2), ("optics", 1)], [], id="its lab's room is owed"),
        pytest.param([("optics", 2), ("lasers", 1)], ["lasers"], id="another lab is full"),
        pytest.param([("lasers", 4), ("optics", 1)], [], id="its tenant's room is owed"),
        pytest.param([("lasers", 4), ("cells", 1)], ["cells"], id="another tenant is full"),
    ],
)
def test_an_entry_is_overlooked_if_it_fits_and_none_ahead_is_owed_the_room(waiting, expected):
    entries = [Entry(lab, None, {"options": {"cpu": cpu}}) for lab, cpu in waiting]
    found = overlooked(entries, LABS, {"cpu": 6}, [NODE], [IN_OPTICS])
    assert [each.lab for each in found] == expected


def claim(name, *, is_trashed, is_gone=False):
    notes = {"labspawner.io/trashed": "{}"} if is_trashed else {}
    metadata = {
        "name": name,
        "uid": name,
        "namespace": "jupyterhub-lab-optics",
        "annotations": notes,
    }
    spec = {"resources": {"requests": {"storage": "6Gi"}}, "volumeName": name}
    return Change(0, 10, "claim", is_gone, {"metadata": metadata, "spec": spec})


def test_the_trash_takes_only_what_was_deleted_up_to_a_budget_and_nothing_goes_around_it():
    lab = {"metadata": {"name": "optics", "uid": "lab"}, "spec": {"resources": {"disk": "10Gi"}}}
    a, b, *more = (claim(name, is_trashed=True) for name in "abcde")
    pushed_out, skipped = (claim("a", is_trashed=each, is_gone=True) for each in (True, False))
    journal = Journal()

    def wrongs(*changes):
        return " ".join(wrongs_to_the_trash([Change(0, 0, "lab", False, lab), *changes], journal))

    assert "nobody asked" in wrongs(a)
    assert not gone_for_good([pushed_out], journal)["a"]
    for key in (*(("volume", "optics", name) for name in "abcde"), ("deletion", "optics")):
        journal.note(key, 9, 11)
    assert wrongs(a, b, pushed_out) == ""
    assert "which had room" in wrongs(a, pushed_out)
    assert "over its budget" in wrongs(a, b, *more)
    assert [gone_for_good([each], journal)["a"] for each in (pushed_out, skipped)] == [True, False]


def written(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def lab(time, name="optics", **bookings):
    """Each booking is its cards, its start and its end."""
    stored = [
        {
            "id": id,
            "gpus": len(cards),
            "cards": [["gpu", card] for card in cards],
            "start": written(start),
            "end": written(end),
            "is_used": True,
        }
        for id, (cards, start, end) in bookings.items()
    ]
    notes = {"labspawner.io/bookings": json.dumps(stored)}
    metadata = {"name": name, "uid": name, "annotations": notes}
    return Change(0, time, "lab", False, {"metadata": metadata, "spec": LABS[name]})


def pod(time, name, cards="", *, of="optics", cpu=1, spare=False, until=None, kind="job"):
    labels = {"labspawner.io/kind": kind, "labspawner.io/launch": name}
    labels |= {"labspawner.io/spare": "true"} if spare else {}
    notes = {"labspawner.io/user": "ana", "labspawner.io/notebook": name}
    notes["hami.io/vgpu-devices-allocated"] = "".join(f"{card},NVIDIA,1,0:" for card in cards) + ";"
    notes |= {"labspawner.io/booked-until": written(until)} if until else {}
    item = deepcopy(IN_OPTICS)
    item["metadata"] = {"name": name, "uid": name, "labels": labels, "annotations": notes}
    item["metadata"]["namespace"] = f"jupyterhub-lab-{of}"
    item["spec"]["containers"][0]["resources"]["limits"]["cpu"] = cpu
    return Change(0, time, "pod", False, item)


def gone(time, change):
    return Change(0, time, change.kind, True, change.item)


def found(check, *changes, noted=(), **more):
    journal = Journal()
    for key in noted:
        journal.note(key, 100, 200)
    history = [*(lab(0, name) for name in LABS), *changes]
    return " ".join(check(history, journal, **more))


def broken_promises(*changes, noted=()):
    return found(wrongs_to_promises, *changes, noted=noted, tenants=["physics", "biology"])


def test_a_spare_job_is_overlooked_beyond_its_caps_but_not_beside_other_spare_jobs():
    entries = [Entry("optics", None, {"options": {"cpu": 6}, "spare": True})]
    assert list(overlooked(entries, LABS, {"cpu": 6}, [NODE], [IN_OPTICS])) == entries
    spare = pod(0, "spare", cpu=7, spare=True).item
    assert not list(overlooked(entries, LABS, {"cpu": 6}, [NODE], [spare]))


def test_only_spare_and_booked_work_passes_a_cap():
    full = pod(1, "full", cpu=4)
    assert found(over_a_cap, pod(1, "a", spare=True), pod(1, "b", until=9), full) == ""
    assert "took lab optics over its cap" in found(over_a_cap, full, pod(2, "more"))


def test_work_on_a_booking_keeps_to_its_lab_its_time_and_its_cards():
    booked, first = lab(1, one=("a", 100, 200)), pod(110, "first", "a", until=198)
    assert broken_promises(booked, first, pod(120, "second", "a", until=198)) == ""
    assert "2 cards on bookings of 1" in broken_promises(
        booked, first, pod(120, "b", "b", until=198)
    )
    for wrong in (
        pod(90, "early", until=198),
        pod(110, "long", until=300),
        pod(110, "another lab's", of="lasers", until=198),
    ):
        assert "on no open booking" in broken_promises(booked, wrong)
    assert "that optics has booked" in broken_promises(booked, pod(110, "x", "a", of="lasers"))
    assert broken_promises(booked, pod(110, "x", "a", of="lasers", spare=True)) == ""


def test_no_card_is_promised_twice():
    first = lab(1, one=("ab", 300, 400))
    assert broken_promises(first, lab(150, "cells", two=("cd", 350, 450))) == ""
    assert broken_promises(first, lab(150, "cells", two=("abc", 400, 450))) == ""
    assert "5 of 6 are booked" in broken_promises(first, lab(150, "cells", two=("cde", 350, 450)))
    clash = lab(150, "cells", two=("b", 350, 450))
    assert "share ['b']" in broken_promises(first, clash)
    assert broken_promises(first, clash, noted=["node"]) == ""


def test_others_leave_a_tenant_its_guaranteed_card():
    most, last = pod(1, "most", "abcde"), pod(150, "last", "f", of="lasers")
    assert "guaranteed to biology" in broken_promises(most, last)
    assert broken_promises(most, pod(150, "spare", "f", spare=True), pod(150, "x", "e")) == ""
    assert broken_promises(most, last, pod(300, "beside it", "f"), noted=["node"]) == ""


def test_a_booking_goes_only_at_its_end_or_when_asked():
    booked = lab(1, one=("a", 100, 200))
    assert "was lost" in broken_promises(booked, lab(150))
    assert broken_promises(booked, lab(200)) == ""
    assert broken_promises(booked, lab(150), noted=[("booking", "one")]) == ""
    journal = Journal()
    journal.booked.append(("optics", "one"))
    assert "never stored" in " ".join(wrongs_to_promises([], journal, []))


@pytest.mark.parametrize(("until", "is_wrong"), [(None, True), (60, True), (50, False)])
def test_a_notebook_is_stopped_unasked_only_at_the_end_of_its_own_booking(until, is_wrong):
    notebook = pod(20, "a", until=until, kind="notebook")
    assert (
        "nobody asked" in found(stopped_for_no_reason, notebook, gone(50, notebook))
    ) == is_wrong


def run(launch, drained=None, **spec):
    notes = {
        "labspawner.io/job": json.dumps({"name": "a", "spec": spec}),
        "labspawner.io/user": "ana",
    }
    notes |= {"labspawner.io/drained": drained} if drained else {}
    metadata = {"namespace": "jupyterhub-lab-optics", "annotations": notes}
    metadata["labels"] = {"labspawner.io/launch": launch}
    return Change(0, 1, "job", False, {"metadata": metadata})


def test_only_a_job_that_asked_to_be_spare_gives_way_and_runs_again():
    def wrongs(drained, *, asked, ran):
        first = run("one", drained, spare=asked), pod(1, "one", spare=ran)
        second = run("two", spare=asked), pod(2, "two", spare=ran)
        return found(wrongs_to_jobs, *first, *second, noted=[("lab", "optics")])

    assert wrongs("gave_way", asked=True, ran=True) == ""
    assert "ran twice" in wrongs(None, asked=True, ran=True)
    assert "not for such a job" in wrongs("gave_way", asked=False, ran=False)
    assert "nobody asked" in wrongs("gave_way", asked=False, ran=True)


def test_a_pod_does_not_wait_long_while_spare_jobs_run_on_unless_there_is_a_fault():
    spare, waiting = pod(1, "spare", spare=True), pod(100, "a")
    del waiting.item["spec"]["nodeName"]
    assert found(wrongs_of_spare_work, spare, waiting, pod(110, "a")) == ""
    assert "got no room" in found(wrongs_of_spare_work, spare, waiting, pod(150, "a"))
    assert found(wrongs_of_spare_work, spare, waiting, pod(150, "a"), noted=["fault"]) == ""


def test_a_quota_is_widened_by_no_more_than_spare_and_booked_work_takes():
    def quota(time, cpu):
        metadata = {"namespace": "jupyterhub-lab-optics"}
        item = {"metadata": metadata, "spec": {"hard": {"requests.cpu": cpu}}}
        return Change(0, time, "quota", False, item)

    spare = pod(50, "spare", cpu=2, spare=True)
    work = spare, pod(50, "booked", until=90), pod(50, "ordinary")
    assert found(wrongs_of_spare_work, quota(49, 7), *work) == ""
    assert "widened by 4 cpu" in found(wrongs_of_spare_work, quota(49, 8), *work)
    assert "widened by 3" in found(wrongs_of_spare_work, *work, gone(51, spare), quota(80, 7))
