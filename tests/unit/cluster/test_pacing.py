import asyncio

from labspawner.cluster.client.pacing import next_turn


async def test_the_loop_turns_between_any_two_of_a_crowd_and_they_keep_their_order():
    turns, served = 0, []

    async def count_turns():
        nonlocal turns
        while True:
            turns += 1
            await asyncio.sleep(0)

    async def page(number):
        await next_turn()
        served.append((number, turns))

    counting = asyncio.create_task(count_turns())
    await asyncio.gather(*map(page, range(20)))
    counting.cancel()
    assert [number for number, _turn in served] == list(range(20))
    assert len({turn for _number, turn in served}) == 20
