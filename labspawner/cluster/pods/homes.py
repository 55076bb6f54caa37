"""Where a pod saves a person's work, and which of those folders need the workspace.

The same functions read the sketch that the form's check is made from, and the finished pod.
"""

import re
from collections.abc import Callable, Iterator
from posixpath import join, normpath

from labspawner.cluster.cache.site_claims import SiteClaims
from labspawner.cluster.client.api import Json
from labspawner.cluster.objects.pods import containers_of, mount_at, mounts_of
from labspawner.core.base.paths import HOME, can_hold_workspace, is_within, moved
from labspawner.core.model.request import Layout

WORKSPACE_VOLUME = "labspawner-workspace"

_PASSING = {"emptyDir", "ephemeral", "gitRepo"}
_REFERENCE = re.compile(r"\$\((\w+)\)")
_ROOT_FLAG = re.compile(
    r"--(?:notebook[-_]dir|\w+App\.(?:root_dir|notebook_dir))[= ]+[\"']?([^\s\"']+)"
)

Source = tuple[str, str | None]
"""What a mount shows: a volume's name, and a folder in it."""


def read_layout(spec: Json, claims: SiteClaims) -> Layout:
    main, home = spec["containers"][0], home_of(spec)
    folders = workspace_folders(spec, lambda claim: claims.source_of(claim) is not None)
    replaced = replaced_sources(spec, folders)
    # Another container's mount goes with the main container's mount of the same folder.
    paths = {source_of(each): _path(each) for each in main.get("volumeMounts") or ()}
    needed = [
        (claim, moved(paths.get(source_of(mount), ""), home, HOME))
        for mount in mounts_of(spec)
        if (claim := claim_of(spec, mount))
        and folder_within(mount, replaced) is None
        and claims.source_of(claim) is None
    ]
    holder = mount_holding(main, home)
    return Layout(
        homes=tuple(dict.fromkeys([home, *folders])),
        mount_paths=tuple(map(_path, main.get("volumeMounts") or ())),
        claims=tuple(dict.fromkeys(needed)),
        has_site_home=site_home(spec, claims) is not None,
        has_other_home=bool(holder and holder["name"] != WORKSPACE_VOLUME)
        and not any(is_within(home, each) for each in folders),
        unsafe_folder=next((each for each in folders if not can_hold_workspace(each)), None),
    )


def home_of(spec: Json) -> str:
    return _homes(spec)[0]


def site_home(spec: Json, claims: SiteClaims) -> Json | None:
    """The mount at /home/jovyan, if it is of a claim whose storage a lab can write to as well."""
    mount = mount_at(spec["containers"][0], HOME)
    claim = mount and not mount.get("readOnly") and claim_of(spec, mount)
    source = claims.source_of(claim) if claim and claims.keeps_homes else None
    is_writable = source and not any(each.get("readOnly") for each in source.values())
    return mount if is_writable else None


def workspace_folders(spec: Json, can_mount: Callable[[str], bool]) -> list[str]:
    """/home/jovyan, and each other folder for work that would be on no lasting volume.

    `can_mount` tells whether a claim is to be had in the lab. A home on one that is not gives way
    to the workspace. Any other folder on one stays, so that the launch is refused for that claim.
    """
    homes, folders = _homes(spec), [HOME]
    for folder in (*homes, *_working_folders(spec, homes)):
        mount = mount_holding(spec["containers"][0], folder)
        below = _path(mount) if mount else "/"
        if any(is_within(folder, each) and is_within(each, below) for each in folders):
            continue
        if (
            mount is None
            or volume_of(spec, mount).keys() & _PASSING
            or (folder in homes and (claim := claim_of(spec, mount)) and not can_mount(claim))
        ):
            folders.append(folder)
    return folders


def replaced_sources(spec: Json, folders: list[str]) -> set[Source]:
    """What the workspace takes the place of, in every container."""
    main = spec["containers"][0]
    mounts = [mount_at(main, folder) for folder in folders]
    # As with all homes on one claim at /home.
    above = mount_holding(main, home_of(spec))
    if above and home_of(spec) in folders[1:] and claim_of(spec, above):
        mounts.append(above)
    return {source_of(mount) for mount in mounts if mount}


def folder_within(mount: Json, sources: set[Source]) -> str | None:
    """Where a mount's folder lies in one of these sources: "" if it is one, None if in none."""
    name, folder = source_of(mount)
    for other_name, other in sources:
        if name == other_name and is_within(f"/{folder or ''}", f"/{other or ''}"):
            return (folder or "").removeprefix(other or "").strip("/")
    return None


def use_workspace_for(spec: Json, claim: str) -> None:
    """Mark each mount of the person's own claim as one of the workspace."""
    for mount in mounts_of(spec):
        if claim_of(spec, mount) == claim:
            mount["name"] = WORKSPACE_VOLUME


def mount_holding(container: Json, folder: str) -> Json | None:
    mounts = (
        each for each in container.get("volumeMounts") or () if is_within(folder, _path(each))
    )
    return max(mounts, key=lambda mount: len(_path(mount)), default=None)


def volume_of(spec: Json, mount: Json) -> Json:
    return next((each for each in spec.get("volumes") or () if each["name"] == mount["name"]), {})


def claim_of(spec: Json, mount: Json) -> str | None:
    name: str | None = volume_of(spec, mount).get("persistentVolumeClaim", {}).get("claimName")
    return name


def source_of(mount: Json) -> Source:
    return mount["name"], mount.get("subPath") or mount.get("subPathExpr")


def volume_names_in_use(spec: Json) -> set[str]:
    devices = (each for one in containers_of(spec) for each in one.get("volumeDevices") or ())
    return {each["name"] for each in (*mounts_of(spec), *devices)}


def _path(mount: Json) -> str:
    return str(normpath(mount["mountPath"]))


def _homes(spec: Json) -> list[str]:
    main = spec["containers"][0]
    variables = _variables(main)
    security = {**(spec.get("securityContext") or {}), **(main.get("securityContext") or {})}
    homes = [variables.get("HOME")]
    # Started as root, the Jupyter images move the home to that of NB_USER.
    if security.get("runAsUser") == 0 and (user := variables.get("NB_USER")):
        homes.append(f"/home/{user}")
    return [normpath(home) for home in homes if home] or [HOME]


def _working_folders(spec: Json, homes: list[str]) -> Iterator[str]:
    """The working folder, and the folder that Jupyter is told to show."""
    main = spec["containers"][0]
    variables, working = _variables(main), main.get("workingDir") or homes[0]
    words = " ".join(map(str, (*(main.get("command") or ()), *(main.get("args") or ()))))
    roots = _ROOT_FLAG.findall(f"{words} {variables.get('NOTEBOOK_ARGS', '')}")
    for given in filter(None, (working, variables.get("JUPYTERHUB_ROOT_DIR"), *roots)):
        plain = re.sub(r"^(~|\$HOME\b|\$\{HOME\})", "$(HOME)", given)
        folder = normpath(join(working, _expand(plain, {**variables, "HOME": homes[0]})))
        # Sites show "/" so that people can reach other mounts, and they still work in their home.
        if not is_within(homes[0], folder):
            yield folder


def _variables(container: Json) -> dict[str, str]:
    """As the kubelet will set them. One whose value is not in the pod stays "$(NAME)"."""
    variables: dict[str, str] = {}
    for each in container.get("env") or ():
        value = f"$({each['name']})" if each.get("valueFrom") else str(each.get("value") or "")
        variables[each["name"]] = _expand(value, variables)
    return variables


def _expand(text: str, variables: dict[str, str]) -> str:
    return _REFERENCE.sub(lambda found: variables.get(found[1], found[0]), text)
