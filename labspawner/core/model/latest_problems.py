"""The latest refused or failed launch of each lab and of each member, until one succeeds."""

from labspawner.core.base.refusals import HOOK_REFUSED, Code, Kind, Problem
from labspawner.core.base.text import Text, _, from_stored
from labspawner.core.model.events import Action, Event
from labspawner.core.model.labs import Lab

# These are about one request or one person, and say nothing of the lab.
_PERSONAL = {Code.NOT_ALLOWED, Code.INVALID_OPTION, Code.NAME_TAKEN, Code.STORAGE_CLASS_NOT_ALLOWED}


class LatestProblems:
    def __init__(self) -> None:
        self._by_lab_id: dict[str, Problem] = {}
        self._refusals: dict[str, dict[str, Text]] = {}

    def of(self, lab: Lab) -> Problem | None:
        """The lab's own problem or suspension, or else that of its latest launch."""
        return lab.problem or lab.suspension or self._by_lab_id.get(lab.id or "")

    def refusal_of(self, lab: Lab, user: str | None) -> Text | None:
        """Why this person's latest notebook was refused, which is no concern of other members."""
        return self._refusals.get(lab.id or "", {}).get(user or "")

    def hear(self, event: Event) -> None:
        details = event.details
        if event.lab_id is None:
            return
        if event.action in (Action.LAB_RESIZED, Action.LAB_DELETED):
            self._refusals.pop(event.lab_id, None)
        elif event.action in (Action.LAUNCHED, Action.WAIT_BEGAN):
            self._refusals.get(event.lab_id, {}).pop(details["user"], None)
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
            if event.action is Action.REFUSED:
                own = self._refusals.setdefault(event.lab_id, {})
                own[details["user"]] = from_stored(details["problem"])
