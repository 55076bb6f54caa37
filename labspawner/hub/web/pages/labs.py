"""The Labs page: a card for each of a person's labs."""

from labspawner.core.admission.sizing import too_small_for_a_card
from labspawner.core.admission.storage import kept_until
from labspawner.core.base.text import _
from labspawner.hub.web.gauges import chips
from labspawner.hub.web.pages.base import LivePage
from labspawner.operations.storage.workspaces import Workspaces
from labspawner.operations.workloads.notebook_list import NotebookList


class LabsPage(LivePage):
    async def get(self) -> None:
        await self.show_live(_("Labs"), "labs.html")

    async def live(self) -> str:
        caller, snapshot = self.caller, self.runtime.cache.snapshot()
        cards = [
            {
                "lab": lab,
                "role": lab.role_of(caller),
                "problem": self.runtime.latest_problems.of(lab),
                "warning": too_small_for_a_card(snapshot, lab.budget),
                "chips": chips(snapshot.used(lab), lab.budget, snapshot.has_gpus),
                "notebooks": await self.use(NotebookList).notebooks(caller, lab),
            }
            for lab in snapshot.labs.of_member(caller)
        ]
        left_behind = [
            (lab.name, volume, kept_until(snapshot, volume))
            for lab, volume in self.use(Workspaces).of(caller)
            if lab.role_of(caller) is None
        ]
        can_create = bool(snapshot.policy.tenants_of(caller))
        return self.fragment(
            "cards.html", cards=cards, left_behind=left_behind, can_create=can_create
        )
