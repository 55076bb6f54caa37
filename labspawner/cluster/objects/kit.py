"""The kit as a ConfigMap, and the parts of a pod that bring it, variables and secrets in.

The ConfigMap is named for its content and never changes, so an upgrade leaves running work alone.
"""

import json
from collections.abc import Mapping, Sequence
from hashlib import sha256
from importlib.resources import files

from labspawner.cluster.client.api import Json
from labspawner.cluster.objects import secrets as secret_objects
from labspawner.cluster.objects.pods import literal, set_variables
from labspawner.cluster.objects.sources import as_one_file, source_of
from labspawner.core.base.paths import overlap
from labspawner.core.model.variables import Secret

_FOLDER = "/run/labspawner/kit"
_SECRETS_FOLDER = "/run/labspawner/secrets"
# A login shell resets PATH, and not every image runs Jupyter, which would extend it.
_ON_EVERY_PATH = "/usr/local/bin/lab"
_FOR_LOGIN_SHELLS = "/etc/profile.d/zz-labspawner.sh"
_VOLUME = "labspawner-kit"
_SECRETS_VOLUME = "labspawner-secrets"
_SERVER_MODULE = "labspawner_server"
_EXTENSION = "jupyter/labextensions/labspawner"
_READABLE, _EXECUTABLE = 0o444, 0o555

COMMAND = "#!/usr/bin/env python3\n" + as_one_file("client.command")
_SLURM = "#!/usr/bin/env python3\n" + as_one_file("client.slurm.commands")
_SLURMS_NAMES = ("sacct", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun")


def _digest(content: object) -> str:
    return sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def _extension() -> dict[str, str]:
    folder = files("labspawner.kit").joinpath("extension")
    scripts = {each.name: each.read_text("utf-8") for each in folder.iterdir()}
    # Browsers keep an extension's files for good.
    static = f"static/{_digest(scripts)}"
    build = {"load": f"{static}/entry.js", "extension": "./extension"}
    package = {
        "name": "labspawner",
        "version": "1.0.0",
        "description": "The lab's budget, notices and jobs. The hub provides it.",
        "jupyterlab": {"extension": True, "_build": build},
    }
    return {
        f"{_EXTENSION}/package.json": json.dumps(package),
        **{f"{_EXTENSION}/{static}/{name}": scripts[name] for name in sorted(scripts)},
    }


FILES = {
    "bin/lab": COMMAND,
    **{f"bin/{name}": _SLURM for name in _SLURMS_NAMES},
    "profile.sh": files("labspawner.kit").joinpath("profile.sh").read_text("utf-8"),
    "python/labclient.py": COMMAND,
    "config/jupyter_server_config.py": as_one_file("kit.jupyter_config"),
    "config/jupyter_server_config.d/labspawner.json": json.dumps(
        {"ServerApp": {"jpserver_extensions": {_SERVER_MODULE: True}}}
    ),
    f"server/{_SERVER_MODULE}.py": source_of("kit.server_extension"),
    **_extension(),
}
NAME = f"{_VOLUME}-{_digest(FILES)}"
# One key for each content. They are short, since every pod's spec lists them.
_KEYS = {text: str(number) for number, text in enumerate(dict.fromkeys(FILES.values()))}


def kit_manifest(labels: Mapping[str, str]) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": NAME, "labels": dict(labels)},
        "immutable": True,
        "data": {key: text for text, key in _KEYS.items()},
    }


def kit_of(spec: Json) -> str | None:
    """The name of the kit that a pod mounts."""
    volumes = (each for each in spec.get("volumes") or () if each["name"] == _VOLUME)
    return next((each.get("configMap", {}).get("name") for each in volumes), None)


def mount_kit(spec: Json, lab: str, token: str) -> None:
    main = spec["containers"][0]
    items = [{"key": _KEYS[text], "path": path} for path, text in FILES.items()]
    source = {"name": NAME, "items": items, "defaultMode": _EXECUTABLE}
    spec.setdefault("volumes", []).append({"name": _VOLUME, "configMap": source})
    mounts = main.setdefault("volumeMounts", [])
    # Inside a read-only mount of the operator's, the container could not be started.
    for target, path in ((_ON_EVERY_PATH, "bin/lab"), (_FOR_LOGIN_SHELLS, "profile.sh")):
        if not any(overlap(each["mountPath"].rstrip("/"), target) for each in mounts):
            mounts.append(_mount(_VOLUME, target) | {"subPath": path})
    mounts.append(_mount(_VOLUME, _FOLDER))
    given = {each["name"]: each.get("value") for each in main.get("env") or ()}
    configs = filter(None, [given.get("JUPYTER_CONFIG_PATH"), f"{_FOLDER}/config"])
    variables = {
        "LAB_KIT": _FOLDER,
        "LAB_NAME": lab,
        "LAB_URL": (given.get("JUPYTERHUB_API_URL") or "").removesuffix("/hub/api"),
        "LAB_TOKEN": token,
        "JUPYTER_CONFIG_PATH": ":".join(configs),
    }
    set_variables(main, variables)


def give_variables(spec: Json, variables: Mapping[str, str], secrets: Sequence[Secret]) -> None:
    """Put them where `kit.variables` finds them."""
    main = spec["containers"][0]
    if variables:
        set_variables(main, {"LAB_ENV": literal(json.dumps(variables))})
    if secrets:
        sources = [
            {
                "secret": {
                    "name": secret_objects.object_name(each),
                    "items": [{"key": secret_objects.KEY, "path": each.name}],
                }
            }
            for each in secrets
        ]
        # The image's entry point may change to a user whom the pod does not name.
        projected = {"sources": sources, "defaultMode": _READABLE}
        spec.setdefault("volumes", []).append({"name": _SECRETS_VOLUME, "projected": projected})
        main.setdefault("volumeMounts", []).append(_mount(_SECRETS_VOLUME, _SECRETS_FOLDER))
        set_variables(main, {"LAB_SECRETS": _SECRETS_FOLDER})


def _mount(volume: str, path: str) -> Json:
    return {"name": volume, "mountPath": path, "readOnly": True}
