"""What would work instead. Each fix has passed the same check as the request it replaces."""

from collections.abc import Iterator
from dataclasses import replace

from labspawner.core.admission.decision import Decision
from labspawner.core.admission.fixes import elsewhere, less, more, on_other_terms
from labspawner.core.admission.fixes.trial import Trial
from labspawner.core.base.refusals import Fix, Promised
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.request import Request


def find_fixes(snapshot: Snapshot, request: Request, refused: Decision) -> Iterator[Fix]:
    """Those that change least come first."""
    if request.measured is not None:
        return
    trial = Trial(replace(snapshot, tells_holders=False), request)
    yield from less.without_a_volume(trial, refused)
    if refused.plan is None:
        return
    # A spare job can be stopped at any time, so it leads only where promises keep others out.
    is_promised = any(isinstance(each, Promised) for each in refused.reasons)
    spare = list(on_other_terms.as_spare(trial, refused.plan))
    yield from spare if is_promised else ()
    yield from on_other_terms.ending_in_time(trial, refused.reasons)
    smaller = [*less.smaller(trial, refused), *less.fewer_gpus(trial, refused.plan)]
    yield from smaller
    yield from elsewhere.other_partition(trial, refused.reasons)
    yield from elsewhere.other_models(trial, refused.plan)
    yield from less.without_gpu(trial, refused.plan, has_gpu_fix=bool(smaller))
    yield from more.stopping_one_of_mine(trial, refused.reasons)
    yield from elsewhere.other_labs(trial, refused.plan, refused.reasons)
    yield from more.growing_the_lab(trial, refused.plan, refused.reasons)
    yield from () if is_promised else spare
