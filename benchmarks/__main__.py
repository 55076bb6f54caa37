import argparse
import os
import platform
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks import (
    at_size,
    classroom,
    deadline,
    files,
    hubs,
    kit,
    launches,
    placement,
    sharing,
    short_jobs,
)
from benchmarks.figures import print_table
from tests.rig.sandbox import Sandbox

# Each part has a sandbox of its own, with this cluster, or needs none.
PARTS = {
    "placement": (placement.measure, None),
    "sharing": (sharing.measure, None),
    "launches": (launches.measure, hubs.CLUSTER),
    "jobs": (short_jobs.measure, hubs.CLUSTER),
    "files": (files.measure, hubs.CLUSTER),
    "class": (classroom.measure, hubs.CLUSTER),
    "kit": (kit.measure, hubs.CLUSTER),
    "deadline": (deadline.SMALL.measure, deadline.SMALL.cluster),
    "large-deadline": (deadline.LARGE.measure, deadline.LARGE.cluster),
    "size": (at_size.measure, hubs.CLUSTER),
}


def main():
    parser = argparse.ArgumentParser(prog="make bench ARGS=")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    parser.add_argument("--runs", type=int, default=3, help="of each measure")
    arguments = parser.parse_args()
    os.environ["KUBECONFIG"] = os.devnull

    for part in arguments.only:
        measure, cluster = PARTS[part]
        if cluster is None:
            print_table(measure(arguments.runs))
            continue
        with TemporaryDirectory() as folder, Sandbox(folder, cluster=cluster) as sandbox:
            # The sandbox's own hub takes no part, and must take no CPU either.
            own_hub = psutil.Process(sandbox.hub_pid)
            own_hub.suspend()
            try:
                print_table(measure(sandbox, Path(folder), arguments.runs))
            finally:
                own_hub.resume()
    print(
        f"{os.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}, "
        f"JupyterHub {version('jupyterhub')}, KubeSpawner {version('jupyterhub-kubespawner')}"
    )


main()
