"""One lab's page."""

from dataclasses import replace
from typing import Any

from labspawner.core.admission.lab_defaults import default_mounts, limit_as
from labspawner.core.admission.sizing import too_small_for_a_card
from labspawner.core.admission.storage import ONE_NODE_WARNING
from labspawner.core.base.lru import LRUCache
from labspawner.core.base.refusals import Holder, Refusal
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Value, all_of, ngettext
from labspawner.core.ledger.holders import lab_holders
from labspawner.core.model.activity import describe
from labspawner.core.model.labs import Lab
from labspawner.core.model.usage import total_use
from labspawner.core.model.wording import explain, holder_name
from labspawner.hub.web.form_data import fields_from_options
from labspawner.hub.web.gauges import (
    Gauge,
    gauge,
    really_used,
    shown_resources,
    use_beside_reserved,
)
from labspawner.hub.web.pages.base import PAGE_SIZE, LivePage
from labspawner.operations.activity.audit import AuditQueries
from labspawner.operations.labs.members import Members
from labspawner.operations.storage.volumes import Volumes
from labspawner.operations.workloads.jobs import Jobs
from labspawner.operations.workloads.notebook_list import NotebookList

_TABS = ("notebooks", "jobs", "volumes", "members", "usage", "activity", "settings")

_Sums = dict[Resource, tuple[tuple[Holder, ...], int | None]]
"""For each resource, who holds it and how much of it is really used."""
# By revision, so that a class works them out once and not once for each reader.
_latest_sums: LRUCache[object, _Sums] = LRUCache(16)


class LabPage(LivePage):
    async def get(self, name: str) -> None:
        await self.show_live(name, "lab.html", one_node_warning=ONE_NODE_WARNING)

    def labs_shown(self) -> list[Lab] | None:
        # The others show the history database, or the progress of a copy.
        if self.tab(*_TABS) not in ("notebooks", "jobs", "members", "settings"):
            return None
        return [self.lab(self.caller, self.path_args[0])]

    async def live(self) -> str:
        (name,) = self.path_args
        tab = self.tab(*_TABS)
        context = await self._activity(name) if tab == "activity" else {}
        if tab == "usage":
            context = await self.usage(name)
        lab = self.lab(self.caller, name)
        if tab == "jobs":
            jobs = await self.use(Jobs).all(self.caller, name, self.offset, PAGE_SIZE + 1)
            context = {"jobs": jobs[:PAGE_SIZE], "pager": self.pager(len(jobs) > PAGE_SIZE)}
        elif tab == "members":
            members = sorted(lab.members, key=lambda each: (each.kind, each.name))[self.offset :]
            context = {
                "members": members[:PAGE_SIZE],
                "pager": self.pager(len(members) > PAGE_SIZE),
            }
        elif tab == "settings":
            context = _settings(lab)
        elif tab == "notebooks":
            context = await self._notebooks(lab)
        elif tab == "volumes":
            context = {"volumes": self.use(Volumes).all(self.caller, name), "holder": self._mounter}
        return self.fragment(
            "lab/live.html",
            lab=lab,
            role=lab.role_of(self.caller),
            has_owner=self.use(Members).has_owner(lab),
            problem=self.runtime.latest_problems.of(lab),
            warning=too_small_for_a_card(self.runtime.cache.snapshot(), lab.budget),
            gauges=self._gauges(lab),
            use_beside_reserved=use_beside_reserved,
            end_warning=self.runtime.cache.policy.end_warning,
            tab=tab,
            **context,
        )

    async def _notebooks(self, lab: Lab) -> dict[str, Any]:
        """The reader's own come first."""
        listing = self.use(NotebookList)
        notebooks = sorted(listing.of(lab), key=lambda each: each.user != self.caller.name)
        shown = notebooks[self.offset : self.offset + PAGE_SIZE]
        self.expect_changes_to(shown)
        return {
            "notebooks": await listing.seen_by(self.caller, lab, shown),
            "pager": self.pager(len(notebooks) > self.offset + PAGE_SIZE),
        }

    def _gauges(self, lab: Lab) -> list[Gauge]:
        snapshot = self.runtime.cache.snapshot()
        used = snapshot.used(lab)
        revision = self.runtime.revisions.of(lab), used
        sums = _latest_sums.recall(revision, lambda: self._sums(lab))

        def split(resource: Resource) -> Gauge:
            holders, use = sums[resource]
            held = [(each, each.amount) for each in holders]
            reserved = gauge(resource, used[resource], lab.budget[resource], held, words=self._name)
            if resource is Resource.DISK or not used[resource]:
                return reserved
            return replace(reserved, note=really_used(resource, use))

        return list(map(split, shown_resources(used, snapshot.has_gpus)))

    def _sums(self, lab: Lab) -> _Sums:
        snapshot, measured = self.runtime.cache.snapshot(), self.use(NotebookList).measured(lab)
        return {
            each: (lab_holders(snapshot, lab, each) if lab.id else (), total_use(measured, each))
            for each in Resource
        }

    def _name(self, holder: Holder) -> Value:
        return holder_name(holder, self.caller.name)

    def _mounter(self, workload: Any) -> Any:
        return holder_name(workload.holder(Resource.DISK), self.caller.name)

    async def _activity(self, name: str) -> dict[str, Any]:
        try:
            events = await self.use(AuditQueries).activity(
                self.caller, name, self.offset, PAGE_SIZE + 1
            )
        except Refusal as refusal:
            return {"unavailable": explain(refusal)}
        return {
            "events": events[:PAGE_SIZE],
            "describe": describe,
            "pager": self.pager(len(events) > PAGE_SIZE),
        }


def _settings(lab: Lab) -> dict[str, Any]:
    limit, shown = lab.member_limit, fields_from_options(lab.defaults)
    amounts = [Resource(key).named(most) for key, most in limit.items() if key != "running"]
    if running := limit.get("running"):
        amounts.append(ngettext("{count} notebook or job", "{count} notebooks or jobs", running))
    defaults = [
        f"{key}: {value}"
        for key, value in shown.items()
        if value and not key.startswith("profile-")
    ]
    return {
        "defaults": defaults + [each["name"] for each in default_mounts(lab)],
        "limit": limit_as(limit, Resource.compact),
        "limit_in_words": all_of(amounts),
    }
