"""The hub's servers, as the use cases see them during one request."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from jupyterhub import orm
from jupyterhub.utils import url_escape_path, url_path_join
from tornado.web import HTTPError

from labspawner.cluster.client.api import Json
from labspawner.core.base.amounts import BadInput
from labspawner.core.base.names import parse_name
from labspawner.core.base.refusals import (
    HOOK_REFUSED,
    Code,
    Failure,
    Kind,
    Problem,
    Refusal,
    invalid,
    refuse,
)
from labspawner.core.base.text import _, all_of, ngettext, quoted
from labspawner.core.model.jobs import Job
from labspawner.core.model.labs import Lab
from labspawner.core.model.request import Plan, Request
from labspawner.hub.compat.protocols import HubHandler, HubSpawner, HubUser
from labspawner.hub.compat.spawner import profiles_of, start_in_progress, stop_in_progress
from labspawner.hub.compat.users import create_server, draft_spawner
from labspawner.hub.errors import SpawnError
from labspawner.hub.runtime import Runtime
from labspawner.hub.spawner.environments import default_overrides
from labspawner.hub.spawner.hooked_drafts import hooked, pod_after_hooks, run_hooks_after_stop
from labspawner.hub.spawner.launch_request import offered_profiles, read_request
from labspawner.hub.spawner.notebook_pod import as_jupyters_user, pod_basics
from labspawner.hub.spawner.pod_sketch import Overlay
from labspawner.hub.spawner.pod_template import home_claim
from labspawner.hub.spawner.saved_state import SavedState, lab_id_in
from labspawner.hub.spawner.server_names import refuse_if_ambiguous
from labspawner.hub.spawner.server_record import ServerRecord
from labspawner.hub.spawner.site_code import (
    START_FAILED,
    has_form_code,
    hooks_may_refuse,
    problem_of,
    unknown_home,
)
from labspawner.operations.servers import Listed, Notebook, NotebookState
from labspawner.operations.workloads.launcher import Launch

# An operator's hook can take any time. After this long the answer is 202 without its verdict.
_HOOK_SECONDS = 10
_CHECK_POLLS = 50


class HubServers:
    """Implements `Servers` through a handler, where the hub throttles and routes servers."""

    def __init__(self, handler: HubHandler, runtime: Runtime) -> None:
        self._handler = handler
        self._runtime = runtime

    def notebooks(self, lab: Lab) -> list[Notebook]:
        return [each.read() for each in self.listing(lab)]

    def listing(self, lab: Lab) -> list[Listed]:
        return self.placed_in(lab.id) if lab.id else []

    def lab_ids(self) -> Mapping[str, Collection[str]]:
        return self._runtime.notebook_index.lab_ids(self._handler.db)

    def placed_in(self, lab_id: str) -> list[Listed]:
        rows = self._runtime.notebook_index.rows(self._handler.db, lab_id)
        return sorted(
            Listed(row.user.name, row.name, self._state(row), partial(self._notebook, row))
            for row in rows
        )

    def find(self, user: str, name: str) -> Notebook | None:
        owner = self._find_user(user)
        row = owner and owner.orm_spawners.get(name)
        return self._notebook(row) if row else None

    def why_it_stops(self, user: str, name: str) -> Problem | None:
        return self._user(user).spawners[name].lab_record.why_it_stops

    def url_of(self, user: str, name: str) -> str:
        return str(
            url_path_join(
                self._handler.base_url, "user", url_escape_path(user), url_escape_path(name), "/"
            )
        )

    def of_user(self, user: str) -> list[Notebook]:
        owner = self._find_user(user)
        return list(map(self._notebook, owner.orm_spawners.values())) if owner else []

    async def validate_name(self, user: str, name: str) -> None:
        if name:
            await self._validate_named_server(user, name)
        refuse_if_ambiguous(self._handler.db, self._user(user), name)

    async def _validate_named_server(self, user: str, name: str) -> None:
        if not self._handler.allow_named_servers:
            raise invalid("name", _("On this hub each person has one notebook. Leave it out."))
        if name in self._user(user).orm_spawners:
            return
        try:
            parse_name(name)
        except BadInput as error:
            raise invalid("name", error.text) from None
        limit = await self._handler.get_current_user_named_server_limit()
        waiting = self._runtime.cache.workloads.entries_of(user)
        coming = [
            *self._runtime.launcher.names_of(user),
            *(key[-1] for key in waiting if key[0] == Kind.NOTEBOOK),
        ]
        taken = {*self._user(user).orm_spawners, *coming} - {"", name}
        if 0 < limit <= len(taken):
            text = ngettext(
                "You can have {count} named notebook, running or stopped, and you have {names}. "
                "Delete it first, on its lab's page or the hub's home page.",
                "You can have {count} named notebooks, running or stopped, and you have {names}. "
                "Delete one first, on its lab's page or the hub's home page.",
                limit,
                names=all_of(sorted(taken)),
            )
            raise refuse(Code.OVER_LIMIT, text)

    async def draft(self, user: str, name: str) -> HubSpawner:
        return await draft_spawner(self._user(user), name, self._handler)

    async def read_request(self, user: str, name: str, options: Mapping[str, Any]) -> Request:
        owner = self._user(user)
        row = owner.orm_spawners.get(name)
        lab_id = lab_id_in(row and row.state)
        # Making a spawner takes longer than a decision. Without hooks, a new one would be the same.
        key = (owner, user, row or owner.orm_spawners.get(""))
        drafts = self._runtime.drafts
        with hooks_may_refuse():
            spawner = drafts.get(key) or await self.draft(user, name)
            if not (
                spawner.auth_state_hook
                or spawner.group_overrides
                or callable(spawner.profile_list)
                or has_form_code(spawner)
            ):
                drafts.recall(key, lambda: spawner)
            spawner.handler = self._handler
            spawner.user_options = dict(options)
            return await read_request(spawner, self._runtime.cache, name, options, lab_id)

    async def read_job_request(self, job: Job) -> Request:
        request = await self.read_request(job.user, "", job.options)
        return replace(
            request,
            name=job.name,
            kind=Kind.JOB,
            belongs_to=None,
            workspace_of=job.spec.home,
            array=job.task.array if job.task else None,
            time_limit=job.spec.own_time_limit,
            is_spare=job.spec.spare,
        )

    async def job_pod(self, job: Job, request: Request, plan: Plan) -> Json:
        draft = self._runtime.job_drafts[request.id] = await self._draft_for_job(job)
        await offered_profiles(draft)
        draft.user_options = dict(request.user_options)
        return await pod_after_hooks(draft, plan, self._runtime.cache)

    async def job_ended(self, job: Job) -> None:
        draft = self._runtime.job_drafts.pop(job.launch or "", None)
        try:
            # There is none if an earlier hub process started the job.
            await run_hooks_after_stop(draft or await self._draft_for_job(job))
        except Exception:
            self._handler.log.exception("Cannot run the hooks after the job %r", job.name)

    async def _draft_for_job(self, job: Job) -> HubSpawner:
        draft = await self.draft(job.user, "")
        # Hooks name what they make after the pod, and the default server may be using its name.
        draft.pod_name = f"job-{job.object_name}"
        draft.namespace = job.namespace
        draft.user_options = dict(job.options)
        return draft

    async def start(self, launch: Launch, options: Mapping[str, Any]) -> None:
        owner = self._user(launch.request.user)
        name = launch.request.name
        is_new = name not in owner.orm_spawners
        create_server(owner, name)
        outcome = self._runtime.in_background(self._spawn(owner, name, launch, dict(options)))
        passed = asyncio.create_task(launch.passed_final_check.wait())
        await asyncio.wait([outcome, passed], timeout=_HOOK_SECONDS, return_when="FIRST_COMPLETED")
        passed.cancel()
        if launch.passed_final_check.is_set() or not outcome.done():
            return
        if (refusal := outcome.result()) is not None:
            if is_new and name in owner.orm_spawners and not owner.spawners[name].active:
                self._delete_server(owner, name)
            raise refusal

    async def stop(
        self,
        user: str,
        name: str,
        actor: str | None = None,
        why: Problem | None = None,
        *,
        patiently: bool = False,
    ) -> None:
        owner = self._find_user(user)
        spawner = owner.spawners.get(name) if owner else None
        if owner is None or spawner is None or not spawner.active:
            return
        if spawner.pending != "stop":
            spawner.lab_record.expect_stop(actor, why)
        if spawner.pending == "check":
            await self._stop_during_its_check(spawner)
        if spawner.pending == "spawn" and (start := start_in_progress(spawner)):
            start.cancel()
            await asyncio.wait([start])
        if spawner.ready:
            await self._handler.stop_single_user(owner, name)
            if not patiently:
                return
        if stop := stop_in_progress(spawner) or start_in_progress(spawner):
            await asyncio.wait(
                [stop], timeout=None if patiently else self._handler.slow_stop_timeout
            )

    async def _stop_during_its_check(self, spawner: HubSpawner) -> None:
        """Stop a server that the restarted hub is still checking, which cannot be cancelled."""
        for _poll in range(_CHECK_POLLS if spawner.server.ip else 0):
            if spawner.pending != "check":
                return
            await asyncio.sleep(0.1)
        with suppress(TimeoutError):
            await asyncio.wait_for(spawner.stop(), self._handler.slow_stop_timeout)

    def save_options(self, notebook: Notebook, options: Mapping[str, Any]) -> None:
        self._record(notebook).save_options(options)

    def remove(self, notebook: Notebook) -> None:
        if notebook.name and not notebook.has_home:
            self._delete_server(self._user(notebook.user), notebook.name)
            return
        # The default server cannot be deleted, and only its row ties a home outside labs to its
        # person, so those leave the lab instead.
        record = self._record(notebook)
        record.place(None, None)
        record.save_options({})

    def share(self, notebook: Notebook, users: Collection[str] | None) -> None:
        self._record(notebook).share(users)

    @asynccontextmanager
    async def pod_basics(self, user: str, namespace: str) -> AsyncIterator[Json]:
        draft = await self._draft_for_files(user, "", namespace)
        async with hooked(draft):
            yield await pod_basics(draft)

    @asynccontextmanager
    async def file_server_basics(
        self, user: str, namespace: str, kind: Kind
    ) -> AsyncIterator[Json]:
        draft = await self._draft_for_files(user, "", namespace)
        async with hooked(draft) as passed:
            # Among other people's files, the default user might be able to do more than this one.
            if not passed and kind is not Kind.WORKSPACE:
                raise Failure(START_FAILED)
            yield await as_jupyters_user(await pod_basics(draft), draft)

    async def home_claim(self, user: str, name: str, namespace: str) -> tuple[str, str]:
        if name and name not in self._user(user).orm_spawners:
            return "", ""
        draft = await self._draft_for_files(user, name, namespace)
        async with hooked(draft) as passed:
            # The hook may not have got as far as narrowing everyone's claim to this person's part.
            if not passed:
                raise unknown_home()
            return home_claim(Overlay(draft, [default_overrides(await profiles_of(draft))]))

    async def _draft_for_files(self, user: str, name: str, namespace: str) -> HubSpawner:
        draft = await self.draft(user, name)
        await offered_profiles(draft)
        draft.pod_name = f"files-{draft.pod_name}"[:63].rstrip("-")
        draft.namespace = namespace
        return draft

    def _record(self, notebook: Notebook) -> ServerRecord:
        return self._user(notebook.user).spawners[notebook.name].lab_record

    def _delete_server(self, owner: HubUser, name: str) -> None:
        owner.spawners.pop(name, None)
        self._handler.db.delete(owner.orm_spawners[name])
        self._handler.db.commit()

    async def _spawn(
        self, owner: HubUser, name: str, launch: Launch, options: dict[str, Any]
    ) -> Refusal | None:
        """Run a start to its end, and return its refusal, if any. A failure is on the notebook."""
        try:
            await self._handler.spawn_single_user(owner, name, options=options)
            if start := start_in_progress(owner.spawners[name]):
                await asyncio.wait([start])
                start.result()
        except asyncio.CancelledError:
            # Someone cancelled the start, unless it is this very task that is being cancelled.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
        except SpawnError as error:
            return error.cause if isinstance(error.cause, Refusal) else None
        except Exception as error:
            self._handler.log.debug("Start of %s/%s failed", owner.name, name, exc_info=True)
            return _from_hub(error, launch)
        finally:
            # The spawner may never have got as far as taking the reservation over.
            if launch.submission is None:
                self._runtime.launcher.end(launch)
        return None

    def _find_user(self, name: str) -> HubUser | None:
        row = self._runtime.users.find(self._handler.db, name)
        return self._handler.users[row] if row else None

    def _user(self, name: str) -> HubUser:
        if (user := self._find_user(name)) is None:
            raise refuse(Code.NOT_FOUND, _("There is no user named {user}.", user=quoted(name)))
        return user

    def _notebook(self, row: orm.Spawner) -> Notebook:
        owner = self._handler.users[row.user]
        saved = SavedState.read(row.state)
        spawner = owner.spawners.get(row.name)
        options = row.user_options if isinstance(row.user_options, dict) else {}
        state = self._state(row)
        return Notebook(
            user=owner.name,
            name=row.name,
            lab_id=saved.lab_id,
            state=state,
            url=self.url_of(owner.name, row.name),
            options=options,
            problem=saved.problem or (spawner.lab_record.trouble() if spawner else None),
            shared=saved.shared_with is not None,
            has_home="pvc_name" in (row.state or {}),
            groups=frozenset(saved.groups),
            progress=spawner.lab_record.stage_log.latest.text
            if spawner and state is NotebookState.STARTING
            else None,
            lab_name=saved.placement.lab if saved.placement else None,
            launch=saved.run.launch if saved.run and state is not NotebookState.STOPPED else None,
        )

    def _state(self, row: orm.Spawner) -> NotebookState:
        spawner = self._handler.users[row.user].spawners.get(row.name)
        pending, server = spawner.pending if spawner else None, row.server
        # After a restart, the hub checks on a start that it was in the middle of.
        if pending == "spawn" or (pending == "check" and server and not server.ip):
            return NotebookState.STARTING
        if pending == "stop":
            return NotebookState.STOPPING
        return NotebookState.RUNNING if server else NotebookState.STOPPED


def _from_hub(error: Exception, launch: Launch) -> Refusal | None:
    """A refusal by the hub's throttle, by the authenticator, or by an operator's hook."""
    if isinstance(error, HTTPError) and error.status_code == 429 and not launch.has_reached_spawner:
        text = _("The hub cannot take another notebook right now. Try again in a minute.")
        return refuse(Code.HUB_BUSY, text)
    problem = problem_of(error)
    return refuse(Code.NOT_ALLOWED, problem.text) if problem.code == HOOK_REFUSED else None
