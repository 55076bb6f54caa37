"""Whether the operator lets a lab run spare jobs."""

from collections.abc import Iterator

from labspawner.core.base.refusals import Code, Objection, Reason
from labspawner.core.base.text import _
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.request import Plan, Request


def check(snapshot: Snapshot, plan: Plan, request: Request) -> Iterator[Reason]:
    if request.is_spare and not snapshot.policy.allows_spare_jobs(plan.lab.tenant):
        text = _("An administrator has turned spare jobs off for lab {lab}.", lab=plan.lab.name)
        yield Objection(Code.NOT_ALLOWED, text, "spare")
