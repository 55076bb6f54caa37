"""Telling whether a request is for what its page showed, or for a later thing of that name."""

from collections.abc import Sequence
from dataclasses import dataclass

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.core.admission.trash import Item
from labspawner.core.base.refusals import Code, Kind, refuse
from labspawner.core.base.text import Text, _
from labspawner.core.model.causes import run_id
from labspawner.core.model.labs import Lab, MemberKind
from labspawner.operations.activity.causes import present_run

WAITING = "waiting"
"""How a notebook is shown that has no run yet."""


@dataclass(frozen=True)
class Shown:
    """Each method refuses if something else than what was `shown` has the name now."""

    cache: ClusterCache

    def notebook(self, lab: str, user: str, name: str, shown: str | None) -> None:
        run = present_run(self.cache, user, lab, name)
        is_waiting = (Kind.NOTEBOOK, user, name) in self.cache.workloads.entries
        text = _("It was stopped and started again since this page was drawn.")
        if shown == WAITING:
            text = _("Its turn has come, so it is no longer waiting.")
        # One that has stopped meanwhile can be stopped again.
        _compare(shown, run_id(run) if run else WAITING if is_waiting else shown, text)

    def job(self, lab: Lab, name: str, shown: str | None) -> None:
        job = self.cache.workloads.jobs.get((lab.name, name))
        # A schedule's Cancel is meant for whichever round it has come to.
        _compare(shown, job.id if job and not job.repeats else shown, _another(name))

    def volume(self, lab: Lab, name: str, shown: str | None) -> None:
        volume = self.cache.ledger.volume(lab.namespace, name)
        _compare(shown, volume.uid if volume else shown, _another(name))

    def lab(self, lab: Lab, shown: str | None) -> None:
        _compare(shown, lab.id, _another(lab.name))

    def trash(self, latest_first: Sequence[Item], shown: str | None) -> None:
        """A trash is shown by its latest item."""
        text = _("More has come into the trash since this page was drawn.")
        _compare(shown, latest_first[0].id if latest_first else shown, text)

    def member(self, lab: Lab, kind: MemberKind, name: str, shown: str | None) -> None:
        roles = {each.role.value for each in lab.members if (each.kind, each.name) == (kind, name)}
        text = _("{name} was removed or given another role since this page was drawn.", name=name)
        _compare(shown, shown if shown in roles else None, text)


def _another(name: str) -> Text:
    return _("This page showed an earlier {name}, and another has that name now.", name=name)


def _compare(shown: str | None, now: str | None, why: Text) -> None:
    if shown is not None and shown != now:
        raise refuse(Code.STALE, _("{why} Nothing was done.", why=why))
