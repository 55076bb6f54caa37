"""What pages and REST routes share: who is asking, in which language, and the use cases."""

import asyncio
from functools import cached_property
from typing import Any

from jupyterhub.user import User

from labspawner.core.base.refusals import Code, Refusal, refuse, unreachable
from labspawner.core.base.text import Language, _
from labspawner.core.model.labs import Lab, Person
from labspawner.hub.compat.account_listeners import pending_changes
from labspawner.hub.compat.handlers import HandlerWithPolls
from labspawner.hub.errors import language_of
from labspawner.hub.parts import Part, Parts
from labspawner.hub.people import HubPeople, person_of
from labspawner.hub.runtime import Runtime, get_runtime
from labspawner.hub.servers import HubServers
from labspawner.hub.web.scopes import ADMIN_SCOPE, is_labs_admin
from labspawner.operations.access import LabAccess


class LabsHandler(HandlerWithPolls):
    @property
    def runtime(self) -> Runtime:
        return get_runtime(self.config, self.spawner_class)

    @cached_property
    def language(self) -> Language:
        return language_of(self)

    @cached_property
    def servers(self) -> HubServers:
        return HubServers(self, self.runtime)

    @cached_property
    def people(self) -> HubPeople:
        return HubPeople(self, self.runtime.users)

    @cached_property
    def _parts(self) -> Parts:
        return self.runtime.parts.with_hub(self.servers, self.people)

    def use(self, use_case: type[Part]) -> Part:
        return self._parts.get(use_case)

    def lab(self, caller: Person, name: str) -> Lab:
        return self.use(LabAccess).lab(caller, name)

    async def prepare(self) -> None:
        await super().prepare()
        await pending_changes.settle()

    def log_exception(self, kind: Any, error: Any, traceback: Any) -> None:
        if refusal_for(error) is None:
            super().log_exception(kind, error, traceback)

    @cached_property
    def caller(self) -> Person:
        """Identity is not enough: a notebook's own token also identifies as its owner."""
        who: Any = self.current_user
        if who is None:
            raise refuse(Code.NOT_ALLOWED, _("Sign in, or send an API token."))
        admin = is_labs_admin(self)
        scope = "read:servers" if self.request.method == "GET" else "servers"
        if isinstance(who, User) and (admin or self.has_scope(f"{scope}!user={who.name}")):
            pending_changes.refuse_for(who.name)
            return person_of(who, admin=admin)
        if admin:
            return Person(None, admin=True)
        text = _(
            "This token cannot use labs. It needs a user's own {scope} scope, or {admin}.",
            scope=scope,
            admin=ADMIN_SCOPE,
        )
        raise refuse(Code.NOT_ALLOWED, text)


def refusal_for(error: BaseException | None) -> Refusal | None:
    """What to tell of an error that ended a request. None if it is a fault."""
    task = asyncio.current_task()
    # An exiting hub closes its connection to the cluster, and then cancels every task. Of the
    # handler's own cancellation Tornado passes on no error.
    if isinstance(error, asyncio.CancelledError) or (error is None and task and task.cancelling()):
        return unreachable()
    return error if isinstance(error, Refusal) else None
