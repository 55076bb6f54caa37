"""The parts of which a hub process has one: the cache, the queue, the history and the runner.

A module global, because traitlets would copy a config value for every spawner.
"""

import asyncio
import logging
import time
from collections.abc import Coroutine, Hashable
from dataclasses import asdict
from typing import Any

from kubernetes_asyncio.client import ApiClient
from kubernetes_asyncio.config import ConfigException
from kubespawner.clients import load_config
from traitlets.config import Config

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import KubeApi, KubeError
from labspawner.cluster.install import hub_report
from labspawner.cluster.metrics.usage import UsageMonitor
from labspawner.cluster.pods.submission import Leadership
from labspawner.controllers.accounting import AccountingController
from labspawner.controllers.lease import Lease
from labspawner.controllers.namespaces import NamespaceController
from labspawner.controllers.runner import Runner
from labspawner.core.base.lru import LRUCache
from labspawner.core.base.refusals import Refusal
from labspawner.core.ledger.guarantee_faults import beyond_the_caps, beyond_the_hardware
from labspawner.core.model.events import Clock, Event, Events, system_clock
from labspawner.core.model.latest_problems import LatestProblems
from labspawner.history.audit import Audit
from labspawner.history.card_samples import CardSamples
from labspawner.history.job_logs import JobLogs
from labspawner.history.job_runs import JobRuns
from labspawner.history.notices import NoticeStore
from labspawner.history.spans import SpanStore
from labspawner.history.usage_sums import UsageSums
from labspawner.hub.compat.account_listeners import pending_changes
from labspawner.hub.compat.spawner import default_namespace
from labspawner.hub.config.pod_settings import PodSettings
from labspawner.hub.config.settings import Labs, SettingsError
from labspawner.hub.metrics import Metrics
from labspawner.hub.notebook_index import NotebookIndex
from labspawner.hub.parts import Parts
from labspawner.hub.people import UserIndex
from labspawner.hub.revisions import Revisions
from labspawner.operations.activity.accounting import Accounting
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.queue.manager import QueueManager
from labspawner.operations.workloads.launcher import Launcher

_FIRST_SYNC_SECONDS = 15
_MOST_DRAFTS = 256
_UNSUPPORTED = {
    "internal_ssl": "a lab's pods get no certificates",
    "services_enabled": "a lab's pods get no Service",
    "enable_user_namespaces": "the hub may create only its labs' namespaces",
}

log = logging.getLogger("JupyterHub")


class Runtime:
    def __init__(self, config: Config, spawner_class: Any, clock: Clock = system_clock) -> None:
        spawner = spawner_settings(config, spawner_class)
        settings = Labs.load(config)
        policy = settings.policy(spawner.get("storage_class"))
        site = settings.site(spawner.get("namespace") or default_namespace())
        _refuse_unsupported(config, spawner)
        gpus, prometheus = settings.providers(), settings.prometheus()
        self._settings, self._pod_settings = settings, PodSettings(spawner)
        namespace_settings = settings.namespace_settings(self._pod_settings.notebook_labels)
        self.cache = ClusterCache(
            _connect(spawner), site, policy, gpus, namespace_settings, clock, log
        )
        self.usage = UsageMonitor(self.cache, prometheus, settings.usage_seconds, clock)
        lease = Lease(self.cache.api, site.namespace, clock, log)
        self.runner = Runner(self.cache, lease, log)
        metrics = Metrics(self.cache, self.runner)
        self.events = Events(clock, self.cache.labs.id_of, log)
        history = settings.history(config)
        self.audit = Audit(history, settings.retention, clock, log)
        self.job_logs = JobLogs(history)
        sums = UsageSums(history)
        self.accounting = Accounting(
            self.cache, self.usage, SpanStore(history), sums, clock, settings.retention
        )
        self.notifier = Notifier(
            NoticeStore(history), settings.deliverer(), clock, log, self.cache.labs.id_of
        )
        self.waitlist = QueueManager(self.cache, clock, lambda: self.accounting.gpu_hours)
        self.latest_problems = LatestProblems()
        for listener in (_log_event, self.audit.record, self.latest_problems.hear, metrics.hear):
            self.events.subscribe(listener)
        self.launcher = Launcher(
            self.cache, lease, self.events, self.waitlist, metrics.decisions.time
        )
        made = [
            self.cache,
            lease,
            self.usage,
            self.events,
            self.audit,
            self.job_logs,
            JobRuns(history),
            sums,
            CardSamples(history, settings.retention),
            self.accounting,
            self.notifier,
            self.waitlist,
            self.launcher,
            pending_changes,
        ]
        self.parts = Parts(
            {Clock: clock, logging.Logger: log, Leadership: lease}
            | {type(each): each for each in made}
        )
        self.drafts: LRUCache[Hashable, Any] = LRUCache(_MOST_DRAFTS)
        self.job_drafts: dict[str, Any] = {}
        """The spawner that each running job's hooks were given, by its launch id."""
        self.users = UserIndex()
        self.notebook_index = NotebookIndex()
        self.revisions = Revisions(self.cache, self.usage, self.waitlist, self.events)
        self._first_sync_deadline = time.monotonic() + _FIRST_SYNC_SECONDS
        self._tasks: set[asyncio.Task[Any]] = set()
        self.in_background(self._run())

    def in_background(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, Refusal | KubeError):
            log.warning("A step in the background will have to wait: %s", error)
        elif error:
            log.error("Uncaught exception in the background", exc_info=error)

    async def first_sync(self) -> None:
        """Give the watches time to load when the hub has just started. Later, no waiting."""
        if (left := self._first_sync_deadline - time.monotonic()) > 0:
            await self.cache.until_known(left)
            self._first_sync_deadline = 0

    def _report(self) -> dict[str, Any]:
        return {
            "settings": self._settings.without_secrets(),
            "home_storage_class": self.cache.policy.home_storage_class,
            "has_prometheus": bool(self._settings.prometheus_url),
            "monitoring": self.usage.troubles,
            "notebook_labels": self._pod_settings.notebook_labels,
            "privileged": self._pod_settings.mention("privileged"),
            "host_paths": self._pod_settings.mention("hostpath"),
            "gaps": list(map(asdict, self._pod_settings.gaps(self.cache))),
            "cautions": list(map(asdict, self._pod_settings.cautions(self.cache))),
        }

    async def _tell_of_settings(self) -> None:
        """No gap is an error: servers outside labs, and environments without it, still work."""
        cache = self.cache
        await cache.until_known(_FIRST_SYNC_SECONDS)
        for gap in self._pod_settings.gaps(cache):
            log.warning("Some launches in labs will fail. %s %s", gap.message, gap.remedy)
        for caution in self._pod_settings.cautions(cache):
            log.warning("%s %s", caution.message, caution.remedy)
        for find in (beyond_the_hardware, beyond_the_caps) if cache.known else ():
            for fault in find(cache.policy, cache.ledger.fleet):
                log.warning("Labs.tenants: %s", fault)
        await hub_report.keep_published(cache.api, cache.site, self._report)

    async def _run(self) -> None:
        """What needs no hub. `background` adds the other controllers once the hub serves."""
        try:
            await asyncio.gather(
                self.runner.keep_running("cache", self.cache.run),
                self.runner.keep_running("lease", self.runner.lease.run),
                self.runner.keep_running("audit", self.audit.run),
                self.runner.keep_running("usage", self.usage.run),
                self.runner.keep_running("notices", self.notifier.run),
                self.runner.keep_running("report", self._tell_of_settings),
                self.runner.run(self.parts.get(NamespaceController)),
                self.runner.run(self.parts.get(AccountingController)),
            )
        finally:
            await self.runner.lease.release()
            await self.cache.api.close()


_current: Runtime | None = None


def get_runtime(config: Config, spawner_class: Any) -> Runtime:
    global _current
    if _current is None:
        _current = Runtime(config, spawner_class)
    return _current


def spawner_settings(config: Config, spawner_class: Any) -> dict[str, Any]:
    """What a new spawner would be configured with, most specific section last."""
    sections = (config.get(name, {}) for name in spawner_class.section_names())
    return {key: value for section in sections for key, value in section.items()}


def _refuse_unsupported(config: Config, spawner: dict[str, Any]) -> None:
    for section, settings in (("JupyterHub", config.JupyterHub), ("KubeSpawner", spawner)):
        for key, why in _UNSUPPORTED.items():
            if settings.get(key) is True:
                raise SettingsError(f"{section}.{key}: It does not work with labs: {why}.")


def _connect(spawner: dict[str, Any]) -> KubeApi:
    """With KubeSpawner's credentials, but with connections of our own for the watches."""
    try:
        load_config(
            host=spawner.get("k8s_api_host", ""),
            ssl_ca_cert=spawner.get("k8s_api_ssl_ca_cert", ""),
            verify_ssl=spawner.get("k8s_api_verify_ssl"),
        )
    except (ConfigException, OSError) as error:
        raise SettingsError(
            f"KUBECONFIG: The hub is not in a pod and has no usable kubeconfig ({error})."
        ) from error
    return KubeApi(ApiClient())


def _log_event(event: Event) -> None:
    details = {key: value for key, value in event.details.items() if key != "problem"}
    log.info("Lab %r: %s by %r %r", event.lab, event.action, event.actor, details)
