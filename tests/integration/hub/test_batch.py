"""Arrays, pipelines, notebook files and longer time limits, on the sandbox."""

import json

from tests.rig.browsing import signed_in
from tests.rig.waiting import eventually

SMALL = {"cpu": 0.5, "memory": "512Mi"}
HOME = {"workspace": {"size": "1Gi"}}


def test_a_sweep_in_a_pipeline_fails_in_part_and_is_run_again_with_what_it_held_back(hub, ana, lab):
    once = "echo task $LAB_TASK; [ $LAB_TASK != 2 ] || [ -e tried ] || { touch tried; exit 3; }"
    lab.submit("sweep", command=["sh", "-c", once], array="1-3%2", **HOME, **SMALL).expect(202)
    lab.submit("other", "pass", **SMALL).expect(202)
    lab.submit("report", "pass", after=["sweep", "other"], **SMALL).expect(202)
    lab.submit("rescue", "pass", after_failure=["other"], **SMALL).expect(202)
    sweep = lab.until_job("sweep", "failed")
    assert {state: count for state, count in sweep["tasks"].items() if count} == {
        "succeeded": 2,
        "failed": 1,
    }
    assert lab.until_job("report", "failed")["problem"]["code"] == "dependency_failed"
    assert lab.until_job("rescue", "cancelled")["problem"]["code"] == "not_needed"
    (failed,) = ana.get(f"{lab.path}/jobs/sweep/tasks?state=failed").body["items"]
    assert (failed["name"], failed["exit_code"], lab.log("sweep_2")) == ("sweep_2", 3, "task 2\n")
    assert len(ana.get(f"{lab.path}/jobs").body["items"]) == 4
    ana.until_notice("1 of its 3 tasks did not succeed")
    assert not [each for each in ana.notices() if "sweep_" in each["message"]]

    first = lab.job("sweep_1")
    ana.post(f"{lab.path}/jobs/sweep/again").expect(202)
    lab.until_job("report", "succeeded")
    assert (lab.job("sweep_1")["ended"], lab.log("sweep_1")) == (first["ended"], "task 1\n")
    runs = ana.get(f"{lab.path}/jobs/sweep_2/runs").body["items"]
    assert [each["state"] for each in runs] == ["succeeded", "failed"]
    assert ana.get(f"{lab.path}/jobs/sweep_2/logs?run={runs[1]['run']}").text == "task 2\n"
    assert len(hub.kube.list("jobs", lab.namespace)) == 4

    browser = signed_in(hub, ana.name)
    page = browser.get(f"{hub.url}/hub/{lab.path}/jobs/sweep").text
    for words in ("sweep_3", "Chain", "report", "Earlier runs", "Its largest task used"):
        assert words in page
    assert "Earlier runs" in browser.get(f"{hub.url}/hub/{lab.path}/jobs/sweep_2").text


def notebook(*sources):
    cells = [
        {
            "cell_type": "code",
            "source": each,
            "metadata": {},
            "outputs": [],
            "execution_count": None,
        }
        for each in sources
    ]
    cells[0]["metadata"]["tags"] = ["parameters"]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


def test_a_notebook_file_takes_parameters_and_keeps_the_cells_that_finished(lab):
    lab.submit("home", "pass", **HOME, **SMALL).expect(202)
    lab.until_job("home", "succeeded")
    folder = lab.folder_of(lab.workspace()["name"])
    (folder / "train.ipynb").write_text(notebook("rate = 1", "print(rate)", "exec(last)", "3"))
    (folder / "json.py").write_text("raise SystemExit('imported')")
    given = {"workspace_of": "home", "notebook": "train.ipynb", "cpu": 1, "memory": "1Gi"}
    for name, last in (("fails", "1 / 0"), ("stopped", "import time; time.sleep(600)")):
        parameters = {"rate": "'; x", "last": last}
        lab.submit(name, parameters=parameters, grace_seconds=0, **given).expect(202)
    lab.submit("typo", **given | {"notebook": "trian.ipynb"}).expect(202)

    problem = lab.until_job("typo", "failed")["problem"]
    assert problem["message"] == "There is no notebook file “trian.ipynb”."
    assert "Did you mean train.ipynb?" in lab.log("typo")
    lab.until_job("fails", "failed")
    assert "ZeroDivisionError" in lab.log("fails")

    def outputs(name):
        path = folder / f"train.{name}.ipynb"
        cells = json.loads(path.read_text())["cells"] if path.exists() else []
        return [one.get("text") or one.get("ename") for cell in cells for one in cell["outputs"]]

    assert outputs("fails") == [["'; x\n"], "ZeroDivisionError"]
    eventually(lambda: outputs("stopped") == [["'; x\n"]])
    lab.client.delete(f"{lab.path}/jobs/stopped").expect(202)
    eventually(lambda: lab.used["cpu"] == 0)
    assert outputs("stopped")[0] == ["'; x\n"]


def test_a_job_outlives_its_first_time_limit_and_says_what_it_used(hub, ana, ben, lab):
    script = "import time; held = b'x' * 100 * 2**20; print('began'); time.sleep(13)"
    lab.submit("long", script, minutes=0.2, grace_seconds=0, cpu=2, memory="4Gi").expect(202)
    lab.until_job("long", "running")
    path = f"{lab.path}/jobs/long"
    assert ana.patch(path, {"minutes": 5}).expect(200).body["time_limit"] == 5
    ana.patch(path, {"minutes": 4}).refused(400, "invalid_option")
    lab.share(ben, "owner").client.patch(path, {"minutes": 9}).refused(403, "not_allowed")
    job = lab.until_job("long", "succeeded")
    assert job["node"]
    assert 100 < job["used"]["memory"] < 200
    assert job["suggested"] == {"cpu": "0.5", "memory": "512Mi"}
    page = signed_in(hub, ana.name).get(f"{hub.url}/hub/{path}").text
    assert "Next time, ask for 0.5 CPUs and 512 MiB of memory." in page


def test_what_would_be_lost_or_ignored_is_said_before_it_runs(ana, lab):
    lab.create_volume("data").expect(201)

    def warnings(**keys):
        body = {"command": ["train"], **keys}
        return ana.post(f"{lab.path}/check?for=job", body).expect(200).body["advice"]["warnings"]

    assert warnings(**HOME) == []
    assert warnings(volumes=[{"name": "data"}], working_folder="data/run") == []
    for keys, words in (
        ({}, "“/home/jovyan” is not kept"),
        (
            {"volumes": [{"name": "data"}], "working_folder": "data", "gpus": 1, "array": "0-3"},
            "one at a",
        ),
        ({**HOME, "working_folder": "/tmp"}, "“/tmp” is not kept"),
        ({**HOME, "command": ["train", "--output-dir=/results"]}, "“/results” is not kept"),
        ({**HOME, "command": ["sh", "-c", "#SBATCH --gres=gpu:1\ntrain"]}, "with sbatch"),
    ):
        (warning,) = warnings(**keys)
        assert words in warning


def test_a_schedule_waits_for_its_time_until_it_is_cancelled(ana, ben, lab):
    job = (
        lab.submit("yearly", "pass", schedule="0 9 29 2 *", timezone="Asia/Tokyo").expect(202).body
    )
    assert (job["due"][4:16], job["waiting"]["cause"]) == ("-02-29T00:00", "time")
    lab.share(ben).submit("his", "pass", after="yearly").refused(400, "invalid_option")
    lab.submit("second", "pass", schedule="@yearly").expect(202)
    lab.submit("both", "pass", after=["yearly", "second"]).refused(400, "invalid_option")
    lab.submit("next", "pass", after="yearly").expect(202)
    assert ana.delete(f"{lab.path}/jobs/{job['number']}").expect(202).body["state"] == "cancelled"
    lab.until_job("next", "cancelled")
    assert ana.post(f"{lab.path}/jobs/yearly/again").expect(202).body["due"] == job["due"]
    assert lab.job("next")["state"] == "waiting"
    ana.post(f"{lab.path}/stop").expect(202)
    assert lab.job("yearly")["state"] == "cancelled"
