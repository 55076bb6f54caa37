"""One job's page, with its log."""

import shlex

from labspawner.core.base.refusals import Refusal
from labspawner.core.model.wording import explain
from labspawner.hub.web.pages.base import LivePage
from labspawner.operations.workloads.jobs import Jobs


class JobPage(LivePage):
    async def get(self, lab: str, name: str) -> None:
        await self.show_live(name, "job.html")

    async def live(self) -> str:
        lab, name = self.path_args
        jobs = self.use(Jobs)
        seen, log, unavailable = jobs.get(self.caller, lab, name), "", None
        try:
            log = await jobs.log(self.caller, lab, name)
        except Refusal as refusal:
            unavailable = explain(refusal)
        return self.fragment(
            "job_live.html",
            lab=self.lab(self.caller, lab),
            seen=seen,
            log=log,
            as_typed=_as_typed,
            unavailable=unavailable,
        )


def _as_typed(command: list[str]) -> str:
    """The form hands what was typed to a shell."""
    return command[2] if command[:-1] == ["sh", "-c"] else shlex.join(command)
