"""What must hold, judged from Kubernetes' own record and from what people were told."""

import re
import time
from collections import Counter, defaultdict

from tests.chaos.job_checker import wrongs_to_jobs
from tests.chaos.observer import (
    IN_FLIGHT_SECONDS,
    amounts,
    booked_until,
    bookings_of,
    clock,
    held_by,
    holder_of,
    is_a_run,
    is_beyond_the_budget,
    is_leaving,
    lab_of,
    notebook_of,
)
from tests.chaos.promise_checker import wrongs_to_promises
from tests.chaos.spare_checker import wrongs_of_spare_work
from tests.chaos.trash_checker import OBEYED_SECONDS, gone_for_good, wrongs_to_the_trash
from tests.chaos.work import TENANTS
from tests.rig.kube import HUB_NAMESPACE
from tests.rig.waiting import eventually

TENANT_CAP = {"cpu": 14, "memory": "40Gi", "vram": "56Gi"}
# A start can be cancelled just before its pod shows.
_SEEN_LATE_SECONDS = 1
# A pod that had no node this recently belongs to a start that failed, and nobody has used it.
_GIVEN_UP_SECONDS = 8
_MADE_BY = "chaos.labspawner.io/made-by"
CONFIG = f"""
import os
c.KubeSpawner.extra_annotations = {{"{_MADE_BY}": str(os.getpid())}}
"""


def check_the_record(department, observer):
    journal, history = department.journal, observer.history()
    for text in (
        *over_a_cap(history, journal),
        *stopped_for_no_reason(history, journal),
        *_lost(department.sandbox.kube, history, observer.files, journal),
        *wrongs_to_the_trash(history, journal),
        *_started_without_the_lease(history, journal),
        *wrongs_to_jobs(history, journal),
        *wrongs_to_promises(history, journal, TENANTS),
        *wrongs_of_spare_work(history, journal),
        *_exits_and_errors(department.sandbox, journal),
    ):
        journal.violation(text)


def check_orphans_are_shown(department, pods):
    """Of the pods that the hub has just forgotten, those that nobody has touched since."""
    admin, kube, journal = department.sandbox.admin, department.sandbox.kube, department.journal
    for pod in filter(notebook_of, pods):
        lab, (user, name) = lab_of(pod), notebook_of(pod)
        owner = department.clients[department.members.get(lab, [user])[0]]
        answers = [_items(each, f"labs/{lab}/notebooks") for each in (admin, owner)]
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


def check_bookings_are_kept(department):
    """A hub that has just come back lists each booking that is stored and has not ended."""

    def stored():
        labs = department.observer.present("lab")
        return {each.id for lab in labs for each in bookings_of(lab) if each.end > time.time()}

    if before := stored():
        listed = {each["id"] for each in _items(department.sandbox.admin, "lab-admin/bookings")}
        labs = department.sandbox.kube.list("labs", HUB_NAMESPACE)
        still = {each.id for lab in labs for each in bookings_of(lab)}
        for id in before & still & stored():
            department.journal.count("Checked", "bookings after a restart")
            if id not in listed:
                department.journal.violation(f"The booking {id} was lost by a restart")


def _items(client, path):
    """Another fault may keep the hub from knowing for a while."""

    def answered():
        answer = client.get(path)
        return answer.status != 503 and answer

    return eventually(answered, deadline=OBEYED_SECONDS).body.get("items", ())


def over_a_cap(history, journal):
    """At the moment that each pod or claim was made, or a claim was restored.

    Whether a pod had the right to be beyond the budget is judged with its job or its booking.
    """
    specs, holdings = {}, defaultdict(dict)
    for change in history:
        metadata = change.item["metadata"]
        if change.kind == "lab":
            specs[metadata["name"]] = change.item["spec"]
        if change.kind not in ("pod", "claim") or is_beyond_the_budget(change.item):
            continue
        lab, held = lab_of(change.item), held_by(change.item)
        is_new = not holdings[lab].get(metadata["uid"])
        holdings[lab][metadata["uid"]] = held
        if change.is_gone:
            del holdings[lab][metadata["uid"]]
        elif is_new and held:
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
                            f"{metadata['name']} took {whose} over its cap at {clock(change)}: "
                            f"{total[key]} of {most} {key}"
                        )


def stopped_for_no_reason(history, journal):
    born, running, unplaced = {}, set(), {}
    for change in history:
        if change.kind != "pod" or not (notebook := notebook_of(change.item)):
            continue
        pod, lab, uid = change.item, lab_of(change.item), change.item["metadata"]["uid"]
        life = (
            max(
                born.setdefault(uid, change.time) - _SEEN_LATE_SECONDS,
                change.time - OBEYED_SECONDS,
            ),
            change.time,
        )
        if any(
            each.get("reason") == "Unschedulable" for each in pod["status"].get("conditions", ())
        ):
            unplaced[uid] = change.time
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
            is_due = change.time >= (booked_until(pod) or float("inf"))
            if is_replaced or is_due or any(journal.has(reason, *life) for reason in reasons):
                continue
            if change.time - unplaced.get(uid, 0) < _GIVEN_UP_SECONDS:
                journal.count("Known gaps", "a start was given up just as its pod was placed")
            else:
                yield f"{notebook} of {lab} was stopped at {clock(change)}, and nobody asked"


def _lost(kube, history, files, journal):
    """Whatever went must have been pushed out of the trash, and all else must still be there."""
    went = gone_for_good(history, journal)
    for path, (lab, volume) in files.items():
        journal.count("Checked", "files")
        is_there = path.exists() and path.read_text() == path.parent.name
        if not went.get(path.parent.name, is_there):
            yield f"The file in {volume} of {lab} is lost"
    for lab, claim in journal.created:
        namespace = f"{HUB_NAMESPACE}-lab-{lab}"
        if claim:
            is_kept = went.get((lab, claim)) or kube.get("persistentvolumeclaims", namespace, claim)
        else:
            is_kept = kube.get("labs", HUB_NAMESPACE, lab) or journal.has(("lab", lab), 0)
        if not is_kept:
            yield f"{claim or 'The lab'} of {lab} is lost"


def _started_without_the_lease(history, journal):
    """Each notebook's pod and each run of a job names the process that made it."""
    holder, held_until, seen = None, {}, set()
    for change in history:
        item, uid = change.item, change.item["metadata"]["uid"]
        held_until[holder] = change.time
        if change.kind == "lease":
            holder = holder_of(item)
        is_a_start = (change.kind == "job" and is_a_run(item)) or (
            change.kind == "pod" and notebook_of(item)
        )
        if is_a_start and uid not in seen:
            seen.add(uid)
            journal.count("Checked", "starts under the Lease")
            maker = int(item["spec"].get("template", item)["metadata"]["annotations"][_MADE_BY])
            if change.time - held_until.get(maker, 0) > IN_FLIGHT_SECONDS:
                yield (
                    f"{item['metadata']['name']} was started at {clock(change)} by process "
                    f"{maker}, while {holder} had the Lease"
                )


def _exits_and_errors(sandbox, journal):
    exits = re.findall(r"The hub (?:exited with (\S+)\. |stopped)", sandbox.output)
    if exits != journal.exits:
        yield f"The hub should have exited with {journal.exits}, and did with {exits}"
    others = [path.read_text() for path in sandbox.folder.glob("second-hubs/*/hub.log")]
    for log in (sandbox.hub_log, *others):
        for line in log.splitlines():
            if "Uncaught exception" in line or "never retrieved" in line:
                yield f"A hub logged: {line}"
