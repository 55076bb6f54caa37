"""The cap on all of a tenant's labs together."""

from collections.abc import Iterator

from labspawner.core.admission.checks.lab import with_rounding_told
from labspawner.core.base.refusals import Code, Reason, Shortage
from labspawner.core.base.resources import Resources
from labspawner.core.ledger.holders import tenant_holders
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.labs import Person
from labspawner.core.model.request import Plan, Request


def check(snapshot: Snapshot, plan: Plan, request: Request) -> Iterator[Reason]:
    for shortage in tenant_shortages(snapshot, plan.lab.tenant, plan.charged, request.person):
        yield with_rounding_told(shortage, plan)


def tenant_shortages(
    snapshot: Snapshot, tenant: str, demand: Resources, person: Person
) -> Iterator[Shortage]:
    limits = snapshot.policy.tenant(tenant).limit
    if not limits:
        return
    kept = (each.demand for each in snapshot.reserved_in_tenant(tenant))
    used = sum(kept, snapshot.tenant_used(tenant))
    for resource, limit in limits.items():
        asked, free = demand[resource], max(0, limit - used[resource])
        if asked > free:
            code = Code.TENANT_TOO_SMALL if asked > limit else Code.TENANT_FULL
            holders = tenant_holders(snapshot, tenant, resource, person)
            yield Shortage(code, resource, asked, free, limit, of=tenant, holders=holders)
