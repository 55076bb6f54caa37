"""Every lab and its state, worked out from its object, its namespace and what that holds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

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
    NamespaceObject,
    compared_fields,
)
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
        clock: Clock,
    ) -> None:
        self._clock = clock
        self.by_name = LabTable()
        self.lost_labs: dict[str, Lab] = {}
        self.objects: dict[str, Json] = {}
        self.namespaces: dict[str, Json] = {}
        """The namespaces that this hub made, by lab. They can outlive their lab."""
        self._site = site
        self._policy = policy
        self._namespace_objects_for = namespace_objects_for
        self._on_change = on_change
        self._strangers: set[str] = set()
        self._namespace_objects: dict[tuple[Collection, str], Json] = {}
        self._ceilings: dict[str, Resources] = {}
        self._troubles: dict[str, Problem] = {}

    def described(self, name: str) -> Lab:
        """The lab as its object has it, whatever the cluster has made of it so far."""
        namespace = self.namespaces.get(name)
        # An existing namespace is found by label, so a changed prefix strands no volume.
        where = namespace["metadata"]["name"] if namespace else self._site.prefix + name
        return read_lab(self.objects[name], self._policy, where, self._clock())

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

    def is_strangers(self, name: str) -> bool:
        return name not in self.namespaces and self._site.prefix + name in self._strangers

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
        self.objects[item["metadata"]["name"]] = item
        self.refresh(item["metadata"]["name"])

    def drop_lab(self, ref: Ref) -> None:
        self.objects.pop(ref.name, None)
        self.refresh(ref.name)

    def put_namespace(self, item: Json) -> None:
        ref = Ref.of(item)
        self._forget_namespace(ref.name)
        lab = self._site.lab_of(item)
        if lab and lab in _lab_names_in(ref.name):
            self.namespaces[lab] = item
            self.refresh(lab)
        elif ref.name.startswith(self._site.prefix):
            self._strangers.add(ref.name)
        self._refresh_labs_at(ref.name)

    def drop_namespace(self, ref: Ref) -> None:
        self._forget_namespace(ref.name)
        self._refresh_labs_at(ref.name)

    def put_namespace_object(self, collection: Collection, item: Json) -> None:
        ref, terms = Ref.of(item), compared_fields(item)
        if ref.name == OBJECT_NAME and terms != self._namespace_objects.get(
            (collection, ref.namespace)
        ):
            self._namespace_objects[collection, ref.namespace] = terms
            self._refresh_labs_at(ref.namespace)

    def drop_namespace_object(self, collection: Collection, ref: Ref) -> None:
        if ref.name == OBJECT_NAME:
            self._namespace_objects.pop((collection, ref.namespace), None)
            self._refresh_labs_at(ref.namespace)

    def refresh(self, name: str) -> None:
        self._derive(name)
        self._on_change(name)

    def refresh_if_aged(self, name: str) -> None:
        """Refresh a lab if an end has passed, or its boost has lapsed, since it was read."""
        read, now = self.by_name[name], self.described(name)
        terms = ("has_ended", "boost", "users", "groups")
        if any(getattr(read, each) != getattr(now, each) for each in terms):
            self.refresh(name)

    def _forget_namespace(self, namespace: str) -> None:
        self._strangers.discard(namespace)
        for name in _lab_names_in(namespace):
            if name in self.namespaces and self.namespaces[name]["metadata"]["name"] == namespace:
                del self.namespaces[name]
                self.lost_labs.pop(name, None)

    def _refresh_labs_at(self, namespace: str) -> None:
        for name in _lab_names_in(namespace):
            if name in self.by_name and self.by_name[name].namespace == namespace:
                self.refresh(name)

    def _derive(self, name: str) -> None:
        self.lost_labs.pop(name, None)
        if name not in self.objects:
            self.by_name.drop(name)
            if (left := self.namespaces.get(name)) and (spec := mirrored_spec(left)):
                item = {"metadata": {"name": name}, "spec": spec}
                self.lost_labs[name] = read_lab(
                    item, self._policy, left["metadata"]["name"], self._clock()
                )
            return
        lab = self.described(name)
        state, problem = self._condition(lab)
        id = lab_id_of(self.namespaces[name]) if name in self.namespaces else None
        budget = lab.budget.at_most(lab.boosted(self._ceilings.get(name, lab.budget)))
        self.by_name.put(replace(lab, budget=budget, state=state, problem=problem, id=id))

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
        elif all(wanted.in_force(seen) for wanted, seen in self.namespace_objects(lab)):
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


def _lab_names_in(namespace: str) -> list[str]:
    """Every name that can follow a prefix, which always ends in a hyphen."""
    words = namespace.split("-")
    return ["-".join(words[start:]) for start in range(1, len(words))]
