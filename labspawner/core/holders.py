"""Who holds a limit, named only as far as the person asking may see."""

from collections import Counter
from collections.abc import Iterable

from labspawner.core.labs import Lab, Person, Role
from labspawner.core.refusals import Holder, Kind
from labspawner.core.resources import Resource
from labspawner.core.snapshot import Snapshot


def lab_holders(snapshot: Snapshot, lab: Lab, resource: Resource) -> tuple[Holder, ...]:
    if resource is Resource.DISK:
        return _largest_first(each.holder() for each in snapshot.ledger.volumes(lab.namespace))
    ahead = (each for each in snapshot.ahead if each.namespace == lab.namespace)
    workloads = [*snapshot.ledger.workloads(lab.namespace), *ahead]
    return _largest_first(workload.holder(resource) for workload in workloads)


def tenant_holders(
    snapshot: Snapshot, tenant: str, resource: Resource, person: Person
) -> tuple[Holder, ...]:
    held = {lab.name: snapshot.used(lab)[resource] for lab in snapshot.labs_of(tenant)}
    return _by_lab(snapshot, held, 0, person)


def node_holders(
    snapshot: Snapshot, nodes: Iterable[str], resource: Resource, person: Person
) -> tuple[Holder, ...]:
    lab_names = {lab.namespace: lab.name for lab in snapshot.labs.values() if lab.id}
    held: Counter[str] = Counter()
    outside = 0
    for node in nodes:
        for workload in snapshot.ledger.workloads_on(node):
            if workload.namespace in lab_names:
                held[lab_names[workload.namespace]] += workload.demand[resource]
            else:
                outside += workload.demand[resource]
    return _by_lab(snapshot, held, outside, person)


def _by_lab(
    snapshot: Snapshot, held: dict[str, int], others: int, person: Person
) -> tuple[Holder, ...]:
    named = []
    for name, amount in held.items():
        lab = snapshot.labs[name]
        tenant = snapshot.policy.tenants.get(lab.tenant)
        if lab.permits(person, Role.VIEWER) or (tenant and tenant.holds(person)):
            owner = lab.owners[0] if lab.owners else None
            named.append(Holder(Kind.LAB, amount, name, owner, lab.owners))
        else:
            others += amount
    return _largest_first(named) + _largest_first([Holder(Kind.OTHERS, others)])


def _largest_first(holders: Iterable[Holder]) -> tuple[Holder, ...]:
    holding = (holder for holder in holders if holder.amount > 0)
    return tuple(sorted(holding, key=lambda each: (-each.amount, each.user or "", each.name or "")))
