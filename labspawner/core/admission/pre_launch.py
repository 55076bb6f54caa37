"""What a launch can ask to have done first, and the cluster as it would be afterwards."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from labspawner.core.admission.sizing import Sizing, grant_budget, without_boost
from labspawner.core.admission.storage import validate_growth
from labspawner.core.base.fields import Fields, ShortText, SomeSize, take
from labspawner.core.base.refusals import Code, Kind, invalid, refuse
from labspawner.core.base.resources import Resources
from labspawner.core.base.text import _
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK, Workload
from labspawner.core.model.labs import Lab, Person, Role
from labspawner.core.model.request import Request


class PreLaunch(Fields):
    """These travel beside the launch options, and are never saved with them."""

    stop_first: ShortText | None = None
    """A notebook of the same person. Naming the one that is launched restarts it."""
    grow_lab: Sizing | None = None
    grow_workspace: SomeSize | None = None

    @property
    def stops(self) -> str | None:
        return "" if self.stop_first == DEFAULT_NOTEBOOK else self.stop_first


NOTHING_FIRST = PreLaunch()


def split_pre_launch(body: Mapping[str, Any]) -> tuple[PreLaunch, dict[str, Any]]:
    """The steps, and the launch options that are left."""
    return take(PreLaunch, body)


@contextmanager
def after(steps: PreLaunch, snapshot: Snapshot, lab: Lab, request: Request) -> Iterator[Snapshot]:
    """Refuses steps that this person could not take."""
    person = request.person
    if steps.grow_lab is not None:
        if not lab.permits(person, Role.OWNER):
            text = _("Only an owner of lab {lab} can do that.", lab=lab.name)
            raise refuse(Code.NOT_ALLOWED, text)
        tenant = snapshot.policy.tenant(lab.tenant)
        grant = grant_budget(snapshot, person, tenant, without_boost(steps.grow_lab, lab), lab)
        snapshot = with_budget(snapshot, lab, grant.budget)
    if size := steps.grow_workspace:
        if (workspace := snapshot.workspace(lab, request.user, request.name)) is None:
            raise invalid("grow_workspace", _("This notebook has no workspace yet."))
        validate_growth(snapshot, snapshot.labs[lab.name], person, workspace, size)
    mine = notebooks_of(snapshot, person) if steps.stop_first else []
    with snapshot.ledger.without(each.id for each in mine if each.name == steps.stops):
        yield snapshot


def with_budget(snapshot: Snapshot, lab: Lab, budget: Resources) -> Snapshot:
    """The cluster once a lab has this budget of its own."""
    return replace(snapshot, labs=snapshot.labs.with_budget(lab, lab.boosted(budget)))


def notebooks_of(snapshot: Snapshot, person: Person) -> list[Workload]:
    return [each for each in snapshot.work_of(person.name or "") if each.kind is Kind.NOTEBOOK]
