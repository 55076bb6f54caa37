"""One lab's page."""

from typing import Any

from labspawner.core.activity import describe
from labspawner.core.holders import lab_holders
from labspawner.core.labs import Lab
from labspawner.core.refusals import Kind, Refusal
from labspawner.core.resources import Resource
from labspawner.core.storage import ONE_NODE_WARNING
from labspawner.core.wording import explain, holder_name
from labspawner.hub.gauges import Gauge, gauge, shown_resources
from labspawner.hub.pages.base import PAGE_SIZE, LivePage
from labspawner.hub.views import in_words
from labspawner.operations.members import Members
from labspawner.operations.oversight import Oversight
from labspawner.operations.volumes import Volumes


class LabPage(LivePage):
    async def get(self, name: str) -> None:
        await self.show_live(name, "lab.html", one_node_warning=ONE_NODE_WARNING)

    async def live(self) -> str:
        (name,) = self.path_args
        tab = self.tab("notebooks", "volumes", "members", "activity")
        context = await self._activity(name) if tab == "activity" else {}
        lab = self.context.lab(self.caller, name)
        if tab == "notebooks":
            context = self._notebooks(lab)
        elif tab == "volumes":
            context = {"volumes": self.use(Volumes).all(self.caller, name), "holder": self._mounter}
        return self.fragment(
            "lab/live.html",
            lab=lab,
            role=lab.role_of(self.caller),
            has_owner=self.use(Members).has_owner(lab),
            problem=self.runtime.latest_problems.of(lab),
            gauges=self._gauges(lab),
            tab=tab,
            **context,
        )

    def _gauges(self, lab: Lab) -> list[Gauge]:
        snapshot = self.runtime.inventory.snapshot()
        used = snapshot.used(lab)

        def split(resource: Resource) -> Gauge:
            holders = lab_holders(snapshot, lab, resource) if lab.id else ()
            held = [(holder_name(each, self.caller.name), each.amount) for each in holders]
            return gauge(resource, used[resource], lab.budget[resource], held)

        return list(map(split, shown_resources(used, snapshot.has_gpus)))

    def _notebooks(self, lab: Lab) -> dict[str, Any]:
        workloads = self.runtime.inventory.ledger.workloads(lab.namespace) if lab.id else ()
        holding = {
            (each.user, each.name): in_words(each.demand)
            for each in workloads
            if each.kind is Kind.NOTEBOOK
        }
        return {"notebooks": self.context.servers.notebooks(lab), "holding": holding}

    def _mounter(self, workload: Any) -> Any:
        return holder_name(workload.holder(Resource.DISK), self.caller.name)

    async def _activity(self, name: str) -> dict[str, Any]:
        try:
            events = await self.use(Oversight).activity(
                self.caller, name, self.offset, PAGE_SIZE + 1
            )
        except Refusal as refusal:
            return {"unavailable": explain(refusal)}
        return {
            "events": events[:PAGE_SIZE],
            "describe": describe,
            "pager": self.pager(len(events) > PAGE_SIZE),
        }
