"""Turning the operator's pod into a lab's pod. The main container is the first."""

from collections.abc import Sequence
from posixpath import normpath

from labspawner.cluster import markings
from labspawner.cluster.api import Json
from labspawner.cluster.guards import container_amounts
from labspawner.cluster.pods import claims_of, containers_of, limits_of
from labspawner.cluster.quantities import whole
from labspawner.core.paths import HOME, refuse_if_taken
from labspawner.core.policy import Configuration
from labspawner.core.request import Mount, Plan
from labspawner.core.resources import MIB, Resource, Resources
from labspawner.core.site_storage import SiteMount

_SHARED_MEMORY = "/dev/shm"
_WORKSPACE_VOLUME = "labspawner-workspace"
_SHARED_MEMORY_VOLUME = "labspawner-shm"
# The "users" group of the Jupyter images.
DEFAULT_FS_GROUP = 100


def stamp(pod: Json, plan: Plan, site: markings.Site) -> None:
    """Users' text goes in here, after KubeSpawner has expanded its templates."""
    workload, metadata = plan.workload, pod["metadata"]
    metadata["namespace"] = plan.lab.namespace
    metadata["labels"] = {
        **markings.labels_of(pod),
        **site.labels(plan.lab.name),
        markings.KIND: workload.kind.value,
        markings.LAUNCH: workload.id,
    }
    metadata["annotations"] = {
        **markings.annotations_of(pod),
        markings.USER: workload.user,
        markings.NOTEBOOK: workload.name,
    }


def mount_workspace(spec: Json, claim: str | None, home_claim: str) -> None:
    """Put the workspace wherever the operator's pod has the user's home, in every container.

    Claims cannot cross namespaces, and an init container that prepares the home should prepare
    this one.
    """
    volumes, main = spec.setdefault("volumes", []), spec["containers"][0]
    homes = {
        volume["name"]
        for volume in volumes
        if volume.get("persistentVolumeClaim", {}).get("claimName") == home_claim
    }
    at_home = _mount_at(main, HOME)
    home_source = _source(at_home) if at_home else None
    if at_home is None:
        main.setdefault("volumeMounts", []).append({"name": _WORKSPACE_VOLUME, "mountPath": HOME})
    mounts = [mount for each in containers_of(spec) for mount in each.get("volumeMounts", ())]
    replaced = homes | ({at_home["name"]} if at_home else set())
    for mount in mounts:
        if _source(mount) == home_source:
            mount.pop("subPath", None)
            mount.pop("subPathExpr", None)
            mount["name"] = _WORKSPACE_VOLUME
        elif mount["name"] in homes:
            mount["name"] = _WORKSPACE_VOLUME
    unused = replaced - {mount["name"] for mount in mounts}
    spec["volumes"] = [volume for volume in volumes if volume["name"] not in unused]
    source = {"persistentVolumeClaim": {"claimName": claim}} if claim else {"emptyDir": {}}
    spec["volumes"].append({"name": _WORKSPACE_VOLUME, **source})


def mount_site_storage(spec: Json, mounts: Sequence[SiteMount]) -> None:
    """After the workspace, whose place a home takes. Of two at one path, the later counts."""
    main = spec["containers"][0]
    for mount in {each.path: each for each in mounts}.values():
        place = {
            "readOnly": mount.read_only,
            **({"subPath": mount.sub_path} if mount.sub_path else {}),
        }
        source = {
            kind: {**given, "readOnly": mount.read_only} for kind, given in mount.source.items()
        }
        name = _WORKSPACE_VOLUME if mount.is_home else f"labspawner-site-{mount.name}"
        spec["volumes"] = [each for each in spec["volumes"] if each["name"] != name] + [
            {"name": name, **source}
        ]
        if not mount.is_home:
            main["volumeMounts"] = [
                each for each in main["volumeMounts"] if each is not _mount_at(main, mount.path)
            ]
            main["volumeMounts"].append({"name": name, "mountPath": mount.path, **place})
    for home in [each for each in mounts if each.is_home and each.sub_path][-1:]:
        for each in (
            each for container in containers_of(spec) for each in container.get("volumeMounts", ())
        ):
            if each["name"] == _WORKSPACE_VOLUME:
                each["subPath"] = normpath(f"{home.sub_path}/{each.get('subPath', '')}")


def make_claims_writable(spec: Json) -> None:
    """A new volume belongs to root. But a CSI driver may hand the site's files to the group too."""
    security = spec.setdefault("securityContext", {})
    if claims_of(spec) and all(
        each.get("csi", {"readOnly": True}).get("readOnly") for each in spec["volumes"]
    ):
        security.setdefault("fsGroup", DEFAULT_FS_GROUP)
    # This spares a large volume a chown at every start.
    security.setdefault("fsGroupChangePolicy", "OnRootMismatch")


def settle_in_home(container: Json) -> None:
    """An image that has its home elsewhere would keep people's files on no volume at all."""
    container.setdefault("workingDir", HOME)
    variables = container.setdefault("env", [])
    # With its runtime files off the workspace, Jupyter can start when that is full.
    for name, value in (("HOME", HOME), ("JUPYTER_RUNTIME_DIR", f"{_SHARED_MEMORY}/jupyter")):
        if all(each["name"] != name for each in variables):
            variables.append({"name": name, "value": value})
    # The end of its log then says why it crashed.
    container.setdefault("terminationMessagePolicy", "FallbackToLogsOnError")


def configure(pod: Json, configuration: Configuration) -> None:
    spec, main = pod["spec"], pod["spec"]["containers"][0]
    pod["metadata"]["labels"] = {**configuration.labels, **markings.labels_of(pod)}
    others = [each for each in main.get("env", ()) if each["name"] not in configuration.environment]
    main["env"] = others + [
        {"name": name, "value": value} for name, value in configuration.environment.items()
    ]
    spec.setdefault("volumes", []).extend(map(dict, configuration.volumes))
    main.setdefault("volumeMounts", []).extend(map(dict, configuration.mounts))
    if configuration.service_account:
        spec |= {
            "serviceAccountName": configuration.service_account,
            "automountServiceAccountToken": True,
        }


def mount_volumes(spec: Json, mounts: Sequence[Mount]) -> None:
    main_mounts = spec["containers"][0].setdefault("volumeMounts", [])
    taken = [mount["mountPath"] for mount in main_mounts]
    for index, mount in enumerate(mounts):
        refuse_if_taken(mount.path, taken, f"volumes.{index}.mount_path")
        name = f"labspawner-volume-{index}"
        claim = {"claimName": mount.volume.name, "readOnly": mount.read_only}
        spec.setdefault("volumes", []).append({"name": name, "persistentVolumeClaim": claim})
        main_mounts.append({"name": name, "mountPath": mount.path, "readOnly": mount.read_only})


def mount_shared_memory(spec: Json) -> None:
    """The runtime's own 64 MiB is too little for PyTorch's data loaders."""
    main = spec["containers"][0]
    if _mount_at(main, _SHARED_MEMORY):
        return
    memory = {"medium": "Memory", "sizeLimit": limits_of(main)["memory"]}
    spec.setdefault("volumes", []).append({"name": _SHARED_MEMORY_VOLUME, "emptyDir": memory})
    mount = {"name": _SHARED_MEMORY_VOLUME, "mountPath": _SHARED_MEMORY}
    main.setdefault("volumeMounts", []).append(mount)


def settle_resources(spec: Json, sidecar: Resources) -> None:
    """Give every container a request that equals its limit, so our sum is the quota's."""
    for container in containers_of(spec):
        amounts = {**container_amounts(sidecar), **limits_of(container)}
        limits = {name: str(amount) for name, amount in amounts.items()}
        if (memory := whole(limits["memory"])) % MIB == 0:
            # KubeSpawner writes bytes, which nobody can read in `kubectl describe`.
            limits["memory"] = Resource.MEMORY.compact(memory)
        resources = container["resources"] = container.get("resources") or {}
        requests = resources.get("requests") or {}
        resources["limits"] = limits
        resources["requests"] = {
            **limits,
            **requests,
            "cpu": limits["cpu"],
            "memory": limits["memory"],
        }


def _mount_at(container: Json, path: str) -> Json | None:
    mounts = container.get("volumeMounts") or ()
    return next((mount for mount in mounts if normpath(mount["mountPath"]) == path), None)


def _source(mount: Json) -> tuple[str, str | None]:
    return mount["name"], mount.get("subPath") or mount.get("subPathExpr")
