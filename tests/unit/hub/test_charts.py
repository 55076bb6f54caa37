"""Charts' axes, and the usage tab that draws them."""

from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest

from labspawner.core.base.text import ENGLISH
from labspawner.core.model.spans import MEASURES, Totals
from labspawner.hub.web.charts import column_chart, day_axis, hour_axis, round_ticks
from labspawner.hub.web.usage_report import draw_report
from labspawner.operations.activity.reports import Report

START = datetime(2030, 1, 1, tzinfo=UTC)
EMPTY_DAY = {prefix + each: 0.0 for each in MEASURES for prefix in ("", "spare_")}


def last_days(count):
    return [date(2030, 3, 10) - timedelta(back) for back in reversed(range(count))]


def usage_tab(report):
    return draw_report(report, ENGLISH)


@pytest.mark.parametrize(
    ("highest", "ticks"),
    [
        (1e-9, [0, 0.001]),
        (0.3, [0, 0.1, 0.2, 0.3]),
        (7, [0, 2, 4, 6, 8]),
        (8.1, [0, 5, 10]),
        (24, [0, 10, 20, 30]),
        (2_000_000, [0, 500_000, 1_000_000, 1_500_000, 2_000_000]),
    ],
)
def test_the_y_axis_has_round_steps_that_cover_the_highest_column(highest, ticks):
    assert round_ticks(highest) == ticks


def test_the_x_axis_has_days_or_months():
    def labels(count):
        return [tick.label for tick in day_axis(last_days(count), ENGLISH).ticks]

    assert labels(7) == ["4 Mar", "6 Mar", "8 Mar", "10 Mar"]
    assert labels(365) == ["Apr 2029", "Jul 2029", "Oct 2029", "Jan 2030"]


def test_no_period_has_dates_that_crowd_a_phone():
    for count in range(1, 367):
        ticks = day_axis(last_days(count), ENGLISH).ticks
        assert min(count, 2) <= len(ticks) <= 5, count
        assert all(right.at - left.at >= 19 for left, right in pairwise(ticks)), count


def test_no_number_of_hours_has_labels_that_crowd_a_phone():
    hours = [START + timedelta(hours=each) for each in range(7 * 24)]
    for count in range(1, len(hours) + 1):
        ticks = hour_axis(hours[:count], ENGLISH).ticks
        assert all(right.at - left.at >= 19 for left, right in pairwise(ticks)), count
    assert [tick.label for tick in ticks] == ["1 Jan", "3 Jan", "5 Jan", "7 Jan"]


def test_an_unknown_amount_is_a_gap_and_zero_is_not():
    chart = column_chart("h", day_axis(last_days(3), ENGLISH), [("a", [1, None, 0])])
    assert [each.amounts for each in chart.columns] == [[1], [], [0]]


def test_series_are_stacked_and_a_chart_of_zeros_is_left_out():
    axis = day_axis(last_days(2), ENGLISH)
    chart = column_chart("h", axis, [("a", [1, 0]), ("b", [3, 2])])
    assert [each.heights for each in chart.columns] == [[25, 75], [0, 50]]
    assert column_chart("h", axis, [("a", [0, 0])]) is None


@pytest.mark.parametrize("used", [None, 1.5])
def test_the_tab_leaves_out_what_was_never_reserved_or_measured(used):
    totals = Totals([(["ana"], [6, 2, used, used, 0, *[0, 0, None, None, 0] * 3, *[0] * 6])])
    days = [EMPTY_DAY | {"cpu": 6.0}]
    waiting = [{"model": None, "count": 1, "median_seconds": 12000, "longest_seconds": 12000}]
    html = usage_tab(Report("person", START, totals, days, [], [], [], waiting))
    assert html.count("data-chart=") == 1
    assert 'data-tip="1 Jan 2030: 6 CPU-hours"' in html
    assert ("Really used" in html) == (used is not None)
    assert "unknown" not in html
    assert "GPU-hours" not in html
    assert "Any GPU" in html
    assert "3 h 20 min" in html


def test_the_tab_of_an_unused_lab_says_so():
    html = usage_tab(Report("person", START, {}, [EMPTY_DAY], [], []))
    assert "Nothing ran in this period" in html
    assert "<table" not in html
