"""The administrator's panel, and its summary for the hub's own admin page."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

from labspawner.cluster.client.pacing import next_turn
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, Value, _
from labspawner.core.ledger.capacity import Capacity, NodeUse, Share, TenantUse
from labspawner.core.model.cards import Card
from labspawner.core.model.holdings import Workload
from labspawner.core.model.labs import Lab
from labspawner.core.model.wording import holder_name
from labspawner.hub.web.form_choices import STATE_NAMES, shown_state
from labspawner.hub.web.gauges import Beyond, Gauge, gauge, lab_chips, shown_resources
from labspawner.hub.web.pages import booking_tabs, history_tabs
from labspawner.hub.web.pages.base import LivePage
from labspawner.hub.web.pages.trash import trash_tab
from labspawner.hub.web.tables import table
from labspawner.operations.access import require_admin
from labspawner.operations.activity.audit import AuditQueries
from labspawner.operations.admin.abandoned import Abandoned
from labspawner.operations.labs.lifecycle import LabLifecycle
from labspawner.operations.labs.members import Members
from labspawner.operations.queue.availability import Availability
from labspawner.operations.workloads.orphans import Orphans

_TABS = ("labs", "nodes", "waitlist", "usage", "abandoned", "trash", "refusals", "audit")
_MOST_WITH_ORPHANS = 20
# Each has a gauge for every card, split by holder.
_NODES_ON_A_PAGE = 15


class AdminSummary(LivePage):
    async def get(self) -> None:
        require_admin(self.caller)
        await self.answer_poll()

    async def live(self) -> str:
        return self.fragment("admin/summary.html", **_headline(self))


class AdminPanel(LivePage):
    async def get(self) -> None:
        await self.show_live(_("Labs administration"), "admin.html")

    @property
    def search(self) -> str:
        return self.query.get("search", "")

    async def live(self) -> str:
        cache = self.runtime.cache
        has_bookings = bool(cache.policy.booking_hours or cache.promises.booked)
        tab = self.tab(*_TABS, "bookings") if has_bookings else self.tab(*_TABS)
        require_admin(self.caller)
        context = {"search": self.search, **await self._context_of(tab), **_headline(self)}
        # A full table takes as long to draw as its rows took to gather.
        await next_turn()
        return self.fragment("admin/live.html", tab=tab, has_bookings=has_bookings, **context)

    async def _context_of(self, tab: str) -> dict[str, Any]:
        match tab:
            case "labs":
                return self._labs(self.use(AuditQueries).capacity(self.caller))
            case "nodes":
                return self._nodes(self.use(AuditQueries).capacity(self.caller))
            case "waitlist":
                return await self._waitlist()
            case "bookings":
                return booking_tabs.admin_tab(self)
            case "abandoned":
                return self._abandoned()
            case "trash":
                return trash_tab(self)
            case "usage":
                return await history_tabs.usage_tab(self, None)
        return await history_tabs.audit_tab(self, only_refusals=tab == "refusals")

    async def _waitlist(self) -> dict[str, Any]:
        size = self.page_size
        waiting = await self.use(AuditQueries).waiting(self.caller, self.offset, size + 1)
        return {"waiting": waiting[:size], "pager": self.pager(len(waiting) > size)}

    def _abandoned(self) -> dict[str, Any]:
        days, unused = self.use(Abandoned).report(self.caller, self.query.get("days"))
        sorts: dict[str, Callable[[Any], Any]] = {
            "name": lambda each: each.lab.name,
            "size": lambda each: each.size,
            "used": lambda each: each.last_used,
        }
        return {"days": days, "view": table(unused, self.query, sorts=sorts)}

    def _labs(self, capacity: Capacity) -> dict[str, Any]:
        snapshot, has_gpus = capacity.snapshot, capacity.snapshot.has_gpus

        def gauges_of(tenant: TenantUse) -> list[Gauge]:
            beyond = Beyond.of(snapshot, *snapshot.labs.of_tenant(tenant.name))
            return [
                beyond.added_to(gauge(each, tenant.used[each], tenant.limit.get(each)))
                for each in shown_resources(tenant.used, has_gpus)
            ]

        def use(lab: Lab) -> tuple[int, int, int]:
            used = snapshot.used(lab)
            return used.vram, used.cpu, used.disk

        view = table(
            self.use(LabLifecycle).list(self.caller, self.search),
            self.query,
            sorts={"name": lambda lab: lab.name, "tenant": lambda lab: lab.tenant, "used": use},
            kind=shown_state,
            kinds=STATE_NAMES,
        )
        return {
            "tenants": [(tenant, gauges_of(tenant)) for tenant in capacity.tenants],
            "view": view,
            "labs": [
                (lab, lab_chips(snapshot, lab), self.use(Members).has_owner(lab))
                for lab in view.rows
            ],
            "with_orphans": self.use(Orphans).labs()[:_MOST_WITH_ORPHANS],
            "lost": self.use(AuditQueries).lost_labs(self.caller),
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


def _headline(page: LivePage) -> dict[str, Any]:
    capacity = page.use(AuditQueries).capacity(page.caller)
    (used, total), snapshot = capacity.totals, capacity.snapshot
    beyond = Beyond(spare=capacity.spare)
    return {
        "availability": page.use(Availability).models(),
        "totals": [
            beyond.added_to(gauge(each, used[each], total[each]))
            for each in (Resource.CPU, Resource.MEMORY)
        ],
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
    if share.workload.is_spare:
        text = _("{holder} ({state})", holder=text, state=_("spare"))
    return _("{holder} ({state})", holder=text, state=idle) if idle else text
