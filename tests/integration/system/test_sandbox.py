"""The sandbox as a command: how it fails, and how it is installed."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import requests
import yaml

from labspawner.cli import main
from tests.rig.browsing import signed_in
from tests.rig.sandbox import COMMAND, Sandbox, is_alive
from tests.rig.waiting import eventually

ROOT = Path(__file__).parents[3]


def failure(tmp_path, *arguments, **env):
    command = [*COMMAND, "sandbox", "--dir", tmp_path / "sandbox", *arguments]
    done = subprocess.run(
        command, env=os.environ | env, capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr


def test_a_taken_port_says_what_to_do(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another with --port" in failure(
            tmp_path, "--port", str(taken.getsockname()[1])
        )


def test_a_refused_download_says_what_to_do(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        channel = f"http://127.0.0.1:{closed.getsockname()[1]}/mirror"
        said = failure(
            tmp_path,
            "--port",
            "0",
            LABSPAWNER_CACHE=str(tmp_path / "cache"),
            LABSPAWNER_CONDA_CHANNEL=channel,
            NO_PROXY="127.0.0.1",
        )
    assert "Could not install the sandbox's programs" in said


def test_another_platform_is_told_where_it_runs(monkeypatch, capsys):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    assert main(["sandbox"]) == 1
    assert "Linux virtual machine" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("description", "words"),
    [
        ("nodes: [{name: a, cpu: 4, memory: 16}]", "nodes.0.memory: “16” is too small"),
        ("node: []", "node: There is no such option."),
        ("nodes: [", "is not valid YAML"),
    ],
)
def test_a_bad_cluster_description_names_the_field(tmp_path, description, words):
    (tmp_path / "cluster.yaml").write_text(description)
    assert words in failure(tmp_path, "--cluster", tmp_path / "cluster.yaml")


def test_a_folder_in_use_is_refused(hub):
    assert "Another sandbox is running" in failure(hub.folder)


def test_a_wrong_setting_stops_the_hub_and_is_named(tmp_path):
    (tmp_path / "wrong.py").write_text("c.Labs.default_size = 'XS'")
    said = failure(tmp_path, "--port", "0", "--config", tmp_path / "wrong.py")
    assert "labspawner cannot start. Labs.default_size: There is no size 'XS'." in said


def test_manifests_are_for_the_namespace_that_is_given(capsys):
    assert main(["manifests", "-n", "hub"]) == 0
    documents = list(yaml.safe_load_all(capsys.readouterr().out))
    assert {each["metadata"].get("namespace") for each in documents} == {None, "hub"}
    assert main(["manifests", "-n", "My Hub"]) == 2


def test_the_hubs_subcommands_start_nothing(tmp_path):
    example = (ROOT / "jupyterhub_config" / "minimal.py").read_text()
    (tmp_path / "jupyterhub_config.py").write_text(
        f"{example}\nc.Authenticator.admin_users = ['ana']"
    )
    command = [sys.executable, "-m", "jupyterhub", "token", "ana"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, len(done.stdout.strip())) == (0, 32), done.stderr


def install_from_git(folder):
    """From a repository of the working tree, by way of the wheel that pip builds of it."""
    source, venv = folder / "source", folder / "venv"
    ignored = shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "build", "dist")
    shutil.copytree(ROOT, source, ignore=ignored)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (
        ["init", "-q"],
        ["add", "."],
        ["commit", "-q", "--no-gpg-sign", "-m", "test"],
    ):
        subprocess.run([*git, *arguments], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", venv / "bin" / "python"]
    subprocess.run([*pip, "install", "--no-deps", f"git+{source.as_uri()}"], check=True)
    shutil.rmtree(source)
    # The dependencies are borrowed. A path in a .pth file does not bring the checkout with it.
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    (venv / "share").symlink_to(Path(sys.prefix) / "share")
    return venv / "bin" / "labspawner"


@pytest.mark.long
def test_an_installed_copy_runs_beside_another_and_leaves_nothing_when_killed(hub, tmp_path):
    with Sandbox(tmp_path / "run", command=[install_from_git(tmp_path)]) as sandbox:
        assert sandbox.url != hub.url
        lab = sandbox.user("ana").create_lab()
        lab.run("work", gpus=1)
        session = signed_in(sandbox, "ana")
        page = session.get(f"{sandbox.url}/hub/labs").text
        assert "12288 / 12288" in page
        script = page.partition('type="module" src="')[2].partition('"')[0]
        assert session.get(sandbox.url + script).ok
        family = sandbox.family()
        sandbox.stop(signal.SIGKILL)
        eventually(lambda: not any(map(is_alive, family)))


def test_without_bubblewrap_the_workspace_is_the_home_and_the_banner_says_so(tmp_path):
    with Sandbox(tmp_path, stub=False, env={"LABSPAWNER_NO_BUBBLEWRAP": "1"}) as sandbox:
        assert "bubblewrap is not permitted here" in sandbox.output
        ana = sandbox.user("ana")
        url = sandbox.url + ana.create_lab().run("work")["url"]
        note = {"type": "file", "format": "text", "content": "hola"}
        headers = {"Authorization": f"token {ana.token}"}
        assert requests.put(f"{url}api/contents/note.txt", json=note, headers=headers).ok
        assert [path.read_text() for path in sandbox.directory.glob("volumes/*/note.txt")] == [
            "hola"
        ]
