"""One run of a notebook in a lab, from its admission until its pod is gone."""

import asyncio
from collections.abc import Callable
from functools import partial
from math import ceil
from typing import Any

from jupyterhub.utils import maybe_future

from labspawner.cluster.client.api import Json
from labspawner.cluster.pods.diagnosis import ending
from labspawner.cluster.pods.diagnosis.starting import CHOOSING_AGAIN
from labspawner.cluster.pods.diagnosis.status import is_serving, main_exit
from labspawner.cluster.pods.removal import launch_of, remove_pod
from labspawner.cluster.pods.startup_watch import StageLog, StartupWatch, Timeouts, timed_out
from labspawner.core.base.refusals import Failure, Problem
from labspawner.core.base.text import _
from labspawner.hub.compat.protocols import HubSpawner
from labspawner.hub.compat.spawner import pod_url
from labspawner.hub.runtime import Runtime
from labspawner.hub.spawner.saved_state import Run
from labspawner.operations.workloads.launcher import Launch


class LabRun:
    """Follows and ends one notebook's pod. A run that an earlier hub began has no `launch`."""

    def __init__(
        self,
        spawner: HubSpawner,
        runtime: Runtime,
        namespace: str,
        run: Run,
        launch: Launch | None = None,
    ) -> None:
        self.run = run
        self.launch = launch
        self.is_starting = launch is not None
        self._spawner = spawner
        self._runtime = runtime
        self._cache = runtime.cache
        self._namespace = namespace
        self.usual_seconds: float = spawner.start_timeout
        """The operator's `start_timeout`, before slow steps are allowed for."""
        self._removal: asyncio.Task[Any] | None = None
        if spawner.orm_spawner.server is not None:
            self._cache.followed.add(run.launch)

    @property
    def pod(self) -> Json | None:
        pod = self._cache.pods.get(self._key)
        return pod if launch_of(pod) == self.run.launch else None

    @property
    def is_over(self) -> bool:
        """Whether the pod has ended. False during an outage, which must stop no notebook."""
        if self.is_starting or not self._cache.known:
            return False
        pod = self.pod
        return pod is None or ending.is_over(pod)

    @property
    def is_ending(self) -> bool:
        return self._removal is not None

    @property
    def longest_seconds(self) -> int:
        return ceil(self.usual_seconds + self._cache.policy.slow_start.total_seconds())

    @property
    def url(self) -> str | None:
        pod = self.pod
        return pod_url(self._spawner, pod) if pod and is_serving(pod) else None

    def outcome(self) -> tuple[int, Problem | None]:
        if pod := self.pod:
            ended = main_exit(pod)
            return (ended["exitCode"] if ended else 1), ending.why_it_ended(pod)
        last = self._cache.gone_pods.get(self._key)
        return 1, ending.why_it_ended(last if launch_of(last) == self.run.launch else None, True)

    def why_restarted(self) -> Problem | None:
        """Why Kubernetes restarted its container, if it has."""
        pod = self.pod
        return ending.why_it_was_restarted(pod) if pod and not self.is_starting else None

    def silent_node_problem(self) -> Problem | None:
        """A problem if its node stopped answering, which Kubernetes tolerates for five minutes."""
        name = (self.pod or {}).get("spec", {}).get("nodeName")
        node = self._cache.ledger.nodes.get(name)
        if not name or not self._cache.known or (node and node.answers):
            return None
        text = _(
            "Its node has stopped answering. If it does not come back, the notebook will stop."
        )
        return Problem("node_silent", text)

    def on_change(self, listener: Callable[[], None]) -> Callable[[], None]:
        return self._cache.changes.listen(("pod", self._key), listener)

    async def until_answering(self, stage_log: StageLog) -> str:
        try:
            # Just ahead of the hub's own deadline, which would give no reason.
            async with asyncio.timeout(self.longest_seconds - 0.5):
                while (url := await self._follow_one_pod(stage_log)) is None:
                    stage_log.tell(CHOOSING_AGAIN)
        except TimeoutError:
            raise timed_out(stage_log.latest, self.longest_seconds) from None
        self.is_starting = False
        return url

    async def _follow_one_pod(self, stage_log: StageLog) -> str | None:
        """Its address, or None if the pod is being replaced by one for other cards."""
        spawner, launch = self._spawner, self.launch
        url_of = partial(pod_url, spawner)
        watch = StartupWatch(self._cache, self._key, stage_log, url_of, is_new=launch is not None)
        if launch and launch.submission:
            await launch.submission.accepted()
            if spawner.after_pod_created_hook:
                await maybe_future(spawner.after_pod_created_hook(spawner, self.pod))
        slow = self._cache.policy.slow_start.total_seconds()
        try:
            return await watch.url(Timeouts(self.usual_seconds, slow, spawner.http_timeout))
        except Failure as failure:
            if launch and self._runtime.launcher.place_again(launch, self.pod, failure.problem):
                return None
            raise

    def end(self, grace: int | None) -> asyncio.Task[Any] | None:
        """Remove the pod. Idempotent, and the task outlasts an outage even if nobody awaits it."""
        if self.launch is not None:
            self._removal = self._runtime.launcher.end(self.launch, grace)
        elif self._removal is None:
            self._removal = self._runtime.in_background(
                remove_pod(self._cache, self._namespace, self.run.pod, self.run.launch, grace)
            )
        forget = partial(self._cache.followed.discard, self.run.launch)
        if self._removal:
            self._removal.add_done_callback(lambda _task: forget())
        else:
            forget()
        return self._removal

    @property
    def _key(self) -> str:
        return f"{self._namespace}/{self.run.pod}"
