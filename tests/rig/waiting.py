import os
import time
from datetime import UTC, datetime, timedelta

DEADLINE_SECONDS = int(os.environ.get("LABSPAWNER_TEST_DEADLINE", 90))


def eventually(condition, what=None, deadline=DEADLINE_SECONDS):
    """The condition's first true value. The deadline only turns a hang into a failure."""
    end = time.monotonic() + deadline
    while not (value := condition()):
        if time.monotonic() > end:
            raise AssertionError(
                f"never happened: {what() if callable(what) else what or condition}"
            )
        time.sleep(0.05)
    return value


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()
