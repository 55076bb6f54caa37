"""The one way to write a length of time."""

from datetime import timedelta

from labspawner.core.base.text import Text, _, ngettext


def duration_in_words(duration: timedelta) -> Text:
    """A duration, rounded to its two largest units: "45 s", "3 h 20 min", "2 days 4 h"."""
    seconds = max(0, round(duration.total_seconds()))
    if seconds < 60:
        return _("{number} s", number=seconds)
    hours, minutes = divmod((seconds + 30) // 60, 60)
    if not hours:
        return _("{number} min", number=minutes)
    if hours < 24:
        if minutes:
            return _("{hours} h {minutes} min", hours=hours, minutes=minutes)
        return _("{number} h", number=hours)
    days, hours = divmod(hours + (minutes >= 30), 24)
    if hours:
        return ngettext("{count} day {hours} h", "{count} days {hours} h", days, hours=hours)
    return ngettext("{count} day", "{count} days", days)
