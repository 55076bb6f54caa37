"""The days that a report covers."""

from datetime import date

import pytest

from labspawner.core.base.refusals import Refusal
from labspawner.core.model.periods import Period

TODAY = date(2030, 3, 10)


def asked(first=None, last=None, days=None):
    first, last = (each and date.fromisoformat(each) for each in (first, last))
    return Period.asked(TODAY, first, last, days)


@pytest.mark.parametrize(
    ("given", "first", "last"),
    [
        ({}, "2030-02-09", "2030-03-10"),
        ({"days": 1}, "2030-03-10", "2030-03-10"),
        ({"first": "2030-02-01", "last": "2030-02-28"}, "2030-02-01", "2030-02-28"),
        ({"first": "2030-03-01"}, "2030-03-01", "2030-03-10"),
        ({"first": "2030-02-01", "days": 7}, "2030-02-01", "2030-02-07"),
        ({"last": "2030-01-30"}, "2030-01-01", "2030-01-30"),
        ({"last": "2030-01-30", "days": 2}, "2030-01-29", "2030-01-30"),
        ({"first": "2030-03-01", "last": "9999-12-31"}, "2030-03-01", "2030-03-10"),
        ({"first": "2028-01-01", "last": "2028-12-31"}, "2028-01-01", "2028-12-31"),
    ],
)
def test_both_days_are_included_and_none_is_after_today(given, first, last):
    period = asked(**given)
    assert (str(period.first), str(period.last)) == (first, last)


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({"first": "2030-03-02", "last": "2030-03-01"}, "last_day"),
        ({"first": "2030-03-11"}, "first_day"),
        ({"first": "9999-12-31", "days": 9}, "first_day"),
        ({"last": "2031-01-01"}, "last_day"),
        ({"first": "2028-01-01", "last": "2029-01-01"}, "first_day"),
        ({"first": "2030-03-01", "last": "2030-03-02", "days": 2}, "days"),
    ],
)
def test_a_period_that_cannot_be_is_refused_at_its_field(given, field):
    with pytest.raises(Refusal) as refused:
        asked(**given)
    assert [reason.field for reason in refused.value.reasons] == [field]
