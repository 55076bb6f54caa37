"""Three whole cards, on which people have to take turns. The history is in PostgreSQL."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.rig.postgres import postgres
from tests.rig.sandbox import Sandbox
from tests.rig.waiting import eventually

EXAMPLE = Path(__file__).parents[3] / "jupyterhub_config" / "turns.py"
CLUSTER = """
nodes:
  - {name: small, cpu: 64, memory: 256Gi, gpus: {kind: whole, count: 2, model: L4, vram: 24Gi}}
  - {name: large, cpu: 64, memory: 256Gi, gpus: {kind: whole, model: A100, vram: 80Gi}}
monitoring: {metrics_server: true}
"""
CONFIG = """
c.Labs.history_url = {history!r}
c.Labs.notify_urls = ["json://127.0.0.1:{port}/{{user}}", "json://127.0.0.1:{port}/broken/s3cret"]
c.Labs.partitions["blink"] = {{"hours": 0.001}}
c.Labs.usage_seconds = 1
c.Labs.gpu_prices = {{"A100": 3600}}
c.Labs.currency = "EUR"
c.Labs.booking_hours = 10
c.Labs.spare_grace_seconds = 3
c.Labs.configurations = {{"cache": {{"environment": {{"HF_HOME": "/cache"}}}}}}
c.KubeSpawner.pre_spawn_hook = lambda spawner: spawner.environment.update(SITE="campus")
"""


@pytest.fixture(scope="package")
def chat():
    """Stands for a chat service. Its `messages` are by the path that they were sent to."""

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.messages.append((self.path.strip("/"), body["message"]))
            self.send_response(500 if "broken" in self.path else 200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.messages = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="package")
def scarce(tmp_path_factory, chat):
    with postgres(tmp_path_factory.mktemp("postgres")) as url:
        config = EXAMPLE.read_text() + CONFIG.format(history=url, port=chat.server_port)
        with Sandbox(tmp_path_factory.mktemp("scarce"), config=config, cluster=CLUSTER) as sandbox:
            yield sandbox


@pytest.fixture
def hub(scarce):
    yield scarce
    for lab in scarce.admin.get("labs").body["items"]:
        scarce.admin.delete(f"labs/{lab['name']}?confirm={lab['name']}")
    eventually(lambda: scarce.admin.get("lab-admin/capacity").body["used"]["cpu"] == 0)


@pytest.fixture
def lab(ana):
    return ana.create_lab(size="XXL", anyway=True)


@pytest.fixture
def his(ben):
    return ben.create_lab(size="XXL", anyway=True)
