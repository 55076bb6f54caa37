"""Writing labs' secrets. A Secret is listed before it is made, and until it is gone.

One that was not listed could never be found again. Each method takes the namespace's name.
"""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import SECRETS, KubeError
from labspawner.cluster.objects.secrets import (
    object_name,
    read_secrets,
    secret_manifest,
    secrets_note,
)
from labspawner.cluster.stores.namespaces import NamespaceStore
from labspawner.cluster.stores.writes import kubernetes_errors, redone_if_outdated
from labspawner.core.base.refusals import Code, Refusal, refuse
from labspawner.core.base.text import _
from labspawner.core.model.labs import Lab
from labspawner.core.model.variables import Secret

# Kubernetes allows 256 KiB for all annotations, and the copy of the lab's spec is one of them.
_LONGEST_LIST = 96 * 1024

_Change = Callable[[tuple[Secret, ...]], Iterable[Secret]]


@dataclass(frozen=True)
class SecretStore:
    cache: ClusterCache
    namespaces: NamespaceStore

    def listed_in(self, namespace: str) -> tuple[Secret, ...]:
        item = self.cache.labs.all_namespaces.get(namespace)
        return read_secrets(item) if item else ()

    async def put(self, lab: Lab, secret: Secret, value: str) -> None:
        def with_it(listed: tuple[Secret, ...]) -> list[Secret]:
            return [*(each for each in listed if each.id != secret.id), secret]

        is_new = all(each.id != secret.id for each in lab.secrets)
        if is_new:
            if len(str(secrets_note(with_it(lab.secrets)))) > _LONGEST_LIST:
                text = _("Lab {lab} has no room for another secret. Delete one.", lab=lab.name)
                raise refuse(Code.OVER_LIMIT, text)
            await self._change_list(lab.namespace, with_it)
        manifest = secret_manifest(secret, value, self.cache.site.labels(lab.name))
        try:
            with kubernetes_errors(self.cache):
                await self.cache.api.put(SECRETS, lab.namespace, manifest)
        except Refusal as refusal:
            error, new = refusal.__cause__, [secret] if is_new else []
            # What denies the write may well deny a deletion too, and there is nothing to delete.
            may_exist = isinstance(error, KubeError) and error.in_doubt
            with suppress(Refusal):
                await (self.delete if may_exist else self._unlist)(lab.namespace, new)
            raise
        await self._change_list(lab.namespace, with_it)

    async def delete(self, namespace: str, secrets: Collection[Secret]) -> None:
        with kubernetes_errors(self.cache):
            for secret in secrets:
                await self.cache.api.delete(SECRETS.path(namespace, object_name(secret)))
        await self._unlist(namespace, secrets)

    async def _unlist(self, namespace: str, secrets: Collection[Secret]) -> None:
        ids = {each.id for each in secrets}
        await self._change_list(namespace, lambda all_: (one for one in all_ if one.id not in ids))

    async def rename_user(self, namespace: str, user: str, new_name: str) -> None:
        await self._change_list(
            namespace,
            lambda all_: (replace(one, user=new_name) if one.user == user else one for one in all_),
        )

    @redone_if_outdated
    async def _change_list(self, namespace: str, change: _Change) -> None:
        if (item := self.cache.labs.all_namespaces.get(namespace)) is None:
            return
        listed = read_secrets(item)
        if (changed := tuple(change(listed))) != listed:
            await self.namespaces.annotate(item, secrets_note(changed))
