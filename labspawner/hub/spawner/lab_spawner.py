"""The spawner: KubeSpawner itself outside a lab, and a run of ours inside one."""

from collections.abc import AsyncIterator, Awaitable
from dataclasses import replace
from typing import Any

from labspawner.core.base.refusals import Code, refuse
from labspawner.core.base.text import ENGLISH, _
from labspawner.hub.compat.eager import eagerly
from labspawner.hub.compat.spawner import StartBypassed, resolved, start_in_progress
from labspawner.hub.errors import SpawnError, Worded
from labspawner.hub.spawner.lab_run import LabRun
from labspawner.hub.spawner.launch_request import wants_a_lab
from labspawner.hub.spawner.saved_state import STATE_KEY
from labspawner.hub.spawner.site_code import START_FAILED
from labspawner.hub.spawner.spawn_form import SpawnerWithForm


class LabSpawner(SpawnerWithForm):
    """A KubeSpawner whose servers can run in a lab, on that lab's budget.

    It takes all of KubeSpawner's settings and hooks, and adds none: labs are set up in `c.Labs`.
    """

    start_timeout: int

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # JupyterHub 5 counts refusals as failures, and exits when enough come in a row.
        self.consecutive_failure_limit = 0

    def load_state(self, state: dict[str, Any]) -> None:
        super().load_state(state)
        self.lab_record.load(state)
        saved = self.lab_record.saved
        if saved.placement and saved.run:
            self._enter_lab(LabRun(self, self.lab_runtime, saved.placement.namespace, saved.run))

    def get_state(self) -> dict[str, Any]:
        state: dict[str, Any] = super().get_state()
        # KubeSpawner's own keys always describe the home, so that it can never touch a lab.
        if home := self.lab_record.home_namespace:
            dns_name = self.dns_name_template.format(namespace=home, name=self.pod_name)
            state |= {"namespace": home, "dns_name": dns_name}
        saved = replace(self.lab_record.saved, run=self.lab_run.run if self.lab_run else None)
        return {**state, STATE_KEY: saved.to_json()}

    def clear_state(self) -> None:
        record = self.lab_record
        if record.home_namespace:
            self.namespace = record.home_namespace
            record.home_namespace = None
        if self.start_in_lab:
            self.user_options = self.orm_spawner.user_options or {}
        self.lab_run = self.start_in_lab = None
        record.is_admitted = False
        super().clear_state()

    def run_pre_spawn_hook(self) -> Any:
        if self.lab_run is None:
            return super().run_pre_spawn_hook()
        return eagerly(self._run_hook_in_lab())

    async def _run_hook_in_lab(self) -> None:
        with self._errors_in_words():
            await resolved(super().run_pre_spawn_hook())

    def start(self) -> Awaitable[str]:
        if not self.lab_record.is_admitted:
            self.log.critical("The hub did not ask labspawner before a start, so it is refused")
            raise SpawnError(refuse(Code.NOT_ALLOWED, START_FAILED.text), ENGLISH)
        if (run := self.lab_run) is None:
            return super().start()
        starting = eagerly(self._start_through_site_class(run))
        # The hub reads its deadline next. The run holds ordinary steps to the operator's own.
        run.usual_seconds = self.start_timeout
        self.start_timeout = run.longest_seconds
        return starting

    async def _start_through_site_class(self, run: LabRun) -> str:
        with self._errors_in_words():
            url: str = await resolved(super().start())
            if run.is_starting:
                raise StartBypassed
            return url

    async def progress(self) -> AsyncIterator[dict[str, Any]]:
        if not wants_a_lab(self.user_options):
            async for event in super().progress():
                yield event
            return
        record = self.lab_record
        async for stage in record.stage_log.follow():
            details = record.without_token(stage.details)
            message = Worded.of(record.language.say(stage.text), stage.text, details)
            event = {"progress": stage.percent, "message": message}
            if details:
                event["html_message"] = message.as_html(record.language)
            yield event

    def run_post_stop_hook(self) -> Any:
        # The one step that the hub takes after every stop, failure and cancellation.
        record = self.lab_record
        if self.lab_run is None:
            self.lab_runtime.launcher.release_outside_labs(self.pod_name)
        else:
            self.lab_run.end(self.delete_grace_period)
            if start_in_progress(self) and not record.saved.problem:
                record.note_failure(START_FAILED)
            elif not record.saved.problem:
                record.note_stop()
        # A launch that admission refused never came to the operator's pre_spawn_hook.
        if record.was_refused and not record.is_admitted:
            return None
        return super().run_post_stop_hook()

    async def rename(self, old_name: str, new_name: str) -> None:
        if self.lab_record.saved.placement is not None:
            text = _("A notebook in a lab cannot be renamed, since its workspace goes by its name.")
            raise SpawnError(refuse(Code.NOT_ALLOWED, text), ENGLISH)
        await super().rename(old_name, new_name)
