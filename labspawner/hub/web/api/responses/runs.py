"""A run as JSON, and all that JupyterLab's extension shows, in its reader's language.

A notebook keeps the extension that it started with, so no key here is ever removed.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from labspawner.core.base.durations import duration_in_words
from labspawner.core.base.resources import Resource, Resources
from labspawner.core.base.text import Language, Value, _, ngettext, some_of
from labspawner.core.model.jobs import JobState
from labspawner.core.model.labs import Lab
from labspawner.hub.web.api.responses.notices import NoticeModel
from labspawner.hub.web.form_choices import STATE_NAMES
from labspawner.hub.web.gauges import Gauge, gauge
from labspawner.operations.workloads.jobs import SeenJob
from labspawner.operations.workloads.outlook import Outlook

_WORDS = {
    "cancel": _("Cancel"),
    "cancel_job": _("Cancel the job {name}?"),
    "close": _("Close"),
    "cpu": _("CPU"),
    "decline": _("Not now"),
    "dismiss": _("Dismiss"),
    "empty_log": _("It has printed nothing."),
    "files_kept": _("Its files are kept."),
    "gpus": _("GPUs"),
    "handover": _("Submit and stop the notebook"),
    "job_name": _("Job name"),
    "jobs": _("My jobs"),
    "keep": _("Keep it"),
    "lab": _("Lab"),
    "memory": _("Memory"),
    "minutes": _("Time limit in minutes"),
    "more": _("Show all"),
    "no_jobs": _("No jobs yet"),
    "not_saved": _("These could not be saved: {names}."),
    "notebook": _("This notebook"),
    "notices": _("Notices"),
    "open_job": _("Open its page"),
    "open_lab": _("Open the lab"),
    "release": _("Release and stop"),
    "release_hint": _("Saves your open documents, and stops the notebook."),
    "rescue": _("Keep this tab open, and save them once the notebook runs again."),
    "run": _("Run as a job"),
    "run_hint": _("It gets this notebook's environment, files, variables and secrets."),
    "start": _("Start again"),
    "stop_anyway": _("Stop it now"),
    "stopped": _("This notebook has stopped"),
    "submit": _("Submit"),
    "submitted": _("The job {name} was submitted."),
    "unreachable": _("The hub does not answer. Your work here goes on."),
    "unsaved": _("These have changes that are only in this tab: {names}."),
    "vram": _("VRAM"),
}


class PartitionModel(TypedDict):
    name: str
    minutes: float | None


class LimitModel(TypedDict):
    """A job's own time limit, or 0 if it has only its partition's or none."""

    minutes: float


class RunModel(TypedDict):
    """The notebook or job whose token this is.

    `job_options` would give a job its environment and files, and `profile_keys` are those of them
    that belong to its profile. `amounts` are the CPU, memory and GPUs that it asked for by name.
    """

    lab: str
    user: str
    kind: Literal["notebook", "job"]
    name: str
    job_options: dict[str, Any]
    profile_keys: list[str]
    amounts: dict[str, Any]
    partitions: list[PartitionModel]


class GaugeModel(TypedDict):
    """`beyond` says what spare jobs and work on bookings hold besides."""

    name: str
    reading: str
    percent: float
    beyond: list[str]


class JobLineModel(TypedDict):
    name: str
    state: JobState
    label: str
    detail: str
    has_ended: bool


class PanelModel(TypedDict):
    gauges: list[GaugeModel]
    reserved: str
    used: str | None
    jobs: list[JobLineModel]


class StatusModel(TypedDict):
    """What JupyterLab's extension shows. While it `stops_soon`, open documents are saved."""

    lab: str
    line: str
    is_urgent: bool
    stops_at: str | None
    stops_soon: bool
    problem: str | None
    notices: list[NoticeModel]
    lab_url: str
    ticket: str
    words: dict[str, str]
    panel: NotRequired[PanelModel]


def words_in(language: Language) -> dict[str, str]:
    """The extension's own texts, whose placeholders it fills in."""
    return {key: language.translations.gettext(text.message) for key, text in _WORDS.items()}


def status_line(lab: Lab, used: Resources, outlook: Outlook, now: datetime) -> Iterator[Value]:
    yield lab.name
    if lab.budget.vram:
        yield _("{amount} VRAM", amount=gauge(Resource.VRAM, used.vram, lab.budget.vram).reading)
    else:
        reading = gauge(Resource.MEMORY, used.memory, lab.budget.memory).reading
        yield _("{amount} memory", amount=reading)
    if outlook.stops_at:
        yield _("stops in {duration}", duration=duration_in_words(outlook.stops_at - now))
    if askers := outlook.askers:
        names = some_of(askers, 2)
        yield ngettext("{names} is waiting", "{names} are waiting", len(askers), names=names)
    elif outlook.is_wanted:
        yield _("someone is waiting")


def gauge_model(each: Gauge, language: Language) -> GaugeModel:
    name, reading = language.say(each.name), language.say(each.reading)
    beyond = list(map(language.say, each.beyond))
    return {"name": name, "reading": reading, "percent": each.percent, "beyond": beyond}


def job_line_model(seen: SeenJob, language: Language) -> JobLineModel:
    outcome = seen.job.outcome
    detail: Value = outcome.problem.text if outcome and outcome.problem else ""
    if seen.task_counts and not outcome:
        total = sum(seen.task_counts.values())
        done = seen.task_counts[JobState.SUCCEEDED]
        detail = _("{done} of {total} tasks have succeeded", done=done, total=total)
    elif seen.standing:
        detail = seen.standing.summary
    elif seen.making_room:
        detail = seen.making_room
    elif seen.job.spec.spare and not outcome:
        detail = _("Spare job")
    return {
        "name": seen.job.name,
        "state": seen.state,
        "label": language.say(STATE_NAMES[seen.state]),
        "detail": language.say(detail),
        "has_ended": outcome is not None,
    }
