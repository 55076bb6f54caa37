import csv
from datetime import UTC, datetime

import pytest

from labspawner.core.model.spans import MEASURES, GroupSums, Total, Totals
from labspawner.hub.web.api.reports import as_csv
from labspawner.operations.activity.reports import Report

START = datetime(2030, 1, 1, tzinfo=UTC)


def first_row(sums):
    return "".join(as_csv(Report("person", START, sums, [], [], []))).splitlines()[1]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "a;=1", 'a",=1'])
def test_no_name_becomes_a_formula(name):
    sums = {(name,): GroupSums(dict.fromkeys(MEASURES, Total(1, 1, None, None)))}
    row = first_row(sums)
    assert next(csv.reader([row]))[0].replace("'", "") == name
    for separator in ",;":
        cells = next(csv.reader([row], delimiter=separator))
        assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@"))]


def test_the_peak_of_cards_is_written_as_a_whole_number():
    sums = Totals([(["ana"], [3.0, 2.0, None, None, 0] * len(MEASURES) + [0] * 6)])
    row = first_row(sums)
    assert row.startswith('"ana",' + '3.0,2.0,"","",' * 3 + '3.0,2,"","",')
