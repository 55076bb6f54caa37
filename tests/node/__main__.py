"""Runs the tests in namespaces of their own, so that the machine keeps its network and settings."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.node import JUPYTER, KUBELET, NO_PYTHON
from tests.rig.sandbox import programs

INSIDE = "LABSPAWNER_TEST_NODE"
CGROUPS = Path("/sys/fs/cgroup")
# A kubelet sets these for the whole machine unless it reads them as set.
SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}


def run(line):
    subprocess.run(line.split(), check=True)


def outside():
    lacking = [name for name in ("containerd", "ctr", "runc", "ip") if not shutil.which(name)]
    if os.geteuid() or lacking or not Path("/usr/lib/cni/bridge").exists():
        sys.exit(
            "This needs root, and Debian's containerd, runc, containernetworking-plugins and "
            "iproute2."
        )
    if not (CGROUPS / "memory").is_dir():
        sys.exit("This needs cgroup v1.")
    for packages in (KUBELET, JUPYTER, NO_PYTHON):
        programs(packages)
    programs()
    earlier = set(CGROUPS.glob("**/kubepods")) | set(CGROUPS.glob("**/k8s.io"))
    apart = [
        "unshare",
        "--net",
        "--mount",
        "--cgroup",
        "--pid",
        "--uts",
        "--fork",
        "--kill-child",
        "--mount-proc",
    ]
    try:
        return subprocess.call(
            [*apart, sys.executable, "-m", "tests.node", *sys.argv[1:]],
            env=os.environ | {INSIDE: "1"},
        )
    finally:
        for root in (set(CGROUPS.glob("**/kubepods")) | set(CGROUPS.glob("**/k8s.io"))) - earlier:
            for folder, _folders, _files in os.walk(root, topdown=False):
                with suppress(OSError):
                    Path(folder).rmdir()


def inside():
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    controllers = [line.split(":")[1] for line in lines if line.split(":")[1]]
    run("mount --make-rshared /")
    run("ip link set lo up")
    for folder in ("/run", "/var/log", "/var/lib", CGROUPS):
        run(f"mount -t tmpfs tmpfs {folder}")
    for names in controllers:
        folder = CGROUPS / names.removeprefix("name=")
        folder.mkdir()
        run(f"mount -t cgroup -o {'none,' * names.startswith('name=')}{names} cgroup {folder}")
    for index, (name, value) in enumerate(SYSCTLS.items()):
        Path(f"/run/sysctl-{index}").write_text(f"{value}\n")
        run(f"mount --bind /run/sysctl-{index} /proc/sys/{name}")
    tests = subprocess.Popen([sys.executable, "-m", "pytest", Path(__file__).parent, *sys.argv[1:]])
    # As the first process, this inherits the containers' shims.
    while (ended := os.wait())[0] != tests.pid:
        pass
    return os.waitstatus_to_exitcode(ended[1])


sys.exit(inside() if os.environ.get(INSIDE) and os.getpid() == 1 else outside())
