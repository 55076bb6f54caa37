"""Asking those who hold something to release it, and reading and answering notices."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from labspawner.core.base.refusals import Code, Holder, Kind, Refusal, refuse
from labspawner.core.base.text import Text, _, all_of
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK
from labspawner.core.model.labs import Person, Role
from labspawner.history.notices import Notice
from labspawner.operations.access import LabAccess
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.workloads.notebooks import Notebooks

_MOST_ASKED = 3


def askable(refusal: Refusal) -> list[Holder]:
    """Only those whom the refusal names, so that asking shows nobody anything new."""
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


@dataclass(frozen=True)
class ReleaseRequests:
    access: LabAccess
    notifier: Notifier
    notebooks: Notebooks

    async def ask(
        self, caller: Person, lab_name: str, name: str, options: Mapping[str, Any]
    ) -> tuple[list[str], list[str]]:
        """Who was told now, and who had been a short while ago."""
        lab, asker = self.access.lab(caller, lab_name, Role.LAUNCHER), caller.name or ""
        if (
            not options
            and (saved := self.notebooks.find(lab, asker, name))
            and saved.lab_id == lab.id
        ):
            options = saved.options
        _request, verdict = await self.notebooks.check(
            caller, lab_name, asker, name, options, is_named=False
        )
        if not (holders := askable(verdict) if isinstance(verdict, Refusal) else []):
            raise refuse(
                Code.NOT_FOUND, _("Nobody else holds what this needs, so there is nobody to ask.")
            )
        told: dict[bool, set[str]] = {True: set(), False: set()}
        for holder in holders:
            user, held = holder.user or "", holder.name or ""
            if holder.kind is Kind.LAB:
                text, where = (
                    _(
                        "{user} is waiting for capacity that your lab {name} holds.",
                        user=asker,
                        name=held,
                    ),
                    held,
                )
            else:
                shown = _("default") if held == DEFAULT_NOTEBOOK else held
                text, where = (
                    _(
                        "{user} is waiting for what {name} holds. Can you release it?",
                        user=asker,
                        name=shown,
                    ),
                    lab.name,
                )
            notebook = (
                ("" if held == DEFAULT_NOTEBOOK else held) if holder.kind is Kind.NOTEBOOK else None
            )
            told[
                self.notifier.send(
                    user, text, where, topic=(asker, held), notebook=notebook, asker=asker
                )
            ].add(user)
        return sorted(told[True]), sorted(told[False])

    async def notices(self, caller: Person) -> list[Notice]:
        return await self.notifier.store.of(caller.name or "")

    async def answer(self, caller: Person, id: str, answer: str | None) -> None:
        """With None, it is only put away."""
        user = caller.name or ""
        notice = next((each for each in await self.notices(caller) if each.id == id), None)
        if notice is None or (answer == "release" and notice.notebook is None):
            raise refuse(Code.NOT_FOUND, _("It no longer exists."))
        if answer == "release":
            await self.notebooks.stop(caller, notice.lab, user, notice.notebook or "")
        if notice.asker and answer:
            released = _("{user} has released what you asked for.", user=user)
            text = (
                released if answer == "release" else _("{user} cannot release it now.", user=user)
            )
            self.notifier.send(notice.asker, text, notice.lab)
        await self.notifier.store.remove(user, id)
