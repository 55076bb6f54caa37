"""Merging like notices into one, with a summary and the particulars."""

import heapq
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from labspawner.core.base.text import Text, Value, _, all_of, ngettext, sentences
from labspawner.core.model.causes import CauseKind
from labspawner.history.notices import Notice, Stack

MOST_PARTICULARS = 20
_MOST_NAMED = 5
_ENDED_JOBS = (CauseKind.JOB_SUCCEEDED, CauseKind.JOB_UNFINISHED)
# Of these, a later notice about the same thing replaces the earlier.
_REPLACED = (CauseKind.IDLE, CauseKind.HOME_COPY, CauseKind.SUSPENDED)
SHUTTING_OUT = (
    CauseKind.SUSPENDED,
    CauseKind.ENDED,
    CauseKind.REMOVED,
    CauseKind.MADE_VIEWER,
    CauseKind.LAB_DELETED,
)
"""The news that explains why someone's work in a lab has ended."""


@dataclass(frozen=True)
class Merged:
    """What is shown as one notice. Most have a single stack of one."""

    stacks: Sequence[Stack]
    """The first is the one that it is named after."""

    @property
    def head(self) -> Notice:
        return self.stacks[0][0]

    @property
    def kind(self) -> CauseKind | None:
        if self.head.asker:
            return CauseKind.QUESTION
        if any(_kind(each[0]) is CauseKind.JOB_UNFINISHED for each in self.stacks):
            return CauseKind.JOB_UNFINISHED
        return _kind(self.head)

    @property
    def count(self) -> int:
        """How many notices it stands for. What was only said again counts once."""
        if self.head.asker:
            return len(self.askers)
        return sum(map(len, self._listed)) + (self.kind in SHUTTING_OUT) or 1

    @property
    def askers(self) -> list[str]:
        return sorted({stack[0].asker for stack in self.stacks if stack[0].asker})

    @property
    def summary(self) -> Text:
        if self.count == 1 or self.kind in SHUTTING_OUT:
            return self.head.text
        if self.head.asker:
            return self._question()
        if self.kind in _ENDED_JOBS:
            counts = (
                (kind, sum(len(each) for each in self.stacks if _kind(each[0]) is kind))
                for kind in _ENDED_JOBS
            )
            return sentences(_counted(kind, count) for kind, count in counts if count)
        return _counted(self.kind, self.count)

    @property
    def whole(self) -> Text:
        """The summary and the particulars as one message."""
        particulars = [text for _each, text in self.particulars()]
        if self.head.asker or not particulars:
            return self.summary
        if self.kind in SHUTTING_OUT:
            # It can end with an administrator's reason, which need not be a sentence.
            return sentences([*particulars, self.summary])
        return sentences([self.summary, *particulars])

    def particulars(self) -> Iterator[tuple[Notice, Text]]:
        """The newest of the notices behind the summary, each with what it adds."""
        if self.count == 1:
            return
        newest = heapq.merge(*self._listed, key=lambda each: each.time, reverse=True)
        for each in islice(newest, MOST_PARTICULARS):
            yield each, each.brief if each.brief and self.kind in SHUTTING_OUT else each.text

    @property
    def _listed(self) -> list[Stack]:
        if self.kind in SHUTTING_OUT:
            return [each for each in self.stacks if _kind(each[0]) is CauseKind.SHUT_OUT]
        if self.head.asker:
            return list({each[0].asker: each[:1] for each in reversed(self.stacks)}.values())
        if self.kind in (*_ENDED_JOBS, CauseKind.SHUT_OUT):
            return list(self.stacks)
        if not _is_counted(self.head):
            return []
        return list({_name(each[0]): each[:1] for each in reversed(self.stacks)}.values())

    def _question(self) -> Text:
        names: list[Value] = list(self.askers)
        if len(names) > _MOST_NAMED:
            more = len(names) - _MOST_NAMED + 1
            names[_MOST_NAMED - 1 :] = [ngettext("{count} other", "{count} others", more)]
        held = self.head.text.values["name"]
        if self.head.notebook is None and self.head.job is None:
            return _(
                "{people} are waiting for capacity that your lab {name} holds.",
                people=all_of(names),
                name=held,
            )
        return _(
            "{people} are waiting for what {name} holds. Can you release it?",
            people=all_of(names),
            name=held,
        )


def merge(stacks: Iterable[Stack]) -> list[Merged]:
    """Like notices as one. The stacks are given newest first, and so is the result."""
    groups: dict[Hashable, list[Stack]] = {}
    for stack in stacks:
        groups.setdefault(_likeness(stack[0]), []).append(stack)
    for group in list(groups.values()):
        if _kind(group[0][0]) in SHUTTING_OUT:
            group += groups.pop((group[0][0].lab, CauseKind.SHUT_OUT), ())
    return [Merged(group) for group in groups.values()]


def apart(stacks: Iterable[Stack]) -> list[Merged]:
    """Each notice by itself, newest first. Only what was said twice is still one."""
    groups: dict[Hashable, list[Stack]] = {}
    for notice in sorted(chain.from_iterable(stacks), key=lambda each: each.time, reverse=True):
        groups.setdefault(_wording(notice), []).append([notice])
    return [Merged(group) for group in groups.values()]


def as_seen(notice: Notice, stacks: Sequence[Stack], *, merged: bool) -> Merged:
    """What a notice stood for when it was read, without any that have joined it since."""
    if not merged:
        wording = _wording(notice)
        heads = ([each[0]] for each in stacks if each[0] is not notice)
        return Merged([[notice], *(each for each in heads if _wording(each[0]) == wording)])
    whole = next(each for each in merge(stacks) if find(notice.id, each.stacks))
    if _kind(notice) in SHUTTING_OUT:
        # The work that it stops is always later than the news itself.
        return whole
    earlier = ([each for each in stack if each.time <= notice.time] for stack in whole.stacks)
    return Merged([each for each in earlier if each])


def find(id: str, stacks: Iterable[Stack]) -> Notice | None:
    return next((each for each in chain.from_iterable(stacks) if each.id == id), None)


def _wording(notice: Notice) -> Hashable:
    return notice.lab, notice.notebook, notice.asker, str(notice.text)


def _likeness(notice: Notice) -> Hashable:
    kind = _kind(notice)
    if notice.asker and (notice.cause or notice.notebook is not None):
        return notice.lab, CauseKind.QUESTION, notice.notebook, notice.job
    if kind in _ENDED_JOBS:
        return notice.lab, _ENDED_JOBS
    if kind is CauseKind.SHUT_OUT or _is_counted(notice):
        return notice.lab, kind
    if kind in _REPLACED:
        return notice.lab, kind, _name(notice)
    # By its words, since a warning is given again after an upgrade, now with a cause.
    return notice.lab, str(notice.text)


def _is_counted(notice: Notice) -> bool:
    """Whether several of its kind in a lab are one. Each notebook's warning has its own button."""
    if _kind(notice) is CauseKind.NODE:
        return notice.job is not None
    return _kind(notice) in (CauseKind.TURN, CauseKind.STOPPED, CauseKind.LEFT_WAITLIST)


def _counted(kind: CauseKind | None, count: int) -> Text:
    match kind:
        case CauseKind.JOB_SUCCEEDED:
            return ngettext(
                "{count} of your jobs has succeeded.", "{count} of your jobs have succeeded.", count
            )
        case CauseKind.JOB_UNFINISHED:
            return ngettext(
                "{count} of your jobs has not succeeded.",
                "{count} of your jobs have not succeeded.",
                count,
            )
        case CauseKind.NODE:
            return _(
                "{count} of your jobs are on nodes that are going out of service.", count=count
            )
        case CauseKind.TURN:
            return _("Your turn has come for {count} notebooks.", count=count)
        case CauseKind.STOPPED:
            return _("{count} of your notebooks were stopped.", count=count)
        case CauseKind.LEFT_WAITLIST:
            return _("{count} of your notebooks have left the waitlist.", count=count)
    return _("{count} of your notebooks and jobs can no longer run in this lab.", count=count)


def _kind(notice: Notice) -> CauseKind | None:
    return notice.cause.kind if notice.cause else None


def _name(notice: Notice) -> str:
    return notice.cause.name if notice.cause else ""
