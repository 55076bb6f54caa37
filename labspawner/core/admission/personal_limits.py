"""The limits on one launch in its partition, and on one person over all labs."""

from collections.abc import Iterator, Sequence

from labspawner.core.base.refusals import Code, Objection
from labspawner.core.base.resources import NOTHING, Resource
from labspawner.core.base.text import Text, _, ngettext
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.holdings import Workload
from labspawner.core.model.policy import Limit
from labspawner.core.model.request import Request


def over_limits(snapshot: Snapshot, request: Request, workload: Workload) -> Iterator[Objection]:
    partition, personal = (
        snapshot.policy.partition(request.options.partition),
        snapshot.policy.person_limit,
    )
    for most in _exceeded(partition.limit, [workload]):
        text = _(
            "Partition {name} allows at most {most} for each launch.",
            name=partition.name,
            most=most,
        )
        yield Objection(Code.OVER_LIMIT, text)
    if personal == Limit():
        return
    if alone := list(_exceeded(personal, [workload])):
        for most in alone:
            yield Objection(
                Code.OVER_LIMIT, _("One person can have at most {most}, over all labs.", most=most)
            )
        return
    for most in _exceeded(personal, [*snapshot.work_of(request.user), workload], workload):
        text = _(
            "One person can have at most {most} at a time, over all labs, and this would be more.",
            most=most,
        )
        yield Objection(Code.OVER_LIMIT, text, passes=True)


def limit_in_words(limit: Limit) -> Iterator[Text]:
    if limit.gpus is not None:
        yield ngettext("{count} GPU", "{count} GPUs", limit.gpus)
    for resource in (Resource.CPU, Resource.MEMORY, Resource.VRAM):
        if (most := getattr(limit, resource)) is not None:
            yield resource.named(most)


def _exceeded(
    limit: Limit, work: Sequence[Workload], new: Workload | None = None
) -> Iterator[Text]:
    """A limit that the `new` one adds nothing to does not stop it, even if it was lowered."""
    new, total = new or work[0], sum((each.demand for each in work), NOTHING)
    for resource in (Resource.CPU, Resource.MEMORY, Resource.VRAM):
        most = getattr(limit, resource)
        if most is not None and new.demand[resource] and total[resource] > most:
            yield resource.named(most)
    if limit.gpus is not None and new.gpus and sum(each.gpus for each in work) > limit.gpus:
        yield ngettext("{count} GPU", "{count} GPUs", limit.gpus)
    if limit.running is not None and len(work) > limit.running:
        yield ngettext("{count} notebook or job", "{count} notebooks or jobs", limit.running)
