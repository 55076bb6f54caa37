"""Slurm's ways to write times, sizes and dependencies."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timedelta

from labspawner.client.slurm.flags import UsageError

_MIB_IN = {"K": 1 / 1024, "M": 1, "G": 1024, "T": 1024**2}
_SECONDS_IN = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_NAMED_TIMES = {"midnight": 0, "elevenses": 11, "noon": 12, "fika": 15, "teatime": 16}
_DAYS = ("%Y-%m-%d", "%m/%d/%y", "%m.%d.%y", "%m%d%y")
_CLOCKS = ("%H:%M:%S", "%H:%M", "%I:%M:%S%p", "%I:%M%p", "%I%p")


def minutes_from(text: str) -> float | None:
    """A time limit: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. None is no limit."""
    if text.upper() in ("UNLIMITED", "INFINITE", "-1"):
        return None
    if (found := re.fullmatch(r"(?:([0-9]+)-)?([0-9]+(?::[0-9]+){0,2})", text)) is None:
        raise UsageError(f"--time={text} is not a time limit. Write 90, 1:30:00 or 2-12")
    parts = list(map(int, found[2].split(":")))
    units = (60, 1, 1 / 60) if found[1] or len(parts) == 3 else (1, 1 / 60)
    return 1440 * int(found[1] or 0) + sum(one * unit for one, unit in zip(parts, units)) or None


def mib_from(flag: str, text: str) -> int:
    """A size, which is in MiB unless it ends in K, M, G or T."""
    found = re.fullmatch(r"([0-9]+)(?:([KMGT])I?B?)?", text.upper())
    if found is None or not int(found[1]):
        raise UsageError(f"--{flag}={text} is not a size above zero. Write 500M or 16G")
    return max(1, round(int(found[1]) * _MIB_IN[found[2] or "M"]))


def count_from(flag: str, text: str) -> int:
    if not re.fullmatch("[0-9]+", text):
        raise UsageError(f"--{flag}={text} is not a whole number")
    return int(text)


def moment_from(flag: str, text: str, now: datetime, *, is_ahead: bool) -> datetime:
    """A local time. If it `is_ahead`, a time of day that has passed is tomorrow's."""
    word = text.lower().replace(" ", "")
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if found := re.fullmatch(rf"now(?:([+-][0-9]{{1,8}})(?:({'|'.join(_SECONDS_IN)})s?)?)?", word):
        with suppress(OverflowError):
            return now + timedelta(seconds=int(found[1] or 0) * _SECONDS_IN[found[2] or "second"])
    if word in ("today", "tomorrow"):
        return today + timedelta(days=word == "tomorrow")
    if word in _NAMED_TIMES:
        word = f"{_NAMED_TIMES[word]}:00"
    for clock in _CLOCKS:
        with suppress(ValueError):
            moment = datetime.combine(today, datetime.strptime(word, clock).time())
            return moment + timedelta(days=is_ahead and moment < now)
    for form in (
        *_DAYS,
        *(f"{day}{sign}{one}" for day in _DAYS for sign in "t-" for one in _CLOCKS),
    ):
        with suppress(ValueError):
            return datetime.strptime(word, form)
    raise UsageError(f"--{flag}={text} is not a time. Write 16:00, now+1hour or 2030-01-31T22:00")


def local_time(written: str) -> datetime:
    """A time of the hub's, on this machine's clock."""
    return datetime.fromisoformat(written.replace("Z", "+00:00")).astimezone().replace(tzinfo=None)


def as_duration(seconds: float, *, is_short: bool = False) -> str:
    """As in "1-02:03:04" or "00:03:04", which `is_short` as "3:04"."""
    minutes, second = divmod(max(0, int(seconds)), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    if days:
        return f"{days}-{hour:02}:{minute:02}:{second:02}"
    if not is_short:
        return f"{hour:02}:{minute:02}:{second:02}"
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"


def as_size(mib: float | None) -> str:
    if mib is None:
        return ""
    return f"{mib // 1024:.0f}G" if mib and mib % 1024 == 0 else f"{mib:.0f}M"
