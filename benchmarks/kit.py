"""What the kit costs: at a launch, at each start of `lab`, and with 300 JupyterLabs open."""

import asyncio
import random
import subprocess
import sys
import time
from collections import defaultdict
from statistics import mean, median

import aiohttp

from benchmarks.calls import Calls, cpu_seconds, launch_all, until_calm
from benchmarks.figures import Figure, against, note, p95, spread, under
from benchmarks.hubs import LabsHub
from benchmarks.launches import BUDGET
from labspawner.cluster.objects.kit import COMMAND
from tests.rig.kube import environment

STUDENTS = 100
NOTEBOOKS = 300
_LAUNCHES = 10
_STARTS = 10
# As the extension has it.
_POLL_SECONDS = 7
_ROUNDS = 4
_SMALL = {"cpu": 0.1, "memory": "512Mi"}


def measure(sandbox, folder, runs):
    launches = defaultdict(list)
    with LabsHub(sandbox, folder) as hub:
        for _run in range(runs):
            for has_kit in (False, True):
                hub.start(f"c.Labs.notebook_kit = {has_kit}")
                launches[has_kit].append(median(_first_launch(hub) for _ in range(_LAUNCHES)))
        call = Calls(hub)
        students = call.new_people([f"student-{number}" for number in range(STUDENTS)])
        lab = hub.admin.create_lab(resources=BUDGET)
        roster = "\n".join(each.name for each in students)
        call(hub.admin, "POST", f"{lab.path}/roster", {"text": roster})
        bodies = [{"name": f"week-{week}", **_SMALL} for week in range(NOTEBOOKS // STUDENTS)]
        launch_all(call, [(each, lab.path, body) for each in students for body in bodies])
        until_calm(hub)
        variables = [environment(pod["spec"]["containers"][0]) for pod in lab.pods()]
        tokens = [each["LAB_TOKEN"] for each in variables]
        starts = [_command(folder, variables[0]) for _run in range(runs)]
        polls = [asyncio.run(_one_by_one(hub, tokens, students)) for _run in range(runs)]
        crowds = [asyncio.run(_all_open(hub, tokens)) for _run in range(runs)]
    return [
        against(
            "A lab's first launch, which also writes the kit",
            launches[True],
            launches[False],
            "ms",
            called="without the kit",
        ),
        under("`lab status`, from its start to its exit", starts, "s", 0.3),
        against(
            "JupyterLab's poll when nothing has changed",
            [each["poll"] for each in polls],
            [each["user"] for each in polls],
            "ms",
            2,
            "`GET /hub/api/user`",
        ),
        Figure(
            f"The hub's CPU with {NOTEBOOKS} JupyterLabs open",
            spread([cpu for cpu, _wait in crowds], "% of a core"),
        ),
        Figure("A poll meanwhile, p95", spread([wait for _cpu, wait in crowds], "ms")),
    ]


def _first_launch(hub):
    """Milliseconds until it is ready, in a lab that has never had a pod."""
    person, call = hub.user(), Calls(hub)
    lab = person.create_lab()
    began = time.perf_counter()
    launch_all(call, [(person, lab.path, {"name": "work", **_SMALL})])
    taken = time.perf_counter() - began
    lab.stop("work")
    return 1000 * taken


def _command(folder, variables):
    (folder / "lab").write_text(COMMAND)
    signed_in = {name: variables[name] for name in ("LAB_URL", "LAB_TOKEN", "LAB_NAME")}
    seconds = []
    for _start in range(_STARTS):
        began = time.perf_counter()
        command = [sys.executable, folder / "lab", "status"]
        subprocess.run(command, env=signed_in, check=True, capture_output=True)
        seconds.append(time.perf_counter() - began)
    return median(seconds)


def _session(hub):
    # A notebook's server makes a connection for each request.
    connector = aiohttp.TCPConnector(force_close=True)
    return aiohttp.ClientSession(f"http://127.0.0.1:{hub.hub_port}/hub/api/", connector=connector)


async def _get(session, path, token, tag=""):
    """The answer's ETag, and the milliseconds that it took."""
    began = time.perf_counter()
    headers = {"Authorization": f"token {token}", "If-None-Match": tag}
    async with session.get(path, headers=headers) as answer:
        assert answer.status in (200, 304), await answer.text()
        await answer.read()
    return answer.headers["Etag"], 1000 * (time.perf_counter() - began)


async def _one_by_one(hub, tokens, students):
    times = defaultdict(list)
    async with _session(hub) as session:
        for number, token in enumerate(tokens):
            own = students[number % STUDENTS].token
            tag, _ms = await _get(session, "lab-run/status", token)
            await _get(session, "user", own)
            times["user"].append((await _get(session, "user", own))[1])
            times["poll"].append((await _get(session, "lab-run/status", token, tag))[1])
    means = {key: mean(each) for key, each in times.items()}
    note(f"Polls: {means}")
    return means


async def _all_open(hub, tokens):
    waits = []

    async def stay_open(session, token):
        tag = ""
        await asyncio.sleep(random.uniform(0, _POLL_SECONDS))
        for round in range(_ROUNDS):
            await asyncio.sleep(_POLL_SECONDS if round else 0)
            tag, taken = await _get(session, "lab-run/status", token, tag)
            waits.append(taken)

    began, before = time.monotonic(), cpu_seconds(hub)
    async with _session(hub) as session:
        await asyncio.gather(*(stay_open(session, token) for token in tokens))
    return 100 * (cpu_seconds(hub) - before) / (time.monotonic() - began), p95(waits)
