"""Runs the tests in a network of their own, where the chart's ports and names can be had."""

import os
import sys
import tempfile
from pathlib import Path
from subprocess import call

from tests.chart import HELM, NAMESPACE, SCHEDULER
from tests.rig.sandbox import programs

if not Path(os.environ.get("Z2JH_CHART", ""), "Chart.yaml").is_file():
    sys.exit("Set Z2JH_CHART to a local copy of the chart: the folder that has its Chart.yaml.")
for packages in (HELM, SCHEDULER):
    programs(packages)
with tempfile.NamedTemporaryFile("w") as hosts:
    # What every namespace can resolve. The short names are added only for the chart's own pods.
    hosts.write(f"127.0.0.1 localhost hub.{NAMESPACE}.svc\n")
    hosts.flush()
    apart = [programs() / "bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
    pytest = [sys.executable, "-m", "pytest", Path(__file__).parent, *sys.argv[1:]]
    sys.exit(call([*apart, "--ro-bind", hosts.name, "/etc/hosts", *pytest]))
