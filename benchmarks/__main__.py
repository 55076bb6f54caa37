import argparse
import os
import platform
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks import at_size, launches
from benchmarks.figures import print_table
from benchmarks.hubs import CLUSTER
from tests.rig.sandbox import Sandbox

PARTS = {"launches": launches.measure, "size": at_size.measure}


def main():
    parser = argparse.ArgumentParser(prog="make bench ARGS=")
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--runs", type=int, default=3, help="of each hub, in turn")
    arguments = parser.parse_args()
    os.environ["KUBECONFIG"] = os.devnull

    figures = []
    for part in [arguments.only] if arguments.only else PARTS:
        with TemporaryDirectory() as folder, Sandbox(folder, cluster=CLUSTER) as sandbox:
            # The sandbox's own hub takes no part, and must take no CPU either.
            own_hub = psutil.Process(sandbox.hub_pid)
            own_hub.suspend()
            try:
                figures += PARTS[part](sandbox, Path(folder), arguments.runs)
            finally:
                own_hub.resume()
    print_table(figures)
    print(
        f"\n{os.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}, "
        f"JupyterHub {version('jupyterhub')}, KubeSpawner {version('jupyterhub-kubespawner')}"
    )


main()
