import asyncio
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil

from labspawner.sandbox.programs import PACKAGES, install_programs
from tests.rig.kube import Kube
from tests.rig.people import Client, unique
from tests.rig.waiting import eventually

COMMAND = [sys.executable, "-m", "labspawner.cli"]


def programs(packages=PACKAGES):
    # In a thread of its own, since Playwright may own this one's event loop.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, install_programs(packages)).result()


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Hub:
    """Anything that has a `url`, an `admin` and a `kube`."""

    def user(self, name=None, groups=()):
        name = name or unique("user")
        self.admin.post("users", {"usernames": [name]})
        for group in groups:
            self.admin.post(f"groups/{group}")
            self.admin.post(f"groups/{group}/users", {"users": [name]}).expect(200)
        return Client(self, name, self.admin.token_for(name))


class Sandbox(Hub):
    """A `labspawner sandbox` process, used only through what its documentation promises."""

    def __init__(
        self,
        folder,
        *,
        config="",
        cluster=None,
        stub=True,
        examples=False,
        command=COMMAND,
        env=None,
    ):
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
        if examples:
            self.arguments.append("--examples")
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
            assert report.get("examples") != "failed", self.output
            is_ready = report["hub_pid"] != self.hub_pid and report.get("examples") != "filling"
            return report if is_ready else None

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

    def kubectl(self, *arguments, input=None):
        command = [
            programs() / "kubectl",
            "--kubeconfig",
            self.report["kubeconfig"],
            "--cache-dir",
            self.folder / "kubectl",
        ]
        done = subprocess.run([*command, *arguments], input=input, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def apply_manifests(self, *flags):
        printed = subprocess.run(
            [*COMMAND, "manifests", *flags], capture_output=True, text=True, check=True
        )
        self.kubectl("apply", "-f", "-", input=printed.stdout)

    def doctor(self, *flags):
        command = [*COMMAND, "doctor", "--kubeconfig", self.report["kubeconfig"], "--json", *flags]
        done = subprocess.run(command, capture_output=True, text=True)
        report = json.loads(done.stdout)
        has_failure = any(each["status"] == "failed" for each in report["findings"])
        assert (report["ok"], done.returncode) == (not has_failure, int(has_failure))
        return report["findings"]

    def failures(self, *flags):
        return [each for each in self.doctor(*flags) if each["status"] == "failed"]

    def command(self, person, *words, input=None):
        env = os.environ | {"LABSPAWNER_URL": self.url, "LABSPAWNER_TOKEN": person.token}
        return subprocess.run(
            [*COMMAND, *words], capture_output=True, text=True, env=env, input=input
        )

    def stop_every_server(self):
        for user in self.admin.get("users?state=active").expect(200).body:
            for name in user["servers"]:
                Client(self, user["name"], self.admin.token).hub_stop(name)

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    @property
    def output(self):
        return (self.folder / "output").read_text()

    @property
    def hub_log(self):
        return (self.directory / "logs" / "hub.log").read_text()
