"""One installation of the chart, made in the three documented steps."""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import requests
import yaml

from tests.chart import HELM, NAMESPACE
from tests.chart.deployments import LocalPod
from tests.rig.people import Client
from tests.rig.sandbox import Hub, programs
from tests.rig.waiting import eventually

VALUES = Path(__file__).parents[2] / "helm-values"
IMAGES = ("hub", "proxy", "scheduler", "pause")
# The stand-in nodes leave these images alone, since `LocalPod` runs what they stand for.
CLUSTER = f"images: {json.dumps({f'{name}:chart': {'hangs': True} for name in IMAGES})}"
TOKEN = "token-of-the-tests-service"


def image(name):
    return {"image": {"name": name, "tag": "chart"}}


OWN_VALUES = {
    "hub": {
        **image("hub"),
        "services": {"tests": {"apiToken": TOKEN}},
        "loadRoles": {
            "tests": {
                "services": ["tests"],
                "scopes": ["admin:users", "admin:groups", "admin:servers", "tokens"],
            }
        },
        "config": {"Authenticator": {"allow_all": True}},
    },
    "proxy": {"chp": image("proxy"), "service": {"type": "ClusterIP"}},
    "scheduling": {
        "userScheduler": {**image("scheduler"), "replicas": 1},
        "podPriority": {"enabled": True},
        "userPlaceholder": {**image("pause"), "replicas": 2},
    },
    "prePuller": {"hook": {"enabled": False}, "continuous": {"enabled": False}},
    "imagePullSecret": {
        "create": True,
        "registry": "example.org",
        "username": "a",
        "password": "b",
    },
    "singleuser": {"defaultUrl": "/lab"},
}


class Release(Hub):
    def __init__(self, sandbox, folder):
        self.sandbox, self.folder, self.kube, self.directory = (
            sandbox,
            folder,
            sandbox.kube,
            sandbox.directory,
        )
        self.url, self.report = "http://127.0.0.1:8000", {"password": "any"}
        self.admin, self.pods, self._processes = Client(self, None, TOKEN), {}, []
        sandbox.kubectl("create", "namespace", NAMESPACE)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in self._processes:
            process.kill()
            process.wait()

    def install(self, overlays, manifest_flags=(), more=None):
        self.sandbox.apply_manifests("--namespace", NAMESPACE, *manifest_flags)
        for deployment in self.apply(overlays, more):
            name = deployment["metadata"]["name"]
            self.pods[name] = LocalPod(self.sandbox, deployment, self.folder / name)
            self._processes.append(self.pods[name].start())

        def serves():
            assert all(each.poll() is None for each in self._processes), [
                pod.log for pod in self.pods.values()
            ]
            with suppress(requests.ConnectionError):
                return self.admin.get("labs").status == 200

        eventually(serves, lambda: self.pods["hub"].log)

    def apply(self, overlays, more=None):
        (self.folder / "own.yaml").write_text(json.dumps(OWN_VALUES))
        (self.folder / "more.yaml").write_text(json.dumps(more or {}))
        files = [
            *(VALUES / f"{name}.yaml" for name in ("base", *overlays)),
            self.folder / "own.yaml",
            self.folder / "more.yaml",
        ]
        command = [
            programs(HELM) / "helm",
            "template",
            "hub",
            os.environ["Z2JH_CHART"],
            "--namespace",
            NAMESPACE,
            "--kube-version",
            "1.34.0",
        ]
        done = subprocess.run(
            [*command, *(f"--values={file}" for file in files)], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        self.sandbox.kubectl("apply", "--namespace", NAMESPACE, "-f", "-", input=done.stdout)
        return [
            each
            for each in yaml.safe_load_all(done.stdout)
            if each and each["kind"] == "Deployment"
        ]

    def failures(self):
        return self.sandbox.failures("--namespace", NAMESPACE)
