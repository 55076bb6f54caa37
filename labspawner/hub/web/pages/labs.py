"""The Labs page: which GPUs are free, and a card for each of a person's labs."""

from typing import Any

from labspawner.core.admission.sizing import too_small_for_a_card
from labspawner.core.admission.storage import kept_until
from labspawner.core.base.text import _
from labspawner.core.model.labs import Lab, Role
from labspawner.hub.web.gauges import lab_chips
from labspawner.hub.web.pages.base import LivePage
from labspawner.operations.queue.availability import Availability
from labspawner.operations.servers import NotebookState
from labspawner.operations.storage.workspaces import Workspaces
from labspawner.operations.workloads.jobs import Jobs
from labspawner.operations.workloads.notebook_list import NotebookList

_MOST_OTHERS = 3
_MOST_JOBS_OF_A_STATE = 2


class AvailabilityPart(LivePage):
    """What is free. It is polled apart from the cards, which change far less often."""

    async def get(self) -> None:
        if self.is_a_poll:
            await self.answer_poll()
        else:
            self.redirect(f"{self.hub.base_url}labs")

    def revision(self) -> object:
        return self.use(Availability).revision()

    async def live(self) -> str:
        is_known = self.runtime.cache.known
        models = self.use(Availability).models() if is_known else []
        return self.fragment("availability.html", availability=models)


class LabsPage(LivePage):
    async def get(self) -> None:
        await self.show_live(_("Labs"), "labs.html")

    def around_the_live_part(self) -> dict[str, Any]:
        return {**super().around_the_live_part(), "availability": self.use(Availability).models()}

    def revision(self) -> object:
        with_files = (lab for lab, _volume in self.use(Workspaces).of(self.caller))
        labs = [*self.runtime.cache.snapshot().labs.of_member(self.caller), *with_files]
        return list(map(self.runtime.revisions.of, labs))

    async def live(self) -> str:
        caller, snapshot = self.caller, self.runtime.cache.snapshot()
        cards = [
            {
                "lab": lab,
                "role": lab.role_of(caller),
                "warning": too_small_for_a_card(snapshot, lab.budget),
                "chips": lab_chips(snapshot, lab),
                **await self._notebooks(lab),
                **await self._jobs(lab),
            }
            for lab in snapshot.labs.of_member(caller)
        ]
        cards.sort(key=_usual_order)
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
            "has_own": any(each.user == me for each in shown),
            "has_more": len(others) > _MOST_OTHERS,
        }

    async def _jobs(self, lab: Lab) -> dict[str, Any]:
        """A few that run and a few that wait, the reader's own first, and how many there are."""
        jobs, me = self.use(Jobs), self.caller.name
        listed, most = jobs.listing(self.caller, lab.name), _MOST_JOBS_OF_A_STATE
        running = sorted(listed.running, key=lambda job: job.user != me)
        own = jobs.own_waiting(self.caller, lab)[:most]
        waiting = own + [job for job in listed.waiting[: 2 * most] if job not in own]
        return {
            "jobs": await jobs.seen(self.caller, running[:most] + waiting[:most]),
            "counts": {"running": len(listed.running), "waiting": len(listed.waiting)},
        }


def _usual_order(card: dict[str, Any]) -> tuple[bool, bool, bool]:
    """Where the reader works comes first, by what seldom changes: cards should not jump about."""
    is_closed = card["lab"].suspension is not None
    return is_closed, card["role"] is Role.VIEWER, not card["has_own"]
