"""Whether a notice is still true, judged from the cluster as it is now.

Nothing here depends on what this process has seen happen, so a restart of the hub changes nothing.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import assert_never

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.metrics.usage import UsageMonitor
from labspawner.cluster.objects.waiters import WaitingNotebook
from labspawner.core.base.refusals import Code, Kind, Problem
from labspawner.core.base.text import written
from labspawner.core.model.causes import Cause, CauseKind, Wait, member_name, node_terms, run_id
from labspawner.core.model.events import Clock
from labspawner.core.model.holdings import Workload
from labspawner.core.model.labs import Lab, LabState, Person, Role
from labspawner.history.notices import Notice

SHUT_OUT_CODES = ("suspended", "ended", "removed", "lab_deleted")
"""The problems with which the membership controller ends work."""
# Someone can ask without joining the waitlist, and then nothing shows that they have given up.
_ASK_STANDS_FOR = timedelta(days=1)


def was_shut_out(cache: ClusterCache, lab: str, person: Person, problem: Problem) -> bool:
    """Whether work has ended because its lab is closed to its user."""
    if problem.code in SHUT_OUT_CODES:
        return True
    is_refused = problem.code in (Code.NOT_ALLOWED, Code.NOT_FOUND)
    return is_refused and _is_shut_out(_lab_named(cache, lab), person)


def present_run(
    cache: ClusterCache, user: str, lab_name: str, name: str, kind: Kind = Kind.NOTEBOOK
) -> Workload | None:
    """The run that someone's notebook or job has now. A server outside labs has an empty lab."""
    lab = _lab_named(cache, lab_name)
    for each in cache.ledger.workloads_of(user):
        if _is_over(each):
            continue
        if lab and (each.namespace, each.kind, each.name) == (lab.namespace, kind, name):
            return each
        if not lab_name and each.namespace == cache.site.namespace:
            pod = cache.pods.get(each.pod_key) or {"metadata": {}}
            if labelling.annotations_of(pod).get(labelling.HUB_SERVER, "") == name:
                return each
    return None


def waiting_for(cache: ClusterCache, user: str, wait: Wait) -> bool:
    """Whether someone is in the waitlist with what they asked for."""
    entries = (cache.workloads.entries[key] for key in cache.workloads.entries_of(user))
    return any(
        isinstance(each, WaitingNotebook) and wait.is_for(each.lab, each.name) for each in entries
    )


def wait_of(question: Notice) -> Wait:
    return (question.cause and question.cause.wait) or Wait()


@dataclass(frozen=True)
class Causes:
    cache: ClusterCache
    usage: UsageMonitor
    clock: Clock

    def hold(self, notice: Notice, recipient: Person) -> bool:
        cause, lab = notice.cause, self.lab_of(notice)
        if cause and cause.kind is CauseKind.SHUT_OUT:
            return _is_shut_out(_lab_named(self.cache, notice.lab), recipient)
        if cause and cause.kind is CauseKind.LAB_DELETED:
            return not self._was_restored(notice)
        if notice.lab and lab is None:
            return False
        if notice.asker:
            return not self.has_run_ended(notice) and self.is_asker_waiting(notice)
        if cause is None:
            return not self.has_run_ended(notice)
        return self._holds(cause, notice, lab, recipient)

    def lab_of(self, notice: Notice) -> Lab | None:
        """Its lab, unless that was deleted. A later lab of the same name is another."""
        lab, id = _lab_named(self.cache, notice.lab), self.cache.labs.id_of(notice.lab)
        is_another = notice.lab_id and id and notice.lab_id != id
        return None if lab is None or lab.state is LabState.DELETING or is_another else lab

    def has_run_ended(self, notice: Notice) -> bool:
        """Whether it is about a run of a notebook or job, and that run is over."""
        if notice.cause:
            return notice.cause.run is not None and self._run(notice.cause, notice) is None
        if notice.notebook is None:
            return False
        # It names no run, so it is about the one that there was when it was sent.
        run = present_run(self.cache, notice.recipient, notice.lab, notice.notebook)
        pod = self.cache.pods.get(run.pod_key) if run else None
        made = labelling.read_time(pod["metadata"].get("creationTimestamp")) if pod else None
        return made is None or made > notice.time

    def is_asker_waiting(self, question: Notice) -> bool:
        wait = wait_of(question)
        if waiting_for(self.cache, question.asker or "", wait):
            return True
        return not wait.is_queued and self.clock() - question.time < _ASK_STANDS_FOR

    def _holds(self, cause: Cause, notice: Notice, lab: Lab | None, recipient: Person) -> bool:
        role = lab.role_of(recipient) if lab else None
        match cause.kind:
            case CauseKind.TURN | CauseKind.TIME_LIMIT | CauseKind.DECLINED:
                return not self.has_run_ended(notice)
            case CauseKind.NODE:
                run = self._run(cause, notice)
                node = self.cache.ledger.nodes.get(
                    run.assignment.node if run and run.assignment else ""
                )
                if node is None or not (node.cordoned or node.maintenance):
                    return False
                return node_terms(node.maintenance) == cause.terms
            case CauseKind.LEASE:
                run = self._run(cause, notice)
                return bool(run and run.lease_ends and written(run.lease_ends) == cause.terms)
            case CauseKind.IDLE:
                run = self._run(cause, notice)
                idle_since = self.usage.of(run).idle_since if run else None
                return idle_since is not None and idle_since <= notice.time
            case CauseKind.STOPPED | CauseKind.LEFT_WAITLIST:
                return not self._is_back(cause, notice)
            case CauseKind.HOME_COPY:
                return bool(lab and self.cache.ledger.volume(lab.namespace, cause.name))
            case CauseKind.ENDS_SOON | CauseKind.ENDED:
                return bool(lab and role and self._is_end_as_told(cause, lab))
            case CauseKind.BOOST_LAPSED:
                return bool(lab and role and lab.boost is None)
            case CauseKind.BOOKING:
                booked = self.cache.promises.booked.get(cause.name)
                return bool(role and booked and booked.state(self.clock()) == cause.terms)
            case CauseKind.BOOKING_RETURNED:
                return role is not None
            case CauseKind.SUSPENDED:
                return bool(lab and role and lab.suspended)
            case CauseKind.RESUMED:
                return bool(lab and role and not lab.suspension)
            case CauseKind.REMOVED:
                return role is None
            case CauseKind.MADE_VIEWER:
                return role is Role.VIEWER
            case (
                CauseKind.QUESTION
                | CauseKind.RELEASED
                | CauseKind.SHUT_OUT
                | CauseKind.JOB_SUCCEEDED
                | CauseKind.JOB_UNFINISHED
                | CauseKind.LAB_DELETED
            ):
                return True
            case unknown:
                assert_never(unknown)

    def _was_restored(self, notice: Notice) -> bool:
        lab = self.cache.labs.by_name.with_id(notice.lab_id)
        return lab is not None and lab.state is not LabState.DELETING

    def _run(self, cause: Cause, notice: Notice) -> Workload | None:
        theirs = self.cache.ledger.workloads_of(cause.holder or notice.recipient)
        return next((one for one in theirs if run_id(one) == cause.run and not _is_over(one)), None)

    def _is_back(self, cause: Cause, notice: Notice) -> bool:
        """Whether a notebook has been started again, or has joined the waitlist again."""
        entry = self.cache.workloads.entries.get((Kind.NOTEBOOK, notice.recipient, cause.name))
        run = present_run(self.cache, notice.recipient, notice.lab, cause.name)
        return bool(entry and entry.since >= notice.time) or bool(run and run_id(run) != cause.run)

    def _is_end_as_told(self, cause: Cause, lab: Lab) -> bool:
        ends = [lab.ends]
        if cause.name:
            ends = [one.ends for one in lab.members if one.ends and member_name(one) == cause.name]
        end = next((each for each in ends if each and written(each) == cause.terms), None)
        return end is not None and (cause.kind is CauseKind.ENDED or self.clock() < end)


def _lab_named(cache: ClusterCache, name: str) -> Lab | None:
    """A lab that has lost its object counts, since it may be restored."""
    return cache.labs.by_name.get(name) or cache.labs.lost_labs.get(name)


def _is_shut_out(lab: Lab | None, person: Person) -> bool:
    if lab is None or lab.state is LabState.DELETING or lab.suspension:
        return True
    return not lab.grants(person, Role.LAUNCHER)


def _is_over(workload: Workload) -> bool:
    # A pod that got no node is replaced within its run.
    return workload.is_leaving and workload.scheduled
