"""What must hold for work beyond the budget: it gives way, and the quota lets only it through."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from math import inf

from tests.chaos.observer import (
    allowed_by,
    amounts,
    asked_for,
    clock,
    held_by,
    is_a_run,
    is_beyond_the_budget,
    is_leaving,
    is_spare,
    lab_of,
    outcome_of,
    stored_job,
)
from tests.chaos.trash_checker import OBEYED_SECONDS

GRACE_SECONDS = 2
# The grace period, and the longest pause of the scheduler, on a machine that is short of CPU.
_ROOM_SECONDS = 30
# A quota is widened before its pod is made, and by what the hub knew a moment earlier.
_AROUND_SECONDS = 10


@dataclass
class _Life:
    pod: dict
    """The last that was seen of it."""
    takes: Counter
    born: float
    placed: float = inf
    leaves: float = inf
    ends: float = inf


def wrongs_of_spare_work(history, journal):
    lives = _lives(history)
    yield from _kept_from_room(lives, journal)
    yield from _too_wide(history, lives, journal)


def _lives(history):
    lives = {}
    for change in (each for each in history if each.kind == "pod"):
        pod, now = change.item, change.time
        life = lives.setdefault(pod["metadata"]["uid"], _Life(pod, held_by(pod), now))
        life.pod = pod
        if pod["spec"].get("nodeName"):
            life.placed = min(life.placed, now)
        if change.is_gone or not held_by(pod):
            life.ends = min(life.ends, now)
        life.leaves = min(life.leaves, life.ends, now if is_leaving(pod) else inf)
    return list(lives.values())


def _kept_from_room(lives, journal):
    """A pod that had no node for long, with no fault in force, while one spare job ran on."""
    spare = [each for each in lives if is_spare(each.pod)]
    for life in (each for each in lives if not is_spare(each.pod)):
        journal.count("Checked", "pods for room")
        until = min(life.placed, life.leaves)
        since = until - _ROOM_SECONDS if until < inf else life.born
        if life.born <= since and not journal.has("fault", since, until):
            names = [
                each.pod["metadata"]["name"]
                for each in spare
                if each.placed <= since and each.leaves >= until - _AROUND_SECONDS
            ]
            if names:
                name = life.pod["metadata"]["name"]
                yield f"{name} of {lab_of(life.pod)} got no room, while the spare {names} ran on"


def _too_wide(history, lives, journal):
    """Judged whenever a quota rises with no fault in force. `settling` sees that it falls again."""
    work, budgets, allowed = _beyond_the_budgets(history, lives), defaultdict(list), {}
    for change in history:
        lab, now = lab_of(change.item), change.time
        if change.kind == "lab":
            budget = amounts(change.item["spec"]["resources"])
            earlier = budgets[lab := change.item["metadata"]["name"]]
            if not earlier or earlier[-1][1] != budget:
                earlier.append((now, budget))
        if change.kind != "quota" or not (hard := allowed_by(change.item)):
            continue
        risen, allowed[lab] = hard - allowed.get(lab, Counter()), hard
        # A fault can cut off a launch between the widening and its pod.
        if journal.has("fault", now - _AROUND_SECONDS, now + _AROUND_SECONDS):
            continue
        # A resize writes a widening again that is about to go.
        is_resized = now - budgets[lab][-1][0] < _AROUND_SECONDS
        around = OBEYED_SECONDS if is_resized else _AROUND_SECONDS
        recent = [each for time, each in budgets[lab] if time <= now - around][-1:]
        recent += [each for time, each in budgets[lab] if time > now - around]
        for key in (key for key in risen if hard[key] > budgets[lab][-1][1][key]):
            journal.count("Checked", "widened quotas")
            wider = hard[key] - max(each[key] for each in recent)
            taken = sum(
                takes[key]
                for born, ends, takes in work[lab]
                if born - around <= now <= ends + around
            )
            if wider > taken:
                yield (
                    f"The quota of {lab} was widened by {wider} {key} at {clock(change)}, for "
                    f"work that takes {taken}"
                )


def _beyond_the_budgets(history, lives):
    """For each lab, when each such pod was there, and when a spare job ended that never had one."""
    work, has_run = defaultdict(list), set()
    for life in (each for each in lives if is_beyond_the_budget(each.pod)):
        work[lab_of(life.pod)].append((life.born, life.ends, life.takes))
        has_run.add(life.pod["metadata"]["labels"].get("labspawner.io/launch"))
    cut_short = {}
    for change in (each for each in history if each.kind == "job"):
        job, stored = change.item, stored_job(change.item)
        had_a_pod = is_a_run(job) and job["metadata"]["labels"]["labspawner.io/launch"] in has_run
        is_over = outcome_of(job) or (change.is_gone and is_a_run(job))
        if stored["spec"].get("spare") and is_over and not had_a_pod:
            span = change.time, change.time, asked_for(stored["options"])
            cut_short.setdefault((lab_of(job), stored["name"]), span)
    for (lab, _name), span in cut_short.items():
        work[lab].append(span)
    return work
