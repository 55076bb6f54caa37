"""The spawner: KubeSpawner itself outside a lab, and a run of ours inside one."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import traitlets

from labspawner.cluster.startup_watch import Narration
from labspawner.core.options import once_volumes_exist
from labspawner.core.refusals import Code, Failure, Problem, Refusal, invalid, refuse
from labspawner.core.text import ENGLISH, Text, _
from labspawner.hub import upstream
from labspawner.hub.account_listeners import pending_changes
from labspawner.hub.eager import eagerly
from labspawner.hub.errors import SpawnError, language_of, with_details
from labspawner.hub.lab_run import LabRun
from labspawner.hub.notebook_pod import build_pod
from labspawner.hub.people import person_of
from labspawner.hub.requests import read_request, vet_outside_labs, wants_a_lab
from labspawner.hub.saved_state import STATE_KEY, Placement, Run, SavedState
from labspawner.hub.server_record import ServerRecord
from labspawner.hub.spawn_form import SpawnerWithForm


class LabSpawner(SpawnerWithForm):
    """A KubeSpawner whose servers can run in a lab, on that lab's budget.

    It takes all of KubeSpawner's settings and hooks, and adds none: labs are set up in `c.Labs`.
    """

    start_timeout: int

    # As a Dict, a request body of `[]` would be saved and then break this server for good.
    user_options = traitlets.Any(default_value={})

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # JupyterHub 5 counts refusals as failures, and exits when enough come in a row.
        self.consecutive_failure_limit = 0
        self._record = ServerRecord(self)
        self._run: LabRun | None = None
        self._home_namespace: str | None = None
        self._was_refused = False
        self._language = ENGLISH
        self._narration = Narration()
        self._stop_listening: Callable[[], None] | None = None

    @property
    def _saved(self) -> SavedState:
        return self._record.saved

    def load_state(self, state: dict[str, Any]) -> None:
        super().load_state(state)
        self._record.load(state)
        saved = self._saved
        if saved.placement and saved.run:
            self._enter(LabRun(self, self.runtime, saved.placement.namespace, saved.run))

    def get_state(self) -> dict[str, Any]:
        state: dict[str, Any] = super().get_state()
        # KubeSpawner's own keys always describe the home, so that it can never touch a lab.
        if home := self._home_namespace:
            dns_name = self.dns_name_template.format(namespace=home, name=self.pod_name)
            state |= {"namespace": home, "dns_name": dns_name}
        saved = replace(self._saved, run=self._run.run if self._run else None)
        return {**state, STATE_KEY: saved.to_json()}

    def clear_state(self) -> None:
        if self._home_namespace:
            self.namespace, self._home_namespace = self._home_namespace, None
        self._run = None
        super().clear_state()

    async def admit(self) -> None:
        self._language = language_of(self.handler)
        options, inventory = self.user_options, self.runtime.inventory
        with self._explained():
            if not isinstance(options, dict):
                raise invalid("body", _("It must be an object of names and values."))
            if not wants_a_lab(options):
                await vet_outside_labs(self, inventory, options)
                self._record.place(None, options)
                return
            pending_changes.refuse_for(self.user.name)
            request = await read_request(self, inventory, self.name, options, self._saved.lab_id)
            launch = self.runtime.launches.begin(request)
        lab = launch.plan.lab
        assert lab.id is not None
        self._record.place(
            Placement(lab.name, lab.id, lab.namespace),
            options,
            request.person.groups & lab.groups.keys(),
        )
        self._enter(
            LabRun(self, self.runtime, lab.namespace, Run(request.id, self.pod_name), launch)
        )
        self.runtime.notebook_index.add(lab.id, self.orm_spawner.id)
        self._record.commit()

    def start(self) -> Awaitable[str]:
        if (run := self._run) is None:
            return super().start()  # type: ignore[no-any-return]
        # Eagerly, so that a refusal by the final check still reaches the hub's REST caller.
        starting = eagerly(self._start_in_lab(run))
        # The hub reads its deadline next. The run holds ordinary steps to the operator's own.
        run.usual_seconds = self.start_timeout
        self.start_timeout = run.longest_seconds
        return starting

    async def _start_in_lab(self, run: LabRun) -> str:
        assert run.launch is not None
        with self._explained():
            pod = await build_pod(self, run.launch.plan, self.runtime.inventory)
            run.run = replace(run.run, pod=pod["metadata"]["name"])
            # Before the pod exists, or a crash of the hub would lose track of it.
            self._record.commit()
            self.runtime.launches.submit(run.launch, pod, person_of(self.user))
            if (options := once_volumes_exist(self.user_options)) != self.user_options:
                self._record.save_options(options)
            # What follows sets deadlines, which belong to the task that finishes this start.
            await asyncio.sleep(0)
            return await run.until_answering(self._narration)

    async def progress(self) -> AsyncIterator[dict[str, Any]]:
        if not wants_a_lab(self.user_options):
            async for event in super().progress():
                yield event
            return
        async for stage in self._narration.follow():
            event = {"progress": stage.percent, "message": self._language.say(stage.text)}
            if details := self._record.without_token(stage.details):
                event["html_message"] = with_details(stage.text, details, self._language)
            yield event

    async def poll(self) -> int | None:
        run = self._run
        if run is None:
            return 0 if self._saved.placement or self._was_refused else await super().poll()
        if run.launch is None:
            await self.runtime.first_sync()
        if not run.is_over:
            self._follow_address(run.url)
            return None
        status, problem = run.outcome()
        if problem and self._run is run and not (self._saved.problem or run.is_ending):
            self._record.note_failure(problem)
        with suppress(TimeoutError):
            await self.stop(now=True)
        return status

    async def get_url(self) -> str:
        """The hub asks at start-up, and stops a server that does not answer there."""
        run, inventory = self._run, self.runtime.inventory
        if run and not self.server.ip:
            # It was starting, so only the cluster knows its address.
            await inventory.until_known()
        if run and inventory.known:
            try:
                return run.url or await run.until_answering(self._narration)
            except Failure as failure:
                if not run.is_ending:
                    self._record.note_failure(failure.problem)
                self.http_timeout = 1
        return str(await super().get_url())

    def start_polling(self) -> None:
        super().start_polling()
        if self._run and not self._stop_listening:
            self._stop_listening = self._run.on_change(self._notice_the_end)

    def stop_polling(self) -> None:
        super().stop_polling()
        if self._stop_listening:
            self._stop_listening()
            self._stop_listening = None

    async def stop(self, now: bool = False) -> None:
        if self._run is None:
            if self._saved.placement is None:
                await super().stop(now=now)
            return
        self._record.setback = self._run.restart() or self._record.setback
        # A silent node would never confirm that the pod has gone.
        is_abrupt = now or self._run.silence()
        if ending := self._run.end(0 if is_abrupt else self.delete_grace_period):
            await asyncio.wait_for(asyncio.shield(ending), self._run.usual_seconds)

    def run_post_stop_hook(self) -> Any:
        # The one step that the hub takes after every stop, failure and cancellation.
        if self._run is not None:
            self._run.end(self.delete_grace_period)
            if upstream.start_in_progress(self) and not self._saved.problem:
                text = _(
                    "The hub could not start it. Tell an administrator; its log has the cause."
                )
                self._record.note_failure(Problem("start_failed", text))
            elif not self._saved.problem:
                self._record.note_stop()
        return super().run_post_stop_hook()

    async def delete_forever(self) -> None:
        """Only ever the home in the hub's namespace. A workspace outlives its server."""
        self._record.note_removal()
        if self._saved.placement is None or not self.name or "pvc_name" in self.get_state():
            await super().delete_forever()

    async def rename(self, old_name: str, new_name: str) -> None:
        if self._saved.placement is not None:
            text = _("A notebook in a lab cannot be renamed, since its workspace goes by its name.")
            raise SpawnError(refuse(Code.NOT_ALLOWED, text), ENGLISH)
        await super().rename(old_name, new_name)

    def _enter(self, run: LabRun) -> None:
        assert self._saved.placement is not None
        self._run = run
        # Hooks that make objects for the pod expect this to be the pod's namespace.
        self._home_namespace, self.namespace = self.namespace, self._saved.placement.namespace

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self._was_refused = True
            self._record.note_refusal(refusal)
            raise SpawnError(refusal, self._language) from None
        except Failure as failure:
            problem = self._record.note_failure(failure.problem)
            raise SpawnError(Failure(problem), self._language) from None

    def _notice_the_end(self) -> None:
        if self.ready and self._run and self._run.is_over:
            self.runtime.in_background(self.poll_and_notify())

    def _follow_address(self, url: str | None) -> None:
        """A pod's address can change when its node restarts."""
        if (
            url
            and self.server
            and (address := urlsplit(url)).netloc != urlsplit(self.server.url).netloc
        ):
            self.server.ip, self.server.port = address.hostname, address.port or 80
            self.user.db.commit()


def progress_of(spawner: LabSpawner) -> Text:
    return spawner._narration.latest.text


def trouble_of(spawner: LabSpawner) -> Problem | None:
    """What has befallen a notebook that still runs."""
    run = spawner._run
    problem = (run.silence() or run.restart()) if run else None
    return problem and replace(problem, details=spawner._record.without_token(problem.details))


def record_of(spawner: LabSpawner) -> ServerRecord:
    """A function, to keep it out of the spawner's public surface."""
    return spawner._record
