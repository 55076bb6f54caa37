"""`labspawner labs`."""

import json

import pytest

from labspawner.cli import main
from tests.rig.people import unique


@pytest.fixture
def labs(hub, ana, monkeypatch, capsys):
    monkeypatch.setenv("LABSPAWNER_URL", f"{hub.url}/hub/")
    monkeypatch.setenv("LABSPAWNER_TOKEN", ana.token)
    monkeypatch.setenv("LANG", "C")

    def labs(line, status=0):
        assert main(["labs", *line.split()]) == status
        printed = capsys.readouterr()
        return printed.out or printed.err

    return labs


def test_a_lab_is_created_shared_resized_and_listed(labs, ana):
    name = unique("lab")
    assert json.loads(labs(f"create {name} --size S --json"))["size"] == "S"
    ana.in_lab(name).until("ready").run("work", cpu=0.5)
    assert "class (group)  launcher" in labs(f"share {name} class --group --role launcher")
    assert "class" not in labs(f"unshare {name} class --group")
    labs(f"resize {name} --vram 10Gi")
    row = labs("list").splitlines()[1].split()
    assert row == [
        name,
        "default",
        "custom",
        "ready",
        "owner",
        "0.5/2",
        "4/8Gi",
        "0/10Gi",
        "10/25Gi",
    ]


def test_what_goes_wrong_is_said_in_words(labs, hub, lab, monkeypatch):
    assert "Did you mean 4Gi?" in labs(f"resize {lab.name} --memory 4", 1)
    assert json.loads(labs(f"create {lab.name} --json", 1))["reasons"][0]["code"] == "name_taken"
    assert "Only an administrator" in labs(f"restore {lab.name}", 1)
    assert "not as a hub would" in labs(f"list --url {hub.url}/hub/static/x", 1)
    assert "Give the hub's address" in labs("list --url hub.example.org", 1)
    monkeypatch.delenv("LABSPAWNER_TOKEN")
    assert "Set LABSPAWNER_TOKEN" in labs("list", 1)
