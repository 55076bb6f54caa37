"""What happens on a date: warnings, ends, boosts that lapse, and the note of each day's use."""

import asyncio
import json
from collections.abc import Awaitable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import sha256

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import CLAIMS, NAMESPACES, Json, KubeError
from labspawner.cluster.client.pacing import in_turns
from labspawner.cluster.objects.labs import read_end
from labspawner.cluster.objects.pods import claims_of, has_ended
from labspawner.core.base.resources import NOTHING
from labspawner.core.base.text import Text, _, moment
from labspawner.core.model.events import Action
from labspawner.core.model.labs import Lab, Member, Role
from labspawner.operations.context import Context

_GLANCE_SECONDS = 1
_EARLIEST = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class _Due:
    """`key` is noted on the lab once it is done, so that a restart of the hub repeats nothing."""

    key: str
    time: datetime
    whose: Member | None
    text: Text
    action: Action | None = None


class ExpiryController:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._cache = context.cache
        self._used: dict[tuple[str, str | None], None] = {}
        self._next: dict[str, datetime] = dict.fromkeys(
            self._cache.labs.by_name, context.events.clock()
        )
        self._today = context.events.clock().date() - timedelta(1)
        self._cache.pod_listeners.append(self._see)
        self._cache.lab_listeners.append(
            lambda name: self._next.update({name: context.events.clock()})
        )

    async def run(self) -> None:
        while True:
            await self._cache.until_known()
            now = self._context.events.clock()
            for name in [name for name, time in self._next.items() if time <= now]:
                await self._or_later(self._review(name, now))
            await self._or_later(self._note_use(now))
            await asyncio.sleep(_GLANCE_SECONDS)

    async def _or_later(self, step: Awaitable[None]) -> None:
        try:
            await step
        except Exception as error:
            self._cache.log.warning("The calendar will try again: %r", error)
        await asyncio.sleep(0)

    async def _review(self, name: str, now: datetime) -> None:
        lab_cache = self._cache.labs
        lab = lab_cache.by_name.get(name)
        dues = list(self._dues(lab)) if lab and lab.budget != NOTHING else []
        if dues:
            lab_cache.refresh(name)
            done: list[str] = labelling.noted(lab_cache.objects[name], labelling.ANNOUNCED, [])
            passed = [due for due in dues if due.time <= now]
            if news := [due for due in passed if due.key not in done]:
                async with self._context.store.editing(name):
                    note = {labelling.ANNOUNCED: json.dumps([due.key for due in passed])}
                    await self._context.store.change(name, {"metadata": {"annotations": note}})
                for due in news:
                    self._announce(lab_cache.by_name[name], due, passed)
                # It may have changed meanwhile, so it is looked at once more.
                return
        self._next.pop(name, None)
        if coming := [due.time for due in dues if due.time > now]:
            self._next[name] = min(coming)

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
            yield _Due(f"{key}-soon", max(end, _EARLIEST + warning) - warning, whose, soon)
            yield _Due(key, end, whose, over, action)
        boost = self._cache.labs.objects[lab.name]["spec"].get("boost")
        if boost and (until := read_end(boost["until"])):
            yield _Due(
                f"boost-{until}",
                until,
                None,
                _("This lab's boost has lapsed. What is running goes on."),
                Action.BOOST_ENDED,
            )

    def _announce(self, lab: Lab, due: _Due, passed: list[_Due]) -> None:
        if due.action:
            details = {due.whose.kind: due.whose.name} if due.whose else {}
            self._context.events.publish(due.action, None, lab.name, **details)
        elif any(f"{each.key}-soon" == due.key for each in passed):
            return
        members = [due.whose] if due.whose else lab.members
        if due.action is Action.BOOST_ENDED:
            members = [each for each in members if each.role is Role.OWNER]
        people = self._context.people
        for user in {
            user
            for each in members
            for user in ([each.name] if each.kind == "user" else people.in_group(each.name))
        }:
            self._context.notifier.send(user, due.text, lab.name)

    def _see(self, pod: Json) -> None:
        if not has_ended(pod):
            self._used |= dict.fromkeys(
                (pod["metadata"]["namespace"], claim) for claim in (None, *claims_of(pod["spec"]))
            )

    async def _note_use(self, now: datetime) -> None:
        """On the objects themselves, so that a lost history makes nothing look abandoned."""
        cache, today = self._cache, now.date()
        if self._today != today:
            self._today = today
            async for lab in in_turns(cache.labs.by_name.values()):
                for workload in cache.ledger.workloads(lab.namespace):
                    self._used |= dict.fromkeys(
                        (lab.namespace, claim) for claim in (None, *workload.claims)
                    )
        async for namespace, claim in in_turns(self._used):
            owner = cache.labs.by_name.at(namespace)
            if item := owner and cache.labs.namespaces.get(owner.name):
                volume = cache.ledger.volume(namespace, claim) if claim else None
                last = (
                    (volume.last_used if volume else None) if claim else labelling.last_used(item)
                )
                if last and last.date() < today:
                    path = (
                        CLAIMS.path(namespace, claim) if claim else NAMESPACES.path(name=namespace)
                    )
                    await self._mark(path, today.isoformat())
            del self._used[namespace, claim]

    async def _mark(self, path: str, day: str) -> None:
        try:
            await self._cache.api.patch(
                path, {"metadata": {"annotations": {labelling.LAST_USED: day}}}
            )
        except KubeError as error:
            if error.passing:
                raise
