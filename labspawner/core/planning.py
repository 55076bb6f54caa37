"""Filling in what a request leaves open."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import count

from labspawner.core.cards import GpuAsk
from labspawner.core.gpu_choice import Sizes, asks_to_try, read_ask
from labspawner.core.hardware import Needs
from labspawner.core.holdings import Volume, Workload, workspace_name
from labspawner.core.labs import Lab
from labspawner.core.mounts import plan_mounts, tie_to_node
from labspawner.core.options import WorkspaceOptions
from labspawner.core.refusals import Kind, invalid
from labspawner.core.request import Footprint, Plan, Request
from labspawner.core.resources import Resources
from labspawner.core.snapshot import Snapshot
from labspawner.core.storage import allowed_storage_class, refuse_if_changing
from labspawner.core.text import _, one_of, quoted


def make_plans(snapshot: Snapshot, lab: Lab, request: Request) -> list[Plan]:
    """One for each size of card that could serve, the best first."""
    options, template, defaults = request.options, request.template, snapshot.policy.launch_defaults
    _vet_environment(snapshot, lab, request)
    vet_choice("partition", [options.partition], snapshot.policy.partitions)
    vet_choice("configurations", options.configurations or (), snapshot.policy.configurations)
    cpu = options.cpu or template.cpu or defaults.cpu
    memory = options.memory or template.memory or defaults.memory
    footprints = list(_footprints(snapshot, lab, request, Resources(cpu, memory)))

    site = tuple(
        each.for_(request.user, lab) for each in snapshot.policy.site_volumes if each.serves(lab)
    )
    if workspace := _workspace(
        snapshot, lab, request, has_site_home=any(each.is_home for each in site)
    ):
        refuse_if_changing(snapshot, workspace)
        site = tuple(each for each in site if not each.is_home)
    mounts = plan_mounts(snapshot, lab, request, [each.path for each in site])
    volumes = [*filter(None, [workspace]), *(mount.volume for mount in mounts)]
    new = tuple(each for each in volumes if not snapshot.ledger.volume(lab.namespace, each.name))
    tie = tie_to_node(snapshot, volumes, request)

    def workload(footprint: Footprint) -> Workload:
        return Workload(
            request.id,
            request.kind,
            request.user,
            request.name,
            lab.namespace,
            footprint.demand,
            footprint.needs,
            claims=tuple(volume.name for volume in volumes),
        )

    return [
        Plan(
            lab,
            workload(footprint),
            cpu,
            memory,
            gpu,
            workspace,
            new,
            mounts,
            tie,
            is_whole,
            site_mounts=site,
        )
        for footprint, gpu, is_whole in footprints
    ]


def _vet_environment(snapshot: Snapshot, lab: Lab, request: Request) -> None:
    if home := request.template.stray_home:
        text = _(
            "This environment keeps its files in {path}, but a lab's workspace is at "
            "/home/jovyan, so they would be lost. Choose another, or tell an administrator.",
            path=quoted(home),
        )
        raise invalid("profile", text)
    for claim in request.template.claims:
        if snapshot.ledger.volume(lab.namespace, claim) is None:
            text = _(
                "This environment needs a volume named {name}, which lab {lab} does not have. "
                "Choose another, or tell an administrator.",
                name=quoted(claim),
                lab=lab.name,
            )
            raise invalid("profile", text)


def vet_choice(field: str, chosen: Iterable[str | None], offered: Collection[str]) -> None:
    for name in chosen:
        if name is not None and name not in offered:
            text = _(
                "There is no choice {given}. Choose {choices}.",
                given=quoted(name),
                choices=one_of(offered),
            )
            raise invalid(field, text if offered else _("This hub offers none. Leave it out."))


def _footprints(
    snapshot: Snapshot, lab: Lab, request: Request, main: Resources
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
    policy = snapshot.policy
    limits = (
        lab.limit_for(request.person).get("vram"),
        policy.person_limit.vram,
        policy.partition(request.options.partition).limit.vram,
    )
    for gpu, is_whole in asks_to_try(
        snapshot, min([lab.budget.vram, *filter(None, limits)]), ask, needs.constraints
    ):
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
    """One that exists or is asked for comes before the site's home, so that no files vanish."""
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
        next(name for name in names if not snapshot.ledger.volume(lab.namespace, name)),
        lab.namespace,
        Kind.WORKSPACE,
        asked.size or min(usual, lab.limit_for(request.person).get("disk", usual)),
        storage_class,
        request.user,
        home,
    )
