"""Once the faults are over, the hub must come to agree with the cluster."""

import time
from collections import Counter, defaultdict

from tests.chaos.checker import TENANT_CAP
from tests.chaos.observer import (
    allowed_by,
    amounts,
    bookings_of,
    held_by,
    is_a_run,
    is_beyond_the_budget,
    is_spare,
    is_trashed,
    lab_of,
    notebook_of,
    outcome_of,
    stored_job,
)
from tests.chaos.promise_checker import GUARANTEE
from tests.chaos.waitlist_checker import Entry, overlooked
from tests.chaos.work import ENDLESS, TENANTS
from tests.rig.kube import HUB_NAMESPACE
from tests.rig.waiting import eventually

# A long waitlist takes long to drain, so a step fails only when the cluster has stood still.
_STILL_SECONDS = 75
_LULL_SECONDS = 0.5
_LONGEST_SECONDS = 3600
_ACTIVE = ("waiting", "starting", "running", "stopping")


class Settling:
    def __init__(self, department):
        self._department, self._journal = department, department.journal
        self._kube, self._admin = department.sandbox.kube, department.sandbox.admin
        self._observer = department.observer

    def check(self):
        eventually(lambda: self._admin.get("labs").status == 200)
        steps = self._disagreements, self._unknown_pods, self._stuck, self._disagreements
        for step in (*steps, self._wide_quotas):
            for text in self._what_stays(step):
                self._journal.violation(text)

    def _what_stays(self, step):
        began, wrongs = time.monotonic(), []

        def has_settled():
            still = time.monotonic() - max(began, self._observer.changed_at)
            if still < _LULL_SECONDS:
                return False
            wrongs[:] = step()
            return not wrongs or still > _STILL_SECONDS

        eventually(has_settled, lambda: wrongs, deadline=_LONGEST_SECONDS)
        return wrongs

    def _labs(self):
        names = [each["metadata"]["name"] for each in self._kube.list("labs", HUB_NAMESPACE)]
        return list(map(self._admin.in_lab, names))

    def _disagreements(self):
        kube, held = self._kube, defaultdict(Counter)
        for item in kube.list("pods") + kube.list("persistentvolumeclaims"):
            held[lab_of(item), _account_of(item)] += held_by(item)
        guarded = [
            set(map(lab_of, kube.list(each))) for each in ("resourcequotas", "networkpolicies")
        ]
        for lab in self._labs():
            told = self._admin.get(lab.path).body
            if told.get("state") != "ready" or not all(lab.name in each for each in guarded):
                yield f"{lab.name} is not ready, with its quota and its policy: {told}"
                continue
            for account in ("used", "spare", "booked"):
                real = {key: float(held[lab.name, account][key]) for key in told[account]}
                if real != told[account]:
                    yield f"{lab.name} is said to have {told[account]} {account}, and has {real}"
        ours = [each for each in kube.list("namespaces") if "-lab-" in each["metadata"]["name"]]
        live, deleted = (
            {lab.name for lab in self._labs()},
            set(map(lab_of, filter(is_trashed, ours))),
        )
        for lab in set(map(lab_of, ours)) - live - deleted:
            yield f"The namespace of {lab} has outlived it"
        for lab in deleted & set(map(lab_of, kube.list("pods") + kube.list("jobs"))):
            yield f"{lab} is in the trash, and has pods or jobs"
        claims = filter(is_trashed, kube.list("persistentvolumeclaims"))
        real = Counter([*deleted, *(lab for lab in map(lab_of, claims) if lab in live)])
        told = Counter(each["lab"] for each in self._admin.get("lab-trash").body["items"])
        if told != real:
            yield f"The trash is said to have {told}, and has {real}"

    def _wide_quotas(self):
        """Nothing runs any more, so each is its lab's budget again."""
        labs = {each["metadata"]["name"]: each["spec"] for each in self._observer.present("lab")}
        for quota in self._observer.present("quota"):
            if (lab := lab_of(quota)) in labs and allowed_by(quota) - amounts(
                labs[lab]["resources"]
            ):
                yield f"The quota of {lab} stays wider than its budget: {quota['spec']['hard']}"

    def _unknown_pods(self):
        """Each is stopped as it is found, by an owner and by an admin in turn."""
        for pod in self._kube.list("pods"):
            if not (notebook := notebook_of(pod)):
                continue
            (user, name), lab = notebook, self._admin.in_lab(lab_of(pod))
            server = self._department.clients[user].server(name)
            if server.get("ready") and server["user_options"]["lab"] == lab.name:
                continue
            owner = self._department.clients[
                next(each for each, role in lab.roles().items() if role == "owner")
            ]
            if all(self._is_an_orphan(lab.as_(each), notebook) for each in (owner, self._admin)):
                turn = self._journal.counts["Checked"]["orphans"] % 2
                self._stop(lab.as_((owner, self._admin)[turn]), *notebook)
                self._journal.count("Checked", "orphans")
            yield f"{notebook} of {lab.name} has a pod, and is no server and no stoppable orphan"

    def _is_an_orphan(self, lab, notebook):
        return any(
            (each["user"], each["name"]) == notebook and each["orphan"] for each in lab.notebooks()
        )

    def _stuck(self):
        """With disk to spare, every wait must come to its end.

        The waitlist runs as far as it can, then the notebooks and the endless spare jobs are
        stopped, and so on. So a pod that gets no room from those jobs is stuck.
        """
        present = self._observer.present
        runs = [job for job in present("job") if is_a_run(job) and not outcome_of(job)]
        endless = [job for job in runs if stored_job(job)["spec"]["command"] == ENDLESS]
        pending = [pod for pod in present("pod") if not pod["spec"].get("nodeName")]
        if moving := [each for each in (*runs, *pending) if each not in endless]:
            return [f"This is stuck: {each['metadata']['name']}" for each in moving]
        bookings = [
            (lab["metadata"]["name"], each.id)
            for lab in present("lab")
            for each in bookings_of(lab)
        ]
        left = []
        for lab in self._labs():
            budget = lab.read()["budget"]
            if budget["disk"] < 2**20:
                self._admin.patch(
                    lab.path, {"resources": {**budget, "disk": 2**20}, "anyway": True}
                )
            jobs = self._admin.get(f"{lab.path}/jobs").body["items"]
            left += [
                Entry(lab.name, (each["user"], each["name"]), each) for each in lab.notebooks()
            ]
            left += [Entry(lab.name, None, each) for each in jobs]
        left = [each for each in left if each.told["state"] in _ACTIVE]
        # Which cards a booking closes to whom is known only to the hub.
        waiting = [] if bookings else [each for each in left if each.told["waiting"]]
        if passed_over := self._overlooked(waiting):
            return [f"This fits, is owed to nobody and waits: {each}" for each in passed_over]
        for each in left:
            if each.notebook and each.told["state"] == "running":
                self._stop(self._admin.in_lab(each.lab), *each.notebook)
        for job in endless:
            lab, name = lab_of(job), stored_job(job)["name"]
            self._end(f"labs/{lab}/jobs/{name}", ("job", lab, name))
        for lab, id in bookings:
            self._end(f"labs/{lab}/bookings/{id}", ("booking", id))
        left += bookings
        left += [each["metadata"]["name"] for each in self._kube.list("waiters")]
        left += [each["metadata"]["name"] for each in self._kube.list("pods") if held_by(each)]
        return [f"This is stuck: {each}" for each in left]

    def _overlooked(self, entries):
        present = self._observer.present
        for _each in entries:
            self._journal.count("Checked", "waits for a reason")
        entries.sort(key=lambda each: each.told["waiting"]["overall_place"] or 0)
        labs = {each["metadata"]["name"]: each["spec"] for each in present("lab")}
        pods = [each for each in present("pod") if held_by(each)]
        kept = GUARANTEE * (len(TENANTS) - 1)
        return list(overlooked(entries, labs, TENANT_CAP, self._kube.list("nodes"), pods, kept))

    def _end(self, path, key):
        began = time.time()
        self._admin.delete(path)
        self._journal.note(key, began)

    def _stop(self, lab, user, name):
        began = time.time()
        lab.cancel(name, user)
        self._journal.note(("stop", user, name), began)


def _account_of(item):
    if not is_beyond_the_budget(item):
        return "used"
    return "spare" if is_spare(item) else "booked"
