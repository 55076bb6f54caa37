"""What the operator's pod settings need that a lab's namespace will not have.

Only what is written in the configuration can be seen here, not what a hook or a callable adds.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from kubespawner import KubeSpawner
from traitlets.config.loader import LazyConfigValue

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.site_claims import SiteClaims
from labspawner.cluster.client.api import Json
from labspawner.cluster.objects.pods import claims_of
from labspawner.cluster.objects.references import (
    CLAIM,
    SERVICE_ACCOUNT,
    Reference,
    entries_in,
    references_in,
)
from labspawner.cluster.pods import homes
from labspawner.core.base.paths import HOME
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.model.policy import LAUNCH_DEFAULTS, Policy
from labspawner.hub.config.settings import COPY_SETTINGS
from labspawner.hub.spawner.pod_sketch import Overlay, sketch_spec

_SHAPING = (
    "environment",
    "extra_container_config",
    "extra_containers",
    "extra_pod_config",
    "image_pull_secrets",
    "init_containers",
    "privileged",
    "service_account",
    "volume_mounts",
    "volumes",
)


@dataclass(frozen=True)
class Gap:
    message: str
    remedy: str


class PodSettings:
    def __init__(self, spawner: Mapping[str, Any]) -> None:
        self._spawner = {key: _plain(value) for key, value in spawner.items()}
        profiles = entries_in(self._spawner.get("profile_list"))
        layers = [
            self._spawner,
            *(value for key, value in profiles if key == "kubespawneroverride"),
        ]
        self._layers = [{key: layer[key] for key in _SHAPING if key in layer} for layer in layers]
        self._references = {
            each
            for each in references_in(self._layers)
            if each.kind != CLAIM and each != Reference(SERVICE_ACCOUNT, "default")
        }
        self._own_claim = self._spawner.get("pvc_name_template", "{pvc_name}")
        self._specs: list[Json] = []
        self._unread: list[Gap] = []
        listed = self._spawner.get("profile_list")
        listed = list(listed.values()) if isinstance(listed, dict) else listed
        for number, profile in enumerate(
            listed if isinstance(listed, list) and listed else [{}], 1
        ):
            self._read_profile(number, profile)
        self._specs = list({repr(spec): spec for spec in self._specs}.values())

    def _read_profile(self, number: int, profile: Any) -> None:
        try:
            for overrides in _environments(profile):
                spec = sketch_spec(_AsConfigured(self._spawner, overrides))
                homes.read_layout(spec, SiteClaims("", Policy(), Ledger()))
                self._specs.append(spec)
        # A hook may complete it, and one odd profile must not keep the hub from starting.
        except Exception as error:
            message = (
                f"The pod of profile {number} cannot be worked out from the settings alone "
                f"({type(error).__name__}: {error}), so its storage is not checked."
            )
            self._unread.append(Gap(message, "Try a launch of it in a lab."))

    @property
    def notebook_labels(self) -> dict[str, str]:
        component = self._spawner.get("component_label", "singleuser-server")
        return {
            **self._spawner.get("common_labels", {"app": "jupyterhub"}),
            **self._spawner.get("extra_labels", {}),
            "component": component,
            "app.kubernetes.io/component": component,
        }

    def mention(self, key: str) -> bool:
        return any(found == key and value for found, value in entries_in(self._layers))

    def gaps(self, cache: ClusterCache) -> Iterator[Gap]:
        yield from dict.fromkeys(self._storage_gaps(cache))
        for each in sorted(self._references):
            if "{" in each.name:
                yield Gap(
                    f"Notebooks need {each}, whose name varies, so it cannot be copied to labs.",
                    "Mark it optional, or have pre_spawn_hook create it in spawner.namespace.",
                )
            elif each not in cache.namespace_settings.copied:
                yield Gap(
                    f"Notebooks need {each}, which labs do not have.",
                    f"Add {each.name} to Labs.{COPY_SETTINGS[each.kind]}.",
                )
            elif cache.known and each not in cache.replicated.originals:
                yield Gap(
                    f"Notebooks need {each}, which does not exist.",
                    f"Create it in the namespace {cache.site.namespace}.",
                )
        if cache.namespace_settings.pod_security and (
            self.mention("privileged") or self.mention("hostpath")
        ):
            yield Gap(
                "Notebooks have a privileged container or a host path, which Pod Security forbids.",
                "Remove it. In the chart, set singleuser.cloudMetadata.blockWithIptables to false.",
            )

    def cautions(self, cache: ClusterCache) -> Iterator[Gap]:
        """Where launches work, but their size or storage is not what it is outside labs."""
        limits = [each for each in ("cpu_limit", "mem_limit") if self._spawner.get(each)]
        has_own_size = cache.policy.launch_defaults != LAUNCH_DEFAULTS
        if limits and not (has_own_size or self._spawner.get("profile_list")):
            yield Gap(
                f"In a lab, a launch that names no amount gets Labs.launch_defaults, and not the "
                f"hub-wide {' and '.join(limits)}.",
                "Set Labs.launch_defaults, or move the guarantees and limits to a profile.",
            )
        claims = cache.site_claims
        found = [*self._unread]
        has_declared_home = any(each.template.is_home for each in cache.policy.site_volumes)
        for spec in self._specs:
            home = homes.mount_holding(spec["containers"][0], homes.home_of(spec))
            claim = home and homes.claim_of(spec, home)
            is_wanted = claims.keeps_homes and not has_declared_home
            if is_wanted and homes.has_inline_home(spec):
                message = (
                    f"Homes are on a volume at {HOME} that is not a claim, so a notebook in a lab "
                    "starts with an empty workspace."
                )
                remedy = (
                    f"To keep the homes, give that volume in Labs.site_volumes, at {HOME}. To "
                    "use workspaces, set Labs.keep_site_homes to false."
                )
                found.append(Gap(message, remedy))
            if is_wanted and claim and "{" not in claim and claims.source_of(claim) is None:
                message = (
                    f"Homes are on the claim {claim}, which labs cannot mount, so a notebook in a "
                    "lab starts with an empty workspace."
                )
                remedy = (
                    f"To keep the homes, give their storage as Labs.site_claims.{claim}. To "
                    "use workspaces, set Labs.keep_site_homes to false."
                )
                found.append(Gap(message, remedy))
            for claim in claims_of(spec):
                if options := claims.lost_options(claim):
                    message = (
                        f"Labs mount the export behind the claim {claim} without its mount "
                        f"options ({options}), since a pod's NFS volume takes none."
                    )
                    remedy = (
                        "If they matter, set them in the nodes' /etc/nfsmount.conf, or give a csi "
                        f"volume that has them as Labs.site_claims.{claim}."
                    )
                    found.append(Gap(message, remedy))
        yield from dict.fromkeys(found)

    def _storage_gaps(self, cache: ClusterCache) -> Iterator[Gap]:
        policy, claims = cache.policy, cache.site_claims
        declared = [
            each.template.path
            for each in policy.site_volumes
            if not (each.tenants or each.labs) or each.tenants >= policy.tenants.keys()
        ]
        for spec in deepcopy(self._specs):
            if "{" in self._own_claim:
                homes.use_workspace_for(spec, self._own_claim)
            layout = homes.read_layout(spec, claims)
            for claim, path in layout.claims:
                if path not in declared:
                    yield Gap(
                        f"Notebooks mount the claim {claim}, which cannot cross namespaces and is "
                        "not bound to an NFS volume that labs could mount instead.",
                        f"Give its storage as Labs.site_claims.{claim}, replace each of its mounts "
                        "with Labs.site_volumes, or give labs a data volume of that name.",
                    )
            if folder := layout.unsafe_folder:
                yield Gap(
                    f"Notebooks save files in {folder}, which is on no lasting volume, and a "
                    "workspace cannot be put there.",
                    "Set their HOME, working_dir and notebook_dir to folders outside the system's.",
                )


class _AsConfigured(Overlay):
    """The settings for no person in particular: templates stay, and callables are not called."""

    def __init__(self, settings: Mapping[str, Any], overrides: Sequence[Json]) -> None:
        super().__init__(
            SimpleNamespace(**(dict.fromkeys(KubeSpawner.class_trait_names()) | dict(settings))),
            overrides,
        )

    def expand(self, template: str) -> str:
        return template.replace("{pvc_name}", self["pvc_name_template"] or "{pvc_name}")

    def call(self, function: Callable[[Any], Any]) -> Any:
        return None

    def hub_variables(self) -> dict[str, str]:
        return {"JUPYTERHUB_USER": "{username}", "JUPYTERHUB_ROOT_DIR": self["notebook_dir"]}


def _environments(profile: Json) -> Iterator[list[Json]]:
    """The overrides of a profile, alone and with each one of its options' choices."""
    own = profile.get("kubespawner_override") or {}
    yield [own]
    for key, choice in entries_in(profile.get("profile_options")):
        if key == "kubespawneroverride" and choice.keys() & {*_SHAPING, "working_dir"}:
            yield [own, choice]


def _plain(value: Any) -> Any:
    """A setting's value, also if it was only ever appended to or updated and so is still lazy."""
    if not isinstance(value, LazyConfigValue):
        return value
    return value.to_dict().get("update") or value.to_dict().get("extend", [])
