"""Asking those who hold something to release it, and reading and answering notices."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.core.base.refusals import Code, FixKind, Holder, Kind, Refusal, refuse
from labspawner.core.base.text import Text, _, all_of
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK
from labspawner.core.model.labs import Person, Role
from labspawner.history.notices import Notice
from labspawner.operations.access import LabAccess
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.servers import People
from labspawner.operations.workloads.blockers import blockers, shared_shortages
from labspawner.operations.workloads.notebooks import Notebooks

_MOST_ASKED = 3


def askable(refusal: Refusal) -> list[Holder]:
    """Those to ask among the holders that the refusal names, whom the asker may be told of."""
    holders: Iterable[Holder] = (holder for reason in refusal.reasons for holder in reason.holders)
    others = {
        (each.user, each.name): each
        for each in holders
        if each.kind in (Kind.NOTEBOOK, Kind.JOB, Kind.LAB)
        and each.user not in (None, refusal.asker)
    }
    return list(others.values())[:_MOST_ASKED] if refusal.retryable else []


def offers(refusal: Refusal) -> Iterator[tuple[str, Text]]:
    """What someone can do about a "not now" besides asking for something else."""
    is_about_room = refusal.code not in (Code.HUB_BUSY, Code.CLUSTER_UNREACHABLE)
    if refusal.subject is Kind.NOTEBOOK and refusal.asker and refusal.retryable and is_about_room:
        yield "wait", _("Wait for it")
        if people := sorted({holder.user or "" for holder in askable(refusal)}):
            yield "ask", _("Tell {people} that you are waiting", people=all_of(people))
        elif _may_be_held_by_others(refusal):
            yield "ask", _("Tell whoever holds it that you are waiting")


def _may_be_held_by_others(refusal: Refusal) -> bool:
    """A full cluster or tenant names labs at most, so its refusal cannot tell for certain."""
    is_held = any(shortage.holders for shortage in shared_shortages(refusal))
    return is_held and not any(fix.kind is FixKind.STOP for fix in refusal.fixes)


@dataclass(frozen=True)
class ReleaseRequests:
    cache: ClusterCache
    access: LabAccess
    people: People
    notifier: Notifier
    notebooks: Notebooks

    async def ask(
        self, caller: Person, lab_name: str, name: str, options: Mapping[str, Any]
    ) -> tuple[list[str], list[str]]:
        """Who was told now, and who had been a short while ago.

        Holders whom the caller may not know of are told too, and are in neither list.
        """
        lab, asker = self.access.lab(caller, lab_name, Role.LAUNCHER), caller.name or ""
        if (
            not options
            and (saved := self.notebooks.find(lab, asker, name))
            and saved.lab_id == lab.id
        ):
            options = saved.options
        request, verdict = await self.notebooks.check(
            caller, lab_name, asker, name, options, is_named=False
        )
        named, at_work = [], []
        if isinstance(verdict, Refusal) and verdict.retryable:
            named = askable(verdict)
            at_work = blockers(self.cache.snapshot(), request, verdict)[:_MOST_ASKED]
        if not named and not at_work:
            raise refuse(
                Code.NOT_FOUND, _("Nobody else holds what this needs, so there is nobody to ask.")
            )
        # An owner whose own work is in the way is asked about that, and not about the whole lab.
        working = {(where, each.user) for where, each in at_work}
        owners = {(each.name, each.user) for each in named if each.kind is Kind.LAB}
        holders = {
            (lab.name, each.user, each.name): each
            for each in named
            if each.kind is not Kind.LAB or (each.name, each.user) not in working
        }
        holders |= {(where, each.user, each.name): each for where, each in at_work}
        told: set[str] = set()
        told_earlier: set[str] = set()
        for (where, user, _name), holder in holders.items():
            is_news = self._tell(holder, where, asker)
            if self._can_see(caller, where) or (where, user) in owners:
                (told if is_news else told_earlier).add(user or "")
        return sorted(told), sorted(told_earlier - told)

    def _tell(self, holder: Holder, lab: str, asker: str) -> bool:
        """False if they were asked the same a short while ago."""
        user, held = holder.user or "", holder.name or ""
        if holder.kind is Kind.LAB:
            text = _(
                "{user} is waiting for capacity that your lab {name} holds.", user=asker, name=held
            )
            return self.notifier.send(user, text, held, topic=(asker, Kind.LAB, held), asker=asker)
        is_default = held == DEFAULT_NOTEBOOK
        text = _(
            "{user} is waiting for what {name} holds. Can you release it?",
            user=asker,
            name=_("default") if is_default else held,
        )
        notebook = None
        if holder.kind is Kind.NOTEBOOK:
            notebook = "" if is_default else held
        return self.notifier.send(
            user, text, lab, topic=(asker, held), notebook=notebook, asker=asker
        )

    def _can_see(self, person: Person | None, lab_name: str) -> bool:
        """Whether someone may know who runs what in a lab."""
        lab = self.cache.labs.by_name.get(lab_name)
        return bool(person and lab and lab.permits(person, Role.VIEWER))

    async def notices(self, caller: Person) -> list[Notice]:
        return await self.notifier.store.of(caller.name or "")

    async def answer(self, caller: Person, id: str, answer: str | None) -> None:
        """With None, it is only dismissed."""
        user = caller.name or ""
        notice = next((each for each in await self.notices(caller) if each.id == id), None)
        if notice is None or (answer == "release" and notice.notebook is None):
            raise refuse(Code.NOT_FOUND, _("It no longer exists."))
        if answer == "release":
            await self.notebooks.stop(caller, notice.lab, user, notice.notebook or "")
        if notice.asker and answer:
            self._reply(notice.asker, user, notice.lab, is_released=answer == "release")
        await self.notifier.store.remove(user, id)

    def _reply(self, asker: str, user: str, lab: str, *, is_released: bool) -> None:
        """Someone outside the lab hears the answer, but not whose it is or from which lab."""
        if self._can_see(self.people.find(asker), lab):
            released = _("{user} has released what you asked for.", user=user)
            declined = _("{user} cannot release it now.", user=user)
        else:
            released = _("Someone you asked has released what you asked for.")
            declined = _("Someone you asked cannot release it now.")
            lab = ""
        self.notifier.send(asker, released if is_released else declined, lab)
