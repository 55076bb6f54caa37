"""What would work instead. Each fix has passed the same check as the request it replaces."""

from collections.abc import Iterator
from dataclasses import replace

from labspawner.core.decision import Decision, decide
from labspawner.core.options import LaunchOptions, WorkspaceOptions
from labspawner.core.refusals import Code, Fix, Shortage
from labspawner.core.request import Plan, Request
from labspawner.core.resources import GIB, MIB, Resource, Resources
from labspawner.core.snapshot import Snapshot
from labspawner.core.text import Text, _, all_of

_SMALLEST_USEFUL = Resources(cpu=100, memory=256 * MIB, vram=512 * MIB, disk=GIB)
# Meeting one limit can bring another to light: the lab's, the tenant's, then each of a node's.
_MOST_STEPS = 5


def find_fixes(snapshot: Snapshot, request: Request, refused: Decision) -> Iterator[Fix]:
    if request.measured is not None:
        return
    if any(reason.code in (Code.VOLUME_BUSY, Code.INVALID_OPTION) for reason in refused.reasons):
        yield from _without_a_volume(snapshot, request)
    if refused.plan is None:
        return
    if smaller := _largest_that_fits(snapshot, request, refused):
        options, plan = smaller
        changes = _reductions(refused.plan, plan)
        amounts = all_of(resource.named(amount) for resource, amount in changes)
        # When one limit failed, the sentence before the advice has named its resource.
        brief = changes[0][0].in_words(changes[0][1]) if len(changes) == 1 else amounts
        label = _("Start with {amounts}", amounts=amounts)
        yield from _fix(label, _("start with {amounts}", amounts=brief), request, options)
    if refused.plan.gpu is not None:
        yield from _without_gpu(snapshot, request, refused.plan, smaller is not None)


def _without_a_volume(snapshot: Snapshot, request: Request) -> Iterator[Fix]:
    volumes = request.options.volumes or []
    for left_out in volumes:
        rest = [each for each in volumes if each is not left_out]
        options = request.options.model_copy(update={"volumes": rest})
        if not decide(snapshot, replace(request, options=options)).reasons:
            label = _("Start without {volume}", volume=left_out.name)
            advice = _("start without {volume}", volume=left_out.name)
            yield from _fix(label, advice, request, options)
            return


def _without_gpu(
    snapshot: Snapshot, request: Request, asked: Plan, has_gpu_fix: bool
) -> Iterator[Fix]:
    no_gpu = request.options.model_copy(update={"gpus": 0, "vram": None, "gpu_model": None})
    request = replace(request, options=no_gpu)
    decision = decide(snapshot, request)
    if not decision.reasons:
        yield from _fix(_("Start without a GPU"), _("start without a GPU"), request, no_gpu)
    elif not has_gpu_fix and (smaller := _largest_that_fits(snapshot, request, decision)):
        options, plan = smaller
        amounts = all_of(resource.named(amount) for resource, amount in _reductions(asked, plan))
        label = _("Start without a GPU and with {amounts}", amounts=amounts)
        advice = _("start without a GPU and with {amounts}", amounts=amounts)
        yield from _fix(label, advice, request, options)


def _largest_that_fits(
    snapshot: Snapshot, request: Request, decision: Decision
) -> tuple[LaunchOptions, Plan] | None:
    for _step in range(_MOST_STEPS):
        if decision.plan is None:
            return None
        if not decision.reasons:
            return request.options, decision.plan
        if (options := _trimmed(request.options, decision)) is None:
            return None
        request = replace(request, options=options)
        decision = decide(snapshot, request)
    return None


def _trimmed(options: LaunchOptions, decision: Decision) -> LaunchOptions | None:
    """The options with every amount cut by what it overshoots, if enough of each is left."""
    assert decision.plan is not None
    chosen, gpu = _chosen(decision.plan), decision.plan.gpu
    trimmed: dict[Resource, int] = {}
    for reason in decision.reasons:
        if not isinstance(reason, Shortage):
            return None
        excess = reason.asked - reason.free
        if reason.resource is Resource.VRAM and gpu and not reason.cards:
            excess = -(-excess // gpu.count)
        amount = chosen[reason.resource] - excess
        if reason.resource is not Resource.CPU:
            amount -= amount % MIB
        if amount < _SMALLEST_USEFUL[reason.resource]:
            return None
        trimmed[reason.resource] = min(amount, trimmed.get(reason.resource, amount))
    update: dict[str, object] = {resource.value: amount for resource, amount in trimmed.items()}
    if size := update.pop(Resource.DISK, None):
        workspace = options.workspace or WorkspaceOptions()
        update["workspace"] = workspace.model_copy(update={"size": size})
    return options.model_copy(update=update)


def _chosen(plan: Plan) -> Resources:
    """The amounts that a person can turn down. VRAM is per card."""
    disk = plan.workspace.size if plan.workspace in plan.new_volumes else 0
    return Resources(plan.cpu, plan.memory, plan.gpu.vram if plan.gpu else 0, disk)


def _reductions(asked: Plan, offered: Plan) -> list[tuple[Resource, int]]:
    before, after = _chosen(asked), _chosen(offered)
    return [(each, after[each]) for each in Resource if 0 < after[each] < before[each]]


def _fix(label: Text, advice: Text, request: Request, options: LaunchOptions) -> Iterator[Fix]:
    written = options.to_json()
    # An environment can have an option of its own named "cpu", and ours then cannot be sent.
    if written.keys().isdisjoint(request.choices):
        yield Fix(label, advice, {**written, **request.choices})
