import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.rig.people import unique
from tests.rig.sandbox import Sandbox

# Nothing that a test imports or starts may find the developer's own cluster.
os.environ["KUBECONFIG"] = os.devnull
os.environ.pop("KUBERNETES_SERVICE_HOST", None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

IMAGES = """
images:
  slow: {pull_seconds: 3600}
  missing: {missing: true}
  hung: {hangs: true}
  crashes:1: {exits: {code: 1, message: "ModuleNotFoundError: <b>jupyterhub</b>"}}
  greedy:1: {exits: {code: 137, reason: OOMKilled}}
  no-space:1: {exits: {code: 1, message: "OSError: [Errno 28] No space left on device"}}
"""


@pytest.fixture(scope="session")
def shared_sandbox(tmp_path_factory):
    config = (Path(__file__).parent / "rig" / "operator_config.py").read_text()
    with Sandbox(tmp_path_factory.mktemp("shared"), config=config, cluster=IMAGES) as sandbox:
        yield sandbox


@pytest.fixture
def hub(shared_sandbox):
    """The default cluster with stub notebooks. Whatever a test leaves running is stopped."""
    yield shared_sandbox
    shared_sandbox.stop_every_server()


@pytest.fixture
def kube(hub):
    return hub.kube


@pytest.fixture
def ana(hub):
    return hub.user(unique("ana"))


@pytest.fixture
def ben(hub):
    return hub.user(unique("ben"))


@pytest.fixture
def lab(ana):
    """Ana's lab of size M: 4 CPUs, 16Gi of memory, 12Gi of VRAM and 50Gi of disk."""
    return ana.create_lab()


@pytest.fixture
def team_lab(kube, ana, ben):
    """The same, with ben as an editor, made as GitOps would."""
    name = unique("team")
    members = [{"user": ana.name, "role": "owner"}, {"user": ben.name, "role": "editor"}]
    kube.apply_lab(name, size="M", members=members)
    return ana.in_lab(name).until("ready")
