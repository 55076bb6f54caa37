"""One lab's page."""

from dataclasses import replace
from typing import Any

from labspawner.cluster.client.pacing import next_turn
from labspawner.core.admission.lab_defaults import default_mounts, limit_as
from labspawner.core.admission.personal_limits import running_in_words
from labspawner.core.admission.sizing import too_small_for_a_card
from labspawner.core.admission.storage import ONE_NODE_WARNING
from labspawner.core.base.lru import LRUCache
from labspawner.core.base.refusals import FIELD_PROBLEM, Holder
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, Value, all_of
from labspawner.core.ledger.holders import lab_holders
from labspawner.core.model.labs import Lab
from labspawner.core.model.usage import total_use
from labspawner.core.model.wording import holder_name
from labspawner.hub.web.form_data import fields_from_options, spelled_out
from labspawner.hub.web.gauges import Beyond, Gauge, gauge, really_used, shown_resources
from labspawner.hub.web.pages import booking_tabs, history_tabs, lab_tables
from labspawner.hub.web.pages.base import LivePage
from labspawner.operations.labs.members import Members
from labspawner.operations.workloads.notebook_list import NotebookList

_TABS = ("notebooks", "jobs", "volumes", "secrets", "members", "usage", "activity", "settings")

_Sums = dict[Resource, tuple[tuple[Holder, ...], int | None]]
"""For each resource, who holds it and how much of it is really used."""
# By revision, so that a class works them out once and not once for each reader.
_latest_sums: LRUCache[object, _Sums] = LRUCache(16)


class LabPage(LivePage):
    async def get(self, name: str) -> None:
        may_book = bool(self.runtime.cache.policy.booking_hours)
        await self.show_live(name, "lab.html", one_node_warning=ONE_NODE_WARNING, may_book=may_book)

    def revision(self) -> object:
        lab = self.lab(self.caller, self.path_args[0])
        tab = self._tab_of(lab)
        if tab == "bookings":
            # What can be booked changes with everyone's work.
            return self.runtime.revisions.of(lab), self.runtime.cache.snapshot().ledger.version
        # The others show the history database, or the progress of a copy.
        if tab not in ("notebooks", "jobs", "secrets", "members", "settings"):
            return None
        return self.runtime.revisions.of(lab)

    def _has_bookings(self, lab: Lab) -> bool:
        return bool(self.runtime.cache.policy.booking_hours or lab.bookings)

    def _tab_of(self, lab: Lab) -> str:
        return self.tab(*_TABS, "bookings") if self._has_bookings(lab) else self.tab(*_TABS)

    async def live(self) -> str:
        (name,) = self.path_args
        lab = self.lab(self.caller, name)
        tab = self._tab_of(lab)
        context = await self._context_of(tab, lab)
        # A full table takes as long to draw as its rows took to gather.
        await next_turn()
        # Again, since the lab may have changed meanwhile.
        lab, policy = self.lab(self.caller, name), self.runtime.cache.policy
        return self.fragment(
            "lab/live.html",
            lab=lab,
            role=lab.role_of(self.caller),
            has_owner=self.use(Members).has_owner(lab),
            has_tenants=list(policy.tenants) != [lab.tenant],
            refusal=self.runtime.latest_problems.refusal_of(lab, self.caller.name),
            warning=too_small_for_a_card(self.runtime.cache.snapshot(), lab.budget),
            gauges=self._gauges(lab),
            end_warning=policy.end_warning,
            tab=tab,
            has_bookings=self._has_bookings(lab),
            **context,
        )

    async def _context_of(self, tab: str, lab: Lab) -> dict[str, Any]:
        match tab:
            case "notebooks":
                return await lab_tables.notebooks_tab(self, lab)
            case "jobs":
                return await lab_tables.jobs_tab(self, lab)
            case "bookings":
                return await booking_tabs.lab_tab(self, lab)
            case "volumes":
                return lab_tables.volumes_tab(self, lab)
            case "secrets":
                return {"secrets": lab.secrets_for(self.caller.name)}
            case "members":
                return lab_tables.members_tab(self, lab)
            case "usage":
                return await history_tabs.usage_tab(self, lab.name)
            case "activity":
                return await history_tabs.activity_tab(self, lab.name)
        return self._settings(lab)

    def _gauges(self, lab: Lab) -> list[Gauge]:
        snapshot = self.runtime.cache.snapshot()
        used = snapshot.used(lab)
        revision = self.runtime.revisions.of(lab), used
        sums = _latest_sums.recall(revision, lambda: self._sums(lab))

        def split(resource: Resource) -> Gauge:
            holders, use = sums[resource]
            held = [(each, each.amount) for each in holders]
            cap = lab.budget[resource]
            reserved = gauge(resource, used[resource], cap, held, words=self._name, of_a_lab=True)
            if resource is Resource.DISK or not used[resource] or use is None:
                return reserved
            return replace(reserved, note=really_used(resource, use))

        gauges = map(split, shown_resources(used, snapshot.has_gpus))
        return list(map(Beyond.of(snapshot, lab).added_to, gauges))

    def _sums(self, lab: Lab) -> _Sums:
        snapshot, measured = self.runtime.cache.snapshot(), self.use(NotebookList).measured(lab)
        return {
            each: (lab_holders(snapshot, lab, each) if lab.id else (), total_use(measured, each))
            for each in Resource
        }

    def _name(self, holder: Holder) -> Value:
        return holder_name(holder, self.caller.name)

    def _settings(self, lab: Lab) -> dict[str, Any]:
        limit = lab.member_limit
        amounts = [Resource(key).named(most) for key, most in limit.items() if key != "running"]
        if running := limit.get("running"):
            amounts.append(running_in_words(running))
        return {
            "defaults": _defaults_in_words(lab),
            "limit": limit_as(limit, Resource.typed),
            "limit_in_words": all_of(amounts),
            "boost": self._boost_as_fields(lab),
        }

    def _boost_as_fields(self, lab: Lab) -> dict[str, Any]:
        if (boost := lab.boost) is None:
            return {}
        fields = {"until": boost.until.isoformat(), "priority": boost.priority or None}
        sizes = self.runtime.cache.policy.sizes
        if size := next((name for name in sizes if sizes[name] == boost.budget), None):
            return fields | {"size": size}
        amounts = boost.budget.typed() if boost.budget.cpu else {}
        return fields | {f"resources.{key}": amount for key, amount in amounts.items()}


def _defaults_in_words(lab: Lab) -> list[Text]:
    """Each under its key, which a page shows as its field's label."""
    shown: dict[str, Value] = {
        key: value
        for key, value in spelled_out(fields_from_options(lab.defaults)).items()
        if value and not key.startswith(("profile-", "configuration-"))
    }
    if ticked := lab.defaults.get("configurations"):
        shown["configurations"] = all_of(map(str, ticked))
    if mounts := default_mounts(lab):
        shown["volumes"] = all_of(each["name"] for each in mounts)
    return [
        Text(FIELD_PROBLEM.message, {"field": key, "problem": value})
        for key, value in shown.items()
    ]
