"""A year of jobs in the history database, and what its report costs the hub."""

import asyncio
import time
from datetime import UTC, datetime, timedelta
from random import Random
from threading import Event, Thread

import psutil
import requests

from benchmarks.figures import note
from labspawner.core.model.spans import Span
from labspawner.history.database import ROWS_AT_ONCE, Database
from labspawner.history.spans import SpanStore

JOBS = 100_000
_MODELS = ("NVIDIA A100", "NVIDIA L4")
_REPORT = "api/lab-admin/usage?by=job&days=365"


def record_a_year(hub, labs, people):
    """Call this before the hub is started."""
    random, now = Random(0), datetime.now(UTC)

    def span(number):
        began = now - timedelta(days=random.uniform(1, 360))
        until = began + timedelta(hours=random.uniform(0.1, 12))
        lab, name = labs[number % len(labs)], f"job-{number}"
        reserved = {"cpu": 2, "memory": 8, "vram": 24, "gpus": 1}
        used = {key: [amount * random.random(), amount] for key, amount in reserved.items()}
        person = random.choice(people)
        whose = name, lab, "default", lab, person, "job", name
        cards = {"model": random.choice(_MODELS), "cards": 1, "is_spare": number % 10 == 0}
        return Span(*whose, began, until, True, reserved, used, **cards)

    async def save():
        store = SpanStore(Database(f"sqlite:///{hub.folder / 'labspawner.sqlite'}"))
        for first in range(0, JOBS, ROWS_AT_ONCE):
            await store.save([span(number) for number in range(first, first + ROWS_AT_ONCE)])

    asyncio.run(save())


def make_the_report(hub):
    """By job. Returns the most MB that it added to the hub."""
    process, done = psutil.Process(hub.process.pid), Event()
    sizes = [process.memory_info().rss]

    def sample():
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    sampler = Thread(target=sample)
    sampler.start()
    try:
        began, headers = time.monotonic(), {"Authorization": f"token {hub.admin.token}"}
        answer = requests.get(f"{hub.url}/hub/{_REPORT}", headers=headers)
        assert answer.content.count(b"job-") >= JOBS, answer.text[:500]
        note(f"The report: {len(answer.content) / 1e6:.0f} MB in {time.monotonic() - began:.1f} s")
    finally:
        done.set()
        sampler.join()
    return (max(sizes) - sizes[0]) / 1e6
