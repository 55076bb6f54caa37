"""The steps of every launch, notebook or job: reserve, check again, send and end."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import Json
from labspawner.cluster.objects.pods import measure
from labspawner.cluster.pods.binding import confine, pin_to_cards, prefer_its_node
from labspawner.cluster.pods.builder import mark_terms
from labspawner.cluster.pods.cards import give_cards, has_gpus_as_planned
from labspawner.cluster.pods.homes import read_layout
from labspawner.cluster.pods.storage import mount_storage
from labspawner.cluster.pods.submission import ANOTHER_HUB_ACTS, Leadership, Sender, Submission
from labspawner.core.admission.admit import (
    admit,
    admit_after,
    decide_allowing_for_hooks,
    release,
    reserve,
)
from labspawner.core.admission.checks.person import server_outside_labs
from labspawner.core.admission.placement import cards_kept_from, nodes_kept_from, place
from labspawner.core.admission.pre_launch import NOTHING_FIRST, PreLaunch, notebooks_of
from labspawner.core.base.refusals import Code, Fix, FixKind, Kind, Problem, Refusal, refuse
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import _
from labspawner.core.ledger.node_fit import suits
from labspawner.core.ledger.reservations import Rank
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.events import Action, Events, plan_details
from labspawner.core.model.hardware import Assignment
from labspawner.core.model.holdings import Workload
from labspawner.core.model.labs import Person
from labspawner.core.model.policy import Limit
from labspawner.core.model.request import Footprint, Plan, Request
from labspawner.operations.queue.manager import QueueManager
from labspawner.operations.workloads.senders import PodSender

# After this many, the scheduler chooses: it may know of something that the ledger does not.
MOST_PINNED_TRIES = 2
# How many waiters are tried before a stop is offered as a fix. Taking the fix tries them all.
_MOST_WAITERS_ASKED = 6
_TURNED_DOWN = (Code.CLUSTER_FULL, "unschedulable")


@dataclass(eq=False)
class Launch:
    """One attempt to start a notebook or a job, from its admission until it has ended."""

    request: Request
    plan: Plan
    tries: int = 0
    """How many pods for it the scheduler has turned down."""
    rank: Rank | None = None
    """The place that it had in the waitlist. With None it is behind everyone."""
    unpinned: Json | None = None
    """While its pod is held to certain cards, that pod as it was before."""
    is_reserved: bool = False
    has_reached_spawner: bool = False
    """Whether the hub has let a launch that our own route began through its throttles."""
    passed_final_check: asyncio.Event = field(default_factory=asyncio.Event)
    submission: Submission | None = None
    ending: asyncio.Task[None] | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.request.user, self.request.name


class Launcher:
    """Takes a launch through `begin`, `submit` and `end`. Its caller builds the pod in between.

    No public method has an `await`, which is what makes checking and reserving one step.
    """

    def __init__(
        self,
        cache: ClusterCache,
        lease: Leadership,
        events: Events,
        waitlist: QueueManager,
        stopwatch: Callable[[], AbstractContextManager[object]],
    ) -> None:
        self._waitlist = waitlist
        self._stopwatch = stopwatch
        self._cache = cache
        self._lease = lease
        self._events = events
        self._current: dict[tuple[str, str], Launch] = {}
        """The launches of notebooks, by user and name, since the hub finds them by those."""

    def current(self, user: str, name: str) -> Launch | None:
        return self._current.get((user, name))

    def is_under_way(self, user: str, name: str) -> bool:
        """Admitted, though the hub may not show it as starting yet."""
        launch = self.current(user, name)
        return launch is not None and launch.submission is None

    def rename(self, user: str, new_name: str) -> None:
        """Or a later user of the old name would find these launches, and end them."""
        for launch in [each for key, each in self._current.items() if key[0] == user]:
            del self._current[launch.key]
            launch.request = replace(
                launch.request, person=replace(launch.request.person, name=new_name)
            )
            self._current[launch.key] = launch

    def names_of(self, user: str) -> list[str]:
        return [name for owner, name in self._current if owner == user]

    def check(
        self,
        request: Request,
        *,
        replaces_its_pod: bool,
        steps: PreLaunch = NOTHING_FIRST,
    ) -> Plan | Refusal:
        view = self.view_for(request, replaces_its_pod=replaces_its_pod, stops=steps.stops)
        with self._stopwatch(), view as snapshot:
            if steps != NOTHING_FIRST:
                return admit_after(steps, snapshot, request)
            verdict = admit(snapshot, request)
            if isinstance(verdict, Refusal):
                self._drop_futile_stops(snapshot, request, verdict)
            return verdict

    def _drop_futile_stops(self, snapshot: Snapshot, request: Request, refusal: Refusal) -> None:
        """Drop each fix that stops a notebook whose room someone who waits would take first."""

        def helps(fix: Fix) -> bool:
            steps = PreLaunch(stop_first=fix.options["stop_first"])
            mine = notebooks_of(snapshot, request.person)
            stopped = [each for each in mine if each.name == steps.stops]
            with self._waitlist.supposing_freed(stopped, request, _MOST_WAITERS_ASKED):
                quiet = replace(snapshot, tells_holders=False)
                return isinstance(admit_after(steps, quiet, request), Plan)

        refusal.fixes = tuple(
            fix for fix in refusal.fixes if fix.kind is not FixKind.STOP or helps(fix)
        )

    def amounts_of(self, request: Request, verdict: Plan | Refusal) -> dict[str, Any]:
        """What a request asks for, with its defaults, as an event's details.

        Empty if it was refused before it was sized.
        """
        if isinstance(verdict, Plan):
            return plan_details(verdict)
        with self.view_for(request, replaces_its_pod=request.kind is Kind.NOTEBOOK) as snapshot:
            return _refused_amounts(snapshot, request)

    @contextmanager
    def view_for(
        self,
        request: Request,
        *,
        replaces_its_pod: bool,
        was_admitted: bool = False,
        stops: str | None = None,
    ) -> Iterator[Snapshot]:
        """Behind those who wait, unless it has had its turn and is only being checked again.

        A stopped notebook can have a pod left over from a crash, which its launch removes.
        If it `stops` a notebook first, those who wait come first for what that frees.
        """
        snapshot = self._cache.snapshot()
        lab = snapshot.labs.get(request.options.lab or "")
        itself = (request.kind, request.user, request.name)
        leftovers = [
            workload.id
            for workload in snapshot.ledger.workloads(lab.namespace if lab else "")
            if replaces_its_pod and (workload.kind, workload.user, workload.name) == itself
        ]
        mine = notebooks_of(snapshot, request.person) if stops is not None else []
        stopped = [each for each in mine if each.name == stops]
        view = self._waitlist.view_for(snapshot, request, was_admitted=was_admitted)
        with self._waitlist.supposing_freed(stopped, request), snapshot.ledger.without(leftovers):
            yield view

    def begin(self, request: Request) -> Launch:
        """Admit and reserve. If our own route has just begun this launch, it is taken over."""
        if self._lease.is_anothers:
            # Each of two hubs would give away the same room.
            raise refuse(Code.HUB_BUSY, ANOTHER_HUB_ACTS)
        is_notebook = request.kind is Kind.NOTEBOOK
        launch = self.current(request.user, request.name) if is_notebook else None
        if launch is None:
            launch = Launch(request, self._admit(request), rank=self._waitlist.rank_for(request))
            self._reserve(launch)
        elif launch.submission is None:
            launch.has_reached_spawner = True
            self._decide_again(launch, request)
        else:
            self.end(launch)
            text = _("Its last run is still being cleared away. Try again in a moment.")
            raise refuse(Code.HUB_BUSY, text)
        return launch

    def reserve_outside_labs(self, user: str, pod: str, footprint: Footprint) -> None:
        """Hold a server outside labs to `person_limit`, and count it until its pod is seen.

        While the cluster is unknown it starts, as it would on a stock hub.
        """
        cache = self._cache
        if cache.policy.person_limit != Limit() and cache.known:
            self.release_outside_labs(pod)
            cache.ledger.put_workload(server_outside_labs(cache.snapshot(), user, pod, footprint))

    def release_outside_labs(self, pod: str) -> None:
        self._cache.ledger.drop_workload(f"{self._cache.site.namespace}/{pod}")

    def submit(
        self,
        launch: Launch,
        pod: Json,
        person: Person,
        sender: Callable[[ClusterCache, Plan, Json], Sender] = PodSender,
    ) -> Submission:
        """Check once more, against the manifest and the person as they are now, and send it."""
        self._decide_again(
            launch, replace(self._as_built(launch.request, launch.plan, pod), person=person)
        )
        cache, plan = self._cache, launch.plan
        mount_storage(
            pod["spec"], plan, cache.site_claims, cache.ledger, fs_group=cache.policy.fs_group
        )
        mark_terms(pod, plan.workload)
        self._direct(launch, pod)
        launch.submission = Submission(
            self._cache, self._lease, plan, sender(self._cache, plan, pod)
        )
        launch.passed_final_check.set()
        self._announce(launch.request, plan)
        return launch.submission

    def place_again(self, launch: Launch, pod: Json | None, problem: Problem) -> bool:
        """Replace a notebook's pod that did not get its cards. False if that cannot help."""
        cache, submission, again = self._cache, launch.submission, launch.unpinned
        is_turned_down = pod and "nodeName" not in pod["spec"] and problem.code in _TURNED_DOWN
        if (
            not (pod and is_turned_down and again and submission)
            or launch.ending
            or not cache.known
        ):
            return False
        snapshot, earlier = cache.snapshot(), launch.plan.workload.assignment
        if (held := snapshot.ledger.workload(pod["metadata"]["uid"])) is None:
            return False
        with snapshot.ledger.without([held.id]):
            is_still_free = earlier and snapshot.node_usage.can_hold(
                earlier, launch.plan.workload.needs
            )
            plan = place(snapshot, launch.plan, self._waitlist.kept_ahead_of(launch.rank))
        if plan is None:
            return False
        # If nobody has taken its cards, the ledger would be no wiser about the next ones.
        launch.tries = MOST_PINNED_TRIES if is_still_free else launch.tries + 1
        launch.plan = plan
        self._hold_between_pods(launch, replace(held, assignment=plan.workload.assignment))
        self._direct(launch, again)
        submission.replace(plan, PodSender(cache, plan, again))
        return True

    def _hold_between_pods(self, launch: Launch, held: Workload) -> None:
        """Let the old pod hold the new room, and a reservation from the moment that it goes."""
        ledger = self._cache.ledger

        def reserve_again() -> None:
            if ledger.workload(held.id) is None:
                stop()
                if launch.is_reserved:
                    ledger.put_workload(launch.plan.workload)

        ledger.put_workload(held)
        stop = self._cache.changes.listen(("pod", held.pod_key), reserve_again)

    def _as_built(self, request: Request, plan: Plan, pod: Json) -> Request:
        """The request for the final check, which judges the pod and not the settings."""
        cache, spec = self._cache, pod["spec"]
        measured = measure(pod, cache.gpus, cache.priority_classes)
        as_planned = has_gpus_as_planned(pod, plan, cache.gpus)
        return replace(
            request,
            template=replace(request.template, layout=read_layout(spec, cache.site_claims)),
            measured=replace(measured, gpus_as_planned=as_planned),
        )

    def _direct(self, launch: Launch, pod: Json) -> None:
        """Give the pod the cards of its plan, and hold it to them or else off others'."""
        cache, plan = self._cache, launch.plan
        fleet, binds = cache.ledger.fleet, cache.policy.binds_placement
        avoided = [node for node in cache.nodes.closed if suits(node, plan.workload.needs)]
        # A job that is turned down goes back to the waitlist, and gets a new pod at its next turn.
        before = deepcopy(pod) if plan.cards and launch.request.kind is Kind.NOTEBOOK else None
        launch.unpinned = None
        may_pin = binds and launch.tries < MOST_PINNED_TRIES
        if may_pin and pin_to_cards(pod, plan, cache.gpus, fleet):
            launch.unpinned = before
        elif binds:
            snapshot, kept = cache.snapshot(), self._waitlist.kept_ahead_of(launch.rank)
            prefer_its_node(pod, plan, fleet)
            avoided += nodes_kept_from(snapshot, plan, kept)
            if plan.cards:
                cache.gpus.of(plan.cards[0]).avoid(pod, cards_kept_from(snapshot, plan, kept))
        confine(pod, plan, fleet, avoided)
        give_cards(pod, plan, cache.gpus, fleet)

    def _announce(self, request: Request, plan: Plan) -> None:
        actor, lab = request.actor or request.user, plan.lab.name
        for volume in plan.new_volumes:
            if volume.kind is Kind.DATA:
                disk = Resource.DISK.public(volume.size)
                self._events.publish(Action.VOLUME_CREATED, actor, lab, name=volume.name, disk=disk)
        # A job's start is announced once Kubernetes has taken it, since until then it still waits.
        if request.kind is Kind.NOTEBOOK:
            details = {"user": request.user, "name": request.name, **plan_details(plan)}
            self._events.publish(Action.LAUNCHED, actor, lab, **details)

    def end(self, launch: Launch, grace: int | None = None) -> asyncio.Task[None] | None:
        """Idempotent. Once a create was sent it takes a task, which ends when all is free."""
        if launch.submission is None:
            self._release(launch)
        elif launch.ending is None:
            launch.ending = asyncio.create_task(self._withdraw(launch, launch.submission, grace))
        return launch.ending

    async def _withdraw(self, launch: Launch, submission: Submission, grace: int | None) -> None:
        await submission.withdraw(grace)
        self._release(launch)

    def _reserve(self, launch: Launch) -> None:
        reserve(self._cache.ledger, launch.plan)
        launch.is_reserved = True
        if launch.request.kind is Kind.NOTEBOOK:
            self._current[launch.key] = launch

    def _release(self, launch: Launch) -> None:
        if launch.is_reserved:
            launch.is_reserved = False
            release(self._cache.ledger, launch.plan)
        if self._current.get(launch.key) is launch:
            del self._current[launch.key]

    def _decide_again(self, launch: Launch, request: Request) -> None:
        held = self._cache.ledger.workload(launch.plan.workload.id)
        self._release(launch)
        launch.plan = self._admit(
            replace(request, admitted_gpu=launch.plan.gpu),
            launch,
            held.assignment if held else None,
        )
        launch.request = request
        self._reserve(launch)

    def _admit(
        self, request: Request, earlier: Launch | None = None, stay: Assignment | None = None
    ) -> Plan:
        """The plan, on the cards where it wastes least, or at `stay` if it still fits there."""
        is_notebook = request.kind is Kind.NOTEBOOK
        view = self.view_for(request, replaces_its_pod=is_notebook, was_admitted=bool(earlier))
        with self._stopwatch(), view as snapshot:
            verdict = admit(snapshot, request)
            if isinstance(verdict, Plan):
                # It is no longer decided behind the waiters, but leaves their room if it can.
                usage = self._waitlist.kept_ahead_of(earlier.rank) if earlier else None
                return place(snapshot, verdict, usage, stay) or place(snapshot, verdict) or verdict
            if request.is_spare and verdict.retryable:
                # It was promised nothing, and goes on waiting.
                raise verdict
            self._drop_futile_stops(snapshot, request, verdict)
            amounts = _refused_amounts(snapshot, request)
        actor, lab = request.actor or request.user, request.options.lab or ""
        with self._events.refusals(
            actor, lab, request.kind, user=request.user, name=request.name, **amounts
        ):
            raise verdict


def _refused_amounts(snapshot: Snapshot, request: Request) -> dict[str, Any]:
    plan = decide_allowing_for_hooks(replace(snapshot, tells_holders=False), request).plan
    return plan_details(plan) if plan else {}
