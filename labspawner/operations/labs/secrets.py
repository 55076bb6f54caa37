"""Setting, listing and deleting secrets. No value is kept in the hub, and none is read back."""

from dataclasses import dataclass
from secrets import token_hex

from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.stores.secrets import SecretStore
from labspawner.core.admission.checks.membership import not_ready
from labspawner.core.base.fields import Fields, read
from labspawner.core.base.refusals import Code, Refusal, refuse
from labspawner.core.base.text import _, quoted
from labspawner.core.model.events import Action, Events
from labspawner.core.model.labs import Lab, LabState, Person, Role
from labspawner.core.model.variables import MOST_VARIABLES, Secret, SecretValue, VariableName
from labspawner.operations.access import LabAccess, require


class NewSecret(Fields):
    value: SecretValue
    shared: bool = False


class Whose(Fields):
    """Whether the lab's shared secret is meant, and not the caller's own."""

    shared: bool = False


class _Named(Fields):
    name: VariableName


@dataclass(frozen=True)
class Secrets:
    access: LabAccess
    locks: KeyedLocks
    store: SecretStore
    events: Events

    def all(self, caller: Person, lab_name: str) -> list[Secret]:
        """The caller's own and the shared ones. Not even an admin sees another's."""
        return self.access.lab(caller, lab_name).secrets_for(caller.name)

    async def set(self, caller: Person, lab_name: str, name: str, body: object) -> Secret:
        self.access.lab(caller, lab_name, Role.LAUNCHER)
        read(_Named, {"name": name})
        given = read(NewSecret, body)
        async with self.locks.held(lab_name, "secrets"):
            lab = self.access.lab(caller, lab_name)
            user = _owner(caller, lab, Role.LAUNCHER, shared=given.shared)
            if lab.state is not LabState.READY:
                raise Refusal([not_ready(lab)])
            earlier = lab.secret(name, user)
            if not earlier and sum(each.user == user for each in lab.secrets) >= MOST_VARIABLES:
                text = _("There can be {most} such secrets. Delete one.", most=MOST_VARIABLES)
                raise refuse(Code.OVER_LIMIT, text)
            now = self.events.clock().replace(microsecond=0)
            secret = Secret(name, user, earlier.id if earlier else token_hex(6), now)
            await self.store.put(lab, secret, given.value)
        if given.shared:
            self.events.publish(Action.SECRET_SET, caller.name, lab.name, name=name)
        return secret

    def find(self, caller: Person, lab_name: str, name: str, *, shared: bool) -> Secret:
        """A secret that the caller may delete."""
        lab = self.access.lab(caller, lab_name)
        if secret := lab.secret(name, _owner(caller, lab, Role.VIEWER, shared=shared)):
            return secret
        if shared:
            text = _("Lab {lab} has no shared secret {name}.", lab=lab.name, name=quoted(name))
        else:
            text = _("You have no secret {name} of your own here.", name=quoted(name))
        raise refuse(Code.NOT_FOUND, text)

    async def delete(self, caller: Person, lab_name: str, secret: Secret) -> None:
        async with self.locks.held(lab_name, "secrets"):
            await self.store.delete(self.access.lab(caller, lab_name).namespace, [secret])
        if secret.user is None:
            self.events.publish(Action.SECRET_DELETED, caller.name, lab_name, name=secret.name)


def _owner(caller: Person, lab: Lab, role: Role, *, shared: bool) -> str | None:
    """Whose secret is meant, if the caller may change it. Their own takes `role` as a member."""
    if shared:
        require(lab, caller, Role.EDITOR)
        return None
    if caller.name is None or not lab.grants(caller, role):
        text = _("Only those who can launch in lab {lab} have secrets in it.", lab=lab.name)
        raise refuse(Code.NOT_ALLOWED, text)
    return caller.name
