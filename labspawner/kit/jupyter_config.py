"""The kit's jupyter_server_config.py: the first of ours to run in a notebook, as its user."""

import os
import sys

from labspawner.kit.variables import environment_for_work

# Kernels and terminals inherit these from the server.
os.environ.update(environment_for_work())
sys.path.append(os.environ["LAB_KIT"] + "/server")
