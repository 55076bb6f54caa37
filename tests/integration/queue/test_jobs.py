import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from tests.rig.browsing import signed_in
from tests.rig.faults import intercepting
from tests.rig.waiting import eventually

A100 = {"gpus": 1, "gpu_model": "A100"}
FOR_EVER = "import time; print('begun'); time.sleep(3600)"
CHECKPOINTS = """
import os, signal, sys, time
signal.signal(signal.SIGUSR1, lambda *_: (print("checkpoint"), sys.exit(3)))
print("run", os.environ["LAB_JOB_REQUEUES"])
time.sleep(0 if os.environ["LAB_JOB_REQUEUES"] == "1" else 3600)
"""
WRAPS_UP = """
import signal, sys, time
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(0))
time.sleep(3600)
"""


def test_a_job_waits_suspended_for_my_notebooks_gpu_and_its_log_outlives_its_pod(hub, ben, lab):
    lab.run("work", **A100)
    script = (
        "import os; open('result', 'w').write('$(HOME) $$'); "
        "print([os.environ.get(key) for key in ('SITE', 'HF_HOME', 'LAB_GPUS', "
        "'JUPYTERHUB_API_TOKEN')])"
    )
    job = (
        lab.submit("train", script, workspace_of="work", configurations=["cache"], **A100)
        .expect(202)
        .body
    )
    assert (job["state"], job["waiting"]["place"]) == ("waiting", 1)
    assert [each["spec"]["suspend"] for each in hub.kube.list("jobs", lab.namespace)] == [True]
    lab.submit("train", "pass").refused(409, "name_taken")
    lab.stop("work")
    ended = lab.until_job("train", "succeeded")
    assert (ended["exit_code"], job["started"], bool(ended["started"])) == (0, None, True)
    assert (lab.folder_of(lab.workspace()["name"]) / "result").read_text() == "$(HOME) $$"
    eventually(lambda: lab.used["vram"] == 0)
    hub.kube.delete("pods", lab.namespace, lab.pod()["metadata"]["name"])
    assert lab.log("train") == "['campus', '/cache', '1', None]\n"
    ben.get(f"{lab.share(ben).path}/jobs/train/logs").refused(403, "not_allowed")


def test_one_request_submits_a_notebook_file_and_stops_the_notebook(lab):
    lab.run("work", **A100)
    folder = lab.folder_of(lab.workspace()["name"])
    cell = {
        "cell_type": "code",
        "id": "a",
        "metadata": {},
        "source": "print(6 * 7)",
        "outputs": [],
        "execution_count": None,
    }
    (folder / "-my study.ipynb").write_text(
        json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": [cell]})
    )
    lab.submit(
        "study", notebook="-my study.ipynb", workspace_of="work", stop_first="work", **A100
    ).expect(202)
    lab.until_job("study", "succeeded")
    assert '"42\\n"' in (folder / "-my study.study.ipynb").read_text()
    assert lab.notebook("work")["state"] == "stopped"


def test_jobs_follow_one_another_and_a_failure_ends_the_chain(ana, lab):
    lab.submit("first", "pass", not_before="2099-01-01T00:00Z").expect(202)
    assert "until 2099-01-01 00:00 UTC" in lab.job("first")["waiting"]["reason"]
    lab.submit("orphan", "pass", after="first").expect(202)
    ana.delete(f"{lab.path}/jobs/first").expect(202)
    assert lab.until_job("orphan", "failed")["problem"]["code"] == "dependency_failed"
    lab.submit("first", "pass").expect(202)
    lab.submit("second", "raise SystemExit(124)", after="first").expect(202)
    assert lab.until_job("second", "failed")["exit_code"] == 124
    assert (lab.job("first")["state"], lab.claims()) == ("succeeded", [])
    ana.until_notice("Your job second did not finish. Its command exited with code 124.")


def test_a_job_is_warned_of_its_time_limit_which_bounds_the_wait_behind_it(lab, his):
    lab.submit("long", FOR_EVER, minutes=60, **A100).expect(202)
    lab.until_job("long", "running")
    his.wait("work", **A100)
    eventually(lambda: his.notebook("work")["waiting"]["latest_start"])
    lab.submit("saves", CHECKPOINTS, minutes=0.1, grace_seconds=2).expect(202)
    lab.submit("ignores", FOR_EVER, minutes=0.02).expect(202)
    assert lab.until_job("ignores", "failed")["problem"]["code"] == "time_limit"
    assert (lab.until_job("saves", "failed")["exit_code"], lab.log("saves")) == (
        3,
        "run 0\ncheckpoint\n",
    )


def test_no_time_limit_is_extended_past_a_start_that_was_promised(ana, lab, his):
    whole = {"gpus": 1, "gpu_model": "A100"}
    lab.submit("holds", "import time; time.sleep(600)", minutes=30, grace_seconds=0, **whole)
    lab.until_job("holds", "running")
    path = f"{lab.path}/jobs/holds"
    assert "at most 1440" in ana.patch(path, {"minutes": 2000}).expect(409).message.replace(",", "")
    ana.patch(path, {"minutes": 40}).expect(200)
    his.submit("waits", "pass", **whole).expect(202)
    eventually(lambda: his.job("waits")["waiting"]["latest_start"])
    assert (
        "at most 40 minutes" in ana.patch(path, {"minutes": 41}).refused(409, "over_limit").message
    )
    his.client.delete(f"{his.path}/jobs/waits").expect(202)
    ana.patch(path, {"minutes": 41}).expect(200)

    browser, page = signed_in(ana.sandbox, ana.name), f"{ana.sandbox.url}/hub/{path}"
    eventually(lambda: 'data-chart="memory"' in browser.get(page).text)
    assert "Time left" in browser.get(page).text
    ana.delete(path).expect(202)
    assert 'data-chart="memory"' in browser.get(page).text


def test_a_job_that_exits_cleanly_at_its_time_limits_signal_has_not_succeeded(lab):
    lab.submit("train", WRAPS_UP, minutes=0.1).expect(202)
    lab.submit("evaluate", "pass", after="train").expect(202)
    assert lab.until_job("train", "failed")["problem"]["code"] == "time_limit"
    assert lab.until_job("evaluate", "failed")["problem"]["code"] == "dependency_failed"


def test_a_notebook_is_stopped_only_for_a_job_that_starts_now_and_for_one_job(ana, lab):
    lab.run("work")
    lab.submit("first", "pass", not_before="2099-01-01T00:00Z").expect(202)
    later = datetime.now(UTC) + timedelta(hours=2)
    hours = {"from": f"{later:%H}:00", "to": f"{later:%H}:30"}
    for deferral in ({"not_before": later.isoformat()}, {"after": "first"}, {"hours": hours}):
        lab.submit("next", "pass", stop_first="work", **deferral).refused(400, "invalid_option")
    assert lab.notebook("work")["state"] == "running"

    def press(_time):
        return lab.submit(None, FOR_EVER, stop_first="work").expect(202).body["name"]

    with ThreadPoolExecutor() as pool:
        (name,) = set(pool.map(press, range(2)))
    jobs = ana.get(f"{lab.path}/jobs").body["items"]
    assert {job["name"] for job in jobs} == {"first", name}


def test_a_job_whose_pod_is_denied_fails_with_the_reason_and_holds_nothing(hub, lab):
    with intercepting(hub.kube, lab.namespace, lambda _pod: {"code": 403, "message": "not here"}):
        lab.submit("train", "pass", requeue=True).expect(202)
        job = lab.until_job("train", "failed")
    assert (job["problem"]["code"], job["requeues"]) == ("rejected", 0)
    assert "not here" in job["problem"]["details"]
    eventually(lambda: lab.used["cpu"] == 0)


def test_the_end_of_a_very_long_line_is_kept(lab):
    lab.submit("loud", "print('x' * 50_000_000 + 'the end')").expect(202)
    lab.until_job("loud", "succeeded")
    log = lab.log("loud")
    assert (len(log), log[-9:]) == (1_000_000, "xthe end\n")


def test_an_evicted_job_saves_a_checkpoint_and_is_queued_again(hub, lab):
    lab.submit("train", CHECKPOINTS, requeue=True).expect(202)
    lab.until_logged("train", "run 0")
    hub.kube.evict(lab.pod())
    assert lab.until_job("train", "succeeded")["requeues"] == 1
    assert lab.log("train") == "run 0\ncheckpoint\nrun 1\n"


def test_the_command_submits_follows_cancels_and_runs_again(hub, ana, lab):
    def jobs(action, *words):
        return hub.command(ana, "jobs", action, lab.name, *words)

    assert (
        jobs(
            "submit", "--name", "hello", "--cpu", "2", "--", "sh", "-c", "echo hi; exit 5"
        ).returncode
        == 0
    )
    followed = jobs("logs", "hello", "--follow")
    assert (followed.stdout, followed.returncode) == ("hi\n", 5)
    lab.submit("endless", FOR_EVER).expect(202)
    lab.until_logged("endless", "begun")
    assert "Your job endless holds 1 CPU" in lab.check(cpu=32).message
    assert "cancelled" in jobs("cancel", "endless").stdout
    eventually(lambda: lab.used["cpu"] == 0)
    assert jobs("again", "endless").returncode == 0
    lab.until_job("endless", "running")
    assert "Its command exited with code 5." in jobs("list").stdout
    assert "Give a command or a notebook file" in jobs("submit").stderr


@pytest.mark.parametrize(
    "body",
    [
        {"command": []},
        {"command": "ls"},
        {"command": ["a\0"]},
        {"notebook": "a.ipynb"},
        {"command": ["ls"], "after": "bad"},
        {"command": ["ls"], "workspace_of": "x"},
    ],
)
def test_a_job_that_makes_no_sense_is_refused(lab, body):
    lab.submit("bad", **body).refused(400, "invalid_option")


def test_usage_is_whole_across_a_restart_and_for_pods_that_ended_meanwhile(hub, ana, lab, his):
    def lasted(pod):
        began = datetime.fromisoformat(pod["status"]["startTime"])
        return (
            datetime.fromisoformat(
                pod["status"]["containerStatuses"][0]["state"]["terminated"]["finishedAt"]
            )
            - began
        ).total_seconds()

    lab.create_volume("signals").expect(201)
    script = (
        "import os, time\nprint('begun')\nwhile not os.path.exists('signals/end'): time.sleep(0.05)"
    )
    lab.submit("train", script, cpu=4, volumes=[{"name": "signals"}], **A100).expect(202)
    his.submit("lost", CHECKPOINTS, requeue=True).expect(202)
    his.until_logged("lost", "run 0")
    lost = his.pod()["metadata"]
    lab.until_logged("train", "begun")
    lab.launch("more", **A100).refused(409, "cluster_full")
    eventually(
        lambda: [
            each
            for each in ana.get(f"{lab.path}/usage").body["items"]
            if each["memory_gib_hours_used"]
        ]
    )
    namespace, folder, hub_process = (
        lab.namespace,
        lab.folder_of("signals"),
        psutil.Process(hub.hub_pid),
    )
    hub_process.suspend()
    (folder / "end").touch()
    (pod,) = eventually(
        lambda: [
            each
            for each in hub.kube.list("pods", namespace)
            if each["status"]["phase"] == "Succeeded"
        ]
    )
    hub.kube.delete("pods", lost["namespace"], lost["name"])
    hub.restart_hub()

    lab.until_job("train", "succeeded")
    assert his.until_job("lost", "succeeded")["requeues"] == 1
    report = ana.get(f"{lab.path}/usage?by=job").body
    (row,) = report["items"]
    assert (row["name"], row["vram_gib_peak"], row["gpu_hours_used"]) == ("train", 80, None)
    assert row["cpu_hours"] == pytest.approx(4 * lasted(pod) / 3600, abs=1e-5)
    assert sum(day["cpu"] for day in report["days"]) == pytest.approx(row["cpu_hours"], abs=1e-5)
    assert [(each["code"], each["largest_asked"]) for each in report["refused"]] == [
        ("cluster_full", 81920)
    ]
    assert f'"{lab.name}"' in hub.admin.get("lab-admin/usage?format=csv").text
