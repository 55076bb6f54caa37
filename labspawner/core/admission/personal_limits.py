"""Measuring work against a `Limit`, which is a partition's or a person's."""

from collections.abc import Iterator, Sequence

from labspawner.core.base.resources import NOTHING, Resource
from labspawner.core.base.text import Text, ngettext
from labspawner.core.model.holdings import Workload
from labspawner.core.model.policy import Limit


def limit_in_words(limit: Limit) -> Iterator[Text]:
    if limit.gpus is not None:
        yield ngettext("{count} GPU", "{count} GPUs", limit.gpus)
    for resource in (Resource.CPU, Resource.MEMORY, Resource.VRAM):
        if (most := getattr(limit, resource)) is not None:
            yield resource.named(most)


def exceeded(limit: Limit, new: Workload, others: Sequence[Workload] = ()) -> Iterator[Text]:
    """The parts of a limit that `new` would pass beside `others`, in words.

    A part that it adds nothing to does not stop it, even if the limit was lowered.
    """
    work = [*others, new]
    total = sum((each.demand for each in work), NOTHING)
    for resource in (Resource.CPU, Resource.MEMORY, Resource.VRAM):
        most = getattr(limit, resource)
        if most is not None and new.demand[resource] and total[resource] > most:
            yield resource.named(most)
    if limit.gpus is not None and new.gpus and sum(each.gpus for each in work) > limit.gpus:
        yield ngettext("{count} GPU", "{count} GPUs", limit.gpus)
    if limit.running is not None and len(work) > limit.running:
        yield ngettext("{count} notebook or job", "{count} notebooks or jobs", limit.running)
