"""Following a new pod until Jupyter listens in it, and telling how it is going."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.events import FIELD_SELECTOR
from labspawner.cluster.client.api import EVENTS, Json, KubeError
from labspawner.cluster.objects.pods import claims_of, measure
from labspawner.cluster.pods.diagnosis.ending import why_it_ended
from labspawner.cluster.pods.diagnosis.stages import Facts, Stage
from labspawner.cluster.pods.diagnosis.starting import FIRST_STAGE, assess, pull_error_of
from labspawner.cluster.pods.diagnosis.status import is_serving
from labspawner.core.base.refusals import Failure, Problem
from labspawner.core.base.text import _
from labspawner.core.ledger.making_room import making_room, waits_for_room
from labspawner.core.ledger.node_fit import NodeFree, suits

_POLL_SECONDS = 0.5
_PROBE_PAUSE_SECONDS = 0.05
_PROBE_SECONDS = 1
# The scheduler's longest pause before it tries a pod again is 10 seconds, and it may need two.
_SCHEDULER_BACKOFF_SECONDS = 25


@dataclass(frozen=True)
class Timeouts:
    """Seconds for ordinary steps, for slow but healthy ones, and for the server to answer."""

    usual: float
    slow: float
    answer: float


class StageLog:
    """The stages so far. Each reader gets all of them, however late it starts."""

    def __init__(self) -> None:
        self._stages = [FIRST_STAGE]
        self._grown = asyncio.Event()

    @property
    def latest(self) -> Stage:
        return self._stages[-1]

    def tell(self, stage: Stage) -> None:
        if (stage.text, stage.percent) != (self.latest.text, self.latest.percent):
            self._stages.append(stage)
            self._grown.set()
            self._grown = asyncio.Event()

    async def follow(self) -> AsyncIterator[Stage]:
        told = 0
        while True:
            if told == len(self._stages):
                await self._grown.wait()
            yield self._stages[told]
            told += 1


class StartupWatch:
    def __init__(
        self,
        cache: ClusterCache,
        key: str,
        stage_log: StageLog,
        url_of: Callable[[Json], str],
        *,
        is_new: bool = False,
    ) -> None:
        """Follow the pod at `key`. Unless it `is_new`, some of its events may have been missed."""
        self._heard_since = cache.event_tail.beginnings if is_new else 0
        self._cache = cache
        self._key = key
        self._namespace = key.partition("/")[0]
        self._narration = stage_log
        self._url_of = url_of
        self._pull_error = ""
        self._room_due = 0.0
        self._doubt: tuple[str, float] | None = None

    async def url(self, timeouts: Timeouts) -> str:
        """Where Jupyter listens, once it does. Raises `Failure` as soon as there is no hope."""
        await self.until(is_serving, timeouts, may_have_ended=False)
        url = self._url_of(self._cache.pods[self._key])
        try:
            async with asyncio.timeout(timeouts.answer):
                # Kubernetes has no event for this: without a readiness probe it cannot know.
                while not await _listens(url):
                    self._look()
                    await asyncio.sleep(_PROBE_PAUSE_SECONDS)
        except TimeoutError:
            text = _(
                "Its container runs, but Jupyter did not answer in {seconds} seconds. "
                "Tell an administrator if this happens again.",
                seconds=timeouts.answer,
            )
            raise Failure(Problem("no_answer", text)) from None
        return url

    async def until(
        self, has_arrived: Callable[[Json], bool], timeouts: Timeouts, *, may_have_ended: bool
    ) -> None:
        """Wait until `has_arrived`, or raise `Failure`.

        With `may_have_ended`, arrival is enough.
        """
        changed = asyncio.Event()
        spent = {False: 0.0, True: 0.0}
        pods = self._cache.pods
        with ExitStack() as listening:
            for topic in (("pod", self._key), ("events", self._key)):
                listening.callback(self._cache.changes.listen(topic, changed.set))
            while not (may_have_ended and (pod := pods.get(self._key)) and has_arrived(pod)):
                if not (stage := self._look()).problem and has_arrived(pods[self._key]):
                    return
                allowed = timeouts.slow if stage.slow else timeouts.usual
                if spent[stage.slow] > allowed:
                    raise timed_out(stage, allowed)
                changed.clear()
                await self._catch_up_on_events()
                began = time.monotonic()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_SECONDS):
                        await changed.wait()
                # During an outage it may well have started.
                if self._cache.known:
                    spent[stage.slow] += time.monotonic() - began

    async def _catch_up_on_events(self) -> None:
        """Read the events missed in a restart or an outage, or a slow step would pass for stuck."""
        cache = self._cache
        beginnings = self._cache.event_tail.beginnings
        if self._heard_since != beginnings and cache.known:
            self._heard_since = beginnings
            about = f"involvedObject.name={self._key.partition('/')[2]},{FIELD_SELECTOR}"
            try:
                found = await cache.api.get(EVENTS.path(self._namespace), fieldSelector=about)
            except KubeError:
                return
            events = found["items"]
            for event in sorted(events, key=lambda each: int(each["metadata"]["resourceVersion"])):
                cache.events.add(event)

    def _look(self) -> Stage:
        pod = self._cache.pods.get(self._key)
        if pod is None:
            problem = why_it_ended(self._cache.gone_pods.get(self._key), is_gone=True)
            assert problem is not None
            raise Failure(problem)
        stage = assess(self._facts(pod))
        if stage.problem is None or not self._cache.known:
            self._doubt = None
        else:
            if self._doubt is None or self._doubt[0] != stage.problem.code:
                self._doubt = stage.problem.code, time.monotonic()
            if time.monotonic() - self._doubt[1] >= stage.patience:
                raise Failure(stage.problem)
        self._narration.tell(stage)
        return stage

    def _facts(self, pod: Json) -> Facts:
        cache = self._cache
        events = cache.events.about(pod["metadata"]["uid"])
        if "nodeName" in pod["spec"]:
            self._pull_error = pull_error_of(pod) or self._pull_error
            return Facts(pod, events, pull_error=self._pull_error)
        claims = {
            name: cache.ledger.claim(self._namespace, name) for name in claims_of(pod["spec"])
        }
        pools = cache.policy.pools
        needs = measure(pod, cache.gpus, cache.priority_classes).needs if pools else None
        return Facts(
            pod,
            events,
            {
                each.label: cache.events.about(each.uid)
                for each in claims.values()
                if each and not each.bound
            },
            tuple(name for name, volume in claims.items() if volume is None or volume.deleting),
            any(
                needs and suits(pool.node, needs) and NodeFree(pool.node).assignment_for(needs)
                for pool in pools
            ),
            making_room(cache.policy.spare_grace) if self._is_room_being_made(pod) else None,
        )

    def _is_room_being_made(self, pod: Json) -> bool:
        ledger, now = self._cache.ledger, time.monotonic()
        if ledger.node_usage.spare_jobs and self._cache.known:
            ledger.place_pending()
            workload = ledger.workload(pod["metadata"]["uid"])
            if workload and waits_for_room(ledger, workload):
                self._room_due = now + _SCHEDULER_BACKOFF_SECONDS
        return now < self._room_due


def timed_out(stage: Stage, seconds: float) -> Failure:
    text = _(
        "It did not start in {seconds} seconds. The last step was: {step}",
        seconds=int(seconds),
        step=stage.text,
    )
    return Failure(Problem("timeout", text, stage.details))


async def _listens(url: str) -> bool:
    address = urlsplit(url)
    port = address.port or (443 if address.scheme == "https" else 80)
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            _reader, writer = await asyncio.open_connection(address.hostname, port)
    except OSError:
        return False
    writer.close()
    return True
