"""A lab of 300 running notebooks, whose page its whole class has open."""

import asyncio
import time
from collections import defaultdict
from statistics import mean

from benchmarks import pages
from benchmarks.calls import Calls, launch_all, percent_of_a_core, until_calm
from benchmarks.figures import Figure, against, note, spread
from benchmarks.hubs import LabsHub
from benchmarks.launches import BUDGET
from tests.rig.waiting import eventually

STUDENTS = 100
NOTEBOOKS = 300
_POLLS_EACH = 10
_SECONDS = 20
_SECONDS_BETWEEN_RESTARTS = 5
_SMALL = {"cpu": 0.1, "memory": "512Mi"}


def measure(sandbox, folder, runs):
    with LabsHub(sandbox, folder) as hub:
        hub.start(pages.CONFIG)
        call = Calls(hub)
        students = call.new_people([f"student-{number}" for number in range(STUDENTS)])
        lab = hub.admin.create_lab(resources=BUDGET)
        roster = "\n".join(each.name for each in students)
        call(hub.admin, "POST", f"{lab.path}/roster", {"text": roster})

        def launch(number):
            body = {"name": f"week-{number // STUDENTS}", **_SMALL}
            return students[number % STUDENTS], lab.path, body

        def restart_some():
            began = time.monotonic()
            for number in range(_SECONDS // _SECONDS_BETWEEN_RESTARTS):
                call(students[number], "DELETE", lab.notebook_path("week-0", students[number]))
                eventually(lambda each=students[number]: not _is_active(call, each))
                launch_all(call, [launch(number)])
                time.sleep(
                    max(0, began + (number + 1) * _SECONDS_BETWEEN_RESTARTS - time.monotonic())
                )

        launch_all(call, map(launch, range(NOTEBOOKS)))
        until_calm(hub)
        polls = [asyncio.run(_polls(hub, students, lab)) for _run in range(runs)]
        with pages.kept_open(hub, [(each.name, f"{lab.path}?") for each in students]):
            time.sleep(pages.OPENING_SECONDS)
            calm = [percent_of_a_core(hub, lambda: time.sleep(_SECONDS)) for _run in range(runs)]
            busy = [percent_of_a_core(hub, restart_some) for _run in range(runs)]
    return [
        against(
            f"A page's poll when nothing has changed, in a lab of {NOTEBOOKS} notebooks",
            [each["poll"] for each in polls],
            [each["user"] for each in polls],
            "ms",
            2,
            "`GET /hub/api/user`",
        ),
        Figure(f"The hub's CPU with {STUDENTS} such pages open", spread(calm, "% of a core")),
        Figure(
            f"The same, while a notebook restarts every {_SECONDS_BETWEEN_RESTARTS} s",
            spread(busy, "% of a core"),
        ),
    ]


def _is_active(call, student):
    server = call(student, "GET", f"users/{student.name}")["servers"].get("week-0")
    return server and (server["ready"] or server["pending"])


async def _polls(hub, students, lab):
    """Mean milliseconds of each, in turn, from the same signed-in browsers."""
    url, times = f"http://127.0.0.1:{hub.hub_port}", defaultdict(list)
    for student in students:
        browser = await pages.Browser.signed_in(url, student.name)
        async with browser.session:
            tag = await browser.get(f"{lab.path}?part=live")
            await browser.get("api/user")
            for _poll in range(_POLLS_EACH):
                began = time.perf_counter()
                await browser.get("api/user")
                between = time.perf_counter()
                tag = await browser.get(f"{lab.path}?part=live", tag)
                times["user"].append(1000 * (between - began))
                times["poll"].append(1000 * (time.perf_counter() - between))
    means = {key: mean(each) for key, each in times.items()}
    note(f"Polls: {means}")
    return means
