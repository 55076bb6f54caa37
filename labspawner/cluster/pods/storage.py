"""Mounting a launch's storage in the operator's pod: the site's, the workspace, data volumes."""

from collections.abc import Mapping, Sequence
from typing import Any

from labspawner.cluster.cache.site_claims import SiteClaims
from labspawner.cluster.client.api import Json
from labspawner.cluster.objects.pods import claims_of, mount_at, mounts_of
from labspawner.cluster.pods import homes
from labspawner.cluster.pods.builder import default_to_home
from labspawner.cluster.pods.homes import WORKSPACE_VOLUME
from labspawner.core.base.paths import HOME, is_within, moved
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.model.request import Mount, Plan
from labspawner.core.model.site_storage import SiteMount

# The "users" group of the Jupyter images.
DEFAULT_FS_GROUP = 100

_FOLDER_KEYS = ("subPath", "subPathExpr")


def mount_storage(
    spec: Json, plan: Plan, claims: SiteClaims, ledger: Ledger, *, fs_group: bool = True
) -> None:
    main = spec["containers"][0]
    home = homes.home_of(spec)
    main.setdefault("volumeMounts", [])
    spec.setdefault("volumes", [])
    used_before = homes.volume_names_in_use(spec)
    # Of two at one path, the later counts.
    site_mounts = {each.path: each for each in plan.site_mounts}
    source, folder = _home_volume(spec, plan, site_mounts.pop(HOME, None), claims)
    for mount in site_mounts.values():
        _mount_site_volume(spec, mount, home)
    _mount_workspace(spec, plan.mounts, claims, folder)

    # Kubernetes waits for every claim that a pod lists, even if no container mounts it.
    used = homes.volume_names_in_use(spec)
    spec["volumes"] = [
        _without_its_claim(each, claims)
        for each in spec["volumes"]
        if each["name"] in used
        or not (each["name"] in used_before or "persistentVolumeClaim" in each)
    ]
    for claim in filter(None, (each.get("persistentVolumeClaim") for each in spec["volumes"])):
        # The operator names a data volume, and a claim of that name may be in the trash.
        if volume := ledger.volume(plan.lab.namespace, claim["claimName"]):
            claim["claimName"] = volume.claim
    spec["volumes"].append({"name": WORKSPACE_VOLUME, **source})
    _mount_data_volumes(spec, plan.mounts, home)
    if fs_group:
        _make_claims_writable(spec)
    default_to_home(main, home)


def _home_volume(
    spec: Json, plan: Plan, declared: SiteMount | None, claims: SiteClaims
) -> tuple[Mapping[str, Any], Json]:
    """The source of the volume at /home/jovyan, and the keys of a mount that choose its folder."""
    if plan.workspace:
        return {"persistentVolumeClaim": {"claimName": plan.workspace.claim}}, {}
    if declared:
        return _site_source(declared), _folder(declared.sub_path)
    if mount := homes.site_home(spec, claims):
        source = claims.source_of(homes.claim_of(spec, mount) or "") or {}
        return source, {key: mount[key] for key in _FOLDER_KEYS if key in mount}
    return {"emptyDir": {}}, {}


def _mount_workspace(spec: Json, data: Sequence[Mount], claims: SiteClaims, home: Json) -> None:
    """Mount the workspace in every container, so that one that prepares the home prepares it."""
    main = spec["containers"][0]
    folders = [
        folder
        for folder in homes.workspace_folders(spec, claims)
        if not any(is_within(folder, each.path) for each in data)
    ]
    for mount, inner in homes.replaced_mounts(spec, folders, claims):
        key = "subPathExpr" if "subPathExpr" in (*mount, *home) else "subPath"
        path = "/".join(filter(None, (*home.values(), inner)))
        _point(mount, WORKSPACE_VOLUME, {key: path} if path else {})
    main["volumeMounts"] += [
        {"name": WORKSPACE_VOLUME, "mountPath": path, **home}
        for path in folders
        if mount_at(main, path) is None
    ]


def _mount_site_volume(spec: Json, site: SiteMount, home: str) -> None:
    """Mount a site volume in place of what is at its path, and of that folder's other mounts."""
    main = spec["containers"][0]
    name = f"labspawner-site-{site.name}"
    for path in _in_each_home(site.path, home):
        if old := mount_at(main, path):
            main["volumeMounts"].remove(old)
            for mount in mounts_of(spec) if homes.claim_of(spec, old) else ():
                if homes.source_of(mount) == homes.source_of(old):
                    _point(mount, name, _folder(site.sub_path))
        main["volumeMounts"].append(
            {"name": name, "mountPath": path, "readOnly": site.read_only, **_folder(site.sub_path)}
        )
    spec["volumes"].append({"name": name, **_site_source(site)})


def _mount_data_volumes(spec: Json, mounts: Sequence[Mount], home: str) -> None:
    main = spec["containers"][0]
    for index, mount in enumerate(mounts):
        name = f"labspawner-volume-{index}"
        claim = {"claimName": mount.volume.claim, "readOnly": mount.read_only}
        spec["volumes"].append({"name": name, "persistentVolumeClaim": claim})
        main["volumeMounts"] += [
            {"name": name, "mountPath": path, "readOnly": mount.read_only}
            for path in _in_each_home(mount.path, home)
        ]


def _make_claims_writable(spec: Json) -> None:
    """Give claims, which start as root's, an fsGroup.

    Not beside a writable CSI volume, whose driver may hand the site's files to the group too.
    """
    security = spec.setdefault("securityContext", {})
    if claims_of(spec) and all(
        each.get("csi", {"readOnly": True}).get("readOnly") for each in spec["volumes"]
    ):
        security.setdefault("fsGroup", DEFAULT_FS_GROUP)
    # This spares a large volume a chown at every start.
    security.setdefault("fsGroupChangePolicy", "OnRootMismatch")


def _without_its_claim(volume: Json, claims: SiteClaims) -> Json:
    claim = volume.get("persistentVolumeClaim")
    if not (claim and (source := claims.source_of(claim["claimName"]))):
        return volume
    lock = {"readOnly": True} if claim.get("readOnly") else {}
    return {"name": volume["name"], **{kind: {**given, **lock} for kind, given in source.items()}}


def _in_each_home(path: str, home: str) -> list[str]:
    """The paths for a mount. One below /home/jovyan also goes below a home that is elsewhere."""
    return list(
        dict.fromkeys([path, path if home.startswith(HOME + "/") else moved(path, HOME, home)])
    )


def _site_source(mount: SiteMount) -> Json:
    return {kind: {**given, "readOnly": mount.read_only} for kind, given in mount.source.items()}


def _folder(sub_path: str) -> Json:
    return {"subPath": sub_path} if sub_path else {}


def _point(mount: Json, volume: str, folder: Json) -> None:
    for key in _FOLDER_KEYS:
        mount.pop(key, None)
    mount |= {"name": volume, **folder}
