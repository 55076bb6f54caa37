from tests.chaos.faults import KINDS
from tests.chaos.run import BROKEN_ADMISSION, run


def test_a_short_run_with_every_kind_of_fault_loses_nothing(tmp_path):
    journal = run(tmp_path, seed=1, operations=600, number_of_faults=len(KINDS))
    assert journal.violations == []
    assert set(journal.counts["Faults"]) == set(KINDS)
    checked = {"pods against caps", "claims against caps", "files", "stops for a reason", "orphans"}
    assert set(journal.counts["Checked"]) == checked
    assert any(where.startswith("at a write") for where in journal.counts["Kills"])


def test_the_checker_notices_when_admission_is_broken(tmp_path):
    journal = run(tmp_path, seed=1, operations=400, number_of_faults=0, config=BROKEN_ADMISSION)
    assert any("took tenant" in each and "over its cap" in each for each in journal.violations)
