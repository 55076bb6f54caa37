"""Where a pod saves a person's work, and which of those folders need the workspace.

The same functions read the sketch that the form's check is made from, and the finished pod.
"""

import re
from collections.abc import Iterator
from posixpath import join, normpath

from labspawner.cluster.cache.site_claims import SiteClaims
from labspawner.cluster.client.api import Json
from labspawner.cluster.objects.pods import containers_of, mount_at, mounts_of
from labspawner.core.base.paths import HOME, can_hold_workspace, is_within, moved
from labspawner.core.model.request import Layout

WORKSPACE_VOLUME = "labspawner-workspace"

_EPHEMERAL = {"emptyDir", "ephemeral", "gitRepo"}
_REFERENCE = re.compile(r"\$\((\w+)\)")
_SHELL_REFERENCE = re.compile(r"\$\{?(\w+)\}?")
_ROOT_FLAG = re.compile(
    r"--(?:notebook[-_]dir|\w+App\.(?:root_dir|notebook_dir))[= ]+[\"']?([^\s\"']+)"
)

Source = tuple[str, str | None]
"""What a mount shows: a volume's name, and a folder in it."""


def read_layout(spec: Json, claims: SiteClaims) -> Layout:
    main = spec["containers"][0]
    home = home_of(spec)
    folders = workspace_folders(spec, claims)
    replaced = [mount for mount, _folder in replaced_mounts(spec, folders, claims)]
    # Another container's mount goes with the main container's mount of the same folder.
    paths = {source_of(each): _path(each) for each in main.get("volumeMounts") or ()}
    needed = [
        (claim, moved(paths.get(source_of(mount), ""), home, HOME))
        for mount in mounts_of(spec)
        if mount not in replaced and (claim := _foreign_claim(spec, mount, claims))
    ]
    return Layout(
        homes=tuple(dict.fromkeys([*_homes(spec), HOME])),
        mount_paths=tuple(map(_path, main.get("volumeMounts") or ())),
        claims=tuple(dict.fromkeys(needed)),
        has_site_home=site_home(spec, claims) is not None,
        has_other_home=_other_home(spec, folders) is not None,
        unsafe_folder=next((each for each in folders if not can_hold_workspace(each)), None),
    )


def home_of(spec: Json) -> str:
    return _homes(spec)[0]


def home_mount(spec: Json) -> Json | None:
    """The mount that holds the home, narrowed to the home's own folder."""
    home = home_of(spec)
    if (mount := mount_holding(spec["containers"][0], home)) is None:
        return None
    key = "subPathExpr" if mount.get("subPathExpr") else "subPath"
    folder = f"{mount.get(key) or ''}{home.removeprefix(_path(mount))}".strip("/")
    return {**mount, "mountPath": home, **({key: folder} if folder else {})}


def site_home(spec: Json, claims: SiteClaims) -> Json | None:
    """The mount for /home/jovyan, if it is of a claim whose storage a lab can write to as well."""
    mount = home_mount(spec) if home_of(spec) == HOME else mount_at(spec["containers"][0], HOME)
    claim = mount and not mount.get("readOnly") and claim_of(spec, mount)
    source = claims.source_of(claim) if claim and claims.keeps_homes else None
    is_writable = source and not any(each.get("readOnly") for each in source.values())
    return mount if is_writable else None


def has_inline_home(spec: Json) -> bool:
    """Whether the home is /home/jovyan on a lasting volume that is no claim, such as `nfs`."""
    mount = home_mount(spec) if home_of(spec) == HOME else None
    return bool(mount and not claim_of(spec, mount) and not _is_ephemeral(volume_of(spec, mount)))


def workspace_folders(spec: Json, claims: SiteClaims) -> list[str]:
    """/home/jovyan, and each other folder for work that would be on no lasting volume.

    A home on a claim that a lab cannot mount gives way to the workspace. Any other folder on one
    stays, so that the launch needs a data volume of that name.
    """
    homes = _homes(spec)
    folders = [HOME]
    for folder in (*homes, *_working_folders(spec, homes)):
        mount = mount_holding(spec["containers"][0], folder)
        below = _path(mount) if mount else "/"
        if any(is_within(folder, each) and is_within(each, below) for each in folders):
            continue
        if (
            mount is None
            or _is_ephemeral(volume_of(spec, mount))
            or (folder in homes and _foreign_claim(spec, mount, claims))
        ):
            folders.append(folder)
    return folders


def replaced_mounts(spec: Json, folders: list[str], claims: SiteClaims) -> list[tuple[Json, str]]:
    """The mounts, of every container, that the workspace stands in for, each with its folder."""
    main = spec["containers"][0]
    kept = _other_home(spec, folders)
    own = {source_of(mount) for folder in folders if (mount := mount_at(main, folder))}
    whole = set(own)
    # As with all homes on one claim at /home, where only one folder is this person's.
    home = home_mount(spec)
    above = mount_holding(main, home_of(spec))
    if home and above and home_of(spec) in folders[1:] and claim_of(spec, above):
        own.add(source_of(home))
        whole.add(source_of(above))

    def folder_for(mount: Json) -> str | None:
        if kept and _path(mount) == _path(kept):
            return None
        if source_of(mount) in whole:
            return ""
        if mount["name"] == WORKSPACE_VOLUME:
            return source_of(mount)[1] or ""
        return _folder_within(mount, own) if _foreign_claim(spec, mount, claims) else None

    return [(each, folder) for each in mounts_of(spec) if (folder := folder_for(each)) is not None]


def use_workspace_for(spec: Json, claim: str) -> None:
    """Mark each mount of the user's own claim as one of the workspace."""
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


def _other_home(spec: Json, folders: list[str]) -> Json | None:
    """The mount of a home that lasts outside /home/jovyan, and so is left where it is."""
    home = home_of(spec)
    mount = mount_holding(spec["containers"][0], home)
    if mount is None or mount["name"] == WORKSPACE_VOLUME:
        return None
    is_covered = any(is_within(home, each) and is_within(each, _path(mount)) for each in folders)
    return None if is_covered else mount


def _foreign_claim(spec: Json, mount: Json, claims: SiteClaims) -> str | None:
    """The mount's claim, if its storage cannot be had in a lab's namespace."""
    claim = claim_of(spec, mount)
    return claim if claim and claims.source_of(claim) is None else None


def _is_ephemeral(volume: Json) -> bool:
    # Kubernetes makes an emptyDir of a volume that has no source.
    return bool(volume.keys() & _EPHEMERAL) or volume.keys() == {"name"}


def _folder_within(mount: Json, sources: set[Source]) -> str | None:
    name, folder = source_of(mount)
    for other_name, other in sources:
        if name == other_name and is_within(f"/{folder or ''}", f"/{other or ''}"):
            return (folder or "").removeprefix(other or "").strip("/")
    return None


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
    variables = _variables(main)
    working = main.get("workingDir") or homes[0]
    words = " ".join(map(str, (*(main.get("command") or ()), *(main.get("args") or ()))))
    roots = _ROOT_FLAG.findall(f"{words} {variables.get('NOTEBOOK_ARGS', '')}")
    for given in filter(None, (working, variables.get("JUPYTERHUB_ROOT_DIR"), *roots)):
        plain = _SHELL_REFERENCE.sub(r"$(\1)", re.sub("^~", "$HOME", given))
        known = {"NB_USER": "jovyan", **variables, "HOME": homes[0]}
        folder = normpath(join(working, _expand(plain, known)))
        # Sites show "/" so that people can reach other mounts, and they still work in their home.
        is_only_shown = is_within(homes[0], folder) and not (
            mount_at(main, folder) or homes[0].startswith(f"{folder}/.")
        )
        if not is_only_shown:
            yield folder


def _variables(container: Json) -> dict[str, str]:
    """A container's variables as the kubelet sets them. A value from elsewhere stays "$(NAME)"."""
    variables: dict[str, str] = {}
    for each in container.get("env") or ():
        value = f"$({each['name']})" if each.get("valueFrom") else str(each.get("value") or "")
        variables[each["name"]] = _expand(value, variables)
    return variables


def _expand(text: str, variables: dict[str, str]) -> str:
    return _REFERENCE.sub(lambda found: variables.get(found[1], found[0]), text)
