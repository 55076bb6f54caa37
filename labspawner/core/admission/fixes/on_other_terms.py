"""Fixes for a job that asks for the same, but gives way to others or ends sooner."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from labspawner.core.admission.fixes.trial import Trial
from labspawner.core.base.durations import duration_in_words
from labspawner.core.base.refusals import Fix, FixKind, Kind, Promised, Reason
from labspawner.core.base.text import Text, _
from labspawner.core.ledger.promises import START_MARGIN
from labspawner.core.model.request import Plan

_MINUTE = timedelta(minutes=1)
# For the time that it takes to read the offer.
_TO_ACCEPT = timedelta(minutes=2)


def run_as_spare(gpus: int) -> Text:
    return _("Run on spare GPUs") if gpus else _("Run on spare CPUs")


def as_spare(trial: Trial, asked: Plan) -> Iterator[Fix]:
    request = trial.request
    if request.kind is not Kind.JOB or request.is_spare or "spare" in request.choices:
        return
    if (spare := Trial(trial.snapshot, replace(request, is_spare=True))).fits():
        label = run_as_spare(asked.workload.gpus)
        yield from spare.offer(FixKind.SPARE, label, _("run it as a spare job"), spare=True)


def ending_in_time(trial: Trial, reasons: Sequence[Reason]) -> Iterator[Fix]:
    """A time limit that ends before the booking of the cards that are free."""
    until = next((each.free_until for each in reasons if isinstance(each, Promised)), None)
    if until is None or trial.request.kind is not Kind.JOB:
        return
    minutes = (until - trial.snapshot.promises.now - START_MARGIN - _TO_ACCEPT) // _MINUTE
    shorter = Trial(trial.snapshot, replace(trial.request, time_limit=minutes * _MINUTE))
    if minutes > 0 and shorter.fits():
        limit = duration_in_words(minutes * _MINUTE)
        label = _("Submit with a time limit of {limit}", limit=limit)
        advice = _("submit it with a time limit of {limit}", limit=limit)
        yield from shorter.offer(FixKind.SHORTER, label, advice, minutes=minutes)
