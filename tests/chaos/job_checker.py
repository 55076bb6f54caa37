"""What must hold for each job, judged from its Jobs and pods in Kubernetes' own record."""

import json
from collections import defaultdict
from dataclasses import dataclass, field

from tests.chaos.observer import (
    amounts,
    asked_for,
    booked_until,
    is_spare,
    lab_of,
    outcome_of,
    stored_job,
)

# What a job may be told when a fault has taken its pod.
_TOLD_OF_A_FAULT = ("node_lost", "pod_deleted", "pod_lost")


@dataclass
class _Story:
    lab: str = ""
    user: str = ""
    stored: dict = field(default_factory=dict)
    pods: dict = field(default_factory=dict)
    """The last that was seen of each, in the order in which they were made."""
    drained: dict = field(default_factory=dict)
    """Why the hub ended a run, by its launch."""
    has_succeeded: bool = False
    outcomes: list = field(default_factory=list)

    @property
    def name(self):
        """For a task, its array's."""
        return self.stored["name"].partition("_")[0]

    @property
    def is_an_array(self):
        return "array" in self.stored["spec"] and "task" not in self.stored


def wrongs_to_jobs(history, journal):
    stories, budgets = _stories(history), defaultdict(list)
    for change in history:
        if change.kind == "lab":
            budgets[change.item["metadata"]["name"]].append(change.item["spec"]["resources"])
    for lab, name in journal.submitted:
        if (lab, name) not in stories:
            yield f"The job {name} of {lab} is lost: it was accepted, and never stored"
    for (lab, name), story in stories.items():
        journal.count("Checked", "jobs")
        for text in _wrongs(story, budgets[lab], journal):
            yield f"The job {name} of {lab} {text}"


def _stories(history):
    stories, by_launch = defaultdict(_Story), {}
    for change in history:
        metadata = change.item["metadata"]
        launch = metadata.get("labels", {}).get("labspawner.io/launch")
        if change.kind == "job":
            stored = stored_job(change.item)
            story = by_launch[launch] = stories[lab_of(change.item), stored["name"]]
            story.lab, story.stored = lab_of(change.item), stored
            story.user = metadata["annotations"]["labspawner.io/user"]
            if why := metadata["annotations"].get("labspawner.io/drained"):
                story.drained[launch] = why
            if (outcome := outcome_of(change.item)) and outcome not in story.outcomes:
                story.outcomes.append(outcome)
        elif change.kind == "pod" and launch in by_launch:
            story = by_launch[launch]
            story.pods[metadata["uid"]] = change.item
            story.has_succeeded |= change.item["status"]["phase"] == "Succeeded"
    for story in (each for each in stories.values() if each.is_an_array):
        first, last = map(int, story.stored["spec"]["array"].split("-"))
        tasks = (
            stories.get((story.lab, f"{story.name}_{each}")) for each in range(first, last + 1)
        )
        story.has_succeeded = all(each and _was_told_success(each) for each in tasks)
    return dict(stories)


def _was_told_success(story):
    return any(each["state"] == "succeeded" for each in story.outcomes)


def _wrongs(story, budgets, journal):
    *earlier, last = list(story.pods) or [None]
    spec, gave_way = story.stored["spec"], set()
    for uid, pod in story.pods.items():
        if is_spare(pod) and not spec.get("spare"):
            yield "ran as a spare job, and nobody asked"
        if why := story.drained.get(pod["metadata"]["labels"]["labspawner.io/launch"]):
            journal.count("Queued again", why)
            gave_way.add(uid)
            if not _may_give_way(why, pod, spec):
                yield f"was stopped as {why}, which is not for such a job"
        elif is_spare(pod) and uid != last and not pod["spec"].get("nodeName"):
            # Other work is admitted as if it were not there, and can reach its card first.
            journal.count("Queued again", "never placed")
            gave_way.add(uid)
    may_run_again = spec.get("requeue") or spec.get("spare")
    if not all(
        uid in gave_way or (may_run_again and journal.has(("pod", uid), 0)) for uid in earlier
    ):
        yield f"ran twice, in {[pod['metadata']['name'] for pod in story.pods.values()]}"
    if journal.has(("lab", story.lab), 0):
        return
    if not story.outcomes:
        yield "is lost: it never came to an end"
    for outcome in story.outcomes:
        code = (outcome["problem"] or {}).get("code")
        journal.count("Jobs", code or outcome["state"])
        if not _is_true(outcome["state"], code, story, last, budgets, journal):
            yield f"was given an end that nothing explains: {json.dumps(outcome)}"


def _may_give_way(why, pod, spec):
    """Work with a time limit may have been lent a card until its booking."""
    rights = {
        "gave_way": is_spare(pod),
        "booking_ended": booked_until(pod),
        "card_booked": spec.get("minutes"),
    }
    return rights.get(why)


def _is_true(state, code, story, last, budgets, journal):
    if state == "succeeded":
        return story.has_succeeded
    if code == "tasks_failed":
        return story.is_an_array and not story.has_succeeded
    if code in ("removed", "not_allowed", "not_found"):
        return journal.has(("member", story.lab, story.user), 0)
    if state == "cancelled":
        return journal.has(("job", story.lab, story.name), 0)
    if code in _TOLD_OF_A_FAULT:
        return journal.has(("pod", last), 0)
    if code == "lab_too_small":
        asked = asked_for(story.stored["options"])
        return any(asked - amounts(budget) for budget in budgets)
    return False
