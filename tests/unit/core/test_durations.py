from datetime import timedelta

import pytest

from labspawner.core.base.durations import duration_in_words


@pytest.mark.parametrize(
    ("duration", "words"),
    [
        (timedelta(seconds=-3), "0 s"),
        (timedelta(seconds=44.6), "45 s"),
        (timedelta(seconds=59.7), "1 min"),
        (timedelta(minutes=59, seconds=40), "1 h"),
        (timedelta(minutes=200), "3 h 20 min"),
        (timedelta(hours=23, minutes=59, seconds=50), "1 day"),
        (timedelta(hours=25, minutes=10), "1 day 1 h"),
        (timedelta(hours=47, minutes=45), "2 days"),
        (timedelta(days=30, hours=4), "30 days 4 h"),
    ],
)
def test_a_duration_is_rounded_to_its_two_largest_units(duration, words):
    assert str(duration_in_words(duration)) == words
