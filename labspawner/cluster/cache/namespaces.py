"""Which namespace is which lab's, which are in the trash, and which are strangers'."""

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.cluster.objects.trash import read_deletion


class NamespaceCache:
    def __init__(self, site: labelling.Site) -> None:
        self.by_lab: dict[str, Json] = {}
        """The namespaces that this hub made, but for the trash. They can outlive their lab."""
        self.trashed: dict[str, Json] = {}
        """Those of deleted labs, by their own names."""
        self._site = site
        self._lab_in: dict[str, str] = {}
        self._strangers: set[str] = set()

    def get(self, namespace: str) -> Json | None:
        return self.trashed.get(namespace) or self.by_lab.get(self._lab_in.get(namespace, ""))

    def lab_in(self, namespace: str) -> str | None:
        return self._lab_in.get(namespace)

    def is_strangers(self, namespace: str) -> bool:
        return namespace in self._strangers

    def is_anothers(self, namespace: str, lab: str) -> bool:
        """Whether a deleted lab has it, or one that was restored under another name."""
        return namespace in self.trashed or self._lab_in.get(namespace, lab) != lab

    def put(self, item: Json) -> None:
        name, lab = item["metadata"]["name"], self._site.lab_of(item)
        self.drop(name)
        # A copy of a lab's namespace has its labels too, under another name.
        is_ours = lab is not None and (lab in lab_names_in(name) or chosen_for(item) == name)
        if is_ours and read_deletion(item):
            self.trashed[name] = item
        elif lab and is_ours:
            self.by_lab[lab], self._lab_in[name] = item, lab
        elif name.startswith(self._site.prefix):
            self._strangers.add(name)

    def drop(self, name: str) -> None:
        self._strangers.discard(name)
        self.trashed.pop(name, None)
        lab = self._lab_in.pop(name, "")
        if lab in self.by_lab and self.by_lab[lab]["metadata"]["name"] == name:
            del self.by_lab[lab]


def chosen_for(item: Json) -> str | None:
    """The namespace that a `Lab` object, or that namespace itself, names in place of the usual."""
    return labelling.annotations_of(item).get(labelling.NAMESPACE)


def lab_names_in(namespace: str) -> list[str]:
    """Every name that can follow a prefix, which always ends in a hyphen."""
    words = namespace.split("-")
    return ["-".join(words[start:]) for start in range(1, len(words))]
