"""Measuring work against a `Limit`, which is a partition's or a person's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from labspawner.core.base.refusals import Objection
from labspawner.core.base.resources import NOTHING, Resource
from labspawner.core.base.text import Text, ngettext
from labspawner.core.model.holdings import Workload
from labspawner.core.model.policy import Limit


@dataclass(frozen=True, kw_only=True)
class LimitReached(Objection):
    """A personal limit that someone can wait for."""

    most: Text
    resource: Resource
    """As `exceeded` gives it."""
    is_the_labs: bool = False


def limit_in_words(limit: Limit) -> Iterator[Text]:
    if limit.gpus is not None:
        yield ngettext("{count} GPU", "{count} GPUs", limit.gpus)
    for resource in (Resource.CPU, Resource.MEMORY, Resource.VRAM):
        if (most := getattr(limit, resource)) is not None:
            yield resource.named(most)


def exceeded(
    limit: Limit, new: Workload, others: Sequence[Workload] = ()
) -> Iterator[tuple[Resource, Text]]:
    """The parts of a limit that `new` would pass beside `others`, in words.

    Each comes with what any work that counts towards it asks for: VRAM for the number of GPUs, and
    CPU for the number that run.

    A part that it adds nothing to does not stop it, even if the limit was lowered.
    """
    work = [*others, new]
    total = sum((each.demand for each in work), NOTHING)
    for resource in (Resource.CPU, Resource.MEMORY, Resource.VRAM):
        most = getattr(limit, resource)
        if most is not None and new.demand[resource] and total[resource] > most:
            yield resource, resource.named(most)
    if limit.gpus is not None and new.gpus and sum(each.gpus for each in work) > limit.gpus:
        yield Resource.VRAM, ngettext("{count} GPU", "{count} GPUs", limit.gpus)
    if limit.running is not None and len(work) > limit.running:
        yield Resource.CPU, running_in_words(limit.running)


def running_in_words(most: int) -> Text:
    return ngettext("{count} notebook or job", "{count} notebooks or jobs", most)
