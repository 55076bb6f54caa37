"""Telling a lab's members that it was suspended, deleted or is back, or that they lost a role."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.pacing import yielding
from labspawner.controllers.runner import Controller
from labspawner.core.base.text import Text, _, moment
from labspawner.core.model.causes import Cause, CauseKind
from labspawner.core.model.events import Action, Clock, Event, Events
from labspawner.core.model.labs import Lab, Role
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.servers import People

_OF_THE_LAB = (Action.LAB_SUSPENDED, Action.LAB_RESUMED, Action.LAB_DELETED, Action.LAB_UNDELETED)
_OF_MEMBERS = (Action.MEMBER_SET, Action.MEMBER_REMOVED)


@dataclass(frozen=True)
class _Change:
    event: Event
    before: Lab
    after: Lab


class LabNewsController(Controller[str]):
    """Keyed by lab. It follows events, since only they say who acted, who is not told."""

    name = "lab_news"
    needs_lease = False

    def __init__(
        self, cache: ClusterCache, people: People, events: Events, notifier: Notifier, clock: Clock
    ) -> None:
        super().__init__(clock)
        self._cache = cache
        self._people = people
        self._notifier = notifier
        self._latest = dict(cache.labs.by_name)
        self._before: dict[str, Lab] = {}
        """Each lab as it was before its members last changed, until an event has told of that."""
        self._untold: dict[str, list[_Change]] = {}
        cache.changes.follow("lab", self._see_lab)
        events.subscribe(self._hear)

    async def reconcile(self, name: str) -> None:
        for change in self._untold.pop(name, ()):
            async for user, kind, text in yielding(self._news(change)):
                if user != change.event.actor:
                    self._notifier.send(user, text, name, Cause(kind))

    def _see_lab(self, name: str) -> None:
        earlier, lab = self._latest.pop(name, None), self._cache.labs.by_name.get(name)
        if lab is None:
            self._before.pop(name, None)
            return
        self._latest[name] = lab
        if earlier and earlier.members != lab.members:
            self._before[name] = earlier

    def _hear(self, event: Event) -> None:
        lab = self._latest.get(event.lab)
        before = lab if event.action in _OF_THE_LAB else None
        if event.action in _OF_MEMBERS:
            # A roster is one write with an event for each member. The first stands for them all.
            before = self._before.pop(event.lab, None)
        if lab and before:
            self._untold.setdefault(lab.name, []).append(_Change(event, before, lab))
            self.queue.add(lab.name)

    def _news(self, change: _Change) -> Iterator[tuple[str, CauseKind, Text]]:
        lab, roles = change.after, self._roles(change.after)
        if change.event.action in _OF_THE_LAB:
            if news := _of_the_lab(change.event, lab):
                yield from ((user, *news) for user in roles)
            return
        for user, earlier in self._roles(change.before).items():
            if user not in roles:
                text = _(
                    "You were removed from lab {lab}. You can still download your files.",
                    lab=lab.name,
                )
                yield user, CauseKind.REMOVED, text
            elif roles[user] is Role.VIEWER and earlier is not Role.VIEWER:
                text = _(
                    "You are now a viewer of lab {lab}, and can no longer launch there. "
                    "Your files are kept.",
                    lab=lab.name,
                )
                yield user, CauseKind.MADE_VIEWER, text

    def _roles(self, lab: Lab) -> dict[str, Role]:
        """Everyone's highest role, by name or through a group."""
        roles = dict(lab.users)
        for group, role in lab.groups.items():
            for user in self._people.in_group(group):
                if user not in roles or role.rank > roles[user].rank:
                    roles[user] = role
        return roles


def _of_the_lab(event: Event, lab: Lab) -> tuple[CauseKind, Text] | None:
    if event.action is Action.LAB_DELETED and (until := event.details.get("trash_until")):
        text = _(
            "{user} deleted lab {lab}. Until {time}, an owner can restore it with all its files.",
            user=event.actor or _("An administrator"),
            lab=lab.name,
            time=moment(datetime.fromisoformat(until)),
        )
        return CauseKind.LAB_DELETED, text
    if event.action is Action.LAB_UNDELETED:
        return CauseKind.RESUMED, _("Lab {lab} is back, with all its files.", lab=lab.name)
    if event.action is Action.LAB_DELETED:
        text = _("Lab {lab} was deleted, with all its files.", lab=lab.name)
        if event.actor:
            text = _(
                "{user} deleted lab {lab}, with all its files.", user=event.actor, lab=lab.name
            )
        return CauseKind.LAB_DELETED, text
    if event.action is Action.LAB_SUSPENDED and lab.suspension:
        return CauseKind.SUSPENDED, lab.suspension.text
    if event.action is Action.LAB_RESUMED and not lab.suspension:
        return CauseKind.RESUMED, _("Lab {lab} can be used again.", lab=lab.name)
    return None
