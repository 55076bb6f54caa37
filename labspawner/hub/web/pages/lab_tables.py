"""What the tables of a lab's page show: notebooks, jobs, volumes and members."""

from datetime import UTC, datetime
from typing import Any

from labspawner.core.admission.files import why_not_read
from labspawner.core.admission.trash import may_restore, volumes_in
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import NOTHING, Resource
from labspawner.core.base.text import _
from labspawner.core.model.labs import Lab, Role
from labspawner.core.model.wording import holder_name
from labspawner.hub.web.pages.base import LivePage
from labspawner.hub.web.tables import table
from labspawner.operations.servers import Listed, NotebookState
from labspawner.operations.storage.volumes import Volumes
from labspawner.operations.workloads.jobs import Jobs
from labspawner.operations.workloads.notebook_list import NotebookList

_NOTEBOOK_STATES = ["running", "starting", "waiting", "stopping", "stopped"]
_JOB_STATES = ["running", "starting", "waiting", "failed", "succeeded", "cancelled"]
_NEVER = datetime.max.replace(tzinfo=UTC)


async def notebooks_tab(page: LivePage, lab: Lab) -> dict[str, Any]:
    """The reader's own come first, and then those that are not stopped."""
    listing, me = page.use(NotebookList), page.caller.name
    workloads = page.runtime.cache.ledger.workloads(lab.namespace) if lab.id else ()
    held = {(each.user, each.name): each for each in workloads if each.kind is Kind.NOTEBOOK}

    def usual_order(each: Listed) -> tuple[bool, bool]:
        return each.user != me, each.user != me and each.state is NotebookState.STOPPED

    def reserved(each: Listed) -> tuple[int, int, int]:
        workload = held.get((each.user, each.name))
        demand = workload.demand if workload else NOTHING
        return demand.vram, demand.cpu, demand.memory

    def since(each: Listed) -> datetime:
        if each.state is NotebookState.WAITING and (entry := page.entry_of(each.user, each.name)):
            return entry.since
        workload = held.get((each.user, each.name))
        return (workload and workload.started) or _NEVER

    default = page.language.say(_("default"))
    notebooks = sorted(listing.of(lab), key=usual_order)
    view = table(
        notebooks,
        page.query,
        sorts={
            "name": lambda each: each.name or default,
            "user": lambda each: each.user,
            "state": lambda each: _NOTEBOOK_STATES.index(each.state),
            "reserved": reserved,
            "since": since,
        },
        words=lambda each: (each.name or default, each.user),
        kind=lambda each: each.state,
        kinds=_NOTEBOOK_STATES,
    )
    # One that is filtered out may be about to come in.
    page.expect_changes_to(notebooks if page.query.get("show") else view.rows)
    return {"view": view, "notebooks": await listing.seen_by(page.caller, lab, view.rows)}


async def jobs_tab(page: LivePage, lab: Lab) -> dict[str, Any]:
    jobs = page.use(Jobs)
    listed = jobs.listing(page.caller, lab.name)
    view = table(
        [*listed.running, *listed.waiting, *listed.ended],
        page.query,
        sorts={
            "name": lambda job: job.name,
            "user": lambda job: job.user,
            "state": lambda job: _JOB_STATES.index(jobs.state_of(job)),
            "since": lambda job: job.since,
        },
        words=lambda job: (job.name, job.user),
        kind=jobs.state_of,
        kinds=_JOB_STATES,
    )
    return {"view": view, "jobs": await jobs.seen(page.caller, view.rows)}


def volumes_tab(page: LivePage, lab: Lab) -> dict[str, Any]:
    """Data volumes come first, and then the reader's own workspaces."""
    me, snapshot = page.caller, page.runtime.cache.snapshot()
    volumes = snapshot.ledger.volumes(lab.namespace) if lab.id else ()
    view = table(
        sorted(
            volumes,
            key=lambda each: (each.kind, each.user != me.name, each.user or "", each.label),
        ),
        page.query,
        sorts={
            "name": lambda each: each.label,
            "user": lambda each: each.user or each.former_user or "",
            "size": lambda each: each.size,
        },
        words=lambda each: (each.label, each.user or each.former_user or ""),
        kind=lambda each: each.kind,
        kinds=(Kind.DATA, Kind.WORKSPACE),
    )
    return {
        "view": view,
        "volumes": [page.use(Volumes).listed(me, lab, each) for each in view.rows],
        "may_read": lambda volume: not why_not_read(lab, me, volume),
        "in_trash": sum(may_restore(each, me) for each in volumes_in(snapshot, lab)),
        "holder": lambda workload: holder_name(workload.holder(Resource.DISK), me.name),
    }


def members_tab(page: LivePage, lab: Lab) -> dict[str, Any]:
    view = table(
        sorted(lab.members, key=lambda each: (each.kind, each.name)),
        page.query,
        sorts={
            "name": lambda each: each.name,
            "role": lambda each: -each.role.rank,
            "ends": lambda each: each.ends or _NEVER,
        },
        words=lambda each: (each.name,),
        kind=lambda each: each.role,
        kinds=reversed(Role),
    )
    return {"view": view}
