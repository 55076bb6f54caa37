"""The procedure in docs/operating.md, run as it is written, into an empty sandbox."""

import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from labspawner.cli import main
from tests.rig.sandbox import Sandbox, programs
from tests.rig.waiting import eventually

PAGE = (Path(__file__).parents[3] / "docs" / "operating.md").read_text()


def follow(heading, sandbox, folder):
    script = re.search(rf"### {heading}\n.*?```sh\n(.*?)```", PAGE, re.DOTALL)[1]
    env = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), str(programs()), os.defpath]),
        "HOME": str(folder),
        "KUBECONFIG": sandbox.report["kubeconfig"],
        "VOLUMES": str(sandbox.directory / "volumes"),
    }
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=folder, env=env, check=True)


def test_labs_files_and_the_trash_are_restored_without_the_hubs_database(tmp_path):
    with Sandbox(tmp_path / "first") as hub:
        ana, ben = hub.user("ana"), hub.user("ben")
        lab, deleted = ana.create_lab("vision", size="L"), ana.create_lab("speech")
        his = lab.share(ben, "launcher")
        for each, content in ((lab, b"in the trash"), (deleted, b"recordings")):
            each.create_volume("data").expect(201)
            each.upload("data", "file", content).expect(201)
        lab.delete_volume("data").expect(204)
        lab.create_volume("data").expect(201)
        lab.upload("data", "file", b"shared").expect(201)
        his.run("work")
        workspace = lab.workspace(ben)["name"]
        his.upload(workspace, "diary", b"private").expect(201)
        deleted.create_volume("scratch").expect(201)
        deleted.delete_volume("scratch").expect(204)
        ana.delete("labs/speech?confirm=speech").expect(202)
        eventually(lambda: ana.get("labs/speech").status == 404)
        before = lab.read()
        follow("Saving", hub, tmp_path)

    with Sandbox(tmp_path / "second") as hub:
        process = psutil.Process(hub.hub_pid)
        process.suspend()
        follow("Restoring", hub, tmp_path)
        process.resume()
        ana, ben = hub.user("ana"), hub.user("ben")
        lab, his = ana.in_lab("vision").until("ready"), ben.in_lab("vision")
        after = lab.read()
        assert (after["members"], after["budget"]) == (before["members"], before["budget"])
        his.run("work", volumes=[{"name": "data"}])
        assert lab.workspace(ben)["name"] == workspace
        assert (his.files(workspace, "diary").text, his.files("data", "file").text) == (
            "private",
            "shared",
        )
        eventually(lambda: hub.kube.list("rolebindings", "jupyterhub-lab-speech"))
        for item in ana.get("lab-trash").body["items"]:
            ana.post(f"lab-trash/{item['id']}/restore", {"name": "old"}).expect(201)
        assert lab.files("old", "file").text == "in the trash"
        assert ana.in_lab("old").files("data", "file").text == "recordings"


@pytest.mark.parametrize("given", [b"", b"apiVersion: v1", b'{"items": [1]}', b'{"items": []}'])
def test_input_without_labs_makes_no_backup(given, tmp_path, monkeypatch, capsys):
    (tmp_path / "input").write_bytes(given)
    with (tmp_path / "input").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert main(["backup"]) == 1
    printed = capsys.readouterr()
    assert (printed.out, bool(printed.err)) == ("", True)
