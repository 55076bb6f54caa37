"""The sandbox's folder: its lock, its secrets and where things are kept."""

import json
import os
import secrets
from pathlib import Path

from labspawner.sandbox import SandboxError
from labspawner.sandbox.programs import try_lock


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().absolute()
        self.control_plane = self.root / "control-plane"
        self.hub = self.root / "hub"
        self.logs = self.root / "logs"
        self.pods = self.root / "pods"
        self.volumes = self.root / "volumes"
        self.kubeconfig = self.root / "kubeconfig"
        self.report = self.root / "sandbox.json"
        self.examples = self.root / "examples.json"

    @property
    def kubelet_credentials(self) -> Path:
        return self.control_plane / "kubelet.pem"

    def pod_log(self, namespace: str, name: str) -> Path:
        return self.logs / f"pod.{namespace}.{name}.log"

    def open(self) -> None:
        """Create the folder, and lock it until this process ends."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            for folder in (self.control_plane, self.hub, self.logs, self.pods, self.volumes):
                folder.mkdir(mode=0o700, exist_ok=True)
            lock = os.open(self.root / "lock", os.O_CREAT | os.O_WRONLY, 0o600)
        except OSError as error:
            raise SandboxError(
                f"Cannot use {self.root}: {error.strerror}. Choose another folder with --dir."
            ) from error
        if not try_lock(lock):
            raise SandboxError(
                f"Another sandbox is running in {self.root}. "
                "Stop it, or choose another folder with --dir."
            )
        self.report.unlink(missing_ok=True)

    def secret(self, name: str, length: int = 32) -> str:
        """A random secret, made once and then kept, so that a restart logs nobody out."""
        path = self.control_plane / f"{name}.secret"
        if not path.exists():
            write_private(path, secrets.token_hex(length // 2))
        return path.read_text()


def write_private(path: Path, content: object) -> None:
    """Write a file atomically, for this user only. Anything but text is written as JSON."""
    draft = path.with_name(f"{path.name}.new")
    with os.fdopen(os.open(draft, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600), "w") as file:
        file.write(content if isinstance(content, str) else json.dumps(content, indent=2) + "\n")
    draft.replace(path)
