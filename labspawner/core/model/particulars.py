"""What an event's line goes on to say: its reason, its amounts, and whose it was.

An event that an earlier release stored lacks some details, so each sentence is left out without its
own. A lab's viewers read these, so none has a command, a log or a token.
"""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from labspawner.core.base.amounts import parse_amount
from labspawner.core.base.durations import duration_in_words
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import CORE, MIB, Resource
from labspawner.core.base.text import Text, Value, _, all_of, from_stored, moment, ngettext
from labspawner.core.model.events import Action, Event
from labspawner.core.model.labs import ROLE_NAMES, Role

Details = Mapping[str, Any]


def particulars(event: Event) -> list[Text]:
    """The sentences after an event's headline, but for its `problem_of`."""
    details, said = event.details, []
    if until := details.get("ends"):
        said.append(_("Until {time}.", time=moment(datetime.fromisoformat(until))))
    if tell := _TELLERS.get(event.action):
        said.extend(tell(event))
    if kept := details.get("trash_until"):
        said.append(
            _("It went to the trash until {time}.", time=moment(datetime.fromisoformat(kept)))
        )
    if details.get("pushed_out"):
        said.append(_("The trash was full."))
    if former := details.get("former_name"):
        said.append(_("Its name was {name}.", name=former))
    if reason := details.get("reason"):
        said.append(_("Reason: {reason}", reason=reason))
    return said


def problem_of(event: Event) -> Text | None:
    """Why something was refused, waits, failed or was stopped."""
    problem = event.details.get("problem")
    return from_stored(problem) if problem else None


def amount_of(resource: Resource, stored: float | str) -> int:
    """An amount as events have it: a number of cores or MiB, or as in a `Lab` object, "4Gi"."""
    if isinstance(stored, str):
        return parse_amount(resource, stored)
    return round(stored * (CORE if resource is Resource.CPU else MIB))


def notebook_name(details: Details) -> Value:
    # Translators: leave this as it is. People type it to confirm a deletion.
    return details.get("name") or _("default")


def _amounts(details: Details) -> list[Value]:
    """The amounts that are there and are not zero, with the GPUs that the VRAM is on."""
    named = {
        each: each.named(amount)
        for each in Resource
        if (amount := amount_of(each, details.get(each) or 0))
    }
    if count := details.get("gpus"):
        gpus = ngettext("{count} GPU", "{count} GPUs", count)
        if model := details.get("model"):
            gpus = _("{gpus} ({model})", gpus=gpus, model=model)
        if vram := named.get(Resource.VRAM):
            gpus = _("{vram} on {gpus}", vram=vram, gpus=gpus)
        named[Resource.VRAM] = gpus
    return list(named.values())


def _size(details: Details) -> Value | None:
    size, amounts = details.get("size"), _amounts(details)
    if size and amounts:
        return _("size {size} ({amounts})", size=size, amounts=all_of(amounts))
    if size:
        return _("size {size}", size=size)
    return all_of(amounts) if amounts else None


def _disk(details: Details) -> Text:
    return Resource.DISK.in_words(amount_of(Resource.DISK, details["disk"]))


def _got(event: Event) -> Iterator[Text]:
    if amounts := _amounts(event.details):
        yield _("It got {amounts}.", amounts=all_of(amounts))
    yield from _terms(event)


def _asked(event: Event) -> Iterator[Text]:
    if amounts := _amounts(event.details):
        yield _("It asked for {amounts}.", amounts=all_of(amounts))
    yield from _terms(event)


def _terms(event: Event) -> Iterator[Text]:
    if event.details.get("spare"):
        yield _("It is a spare job.")
    if event.details.get("booking"):
        yield _("It is on a booking.")


def _spare_set(event: Event) -> Iterator[Text]:
    is_spare = event.details.get("spare")
    yield _("It is a spare job.") if is_spare else _("It is no longer a spare job.")


def _booking(event: Event) -> Iterator[Text]:
    if "start" not in event.details:
        return
    start, end = (datetime.fromisoformat(event.details[key]) for key in ("start", "end"))
    yield _(
        "It is for {amounts}, for {duration} from {time}.",
        amounts=all_of(_amounts(event.details)),
        duration=duration_in_words(end - start),
        time=moment(start),
    )


def _edited(event: Event) -> Iterator[Text]:
    if amounts := _amounts(event.details):
        yield _("It now asks for {amounts}.", amounts=all_of(amounts))


def _waited(event: Event) -> Iterator[Text]:
    if (seconds := event.details.get("seconds")) is not None:
        yield _("It waited {duration}.", duration=duration_in_words(timedelta(seconds=seconds)))


def _created(event: Event) -> Iterator[Text]:
    yield from _got(event)
    if (owner := event.details.get("user")) not in (None, event.actor):
        yield _("Its owner is {user}.", user=owner or "")


def _resized(event: Event) -> Iterator[Text]:
    yield from _got(event)
    if earlier := _size(event.details.get("earlier", {})):
        yield _("Before, it had {amounts}.", amounts=earlier)


def _deleted(event: Event) -> Iterator[Text]:
    if size := _size(event.details):
        yield _("It had {amounts}.", amounts=size)


def _moved(event: Event) -> Iterator[Text]:
    if earlier := event.details.get("earlier"):
        yield _("Before, it was in tenant {name}.", name=earlier["tenant"])


def _end_set(event: Event) -> Iterator[Text]:
    if not event.details.get("ends"):
        yield _("It now has no end.")


def _defaults(event: Event) -> Iterator[Text]:
    # A roster's event has the `Lab` object's own key.
    options = event.details.get("options") or event.details.get("defaults")
    if not options:
        yield _("There are none now.")
        return
    # An environment's own choices are among them, as text, and can have any name.
    numbers = {key: value for key, value in options.items() if isinstance(value, int | float)}
    chosen = _amounts(numbers | {"model": options.get("gpu_model")})
    if profile := options.get("profile"):
        chosen.insert(0, _("the environment {name}", name=profile))
    if partition := options.get("partition"):
        chosen.append(_("the partition {name}", name=partition))
    if isinstance(volumes := options.get("volumes"), list):
        chosen += [_("the volume {name}", name=each["name"]) for each in volumes]
    if chosen:
        yield _("They include {choices}.", choices=all_of(chosen))


def _member_limit(event: Event) -> Iterator[Text]:
    # A roster's event has the `Lab` object's own key.
    limit = event.details.get("limit") or event.details.get("memberLimit") or {}
    most = [each.named(amount_of(each, limit[each])) for each in Resource if each in limit]
    if running := limit.get("running"):
        most.append(ngettext("{count} notebook or job", "{count} notebooks or jobs", running))
    if most:
        yield _("Each can have {amounts}.", amounts=all_of(most))
    else:
        yield _("There is no limit now.")


def _boost(event: Event) -> Iterator[Text]:
    details = event.details
    if size := _size({"size": details.get("size"), **details.get("resources", {})}):
        yield _("It has at least {amounts}.", amounts=size)
    if priority := details.get("priority"):
        yield _("Its priority in the waitlist is {number} higher.", number=priority)


def _boost_ended(event: Event) -> Iterator[Text]:
    if event.actor is None:
        yield _("Its time was up.")


def _revoked(event: Event) -> Iterator[Text]:
    if role := event.details.get("role"):
        yield _("It was for the role {role}.", role=ROLE_NAMES[Role(role)])


def _member_set(event: Event) -> Iterator[Text]:
    role = event.details.get("earlier", {}).get("role")
    if role not in (None, event.details.get("role")):
        yield _("Before, the role was {role}.", role=ROLE_NAMES[Role(role)])


def _maintenance(event: Event) -> Iterator[Text]:
    if deadline := event.details.get("deadline"):
        yield _("Work on it stops at {time}.", time=moment(datetime.fromisoformat(deadline)))


def _whose(event: Event) -> Iterator[Text]:
    if user := event.details.get("user") or event.details.get("former_user"):
        yield _("It was {user}'s workspace.", user=user)


def _volume_grown(event: Event) -> Iterator[Text]:
    yield from _whose(event)
    if earlier := event.details.get("earlier"):
        yield _("Before, it had {amounts}.", amounts=_disk(earlier))


def _volume_deleted(event: Event) -> Iterator[Text]:
    yield from _whose(event)
    if "disk" in event.details:
        yield _("It had {amounts}.", amounts=_disk(event.details))


def _workspace_moved(event: Event) -> Iterator[Text]:
    if (earlier := event.details.get("earlier")) and earlier["user"]:
        yield _("Before, it was {user}'s {name}.", user=earlier["user"], name=earlier["name"])


def _refused(event: Event) -> Iterator[Text]:
    details = event.details
    user, name = details.get("user") or event.actor or "", notebook_name(details)
    match details.get("subject"):
        case Kind.NOTEBOOK:
            yield _("The request was for {user}'s notebook {name}.", user=user, name=name)
            yield from _asked(event)
        case Kind.JOB:
            yield _("The request was for {user}'s job {name}.", user=user, name=name)
            yield from _asked(event)
        case Kind.DATA | Kind.WORKSPACE:
            yield _refused_volume(details)
            yield from _whose(event)
        case Kind.LAB:
            yield _refused_size(event)


def _refused_volume(details: Details) -> Text:
    name = details["name"]
    if "disk" not in details:
        return _("The request was for the volume {name}.", name=name)
    if earlier := details.get("earlier"):
        return _(
            "The request was to grow the volume {name} from {before} to {after}.",
            name=name,
            before=_disk(earlier),
            after=_disk(details),
        )
    return _("The request was for a new volume {name}, of {disk}.", name=name, disk=_disk(details))


def _refused_size(event: Event) -> Text:
    wanted, earlier = _size(event.details), _size(event.details.get("earlier", {}))
    if wanted and earlier:
        return _(
            "The request was to resize the lab from {before} to {after}.",
            before=earlier,
            after=wanted,
        )
    if wanted:
        return _("The request was for a new lab, of {amounts}.", amounts=wanted)
    if event.lab_id:
        return _("The request was to resize the lab.")
    return _("The request was for a new lab.")


_TELLERS: dict[Action, Callable[[Event], Iterator[Text]]] = {
    Action.LAB_CREATED: _created,
    Action.LAB_RESIZED: _resized,
    Action.LAB_MOVED: _moved,
    Action.LAB_DELETED: _deleted,
    Action.LAB_END_SET: _end_set,
    Action.DEFAULTS_SET: _defaults,
    Action.MEMBER_LIMIT_SET: _member_limit,
    Action.BOOST_GRANTED: _boost,
    Action.BOOST_ENDED: _boost_ended,
    Action.INVITATION_REVOKED: _revoked,
    Action.MEMBER_SET: _member_set,
    Action.MAINTENANCE_BEGAN: _maintenance,
    Action.VOLUME_GROWN: _volume_grown,
    Action.VOLUME_DELETED: _volume_deleted,
    Action.VOLUME_UNDELETED: _whose,
    Action.VOLUME_PURGED: _volume_deleted,
    Action.WORKSPACE_MOVED: _workspace_moved,
    Action.WORKSPACE_DOWNLOADED: _whose,
    Action.LAUNCHED: _got,
    Action.REFUSED: _refused,
    Action.WAIT_BEGAN: _asked,
    Action.WAIT_ENDED: _waited,
    Action.JOB_SUBMITTED: _asked,
    Action.JOB_STARTED: _got,
    Action.JOB_SPARE_SET: _spare_set,
    Action.BOOKING_MADE: _booking,
    Action.BOOKING_CANCELLED: _booking,
    Action.BOOKING_RETURNED: _booking,
    Action.BOOKING_BROKEN: _booking,
    Action.NOTEBOOK_EDITED: _edited,
}
