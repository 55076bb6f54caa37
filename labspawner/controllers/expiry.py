"""What happens to a lab on a date: warnings, ends, and boosts that lapse."""

import functools
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from hashlib import sha256

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.objects.labs import read_end
from labspawner.cluster.stores.labs import LabStore
from labspawner.cluster.stores.writes import redone_if_outdated
from labspawner.controllers.runner import Controller
from labspawner.core.base.resources import NOTHING
from labspawner.core.base.text import Text, _, moment, written
from labspawner.core.model.causes import Cause, CauseKind, member_name
from labspawner.core.model.events import Action, Clock, Events
from labspawner.core.model.labs import Lab, Member, Role
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.servers import People

_EARLIEST = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class _Due:
    """`key` is noted on the lab once it is done, so that a restart of the hub repeats nothing."""

    key: str
    time: datetime
    whose: Member | None
    text: Text
    cause: Cause
    action: Action | None = None


class ExpiryController(Controller[str]):
    """Keyed by lab."""

    name = "expiry"

    def __init__(
        self,
        cache: ClusterCache,
        store: LabStore,
        locks: KeyedLocks,
        people: People,
        events: Events,
        notifier: Notifier,
        clock: Clock,
    ) -> None:
        super().__init__(clock)
        self._cache = cache
        self._store = store
        self._locks = locks
        self._people = people
        self._events = events
        self._notifier = notifier
        cache.changes.follow("lab", self.queue.add)
        self.queue.add_all(cache.labs.by_name)

    @redone_if_outdated
    async def reconcile(self, name: str) -> timedelta | None:
        labs = self._cache.labs
        async with self._locks.held(name):
            lab, now = labs.by_name.get(name), self.clock()
            if lab is None or lab.budget == NOTHING:
                return None
            dues = list(self._dues(lab))
            passed = [due for due in dues if due.time <= now]
            if passed:
                labs.refresh_if_aged(name)
            done: list[str] = labelling.json_annotation(labs.objects[name], labelling.ANNOUNCED, [])
            news = [due for due in passed if due.key not in done]
            # What was called off is forgotten, since its notice is withdrawn and it may come back.
            if news or set(done) - {due.key for due in dues}:
                note = {labelling.ANNOUNCED: json.dumps([due.key for due in passed])}
                await self._store.change(lab, {"metadata": {"annotations": note}})
        # Worked out once for a whole class that ends together.
        staying = functools.cache(functools.partial(self._staying_after, lab))
        for due in news:
            self._announce(lab, due, passed, staying)
        return min((due.time - self.clock() for due in dues if due.time > now), default=None)

    def _dues(self, lab: Lab) -> Iterator[_Due]:
        warning = self._cache.policy.end_warning
        for whose, end in ((None, lab.ends), *((each, each.ends) for each in lab.members)):
            if end is None:
                continue
            key, time = (
                sha256(
                    f"{whose and (whose.kind, whose.name)} {end}".encode(errors="replace")
                ).hexdigest()[:8],
                moment(end),
            )
            if whose:
                soon = _(
                    "Your membership ends at {time}. Your work here stops then, and your "
                    "files are kept.",
                    time=time,
                )
                over, action = (
                    _("Your membership has ended. You can still download your files."),
                    Action.MEMBER_ENDED,
                )
            else:
                soon = _(
                    "This lab ends at {time}. Its work stops then, and its files are kept.",
                    time=time,
                )
                over, action = (
                    _("This lab has ended. You can still download your files."),
                    Action.LAB_ENDED,
                )
            cause = Cause(CauseKind.ENDED, member_name(whose) if whose else "", terms=written(end))
            warn_at = max(end, _EARLIEST + warning) - warning
            yield _Due(
                f"{key}-soon", warn_at, whose, soon, replace(cause, kind=CauseKind.ENDS_SOON)
            )
            yield _Due(key, end, whose, over, cause, action)
        boost = self._cache.labs.objects[lab.name]["spec"].get("boost")
        if boost and (until := read_end(boost["until"])):
            yield _Due(
                f"boost-{until}",
                until,
                None,
                _("This lab's boost has lapsed. What is running goes on."),
                Cause(CauseKind.BOOST_LAPSED),
                Action.BOOST_ENDED,
            )

    def _announce(
        self, lab: Lab, due: _Due, passed: list[_Due], staying: Callable[[datetime], set[str]]
    ) -> None:
        if due.action:
            details = {due.whose.kind: due.whose.name} if due.whose else {}
            self._events.publish(due.action, None, lab.name, **details)
        elif any(f"{each.key}-soon" == due.key for each in passed):
            return
        members = [due.whose] if due.whose else lab.members
        if due.action is Action.BOOST_ENDED:
            members = [each for each in members if each.role is Role.OWNER]
        users = self._users_of(members)
        if due.whose and due.whose.ends:
            users -= staying(due.whose.ends)
        for user in users:
            self._notifier.send(user, due.text, lab.name, due.cause)

    def _staying_after(self, lab: Lab, end: datetime) -> set[str]:
        """Those whom some membership lets launch after that time."""
        return self._users_of(each for each in lab.members if each.role_at(end) is not Role.VIEWER)

    def _users_of(self, members: Iterable[Member]) -> set[str]:
        return {
            user
            for each in members
            for user in ([each.name] if each.kind == "user" else self._people.in_group(each.name))
        }
