import tracemalloc
from unittest.mock import AsyncMock, Mock

from labspawner.cluster.client.api import KubeApi


async def test_the_end_of_a_long_answer_is_read_in_little_memory():
    async def chunks():
        for _chunk in range(500):
            yield b"x" * 100_000
        yield b"the end"

    response = Mock(status=200, content=Mock(iter_any=chunks))
    api = KubeApi(Mock(call_api=AsyncMock(return_value=response)))
    tracemalloc.start()
    try:
        text = await api.end_of_text("/log", 1_000_000)
        _now, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (len(text), text[-8:]) == (1_000_000, "xthe end")
    assert peak < 10_000_000
