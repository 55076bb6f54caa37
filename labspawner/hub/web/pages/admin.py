"""The administrator's panel, and its summary for the hub's own admin page."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

from labspawner.core.base.refusals import Code, Refusal
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, Value, _
from labspawner.core.ledger.capacity import Capacity, NodeUse, Share
from labspawner.core.model.activity import describe
from labspawner.core.model.cards import Card
from labspawner.core.model.events import Action
from labspawner.core.model.holdings import Workload
from labspawner.core.model.wording import explain, holder_name
from labspawner.hub.web.form_choices import CAUSES
from labspawner.hub.web.gauges import Gauge, chips, gauge, shown_resources
from labspawner.hub.web.pages.base import PAGE_SIZE, LivePage
from labspawner.operations.activity.audit import RECENT, AuditQueries
from labspawner.operations.admin.abandoned import Abandoned
from labspawner.operations.labs.lifecycle import LabLifecycle
from labspawner.operations.labs.members import Members
from labspawner.operations.workloads.orphans import Orphans

_MOST_WITH_ORPHANS = 20
# Each has a gauge for every card, split by holder.
_NODES_ON_A_PAGE = 15


class AdminSummary(LivePage):
    async def get(self) -> None:
        try:
            self.finish(
                self.fragment(
                    "admin/summary.html", **_totals(self.use(AuditQueries).capacity(self.caller))
                )
            )
        except Refusal as refusal:
            if refusal.code is not Code.CLUSTER_UNREACHABLE:
                raise
            self.finish(self.fragment("unavailable.html", why=explain(refusal)))


class AdminPanel(LivePage):
    async def get(self) -> None:
        await self.show_live(_("Labs administration"), "admin.html")

    @property
    def search(self) -> str:
        return str(self.get_query_argument("search", ""))

    async def live(self) -> str:
        tab = self.tab("labs", "nodes", "waitlist", "usage", "abandoned", "refusals", "audit")
        context = await self._history(tab) if tab in ("refusals", "audit") else {}
        if tab == "usage":
            context = await self.usage(None)
        capacity = self.use(AuditQueries).capacity(self.caller)
        if tab == "waitlist":
            waiting = await self.use(AuditQueries).waiting(self.caller, self.offset, PAGE_SIZE + 1)
            context = {
                "waiting": waiting[:PAGE_SIZE],
                "pager": self.pager(len(waiting) > PAGE_SIZE),
            }
        elif tab == "abandoned":
            days, unused = self.use(Abandoned).report(
                self.caller, self.get_query_argument("days", None)
            )
            unused = unused[self.offset :]
            context = {
                "days": days,
                "unused": unused[:PAGE_SIZE],
                "pager": self.pager(len(unused) > PAGE_SIZE),
            }
        elif tab == "labs":
            context = self._labs(capacity)
        elif tab == "nodes":
            context = self._nodes(capacity)
        return self.fragment(
            "admin/live.html", tab=tab, search=self.search, **_totals(capacity), **context
        )

    def _labs(self, capacity: Capacity) -> dict[str, Any]:
        snapshot, has_gpus = capacity.snapshot, capacity.snapshot.has_gpus
        labs = self.use(LabLifecycle).list(self.caller, self.search)
        tenants = [
            (
                tenant,
                [
                    gauge(each, tenant.used[each], tenant.limit.get(each))
                    for each in shown_resources(tenant.used, has_gpus)
                ],
            )
            for tenant in capacity.tenants
        ]
        return {
            "tenants": tenants,
            "labs": [
                (
                    lab,
                    chips(snapshot.used(lab), lab.budget, has_gpus),
                    self.use(Members).has_owner(lab),
                )
                for lab in labs[self.offset : self.offset + PAGE_SIZE]
            ],
            "with_orphans": self.use(Orphans).labs()[:_MOST_WITH_ORPHANS],
            "lost": self.use(AuditQueries).lost_labs(self.caller),
            "pager": self.pager(len(labs) > self.offset + PAGE_SIZE),
        }

    def _nodes(self, capacity: Capacity) -> dict[str, Any]:
        self.page_size = _NODES_ON_A_PAGE
        names = [name for name in capacity.node_names if self.search.casefold() in name]
        uses = map(capacity.node, names[self.offset : self.offset + self.page_size])
        return {
            "nodes": [(use.node, _node_gauges(use, self._idle_for), use.is_empty) for use in uses],
            "pager": self.pager(len(names) > self.offset + self.page_size),
        }

    def _idle_for(self, workload: Workload) -> Text | None:
        return self.runtime.usage.of(workload).idle_for(self.runtime.events.clock())

    async def _history(self, tab: str) -> dict[str, Any]:
        audit, causes = self.use(AuditQueries), []
        filters = {key: self.get_query_argument(key, None) for key in ("lab", "actor")}
        try:
            if tab == "refusals":
                filters["action"] = Action.REFUSED
                counts = await audit.recent_refusals(self.caller)
                causes = [
                    (CAUSES.get(Code(code), code), counts[code])
                    for code in counts
                    if code in list(Code)
                ]
            events = await audit.search(self.caller, filters, self.offset, PAGE_SIZE + 1)
        except Refusal as refusal:
            return {"unavailable": explain(refusal), "filters": filters}
        return {
            "causes": causes,
            "days": RECENT.days,
            "filters": filters,
            "events": events[:PAGE_SIZE],
            "describe": describe,
            "pager": self.pager(len(events) > PAGE_SIZE),
        }


def _totals(capacity: Capacity) -> dict[str, Any]:
    (used, total), snapshot = capacity.totals, capacity.snapshot
    shown = [each for each in shown_resources(used, snapshot.has_gpus) if each is not Resource.DISK]
    return {
        "totals": [gauge(each, used[each], total[each]) for each in shown],
        "counts": {
            "labs": len(snapshot.labs),
            "nodes": len(snapshot.ledger.nodes),
            "cards": sum(
                len({card.part_of or card.id for card in node.cards})
                for node in snapshot.ledger.nodes.values()
            ),
        },
    }


def _node_gauges(use: NodeUse, idle_for: Callable[[Workload], Text | None]) -> list[Gauge]:
    def split(
        resource: Resource, cap: int, shares: list[Share], name: Value | None = None
    ) -> Gauge:
        is_card = resource is Resource.VRAM
        held = [
            (_holder(share, idle_for(share.workload) if is_card else None), share.amounts[resource])
            for share in shares
        ]
        return gauge(resource, sum(amount for _name, amount in held), cap, held, name)

    def card_gauge(parts: list[tuple[Card, list[Share]]]) -> Gauge:
        model = parts[0][0].kind.model
        is_healthy = all(card.healthy for card, _shares in parts)
        return split(
            Resource.VRAM,
            sum(card.vram for card, _shares in parts),
            [share for _card, shares in parts for share in shares],
            model if is_healthy else _("{model}, out of service", model=model),
        )

    cards = groupby(use.cards, key=lambda pair: pair[0].part_of or pair[0].id)
    return [
        split(Resource.CPU, use.node.cpu, use.shares),
        split(Resource.MEMORY, use.node.memory, use.shares),
        *(card_gauge(list(parts)) for _id, parts in cards),
    ]


def _holder(share: Share, idle: Text | None) -> Text:
    name = holder_name(share.workload.holder(Resource.CPU), None)
    text = _("{holder}, in {place}", holder=name, place=share.lab or share.workload.namespace)
    return _("{holder} ({state})", holder=text, state=idle) if idle else text
