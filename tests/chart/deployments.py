"""A Deployment's containers as local processes, with its pod's files, variables and account."""

import shutil
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

from labspawner.sandbox.simulated.mounts import write_files
from tests.chart import NAMESPACE, SCHEDULER
from tests.rig.sandbox import programs


class LocalPod:
    def __init__(self, sandbox, deployment, folder):
        self._sandbox, self._folder = sandbox, folder
        self.spec = deployment["spec"]["template"]["spec"]
        self._volumes = {volume["name"]: volume for volume in self.spec.get("volumes", ())}
        folder.mkdir(exist_ok=True)
        for name, volume in self._volumes.items():
            (folder / name).mkdir(exist_ok=True)
            if "secret" in volume:
                write_files(
                    folder / name, volume, self._get("secrets", volume["secret"]["secretName"])
                )
            elif "configMap" in volume:
                write_files(
                    folder / name, volume, self._get("configmaps", volume["configMap"]["name"])
                )
        account = folder / "account"
        account.mkdir(exist_ok=True)
        name = self.spec.get("serviceAccountName", "default")
        (account / "token").write_text(
            sandbox.kubectl("create", "token", name, "-n", NAMESPACE).strip()
        )
        (account / "namespace").write_text(NAMESPACE)
        shutil.copy(sandbox.kube.certificate, account / "ca.crt")
        (folder / "hosts").write_text(f"{Path('/etc/hosts').read_text()}127.0.0.1 hub proxy-api\n")

    def start(self):
        for container in self.spec.get("initContainers", ()):
            assert self.popen(container).wait() == 0, self.log
        return self.popen(self.spec["containers"][0])

    def popen(self, container, command=None):
        command = command or [*container.get("command", ()), *container.get("args", ())]
        variables = self._variables(container)
        for name, value in variables.items():
            command = [_movable(word).replace(f"$({name})", value) for word in command]
        with (self._folder / "log").open("a") as log:
            return subprocess.Popen(
                [*self._confinement(container), Path(command[0]).name, *command[1:]],
                env=variables,
                stdout=log,
                stderr=log,
            )

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def _confinement(self, container):
        arguments = [
            programs() / "bwrap",
            "--dev-bind",
            "/",
            "/",
            "--die-with-parent",
            "--unshare-pid",
            "--proc",
            "/proc",
        ]
        binds = {
            "/run/secrets/kubernetes.io/serviceaccount": self._folder / "account",
            "/etc/hosts": self._folder / "hosts",
        }
        for mount in container.get("volumeMounts", ()):
            binds[_movable(mount["mountPath"])] = (
                self._folder / mount["name"] / mount.get("subPath", "")
            )
        for folder in ("/run", "/srv", "/usr/local/etc"):
            arguments += ["--tmpfs", folder]
        for target in sorted(binds):
            arguments += ["--bind", binds[target], target]
        return [*arguments, "--dir", "/srv/jupyterhub", "--chdir", "/srv/jupyterhub"]

    def _variables(self, container):
        host, port = self._sandbox.kube.server.removeprefix("https://").split(":")
        folders = (Path(sys.executable).parent, programs(SCHEDULER), programs(), "/usr/bin", "/bin")
        variables = {
            "PATH": ":".join(map(str, folders)),
            "KUBERNETES_SERVICE_HOST": host,
            "KUBERNETES_SERVICE_PORT": port,
        }
        for service in self._sandbox.kube.list("services", NAMESPACE):
            stem = service["metadata"]["name"].upper().replace("-", "_")
            variables[f"{stem}_SERVICE_HOST"] = "127.0.0.1"
            variables[f"{stem}_SERVICE_PORT"] = str(service["spec"]["ports"][0]["port"])
        for each in container.get("env", ()):
            if reference := each.get("valueFrom", {}).get("secretKeyRef"):
                value = b64decode(
                    self._get("secrets", reference["name"])["data"][reference["key"]]
                ).decode()
            else:
                value = each.get("value", NAMESPACE)
            variables[each["name"]] = value
        return variables

    def _get(self, plural, name):
        return self._sandbox.kube.get(plural, NAMESPACE, name)


def _movable(text):
    """No mount point may be made in this machine's own /etc."""
    return text.replace("/etc/user-scheduler", "/srv/user-scheduler")
