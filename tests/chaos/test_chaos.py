import pytest

from tests.chaos.faults import KINDS
from tests.chaos.run import Plan, run


@pytest.mark.long
def test_a_short_run_with_every_kind_of_fault_loses_nothing(tmp_path):
    plan = Plan(operations=400, faults=len(KINDS), overlap=4, waitlist=30, has_long_faults=False)
    journal = run(tmp_path, plan)
    assert journal.violations == []
    assert set(journal.counts["Faults"]) == set(KINDS)
    assert max(journal.counts["Faults in force as one began"]) > 1
    assert set(journal.counts["Takeovers"]) == {"SIGKILL", "SIGTERM"}
    assert set(journal.counts["Checked"]) >= {
        "pods against caps",
        "claims against caps",
        "files",
        "stops for a reason",
        "starts under the Lease",
        "jobs",
        "cards against promises",
    }


@pytest.mark.long
def test_the_checker_notices_when_the_hub_is_broken(tmp_path):
    broken = ("admission", "running-once", "keeping-jobs", "reasons")
    journal = run(tmp_path, Plan(operations=300, faults=0, waitlist=20, broken=broken))
    for words in ("took tenant", "ran twice", "is lost", "name_taken"):
        assert any(words in each for each in journal.violations), words
