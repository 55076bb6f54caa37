"""Each lab's latest refused or failed launch, until a later one succeeds."""

from labspawner.core.base.refusals import HOOK_REFUSED, Code, Kind, Problem
from labspawner.core.base.text import _, from_stored
from labspawner.core.model.events import Action, Event
from labspawner.core.model.labs import Lab

# These are about one request or one person, and say nothing of the lab.
_PERSONAL = {Code.NOT_ALLOWED, Code.INVALID_OPTION, Code.NAME_TAKEN, Code.STORAGE_CLASS_NOT_ALLOWED}


class LatestProblems:
    def __init__(self) -> None:
        self._by_lab_id: dict[str, Problem] = {}

    def of(self, lab: Lab) -> Problem | None:
        """The lab's own problem or suspension, or else that of its latest launch."""
        return lab.problem or lab.suspension or self._by_lab_id.get(lab.id or "")

    def hear(self, event: Event) -> None:
        details = event.details
        if event.lab_id is None:
            return
        if event.action in (Action.LAUNCHED, Action.LAB_RESIZED, Action.LAB_DELETED):
            self._by_lab_id.pop(event.lab_id, None)
        elif (event.action is Action.FAILED and details["code"] != HOOK_REFUSED) or (
            event.action is Action.REFUSED
            and details["subject"] == Kind.NOTEBOOK
            and details["code"] not in _PERSONAL
        ):
            text = _(
                "{user}'s notebook {name}: {problem}",
                user=details["user"],
                name=details["name"] or _("default"),
                problem=from_stored(details["problem"]),
            )
            self._by_lab_id[event.lab_id] = Problem(details["code"], text)
