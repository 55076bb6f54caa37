"""The `lab` command: downloaded to a laptop, and where the hub mounts it."""

import json
import shlex
import subprocess
import sys

import pytest
import requests

PARENT = """
mkdir -p 'my project' && cd 'my project' && echo 'in the workspace' > file
lab run --name child --env B=2 --follow -- sh -c 'cat file ~/data/f; echo $A $B ${#KEY}; exit 7'
echo exit $?
python3 -c 'import labclient; print(labclient.Lab().job("child")["options"]["profile"])'
"""


@pytest.fixture
def laptop(hub, ana, tmp_path):
    """Runs the downloaded file on a Python that has only its standard library."""
    (tmp_path / "lab").write_bytes(requests.get(f"{hub.url}/hub/lab-command").content)

    def lab(*words, status=0, input="", **variables):
        env = {"LAB_URL": hub.url, "LAB_TOKEN": ana.token, **variables}
        command = [sys.executable, "-IS", tmp_path / "lab", *words]
        done = subprocess.run(command, env=env, input=input, capture_output=True, text=True)
        assert done.returncode == status, done
        return done.stdout or done.stderr

    return lab


def test_from_a_secret_to_a_jobs_exit_code(laptop, lab):
    assert json.loads(laptop("status", "--json")) == lab.read()
    assert "VRAM, GiB    0     12" in laptop("status")
    laptop("secrets", "set", "KEY", input="\ufeffs3cret\r\n")
    assert laptop("secrets").splitlines()[1].split()[:2] == ["KEY", "yours"]
    name = laptop("run", "--secret", "KEY", "sh", "-c", "echo ${#KEY} $KEY; exit 4").strip()
    assert f"The job {name} failed" in laptop("wait", name, status=4)
    assert laptop("logs", name) == "6 ***\n"
    assert laptop("jobs").splitlines()[1].split()[:4] == [name, lab.client.name, "failed", "4"]
    laptop("secrets", "delete", "KEY")

    laptop("run", "--name", "late", "--not-before", "2099-01-01", "--", "true")
    assert "still waiting" in laptop("wait", "late", "--timeout", "0", status=75)
    assert json.loads(laptop("--json", "cancel", "late"))["state"] == "cancelled"
    assert "was cancelled" in laptop("logs", "late", "--follow", status=1)


def test_each_kind_of_failure_has_its_exit_code_and_says_what_to_do(laptop, ana, lab):
    assert "examples:" in laptop("--help")
    assert "invalid choice" in laptop("submit", status=2)
    assert "Did you mean 4Gi?" in laptop("run", "--memory", "4", "true", status=1)
    assert "Give a command" in laptop("run", status=1)
    assert "no job named" in laptop("wait", "absent", status=1)
    assert "Set LAB_TOKEN" in laptop("status", status=1, LAB_TOKEN="")
    assert "did not answer" in laptop("status", status=75, LAB_URL="http://127.0.0.1:1")
    ana.create_lab()
    assert "Name the lab" in laptop("status", status=1)
    assert lab.name in laptop("status", "--lab", lab.name)


def test_the_offer_of_spare_room_is_a_flag_or_a_command_that_works(laptop, lab):
    refusal = laptop("run", "--cpu", "5", "sleep", "600", status=1)
    assert refusal.endswith("\nRun on spare CPUs: add --spare\n")
    laptop("run", "--spare", "--name", "large", "--cpu", "5", "sleep", "600")
    lab.run("work", cpu=4)
    laptop("run", "--name", "next", "true")
    assert [each["kind"] for each in lab.job("next")["offers"]] == ["spare"]
    laptop("spare", "next")
    laptop("wait", "next")
    assert "no longer waiting" in laptop("spare", "large", "--off", status=1)
    assert laptop("jobs").splitlines()[2].split()[-2:] == ["Spare", "job"]
    heading, cpus = (line.split() for line in laptop("status").splitlines()[1:3])
    assert (heading, cpus[:3], float(cpus[3]) >= 5) == (
        ["USED", "BUDGET", "SPARE"],
        ["CPUs", "4", "4"],
        True,
    )
    laptop("cancel", "large")

    laptop("run", "--spare", "--name", "late", "--not-before", "2099-01-01", "true")
    assert json.loads(laptop("spare", "late", "--off", "--json"))["spare"] is False
    laptop("cancel", "late")


@pytest.mark.usefixtures("no_bookings_left")
def test_cards_are_booked_listed_exported_and_cancelled(laptop, lab):
    cards = ("--gpus", "5", "--gpu-model", "A100")
    asked = ("book", *cards, "--start", "now+1day", "--hours", "2")
    first = laptop(*asked, TZ="WEST+5").strip()
    label, _colon, command = laptop(*asked, status=75, TZ="WEST+5").splitlines()[1].partition(": ")
    assert label.startswith("Book from ")
    second = json.loads(laptop(*shlex.split(command)[1:], "--json"))
    booked = json.loads(laptop("bookings", "--json"))["items"]
    assert ([each["id"] for each in booked], booked[1]) == ([first, second["id"]], second)
    assert laptop("bookings").splitlines()[1].split()[:3] == [first, "upcoming", "5"]
    assert " 0 of 5 " in laptop("bookings", "free", "--start", "tomorrow", "--days", "2")
    assert laptop("bookings", "calendar").count("BEGIN:VEVENT") == 2

    lab.run("work")
    in_a_notebook = {"LAB_TOKEN": lab.as_run("work").client.token}
    assert first in laptop("bookings", **in_a_notebook)
    for words in (asked, ("bookings", "cancel", first)):
        assert "can only read bookings" in laptop(*words, status=1, **in_a_notebook)
    laptop("bookings", "cancel", first)
    assert first not in laptop("bookings")


def test_in_a_job_it_is_signed_in_and_hands_on_all_but_the_amounts(lab):
    lab.create_volume("data").expect(201)
    lab.put("secrets/KEY", value="s3cret").expect(200)
    options = {"profile": "cuda", "env": {"A": "1"}, "secrets": ["KEY"], "memory": "2Gi"}
    command = ["sh", "-c", f"mkdir -p ~/data; echo 'on the volume' > ~/data/f\n{PARENT}"]
    mounts = {"volumes": [{"name": "data"}], "workspace": {"size": "1Gi"}}
    lab.submit("parent", command=command, **mounts, **options).expect(202)
    lab.until_job("parent", "succeeded")
    assert lab.log("parent").splitlines() == [
        "child",
        "in the workspace",
        "on the volume",
        "1 2 6",
        "lab: The job child failed. Its command exited with code 7.",
        "exit 7",
        "cuda",
    ]
    child = lab.job("child")
    assert (child["working_folder"], "memory" in child["options"]) == ("my project", False)


def test_a_folder_that_the_job_does_not_have_is_named(lab):
    lab.submit("lost", "pass", working_folder="absent").expect(202)
    lab.until_job("lost", "failed")
    assert lab.log("lost").endswith("/absent: No such file or directory\n")
