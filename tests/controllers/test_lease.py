"""The Lease between two hubs."""

import asyncio
import socket

import pytest

from labspawner.cluster.client.api import KubeError
from labspawner.controllers.lease import DURATION, Lease
from labspawner.controllers.runner import Runner
from tests.controllers.rig import DENIED, HOUR, SECOND, Api, Time, log


@pytest.fixture
def clock():
    return Time()


@pytest.fixture
def api(clock):
    return Api(clock)


def lease_of(identity, api, clock):
    lease = Lease(api, "hub", clock, log)
    lease.identity = identity
    return lease


@pytest.fixture
async def first(api, clock):
    lease = lease_of("first_1", api, clock)
    assert await lease.renew()
    return lease


@pytest.fixture
def second(api, clock):
    return lease_of("second_1", api, clock)


async def test_a_holder_that_renews_keeps_it(first, second, clock):
    for _renewal in range(20):
        assert (await second.renew(), await first.renew()) == (False, True)
        clock.now += 3 * SECOND
        assert (first.is_held, second.is_held) == (True, False)


async def test_a_silent_holder_stops_acting_well_before_another_begins(first, second, clock):
    holders = []
    for _second in range(DURATION // SECOND + 1):
        await second.renew()
        holders.append(first.is_held + 2 * second.is_held)
        clock.now += SECOND
    assert holders == [1] * 10 + [0] * 5 + [2]
    assert not await first.renew()


async def test_a_clock_that_is_ahead_takes_nothing(first, api, clock):
    assert not await lease_of("second_1", api, lambda: clock() + HOUR).renew()


async def test_a_released_lease_is_taken_at_once_and_only_its_holder_releases_it(first, second):
    await second.release()
    assert not await second.renew()
    await first.release()
    assert (first.is_held, await second.renew()) == (False, True)


async def test_of_two_that_both_find_it_free_one_gets_it(first, second, api):
    await first.release()
    find = api.find

    async def be_overtaken(path):
        found, api.find = await find(path), find
        assert await first.renew()
        return found

    api.find = be_overtaken
    assert (await second.renew(), first.is_held, second.is_held) == (False, True, False)


async def test_it_is_taken_at_once_only_from_a_process_of_this_host_that_is_gone(api, clock):
    hub = await asyncio.create_subprocess_exec("cat", stdin=asyncio.subprocess.PIPE)
    await lease_of(f"{socket.gethostname()}_{hub.pid}", api, clock).renew()
    successor = Lease(api, "hub", clock, log)
    assert not await successor.renew()
    await hub.communicate(b"\n")
    assert await successor.renew()


async def test_an_outage_ends_the_holding(first, api, clock):
    api.errors["leases"] = KubeError(0, "", "no answer")
    clock.now += DURATION
    assert (await first.renew(), first.is_held) == (False, False)
    await first.release()


async def test_without_the_right_to_it_the_hub_acts_and_says_so_once(second, api, caplog):
    api.errors["leases"] = DENIED
    assert [await second.renew(), await second.renew(), second.is_held] == [True] * 3
    assert caplog.messages == ["Apply the manifests again. The hub may not use its Lease."]


async def test_a_lasting_error_is_logged_once_and_counts_as_failing(first, api, clock, caplog):
    failing = Runner(None, first, log).failing
    api.errors["leases"] = KubeError(500, "InternalError", "a webhook is down")
    await first.renew()
    assert (failing(), caplog.messages) == ({}, [])
    for _again in range(3):
        clock.now += DURATION
        await first.renew()
    assert (failing(), len(caplog.messages)) == ({"lease": 1}, 1)
    api.errors.clear()
    assert (await first.renew(), failing()) == (True, {})
