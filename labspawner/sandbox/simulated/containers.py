"""Running a pod's main container as a local process. Its image is not used."""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from labspawner.cluster.client.api import Json
from labspawner.core.base.paths import HOME, is_within, moved
from labspawner.sandbox.processes import Child

_SERVICE_URL = "JUPYTERHUB_SERVICE_URL"
_SYSTEM = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64")
_PATH = f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin"
_FOLDERS = ("LAB_KIT", "LAB_SECRETS", "JUPYTER_CONFIG_PATH")
_SERVER = "jupyterhub-singleuser"


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str
    read_only: bool = False


def environment_of(container: Json, address: str = "") -> dict[str, str]:
    def value(variable: Json) -> str:
        field = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
        return address if field == "status.podIP" else str(variable.get("value", ""))

    variables: dict[str, str] = {}
    for each in container.get("env", ()):
        # As a kubelet does, with the variables before it. "$$" is a plain dollar sign.
        variables[each["name"]] = re.sub(
            r"\$\$|\$\((\w+)\)",
            lambda found: variables.get(found[1], found[0]) if found[1] else "$",
            value(each),
        )
    return variables


def service_port(container: Json) -> int | None:
    """The port on which the hub expects a notebook, or None for any other container."""
    url = environment_of(container).get(_SERVICE_URL)
    return urlsplit(url).port if url else None


def command_of(container: Json) -> list[str]:
    words = [*container.get("command", ()), *container.get("args", ())]
    command = [word.replace("$$", "$") for word in words]
    return command or ([_SERVER] if service_port(container) else [])


def absent_program(container: Json) -> str | None:
    """The container's program if this machine lacks it. A path may be on a volume, so it passes."""
    program = next(iter(command_of(container)), "/")
    return None if "/" in program or shutil.which(program, path=_PATH) else program


class Runtime:
    """Starts containers.

    With bubblewrap volumes are at their real paths, and without, only HOME and the kit are found.
    """

    def __init__(self, bubblewrap: Path | None) -> None:
        self.bubblewrap = bubblewrap

    @classmethod
    async def detect(cls, programs: Path) -> "Runtime":
        candidate = cls(programs / "bwrap")
        if os.environ.get("LABSPAWNER_NO_BUBBLEWRAP"):
            return cls(None)
        trial = await asyncio.create_subprocess_exec(
            *candidate._confinement([], "/"),
            sys.executable,
            "-Sc",
            "pass",
            stderr=asyncio.subprocess.DEVNULL,
        )
        return candidate if await trial.wait() == 0 else cls(None)

    async def start(
        self, container: Json, address: str, mounts: Sequence[Mount], scratch: Path, log: Path
    ) -> Child:
        home = next((mount for mount in mounts if mount.target == HOME), None)
        if home is None:
            home = Mount(scratch / "home", HOME)
            home.source.mkdir(parents=True, exist_ok=True)
            mounts = [home, *mounts]
        env = {
            "PATH": _PATH,
            "HOME": HOME,
            "USER": "jovyan",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            **environment_of(container, address),
        }
        if self.bubblewrap is None:
            env |= {name: _on_this_machine(env[name], mounts) for name in _FOLDERS if name in env}
            env["HOME"] = str(home.source)
            env["JUPYTER_RUNTIME_DIR"] = str(scratch / "runtime")
        if port := service_port(container):
            url = urlsplit(env[_SERVICE_URL])
            env[_SERVICE_URL] = url._replace(netloc=f"{address}:{port}").geturl()
        command = command_of(container)
        if self.bubblewrap:
            command = [*self._confinement(mounts, container.get("workingDir", HOME)), *command]
        elif command[0] == _SERVER and os.geteuid() == 0:
            command.append("--allow-root")
        return await Child.start(container["name"], command, log, home.source, env)

    def _confinement(self, mounts: Sequence[Mount], directory: str) -> list[str]:
        arguments = [str(self.bubblewrap), "--unshare-user", "--uid", "1000", "--gid", "100"]
        arguments += ["--unshare-pid", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"]
        arguments += ["--tmpfs", "/tmp"]
        # One by one, since a read-only root would leave no room for the mounts.
        for path in _SYSTEM:
            arguments += ["--ro-bind-try", path, path]
        for folder in sorted({_lacking_room(mount.target) for mount in mounts} - {Path()}):
            arguments += ["--tmpfs", str(folder)]
            for child in folder.iterdir():
                arguments += ["--ro-bind-try", str(child), str(child)]
        for mount in sorted(mounts, key=lambda mount: mount.target):
            flag = "--ro-bind" if mount.read_only else "--bind"
            arguments += [flag, str(mount.source), mount.target]
        for path in _python_folders():
            arguments += ["--ro-bind-try", path, path]
        return [*arguments, "--chdir", directory, "--"]


def _on_this_machine(folders: str, mounts: Sequence[Mount]) -> str:
    """A variable's folders, with those in mounts replaced by their sources."""

    def source_of(folder: str) -> str:
        holding = (each for each in mounts if is_within(folder, each.target))
        return next((moved(folder, each.target, str(each.source)) for each in holding), folder)

    return ":".join(map(source_of, folders.split(":")))


def _lacking_room(target: str) -> Path:
    """The read-only system folder in which a mount point would have to be made, if any."""
    path = Path(target)
    if path.exists() or not any(path.is_relative_to(each) for each in _SYSTEM):
        return Path()
    return next(parent for parent in path.parents if parent.exists())


def _python_folders() -> list[str]:
    """This environment, its base Python, and each link on the way from one to the other."""
    folders = {sys.prefix, sys.base_prefix, os.path.realpath(sys.base_prefix)}
    link = Path(sys.executable)
    while link.is_symlink():
        link = Path(os.path.normpath(link.parent / link.readlink()))
        folders.add(str(link.parent.parent))
    return sorted(folder for folder in folders if folder != "/" and not folder.startswith(_SYSTEM))
