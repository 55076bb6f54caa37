"""Which of a lab's secrets a launch gets."""

from labspawner.core.base.refusals import Kind, invalid
from labspawner.core.base.text import _
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.labs import Lab
from labspawner.core.model.options import PERSONAL_KEYS
from labspawner.core.model.request import Request
from labspawner.core.model.variables import Secret


def plan_secrets(snapshot: Snapshot, lab: Lab, request: Request) -> tuple[Secret, ...]:
    """The secrets that it names. The user's own comes before a shared one of the same name."""
    if request.kind is Kind.NOTEBOOK and not snapshot.policy.has_kit:
        for key in (key for key in PERSONAL_KEYS if getattr(request.options, key)):
            raise invalid(key, _("On this hub only jobs can have variables and secrets."))
    found = []
    for name in dict.fromkeys(request.options.secrets or ()):
        if (secret := lab.secret(name, request.user) or lab.secret(name, None)) is None:
            text = _(
                "You have no secret named {name} in lab {lab}. Set it on the lab's Secrets tab.",
                name=name,
                lab=lab.name,
            )
            raise invalid("secrets", text)
        if name in (request.options.env or {}):
            raise invalid("env", _("{name} is also one of its secrets. Keep one.", name=name))
        found.append(secret)
    return tuple(found)
