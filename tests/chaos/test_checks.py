"""The parts of the chaos run that need no sandbox."""

from collections import Counter
from itertools import combinations

import pytest

from tests.chaos.faults import KINDS, schedule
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
