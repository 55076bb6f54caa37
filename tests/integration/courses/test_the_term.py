"""One course, from its roster to its end."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rig.people import unique
from tests.rig.waiting import eventually, in_seconds

CHECKPOINTS = """
import os, signal, sys, time
signal.signal(signal.SIGUSR1, lambda *_: (print("checkpoint"), sys.exit(0)))
print("run", os.environ["LAB_JOB_REQUEUES"])
time.sleep(3600)
"""
COURSE = """
labs:
  - name: {name}
    resources: {{cpu: 44, memory: 96Gi, vram: 84Gi, disk: 100Gi}}
    defaults: {{profile: plain, cpu: 1, memory: 2Gi, gpus: 1, workspace: {{size: 1Gi}}}}
    member_limit: {{cpu: 2, vram: 2Gi, disk: 2Gi, running: 1}}
"""


@pytest.mark.long
def test_a_term(hub, ana, tmp_path):
    name, students = unique("course"), [hub.user() for _each in range(40)]
    lab, roster = ana.in_lab(name), tmp_path / "roster.csv"

    def apply(people, *flags):
        rows = [f"Alumna Núñez;{each.name.upper()};" for each in people]
        roster.write_text(
            "\r\n".join(["Física 101;;", ";;", "Name;Username;Role", *rows]), "cp1252"
        )
        done = hub.command(ana, "apply", roster, "--lab", name, *flags)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    assert hub.command(ana, "apply", "-", input=COURSE.format(name=name)).returncode == 0
    assert apply(students, "--dry-run")[-1] == "40 changes would be made."
    assert len(lab.roles()) == 1
    assert apply(students)[-1] == "40 changes were made."
    assert apply(students) == ["Nothing needs to change."]
    assert (
        hub.command(ana, "apply", "-", input=COURSE.format(name=name)).stdout
        == "Nothing needs to change.\n"
    )
    lab.until("ready").create_volume("dataset").expect(201)
    lab.put(
        "defaults", **lab.read()["defaults"], volumes=[{"name": "dataset", "read_only": True}]
    ).expect(200)

    first = lab.as_(students[0])
    greedy = first.launch("work", cpu=40, vram="24Gi").refused(409, "over_limit", "over_limit")
    assert greedy.fix("smaller")["label"] == "Start with 2 CPUs and 2 GiB of VRAM"
    first.run("work", volumes=[{"name": "dataset", "read_only": False}])
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda student: lab.as_(student).launch("work").expect(202), students[1:]))
    eventually(lambda: list(lab.states().values()) == ["running"] * 40)
    assert lab.used == {"cpu": 40, "memory": 80 * 1024, "vram": 80 * 1024, "disk": 45 * 1024}
    mounts = [mount for pod in lab.pods() for mount in pod["spec"]["containers"][0]["volumeMounts"]]
    assert [each.get("readOnly") for each in mounts if "dataset" in each["mountPath"]] == [
        True
    ] * 40
    assert (
        "can run 1 notebook or job"
        in first.launch("more", gpus=0).refused(409, "over_limit").message
    )
    first.delete_volume("dataset").refused(403, "not_allowed")
    first.change_volume(first.workspace()["name"], size="3Gi").refused(409, "over_limit")

    dropout = students.pop()
    assert apply(students, "--prune") == [f"{name}: Remove {dropout.name}", "1 change was made."]
    eventually(lambda: lab.states()[dropout.name, "work"] == "stopped")
    assert len(dropout.get("lab-workspaces").body["items"]) == 1

    lab.submit("grading", CHECKPOINTS, vram="1Gi").expect(202)
    lab.until_logged("grading", "run 0")
    nodes = {
        pod["metadata"]["annotations"]["labspawner.io/user"]: pod["spec"]["nodeName"]
        for pod in lab.pods()
    }
    node = nodes.pop(ana.name)
    moved = [each for each in students if nodes[each.name] == node]
    path = f"lab-admin/nodes/{node}/maintenance"
    try:
        assert (
            not hub.admin.put(path, {"deadline": "2099-01-01", "reason": "New fans"})
            .expect(200)
            .body["empty"]
        )
        assert "New fans" in ana.until_notice("goes into maintenance at 2099-01-01")["message"]
        assert lab.job("grading")["state"] == "running"
        hub.admin.put(path, {"deadline": in_seconds(0), "reason": "Now"}).expect(200)
        lab.until_logged("grading", "run 0\ncheckpoint\nrun 1")
        (requeued,) = ana.get(f"{lab.path}/activity?action=job_requeued").body["items"]
        assert requeued["message"].endswith("Its node went into maintenance. Reason: Now")
        eventually(lambda: hub.admin.put(path, {"deadline": in_seconds(0)}).body["empty"])
        assert moved
        for student in moved:
            assert (
                lab.as_(student).until_notebook("work", "stopped")["problem"]["code"]
                == "maintenance"
            )
        lab.as_(moved[0]).run("work")
        assert node not in {pod["spec"]["nodeName"] for pod in lab.pods()}
    finally:
        hub.admin.delete(path)

    lab.put("end", ends=in_seconds(0)).expect(200)
    students[0].until_notice("This lab has ended.")
    eventually(lambda: lab.used["cpu"] == 0)
    assert "Its files are kept" in first.launch("work").refused(403, "not_allowed").message
    assert (lab.job("grading")["state"], len(lab.claims()), lab.read()["suspended"]) == (
        "cancelled",
        41,
        True,
    )
    assert "The hub ended the lab, at the time that was set." in [
        each["message"]
        for each in hub.admin.get(f"lab-admin/audit?lab={name}&action=lab_ended").body["items"]
    ]
    lab.put("end").expect(200)
    first.run("work")
