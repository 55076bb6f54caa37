from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from labspawner.hub.web.timeline import week
from labspawner.operations.labs.bookings import Period

HOUR = timedelta(hours=1)
NOW = datetime(2030, 3, 1, 10, 20, 30, tzinfo=UTC)
ALWAYS = [Period(NOW - HOUR, NOW + timedelta(365), 3)]


def test_hours_that_are_over_are_left_out_and_the_present_one_begins_now():
    today = week(ALWAYS, [], NOW.date(), UTC, NOW)[0]
    assert today.hours[:10] == [None] * 10
    assert today.hours[10].start == NOW.replace(second=0)


def test_an_hour_across_two_periods_has_the_lesser_number():
    noon = NOW.replace(hour=12, minute=0, second=0)
    periods = [
        Period(NOW - HOUR, noon, 3),
        Period(noon, noon + HOUR, 1),
        Period(noon + HOUR, noon + 9 * HOUR, 2),
    ]
    today = week(periods, [], NOW.date(), ZoneInfo("Asia/Kolkata"), NOW)[0]
    assert [each.free for each in today.hours[16:20]] == [3, 1, 1, 2]


def test_a_day_has_24_places_when_the_clocks_change():
    spring, autumn = (
        week(ALWAYS, [], day, ZoneInfo("Europe/Madrid"), NOW)[0].hours
        for day in (date(2030, 3, 31), date(2030, 10, 27))
    )
    assert [each and each.end - each.start for each in spring] == [HOUR, HOUR, None] + [HOUR] * 21
    assert [each.end - each.start for each in autumn] == [HOUR, HOUR, 2 * HOUR] + [HOUR] * 21
