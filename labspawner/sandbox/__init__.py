"""A local cluster and hub for demos and tests. The control plane is real; the nodes are not."""

import platform

_MACHINES = ("x86_64", "aarch64")


class SandboxError(Exception):
    """A fault that the person running the sandbox can fix. The message says how."""


class DownloadError(SandboxError):
    """The programs could not be fetched."""


def check_platform() -> None:
    if platform.system() != "Linux" or platform.machine() not in _MACHINES:
        raise SandboxError(
            f"The sandbox needs Linux on {' or '.join(_MACHINES)}, and this is "
            f"{platform.system()} on {platform.machine()}. "
            "Run it in WSL2 on Windows, or in a Linux virtual machine."
        )
