"""Every limit that applies to one person, with how much of it is used."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.core.admission.booking_requests import hours_booked
from labspawner.core.admission.checks.member import used_by_member, work_of_member
from labspawner.core.admission.personal_limits import limit_in_words
from labspawner.core.admission.sizing import labs_owned, offered_sizes
from labspawner.core.admission.storage import MOST_DATA_VOLUMES
from labspawner.core.base.durations import duration_in_words
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import NOTHING, RESOURCE_NAMES, Resource, Resources
from labspawner.core.base.text import Text, Value, _, all_of, moment, one_of
from labspawner.core.ledger.guarantees import Guarantee
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.events import Clock
from labspawner.core.model.holdings import Workload
from labspawner.core.model.labs import Lab, LabState, Person, Role
from labspawner.core.model.policy import NoLab, Partition, Policy, Tenant
from labspawner.operations.labs.members import MOST_MEMBERS
from labspawner.operations.queue.entries import MOST_WAITING_EACH

_RUNNING = _("Notebooks and jobs at a time")
# A lab's ceilings on its volumes and members are noise until it is this near to one.
_WORTH_TELLING_PERCENT = 50


@dataclass(frozen=True)
class AppliedLimit:
    """One limit. `used` and `percent` are None if it is not something that fills up."""

    what: Text
    most: Text
    used: Text | None = None
    percent: int | None = None


@dataclass(frozen=True)
class LimitGroup:
    title: Text
    limits: list[AppliedLimit]
    lab: str | None = None


@dataclass(frozen=True)
class Limits:
    cache: ClusterCache
    clock: Clock

    def of(self, person: Person) -> list[LimitGroup]:
        """The likeliest to stop them come first. Refuses while usage is unknown."""
        snapshot, now = self.cache.snapshot(), self.clock()
        policy = snapshot.policy
        labs = [
            lab for lab in snapshot.labs.of_member(person) if lab.state is not LabState.DELETING
        ]
        launches_in = [lab for lab in labs if lab.grants(person, Role.LAUNCHER)]
        may_create_in = [tenant.name for tenant in policy.tenants_of(person)]
        groups = []
        for lab in labs:
            title = _("You, in lab {name}", name=lab.name)
            groups.append(LimitGroup(title, list(_of_member(snapshot, lab, person, now)), lab.name))
            title = _("In lab {lab}", lab=lab.name)
            groups.append(LimitGroup(title, list(_of_lab(snapshot, lab, person)), lab.name))
        personal = LimitGroup(_("You, over all labs"), list(_personal(snapshot, person)))
        # Alone, the waitlist's limits matter less than the labs'.
        groups.insert(0 if personal.limits else len(groups), personal)
        if launches_in or may_create_in:
            waiting = len(self.cache.workloads.entries_of(person.name or ""))
            personal.limits.extend(_of_waiting_and_running(snapshot, waiting))
            groups += [_of_partition(policy, each) for each in policy.partitions.values()]
        if labs and policy.booking_hours:
            groups.append(LimitGroup(_("Bookings"), list(_of_bookings(policy))))
        for name in sorted({*may_create_in, *(lab.tenant for lab in launches_in)}):
            limits = _of_tenant(snapshot, policy.tenant(name), person, name in may_create_in)
            groups.append(LimitGroup(_("Tenant {name}", name=name), list(limits)))
        return [group for group in groups if group.limits]


def _personal(snapshot: Snapshot, person: Person) -> Iterator[AppliedLimit]:
    policy, work = snapshot.policy, snapshot.counted_for(person.name or "")
    limit, used = policy.person_limit, _total(work)
    if limit.gpus is not None:
        yield _number(_("GPUs"), limit.gpus, sum(each.gpus for each in work))
    for resource in (Resource.CPU, Resource.MEMORY, Resource.VRAM):
        if (most := getattr(limit, resource)) is not None:
            yield _amount(resource, most, used[resource])
    if limit.running is not None:
        yield _number(_RUNNING, limit.running, len(work))
    if policy.no_lab is not NoLab.ON:
        most = _("Not allowed") if policy.no_lab is NoLab.OFF else _("Only without a GPU")
        yield AppliedLimit(_("Servers outside labs"), most)


def _of_waiting_and_running(snapshot: Snapshot, waiting: int) -> Iterator[AppliedLimit]:
    policy = snapshot.policy
    yield _number(_("Entries in the waitlist"), MOST_WAITING_EACH, waiting)
    yield AppliedLimit(
        _("A notebook's time in the waitlist"), duration_in_words(policy.longest_wait)
    )
    if policy.lease and snapshot.has_gpus:
        most = _("{duration}, renewed while nobody waits", duration=duration_in_words(policy.lease))
        yield AppliedLimit(_("A GPU notebook's lease"), most)
    if policy.idle_limit and snapshot.has_gpus:
        most = _(
            "{duration}, and then it is stopped", duration=duration_in_words(policy.idle_limit)
        )
        yield AppliedLimit(_("A notebook with an idle GPU"), most)


def _of_partition(policy: Policy, partition: Partition) -> LimitGroup:
    limits = []
    if amounts := list(limit_in_words(partition.limit)):
        limits.append(AppliedLimit(_("Each notebook or job"), _plain(all_of(amounts))))
    if partition.time_limit:
        limits.append(AppliedLimit(_("Time limit"), duration_in_words(partition.time_limit)))
    if partition is policy.partition(None):
        return LimitGroup(_("Partition {name} (the default)", name=partition.name), limits)
    return LimitGroup(_("Partition {name}", name=partition.name), limits)


def _of_lab(snapshot: Snapshot, lab: Lab, person: Person) -> Iterator[AppliedLimit]:
    if lab.suspension:
        yield AppliedLimit(_("Notebooks and jobs"), lab.suspension.text)
    used = snapshot.used(lab)
    for resource in Resource:
        if resource is not Resource.VRAM or snapshot.has_gpus or lab.budget.vram:
            yield _amount(resource, lab.budget[resource], used[resource])
    if lab.boost and lab.budget != lab.own_budget:
        own = lab.own_budget
        most = _(
            "Until {time}, and then {amounts}",
            time=moment(lab.boost.until),
            amounts=all_of(
                each.named(own[each]) for each in Resource if own[each] != lab.budget[each]
            ),
        )
        yield AppliedLimit(_("Its boosted budget"), most)
    if lab.ends and not lab.has_ended:
        yield AppliedLimit(_("The lab ends"), _plain(moment(lab.ends)))
    if hours := snapshot.policy.booking_hours:
        booked = round(hours_booked(lab, snapshot.promises.now), 1)
        yield _number(_("Card-hours booked ahead"), hours, booked)
    ceilings = []
    if lab.grants(person, Role.EDITOR):
        volumes = sum(each.kind is Kind.DATA for each in snapshot.ledger.volumes(lab.namespace))
        ceilings.append(_number(_("Data volumes"), MOST_DATA_VOLUMES, volumes))
    if lab.grants(person, Role.OWNER):
        ceilings.append(_number(_("Listed members"), MOST_MEMBERS, len(lab.members)))
    yield from (each for each in ceilings if (each.percent or 0) >= _WORTH_TELLING_PERCENT)


def _of_bookings(policy: Policy) -> Iterator[AppliedLimit]:
    horizon = duration_in_words(policy.booking_horizon)
    yield AppliedLimit(_("A booking's start"), _("Up to {duration} ahead", duration=horizon))
    if policy.booking_unused:
        unused = duration_in_words(policy.booking_unused)
        most = _("{duration}, and then it is given back", duration=unused)
        yield AppliedLimit(_("A booking that nothing uses"), most)


def _of_member(
    snapshot: Snapshot, lab: Lab, person: Person, now: datetime
) -> Iterator[AppliedLimit]:
    if not lab.grants(person, Role.LAUNCHER):
        yield AppliedLimit(_("Notebooks and jobs"), _("None, since you are a viewer"))
        return
    if limit := lab.limit_for(person):
        used = used_by_member(snapshot, lab, person)
        yield from (_amount(each, limit[each], used[each]) for each in Resource if each in limit)
        if running := limit.get("running"):
            yield _number(_RUNNING, running, len(work_of_member(snapshot, lab, person)))
    ends = [
        each.ends
        for each in lab.members
        if (each.name == person.name if each.kind == "user" else each.name in person.groups)
        and each.role_at(now) is lab.role_of(person)
    ]
    # The role lasts as long as any membership that gives it.
    if ends and all(ends):
        yield AppliedLimit(_("Your membership ends"), _plain(moment(max(filter(None, ends)))))


def _of_tenant(
    snapshot: Snapshot, tenant: Tenant, person: Person, may_create: bool
) -> Iterator[AppliedLimit]:
    used = snapshot.tenant_used(tenant.name) if tenant.limit else NOTHING
    for resource in filter(tenant.limit.__contains__, Resource):
        what = _("{resource}, over all its labs", resource=RESOURCE_NAMES[resource])
        yield _amount(resource, tenant.limit[resource], used[resource], what)
    for each in snapshot.promises.guarantees:
        if each.tenant == tenant.name:
            yield _of_guarantee(each)
    if person.admin:
        return
    owned = len(labs_owned(snapshot, person, tenant))
    if may_create:
        yield _number(_("Labs that you own"), tenant.labs_per_person, owned)
    sizes = offered_sizes(snapshot, person, tenant)
    if sizes and (may_create or owned) and not tenant.custom_resources:
        yield AppliedLimit(_("A lab's size"), _plain(one_of(sizes)))


def _of_guarantee(guarantee: Guarantee) -> AppliedLimit:
    """It is a floor and no limit, but this is where people look for what they can count on."""
    most, used = guarantee.in_force, guarantee.used
    return AppliedLimit(
        _("{model} guaranteed to its labs", model=guarantee.model),
        _plain(most)
        if most == guarantee.asked
        else _("{count} for now, of {asked}", count=most, asked=guarantee.asked),
        _plain(round(used, 2)),
        _percent(used, most),
    )


def _amount(resource: Resource, most: int, used: int, what: Text | None = None) -> AppliedLimit:
    words = resource.in_words
    return AppliedLimit(
        what or RESOURCE_NAMES[resource], words(most), words(used), _percent(used, most)
    )


def _number(what: Text, most: float, used: float) -> AppliedLimit:
    return AppliedLimit(what, _plain(most), _plain(used), _percent(used, most))


def _percent(used: float, most: float) -> int | None:
    """Rounded down, so that 100 means that nothing is left."""
    return min(100, int(100 * used // most)) if most else None


def _total(work: Sequence[Workload]) -> Resources:
    return sum((each.demand for each in work), NOTHING)


def _plain(value: Value) -> Text:
    return Text("{text}", {"text": value})
