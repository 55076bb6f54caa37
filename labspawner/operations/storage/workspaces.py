"""A person's own workspaces, which stay theirs after they leave the lab."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import KubeError
from labspawner.cluster.stores.locks import KeyedLocks
from labspawner.cluster.transfer.archives import open_archive
from labspawner.core.admission.storage import is_own, refuse_if_changing
from labspawner.core.base.refusals import Code, Failure, refuse
from labspawner.core.base.text import _, quoted
from labspawner.core.model.events import Action, Events
from labspawner.core.model.holdings import Volume
from labspawner.core.model.labs import Lab, Person
from labspawner.operations.servers import Servers


@dataclass(frozen=True)
class Workspaces:
    cache: ClusterCache
    locks: KeyedLocks
    events: Events
    servers: Servers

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

    @asynccontextmanager
    async def download(
        self, person: Person, lab: Lab, volume: Volume
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """One at a time for each person, since no budget is charged for it."""
        turn = ("", "download", volume.user or "")
        if self.locks.is_held(*turn):
            raise refuse(Code.HUB_BUSY, _("You have another download under way. Let it finish."))
        refuse_if_changing(self.cache.snapshot(), volume)
        try:
            async with (
                self.locks.held(*turn),
                self.servers.pod_basics(volume.user or "", lab.namespace) as basics,
                open_archive(self.cache, lab.name, volume, basics) as chunks,
            ):
                self.events.publish(
                    Action.WORKSPACE_DOWNLOADED,
                    person.name,
                    lab.name,
                    name=volume.label,
                    user=volume.user,
                )
                yield chunks
        except (Failure, KubeError, TimeoutError, aiohttp.ClientError) as error:
            # Only the kind of error: its text can repeat the pod's token.
            cause = error.problem.code if isinstance(error, Failure) else type(error).__name__
            self.cache.log.warning("Cannot download %s of lab %s: %s", volume.name, lab.name, cause)
            text = _("The files could not be read. Try again, or tell an administrator.")
            raise refuse(Code.CLUSTER_UNREACHABLE, text) from None
