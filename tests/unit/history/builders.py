"""Spans for tests, timed in hours from `START`."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from labspawner.core.model.spans import Span

START, HOUR = datetime(2030, 1, 1, tzinfo=UTC), timedelta(hours=1)


def span(pod, person, begins, ends, gpus=1, **more):
    reserved = {"cpu": 2, "memory": 8, "vram": 24 * gpus, "gpus": gpus}
    times = START + begins * HOUR, START + ends * HOUR
    return Span(
        pod, "id", "physics", "vision", person, "job", pod, *times, reserved=reserved, **more
    )


def outside(span):
    """The same for a server outside labs."""
    return replace(span, lab_id="", tenant="", lab="", kind="pod")
