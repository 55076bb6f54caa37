"""Filling in what a request leaves open."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count

from labspawner.core.admission.gpu_choice import Sizes, asks_to_try, read_ask
from labspawner.core.admission.mounts import plan_mounts, tie_to_node
from labspawner.core.admission.storage import allowed_storage_class, refuse_if_changing
from labspawner.core.admission.variables import plan_secrets
from labspawner.core.base.refusals import Kind, invalid
from labspawner.core.base.resources import Resources
from labspawner.core.base.text import Text, _, one_of, quoted
from labspawner.core.ledger.calendar import Booked
from labspawner.core.ledger.card_use import NEVER
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.bookings import Booking
from labspawner.core.model.cards import GpuAsk
from labspawner.core.model.hardware import SPARE, CardKey, Needs
from labspawner.core.model.holdings import Volume, Workload, workspace_name
from labspawner.core.model.labs import Lab
from labspawner.core.model.options import WorkspaceOptions
from labspawner.core.model.request import Footprint, Layout, Plan, Request

_MORE_THAN_ANY_CARDS = 2**60


def make_plans(
    snapshot: Snapshot, lab: Lab, request: Request, booked: Booked | None = None
) -> list[Plan]:
    """A plan for each size of card that could serve, the best first.

    With `booked`, they run on that booking and not on the lab's budget.
    """
    options = request.options
    template = request.template
    defaults = snapshot.policy.launch_defaults
    # Hooks may yet change the pod, and the final check will see what they made of it.
    if request.measured is not None or not template.has_hooks:
        for fault in storage_faults(snapshot, lab, template.layout):
            raise invalid("profile", fault)
    validate_choice("partition", [options.partition], snapshot.policy.partitions)
    validate_choice("configurations", options.configurations or (), snapshot.policy.configurations)
    secrets = plan_secrets(snapshot, lab, request)
    cpu, most_cpu = template.cpu.settle(options.cpu, defaults.cpu, lab.budget.cpu)
    memory, most_memory = template.memory.settle(options.memory, defaults.memory, lab.budget.memory)
    booking = booked.booking if booked else None
    size = partial(_footprints, snapshot, lab, request, Resources(cpu, memory), booking)
    footprints = list(size())

    site = tuple(
        each.for_(request.user, lab) for each in snapshot.policy.site_volumes if each.serves(lab)
    )
    at_site = has_site_home(snapshot, lab, request)
    if workspace := _workspace(snapshot, lab, request, has_site_home=at_site):
        refuse_if_changing(snapshot, workspace)
        site = tuple(each for each in site if not each.is_home)
    mounts = plan_mounts(snapshot, lab, request, [each.path for each in site])
    volumes = [*filter(None, [workspace]), *(mount.volume for mount in mounts)]
    new = tuple(each for each in volumes if not snapshot.ledger.volume(lab.namespace, each.name))
    tie = tie_to_node(snapshot, volumes, request)
    if tie and not tie.can_give_way:
        footprints = list(size(tie.node))
    time_limit = snapshot.policy.partition(options.partition).time_limit_for(request.time_limit)
    closes = booking.closes(snapshot.policy.spare_grace) if booking else None
    own = closed = frozenset[CardKey]()
    if snapshot.promises and not request.is_spare:
        own, closed = snapshot.promises.cards_for(lab, time_limit, closes or NEVER)
        own = own & booked.cards if booked else own

    def workload(footprint: Footprint) -> Workload:
        return Workload(
            request.id,
            request.kind,
            request.user,
            request.name,
            lab.namespace,
            footprint.demand,
            replace(footprint.needs, scope=SPARE) if request.is_spare else footprint.needs,
            claims=tuple(volume.claim for volume in volumes),
            time_limit=time_limit,
            is_spare=request.is_spare,
            booked_until=closes,
        )

    def cards(needs: Needs) -> tuple[frozenset[CardKey], frozenset[CardKey]]:
        if closed and not booking:
            return snapshot.promises.traded(needs, own, closed, snapshot.node_usage)
        return own, closed

    return [
        Plan(
            lab,
            workload=workload(footprint),
            cpu=cpu,
            memory=memory,
            gpu=gpu,
            workspace=workspace,
            new_volumes=new,
            mounts=mounts,
            tie=tie,
            whole_cards=is_whole,
            site_mounts=site,
            limits=Resources(most_cpu, most_memory),
            has_site_home=at_site and workspace is None,
            variables=options.env or {},
            secrets=secrets,
            booking=booking,
            own_cards=its_own if footprint.needs.gpu else frozenset(),
            closed_cards=closed_to_it,
        )
        for footprint, gpu, is_whole in footprints
        for its_own, closed_to_it in [cards(footprint.needs)]
    ]


def has_site_home(snapshot: Snapshot, lab: Lab, request: Request) -> bool:
    """Whether the person's folder on the site's storage can be their home in this lab."""
    return request.template.layout.has_site_home or any(
        each.template.is_home and each.serves(lab) for each in snapshot.policy.site_volumes
    )


def mounts_private_files(snapshot: Snapshot, lab: Lab, request: Request) -> bool:
    """Whether it would see files that only its user can open: a workspace, a home, a secret."""
    named = (
        snapshot.ledger.volume(lab.namespace, each.name) for each in request.options.volumes or ()
    )
    return (
        bool(request.options.secrets)
        or has_site_home(snapshot, lab, request)
        or request.template.layout.has_other_home
        or any(each.is_personal and each.serves(lab) for each in snapshot.policy.site_volumes)
        or any(each and each.kind is Kind.WORKSPACE for each in named)
        # One that is asked for by its size is the job's own, unless it is there already.
        or (
            request.home is not None
            and (
                request.home != request.name
                or bool(snapshot.workspace(lab, request.user, request.home))
            )
        )
    )


def storage_faults(snapshot: Snapshot, lab: Lab, layout: Layout) -> Iterator[Text]:
    """Why a pod of this layout would lose files in this lab, or could not mount its volumes."""
    site_paths = [each.template.path for each in snapshot.policy.site_volumes if each.serves(lab)]
    if folder := layout.unsafe_folder:
        yield _(
            "This environment saves files in {path}, which is on no lasting volume, and a "
            "workspace cannot be put there. Choose another, or tell an administrator.",
            path=quoted(folder),
        )
    for claim in dict.fromkeys(claim for claim, path in layout.claims if path not in site_paths):
        if snapshot.ledger.volume(lab.namespace, claim) is None:
            yield _(
                "This environment needs a volume named {name}, which lab {lab} does not have. "
                "Choose another, or tell an administrator.",
                name=quoted(claim),
                lab=lab.name,
            )


def validate_choice(field: str, chosen: Iterable[str | None], offered: Collection[str]) -> None:
    for name in chosen:
        if name is not None and name not in offered:
            text = _(
                "There is no choice {given}. Choose {choices}.",
                given=quoted(name),
                choices=one_of(offered),
            )
            raise invalid(field, text if offered else _("This hub offers none. Leave it out."))


def vram_allowance(
    snapshot: Snapshot, lab: Lab, request: Request, *, is_booked: bool = False
) -> int:
    """The most VRAM that this person's launch could have in an empty lab, or on its booking."""
    policy = snapshot.policy
    limits = (
        lab.limit_for(request.person).get("vram"),
        policy.person_limit.vram,
        policy.partition(request.options.partition).limit.vram,
    )
    has_no_budget = is_booked or (request.is_spare and not lab.budget.vram)
    return min([_MORE_THAN_ANY_CARDS if has_no_budget else lab.budget.vram, *filter(None, limits)])


def _footprints(
    snapshot: Snapshot,
    lab: Lab,
    request: Request,
    main: Resources,
    booking: Booking | None,
    node: str | None = None,
) -> Iterator[tuple[Footprint, GpuAsk | None, bool]]:
    template, measured = request.template, request.measured
    ask = read_ask(snapshot, request)
    if measured is None:
        demand = (main + template.beside).at_least(template.before)
        constraints = template.gpu_constraints if ask else template.constraints
        needs = Needs(demand.cpu, demand.memory, None, constraints)
    elif measured.gpus_as_planned:
        demand, needs = replace(measured.demand, vram=0), measured.needs
    else:
        yield _with_whole_cards_charged(snapshot, measured), None, False
        return
    if ask is None:
        yield Footprint(demand, needs), None, False
        return
    allowance = vram_allowance(snapshot, lab, request, is_booked=booking is not None)
    if booking:
        ask = replace(ask, model=booking.model)
    sized_for = needs.constraints
    if node and not ask.vram:
        # Tied to a node, it can have no more of a card than that node's cards have.
        there = sized_for.only_on(node)
        sized_for = (
            there if Sizes.on(snapshot.ledger.fleet.samples(there), ask).largest else sized_for
        )
    for gpu, is_whole in asks_to_try(snapshot, allowance, ask, sized_for):
        vram = Resources(vram=gpu.count * gpu.vram)
        yield Footprint(demand + vram, replace(needs, gpu=gpu)), gpu, is_whole


def _with_whole_cards_charged(snapshot: Snapshot, measured: Footprint) -> Footprint:
    # A hook can ask for cards with no amount, and then gets whichever the scheduler picks.
    gpu = measured.needs.gpu
    if gpu is None or gpu.vram:
        return measured
    nodes = snapshot.ledger.fleet.samples(measured.needs.constraints)
    most = gpu.count * Sizes.on(nodes, gpu).largest * gpu.percent // 100
    return replace(measured, demand=measured.demand.at_least(Resources(vram=most)))


def _workspace(
    snapshot: Snapshot, lab: Lab, request: Request, *, has_site_home: bool
) -> Volume | None:
    """The launch's workspace. One that exists or is asked for comes before the site's home."""
    if (home := request.home) is None:
        return None
    existing = snapshot.workspace(lab, request.user, home)
    if existing or (has_site_home and request.options.workspace is None):
        return existing
    return new_workspace(snapshot, lab, request, home)


def new_workspace(snapshot: Snapshot, lab: Lab, request: Request, home: str) -> Volume:
    asked = request.options.workspace or WorkspaceOptions()
    allowed = snapshot.allowed_storage_classes
    storage_class: str | None
    if asked.storage_class:
        field = "workspace.storage_class"
        storage_class = allowed_storage_class(snapshot, asked.storage_class, field)
    elif request.template.storage_class in allowed:
        storage_class = request.template.storage_class
    else:
        storage_class = next(iter(allowed), None)
    usual = snapshot.policy.launch_defaults.disk
    names = (workspace_name(request.user, home, attempt) for attempt in count())
    return Volume(
        name=next(name for name in names if not snapshot.ledger.claim(lab.namespace, name)),
        namespace=lab.namespace,
        kind=Kind.WORKSPACE,
        size=asked.size or min(usual, lab.limit_for(request.person).get("disk", usual)),
        storage_class=storage_class,
        user=request.user,
        notebook=home,
    )
