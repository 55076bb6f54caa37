"""The parts of the chaos run that need no sandbox."""

from collections import Counter
from itertools import combinations

import pytest

from tests.chaos.faults import KINDS, schedule
from tests.chaos.journal import Journal
from tests.chaos.observer import Change
from tests.chaos.trash_checker import gone_for_good, wrongs_to_the_trash
from tests.chaos.waitlist_checker import Entry, overlooked

LABS = {
    name: {"tenant": tenant, "resources": {"cpu": 4, "memory": "8Gi", "vram": "8Gi"}}
    for name, tenant in (("optics", "physics"), ("lasers", "physics"), ("cells", "biology"))
}
NODE = {"metadata": {"name": "gpu"}, "status": {"allocatable": {"cpu": "12", "memory": "48Gi"}}}
IN_OPTICS = {
    "metadata": {"namespace": "jupyterhub-lab-optics"},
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
