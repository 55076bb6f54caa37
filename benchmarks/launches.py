"""How long launches take: one at a time, a hundred at once, and one that cannot fit."""

import asyncio
import json
import time
from collections import defaultdict
from statistics import median

import aiohttp

from benchmarks.figures import Figure, against, note, p95
from benchmarks.hubs import POD_START_SECONDS, START_TIMEOUT, EmptyHub, LabsHub, StockHub
from tests.rig.people import unique
from tests.rig.waiting import eventually

AT_ONCE = 100
ONE_BY_ONE = 20
_GAP_SECONDS = 0.7
BUDGET = {"cpu": "1000", "memory": "4000Gi", "disk": "4000Gi"}


def measure(sandbox, folder, runs):
    crowds, delays, refusals = defaultdict(list), defaultdict(list), defaultdict(list)
    with (
        StockHub(sandbox, folder) as stock,
        LabsHub(sandbox, folder) as labs,
        EmptyHub(sandbox, folder) as empty,
    ):
        give_a_quota(stock.kube, stock.name)
        for run in range(runs):
            for hub in (stock, labs, empty):
                hub.start()
                people = Crowd(hub)
                people.launch(people.names[:1], "quick")
                crowds[hub].append(max(people.launch(people.names[1:], "quick")))
                note(f"Run {run + 1}, {hub.name}: {AT_ONCE} in {crowds[hub][-1]:.1f} s")
                people.stop()
                if hub is not empty:
                    seconds = people.launch(people.names[:ONE_BY_ONE], "slow", _GAP_SECONDS)
                    delays[hub].append([each - POD_START_SECONDS for each in seconds])
                    people.stop()
                    refusals[hub].append(people.be_refused())
                hub.stop()

    def delay(name, of):
        ours, stocks = ([of(run) for run in delays[hub]] for hub in (labs, stock))
        measure = f"Delay added to an {POD_START_SECONDS} s pod start, {name}"
        return against(measure, ours, stocks, "s", 0.25)

    return [
        delay("median", median),
        delay("p95", p95),
        against(f"{AT_ONCE} launches at once", crowds[labs], crowds[stock], "s", 0.7),
        against("The same", crowds[labs], crowds[empty], "s", called="a spawner that does nothing"),
        Figure(
            "Refusal when no node fits",
            _refusal_in_words(refusals[labs]),
            f"stock, with a `start_timeout` of {START_TIMEOUT}: "
            + _refusal_in_words(refusals[stock]),
            "in the response",
            all(status == 409 for status, _seconds in refusals[labs]),
        ),
    ]


def give_a_quota(kube, namespace):
    hard = {f"requests.{key}": BUDGET[key] for key in ("cpu", "memory")}
    hard["requests.storage"] = BUDGET["disk"]
    kube.create("resourcequotas", namespace, {"metadata": {"name": "all"}, "spec": {"hard": hard}})


def _refusal_in_words(refusals):
    seconds = median(seconds for _status, seconds in refusals)
    return f"answers {refusals[0][0]}, and says why after {seconds:.2f} s"


class Crowd:
    """New people, so their first launch also makes their volume. With labs, they share one."""

    def __init__(self, hub):
        self.hub, self.lab = hub, None
        self.names = [unique("user") for _each in range(AT_ONCE + 1)]
        hub.admin.post("users", {"usernames": self.names}).expect(201)
        self.tokens = {name: hub.admin.token_for(name) for name in self.names}
        if isinstance(hub, LabsHub):
            self.lab = hub.admin.create_lab(resources=BUDGET)
            hub.admin.post(f"{self.lab.path}/roster", {"text": "\n".join(self.names)}).expect(200)
        self.namespace = self.lab.namespace if self.lab else hub.name

    def launch(self, names, profile, gap=0):
        """The seconds from each one's request until it is ready."""
        outcomes = asyncio.run(self._launch_all(names, profile, gap))
        assert all(last.get("ready") for _status, last, _seconds in outcomes), outcomes
        return [seconds for _status, _last, seconds in outcomes]

    def be_refused(self):
        ((status, last, seconds),) = asyncio.run(self._launch_all(self.names[:1], "huge", 0))
        assert not last.get("ready")
        self.stop()
        return status, seconds

    def stop(self):
        async def stop_one(session, name):
            async with session.delete(f"users/{name}/server", headers=self._headers(name)):
                pass

        async def stop_all():
            async with self._session() as session:
                await asyncio.gather(*(stop_one(session, name) for name in self.names))

        asyncio.run(stop_all())
        eventually(lambda: not self.hub.admin.get("users?state=active").body)
        eventually(lambda: not self.hub.kube.list("pods", self.namespace))

    async def _launch_all(self, names, profile, gap):
        async with self._session() as session:
            return await asyncio.gather(
                *(
                    self._launch_one(session, name, profile, number * gap)
                    for number, name in enumerate(names)
                )
            )

    async def _launch_one(self, session, name, profile, delay):
        await asyncio.sleep(delay)
        path = f"{self.lab.path}/notebooks" if self.lab else f"users/{name}/server"
        headers, began = self._headers(name), time.perf_counter()
        async with session.post(path, json={"profile": profile}, headers=headers) as answer:
            last = {} if answer.ok else await answer.json()
        if answer.ok:
            async with session.get(f"users/{name}/server/progress", headers=headers) as events:
                async for line in events.content:
                    last = json.loads(line[5:]) if line.startswith(b"data:") else last
                    if last.get("ready") or last.get("failed"):
                        break
        return answer.status, last, time.perf_counter() - began

    def _session(self):
        connector = aiohttp.TCPConnector(limit=0)
        return aiohttp.ClientSession(f"{self.hub.url}/hub/api/", connector=connector)

    def _headers(self, name):
        return {"Authorization": f"token {self.tokens[name]}"}
