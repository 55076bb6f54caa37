"""A small world for the pure core: nodes, labs and launches, with no cluster behind them."""

from datetime import UTC, datetime
from itertools import count

from labspawner.core.admission.admit import admit, admit_after, release, reserve
from labspawner.core.admission.placement import place
from labspawner.core.admission.pre_launch import NOTHING_FIRST, split_pre_launch
from labspawner.core.base.refusals import Refusal
from labspawner.core.base.resources import CORE, GIB
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.cards import Card, CardKind, Enforcement, Vendor
from labspawner.core.model.hardware import Node
from labspawner.core.model.holdings import StorageClass
from labspawner.core.model.lab_table import LabTable
from labspawner.core.model.labs import Lab, LabState, Person, Role
from labspawner.core.model.options import read_options
from labspawner.core.model.policy import DEFAULT_SIZES, Policy
from labspawner.core.model.request import Request, Template
from labspawner.core.model.wording import explain

ANA, BEN = Person("ana"), Person("ben")


def kind(size, whole=False, vendor=Vendor.NVIDIA):
    if whole:
        resource, model = f"{vendor}.com/gpu", f"Whole {vendor} {size}"
        return CardKind("whole", resource, vendor, model, size * GIB, Enforcement.HARDWARE)
    return CardKind(
        "hami",
        "nvidia.com/gpu",
        vendor,
        f"Card {size}",
        size * GIB,
        Enforcement.COOPERATIVE,
        True,
        preemptible=False,
    )


def node(
    name="node", cpu=64, memory=256, cards=(24, 24), whole=False, vendor=Vendor.NVIDIA, **more
):
    """Memory and each card's VRAM are in GiB."""
    built = tuple(
        Card(
            f"{name}-{index}",
            kind(size, whole, vendor),
            1 if whole else 10,
            cores=0 if whole else 100,
        )
        for index, size in enumerate(cards)
    )
    return Node(name, cpu * CORE, memory * GIB, cards=built, **more)


def lab(name="vision", size="M", tenant="default", budget=None, **roles):
    roles = roles or {"ana": Role.OWNER, "ben": Role.EDITOR}
    budget = budget or DEFAULT_SIZES[size]
    return Lab(name, tenant, size, budget, f"lab-{name}", roles, state=LabState.READY, id=name)


class World:
    def __init__(self, nodes=None, labs=None, ledger=None, **policy):
        self.ledger = ledger or Ledger(policy.get("pools", ()))
        for each in [node()] if nodes is None else nodes:
            self.ledger.put_node(each)
        self.labs = LabTable([lab()] if labs is None else labs)
        classes = {"standard": StorageClass("standard", default=True, expandable=True)}
        self.snapshot = Snapshot(Policy(**policy), self.labs, self.ledger, classes)
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self._ids = count()

    def check(self, person=ANA, name="work", template=None, **options):
        self.snapshot.refresh(self.now)
        steps, options = split_pre_launch(options)
        options = read_options({"lab": next(iter(self.labs)), **options}, {})
        request = Request(f"id-{next(self._ids)}", person, name, options, template or Template())
        return (
            admit(self.snapshot, request)
            if steps == NOTHING_FIRST
            else admit_after(steps, self.snapshot, request)
        )

    def launch(self, person=ANA, name="work", **options):
        plan = self.check(person, name, **options)
        assert not isinstance(plan, Refusal), words(plan)
        plan = place(self.snapshot, plan)
        reserve(self.ledger, plan)
        for volume in plan.new_volumes:
            self.ledger.put_volume(volume)
        return plan

    def stop(self, plan):
        release(self.ledger, plan)


def words(refusal):
    return str(explain(refusal))


def codes(verdict):
    return [reason.code for reason in verdict.reasons] if isinstance(verdict, Refusal) else []
