"""Withdrawing notices whose cause is gone, and telling those who asked of a release."""

from datetime import timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.controllers.runner import Controller
from labspawner.core.base.refusals import Kind, Refusal
from labspawner.core.model.events import Action, Clock, Event, Events
from labspawner.core.model.labs import Person
from labspawner.core.model.request import Key
from labspawner.history.notices import Notice
from labspawner.operations.activity.causes import wait_of, waiting_for
from labspawner.operations.activity.inbox import Inbox
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.admin.accounts import PendingChanges
from labspawner.operations.servers import People

# A reservation ends, and a question ages, without a word to this controller.
_POLL = timedelta(seconds=30)
_WHILE_UNAVAILABLE = timedelta(seconds=10)


class NoticeController(Controller[str | None]):
    """Keyed by recipient. None finds those who had a question when the hub started.

    Readers never see a notice whose cause is gone, whether or not this has deleted it yet.
    """

    name = "notices"
    workers = 2

    def __init__(
        self,
        cache: ClusterCache,
        inbox: Inbox,
        notifier: Notifier,
        people: People,
        pending: PendingChanges,
        events: Events,
        clock: Clock,
    ) -> None:
        super().__init__(clock)
        self._cache = cache
        self._inbox = inbox
        self._store = notifier.store
        self._people = people
        self._pending = pending
        self._questions: dict[str, dict[str, Notice]] = {}
        """Those that stand, by recipient and id."""
        self._asked_in: dict[str, set[str]] = {}
        """For each lab, who has a question about it."""
        self._asked_by: dict[str, dict[tuple[str, str], Notice]] = {}
        """For each asker, their questions by recipient and id."""
        self._given_up: set[str] = set()
        """The ids of questions whose askers were seen to start or to leave the waitlist."""
        notifier.question_listeners.append(self._see_question)
        notifier.review_listeners.append(self.queue.add)
        cache.changes.follow("pod", self._see_pod)
        cache.workloads.entry_listeners.append(self._see_entry)
        pending.listeners.append(lambda change: self.queue.add_all(change.names))
        events.subscribe(self._hear)
        self.queue.add(None)

    async def reconcile(self, user: str | None) -> timedelta | None:
        try:
            if user is None:
                self.queue.add_all(await self._store.asked())
                return None
            # Halfway through a renaming, their runs and roles would seem to be gone.
            return _WHILE_UNAVAILABLE if self._pending.involve(user) else await self._review(user)
        except Refusal:
            # An outage of the history is reported by those who write to it.
            return _WHILE_UNAVAILABLE

    async def _review(self, user: str) -> timedelta | None:
        if not (user in self._questions or await self._store.of(user)):
            return None
        known = dict(self._questions.get(user, {}))
        person = self._people.find(user) or Person(user)
        standing = {each.id: each for each in await self._inbox.review(person, self._given_up)}
        for id in known.keys() - standing.keys():
            self._forget(known[id])
        for question in standing.values():
            self._remember(question)
        return _POLL if standing else None

    def _see_question(self, question: Notice) -> None:
        self._remember(question)
        self.queue.add(question.recipient)

    def _see_pod(self, pod_key: str) -> None:
        if lab := self._cache.labs.by_name.at(pod_key.partition("/")[0]):
            self.queue.add_all(self._asked_in.get(lab.name, ()))

    def _see_entry(self, key: Key) -> None:
        if key[0] is Kind.NOTEBOOK:
            self.queue.add_all(each.recipient for each in self._asked_by.get(key[1], {}).values())

    def _hear(self, event: Event) -> None:
        user, name = event.details.get("user", ""), event.details.get("name", "")
        if event.action in (Action.LAUNCHED, Action.STOPPED):
            self.queue.add(user)
        if event.action not in (Action.LAUNCHED, Action.WAIT_LEFT):
            return
        # Someone who asked before they joined the waitlist leaves no trace of having left it.
        for question in self._asked_by.get(user, {}).values():
            wait = wait_of(question)
            has_started_it = event.action is Action.LAUNCHED and self._is_in_the_waitlist(
                user, name
            )
            if wait.is_for(event.lab, name) and (
                has_started_it or not waiting_for(self._cache, user, wait)
            ):
                self._given_up.add(question.id)
                self.queue.add(question.recipient)

    def _is_in_the_waitlist(self, user: str, name: str) -> bool:
        """A notebook whose turn has come stays there until its start has passed every check."""
        return (Kind.NOTEBOOK, user, name) in self._cache.workloads.entries

    def _remember(self, question: Notice) -> None:
        self._questions.setdefault(question.recipient, {})[question.id] = question
        self._asked_in.setdefault(question.lab, set()).add(question.recipient)
        self._asked_by.setdefault(question.asker or "", {})[question.recipient, question.id] = (
            question
        )

    def _forget(self, question: Notice) -> None:
        theirs, asker = self._questions[question.recipient], question.asker or ""
        del theirs[question.id], self._asked_by[asker][question.recipient, question.id]
        self._given_up.discard(question.id)
        if all(each.lab != question.lab for each in theirs.values()):
            self._asked_in[question.lab].discard(question.recipient)
        if not theirs:
            del self._questions[question.recipient]
        if not self._asked_by[asker]:
            del self._asked_by[asker]
