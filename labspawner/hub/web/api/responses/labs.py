"""Labs, their members, invitations and rosters as JSON."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, cast

from typing_extensions import TypedDict

from labspawner.core.admission.lab_defaults import limit_as
from labspawner.core.admission.sizing import too_small_for_a_card
from labspawner.core.base.refusals import Problem
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Language, written
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.labs import Boost, Invitation, Lab, LabState, Member, Person, Role
from labspawner.hub.web.api.responses.common import AmountsModel, amounts_model, time_or_none
from labspawner.hub.web.api.responses.refusals import ProblemModel, problem_model


class MemberModel(TypedDict):
    """A `user` or a `group`, with its role."""

    user: NotRequired[str]
    group: NotRequired[str]
    role: Role
    ends: NotRequired[str]


class LimitPerMemberModel(TypedDict, total=False):
    """The most that one member can hold. What is absent has no limit."""

    cpu: float
    memory: float
    vram: float
    disk: float
    running: int


class BoostModel(TypedDict):
    until: str
    resources: AmountsModel
    priority: int


class LabModel(TypedDict):
    """A lab, with the caller's own `role` in it. `spare` and `booked` are no part of `used`."""

    name: str
    tenant: str
    size: str | None
    namespace: str
    state: LabState
    budget: AmountsModel
    used: AmountsModel
    spare: AmountsModel
    booked: AmountsModel
    members: list[MemberModel]
    role: Role | None
    suspended: bool
    defaults: Mapping[str, Any]
    member_limit: LimitPerMemberModel
    ends: str | None
    boost: BoostModel | None
    problem: ProblemModel | None
    warning: str | None


class LabPageModel(TypedDict):
    """A page of labs. `_pagination` is as in JupyterHub's own lists."""

    items: list[LabModel]
    _pagination: dict[str, Any]


class DeletingLabModel(TypedDict):
    name: str
    state: Literal["deleting"]


class InvitationModel(TypedDict):
    """An invitation. Only the answer that creates it has `code`, `url` and `message`."""

    id: str
    role: Role
    expires: str
    code: NotRequired[str]
    url: NotRequired[str]
    message: NotRequired[str]


class JoinedModel(LabModel):
    """The lab. `note` tells a member that the link did not raise their role."""

    note: str | None


def lab_model(
    lab: Lab, snapshot: Snapshot, caller: Person, latest: Problem | None, language: Language
) -> LabModel:
    warning = too_small_for_a_card(snapshot, lab.budget)
    return {
        "name": lab.name,
        "tenant": lab.tenant,
        "size": lab.size,
        "namespace": lab.namespace,
        "state": lab.state,
        "budget": amounts_model(lab.budget),
        "used": amounts_model(snapshot.used(lab)),
        "spare": amounts_model(snapshot.spare(lab)),
        "booked": amounts_model(snapshot.booked(lab)),
        "members": member_models(lab),
        "role": lab.role_of(caller),
        "suspended": lab.suspension is not None,
        "defaults": lab.defaults,
        "member_limit": cast(LimitPerMemberModel, limit_as(lab.member_limit, Resource.public)),
        "ends": time_or_none(lab.ends),
        "boost": _boost_model(lab.boost) if lab.boost else None,
        "problem": problem_model(latest, language),
        "warning": language.say(warning) if warning else None,
    }


def member_models(lab: Lab) -> list[MemberModel]:
    """The lab's users and then its groups, each by name."""
    members = sorted(lab.members, key=lambda each: (each.kind != "user", each.name))
    return [_member_model(each) for each in members]


def invitation_model(invitation: Invitation) -> InvitationModel:
    return {"id": invitation.id, "role": invitation.role, "expires": written(invitation.expires)}


def _member_model(member: Member) -> MemberModel:
    model: MemberModel
    if member.kind == "user":
        model = {"user": member.name, "role": member.role}
    else:
        model = {"group": member.name, "role": member.role}
    if member.ends:
        model["ends"] = written(member.ends)
    return model


def _boost_model(boost: Boost) -> BoostModel:
    return {
        "until": written(boost.until),
        "resources": amounts_model(boost.budget),
        "priority": boost.priority,
    }
