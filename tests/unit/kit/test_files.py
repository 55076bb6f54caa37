"""What goes into pods and onto laptops as text."""

import ast
import json
import subprocess
import sys
from collections import Counter

import pytest

from labspawner.cluster.objects import kit
from labspawner.cluster.objects.sources import as_one_file, modules_in, source_of

JOINED = [
    "client.command",
    "client.slurm.commands",
    "kit.jupyter_config",
    "cluster.scripts.job_supervisor",
]


def names_defined_in(source):
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign):
            yield from (each.id for each in node.targets)


@pytest.mark.parametrize("module", JOINED)
def test_a_joined_file_is_python_3_8_on_the_standard_library_with_no_name_twice(module):
    nodes = list(ast.walk(ast.parse(as_one_file(module), feature_version=(3, 8))))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {each.name for node in nodes if isinstance(node, ast.Import) for each in node.names}
    assert {each.partition(".")[0] for each in imported} <= sys.stdlib_module_names
    names = Counter(name for one in modules_in(module) for name in names_defined_in(source_of(one)))
    assert [name for name in names if names[name] > 1] == []


def test_the_command_is_also_a_module_with_a_small_face(tmp_path):
    (tmp_path / "labclient.py").write_text(kit.FILES["python/labclient.py"])
    code = "from labclient import *; print([each for each in dir() if each[0] != '_'])"
    done = subprocess.run([sys.executable, "-Sc", code], cwd=tmp_path, capture_output=True)
    assert done.stdout == b"['HubError', 'Lab']\n", done.stderr


def test_the_kit_takes_a_small_part_of_what_a_config_map_holds():
    assert len(json.dumps(kit.kit_manifest({}))) < 2**20 / 4


def mounted(*operators_paths, **variables):
    main = {
        "volumeMounts": [{"name": "site", "mountPath": path} for path in operators_paths],
        "env": [{"name": name, "value": value} for name, value in variables.items()],
    }
    kit.mount_kit({"containers": [main]}, "vision", "token")
    paths = [each["mountPath"] for each in main["volumeMounts"] if each["name"] != "site"]
    return paths, {each["name"]: each["value"] for each in main["env"]}


@pytest.mark.parametrize("taken", ["/usr/local", "/usr/local/bin/", "/usr/local/bin/lab"])
def test_nothing_is_mounted_inside_or_over_a_mount_of_the_operators(taken):
    assert "/usr/local/bin/lab" in mounted("/usr/local/share")[0]
    assert mounted(taken)[0] == ["/etc/profile.d/zz-labspawner.sh", "/run/labspawner/kit"]


def test_the_operators_own_folder_of_settings_comes_first():
    _paths, variables = mounted(
        JUPYTER_CONFIG_PATH="/site", JUPYTERHUB_API_URL="http://hub.hub.svc:8081/base/hub/api"
    )
    assert variables["JUPYTER_CONFIG_PATH"] == "/site:/run/labspawner/kit/config"
    assert variables["LAB_URL"] == "http://hub.hub.svc:8081/base"
