"""Filling in what a request leaves open."""

import re
from dataclasses import replace
from itertools import count

from labspawner.core.amounts import SMALLEST_SIZE
from labspawner.core.hardware import Constraints, GpuAsk, Needs
from labspawner.core.holdings import Volume, Workload, workspace_name
from labspawner.core.labs import Lab
from labspawner.core.mounts import plan_mounts, tie_to_node
from labspawner.core.options import WorkspaceOptions
from labspawner.core.placement import suits
from labspawner.core.refusals import Kind, invalid
from labspawner.core.request import Footprint, Plan, Request
from labspawner.core.resources import MIB, Resources
from labspawner.core.snapshot import Snapshot
from labspawner.core.storage import allowed_storage_class, refuse_if_changing
from labspawner.core.text import _, quoted


def make_plan(snapshot: Snapshot, lab: Lab, request: Request) -> Plan:
    options, template, defaults = request.options, request.template, snapshot.policy.launch_defaults
    if template.stray_home:
        text = _(
            "This environment keeps its files in {path}, but a lab's workspace is at "
            "/home/jovyan, so they would be lost. Choose another, or tell an administrator.",
            path=quoted(template.stray_home),
        )
        raise invalid("profile", text)
    cpu = options.cpu or template.cpu or defaults.cpu
    memory = options.memory or template.memory or defaults.memory
    constraints = template.constraints
    gpu = _gpu_ask(snapshot, request)
    if gpu is not None:
        tolerations = constraints.tolerations + template.gpu_tolerations
        constraints = replace(constraints, tolerations=tolerations)
        gpu = replace(gpu, vram=gpu.vram or _default_vram(snapshot, lab, gpu, constraints))

    if request.measured is None:
        main = Resources(cpu, memory, gpu.count * gpu.vram if gpu else 0)
        demand = (main + template.beside).at_least(template.before)
        footprint = Footprint(demand, Needs(demand.cpu, demand.memory, gpu, constraints))
    else:
        footprint = _with_whole_cards_charged(snapshot, request.measured)

    existing = snapshot.workspace(lab, request.user, request.name)
    if existing:
        refuse_if_changing(snapshot, existing)
    workspace = existing or _new_workspace(snapshot, lab, request)
    mounts = plan_mounts(snapshot, lab, request)
    volumes = [workspace, *(mount.volume for mount in mounts)]
    workload = Workload(
        request.id,
        request.kind,
        request.user,
        request.name,
        lab.namespace,
        footprint.demand,
        footprint.needs,
        claims=tuple(volume.name for volume in volumes),
    )
    new = tuple(each for each in volumes if not snapshot.ledger.volume(lab.namespace, each.name))
    tie = tie_to_node(snapshot, volumes, request)
    return Plan(lab, workload, cpu, memory, gpu, workspace, new, mounts, tie)


def _gpu_ask(snapshot: Snapshot, request: Request) -> GpuAsk | None:
    options = request.options
    gpus = request.template.gpus if options.gpus is None else options.gpus
    if gpus == 0:
        for field in ("vram", "gpu_model"):
            if getattr(options, field):
                raise invalid(field, _("It needs at least one GPU. Set gpus, or leave it out."))
        return None
    if options.vram == 0:
        raise invalid("vram", _("A GPU needs some VRAM. Leave it out to take the lab's share."))
    model = options.gpu_model and _known_model(snapshot, options.gpu_model)
    return GpuAsk(gpus, options.vram or request.template.vram or 0, model)


def _known_model(snapshot: Snapshot, given: str) -> str:
    """Node labels spell models with hyphens and HAMi with spaces, so both are taken."""

    def words(model: str) -> list[str]:
        return re.split(r"[\s_-]+", model.casefold().strip())

    return next((model for model in snapshot.gpu_models if words(model) == words(given)), given)


def _default_vram(snapshot: Snapshot, lab: Lab, gpu: GpuAsk, constraints: Constraints) -> int:
    """The lab's whole VRAM over the cards asked for, capped at the largest that could serve."""
    share = max(lab.budget.vram // gpu.count // MIB * MIB, SMALLEST_SIZE)
    return min(share, _largest_card(snapshot, Needs(0, 0, gpu, constraints)) or share)


def _largest_card(snapshot: Snapshot, needs: Needs) -> int:
    assert needs.gpu is not None
    sizes = [
        (
            node.available,
            sorted(card.vram for card in node.cards if needs.gpu.accepts(card))[-needs.gpu.count],
        )
        for node in snapshot.ledger.nodes.values()
        if suits(node, needs)
    ]
    return max(sizes, default=(False, 0))[1]


def _with_whole_cards_charged(snapshot: Snapshot, measured: Footprint) -> Footprint:
    # A hook can ask for cards with no amount, and then gets whichever the scheduler picks.
    gpu = measured.needs.gpu
    if gpu is None or gpu.vram:
        return measured
    most = gpu.count * _largest_card(snapshot, measured.needs) * gpu.percent // 100
    return replace(measured, demand=measured.demand.at_least(Resources(vram=most)))


def _new_workspace(snapshot: Snapshot, lab: Lab, request: Request) -> Volume:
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
    names = (workspace_name(request.user, request.name, attempt) for attempt in count())
    return Volume(
        next(name for name in names if not snapshot.ledger.volume(lab.namespace, name)),
        lab.namespace,
        Kind.WORKSPACE,
        asked.size or snapshot.policy.launch_defaults.disk,
        storage_class,
        request.user,
        request.name,
    )
