"""Labs by name, and found as quickly by id, namespace, tenant or member."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from labspawner.core.base.resources import Resources
from labspawner.core.model.labs import Lab, Person


class LabTable(dict[str, Lab]):
    """Labs by name, with indexes. Change it only with `put` and `drop`."""

    def __init__(self, labs: Iterable[Lab] = ()) -> None:
        self._names: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._namespaces: dict[str, frozenset[str]] = {}
        for lab in labs:
            self.put(lab)

    def put(self, lab: Lab) -> None:
        self._unlist(lab.name)
        self[lab.name] = lab
        self._namespaces.pop(lab.tenant, None)
        for key in _keys(lab):
            self._names[key].add(lab.name)

    def drop(self, name: str) -> None:
        self._unlist(name)
        self.pop(name, None)

    def at(self, namespace: str) -> Lab | None:
        for name in self._names.get(("namespace", namespace), ()):
            return self[name]
        return None

    def with_id(self, id: str | None) -> Lab | None:
        return next(iter(self._under([("id", id or "")])), None)

    def of_tenant(self, tenant: str) -> list[Lab]:
        return self._under([("tenant", tenant)])

    def with_bookings(self) -> list[Lab]:
        return self._under([("bookings", "")])

    def of_member(self, person: Person) -> list[Lab]:
        return self._under(
            [("user", person.name or ""), *(("group", each) for each in person.groups)]
        )

    def namespaces_of(self, tenant: str) -> frozenset[str]:
        if tenant not in self._namespaces:
            labs = self.of_tenant(tenant)
            self._namespaces[tenant] = frozenset(lab.namespace for lab in labs if lab.id)
        return self._namespaces[tenant]

    def with_budget(self, lab: Lab, budget: Resources) -> "LabTable":
        """A read-only copy in which one lab has another budget. It shares this table's indexes."""
        table = LabTable()
        table.update(self)
        table[lab.name] = replace(lab, budget=budget)
        table._names, table._namespaces = self._names, self._namespaces
        return table

    def _under(self, keys: Iterable[tuple[str, str]]) -> list[Lab]:
        names = {name for key in keys for name in self._names.get(key, ())}
        return [self[name] for name in sorted(names)]

    def _unlist(self, name: str) -> None:
        if lab := self.get(name):
            self._namespaces.pop(lab.tenant, None)
            for key in _keys(lab):
                self._names[key].remove(name)
                if not self._names[key]:
                    del self._names[key]


def _keys(lab: Lab) -> Iterator[tuple[str, str]]:
    yield "tenant", lab.tenant
    yield from (("user", user) for user in lab.users)
    yield from (("group", group) for group in lab.groups)
    # Without an id, the namespace is missing or is a stranger's.
    if lab.id:
        yield "namespace", lab.namespace
        yield "id", lab.id
        if lab.bookings:
            yield "bookings", ""
