"""Carrying a user's renaming or deletion into the labs, through an outage of any length."""

from labspawner.controllers.runner import Controller
from labspawner.core.model.events import Clock
from labspawner.operations.admin.accounts import AccountChange, Accounts, PendingChanges


class AccountController(Controller[AccountChange]):
    """Changes that share a name are applied in order, and others do not wait for them."""

    name = "accounts"
    needs_lease = False

    def __init__(self, pending: PendingChanges, accounts: Accounts, clock: Clock) -> None:
        super().__init__(clock)
        self._pending = pending
        self._accounts = accounts
        pending.listeners.append(self.queue.add)
        self.queue.add_all(pending.changes)

    async def reconcile(self, change: AccountChange) -> None:
        changes = self._pending.changes
        if change not in changes:
            return
        if (first := self._sharing_a_name(change)[0]) is not change:
            if self.queue.is_failing(first):
                self._pending.note_tried(change)
            return
        try:
            await self._accounts.follow(change)
            changes.remove(change)
        finally:
            self._pending.note_tried(change)
            self.queue.add_all(each for each in self._sharing_a_name(change) if each is not change)

    def _sharing_a_name(self, change: AccountChange) -> list[AccountChange]:
        return [each for each in self._pending.changes if each.names & change.names]
