"""Two hub processes on one cluster, as when the next starts before the last has stopped."""

import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import psutil
import requests

from labspawner.sandbox.hub_process import SETTINGS_VARIABLE
from labspawner.sandbox.processes import claim_port
from tests.rig.kube import HUB_NAMESPACE
from tests.rig.people import Client
from tests.rig.waiting import eventually

L4 = {"gpus": 1, "gpu_model": "L4"}
CONFIG = """
from jupyterhub.proxy import Proxy
from labspawner.sandbox.hub_config import configure

class NoProxy(Proxy):
    async def add_route(self, *route): pass
    async def delete_route(self, route): pass
    async def get_all_routes(self): return {}

configure(c, load_subconfig)
c.JupyterHub.proxy_class = NoProxy
c.Proxy.should_start = False
"""


@contextmanager
def second_hub(sandbox, folder):
    """The sandbox's hub once more, with a copy of its users and tokens, on a port of its own."""
    first, port = psutil.Process(sandbox.hub_pid), claim_port()
    env = first.environ()
    env[SETTINGS_VARIABLE] = json.dumps(json.loads(env[SETTINGS_VARIABLE]) | {"hub_port": port})
    with (
        closing(sqlite3.connect(f"{first.cwd()}/jupyterhub.sqlite")) as original,
        closing(sqlite3.connect(folder / "jupyterhub.sqlite")) as copy,
    ):
        original.backup(copy)
    (folder / "jupyterhub_config.py").write_text(CONFIG)
    with (log := folder / "hub.log").open("w") as output:
        command = [sys.executable, "-m", "jupyterhub"]
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
    second = SimpleNamespace(url=f"http://127.0.0.1:{port}", process=process, log=log)

    def serves():
        assert process.poll() is None, log.read_text()
        with suppress(requests.ConnectionError):
            return Client(second, "admin", sandbox.admin.token).get("labs").status == 200

    try:
        eventually(serves, log.read_text)
        yield second
    finally:
        process.terminate()
        process.wait(60)


def test_one_of_two_hubs_acts_and_both_answer(hub, ana, ben, lab, his, tmp_path):
    def holder():
        spec = hub.kube.get("leases", HUB_NAMESPACE, "labspawner")["spec"]
        return int(spec.get("holderIdentity", "nobody_0").rpartition("_")[2])

    def started_by(log):
        return sum(f"{lab.name!r}: job_started" in line for line in log.splitlines())

    his.run("one", **L4)
    his.wait("pair", gpus=2, gpu_model="L4")
    with second_hub(hub, tmp_path) as second:
        through_second = lab.as_(Client(second, ana.name, ana.token))
        eventually(lambda: "ahead in the waitlist" in through_second.check(**L4).text)
        his.cancel("pair").expect(202)
        eventually(lambda: through_second.check(**L4).body["fits"])

        def submit(number):
            (lab, through_second)[number % 2].submit(f"job-{number}", "pass").expect(202)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(submit, range(10)))
        for number in range(10):
            through_second.until_job(f"job-{number}", "succeeded")
        assert (started_by(hub.hub_log), started_by(second.log.read_text())) == (10, 0)
        assert holder() == hub.hub_pid

        first = psutil.Process(hub.hub_pid)
        first.suspend()
        try:
            through_second.submit("taken-over", "pass").expect(202)
            hub.kube.patch(
                "leases", HUB_NAMESPACE, "labspawner", {"spec": {"holderIdentity": None}}
            )
            through_second.until_job("taken-over", "succeeded")
            # From here the first would take over by itself, had the second only exited.
            second.process.terminate()
            second.process.wait(60)
            assert holder() == 0
        finally:
            first.resume()
    lab.submit("handed-back", "pass").expect(202)
    lab.until_job("handed-back", "succeeded")
