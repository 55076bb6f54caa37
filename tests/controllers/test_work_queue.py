"""The keyed queue that every controller has."""

import asyncio
from datetime import timedelta

import pytest

from labspawner.controllers.work_queue import WorkQueue
from tests.controllers.rig import DAY, HOUR, SECOND, Time


@pytest.fixture
def clock():
    return Time()


@pytest.fixture
def queue(clock):
    return WorkQueue(clock)


def test_keys_come_once_each_in_the_order_of_their_adding(queue):
    queue.add_all("abab")
    assert (list(queue.take()), list(queue.take())) == (["a", "b"], [])


def test_of_two_times_the_earlier_counts(queue, clock):
    for hours in (2, 1, 3):
        queue.add("a", hours * HOUR)
    clock.now += HOUR - SECOND
    assert list(queue.take()) == []
    clock.now += SECOND
    assert list(queue.take()) == ["a"]
    queue.done("a")
    clock.now += DAY
    assert list(queue.take()) == []


def test_a_key_that_is_added_while_busy_comes_again_when_it_is_done(queue):
    queue.add("a")
    assert list(queue.take()) == ["a"]
    queue.add("a")
    assert list(queue.take()) == []
    queue.done("a", HOUR)
    assert list(queue.take()) == ["a"]


def test_a_failing_keys_pauses_grow_to_a_limit_and_start_over_after_a_success(queue, clock):
    def pause_after_failing():
        queue.failed("a")
        began = clock()
        while not list(queue.take()):
            clock.now += timedelta(milliseconds=10)
        return (clock() - began).total_seconds()

    pauses = [pause_after_failing() for _each in range(16)]
    assert pauses[0] <= 0.02
    assert 7.5 <= min(pauses[-4:]) <= max(pauses) <= 15
    assert queue.failing_for("a").total_seconds() == pytest.approx(sum(pauses))
    queue.done("a")
    assert (queue.failing, queue.failing_for("a")) == (0, timedelta())
    assert pause_after_failing() <= 0.02


def test_times_that_were_overtaken_do_not_pile_up(queue):
    queue.add("kept", DAY)
    for _each in range(1000):
        queue.add("a")
        assert list(queue.take()) == ["a"]
        queue.done("a", DAY)
    assert len(queue._heap) < 100
    assert {key for _time, _order, key in queue._heap} == {"a", "kept"}


async def test_a_wait_ends_when_a_key_is_added(queue):
    waiting = asyncio.create_task(queue.wait())
    asyncio.get_running_loop().call_soon(queue.add, "a")
    await asyncio.wait_for(waiting, 5)
