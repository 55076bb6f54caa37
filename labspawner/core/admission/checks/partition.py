"""A partition's limit on each launch."""

from collections.abc import Iterator

from labspawner.core.admission.personal_limits import exceeded
from labspawner.core.base.refusals import Code, Objection, Reason
from labspawner.core.base.text import _
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.request import Plan, Request


def check(snapshot: Snapshot, plan: Plan, request: Request) -> Iterator[Reason]:
    partition = snapshot.policy.partition(request.options.partition)
    for _resource, most in exceeded(partition.limit, plan.workload):
        text = _(
            "Partition {name} allows at most {most} for each launch.",
            name=partition.name,
            most=most,
        )
        yield Objection(Code.OVER_LIMIT, text)
