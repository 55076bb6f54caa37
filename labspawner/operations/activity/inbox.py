"""Reading, answering and dismissing one's notices, and withdrawing those whose cause is gone."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.core.base.refusals import Code, refuse
from labspawner.core.base.text import _
from labspawner.core.model.labs import Person
from labspawner.history.notices import Notice, Stack
from labspawner.operations.activity.causes import Causes
from labspawner.operations.activity.merging import Merged, apart, as_seen, find, merge
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.workloads.notebooks import Notebooks
from labspawner.operations.workloads.release_requests import ReleaseRequests

_MOST_SHOWN = 20


@dataclass(frozen=True)
class Shown:
    """The notices that are shown, newest first, and how many there are in all."""

    notices: Sequence[Merged]
    total: int


@dataclass(frozen=True)
class Inbox:
    cache: ClusterCache
    notifier: Notifier
    causes: Causes
    requests: ReleaseRequests
    notebooks: Notebooks

    async def read(self, caller: Person, *, merged: bool) -> Shown:
        """The newest of those that are still true, with like ones `merged` or each by itself."""
        stacks = await self._standing(caller)
        if merged:
            notices, left_out = merge(stacks), 0
        else:
            notices = apart(each[:_MOST_SHOWN] for each in stacks)
            left_out = sum(max(0, len(each) - _MOST_SHOWN) for each in stacks)
        return Shown(_first_page(notices), len(notices) + left_out)

    async def answer(self, caller: Person, id: str, answer: str | None, *, merged: bool) -> None:
        """Answer a notice, or with None dismiss it. With `merged`, also those that it stood for."""
        stacks = await self._standing(caller)
        notice = find(id, stacks)
        if notice is None or (answer == "release" and notice.notebook is None):
            raise refuse(Code.NOT_FOUND, _("It no longer exists."))
        if answer == "release":
            await self._release(caller, notice, stacks)
            return
        seen = as_seen(notice, stacks, merged=merged).stacks
        await self.notifier.store.dismiss(seen)
        if answer:
            self.requests.reply((each[0] for each in seen), is_released=False)

    async def dismiss_all(self, caller: Person) -> None:
        store = self.notifier.store
        # One reading leaves out old news if there is much.
        while left := [each for each in await store.of(caller.name or "") if not each[0].is_closed]:
            await store.dismiss(left)

    async def review(self, person: Person, given_up: Collection[str] = ()) -> list[Notice]:
        """Delete someone's notices that are no longer true, and return the questions that remain.

        Whoever asked for a run that has ended is told. `given_up` has the ids of questions whose
        askers are known not to wait any more.
        """
        stacks = await self.notifier.store.of(person.name or "")
        # What is unknown must not be taken for gone.
        self.cache.snapshot()
        released, withdrawn, questions = [], [], []
        for stack in stacks:
            notice = stack[0]
            if notice.asker and self._is_released(notice):
                released.append(stack)
            elif notice.id in given_up or not self.causes.hold(notice, person):
                withdrawn.append(stack)
            elif notice.asker:
                questions.append(notice)
        await self._tell_of_release(released)
        for notice in await self.notifier.store.take(withdrawn):
            if notice.asker and not notice.is_closed:
                self.requests.allow_again(notice)
        return questions

    async def _standing(self, caller: Person) -> list[Stack]:
        """The open ones that are still true. It deletes none, as this hub's view may be behind."""
        stacks = await self.notifier.store.of(caller.name or "")
        # What is unknown must not be taken for gone. Nothing can be stopped meanwhile.
        is_known = self.cache.known
        standing = [each for each in stacks if not is_known or self.causes.hold(each[0], caller)]
        if len(standing) < len(stacks):
            self.notifier.ask_for_review(caller.name or "")
        return [
            each
            for each in standing
            if not each[0].is_closed and caller.only_lab in (None, each[0].lab)
        ]

    def _is_released(self, question: Notice) -> bool:
        # Its asker may have started by now, in the room that was released, and is still told.
        is_recent = question.cause is not None or self.causes.is_asker_waiting(question)
        return is_recent and self.causes.has_run_ended(question)

    async def _release(self, caller: Person, notice: Notice, stacks: Iterable[Stack]) -> None:
        """Nothing may be awaited between judging the notice and this, or a later run could stop."""
        notebook = notice.lab, notice.notebook
        about_it = [each for each in stacks if (each[0].lab, each[0].notebook) == notebook]
        await self.notebooks.stop(caller, notice.lab, notice.recipient, notice.notebook or "")
        await self._tell_of_release(about_it)

    async def _tell_of_release(self, stacks: Collection[Stack]) -> None:
        """Only whoever deletes a question replies to it, so that nobody is told twice."""
        self.requests.reply(await self.notifier.store.take(stacks), is_released=True)


def _first_page(notices: Sequence[Merged]) -> list[Merged]:
    """The newest, except that no news displaces a question or a warning."""
    by_urgency = sorted(notices, key=lambda each: (not each.head.asker, each.head.notebook is None))
    return sorted(by_urgency[:_MOST_SHOWN], key=lambda each: each.head.time, reverse=True)
