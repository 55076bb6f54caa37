"""Secrets, ConfigMaps and ServiceAccounts of the hub's namespace, copied into each lab's.

The hub cannot read a lab's Secrets, so the namespace notes which version of each it was given.
"""

import json
from collections.abc import Callable, Collection, Iterable

from labspawner.cluster.client import api as kube
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import NAMESPACES, Json, KubeApi
from labspawner.cluster.client.watch import Ref, Watch
from labspawner.cluster.objects.references import (
    CONFIG_MAP,
    ROLE_BINDING,
    SECRET,
    SERVICE_ACCOUNT,
    Reference,
)

COPIED = {
    SECRET: kube.SECRETS,
    CONFIG_MAP: kube.CONFIG_MAPS,
    SERVICE_ACCOUNT: kube.SERVICE_ACCOUNTS,
}
_WRITTEN = {**COPIED, ROLE_BINDING: kube.ROLE_BINDINGS}
_CONTENT = (
    "roleRef",
    "subjects",
    "type",
    "data",
    "binaryData",
    "imagePullSecrets",
    "automountServiceAccountToken",
)
# The first repeats a Secret's content, and with the second Helm would take the copy for its own.
_TOOLS_ANNOTATIONS = ("kubectl.kubernetes.io/", "meta.helm.sh/")


class ReplicatedSecrets:
    def __init__(
        self,
        api: KubeApi,
        site: labelling.Site,
        allowed: Collection[Reference],
        on_change: Callable[[], None],
    ) -> None:
        self.originals: dict[Reference, Json] = {}
        self._api = api
        self._site = site
        self._allowed = allowed
        self._on_change = on_change

    def watches(self, make: Callable[..., Watch]) -> list[Watch]:
        """One for each name, so that the hub holds no Secret that it was not told to copy."""

        def watch(reference: Reference) -> Watch:
            def put(item: Json) -> None:
                self.originals[reference] = item
                self._on_change()

            def drop(_ref: Ref) -> None:
                self.originals.pop(reference, None)
                self._on_change()

            path = COPIED[reference.kind].path(self._site.namespace)
            return make(path, put, drop, fields=f"metadata.name={reference.name}")

        return list(map(watch, self._allowed))

    async def bring_up_to_date(self, lab: str, namespace: Json) -> None:
        name = namespace["metadata"]["name"]
        noted: dict[str, str] = labelling.json_annotation(namespace, labelling.COPIES, {})
        wanted = {
            str(each): item["metadata"]["resourceVersion"] for each, item in self.originals.items()
        }
        if noted == wanted:
            return
        outdated = [each for each in self.originals if noted.get(str(each)) != wanted[str(each)]]
        bindings = [each for each in outdated if each.kind == ROLE_BINDING]
        await self.write(lab, name, [each for each in outdated if each not in bindings])
        for kind, _space, gone in (key.partition(" ") for key in noted.keys() - wanted.keys()):
            await self._api.delete(_WRITTEN[kind].path(name, gone))
        # Bindings are last: older manifests deny a newer one, which must hold up nothing else.
        done = {key: wanted[key] for key in wanted.keys() - set(map(str, bindings))}
        try:
            await self.write(lab, name, bindings)
            done = wanted
        finally:
            if noted != done:
                note = {labelling.COPIES: json.dumps(done, sort_keys=True)}
                changes = {"metadata": {"annotations": note}}
                await self._api.patch(NAMESPACES.path(name=name), changes)

    async def write(self, lab: str, namespace: str, references: Iterable[Reference]) -> None:
        """Of those that are copied at all."""
        for reference in references:
            if original := self.originals.get(reference):
                manifest = self._manifest(lab, reference, original)
                await self._api.put(_WRITTEN[reference.kind], namespace, manifest)

    def _manifest(self, lab: str, reference: Reference, original: Json) -> Json:
        annotations = labelling.annotations_of(original)
        metadata = {
            "name": reference.name,
            "labels": self._site.labels(lab),
            "annotations": {
                key: annotations[key]
                for key in annotations
                if not key.startswith(_TOOLS_ANNOTATIONS)
            },
        }
        content = {key: original[key] for key in _CONTENT if key in original}
        return {
            "apiVersion": _WRITTEN[reference.kind].version,
            "kind": reference.kind,
            "metadata": metadata,
            **content,
        }
