"""What pages and REST routes share: who is asking, in which language, and the use cases."""

from functools import cached_property
from typing import Any

from jupyterhub.handlers import BaseHandler
from jupyterhub.user import User

from labspawner.core.labs import Person
from labspawner.core.refusals import Code, refuse
from labspawner.core.text import Language, _
from labspawner.hub.errors import language_of
from labspawner.hub.requests import person_of
from labspawner.hub.runtime import Runtime, get_runtime
from labspawner.hub.servers import HubServers
from labspawner.operations.labs import LabOperations
from labspawner.operations.notebooks import Notebooks

ADMIN_SCOPE = "custom:labs:admin"


class LabsHandler(BaseHandler):  # type: ignore[misc]
    @property
    def runtime(self) -> Runtime:
        return get_runtime(self.config, self.spawner_class)

    @cached_property
    def language(self) -> Language:
        return language_of(self)

    @cached_property
    def servers(self) -> HubServers:
        return HubServers(self, self.runtime)

    @property
    def labs(self) -> LabOperations:
        runtime = self.runtime
        return LabOperations(runtime.inventory, runtime.store, self.servers, runtime.events)

    @property
    def notebooks(self) -> Notebooks:
        runtime = self.runtime
        return Notebooks(runtime.inventory, runtime.launches, self.servers, runtime.events)

    @cached_property
    def caller(self) -> Person:
        """Identity is not enough: a notebook's own token also identifies as its owner."""
        who: Any = self.current_user
        if who is None:
            raise refuse(Code.NOT_ALLOWED, _("Sign in, or send an API token."))
        admin = self.has_scope("admin:servers") or self.has_scope(ADMIN_SCOPE)
        scope = "read:servers" if self.request.method == "GET" else "servers"
        if isinstance(who, User) and (admin or self.has_scope(f"{scope}!user={who.name}")):
            return person_of(who, admin=admin)
        if admin:
            return Person(None, admin=True)
        text = _(
            "This token cannot use labs. It needs a user's own {scope} scope, or {admin}.",
            scope=scope,
            admin=ADMIN_SCOPE,
        )
        raise refuse(Code.NOT_ALLOWED, text)
