"""Every lab and its state, worked out from its object, its namespace and what that holds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from labspawner.cluster.cache.namespaces import NamespaceCache, chosen_for, lab_names_in
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Collection, Json
from labspawner.cluster.client.watch import Ref
from labspawner.cluster.objects.labs import (
    is_deletion_confirmed,
    lab_id_of,
    mirrored_spec,
    read_lab,
)
from labspawner.cluster.objects.namespace_objects import (
    OBJECT_NAME,
    STORAGE,
    NamespaceObject,
    compared_fields,
)
from labspawner.cluster.objects.secrets import read_secrets
from labspawner.cluster.objects.trash import read_deletion
from labspawner.core.base.refusals import Problem
from labspawner.core.base.resources import Resources
from labspawner.core.base.text import _
from labspawner.core.model.events import Clock
from labspawner.core.model.lab_table import LabTable
from labspawner.core.model.labs import Lab, LabState
from labspawner.core.model.policy import Policy


class LabCache:
    def __init__(
        self,
        site: labelling.Site,
        policy: Policy,
        namespace_objects_for: Callable[[Lab], list[NamespaceObject]],
        on_change: Callable[[str], None],
        on_namespace_change: Callable[[str], None],
        has_changing_quota: Callable[[str], bool],
        clock: Clock,
    ) -> None:
        self._clock = clock
        self.by_name = LabTable()
        self.lost_labs: dict[str, Lab] = {}
        self.deleted_labs: dict[str, Lab] = {}
        """By namespace, the labs in the trash or on their way there."""
        self.objects: dict[str, Json] = {}
        self.all_namespaces = NamespaceCache(site)
        self.namespaces = self.all_namespaces.by_lab
        self._site = site
        self._policy = policy
        self._namespace_objects_for = namespace_objects_for
        self._on_change = on_change
        self._on_namespace_change = on_namespace_change
        self._has_changing_quota = has_changing_quota
        self._chosen_by: dict[str, str] = {}
        """For each namespace that a `Lab` object names, that lab."""
        self._returning: dict[str, Lab] = {}
        self._namespace_objects: dict[tuple[Collection, str], Json] = {}
        self._ceilings: dict[str, Resources] = {}
        self._troubles: dict[str, Problem] = {}

    def described(self, name: str) -> Lab:
        """The lab as its object has it, whatever the cluster has made of it so far."""
        return read_lab(self.objects[name], self._policy, self._namespace_for(name), self._clock())

    def is_restoring(self, namespace: str) -> bool:
        """Whether a `Lab` object asks for this namespace, which takes it out of the trash."""
        name = self._chosen_by.get(namespace)
        return bool(name and not is_deletion_confirmed(self.objects[name]))

    def id_of(self, name: str) -> str | None:
        """A new lab's namespace takes its id from the object, so it is known before that."""
        lab = self.by_name.get(name)
        return (lab.id or Ref.of(self.objects[name]).uid) if lab else None

    def namespace_objects(self, lab: Lab) -> list[tuple[NamespaceObject, Json | None]]:
        """Each object that the lab should have, with the one that is there."""
        return [
            (wanted, self._namespace_objects.get((wanted.collection, lab.namespace)))
            for wanted in self._namespace_objects_for(lab)
        ]

    def has_exact_quota(self, lab: Lab) -> bool:
        """Whether even its quota of storage is in force, which a ready lab's need not be."""
        return all(wanted.in_force(seen) for wanted, seen in self.namespace_objects(lab))

    def is_strangers(self, name: str) -> bool:
        where, all_ = self._namespace_for(name), self.all_namespaces
        is_chosen = chosen_for(self.objects[name]) == where
        is_in_use = is_chosen and all_.lab_in(where) not in (None, name)
        return name not in self.namespaces and (is_in_use or all_.is_strangers(where))

    @contextmanager
    def returning(self, lab: Lab) -> Iterator[None]:
        """Count a deleted lab's volumes for its tenant while it is being restored."""
        self._returning[lab.name] = lab
        self.refresh(lab.name)
        try:
            yield
        finally:
            del self._returning[lab.name]
            self.refresh(lab.name)

    @contextmanager
    def capped(self, name: str, ceiling: Resources) -> Iterator[None]:
        """Admit no more than a new budget while it is being written."""
        self._ceilings[name] = ceiling
        self.refresh(name)
        try:
            yield
        finally:
            del self._ceilings[name]
            self.refresh(name)

    def set_trouble(self, name: str, trouble: Problem | None) -> None:
        earlier = self._troubles.pop(name, None)
        if trouble is not None:
            self._troubles[name] = trouble
        if trouble != earlier:
            self.refresh(name)

    def put_lab(self, item: Json) -> None:
        name = item["metadata"]["name"]
        self._forget_lab(name)
        self.objects[name] = item
        if chosen := chosen_for(item):
            self._chosen_by[chosen] = name
        self.refresh(name)

    def drop_lab(self, ref: Ref) -> None:
        self._forget_lab(ref.name)
        self.refresh(ref.name)

    def put_namespace(self, item: Json) -> None:
        name = item["metadata"]["name"]
        earlier = self.all_namespaces.lab_in(name)
        self.all_namespaces.put(item)
        self._namespace_changed(name, earlier)

    def drop_namespace(self, ref: Ref) -> None:
        earlier = self.all_namespaces.lab_in(ref.name)
        self.all_namespaces.drop(ref.name)
        self._namespace_changed(ref.name, earlier)

    def put_namespace_object(self, collection: Collection, item: Json) -> None:
        ref, terms = Ref.of(item), compared_fields(item)
        if ref.name == OBJECT_NAME and terms != self._namespace_objects.get(
            (collection, ref.namespace)
        ):
            self._namespace_objects[collection, ref.namespace] = terms
            self.refresh_labs_at(ref.namespace)

    def drop_namespace_object(self, collection: Collection, ref: Ref) -> None:
        if ref.name == OBJECT_NAME:
            self._namespace_objects.pop((collection, ref.namespace), None)
            self.refresh_labs_at(ref.namespace)

    def refresh(self, name: str) -> None:
        self._derive(name)
        self._on_change(name)

    def refresh_if_aged(self, name: str) -> None:
        """Refresh a lab if an end has passed, or its boost has lapsed, since it was read."""
        read, now = self.by_name[name], self.described(name)
        terms = ("has_ended", "boost", "users", "groups")
        if any(getattr(read, each) != getattr(now, each) for each in terms):
            self.refresh(name)

    def refresh_labs_at(self, namespace: str) -> None:
        for name in self._labs_at(namespace):
            self.refresh(name)

    def _labs_at(self, namespace: str) -> set[str]:
        """The labs that have this namespace, or want it."""
        named = self.all_namespaces.lab_in(namespace), self._chosen_by.get(namespace)
        return {
            name
            for name in (*lab_names_in(namespace), *named)
            if name and name in self.by_name and self.by_name[name].namespace == namespace
        }

    def _namespace_for(self, name: str) -> str:
        # An existing namespace is found by label, so a changed prefix strands no volume.
        if namespace := self.namespaces.get(name):
            return Ref.of(namespace).name
        return chosen_for(self.objects[name]) or self._site.prefix + name

    def _forget_lab(self, name: str) -> None:
        item = self.objects.pop(name, None)
        if item and (chosen := chosen_for(item)) and self._chosen_by.get(chosen) == name:
            del self._chosen_by[chosen]

    def _namespace_changed(self, namespace: str, earlier_lab: str | None) -> None:
        self.deleted_labs.pop(namespace, None)
        item = self.all_namespaces.trashed.get(namespace)
        if item and not labelling.is_deleting(item) and not is_deletion_confirmed(item):
            lab = self._mirrored(self._site.lab_of(item) or "", item, mirrored_spec(item) or {})
            self.deleted_labs[namespace] = replace(
                lab, id=lab_id_of(item), deletion=read_deletion(item)
            )
        concerned = {earlier_lab, self.all_namespaces.lab_in(namespace), *self._labs_at(namespace)}
        for name in filter(None, concerned):
            self.refresh(name)
        self._on_namespace_change(namespace)

    def _mirrored(self, name: str, namespace: Json, spec: Json) -> Lab:
        item = {"metadata": {"name": name}, "spec": spec}
        return read_lab(item, self._policy, Ref.of(namespace).name, self._clock())

    def _derive(self, name: str) -> None:
        self.lost_labs.pop(name, None)
        namespace, earlier = self.namespaces.get(name), self.by_name.get(name)
        if earlier and earlier.deletion and earlier.namespace not in self.all_namespaces.trashed:
            self.deleted_labs.pop(earlier.namespace, None)
        if name in self._returning and namespace is None:
            self.lost_labs[name] = self._returning[name]
        if name not in self.objects:
            self.by_name.drop(name)
            if namespace and (spec := mirrored_spec(namespace)):
                self.lost_labs[name] = self._mirrored(name, namespace, spec)
            return
        lab = self.described(name)
        state, problem = self._condition(lab)
        lab = replace(
            lab,
            budget=lab.budget.at_most(lab.boosted(self._ceilings.get(name, lab.budget))),
            state=state,
            problem=problem,
            id=lab_id_of(namespace) if namespace else None,
            secrets=read_secrets(namespace) if namespace else (),
            deletion=read_deletion(self.objects[name]) if state is LabState.DELETING else None,
        )
        self.by_name.put(lab)
        if lab.id and lab.deletion:
            self.deleted_labs[lab.namespace] = lab

    def _condition(self, lab: Lab) -> tuple[LabState, Problem | None]:
        trouble = self._troubles.get(lab.name)
        if is_deletion_confirmed(self.objects[lab.name]):
            return LabState.DELETING, trouble
        if self.is_strangers(lab.name):
            return LabState.FAILED, namespace_taken(lab.namespace)
        if lab.problem:
            return LabState.FAILED, lab.problem
        namespace = self.namespaces.get(lab.name)
        if namespace is None or labelling.is_deleting(namespace):
            state = LabState.PENDING
        # The quota follows the trash and spare work, and no launch should be refused while it does.
        elif all(
            each.in_force(
                seen, but_for={STORAGE}, any_quota=self._has_changing_quota(lab.namespace)
            )
            for each, seen in self.namespace_objects(lab)
        ):
            return LabState.READY, None
        else:
            state = LabState.PREPARING
        return (LabState.FAILED if trouble else state), trouble


def namespace_taken(namespace: str) -> Problem:
    text = _(
        "The namespace {namespace} belongs to someone else, so a lab cannot have it. "
        "Choose another name.",
        namespace=namespace,
    )
    return Problem("name_taken", text)
