"""When running work is sure to be over."""

from dataclasses import replace
from datetime import datetime, timedelta

from labspawner.core.base.refusals import Kind
from labspawner.core.model.holdings import Workload
from labspawner.core.model.policy import Policy


def has_lease(policy: Policy, workload: Workload) -> bool:
    return policy.lease is not None and workload.kind is Kind.NOTEBOOK and workload.gpus > 0


def lease_end(policy: Policy, workload: Workload, now: datetime) -> datetime | None:
    """When its lease would end if someone waited now: the first end that allows a warning."""
    if policy.lease is None or workload.started is None or not has_lease(policy, workload):
        return None
    leases = max(1, -((workload.started - now - policy.warning) // policy.lease))
    return workload.lease_ends or workload.started + leases * policy.lease


def limit_end(workload: Workload) -> datetime | None:
    """When its time limit or its booking ends it."""
    if workload.started is None or workload.time_limit is None:
        return workload.booked_until
    end = workload.started + workload.time_limit
    return min(end, workload.booked_until or end)


def sure_end(workload: Workload, now: datetime) -> datetime | None:
    """When it is over, whether or not anyone waits, if it has started by now."""
    if workload.is_leaving:
        return now
    return limit_end(workload if workload.started else replace(workload, started=now))


def announced_end(workload: Workload) -> datetime | None:
    return min(filter(None, (workload.lease_ends, limit_end(workload))), default=None)


def latest_end(policy: Policy, workload: Workload, now: datetime) -> datetime | None:
    return min(filter(None, (lease_end(policy, workload, now), limit_end(workload))), default=None)


def longest_run(
    policy: Policy, workload: Workload, time_limit: timedelta | None
) -> timedelta | None:
    """How long a workload could run if it started with someone waiting behind it."""
    leased = None
    if policy.lease and has_lease(policy, workload):
        leased = policy.lease * max(1, -(-policy.warning // policy.lease))
    return min(filter(None, (leased, time_limit)), default=None)
