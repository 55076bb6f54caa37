"""Calls that go straight to the hub, past its proxy, and what they cost it."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from threading import local

from tests.rig.people import Client

_AT_ONCE = 8


class Calls:
    """A connection for each thread. Answers are not held against the OpenAPI file, as in tests."""

    def __init__(self, hub):
        self._hub, self._here = hub, local()

    def __call__(self, *request):
        return json.loads(self.text(*request) or "null")

    def text(self, person, method, path, body=None):
        if not hasattr(self._here, "connection"):
            self._here.connection = HTTPConnection("127.0.0.1", self._hub.hub_port)
        headers = {"Authorization": f"token {person.token}"}
        self._here.connection.request(
            method, f"/hub/api/{path}", body and json.dumps(body), headers
        )
        answer = self._here.connection.getresponse()
        text = answer.read()
        assert answer.status < 300, text
        return text

    def new_people(self, names):
        admin = self._hub.admin
        self(admin, "POST", "users", {"usernames": names})
        return [
            Client(self._hub, name, self(admin, "POST", f"users/{name}/tokens")["token"])
            for name in names
        ]


def several_at_once(work, items):
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(work, items))


def cpu_seconds(hub):
    """Of all its threads. This is Linux's `clock_getcpuclockid`, since /proc counts in 10 ms."""
    return time.clock_gettime(~hub.process.pid << 3 | 2)


def percent_of_a_core(hub, meanwhile):
    began, before = time.monotonic(), cpu_seconds(hub)
    meanwhile()
    return 100 * (cpu_seconds(hub) - before) / (time.monotonic() - began)


def until_calm(hub, most_seconds=60):
    """Wait until the hub has used under a twentieth of a core for two seconds."""
    for _try in range(most_seconds // 2):
        if percent_of_a_core(hub, lambda: time.sleep(2)) < 5:
            return


def launch_all(call, launches):
    """Each is a person, a lab's path and a body. Returns once all run, with a few at a time."""
    several_at_once(lambda launch: _run(call, *launch), launches)


def _run(call, person, lab, body):
    call(person, "POST", f"{lab}/notebooks", body)
    progress = call.text(person, "GET", f"users/{person.name}/servers/{body['name']}/progress")
    assert b'"ready": true' in progress, progress
