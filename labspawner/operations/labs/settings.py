"""Setting a lab's defaults, its limit for each member, its end and its boost."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import Field

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import Json
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.stores.labs import LabStore
from labspawner.cluster.stores.writes import redone_if_outdated
from labspawner.core.admission.checks.membership import refuse_if_invalid
from labspawner.core.admission.lab_defaults import MemberLimit, limit_as
from labspawner.core.admission.mounts import plan_mounts
from labspawner.core.admission.planning import validate_choice
from labspawner.core.base.fields import Budget, End, Fields, ShortText, read
from labspawner.core.base.refusals import Code, Kind, invalid, refuse
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import _, quoted, written
from labspawner.core.model.events import Action, Events
from labspawner.core.model.labs import Lab, Person, Role
from labspawner.core.model.options import PERSONAL_KEYS, UNLISTED, once_volumes_exist
from labspawner.operations.access import LabAccess, in_lab, require_admin
from labspawner.operations.servers import Servers


class _Ending(Fields):
    ends: End | None = None


class _Boosting(Fields):
    until: End
    size: ShortText | None = None
    resources: Budget | None = None
    priority: Annotated[int, Field(ge=0, le=1_000_000)] = 0


@dataclass(frozen=True)
class LabSettings:
    """Each `…_fields` checks a change and gives it as fields of the `Lab` object."""

    cache: ClusterCache
    access: LabAccess
    locks: KeyedLocks
    lab_store: LabStore
    events: Events
    servers: Servers

    @redone_if_outdated
    async def set_defaults(self, caller: Person, name: str, body: Mapping[str, Any]) -> Lab:
        async with self.locks.held(name):
            lab = self.access.lab(caller, name, Role.OWNER)
            fields = await self.defaults_fields(caller, lab, body)
            return await self._write(
                caller, lab, fields, Action.DEFAULTS_SET, options=fields["defaults"]
            )

    @redone_if_outdated
    async def set_member_limit(self, caller: Person, name: str, body: object) -> Lab:
        async with self.locks.held(name):
            lab = self.access.lab(caller, name, Role.OWNER)
            fields = member_limit_fields(read(MemberLimit, body))
            return await self._write(
                caller, lab, fields, Action.MEMBER_LIMIT_SET, limit=fields["memberLimit"]
            )

    @redone_if_outdated
    async def set_end(self, caller: Person, name: str, body: object) -> Lab:
        async with self.locks.held(name):
            lab = self.access.lab(caller, name, Role.OWNER)
            fields = end_fields(caller, lab, read(_Ending, body).ends, self.events.clock())
            return await self._write(caller, lab, fields, Action.LAB_END_SET, ends=fields["ends"])

    @redone_if_outdated
    async def boost(self, caller: Person, name: str, body: object | None) -> Lab:
        """None ends it. Its tenant's cap still holds."""
        async with self.locks.held(name):
            lab = self.access.lab(caller, name)
            require_admin(caller)
            if body is None:
                return await self._write(caller, lab, {"boost": None}, Action.BOOST_ENDED)
            asked, sizes = read(_Boosting, body), self.cache.policy.sizes
            validate_choice("size", [asked.size], sizes)
            budget = asked.resources.resources() if asked.resources else sizes.get(asked.size or "")
            if budget is None and not asked.priority:
                raise invalid("size", _("Give a size, resources or a priority."))
            refuse_if_past("until", asked.until, self.events.clock())
            boost = {
                "priority": asked.priority,
                **({"resources": budget.compact()} if budget else {}),
            }
            until = written(asked.until)
            await self._write(
                caller,
                lab,
                {"boost": {**boost, "until": until}},
                Action.BOOST_GRANTED,
                ends=until,
                size=None if asked.resources else asked.size,
                **boost,
            )
        await self.lab_store.until_in_force(name)
        return self.access.lab(caller, name)

    async def defaults_fields(self, caller: Person, lab: Lab, given: Mapping[str, Any]) -> Json:
        if caller.name is None:
            raise refuse(
                Code.NOT_ALLOWED,
                _("Environments are offered to people, and this token belongs to none."),
            )
        # With no lab, so that the old defaults play no part.
        request = await self.servers.read_request(
            caller.name, "", in_lab(lab, given) | {"lab": None}
        )
        options, snapshot = request.options, self.cache.snapshot()
        for key in (key for key in PERSONAL_KEYS if getattr(options, key) is not None):
            raise invalid(key, _("Each person chooses their own, so it cannot be a default."))
        validate_choice("partition", [options.partition], snapshot.policy.partitions)
        validate_choice(
            "configurations", options.configurations or (), snapshot.policy.configurations
        )
        for resource in (Resource.CPU, Resource.MEMORY, Resource.VRAM):
            if (getattr(options, resource) or 0) > lab.budget[resource]:
                raise invalid(resource, _("It is more than the lab's whole budget."))
        for index, mount in enumerate(options.volumes or ()):
            volume = snapshot.ledger.volume(lab.namespace, mount.name)
            if volume is None or volume.kind is not Kind.DATA:
                raise invalid(
                    f"volumes.{index}.name",
                    _(
                        "Lab {lab} has no volume named {name}.",
                        lab=lab.name,
                        name=quoted(mount.name),
                    ),
                )
        plan_mounts(snapshot, lab, request, ())
        choices = {key: value for key, value in request.choices.items() if value is not None}
        for key, value in choices.items():
            # It would run with each member's token and home.
            if (
                key.endswith(UNLISTED)
                and value
                and value != lab.defaults.get(key)
                and not caller.admin
            ):
                raise invalid(
                    key, _("Only an administrator can make an unlisted choice a default.")
                )
        return {"defaults": once_volumes_exist(options.to_json()) | choices or None}

    async def _write(
        self, caller: Person, lab: Lab, fields: Json, action: Action, **details: object
    ) -> Lab:
        await self.lab_store.replace(lab, fields)
        self.events.publish(action, caller.name, lab.name, **details)
        return self.access.lab(caller, lab.name)


def member_limit_fields(limit: MemberLimit) -> Json:
    return {"memberLimit": limit_as(limit.amounts(), Resource.compact) or None}


def end_fields(caller: Person, lab: Lab, ends: datetime | None, now: datetime) -> Json:
    refuse_if_invalid(lab)
    if ends and ends != lab.ends:
        refuse_if_past("ends", ends, now)
    if lab.end_is_fixed and not caller.admin and lab.ends and (ends is None or ends > lab.ends):
        raise refuse(
            Code.NOT_ALLOWED, _("An administrator set this end, and only one can put it off.")
        )
    is_fixed = ends and (lab.end_is_fixed or caller.admin)
    return {"ends": written(ends) if ends else None, "endIsFixed": is_fixed or None}


def refuse_if_past(field: str, time: datetime, now: datetime) -> None:
    # A minute allows for the sender's clock.
    if time <= now - timedelta(minutes=1):
        raise invalid(field, _("It is in the past."))
