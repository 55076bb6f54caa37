"""The control plane's programs, installed once from conda-forge into the user's cache."""

import asyncio
import fcntl
import os
import shutil
import sys
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from labspawner.sandbox import DownloadError, SandboxError

PACKAGES = (
    "kubernetes-server=1.34",
    "kubernetes-client=1.34",
    "etcd=3.4",
    "bubblewrap",
    "configurable-http-proxy=5",
)


def cache_directory() -> Path:
    if chosen := os.environ.get("LABSPAWNER_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "labspawner"


async def install_programs(packages: Sequence[str] = PACKAGES) -> Path:
    """Install the programs if need be, and return their folder. Only that needs a network."""
    cache = cache_directory()
    prefix = cache / f"programs-{sha256(' '.join(packages).encode()).hexdigest()[:8]}"
    complete = prefix / "complete"
    if complete.exists():
        return prefix / "bin"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        lock = (cache / "lock").open("w")
    except OSError as error:
        raise SandboxError(
            f"Cannot write to {cache}: {error.strerror}. Set LABSPAWNER_CACHE to another folder."
        ) from error
    with lock:
        # Another sandbox may be installing. Polled, so that Ctrl-C still works.
        while not try_lock(lock.fileno()):  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        if not complete.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            await _download(packages, cache, prefix)
            complete.touch()
    return prefix / "bin"


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


async def _download(packages: Sequence[str], cache: Path, prefix: Path) -> None:
    import rattler

    channel = os.environ.get("LABSPAWNER_CONDA_CHANNEL", "conda-forge")
    names = ", ".join(package.partition("=")[0] for package in packages)
    print(f"Looking up {names} in {channel} (first run only)…", flush=True)
    try:
        records = await rattler.solve(
            [channel],
            packages,
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(record.size or 0 for record in records) // 10**6
        print(f"Installing {len(records)} packages, {megabytes} MB, into {cache}…", flush=True)
        await rattler.install(
            records, prefix, cache_dir=cache / "packages", show_progress=sys.stderr.isatty()
        )
    except Exception as error:  # rattler's errors have no base class of their own.
        raise DownloadError(
            f"Could not install the sandbox's programs from {channel}: {error}\n"
            "Check the network and your HTTPS_PROXY setting, or set LABSPAWNER_CONDA_CHANNEL "
            "to the address of a conda-forge mirror. Then run this again."
        ) from error
