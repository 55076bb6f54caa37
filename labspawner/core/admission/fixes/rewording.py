"""A refusal's fixes for a request that saves a notebook's settings or submits a job."""

from dataclasses import replace

from labspawner.core.base.refusals import Fix, FixKind, Refusal
from labspawner.core.base.text import Text, _

# A label and its advice, by the kind of fix and whether its own label has values, which carry over.
_Words = dict[tuple[FixKind, bool], tuple[Text, Text]]

_SAVING: _Words = {
    (FixKind.SMALLER, True): (_("Save with {amounts}"), _("save it with {amounts}")),
    (FixKind.NO_GPU, False): (_("Save without a GPU"), _("save it without a GPU")),
    (FixKind.NO_GPU, True): (
        _("Save without a GPU and with {amounts}"),
        _("save it without a GPU and with {amounts}"),
    ),
    (FixKind.NO_VOLUME, True): (_("Save without {volume}"), _("save it without {volume}")),
    (FixKind.OTHER_MODEL, True): (_("Save with {model}"), _("save it with {model}")),
    (FixKind.OTHER_PARTITION, True): (
        _("Save with partition {name}"),
        _("save it with partition {name}"),
    ),
}
_SUBMITTING: _Words = {
    (FixKind.SMALLER, True): (_("Submit with {amounts}"), _("submit it with {amounts}")),
    (FixKind.NO_GPU, False): (_("Submit without a GPU"), _("submit it without a GPU")),
    (FixKind.NO_GPU, True): (
        _("Submit without a GPU and with {amounts}"),
        _("submit it without a GPU and with {amounts}"),
    ),
    (FixKind.NO_VOLUME, True): (_("Submit without {volume}"), _("submit it without {volume}")),
    (FixKind.OTHER_MODEL, True): (_("Submit on {model}"), _("submit it on {model}")),
    (FixKind.OTHER_PARTITION, True): (
        _("Submit in partition {name}"),
        _("submit it in partition {name}"),
    ),
}


def for_saving(refusal: Refusal) -> Refusal:
    """Keep the fixes that change only the settings, since saving takes no other step."""
    return _with_fixes(refusal, [_reworded(fix, _SAVING) for fix in refusal.fixes])


def for_a_job(refusal: Refusal, *, asks_for_a_workspace: bool, may_start_now: bool) -> Refusal:
    """Keep the same, and stopping a notebook. A job's workspace and `after` tie it to its lab."""
    as_they_are = {FixKind.SPARE, FixKind.SHORTER, *([FixKind.STOP] if may_start_now else ())}
    fixes = [
        fix if fix.kind in as_they_are else _reworded(fix, _SUBMITTING) for fix in refusal.fixes
    ]
    if not asks_for_a_workspace:
        # A fix spells out the lab's defaults, and a job that names a workspace gets a new one.
        fixes = [_without(fix, "workspace") for fix in fixes if fix]
    return _with_fixes(refusal, fixes)


def _without(fix: Fix, option: str) -> Fix:
    return replace(fix, options={key: fix.options[key] for key in fix.options if key != option})


def _reworded(fix: Fix, words: _Words) -> Fix | None:
    if (found := words.get((fix.kind, bool(fix.label.values)))) is None:
        return None
    label, advice = found
    return replace(
        fix,
        label=replace(label, values=fix.label.values),
        advice=replace(advice, values=fix.advice.values),
    )


def _with_fixes(refusal: Refusal, fixes: list[Fix | None]) -> Refusal:
    kept = filter(None, fixes)
    return Refusal(refusal.reasons, kept, subject=refusal.subject, asker=refusal.asker)
