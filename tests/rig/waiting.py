import os
import time
from datetime import UTC, datetime, timedelta

DEADLINE_SECONDS = int(os.environ.get("LABSPAWNER_TEST_DEADLINE", 90))


def eventually(condition, what=None, deadline=DEADLINE_SECONDS):
    """The condition's first true value. The deadline only turns a hang into a failure."""
    began = time.monotonic()
    end = began + deadline
    while not (value := condition()):
        if time.monotonic() > end:
            raise AssertionError(
                f"never happened: {what() if callable(what) else what or condition}"
            )
        # Asking costs the hub CPU that it needs for what is awaited.
        time.sleep(min(0.05 + (time.monotonic() - began) / 20, 0.25))
    return value


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()
