"""The limit on one person, over all labs and their servers outside labs."""

from collections.abc import Iterator, Sequence

from labspawner.core.admission.personal_limits import LimitReached, exceeded
from labspawner.core.base.refusals import Code, Kind, Objection, Reason, Refusal
from labspawner.core.base.text import _
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.holdings import Workload
from labspawner.core.model.policy import Limit
from labspawner.core.model.request import Footprint, Plan, Request


def check(snapshot: Snapshot, plan: Plan, request: Request) -> Iterator[Reason]:
    if snapshot.policy.person_limit != Limit() and not request.is_spare:
        others = snapshot.counted_for(request.user)
        yield from over_person_limit(snapshot.policy.person_limit, plan.workload, others)


def over_person_limit(limit: Limit, new: Workload, others: Sequence[Workload]) -> list[Objection]:
    """Each part of the limit that `new` would pass. It can wait unless it passes one alone."""
    never = [
        Objection(
            Code.OVER_LIMIT, _("One person can have at most {most}, over all labs.", most=most)
        )
        for _resource, most in exceeded(limit, new)
    ]
    return never or [
        LimitReached(
            Code.OVER_LIMIT,
            _(
                "One person can have at most {most} at a time, over all labs, and this would be "
                "more.",
                most=most,
            ),
            passes=True,
            most=most,
            resource=resource,
        )
        for resource, most in exceeded(limit, new, others)
    ]


def server_outside_labs(snapshot: Snapshot, user: str, pod: str, footprint: Footprint) -> Workload:
    """The reservation for a server outside labs. Refuses one that would pass `person_limit`.

    `pod` is the name of its pod. One of that name that is left over is about to be replaced.
    """
    namespace = snapshot.hub_namespace
    new = Workload(
        id=f"{namespace}/{pod}",
        kind=Kind.POD,
        user=user,
        name=pod,
        namespace=namespace,
        demand=footprint.demand,
        needs=footprint.needs,
    )
    others = [
        each
        for each in snapshot.counted_for(user)
        if (each.namespace, each.name) != (namespace, pod)
    ]
    if reasons := over_person_limit(snapshot.policy.person_limit, new, others):
        raise Refusal(reasons, asker=user)
    return new
