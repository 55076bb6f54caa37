"""The answer to a check: the verdict, and what the launch form shows beside its fields."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NotRequired

from typing_extensions import TypedDict

from labspawner.core.admission.gpu_offers import model_offers
from labspawner.core.admission.planning import storage_faults
from labspawner.core.admission.storage import ONE_NODE_WARNING
from labspawner.core.base.durations import duration_in_words
from labspawner.core.base.refusals import Kind, Refusal
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Language, Text, _, all_of, moment, sentences
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.cards import ENFORCEMENT_TEXTS, CardKind, Enforcement, Vendor
from labspawner.core.model.holdings import Access
from labspawner.core.model.labs import Lab
from labspawner.core.model.request import Plan, Request
from labspawner.hub.web.api.responses.common import AmountsModel, amounts_model
from labspawner.hub.web.api.responses.refusals import (
    FixModel,
    OfferModel,
    ReasonModel,
    explanation_model,
)
from labspawner.hub.web.form_choices import in_words
from labspawner.hub.web.form_data import fields_from_options

_DEFAULTED = ("cpu", "memory", "gpus", "vram", "workspace_size")
_LIBRARIES = {Vendor.NVIDIA: "CUDA", Vendor.AMD: "ROCm"}


class PlannedCardModel(TypedDict):
    model: str
    enforcement: Enforcement


class DecisionModel(TypedDict):
    fits: bool
    message: str
    reasons: list[ReasonModel]
    fixes: list[FixModel]
    warnings: list[str]
    offers: NotRequired[list[OfferModel]]
    asked: NotRequired[AmountsModel]
    cards: NotRequired[list[PlannedCardModel]]


class GpuChoiceModel(TypedDict):
    model: str
    vendor: Vendor
    enforcement: list[Enforcement]
    largest_free: float
    label: str
    short_name: str
    cards: int
    free_cards: int
    waiting: int
    vram: float
    divisible: bool
    on_demand: bool
    availability: str


class FormModel(TypedDict):
    free: AmountsModel
    lab_vram: float
    hints: dict[str, str]
    has_workspace: bool
    defaults: dict[str, str | int | None]
    gpu_models: list[GpuChoiceModel]


class VerdictModel(DecisionModel, FormModel):
    """Whether a launch fits, and what a form for it shows.

    One that fits has `asked` and `cards`, and one that does not has `offers`.
    """


def decision_model(
    snapshot: Snapshot,
    request: Request,
    decided: Plan | Refusal,
    language: Language,
    *,
    leaves_home: bool,
    replaces_an_orphan: bool,
) -> DecisionModel:
    if isinstance(decided, Refusal):
        why = explanation_model(decided, language)
        return {
            "fits": False,
            "message": why["message"],
            "reasons": why["reasons"],
            "fixes": why["fixes"],
            "offers": why["offers"],
            "warnings": [],
        }
    warnings = list(_warnings(snapshot, request, decided))
    if replaces_an_orphan:
        warnings.append(_("An orphan of this name is still running. Starting this stops it."))
    if leaves_home:
        warnings.append(
            _(
                "{name} last ran outside labs. Its files stay there, and here it gets a workspace "
                "of its own.",
                name=request.name,
            )
        )
    return {
        "fits": True,
        "message": language.say(sentences([*_account(snapshot, request, decided), *warnings])),
        "reasons": [],
        "fixes": [],
        "warnings": list(map(language.say, warnings)),
        "asked": amounts_model(decided.demand),
        "cards": [
            {"model": kind.model, "enforcement": _enforcement(kind, request)}
            for kind in decided.cards
        ],
    }


def _enforcement(kind: CardKind, request: Request) -> Enforcement:
    return Enforcement.NONE if request.template.is_privileged else kind.enforcement


def _account(snapshot: Snapshot, request: Request, plan: Plan) -> Iterator[Text]:
    yield _("It fits. It takes {amounts}.", amounts=in_words(plan.demand))
    if request.is_spare:
        yield _(
            "As a spare job it is beyond the budget. Whenever other work needs its room, it gets "
            "its signal and at most {duration} to save, and waits again.",
            duration=duration_in_words(snapshot.policy.spare_grace),
        )
    if plan.makes_room:
        yield _("Spare jobs give way to it first.")
    if not request.is_spare and (booked := snapshot.promises.next_on(plan.workload)):
        time = moment(booked.booking.start)
        yield _("Its card is booked from {time}, so it must end by then.", time=time)
    if plan.bursts:
        most = all_of(each.named(plan.limits[each]) for each in plan.bursts)
        yield _("While its node has room, it can use up to {amounts}.", amounts=most)
    if plan.cards:
        yield _("It goes on {model}.", model=all_of(sorted({kind.model for kind in plan.cards})))
        if not request.template.is_privileged:
            yield ENFORCEMENT_TEXTS[plan.cards[0].enforcement]
    if plan.needs_new_node:
        yield _("A node has to start for it, which can take several minutes.")
    if plan.has_site_home or request.template.layout.has_other_home:
        yield _("Its home is your own folder on the site's storage.")
    if plan.workspace and plan.workspace not in plan.new_volumes:
        yield _("It reuses {volume}, with its files.", volume=plan.workspace.label)


def _warnings(snapshot: Snapshot, request: Request, plan: Plan) -> Iterator[Text]:
    if closes := plan.workload.booked_until:
        yield _(
            "It runs on the lab's booking, beyond the budget, so it must end by {time}.",
            time=moment(closes),
        )
    for fault in storage_faults(snapshot, plan.lab, request.template.layout):
        yield _("Unless this hub's hooks see to it, the launch will be refused. {why}", why=fault)
    if plan.cards and request.template.is_privileged:
        yield _(
            "This environment is privileged, so it sees every GPU and no VRAM cap holds for it."
        )
    if plan.cards and (vendor := plan.cards[0].vendor) in request.template.unusable_vendors:
        yield _(
            "This environment has no {library}, so it cannot use the GPU. Choose another "
            "environment, or no GPU.",
            library=_LIBRARIES[vendor],
        )
    if any(
        each.kind is Kind.DATA and each.access is not Access.MANY_NODES for each in plan.new_volumes
    ):
        yield ONE_NODE_WARNING


def form_model(snapshot: Snapshot, lab: Lab, request: Request, language: Language) -> FormModel:
    """`free` is what the lab does not use. Cards that the snapshot keeps for waiters are taken."""
    free = replace(snapshot, reserved=None).free(lab)
    template, usual = request.template, snapshot.policy.launch_defaults
    home = request.home
    workspace = None if home is None else snapshot.workspace(lab, request.user, home)
    hints = {
        each: _(
            "{free} of {cap} free",
            free=each.public(free[each]) if each is Resource.CPU else each.in_words(free[each]),
            cap=each.in_words(lab.budget[each]),
        )
        for each in Resource
    }
    if workspace:
        hints[Resource.DISK] = _("It keeps the workspace it has, {volume}.", volume=workspace.label)
    return {
        "free": amounts_model(free),
        "lab_vram": Resource.VRAM.public(lab.budget.vram),
        "hints": {each: language.say(hint) for each, hint in hints.items()},
        "has_workspace": workspace is not None,
        "defaults": {
            "cpu": Resource.CPU.compact(template.cpu.settle(None, usual.cpu, lab.budget.cpu)[0]),
            "memory": Resource.MEMORY.compact(
                template.memory.settle(None, usual.memory, lab.budget.memory)[0]
            ),
            "gpus": template.gpus,
            "vram": template.vram and Resource.VRAM.compact(template.vram),
            "workspace_size": Resource.DISK.compact(usual.disk),
            **{
                key: value
                for key, value in fields_from_options(lab.defaults).items()
                if key in _DEFAULTED
            },
            **({"workspace_size": Resource.DISK.compact(workspace.size)} if workspace else {}),
        },
        "gpu_models": [
            {
                "model": offer.model,
                "vendor": offer.vendor,
                "enforcement": offer.enforcement,
                "largest_free": Resource.VRAM.public(offer.largest_free),
                "label": language.say(offer.text),
                "short_name": offer.short_name,
                "cards": offer.cards,
                "free_cards": offer.free_cards,
                "waiting": offer.waiting,
                "vram": Resource.VRAM.public(offer.vram),
                "divisible": offer.divisible,
                "on_demand": offer.on_demand,
                "availability": language.say(offer.availability),
            }
            for offer in model_offers(snapshot, template, lab)
        ],
    }
