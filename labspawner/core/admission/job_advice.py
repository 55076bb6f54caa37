"""What someone should hear before their job runs: files that it would lose, and a tie to a node."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from posixpath import dirname, join, normpath

from labspawner.core.admission.admit import decide_allowing_for_hooks
from labspawner.core.admission.lab_defaults import is_kept_from_writing
from labspawner.core.base.paths import is_within
from labspawner.core.base.refusals import Kind, Refusal
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, _, quoted
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.holdings import Access, Volume
from labspawner.core.model.job_spec import JobSpec
from labspawner.core.model.labs import Lab
from labspawner.core.model.request import Plan, Request

_FOR_OUTPUT = re.compile(r"-o|>>?|--(out|save|log|checkpoint|ckpt|result)[\w-]*")
IGNORES_DIRECTIVES = _("Its #SBATCH lines have no effect here. Submit it with sbatch.")


@dataclass(frozen=True)
class Advice:
    warnings: tuple[Text, ...] = ()
    is_tied: bool = False
    """Whether it waits only because its workspace cannot go to another node."""
    shared_volumes: tuple[Volume, ...] = ()
    """The data volumes that many nodes can mount, and that its user can write to."""


def advice_on(
    snapshot: Snapshot, lab: Lab, spec: JobSpec, request: Request, verdict: Plan | Refusal
) -> Advice:
    quiet = replace(snapshot, tells_holders=False)
    plan = verdict if isinstance(verdict, Plan) else decide_allowing_for_hooks(quiet, request).plan
    warnings = list(_lost_files(spec, request, plan)) if plan else []
    if not spec.slurm and any("#SBATCH " in word for word in spec.command or ()):
        warnings.append(IGNORES_DIRECTIVES)
    if (
        spec.array
        and plan
        and not request.options.vram
        and 2 * plan.demand.vram > lab.budget.vram > 0
    ):
        text = _(
            "Each task takes {amount}, so the lab can run only one at a time. Ask for less VRAM to "
            "run more.",
            amount=Resource.VRAM.named(plan.demand.vram),
        )
        warnings.append(text)
    home = None if request.home is None else snapshot.workspace(lab, request.user, request.home)
    is_tied = False
    if home and home.access is not Access.MANY_NODES:
        if isinstance(verdict, Refusal) and verdict.retryable:
            without_it = replace(request, workspace_of=None)
            is_tied = not decide_allowing_for_hooks(quiet, without_it).reasons
        if is_tied:
            text = _(
                "It would have to wait, since {volume} ties it to a node that has no room for it. "
                "Other nodes have.",
                volume=home.label,
            )
            warnings.append(text)
        elif spec.array and len(snapshot.ledger.nodes) > 1:
            text = _(
                "All its tasks must share one node, since {volume} can be on only one at a time.",
                volume=home.label,
            )
            warnings.append(text)
    shared = (
        each
        for each in snapshot.ledger.volumes(lab.namespace)
        if each.kind is Kind.DATA and each.access is Access.MANY_NODES
        if not (each.locked or each.deleting or is_kept_from_writing(lab, request.person, each))
    )
    return Advice(tuple(warnings), is_tied, tuple(sorted(shared, key=lambda each: each.name)))


def _lost_files(spec: JobSpec, request: Request, plan: Plan) -> Iterator[Text]:
    layout = request.template.layout
    has_home = bool(plan.workspace or plan.has_site_home or layout.has_other_home)
    # For each mount, whether what is written there is kept. The operator's are taken to be.
    keeps = {
        **dict.fromkeys(layout.mount_paths, True),
        **dict.fromkeys(layout.homes, has_home),
        **{each.path: not each.read_only for each in plan.site_mounts},
        **{each.path: not each.read_only for each in plan.mounts},
        "/dev": True,
        "/dev/shm": False,
    }
    folder = normpath(join(layout.homes[0], spec.working_folder or ""))
    folders = [folder, *(normpath(join(folder, each)) for each in _outputs(spec))]
    told: list[str] = []
    for path in folders:
        mount = max((each for each in keeps if is_within(path, each)), key=len, default="")
        if not keeps.get(mount) and not any(is_within(path, each) for each in told):
            told.append(path)
            yield _(
                "What it writes to {path} is not kept, since that is on no volume that it can "
                "write to.",
                path=quoted(path),
            )


def _outputs(spec: JobSpec) -> Iterator[str]:
    """Where it is told to write, as far as its flags show that."""
    if spec.slurm:
        files = filter(None, (spec.slurm.output, spec.slurm.error))
        yield from (dirname(each) for each in files)
    words = [part for word in spec.command or () for part in re.split(r"[=\s]+", word)]
    for flag, value in pairwise(words):
        if _FOR_OUTPUT.fullmatch(flag) and value.startswith(("/", "..")):
            yield value
