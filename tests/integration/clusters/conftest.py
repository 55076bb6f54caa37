"""A site whose HAMi has other names and units, and on which each test brings its own nodes."""

import pytest

from tests.integration.clusters.rig import CLUSTER, CONFIG, Pools
from tests.rig.sandbox import Sandbox
from tests.rig.waiting import eventually


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("clusters"), config=CONFIG, cluster=CLUSTER) as sandbox:
        yield sandbox


@pytest.fixture
def hub(site):
    yield site
    for lab in site.admin.get("labs").body["items"]:
        site.admin.delete(f"labs/{lab['name']}?confirm={lab['name']}")
    eventually(lambda: not site.admin.get("users?state=active").body)


@pytest.fixture
def pools(hub):
    made = Pools(hub)
    yield made
    made.remove()


@pytest.fixture
def lab(ana):
    budget = {"cpu": 200, "memory": "800Gi", "vram": "2000Gi", "disk": "2000Gi"}
    return ana.create_lab(resources=budget, anyway=True)
