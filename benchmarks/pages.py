"""Pages that keep themselves current as browsers do, and the loop's stalls meanwhile."""

import asyncio
import signal
import time
from contextlib import contextmanager
from itertools import cycle, islice
from random import Random
from statistics import median
from threading import Event, Thread

import aiohttp

from benchmarks.figures import note

OPEN = 200
_ADMIN_PANELS = 20
# As live.js, inbox.js and labs.html have them.
_PAGE_PAUSE, _NOTICES_PAUSE, _AVAILABILITY_PAUSE = 3, 10, 10
_AVAILABILITY = "lab-availability?part=live"
# Pages are opened at random moments within this time.
OPENING_SECONDS = 10

CONFIG = """
c.JupyterHub.authenticator_class = "dummy"
c.Authenticator.allow_all = True

import asyncio, signal, time

async def note_stalls():
    with open("stalls", "w", buffering=1) as file:
        while True:
            began = time.monotonic()
            await asyncio.sleep(0.005)
            if (late := time.monotonic() - began - 0.005) > 0.01:
                print(began, late, file=file)

# Its timer would be most of an idle hub's work, so it runs between two signals.
loop, tasks = asyncio.get_running_loop(), []
def toggle():
    tasks.pop().cancel() if tasks else tasks.append(loop.create_task(note_stalls()))
loop.add_signal_handler(signal.SIGUSR2, toggle)
"""


def with_admin_panels(pages, *tabs):
    """`OPEN` pages: these in turn, each a user's name and an address, and some admin panels."""
    panels = [("admin", f"admin/labs?tab={tab}") for tab in tabs]
    return [*islice(cycle(panels), _ADMIN_PANELS), *islice(cycle(pages), OPEN - _ADMIN_PANELS)]


def longest_stall(hub, pages, meanwhile):
    """In milliseconds: how late a timer in the hub fired, whatever held it up."""
    with kept_open(hub, pages):
        hub.process.send_signal(signal.SIGUSR2)
        meanwhile()
        hub.process.send_signal(signal.SIGUSR2)
    lines = (hub.folder / "stalls").read_text().splitlines()
    stalls = sorted(1000 * float(line.split()[1]) for line in lines)
    note(f"Longest stalls: {[round(each) for each in stalls[-5:]]} ms")
    return max(stalls, default=10)


@contextmanager
def kept_open(hub, pages):
    """Entered once all have signed in, when the first page is about to be opened."""
    signed_in, closing, outcome = Event(), Event(), []

    def browse():
        try:
            outcome.append(asyncio.run(_keep_open(hub, pages, signed_in, closing)))
        finally:
            signed_in.set()

    browsers = Thread(target=browse)
    browsers.start()
    signed_in.wait()
    try:
        yield
    finally:
        closing.set()
        browsers.join()
    (answers,) = outcome
    note(f"{len(pages)} pages: {len(answers)} answers, median {1000 * median(answers):.0f} ms")


async def _keep_open(hub, pages, signed_in, closing):
    random, answers = Random(0), []
    browsers = {name: await Browser.signed_in(hub.url, name) for name in dict(pages)}
    signed_in.set()

    async def poll(name, path, pause, first=None):
        await asyncio.sleep(random.uniform(0, OPENING_SECONDS))
        browser, tag = browsers[name], None
        if first:
            await browser.get(first)
        while not closing.is_set():
            asked = time.monotonic()
            earlier, tag = tag, await browser.get(path, tag)
            answers.append(time.monotonic() - asked)
            if tag != earlier and _is_the_labs_page(path):
                await browser.get(_AVAILABILITY)
            await asyncio.sleep(pause)

    polls = asyncio.gather(
        *(poll(name, f"{path}&part=live", _PAGE_PAUSE, path) for name, path in pages),
        *(poll(name, "api/lab-notices?merged=true", _NOTICES_PAUSE) for name, _path in pages),
        *(
            poll(name, _AVAILABILITY, _AVAILABILITY_PAUSE)
            for name, path in pages
            if _is_the_labs_page(path)
        ),
    )
    try:
        while not closing.is_set():
            await asyncio.wait([polls], timeout=0.1)
            if polls.done():
                polls.result()
    finally:
        polls.cancel()
        await asyncio.gather(polls, return_exceptions=True)
        await asyncio.gather(*(each.session.close() for each in browsers.values()))
    return answers


def _is_the_labs_page(path):
    return path.startswith("labs?")


class Browser:
    def __init__(self, url):
        self.session = aiohttp.ClientSession(
            f"{url}/hub/", cookie_jar=aiohttp.CookieJar(unsafe=True)
        )

    @classmethod
    async def signed_in(cls, url, name):
        browser = cls(url)
        async with browser.session.get("login"):
            form = {"username": name, "password": "any", "_xsrf": browser.xsrf}
        async with browser.session.post("login?next=/hub/home", data=form, raise_for_status=True):
            return browser

    @property
    def xsrf(self):
        return next(each.value for each in self.session.cookie_jar if each.key == "_xsrf")

    async def get(self, path, tag=None):
        """Returns the answer's ETag, which the next poll sends."""
        headers = {"X-XSRFToken": self.xsrf} | ({"If-None-Match": tag} if tag else {})
        async with self.session.get(path, headers=headers) as answer:
            await answer.read()
            assert answer.status in (200, 304), await answer.text()
            assert not answer.history
            return answer.headers.get("ETag")
