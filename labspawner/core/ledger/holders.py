"""Who holds a limit, named only as far as the person asking may see."""

from collections.abc import Iterable, Mapping
from itertools import islice

from labspawner.core.base.refusals import Holder, Kind
from labspawner.core.base.resources import Resource
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.labs import Lab, Person

# The rest are added up, so that a refusal is no longer on a larger cluster.
MOST_LABS_NAMED = 10


def lab_holders(snapshot: Snapshot, lab: Lab, resource: Resource) -> tuple[Holder, ...]:
    if not snapshot.tells_holders:
        return ()
    if resource is Resource.DISK:
        return _largest_first(each.holder() for each in snapshot.ledger.volumes(lab.namespace))
    workloads = [*snapshot.ledger.workloads(lab.namespace), *snapshot.reserved_in(lab)]
    return _largest_first(
        workload.holder(resource) for workload in workloads if workload.is_budgeted
    )


def tenant_holders(
    snapshot: Snapshot, tenant: str, resource: Resource, person: Person
) -> tuple[Holder, ...]:
    if not snapshot.tells_holders:
        return ()
    namespaces = sorted(snapshot.labs.namespaces_of(tenant))
    held = {each: snapshot.ledger.used(each)[resource] for each in namespaces}
    kept = sum(waiter.demand[resource] for waiter in snapshot.reserved_in_tenant(tenant))
    return _by_lab(snapshot, held, person) + _waiters(kept)


def node_holders(
    snapshot: Snapshot, nodes: Iterable[str], resource: Resource, person: Person
) -> tuple[Holder, ...]:
    if not snapshot.tells_holders:
        return ()
    names = frozenset(nodes)
    held = snapshot.ledger.node_usage.held_on(names, resource)
    kept = snapshot.reserved.node_usage.held_on(names, resource) if snapshot.reserved else {}
    return _by_lab(snapshot, held, person) + _waiters(sum(kept.values()))


def _waiters(kept: int) -> tuple[Holder, ...]:
    """All for whom something is kept, as one and unnamed, since they can be of any lab."""
    return _largest_first([Holder(Kind.WAITER, kept)])


def _by_lab(snapshot: Snapshot, held: Mapping[str, int], person: Person) -> tuple[Holder, ...]:
    """The largest labs that the person may see, then the rest as one. `held` is by namespace."""
    tenants = {name for name, each in snapshot.policy.tenants.items() if each.holds(person)}
    own = {lab.name for lab in snapshot.labs.of_member(person)}
    labs = filter(None, map(snapshot.labs.at, sorted(held, key=held.__getitem__, reverse=True)))
    visible = (lab for lab in labs if person.admin or lab.tenant in tenants or lab.name in own)
    named = [
        Holder(Kind.LAB, held[lab.namespace], lab.name, next(iter(lab.owners), None), lab.owners)
        for lab in islice(visible, MOST_LABS_NAMED)
    ]
    others = sum(held.values()) - sum(each.amount for each in named)
    return _largest_first(named) + _largest_first([Holder(Kind.OTHERS, others)])


def _largest_first(holders: Iterable[Holder]) -> tuple[Holder, ...]:
    holding = (holder for holder in holders if holder.amount > 0)
    return tuple(sorted(holding, key=lambda each: (-each.amount, each.user or "", each.name or "")))
