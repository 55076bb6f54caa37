"""Asking those who hold something to release it, and telling the askers the answer."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.core.base.refusals import Code, FixKind, Holder, Kind, Refusal, refuse
from labspawner.core.base.text import Text, _, all_of
from labspawner.core.model.causes import Cause, CauseKind, Wait, run_id
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK
from labspawner.core.model.labs import Person, Role
from labspawner.core.model.wording import could_be_a_spare_job
from labspawner.history.notices import Notice
from labspawner.operations.access import LabAccess
from labspawner.operations.activity.causes import present_run, waiting_for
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
    if could_be_a_spare_job(refusal):
        yield "spare", _("Run a job on spare GPUs")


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
        wait = Wait(lab.name, name)
        wait = replace(wait, is_queued=waiting_for(self.cache, asker, wait))
        told: set[str] = set()
        told_earlier: set[str] = set()
        for (where, user, _name), holder in holders.items():
            is_news = self._tell(holder, where, asker, wait)
            if self._can_see(caller, where) or (where, user) in owners:
                (told if is_news else told_earlier).add(user or "")
        return sorted(told), sorted(told_earlier - told)

    def reply(self, questions: Iterable[Notice], *, is_released: bool) -> None:
        """Tell the askers of these questions the answer, each once for what they asked for."""
        for each in {
            (each.asker, each.lab, each.notebook, each.job): each for each in questions
        }.values():
            if each.asker:
                self._reply(each.asker, each, is_released=is_released)

    def allow_again(self, question: Notice) -> None:
        """A question that was withdrawn unanswered can be asked again at once."""
        if question.asker and question.cause:
            self.notifier.forget(
                question.recipient, _topic(question.asker, question.lab, question.cause)
            )

    def _tell(self, holder: Holder, lab: str, asker: str, wait: Wait) -> bool:
        """False if they were asked the same a short while ago."""
        user, held = holder.user or "", holder.name or ""
        if holder.kind is Kind.LAB:
            text = _(
                "{user} is waiting for capacity that your lab {name} holds.", user=asker, name=held
            )
            cause = Cause(CauseKind.QUESTION, wait=wait)
            return self.notifier.send(
                user, text, held, cause, topic=_topic(asker, held, cause), asker=asker
            )
        name = "" if held == DEFAULT_NOTEBOOK else held
        text = _(
            "{user} is waiting for what {name} holds. Can you release it?",
            user=asker,
            name=name or _("default"),
        )
        if (run := present_run(self.cache, user, lab, name, holder.kind)) is None:
            # It is on its way out, which is what they would be asked for.
            return True
        cause = Cause(CauseKind.QUESTION, name, run_id(run), wait=wait)
        return self.notifier.send(
            user,
            text,
            lab,
            cause,
            topic=_topic(asker, lab, cause),
            notebook=name if holder.kind is Kind.NOTEBOOK else None,
            job=name if holder.kind is Kind.JOB else None,
            asker=asker,
        )

    def _can_see(self, person: Person, lab_name: str) -> bool:
        """Whether someone may know who runs what in a lab."""
        lab = self.cache.labs.by_name.get(lab_name)
        return bool(lab and lab.permits(person, Role.VIEWER))

    def _reply(self, asker: str, question: Notice, *, is_released: bool) -> None:
        """Someone outside the lab hears the answer, but not whose it is or from which lab."""
        user, lab = question.recipient, question.lab
        if (person := self.people.find(asker)) is None:
            # It would be read by the next user of that name.
            return
        if self._can_see(person, lab):
            released = _("{user} has released what you asked for.", user=user)
            declined = _("{user} cannot release it now.", user=user)
        else:
            released = _("Someone you asked has released what you asked for.")
            declined = _("Someone you asked cannot release it now.")
            lab = ""
        if is_released:
            self.notifier.send(asker, released, lab, Cause(CauseKind.RELEASED))
        else:
            run = question.cause.run if question.cause else None
            self.notifier.send(
                asker, declined, lab, Cause(CauseKind.DECLINED, run=run, holder=user)
            )


def _topic(asker: str, lab: str, cause: Cause) -> Hashable:
    return asker, lab, cause.run
