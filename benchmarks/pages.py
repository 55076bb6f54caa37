"""The longest stall of the hub's loop while many pages keep themselves current."""

import asyncio
import time
from itertools import cycle
from random import Random
from statistics import median

import aiohttp

from benchmarks.figures import note

OPEN = 200
_ADMIN_PANELS = 20
_SECONDS = 65
# As live.js and inbox.js have them.
_PAGE_PAUSE, _NOTICES_PAUSE = 3, 10

CONFIG = """
c.JupyterHub.authenticator_class = "dummy"
c.Authenticator.allow_all = True

import asyncio, time

async def note_stalls():
    with open("stalls", "w", buffering=1) as file:
        while True:
            began = time.monotonic()
            await asyncio.sleep(0.005)
            if (late := time.monotonic() - began - 0.005) > 0.01:
                print(began, late, file=file)

noting_stalls = asyncio.get_running_loop().create_task(note_stalls())
"""


def longest_stall(hub, people):
    """In milliseconds: how late a timer in the hub fired, whatever held it up."""
    began, answers = asyncio.run(_keep_open(hub, [person.name for person in people]))
    lines = (line.split() for line in (hub.folder / "stalls").read_text().splitlines())
    stalls = sorted(1000 * float(late) for at, late in lines if float(at) > began)
    note(
        f"Pages: {len(answers)} answers, median {1000 * median(answers):.0f} ms; "
        f"longest stalls {[round(each) for each in stalls[-5:]]} ms"
    )
    return max(stalls, default=10)


async def _keep_open(hub, names):
    random, answers = Random(0), []
    sessions = {name: await _signed_in(hub, name) for name in ("admin", *names)}
    tabs = cycle(["admin/labs?tab=labs", "admin/labs?tab=nodes"])
    pages = [("admin", next(tabs)) for _panel in range(_ADMIN_PANELS)]
    pages += [(name, "labs?") for name, _page in zip(cycle(names), range(OPEN - _ADMIN_PANELS))]
    began = time.monotonic()

    async def poll(name, path, pause, first=None):
        await asyncio.sleep(random.uniform(0, _NOTICES_PAUSE))
        session = sessions[name]
        while time.monotonic() < began + _SECONDS:
            asked = time.monotonic()
            async with session.get(
                first or path, headers={"X-XSRFToken": _xsrf(session)}
            ) as answer:
                assert (answer.status, answer.history) == (200, ()), await answer.text()
                await answer.read()
            answers.append(time.monotonic() - asked)
            first = None
            await asyncio.sleep(pause)

    try:
        await asyncio.gather(
            *(poll(name, f"{path}&part=live", _PAGE_PAUSE, path) for name, path in pages),
            *(poll(name, "api/lab-notices", _NOTICES_PAUSE) for name, _path in pages),
        )
    finally:
        await asyncio.gather(*(session.close() for session in sessions.values()))
    return began, answers


async def _signed_in(hub, name):
    session = aiohttp.ClientSession(f"{hub.url}/hub/", cookie_jar=aiohttp.CookieJar(unsafe=True))
    async with session.get("login"):
        form = {"username": name, "password": "any", "_xsrf": _xsrf(session)}
    async with session.post("login?next=/hub/labs", data=form, raise_for_status=True):
        return session


def _xsrf(session):
    return next(cookie.value for cookie in session.cookie_jar if cookie.key == "_xsrf")
