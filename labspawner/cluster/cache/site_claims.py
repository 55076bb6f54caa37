"""The storage behind claims of the hub's namespace, which a lab's pod can mount without them."""

from collections.abc import Mapping
from posixpath import join
from typing import Any

from labspawner.cluster.client.api import Json
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.model.policy import Policy

# A pod's own NFS volume takes no mount options, and with these the server would not let it in.
_ESSENTIAL_OPTIONS = ("sec=krb5", "port=", "mountport=", "xprtsec=")


class SiteClaims:
    """A claim cannot cross namespaces, but an NFS export can be mounted from any of them."""

    def __init__(self, namespace: str, policy: Policy, ledger: Ledger) -> None:
        self.keeps_homes = policy.keeps_site_homes
        self._namespace = namespace
        self._declared = policy.site_claims
        self._ledger = ledger
        self._exports: dict[str, Json] = {}
        self._options: dict[str, str] = {}

    def source_of(self, claim: str) -> Mapping[str, Any] | None:
        """What a pod's volume can have in place of this claim, if anything."""
        if declared := self._declared.get(claim):
            return declared
        export = self._exports.get(self._backing(claim))
        return {"nfs": export} if export else None

    def lost_options(self, claim: str) -> str:
        """The mount options that a claim's export has outside labs and not in them."""
        return "" if claim in self._declared else self._options.get(self._backing(claim), "")

    def put_volume(self, volume: Json) -> None:
        name, spec = volume["metadata"]["name"], volume["spec"]
        is_at_home = spec.get("claimRef", {}).get("namespace") == self._namespace
        if is_at_home and (export := read_export(spec)):
            self._exports[name], self._options[name] = (
                export,
                ",".join(spec.get("mountOptions", ())),
            )
        else:
            self.drop_volume(name)

    def drop_volume(self, name: str) -> None:
        self._exports.pop(name, None)
        self._options.pop(name, None)

    def _backing(self, claim: str) -> str:
        found = self._ledger.volume(self._namespace, claim)
        return (found and found.backing) or ""


def read_export(spec: Json) -> Json | None:
    """The NFS export behind a persistent volume, as a pod's `nfs` volume names it."""
    source = spec.get("nfs") or spec.get("csi") or {}
    given = {key.lower(): value for key, value in source.get("volumeAttributes", {}).items()}
    options = [*spec.get("mountOptions", ()), given.get("mountoptions", "")]
    options = ",".join(options).split(",")
    if "nfs" in spec:
        server, path = source["server"], source["path"]
    elif source.get("driver") == "nfs.csi.k8s.io":
        server = given.get("server")
        path = join("/", given.get("share", ""), given.get("subdir", "").lstrip("/"))
    elif source.get("driver") == "filestore.csi.storage.gke.io":
        server, path = given.get("ip"), join("/", given.get("volume", ""))
    else:
        return None
    if not server or "${" in path or any(each.startswith(_ESSENTIAL_OPTIONS) for each in options):
        return None
    is_read_only = source.get("readOnly", False) or "ro" in options
    return {"server": server, "path": path.rstrip("/") or "/", "readOnly": is_read_only}
