"""The runner: one key's or task's trouble holds up no other, and only the Lease's holder acts."""

import asyncio
from itertools import repeat
from types import SimpleNamespace

import pytest

from labspawner.controllers import runner as runner_module
from labspawner.controllers.lease import Lease
from labspawner.controllers.runner import Controller, Runner
from tests.controllers.rig import DENIED, HOUR, SECOND, Api, Time, log


class Probe(Controller):
    """Each key is the coroutine function that its reconciling runs."""

    name = "probe"
    workers = 2

    async def reconcile(self, key):
        return await key()


class Rig:
    def __init__(self):
        self.clock, self.is_known = Time(), asyncio.Event()
        self.cache = SimpleNamespace(known=True, until_known=self.is_known.wait)
        self.is_known.set()
        self.lease = Lease(Api(self.clock), "hub", self.clock, log)
        self.runner, self.probe = Runner(self.cache, self.lease, log), Probe(self.clock)

    def add(self):
        """A key that does nothing. Returns the event of its being reconciled."""
        event = asyncio.Event()

        async def note():
            event.set()

        self.probe.queue.add(note)
        return event

    async def all_is_taken(self):
        await asyncio.wait_for(self.add().wait(), 5)

    async def attempt(self, later):
        self.clock.now += later
        for key in self.probe.queue.take():
            await self.runner.reconcile(self.probe, key)


@pytest.fixture
async def rig(monkeypatch):
    monkeypatch.setattr(runner_module, "_SLOW_SECONDS", 0)
    monkeypatch.setattr(runner_module, "pauses", lambda *_: repeat(0))
    return Rig()


@pytest.fixture
async def running(rig):
    task = asyncio.create_task(rig.runner.run(rig.probe))
    yield task
    assert not task.done()
    task.cancel()
    await asyncio.wait([task], timeout=5)
    assert task.cancelled()


async def turns_of_the_loop():
    for _each in range(50):
        await asyncio.sleep(0)


async def raises():
    raise RuntimeError


async def waits_for_something_cancelled():
    future = asyncio.Future()
    future.cancel()
    await future


async def asks_for_a_time_out_of_range():
    return 10**9 * HOUR


@pytest.mark.parametrize(
    "bad", [raises, waits_for_something_cancelled, asks_for_a_time_out_of_range]
)
async def test_a_key_that_fails_is_counted_and_the_others_go_on(rig, running, bad):
    await rig.lease.renew()
    rig.probe.queue.add(bad)
    await rig.all_is_taken()
    assert rig.runner.failing() == {"probe": 1}


async def test_more_keys_may_hang_than_there_are_workers(rig, running):
    await rig.lease.renew()
    rig.probe.queue.add_all(asyncio.Event().wait for _each in range(5))
    await rig.all_is_taken()


async def test_nothing_is_done_without_the_lease_or_a_current_cache(rig, running):
    was_done = rig.add()
    await turns_of_the_loop()
    assert not was_done.is_set()
    rig.cache.known = False
    rig.is_known.clear()
    await rig.lease.renew()
    await turns_of_the_loop()
    assert not was_done.is_set()
    rig.cache.known = True
    rig.is_known.set()
    await asyncio.wait_for(was_done.wait(), 5)


async def test_work_in_memory_needs_no_lease(rig, running):
    rig.probe.needs_lease = False
    await rig.all_is_taken()


async def test_an_error_is_logged_once_and_only_after_the_quiet_time(rig, caplog):
    async def denied():
        raise DENIED

    rig.probe.quiet_for = 5 * SECOND
    rig.probe.queue.add(denied)
    for _second in range(5):
        await rig.attempt(SECOND)
    assert caplog.messages == []
    for _hour in range(5):
        await rig.attempt(HOUR)
    (message,) = caplog.messages
    assert DENIED.message in message


async def test_a_task_that_raises_is_started_again_and_reported_meanwhile(rig):
    tries = []

    async def fails_twice():
        tries.append(rig.runner.failing()["task"])
        if len(tries) < 3:
            asyncio.get_running_loop().call_soon(lambda: reported.append(rig.runner.failing()))
            raise RuntimeError

    reported = []
    await rig.runner.keep_running("task", fails_twice)
    assert (tries, reported) == ([0, 0, 0], [{"task": 1}] * 2)
