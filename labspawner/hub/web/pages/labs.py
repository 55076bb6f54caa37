"""The Labs page: a card for each of a person's labs."""

from typing import Any

from labspawner.core.admission.sizing import too_small_for_a_card
from labspawner.core.admission.storage import kept_until
from labspawner.core.base.text import _
from labspawner.core.model.labs import Lab
from labspawner.hub.web.gauges import chips
from labspawner.hub.web.pages.base import LivePage
from labspawner.operations.servers import NotebookState
from labspawner.operations.storage.workspaces import Workspaces
from labspawner.operations.workloads.notebook_list import NotebookList

_MOST_OTHERS = 5


class LabsPage(LivePage):
    async def get(self) -> None:
        await self.show_live(_("Labs"), "labs.html")

    def labs_shown(self) -> list[Lab]:
        with_files = (lab for lab, _volume in self.use(Workspaces).of(self.caller))
        return [*self.runtime.cache.snapshot().labs.of_member(self.caller), *with_files]

    async def live(self) -> str:
        caller, snapshot = self.caller, self.runtime.cache.snapshot()
        cards = [
            {
                "lab": lab,
                "role": lab.role_of(caller),
                "problem": self.runtime.latest_problems.of(lab),
                "warning": too_small_for_a_card(snapshot, lab.budget),
                "chips": chips(snapshot.used(lab), lab.budget, snapshot.has_gpus),
                **await self._notebooks(lab),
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

    async def _notebooks(self, lab: Lab) -> dict[str, Any]:
        """All of the reader's own, and a few of the others that are not stopped."""
        listing, me = self.use(NotebookList), self.caller.name
        notebooks = listing.of(lab)
        others = [
            each
            for each in notebooks
            if each.user != me and each.state is not NotebookState.STOPPED
        ]
        shown = [each for each in notebooks if each.user == me] + others[:_MOST_OTHERS]
        self.expect_changes_to(shown)
        return {
            "notebooks": await listing.seen_by(self.caller, lab, shown),
            "has_more": len(others) > _MOST_OTHERS,
        }
