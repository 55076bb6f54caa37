"""JupyterHub exits only when every task that it has cancelled has ended."""

import asyncio
import logging
from functools import partial
from unittest.mock import AsyncMock, Mock

import pytest
from jupyterhub.handlers import BaseHandler
from kubernetes_asyncio.client import ApiClient, Configuration

from labspawner.cluster.client.api import PODS, KubeApi, KubeError
from labspawner.controllers.runner import Runner
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.pages.base import Page


async def test_a_task_that_fails_as_it_is_cancelled_is_not_started_again():
    has_begun = asyncio.Event()

    async def task():
        if has_begun.is_set():
            return
        has_begun.set()
        try:
            await asyncio.Future()
        finally:
            raise RuntimeError("Session is closed")

    runner = Runner(None, None, logging.getLogger(__name__))
    running = asyncio.create_task(runner.keep_running("lease", task))
    await has_begun.wait()
    running.cancel()
    with pytest.raises(RuntimeError):
        await running


async def test_a_request_to_a_closed_client_is_cancelled():
    api = KubeApi(AsyncMock())
    await api.close()
    request = asyncio.create_task(api.get(PODS.path()))
    await asyncio.wait([request])
    assert request.cancelled()


async def test_a_request_in_flight_as_the_client_closes_gets_no_answer():
    has_arrived = asyncio.Event()

    async def never_answer(reader, writer):
        await reader.readline()
        has_arrived.set()
        await reader.read()
        writer.close()

    async with await asyncio.start_server(never_answer, "127.0.0.1") as server:
        host = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        api = KubeApi(ApiClient(Configuration(host)))
        request = asyncio.create_task(api.get(PODS.path()))
        await has_arrived.wait()
        await api.close()
        with pytest.raises(KubeError, match="no answer from the API server"):
            await request


async def cut_off(write_error, how):
    """End a request as Tornado does, when its call to the cluster or its own task is cancelled."""

    async def serve():
        if how == "its call":
            return write_error(500, exc_info=(None, asyncio.CancelledError(), None))
        asyncio.current_task().cancel()
        try:
            await asyncio.Future()
        finally:
            write_error(500)

    await asyncio.wait([asyncio.create_task(serve())])


@pytest.mark.parametrize("how", ["its call", "its task"])
async def test_a_request_that_the_exit_cuts_off_is_told_to_try_again(how):
    handler = Mock(language=Mock(say=str))
    await cut_off(partial(LabsAPIHandler.write_error, handler), how)
    body, status = handler.answer.call_args.args
    assert (status, body["reasons"][0]["retryable"]) == (503, True)


@pytest.mark.parametrize("how", ["its call", "its task"])
async def test_a_page_that_the_exit_cuts_off_is_told_to_try_again(monkeypatch, how):
    monkeypatch.setattr(BaseHandler, "write_error", hubs_error_page := Mock())
    page = Page.__new__(Page)
    page.language = Mock(say=str)
    await cut_off(page.write_error, how)
    assert (page.get_status(), hubs_error_page.call_args.args) == (503, (503,))
