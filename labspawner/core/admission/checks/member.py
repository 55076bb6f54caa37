"""A lab's limit for each of its members."""

from collections.abc import Iterator

from labspawner.core.admission.personal_limits import LimitReached, running_in_words
from labspawner.core.base.refusals import Code, Kind, Reason, Shortage
from labspawner.core.base.resources import NOTHING, Resource, Resources
from labspawner.core.base.text import ngettext
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.holdings import Volume, Workload
from labspawner.core.model.labs import Lab, Person
from labspawner.core.model.request import Plan, Request


def check(snapshot: Snapshot, plan: Plan, request: Request) -> Iterator[Reason]:
    demand = plan.charged if request.is_spare else plan.demand
    return over_member_limit(snapshot, plan.lab, request.person, demand)


def over_member_limit(
    snapshot: Snapshot, lab: Lab, person: Person, demand: Resources
) -> Iterator[Reason]:
    """Each part of the limit that a demand would pass. One for disk alone starts nothing."""
    if not (limit := lab.limit_for(person)):
        return
    work = work_of_member(snapshot, lab, person)
    for resource in Resource:
        if (most := limit.get(resource)) is None or not (asked := demand[resource]):
            continue
        if resource is Resource.DISK:
            holders = [each.holder() for each in volumes_of_member(snapshot, lab, person)]
        else:
            holders = [each.holder(resource) for each in work if each.demand[resource]]
        if asked > (free := max(0, most - sum(each.amount for each in holders))):
            yield Shortage(
                Code.OVER_LIMIT,
                resource,
                asked,
                free,
                most,
                of=lab.name,
                holders=tuple(holders),
                passes=asked <= most,
            )
    if demand.cpu and (most := limit.get("running")) and len(work) >= most:
        text = ngettext(
            "Each member of lab {lab} can run {count} notebook or job at a time.",
            "Each member of lab {lab} can run {count} notebooks or jobs at a time.",
            most,
            lab=lab.name,
        )
        yield LimitReached(
            Code.OVER_LIMIT,
            text,
            passes=True,
            most=running_in_words(most),
            resource=Resource.CPU,
            is_the_labs=True,
        )


def used_by_member(snapshot: Snapshot, lab: Lab, person: Person) -> Resources:
    disk = sum(each.size for each in volumes_of_member(snapshot, lab, person))
    work = work_of_member(snapshot, lab, person)
    return sum((each.demand for each in work), NOTHING) + Resources(disk=disk)


def work_of_member(snapshot: Snapshot, lab: Lab, person: Person) -> list[Workload]:
    return [
        each
        for each in snapshot.counted_for(person.name or "")
        if each.namespace == lab.namespace and each.kind in (Kind.NOTEBOOK, Kind.JOB)
    ]


def volumes_of_member(snapshot: Snapshot, lab: Lab, person: Person) -> list[Volume]:
    return [each for each in snapshot.ledger.volumes(lab.namespace) if each.user == person.name]
