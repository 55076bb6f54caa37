"""What a file says that labs and their members should be. `files` reads one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Self

from pydantic import Field, model_validator

from labspawner.core.admission.lab_defaults import MemberLimit
from labspawner.core.base.amounts import BadInput
from labspawner.core.base.fields import Budget, End, Fields, Name, ShortText
from labspawner.core.base.refusals import Objection, Refusal
from labspawner.core.base.text import _
from labspawner.core.model.labs import Role
from labspawner.core.model.options import LaunchOptions
from labspawner.core.model.wording import explain


class Listed(Fields):
    """With no `role`, someone keeps theirs, or else becomes a launcher."""

    user: ShortText | None = None
    group: ShortText | None = None
    role: Role | None = None
    ends: End | None = None
    row: int | None = None

    @model_validator(mode="after")
    def _is_one_member(self) -> Self:
        if (self.user is None) == (self.group is None):
            raise BadInput(_("Give a user or a group, and not both."))
        return self


class WantedLab(Fields):
    """What is left out stays as it is."""

    name: Name
    tenant: ShortText | None = None
    size: ShortText | None = None
    resources: Budget | None = None
    members: Annotated[list[Listed], Field(max_length=10_000)] | None = None
    defaults: LaunchOptions | None = None
    member_limit: MemberLimit | None = None
    ends: End | None = None


class Roster(Fields):
    labs: Annotated[list[WantedLab], Field(min_length=1, max_length=500)]


@contextmanager
def at_row(number: int | None) -> Iterator[None]:
    """Says in a refusal which row it is about."""
    try:
        yield
    except Refusal as refusal:
        if number is None:
            raise
        text = _("Row {number}: {problem}", number=number, problem=explain(refusal))
        raise Refusal([Objection(refusal.code, text, "file")]) from None
