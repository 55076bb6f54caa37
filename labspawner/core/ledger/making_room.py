"""The spare jobs that are in the way of a pod that was admitted, and has yet to start."""

from collections.abc import Container
from dataclasses import replace
from datetime import timedelta

from labspawner.core.base.durations import duration_in_words
from labspawner.core.base.text import Text, _
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.ledger.reclaim import lacking, victims
from labspawner.core.model.holdings import Access, Workload

_ABOUT_A_MINUTE = timedelta(seconds=90)


def making_room(grace: timedelta) -> Text:
    if grace <= _ABOUT_A_MINUTE:
        return _("Making room, about a minute")
    return _("Making room, about {duration}", duration=duration_in_words(grace))


def to_evict(ledger: Ledger, workload: Workload, going: Container[str] = ()) -> list[Workload]:
    """The spare jobs that have to go for it, besides those that are leaving or `going`."""
    if not _may_displace(ledger, workload):
        return []
    found = {each.id: each for each in _holding_its_volumes(ledger, workload)}
    at = workload.assignment
    if at and not workload.scheduled and (node := ledger.nodes.get(at.node)):
        others = [
            replace(each, is_leaving=True) if each.id in going or each.id in found else each
            for each in _beside(ledger, workload, at.node)
        ]
        chosen = victims(node, others, workload.needs, at)
        if chosen is None:
            return []
        found |= {each.id: each for each in chosen}
    return [each for each in found.values() if not (each.is_leaving or each.id in going)]


def waits_for_room(ledger: Ledger, workload: Workload) -> bool:
    """Whether all that it lacks is held by spare jobs."""
    if not _may_displace(ledger, workload):
        return False
    at = workload.assignment
    if at and not workload.scheduled and (node := ledger.nodes.get(at.node)):
        others = _beside(ledger, workload, at.node)
        if lacking(node, others, workload.needs, at):
            firm = [each for each in others if not each.is_spare]
            return not lacking(node, firm, workload.needs, at)
    return bool(_holding_its_volumes(ledger, workload))


def _may_displace(ledger: Ledger, workload: Workload) -> bool:
    """Only a pod does, since a launch can still be refused. A placeholder is no work."""
    is_work = workload.needs.constraints.priority >= 0 and not workload.is_leaving
    return bool(ledger.node_usage.spare_jobs and workload.pod and is_work and not workload.is_spare)


def _beside(ledger: Ledger, workload: Workload, node: str) -> list[Workload]:
    return [
        each for each in ledger.workloads_on(node) if each.id != workload.id and _has_come(each)
    ]


def _has_come(workload: Workload) -> bool:
    """A spare job's launch counts before its pod does, since it is about to take its room."""
    return bool(workload.pod or workload.scheduled or workload.is_spare)


def _holding_its_volumes(ledger: Ledger, workload: Workload) -> list[Workload]:
    """The spare jobs that have a volume of its where it cannot have it too."""
    holders = []
    for claim in workload.claims:
        volume = ledger.claim(workload.namespace, claim)
        if volume is None or volume.access is Access.MANY_NODES:
            continue
        for each in ledger.workloads(workload.namespace):
            if each.is_spare and claim in each.claims and each.scheduled:
                is_elsewhere = workload.scheduled and _node_of(each) != _node_of(workload)
                if is_elsewhere or volume.access is Access.ONE_POD:
                    holders.append(each)
    return holders


def _node_of(workload: Workload) -> str | None:
    return workload.assignment.node if workload.assignment else None
