import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.rig.kube import Kube
from tests.rig.people import Client, unique
from tests.rig.waiting import eventually

COMMAND = [sys.executable, "-m", "labspawner.cli"]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Sandbox:
    """A `labspawner sandbox` process, used only through what its documentation promises."""

    def __init__(self, folder, *, config="", cluster=None, stub=True, command=COMMAND, env=None):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.directory = self.folder / "sandbox"
        self.config = self.folder / "extra_config.py"
        self.config.write_text(config)
        self.arguments = [*command, "sandbox", "--dir", self.directory, "--port", "0"]
        self.arguments += ["--config", self.config]
        if cluster:
            (self.folder / "cluster.yaml").write_text(cluster)
            self.arguments += ["--cluster", self.folder / "cluster.yaml"]
        if stub:
            self.arguments.append("--stub-notebooks")
        self.env = {**os.environ, **(env or {})}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()

    def start(self):
        with (self.folder / "output").open("w") as output:
            self.process = subprocess.Popen(
                self.arguments, stdout=output, stderr=output, cwd=self.folder, env=self.env
            )
        self.hub_pid = None
        try:
            self.until_ready()
        except BaseException:
            self.stop()
            raise
        self.kube = Kube(self.report["kubeconfig"])

    def stop(self, number=signal.SIGTERM):
        if self.process.poll() is None:
            self.process.send_signal(number)
        return self.process.wait(60)

    def until_ready(self):
        def new_report():
            assert self.process.poll() is None, self.output
            try:
                report = json.loads((self.directory / "sandbox.json").read_text())
            except FileNotFoundError:
                return None
            return report if report["hub_pid"] != self.hub_pid else None

        self.report = eventually(new_report, lambda: self.output, deadline=600)
        self.url, self.hub_pid = self.report["url"], self.report["hub_pid"]
        self.admin = Client(self, "admin", self.report["admin_token"])

    def kill_hub(self):
        os.kill(self.hub_pid, signal.SIGKILL)

    def restart_hub(self):
        self.kill_hub()
        self.until_ready()

    @contextmanager
    def configured(self, extra):
        """Run the hub with more configuration for a while."""
        usual = self.config.read_text()
        self.config.write_text(f"{usual}\n{extra}")
        self.restart_hub()
        try:
            yield self
        finally:
            self.config.write_text(usual)
            self.restart_hub()

    @contextmanager
    def paused(self, program):
        (process,) = [each for each in self.family() if Path(each.exe()).name == program]
        process.suspend()
        try:
            yield
        finally:
            process.resume()

    def stop_every_server(self):
        for user in self.admin.get("users?state=active").expect(200).body:
            for name in user["servers"]:
                Client(self, user["name"], self.admin.token).hub_stop(name)

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def user(self, name=None, groups=()):
        name = name or unique("user")
        self.admin.post("users", {"usernames": [name]})
        for group in groups:
            self.admin.post(f"groups/{group}")
            self.admin.post(f"groups/{group}/users", {"users": [name]}).expect(200)
        return Client(self, name, self.admin.token_for(name))

    @property
    def output(self):
        return (self.folder / "output").read_text()

    @property
    def hub_log(self):
        return (self.directory / "logs" / "hub.log").read_text()
