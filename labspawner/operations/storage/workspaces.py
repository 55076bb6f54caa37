"""A person's own workspaces, which stay theirs after they leave the lab."""

from dataclasses import dataclass

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.core.admission.storage import is_own
from labspawner.core.base.refusals import Code, refuse
from labspawner.core.base.text import _, quoted
from labspawner.core.model.holdings import Volume
from labspawner.core.model.labs import Lab, Person


@dataclass(frozen=True)
class Workspaces:
    cache: ClusterCache

    def of(self, person: Person) -> list[tuple[Lab, Volume]]:
        snapshot = self.cache.snapshot()
        volumes = sorted(
            snapshot.ledger.volumes_of(person.name or ""),
            key=lambda each: (each.namespace, each.name),
        )
        return [
            (lab, volume)
            for volume in volumes
            if is_own(volume, person) and (lab := snapshot.labs.at(volume.namespace))
        ]

    def find(self, person: Person, lab_name: str, name: str) -> tuple[Lab, Volume]:
        for lab, volume in self.of(person):
            if (lab.name, volume.name) == (lab_name, name):
                return lab, volume
        raise refuse(Code.NOT_FOUND, _("You have no workspace named {name}.", name=quoted(name)))
