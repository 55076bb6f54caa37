"""Routes for secrets. None of them answers with a value."""

from typing_extensions import TypedDict

from labspawner.core.base.fields import read
from labspawner.core.base.text import written
from labspawner.core.model.variables import Secret
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import SEEN, Query, operation
from labspawner.hub.web.api.responses.common import Items
from labspawner.operations.consequences import Consequences
from labspawner.operations.labs.secrets import NewSecret, Secrets, Whose

_SHARED = Query("shared", "`true`, in place of that key in the body.")


class SecretModel(TypedDict):
    """A secret's name, and the `time` at which it was last set."""

    name: str
    shared: bool
    time: str


class SecretListHandler(LabsAPIHandler):
    @operation("The names of the caller's secrets in a lab, and of its shared ones", for_runs=True)
    def get(self, lab: str) -> Items[SecretModel]:
        return {"items": list(map(_model, self.use(Secrets).all(self.caller, lab)))}


class SecretHandler(LabsAPIHandler):
    @operation("Set a secret", query=[SEEN], body=NewSecret, for_runs=True)
    async def put(self, lab: str, name: str) -> SecretModel:
        found, body = self.lab(self.caller, lab), self.json_body()
        # It could be a variable of the caller's notebooks, and so have them run anything.
        if self.caller.name:
            self.require_access_to_own_servers()
        user = None if body.get("shared") else self.caller.name
        self.ask_first(self.use(Consequences).setting_a_secret(found, name, user))
        return _model(await self.use(Secrets).set(self.caller, lab, name, body))

    @operation("Delete a secret", query=[_SHARED, SEEN], body=Whose, status=204)
    async def delete(self, lab: str, name: str) -> None:
        found, secrets = self.lab(self.caller, lab), self.use(Secrets)
        shared = read(Whose, self.json_body()).shared or self.has_flag("shared")
        secret = secrets.find(self.caller, lab, name, shared=shared)
        self.ask_first(self.use(Consequences).deleting_a_secret(found, secret))
        await secrets.delete(self.caller, lab, secret)


def _model(secret: Secret) -> SecretModel:
    return {"name": secret.name, "shared": secret.user is None, "time": written(secret.time)}
