"""What must hold, judged from Kubernetes' own record and from what people were told."""

import re
import time
from collections import Counter, defaultdict

from tests.chaos.observer import amounts, held_by, is_leaving, lab_of, notebook_of
from tests.rig.kube import HUB_NAMESPACE
from tests.rig.waiting import eventually

TENANT_CAP = {"cpu": 14, "memory": "40Gi", "vram": "56Gi"}
_SETTLE_SECONDS = 180
# A request explains only what follows it soon, outages allowed for.
_OBEYED_SECONDS = 120
# A start can be cancelled just before its pod shows.
_SEEN_LATE_SECONDS = 1


def check_the_record(department, observer):
    journal, history = department.journal, observer.history()
    for text in (
        *_over_a_cap(history, journal),
        *_stopped_for_no_reason(history, journal),
        *_lost(department.sandbox.kube, history, observer.files, journal),
        *_exits_and_errors(department.sandbox, journal),
    ):
        journal.violation(text)


def check_orphans_are_shown(department, pods):
    """Of the pods that the hub has just forgotten, those that nobody has touched since."""
    admin, kube, journal = department.sandbox.admin, department.sandbox.kube, department.journal
    for pod in filter(notebook_of, pods):
        lab, (user, name) = lab_of(pod), notebook_of(pod)
        owner = department.clients[department.members.get(lab, [user])[0]]
        answers = [
            each.get(f"labs/{lab}/notebooks").body.get("items", ()) for each in (admin, owner)
        ]
        shown = [
            any(
                (each["user"], each["name"]) == (user, name)
                and (each["orphan"] or each["state"] == "starting")
                for each in items
            )
            for items in answers
        ]
        now = kube.get("pods", pod["metadata"]["namespace"], pod["metadata"]["name"])
        if (
            now
            and now["metadata"]["uid"] == pod["metadata"]["uid"]
            and not is_leaving(now)
            and lab in department.members
        ):
            journal.count("Checked", "orphans")
            if not all(shown):
                journal.violation(f"{user}'s {name} in {lab} is not shown as an orphan: {shown}")


def _over_a_cap(history, journal):
    """At the moment that each pod or claim was made."""
    specs, holdings = {}, defaultdict(dict)
    for change in history:
        metadata = change.item["metadata"]
        if change.kind == "lab":
            specs[metadata["name"]] = change.item["spec"]
            continue
        lab, held = lab_of(change.item), held_by(change.item)
        is_new = metadata["uid"] not in holdings[lab]
        holdings[lab][metadata["uid"]] = held
        if change.is_gone:
            del holdings[lab][metadata["uid"]]
        elif is_new:
            journal.count("Checked", f"{change.kind}s against caps")
            tenant = specs[lab]["tenant"]
            siblings = [name for name, spec in specs.items() if spec["tenant"] == tenant]
            for whose, labs, cap in (
                (f"lab {lab}", [lab], specs[lab]["resources"]),
                (f"tenant {tenant}", siblings, TENANT_CAP),
            ):
                total = sum((each for name in labs for each in holdings[name].values()), Counter())
                for key, most in amounts(cap).items():
                    if held[key] and total[key] > most:
                        yield (
                            f"{metadata['name']} took {whose} over its cap at {_clock(change)}: "
                            f"{total[key]} of {most} {key}"
                        )


def _stopped_for_no_reason(history, journal):
    born, running = {}, set()
    for change in history:
        if change.kind != "pod" or not (notebook := notebook_of(change.item)):
            continue
        pod, lab, uid = change.item, lab_of(change.item), change.item["metadata"]["uid"]
        life = (
            max(
                born.setdefault(uid, change.time) - _SEEN_LATE_SECONDS,
                change.time - _OBEYED_SECONDS,
            ),
            change.time,
        )
        if not (change.is_gone or is_leaving(pod)):
            running |= {uid} if pod["status"]["phase"] == "Running" else set()
        elif uid in running:
            running.remove(uid)
            journal.count("Checked", "stops for a reason")
            reasons = [
                ("stop", *notebook),
                ("member", lab, notebook[0]),
                ("lab", lab),
                ("pod", uid),
            ]
            is_replaced = journal.has("wipe", born[uid], change.time) and journal.has(
                ("launch", *notebook), *life
            )
            if not (is_replaced or any(journal.has(reason, *life) for reason in reasons)):
                yield f"{notebook} of {lab} was stopped at {_clock(change)}, and nobody asked"


def _lost(kube, history, files, journal):
    """Whatever went must have been deleted by someone, and all else must still be there."""
    went = {}
    for change in history:
        if change.kind != "pod" and (change.is_gone or is_leaving(change.item)):
            metadata = change.item["metadata"]
            key = (
                (metadata["name"], None)
                if change.kind == "lab"
                else (lab_of(change.item), metadata["name"])
            )
            went.setdefault(key, change.time)
            went.setdefault(change.item["spec"].get("volumeName"), change.time)

    def was_deleted(lab, volume, key):
        keys = ("lab", lab), ("volume", lab, volume)
        return key in went and any(
            journal.has(each, went[key] - _OBEYED_SECONDS, went[key]) for each in keys
        )

    for path, (lab, volume) in files.items():
        journal.count("Checked", "files")
        is_there = (
            path.parent.name not in went and path.exists() and path.read_text() == path.parent.name
        )
        if not (is_there or was_deleted(lab, volume, path.parent.name)):
            yield f"The file in {volume} of {lab} is lost"
    for lab, volume in journal.created:
        place = ("persistentvolumeclaims", f"{HUB_NAMESPACE}-lab-{lab}", volume)
        if not (
            was_deleted(lab, volume, (lab, volume))
            or kube.get(*(place if volume else ("labs", HUB_NAMESPACE, lab)))
        ):
            yield f"{volume or 'The lab'} of {lab} is lost"


def _exits_and_errors(sandbox, journal):
    exits = re.findall(r"The hub (?:exited with (\S+)\. |stopped)", sandbox.output)
    kills = journal.counts["Kills"].total() + journal.counts["Faults"]["wiped_database"]
    if exits != ["-9"] * kills:
        yield f"The hub was killed {kills} times, and exited with {exits}"
    for line in re.findall(r".*(?:Uncaught exception|never retrieved).*", sandbox.hub_log):
        yield f"The hub logged: {line}"


def _clock(change):
    return time.strftime("%X", time.localtime(change.time))


class Settling:
    """Once the faults are over, the hub must come to agree with the cluster."""

    def __init__(self, department):
        self._department, self._journal = department, department.journal
        self._kube, self._admin = department.sandbox.kube, department.sandbox.admin

    def check(self):
        for step in (self._disagreements, self._unknown_pods, self._stuck, self._disagreements):
            try:
                eventually(lambda step=step: not any(step()), deadline=_SETTLE_SECONDS)
            except AssertionError:
                for text in step():
                    self._journal.violation(text)

    def _labs(self):
        names = [each["metadata"]["name"] for each in self._kube.list("labs", HUB_NAMESPACE)]
        return list(map(self._admin.in_lab, names))

    def _disagreements(self):
        kube, held = self._kube, defaultdict(Counter)
        for item in kube.list("pods") + kube.list("persistentvolumeclaims"):
            held[lab_of(item)] += held_by(item)
        guarded = [
            set(map(lab_of, kube.list(each))) for each in ("resourcequotas", "networkpolicies")
        ]
        for lab in self._labs():
            told = self._admin.get(lab.path).body
            if told.get("state") != "ready" or not all(lab.name in each for each in guarded):
                yield f"{lab.name} is not ready, with its quota and its policy: {told}"
            elif (real := {key: float(held[lab.name][key]) for key in told["used"]}) != told[
                "used"
            ]:
                yield f"{lab.name} is said to use {told['used']}, and uses {real}"
        ours = {
            each["metadata"]["name"]
            for each in kube.list("namespaces")
            if "-lab-" in each["metadata"]["name"]
        }
        for namespace in ours - {f"{HUB_NAMESPACE}-lab-{lab.name}" for lab in self._labs()}:
            yield f"{namespace} has outlived its lab"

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
        """With disk to spare and all that runs stopped, every wait must come to its end."""
        left = []
        for lab in self._labs():
            budget = lab.read()["budget"]
            if budget["disk"] < 2**20:
                self._admin.patch(
                    lab.path, {"resources": {**budget, "disk": 2**20}, "anyway": True}
                )
            for each in lab.notebooks():
                if each["state"] == "running":
                    self._stop(lab, each["user"], each["name"])
            work = lab.notebooks() + self._admin.get(f"{lab.path}/jobs").body["items"]
            left += [
                each
                for each in work
                if each["state"] in ("waiting", "starting", "running", "stopping")
            ]
        left += [each["metadata"]["name"] for each in self._kube.list("waiters")]
        left += [each["metadata"]["name"] for each in self._kube.list("pods") if held_by(each)]
        return [f"This is stuck: {each}" for each in left]

    def _stop(self, lab, user, name):
        began = time.time()
        lab.cancel(name, user)
        self._journal.note(("stop", user, name), began)
