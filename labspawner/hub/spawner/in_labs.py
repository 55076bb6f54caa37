"""The part of the spawner that stands in for KubeSpawner while its server is in a lab."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import traitlets

from labspawner.core.base.refusals import HOOK_REFUSED, Failure, Refusal, invalid
from labspawner.core.base.text import _
from labspawner.core.model.options import once_volumes_exist
from labspawner.hub.compat.account_listeners import pending_changes
from labspawner.hub.errors import SpawnError, is_the_spawn_page, language_of
from labspawner.hub.people import person_of
from labspawner.hub.spawner.lab_run import LabRun
from labspawner.hub.spawner.launch_request import (
    read_request,
    refuse_variables_without_access,
    validate_outside_labs,
    wants_a_lab,
)
from labspawner.hub.spawner.notebook_pod import build_pod
from labspawner.hub.spawner.outside_labs import SpawnerOutsideLabs
from labspawner.hub.spawner.saved_state import Placement, Run
from labspawner.hub.spawner.server_record import ServerRecord
from labspawner.hub.spawner.site_code import START_FAILED, problem_of


class SpawnerInLabs(SpawnerOutsideLabs):
    """A server's life in a lab. A site's subclass reaches it through `super()`."""

    # As a Dict, a request body of `[]` would be saved and then break this server for good.
    user_options = traitlets.Any(default_value={})

    namespace: str
    lab_record: ServerRecord = None  # type: ignore[assignment]
    lab_run: LabRun | None = None
    _stop_following_pod: Callable[[], None] | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.lab_record = ServerRecord(self)

    async def admit(self) -> None:
        record = self.lab_record
        options = self.user_options
        cache = self.lab_runtime.cache
        record.language = language_of(self.handler)
        with self._errors_in_words():
            if not isinstance(options, dict):
                raise invalid("body", _("It must be an object of names and values."))
            if not wants_a_lab(options):
                await validate_outside_labs(self, cache, options)
                self._reserve_outside_labs()
                record.place(None, options)
                record.is_admitted = True
                return
            pending_changes.refuse_for(self.user.name)
            refuse_variables_without_access(
                self.handler, self.user.name, self.name, options, record.saved.options
            )
            request = await read_request(self, cache, self.name, options, record.saved.lab_id)
            launch = self.lab_runtime.launcher.begin(request)
        lab = launch.plan.lab
        assert lab.id is not None
        groups = request.person.groups & lab.groups.keys()
        placement = Placement(lab.name, lab.id, lab.namespace)
        record.place(placement, options, groups)
        run = LabRun(self, self.lab_runtime, lab.namespace, Run(request.id, self.pod_name), launch)
        self._enter_lab(run)
        self.start_in_lab = partial(self._start_lab_run, run)
        # For the site's code. Defaults are not saved, so that a change to them reaches it.
        self.user_options = dict(request.user_options)
        self.lab_runtime.notebook_index.add(placement, self.orm_spawner.id)
        record.is_admitted = True
        record.commit()

    async def run_apply_user_options(self) -> None:
        with self._errors_in_words():
            await super().run_apply_user_options()

    async def _start_lab_run(self, run: LabRun) -> str:
        assert run.launch is not None
        record = self.lab_record
        with self._errors_in_words():
            pod = await build_pod(self, run.launch.plan, self.lab_runtime.cache)
            run.run = replace(run.run, pod=pod["metadata"]["name"])
            # Before the pod exists, or a crash of the hub would lose track of it.
            record.commit()
            self.lab_runtime.launcher.submit(run.launch, pod, person_of(self.user))
            given = record.saved.options or {}
            if (options := once_volumes_exist(given)) != given:
                record.save_options(options)
            # What follows sets deadlines, which belong to the task that finishes this start.
            await asyncio.sleep(0)
            return await run.until_answering(record.stage_log)

    async def poll(self) -> int | None:
        run, record = self.lab_run, self.lab_record
        if run is None:
            return 0 if record.saved.placement or record.was_refused else await super().poll()
        if run.launch is None:
            await self.lab_runtime.first_sync()
        if not run.is_over:
            self._follow_pod_address(run.url)
            return None
        status, problem = run.outcome()
        if problem and self.lab_run is run and not (record.saved.problem or run.is_ending):
            record.note_failure(problem)
        with suppress(TimeoutError):
            await self.stop(now=True)
        return status

    async def get_url(self) -> str:
        """The server's address. The hub asks at start-up, and stops one that does not answer."""
        run = self.lab_run
        cache = self.lab_runtime.cache
        if run and not self.server.ip:
            # It was starting, so only the cluster knows its address.
            await cache.until_known()
        if run and cache.known:
            try:
                return run.url or await run.until_answering(self.lab_record.stage_log)
            except Failure as failure:
                if not run.is_ending:
                    self.lab_record.note_failure(failure.problem)
                self.http_timeout = 1
        return str(await super().get_url())

    def start_polling(self) -> None:
        super().start_polling()
        if self.lab_run and not self._stop_following_pod:
            self._stop_following_pod = self.lab_run.on_change(self._notice_pod_end)

    def stop_polling(self) -> None:
        super().stop_polling()
        if self._stop_following_pod:
            self._stop_following_pod()
            self._stop_following_pod = None

    async def stop(self, now: bool = False) -> None:
        run, record = self.lab_run, self.lab_record
        if run is None:
            if record.saved.placement is None:
                await super().stop(now=now)
            return
        record.restart_problem = run.why_restarted() or record.restart_problem
        # A silent node would never confirm that the pod has gone.
        is_abrupt = now or run.silent_node_problem()
        if ending := run.end(0 if is_abrupt else self.delete_grace_period):
            await asyncio.wait_for(asyncio.shield(ending), run.usual_seconds)

    async def delete_forever(self) -> None:
        """Delete the home in the hub's namespace. A workspace outlives its server."""
        record = self.lab_record
        record.note_removal()
        if record.saved.placement is None or not self.name or "pvc_name" in self.get_state():
            await super().delete_forever()

    def _enter_lab(self, run: LabRun) -> None:
        record = self.lab_record
        assert record.saved.placement is not None
        self.lab_run = run
        # Hooks that make objects for the pod expect this to be the pod's namespace.
        record.home_namespace = self.namespace
        self.namespace = record.saved.placement.namespace

    @contextmanager
    def _errors_in_words(self) -> Iterator[None]:
        """Record an error on the notebook, and raise it in a form that the hub's pages can show."""
        record = self.lab_record
        try:
            yield
        except SpawnError:
            raise
        except Refusal as refusal:
            record.note_refusal(refusal)
            is_for_a_page = is_the_spawn_page(self.handler)
            raise SpawnError(refusal, record.language, is_for_a_page=is_for_a_page) from None
        except Failure as failure:
            problem = record.note_failure(failure.problem)
            raise SpawnError(Failure(problem), record.language) from None
        except Exception as error:
            if self.lab_run is None or record.saved.problem:
                raise
            problem = record.note_failure(problem_of(error))
            # The hub shows and logs these two as it does outside a lab.
            if problem.code in (HOOK_REFUSED, START_FAILED.code):
                raise
            self.log.exception("Cannot start %s in its lab. %s", self.user.name, problem.text)
            raise SpawnError(Failure(problem), record.language) from None

    def _notice_pod_end(self) -> None:
        if self.ready and self.lab_run and self.lab_run.is_over:
            self.lab_runtime.in_background(self.poll_and_notify())

    def _follow_pod_address(self, url: str | None) -> None:
        """Update the server's address, which can change when the pod's node restarts."""
        if (
            url
            and self.server
            and (address := urlsplit(url)).netloc != urlsplit(self.server.url).netloc
        ):
            self.server.ip, self.server.port = address.hostname, address.port or 80
            self.user.db.commit()
