"""Pauses between attempts."""

import random
from collections.abc import Iterator


def pauses(first: float = 0.02, longest: float = 2.0) -> Iterator[float]:
    """Endless pauses that double, with jitter so that those who collided do not collide again."""
    pause = first
    while True:
        yield random.uniform(pause / 2, pause)
        pause = min(pause * 2, longest)
