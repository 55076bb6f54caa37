"""Copying a person's home, from outside labs, into a workspace."""

import json
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.stores.claims import ClaimStore
from labspawner.cluster.transfer.home_copy import copy_home
from labspawner.core.admission.checks.membership import lab_to_launch_in
from labspawner.core.admission.planning import new_workspace
from labspawner.core.admission.storage import (
    notebook_name,
    refuse_if_changing,
    refuse_if_mounted,
    refuse_unless_disk_is_free,
)
from labspawner.core.base.fields import Fields, ShortText, SomeSize, read
from labspawner.core.base.refusals import Code, Failure, Kind, Problem, Refusal, refuse
from labspawner.core.base.text import Text, _, from_stored, ngettext, to_stored
from labspawner.core.model.causes import Cause, CauseKind
from labspawner.core.model.events import Action, Events, problem_details
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK, Volume
from labspawner.core.model.labs import Lab, Person
from labspawner.operations.access import LabAccess
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.servers import Servers


class CopyProgress(dict[tuple[str, str], int]):
    """The percentage of each copy into a workspace that is under way, by namespace and claim."""


class _Asked(Fields):
    notebook: ShortText = DEFAULT_NOTEBOOK
    server: ShortText = DEFAULT_NOTEBOOK
    """The server outside labs whose home it is."""
    size: SomeSize | None = None


@dataclass(frozen=True)
class CopyState:
    state: Literal["copying", "done", "failed"]
    percent: int
    text: Text


@dataclass(frozen=True)
class HomeCopies:
    cache: ClusterCache
    access: LabAccess
    locks: KeyedLocks
    claims: ClaimStore
    events: Events
    servers: Servers
    notifier: Notifier
    copying: CopyProgress

    def state(self, volume: Volume) -> CopyState | None:
        if (percent := self.copying.get((volume.namespace, volume.name))) is not None:
            return CopyState(
                "copying", percent, _("Copying the home: {percent} percent.", percent=percent)
            )
        with suppress(KeyError, TypeError, ValueError):
            stored = json.loads(volume.home_copy or "")
            return CopyState(
                "done" if stored["whole"] else "failed",
                100 * stored["whole"],
                from_stored(stored["text"]),
            )
        return None

    async def begin(
        self,
        caller: Person,
        lab_name: str,
        body: object,
        in_background: Callable[[Coroutine[Any, Any, Any]], object],
    ) -> Volume:
        """The workspace is made if the notebook has none. The home stays as it is."""
        lab = lab_to_launch_in(
            self.cache.snapshot(), self.access.lab(caller, lab_name).name, caller
        )
        asked, user = read(_Asked, body), caller.name or ""
        notebook, server = notebook_name(asked.notebook), notebook_name(asked.server)
        async with self.locks.held("", "copy", user):
            claim, folder = await self.servers.home_claim(user, server, lab.namespace)
            if (home := self.cache.ledger.volume(self.cache.site.namespace, claim)) is None:
                raise refuse(Code.NOT_FOUND, _("You have no home outside labs to copy."))
            theirs = (
                each
                for each in self.copying
                if (other := self.cache.ledger.volume(*each)) and other.user == user
            )
            if any(theirs):
                raise refuse(Code.HUB_BUSY, _("You have another copy under way. Let it finish."))
            workspace = await self._workspace(
                caller, lab, notebook, asked.size or (None if folder else home.size)
            )
            await self._note(
                lab, workspace, False, _("The copy was interrupted. Copy again to finish it.")
            )
            self.copying[workspace.namespace, workspace.name] = 0
        in_background(self._copy(lab, (home, folder), workspace))
        return workspace

    async def _workspace(self, caller: Person, lab: Lab, notebook: str, size: int | None) -> Volume:
        request = await self.servers.read_request(caller.name or "", notebook, {"lab": lab.name})
        snapshot = self.cache.snapshot()
        if workspace := snapshot.workspace(lab, request.user, notebook):
            refuse_if_changing(snapshot, workspace)
            refuse_if_mounted(snapshot, workspace, caller)
            return workspace
        workspace = new_workspace(snapshot, lab, request, notebook)
        workspace = replace(workspace, size=size or workspace.size)
        refuse_unless_disk_is_free(snapshot, lab, caller, workspace.size, Kind.WORKSPACE)
        await self.claims.create(lab.name, workspace)
        return self.cache.ledger.observed(workspace) or workspace

    async def _copy(self, lab: Lab, home: tuple[Volume, str], workspace: Volume) -> None:
        key, user, is_whole = (workspace.namespace, workspace.name), workspace.user or "", False
        try:
            async with self.servers.pod_basics(user, lab.namespace) as basics:
                on_progress = partial(self.copying.__setitem__, key)
                account = await copy_home(
                    self.cache, lab.name, home, workspace, basics, on_progress
                )
            is_whole, text = not account["faults"], _in_words(account)
        except Failure as failure:
            text = failure.problem.text
        except Exception as error:
            # Only the kind of error: its text can repeat a pod's token.
            self.cache.log.warning("Cannot copy the home of %r: %s", user, type(error).__name__)
            text = _("The copy was interrupted. Copy again to finish it.")
        with suppress(Refusal):
            await self._note(lab, workspace, is_whole, text)
        del self.copying[key]
        self.events.publish(
            Action.HOME_COPIED if is_whole else Action.HOME_NOT_COPIED,
            user,
            lab.name,
            user=user,
            name=workspace.label,
            **problem_details(None if is_whole else Problem("not_copied", text)),
        )
        self.notifier.send(user, text, lab.name, Cause(CauseKind.HOME_COPY, workspace.name))

    async def _note(self, lab: Lab, workspace: Volume, is_whole: bool, text: Text) -> None:
        note = json.dumps({"whole": is_whole, "text": to_stored(text)})
        async with self.locks.held(lab.name, workspace.name):
            if volume := self.cache.ledger.observed(workspace):
                await self.claims.annotate(volume, {labelling.HOME_COPY: note}, home_copy=note)


def _in_words(account: Json) -> Text:
    if account["faults"]:
        return ngettext(
            "The copy is not whole: {count} file could not be read, or changed meanwhile.",
            "The copy is not whole: {count} files could not be read, or changed meanwhile.",
            account["faults"],
        )
    return ngettext(
        "The home was copied whole: {count} file, checked against the original.",
        "The home was copied whole: {count} files, checked against the originals.",
        account["files"],
    )
