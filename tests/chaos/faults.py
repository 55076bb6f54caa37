"""Each fault is a method that breaks something, and returns when that is over."""

import os
import sqlite3
import threading
import time
from contextlib import closing, suppress
from random import Random
from signal import SIGKILL, SIGTERM

import psutil

from tests.chaos.checker import check_bookings_are_kept, check_orphans_are_shown
from tests.chaos.observer import held_by, notebook_of
from tests.chaos.second_hub import SecondHub
from tests.rig.sandbox import is_alive
from tests.rig.waiting import eventually

# While this file exists, SQLite refuses to let the history grow, as on a full disk.
CONFIG = """
import os, sqlalchemy

@sqlalchemy.event.listens_for(sqlalchemy.Engine, "engine_connect")
def limit_the_history(connection):
    if "labspawner.sqlite" in str(connection.engine.url):
        pages = 1 if os.path.exists("history-is-full") else 2**30
        connection.connection.execute(f"PRAGMA max_page_count = {pages}")
"""
# The writes of a launch, of a lab's creation, and of its deletion.
_STEPS = {
    "launch": {"POST": "persistentvolumeclaims pods jobs", "DELETE": "pods waiters"},
    "creation": {"POST": "labs namespaces rolebindings resourcequotas networkpolicies"},
    "deletion": {"PATCH": "labs namespaces", "DELETE": "namespaces labs"},
}
_STEP_SECONDS = 10
_HISTORY_SECONDS = 15
# The longest outage, the Lease's duration, and some to spare.
_TAKEOVER_SECONDS = 75
# As long as Kubernetes gives a pod.
_EXIT_SECONDS = 30
_EXITS = {SIGKILL: -9, SIGTERM: 0}
# What each kind has in hand. Two that need the same thing are never in force together.
KINDS = {
    "kill_in_a_launch": {"hub"},
    "kill_in_a_creation": {"hub"},
    "kill_in_a_deletion": {"hub"},
    "kill_in_an_outage": {"hub", "outage"},
    "wiped_database": {"hub"},
    "two_hubs": {"hub"},
    "api_down": {"outage"},
    "api_slow": {"delay"},
    "api_409": {"error"},
    "api_429": {"error"},
    "api_500": {"error"},
    "expired_watches": {"watches"},
    "lost_node": {"node"},
    "pod_deleted": {"pod"},
    "quota_deleted": {"quota"},
    "policy_deleted": {"policy"},
    "locked_history": {"history"},
    "full_history": {"history"},
}


def schedule(seed, number, at_once, kinds=tuple(KINDS)):
    """Every kind in a random order, again and again, in bursts that are in force together."""
    random, bursts = Random(seed), []
    rounds = (random.sample(kinds, len(kinds)) for _round in range(number))
    left = [kind for each in rounds for kind in each][:number]
    # Those that need the hub take longest, so each of them leads a burst.
    while left:
        burst = [next((kind for kind in left if "hub" in KINDS[kind]), left[0])]
        left.remove(burst[0])
        for kind in list(left):
            if len(burst) < at_once and not any(KINDS[kind] & KINDS[each] for each in burst):
                burst.append(kind)
                left.remove(kind)
        bursts.append(burst)
    return bursts


class Fault:
    """One fault, with random choices that do not depend on those of the others."""

    def __init__(self, department, api, seed, may_be_long):
        self._department, self._api, self._random = department, api, Random(seed)
        self._sandbox, self._journal = department.sandbox, department.journal
        self._may_be_long = may_be_long
        self._kube, self._hub = self._sandbox.kube, self._sandbox.directory / "hub"

    def inject(self, kind, is_the_lead):
        """The others of a burst begin at some time during its lead."""
        if not is_the_lead:
            time.sleep(self._random.uniform(0, 12 if self._may_be_long else 3))
        with self._journal.in_force(kind):
            getattr(self, kind)()

    def kill_in_a_launch(self):
        self._kill_at("launch")

    def kill_in_a_creation(self):
        self._kill_at("creation")

    def kill_in_a_deletion(self):
        self._kill_at("deletion")

    def kill_in_an_outage(self):
        """The new hub finds no API server, at times for longer than it waits at its start."""
        self._api.go_down()
        self._kill()
        self._journal.count("Kills", "in an outage")
        time.sleep(self._random.choice([5, 5, 25]) if self._may_be_long else 5)
        self._api.is_down = False
        self._come_back()

    def api_down(self):
        self._api.go_down()
        # At times for longer than the hub takes to poll its servers.
        time.sleep(self._random.choice([2, 4, 6, 6, 35]) if self._may_be_long else 2)
        self._api.is_down = False

    def api_slow(self):
        # At the most, longer than the hub waits for an answer.
        self._api.delay = self._random.choice([0.5, 3, 15])
        self._last()
        self._api.delay = 0

    def api_409(self):
        self._answer(409)

    def api_429(self):
        self._answer(429)

    def api_500(self):
        self._answer(500)

    def expired_watches(self):
        self._api.end_watches(as_expired=True)

    def lost_node(self):
        """As Kubernetes ends it: the node goes, and its pods are marked and removed."""
        kube, began = self._kube, time.time()
        node = self._random.choice(kube.list("nodes"))
        name = node["metadata"]["name"]
        kube.delete("nodes", None, name)
        self._last()
        mark = {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"}
        for pod in kube.list("pods"):
            if pod["spec"].get("nodeName") == name and held_by(pod):
                place = pod["metadata"]["namespace"], pod["metadata"]["name"]
                self._journal.note(("pod", pod["metadata"]["uid"]), began)
                status = {"status": {"phase": "Failed", "conditions": [mark]}}
                kube.call("PATCH", "pods", place[0], f"{place[1]}/status", status)
                kube.call("DELETE", "pods", *place, {"gracePeriodSeconds": 0})
        kept = {key: node["metadata"][key] for key in ("name", "labels", "annotations")}
        kube.create("nodes", None, {**node, "metadata": kept})
        self._journal.note("node", began)

    def pod_deleted(self):
        """A notebook's, and then a job's if one runs."""
        self._delete_one("pods", notebook_of)
        with suppress(AssertionError):
            self._delete_one(
                "pods",
                lambda pod: not notebook_of(pod) and pod["status"]["phase"] == "Running",
                deadline=_STEP_SECONDS,
            )

    def quota_deleted(self):
        self._delete_one("resourcequotas")

    def policy_deleted(self):
        self._delete_one("networkpolicies")

    def wiped_database(self):
        pods = self._department.observer.present
        eventually(lambda: len(list(filter(notebook_of, pods("pod")))) >= 3)
        began = time.time()
        self._kill()
        running = self._kube.list("pods")
        for path in self._hub.glob("jupyterhub.sqlite*"):
            path.unlink()
        self._journal.note("wipe", began)
        self._come_back()
        self._department.sign_in()
        check_orphans_are_shown(self._department, running)

    def two_hubs(self):
        """Two rolling updates: a second hub takes over from the sandbox's, and then gives way."""
        sandbox, random, began = self._sandbox, self._random, time.time()
        folder = sandbox.folder / "second-hubs" / str(next(self._department.serials))
        first, then = random.sample([SIGKILL, SIGTERM], 2)
        is_cut_off = self._may_be_long and random.random() < 0.5
        with SecondHub(sandbox, folder) as second:
            second.until_serving()
            self._last()
            self._kill(first)
            self._until_taken_from(sandbox.hub_pid, first.name)
            self._come_back()
            self._last()
            if is_cut_off:
                second.api.go_down()
                self._until_taken_from(second.pid, "cut off")
                self._last()
                second.api.is_down = False
                self._last()
            if (code := second.end(then, _EXIT_SECONDS)) != _EXITS[then]:
                self._journal.violation(f"The second hub exited with {code} at {then.name}")
            self._until_taken_from(second.pid, then.name)
        # Neither hub has servers for the notebooks that the other started.
        self._journal.note("wipe", began)

    def _until_taken_from(self, pid, how):
        holder = self._department.observer.holder
        try:
            eventually(lambda: holder() not in (pid, None), deadline=_TAKEOVER_SECONDS)
            self._journal.count("Takeovers", how)
        except AssertionError:
            self._journal.violation(f"No hub took the Lease over from process {pid} ({how})")

    def locked_history(self):
        with closing(sqlite3.connect(self._hub / "labspawner.sqlite", timeout=60)) as database:
            self._until_the_hub_says(
                "database is locked", lambda: database.execute("BEGIN EXCLUSIVE")
            )

    def full_history(self):
        flag = self._hub / "history-is-full"
        self._until_the_hub_says("disk is full", flag.touch)
        flag.unlink()

    def _until_the_hub_says(self, words, begin):
        """Under other faults it may have nothing to write, so this wait can be in vain."""
        with (self._sandbox.directory / "logs" / "hub.log").open(errors="replace") as log:
            log.seek(0, os.SEEK_END)
            begin()
            with suppress(AssertionError):
                eventually(lambda: words in log.read(), deadline=_HISTORY_SECONDS)
                self._journal.count("Logged", words)

    def _last(self):
        time.sleep(self._random.uniform(1, 6 if self._may_be_long else 2))

    def _answer(self, status):
        self._api.error = status
        self._last()
        self._api.error = None

    def _delete_one(self, plural, is_wanted=None, **patience):
        def wanted():
            is_watched = plural == "pods"
            items = (
                self._department.observer.present("pod") if is_watched else self._kube.list(plural)
            )
            return list(filter(is_wanted, items))

        metadata = self._random.choice(eventually(wanted, **patience))["metadata"]
        self._journal.note(("pod", metadata["uid"]), time.time())
        self._kube.call("DELETE", plural, metadata["namespace"], metadata["name"])

    def _kill_at(self, work):
        """Just before or just after one of its writes, or failing that, wherever the hub is."""
        steps = [(verb, each) for verb, plurals in _STEPS[work].items() for each in plurals.split()]
        step, after = self._random.choice(steps), self._random.random() < 0.5
        once, is_dead = threading.Lock(), threading.Event()

        def kill(where):
            if once.acquire(blocking=False):
                self._kill()
                self._journal.count("Kills", where)
                is_dead.set()

        def on_write(method, path, is_done):
            plural = path.split("/")[-1 if method == "POST" else -2]
            if (is_done, (method, plural)) == (after, step):
                kill(f"at a write of a {work}")

        self._api.on_write = on_write
        is_dead.wait(_STEP_SECONDS if self._may_be_long else _STEP_SECONDS / 2)
        kill("elsewhere")
        is_dead.wait()
        self._come_back()

    def _kill(self, signal=SIGKILL):
        self._department.killed_at = time.time()
        self._journal.exits.append(str(_EXITS[signal]))
        hub = psutil.Process(self._sandbox.hub_pid)
        hub.send_signal(signal)
        try:
            eventually(lambda: not is_alive(hub), deadline=_EXIT_SECONDS)
        except AssertionError:
            self._journal.violation(f"The hub did not exit at {signal.name}")
            hub.kill()

    def _come_back(self):
        self._sandbox.until_ready()
        self._journal.note("kill", self._department.killed_at)
        self._department.killed_at = None
        check_bookings_are_kept(self._department)
