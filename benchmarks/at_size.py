"""The hub at 500 labs, 5,000 pods, 200 nodes and 35,000 events."""

import re
import time
from collections import Counter, defaultdict
from statistics import median

import psutil
import requests

from benchmarks import checks, pages
from benchmarks.figures import Figure, against, note, p95, under
from benchmarks.hubs import LabsHub, StockHub
from benchmarks.population import LABS_OF_A_PERSON, TENANTS, Population, owner_of, tenant_of
from tests.rig.people import unique
from tests.rig.waiting import eventually

LABS = 500
# Stock lists everything again each 30 seconds, and labspawner records usage each minute.
_IDLE_SECONDS = 60
_STALL_SECONDS = 30
_SETTLE_SECONDS = 15
_NEW_LABS = 10
_OF_LABS = "labs|namespaces|resourcequotas|limitranges|networkpolicies|rolebindings"
_CAPS = {"cpu": 10_000, "vram": "20Ti"}
CONFIG = f"""
c.Labs.tenants = {{name: {{"groups": [name], "limit": {_CAPS}}} for name in {TENANTS}}}
{pages.CONFIG}
"""


class LargeHub(LabsHub):
    def start(self, extra=""):
        super().start(CONFIG + extra)


def measure(sandbox, folder, runs):
    sandbox.kubectl(
        "create", "clusterrolebinding", "stock", "--clusterrole=cluster-admin",
        "--serviceaccount=stock:hub",
    )  # fmt: skip
    with StockHub(sandbox, folder) as stock, LargeHub(sandbox, folder) as labs:
        population = Population(labs, model_pod(labs))
        watches_of_one = _watches(labs)
        people = grow(labs, population, LABS // 10)
        small = [checks.measure(labs, people, run) for run in range(runs)]
        people = grow(labs, population, LABS)
        large = [checks.measure(labs, people, run) for run in range(runs)]
        open_pages = [(person.name, "labs?") for person in people]
        open_pages = pages.with_admin_panels(open_pages, "labs", "nodes")
        stalls = [
            pages.longest_stall(labs, open_pages, lambda: time.sleep(_STALL_SECONDS))
            for _run in range(runs)
        ]
        creations = [
            median(_create_a_lab(labs) for _each in range(_NEW_LABS)) for _run in range(runs)
        ]
        watches = _watches(labs)
        idle, restarts = defaultdict(list), []
        for _run in range(runs):
            before = _writes(labs)
            seconds = _restart(labs, people)
            time.sleep(_SETTLE_SECONDS)
            writes = _writes(labs) - before
            # Stock's launch makes a namespace, which is not counted.
            _start_watching(stock)
            before = _writes(labs)
            for hub, figures in _idle(labs, stock).items():
                idle[hub].append(figures)
            restarts.append((seconds, writes + _writes(labs) - before))
            note(f"Restart, with its writes: {restarts[-1]}")

    def of_runs(results, key, of=p95):
        return [of(each[key]) for each in results]

    (memory, cpu), (stock_memory, stock_cpu) = (
        zip(*idle[hub], strict=True) for hub in (labs, stock)
    )
    check, written = of_runs(large, "check"), sum(writes for _seconds, writes in restarts)
    return [
        against(
            "`check` with its fixes, p95",
            check,
            of_runs(large, "user"),
            "ms",
            3,
            "p95 of `GET /hub/api/user`",
        ),
        against("The same", check, of_runs(large, "user", median), "ms", 3, "its median"),
        against("The same", check, of_runs(small, "check"), "ms", 1.5, "at a tenth of the size"),
        under("Creating a lab, until ready", creations, "s", 0.5),
        against("Memory", memory, stock_memory, "MB", 0.5),
        against("Idle CPU", cpu, stock_cpu, "% of a core", 0.25),
        Figure(
            "Watches",
            str(watches),
            f"with one lab: {watches_of_one}",
            "as many",
            watches == watches_of_one,
        ),
        under("Restart, until it admits", [seconds for seconds, _writes in restarts], "s", 15),
        Figure("Writes to labs after a restart", str(written), "", "none", written == 0),
        under(f"Longest stall of the loop, with {pages.OPEN} pages open", stalls, "ms", 100),
    ]


def model_pod(hub):
    hub.start()
    lab = hub.admin.create_lab(tenant=TENANTS[0])
    lab.run("model")
    pod = lab.pod()
    lab.stop("model")
    return pod


def grow(hub, population, labs):
    """Returns each person, with the names of their labs."""
    note(f"Growing to {labs} labs…")
    population.grow_to(labs)
    hub.start()
    people = {
        hub.user(owner_of(first), [tenant_of(first)]): [
            f"lab-{number}" for number in range(first, first + LABS_OF_A_PERSON)
        ]
        for first in range(0, labs, LABS_OF_A_PERSON)
    }
    time.sleep(_SETTLE_SECONDS)
    return people


def _create_a_lab(hub):
    began = time.perf_counter()
    hub.admin.create_lab(unique("new"), size="S", tenant=TENANTS[0])
    return time.perf_counter() - began


def _restart(hub, people):
    person, labs = next(iter(people.items()))
    began = time.perf_counter()
    hub.start()
    eventually(lambda: person.in_lab(labs[0]).check().body.get("fits"))
    return time.perf_counter() - began


def _start_watching(stock):
    """It watches nothing until its first launch."""
    stock.start("c.KubeSpawner.enable_user_namespaces = True")
    person = stock.user()
    person.hub_start("").expect(201, 202)
    # At this size its start can fail, and it watches all the same.
    eventually(lambda: person.server("").get("pending") != "spawn", deadline=600)


def _idle(*hubs):
    """Each one's megabytes and percent of a core, in the same minute. They are then stopped."""
    processes = {hub: psutil.Process(hub.process.pid) for hub in hubs}
    time.sleep(_SETTLE_SECONDS)
    for process in processes.values():
        process.cpu_percent()
    time.sleep(_IDLE_SECONDS)
    figures = {
        hub: (each.memory_info().rss / 1e6, each.cpu_percent()) for hub, each in processes.items()
    }
    for hub, (memory, cpu) in figures.items():
        hub.stop()
        note(f"Idle, {hub.name}: {memory:.0f} MB, {cpu:.1f} % of a core")
    return figures


def _watches(hub):
    """By the API server's own count, with the hub and without it. The hub is stopped afterwards."""

    def open_now():
        samples = []
        for _sample in range(5):
            time.sleep(1)
            samples.append(_by_resource(hub, r'apiserver_longrunning_requests{.*verb="WATCH"'))
        return Counter({kind: median(each[kind] for each in samples) for kind in samples[0]})

    with_it = open_now()
    hub.stop()
    its_own = with_it - open_now()
    note(f"Watches: {dict(its_own)}")
    return its_own.total()


def _writes(hub):
    verbs = "POST|PUT|PATCH|APPLY|DELETE"
    pattern = rf'apiserver_request_total{{.*,resource="({_OF_LABS})".*verb="({verbs})"'
    return _by_resource(hub, pattern).total()


def _by_resource(hub, pattern):
    kube = hub.kube
    headers = {"Authorization": f"Bearer {kube.token}"}
    text = requests.get(f"{kube.server}/metrics", headers=headers, verify=kube.certificate).text
    counts = Counter()
    for line in text.splitlines():
        if re.match(pattern, line):
            counts[re.search(r',resource="(.*?)"', line)[1]] += round(float(line.split()[-1]))
    assert counts, pattern
    return counts
