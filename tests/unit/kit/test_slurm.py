"""Slurm's notation and flags, against the examples of its manual pages."""

import io
import sys
from datetime import datetime
from pathlib import Path

import pytest

from labspawner.client.slurm import listings, sbatch
from labspawner.client.slurm.commands import run_as
from labspawner.client.slurm.notation import as_duration, mib_from, minutes_from, moment_from
from labspawner.kit.file_patterns import file_from_pattern
from labspawner.kit.variables import environment_for_work

CARDS = [
    {"model": "NVIDIA A100-SXM4-80GB", "short_name": "A100"},
    {"model": "NVIDIA GeForce RTX 3090", "short_name": "RTX 3090"},
    {"model": "NVIDIA GeForce RTX 4090", "short_name": "RTX 4090"},
]

JOB = {
    **dict.fromkeys(("started", "ended", "time_limit", "waiting", "problem", "exit_code", "node")),
    "number": 12,
    "name": "first",
    "user": "ana",
    "submitted": "2030-01-20T12:00:00Z",
    "state": "waiting",
    "spare": False,
    "making_room": None,
    "requeues": 0,
    "options": {},
    "reserved": {"cpu": 1, "memory": 1024, "gpus": 1},
    "used": {"cpu_seconds": None, "memory": None},
}


class Lab:
    """A lab with the job 12, which keeps what is submitted."""

    name = "vision"

    def __init__(self, ended_runs=(), **job):
        self.job, self.ended_runs = JOB | job, ended_runs

    def job_body(self, command, **options):
        return {"command": command, **{key: each for key, each in options.items() if each}}

    def this_run(self):
        return {"partitions": []}

    def cards(self):
        return CARDS

    def jobs(self, **_filters):
        return [self.job]

    def runs(self, _name):
        return self.ended_runs

    def check(self, _body):
        return {"advice": {"warnings": [], "is_tied": False, "shared_volumes": []}}

    def submit(self, body):
        self.submitted = body
        return {"number": 13}


@pytest.fixture
def submit(monkeypatch, capsys):
    lab = Lab()
    monkeypatch.setattr(sbatch, "Lab", lambda: lab)
    monkeypatch.setenv("FROM_THE_SITE", "its key")
    monkeypatch.setenv("LAB_BEGAN_WITH", environment_for_work()["LAB_BEGAN_WITH"])

    def run(flags="", script="#!/bin/sh\n"):
        content = script if isinstance(script, bytes) else script.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        return capsys.readouterr().err if run_as("sbatch", flags.split()) else lab.submitted

    return run


@pytest.fixture
def listed(monkeypatch, capsys):
    def run(line, **job):
        monkeypatch.setattr(listings, "Lab", lambda: Lab(**job))
        program, *words = line.split()
        assert run_as(program, words) == 0
        return capsys.readouterr().out.split()

    return run


def test_times_and_sizes():
    limits = {
        "90": 90,
        "1:30": 1.5,
        "1:30:00": 90,
        "2-12": 3600,
        "1-0:30": 1470,
        "1-0:0:30": 1440.5,
    }
    assert {text: minutes_from(text) for text in limits} == limits
    assert minutes_from("0") is minutes_from("UNLIMITED") is None
    assert [mib_from("mem", each) for each in ("500", "2G", "16gb", "1T")] == [
        500,
        2048,
        16384,
        2**20,
    ]
    assert [as_duration(each, is_short=True) for each in (5, 3725, 90000)] == [
        "0:05",
        "1:02:05",
        "1-01:00:00",
    ]


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("16:00", "2030-01-20T16:00"),
        ("9:30AM", "2030-01-21T09:30"),
        ("now+1hour", "2030-01-20T13:00"),
        ("now+60", "2030-01-20T12:01"),
        ("midnight", "2030-01-21T00:00"),
        ("tomorrow", "2030-01-21T00:00"),
        ("2031-01-20T12:34:00", "2031-01-20T12:34"),
        ("02/01/30", "2030-02-01T00:00"),
    ],
)
def test_a_begin_time(text, moment):
    now = datetime(2030, 1, 20, 12)
    assert moment_from("begin", text, now, is_ahead=True) == datetime.fromisoformat(moment)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("-c4 --mem-per-cpu 2G -t 1:00:00", {"cpu": 4, "memory": "8192Mi", "minutes": 60}),
        ("--gres=gpu", {"gpus": 1}),
        (
            "--gres=gpu:a100:2 --cpus-per-gpu=3",
            {"gpus": 2, "cpu": 6, "gpu_model": CARDS[0]["model"]},
        ),
        ("--gpus=rtx3090:1 --gres=gpumem:10G", {"vram": "10240Mi", "gpu_model": CARDS[1]["model"]}),
        (
            "--signal=B:USR1@90 --requeue",
            {"signal": "SIGUSR1", "grace_seconds": 90, "requeue": True},
        ),
        ("--qos=spare", {"spare": True}),
        ("-q high --reservation=deadline", {"spare": None}),
        ("-d afterok:12,afternotok:12", {"after": ["first"], "after_failure": ["first"]}),
        ("-N 1-4 -n1 -p vision -A physics --job-n=short", {"title": "short", "partition": None}),
    ],
)
def test_flags_become_options(submit, flags, options):
    submitted = submit(flags)
    assert {key: submitted.get(key) for key in options} == options


@pytest.mark.parametrize(
    "flag",
    [
        *("--nodes=2", "--ntasks=4", "--ntasks-per-node=2", "--exclusive", "--constraint=a100"),
        *("--hold", "--gres=fpga:1", "--mem=0", "--mem=lots", "--time=1h", "--begin=soon"),
        *("--dependency=aftercorr:12", "--dependency=afterok:12?afterok:13", "--signal=KILL@5"),
    ],
)
def test_a_flag_that_would_change_the_result_is_refused_by_name(submit, flag):
    assert submit(flag).startswith(f"sbatch: error: {flag.partition('=')[0]}")
    assert flag.partition("=")[0] in submit(script=f"#!/bin/sh\n#SBATCH {flag}\n")


def test_a_typed_count_of_gpus_keeps_the_scripts_vram(submit):
    submitted = submit("--gpus=2", "#!/bin/sh\n#SBATCH --gres=gpu:1,gpumem:20G\n")
    assert (submitted["gpus"], submitted["vram"]) == (2, "20480Mi")


def test_a_type_of_gpu_is_never_guessed(submit):
    assert "There are: rtx_3090, rtx_4090" in submit("--gres=gpu:rtx:1")


def test_directives_count_until_the_first_command_and_give_way_to_flags(submit, monkeypatch):
    script = (
        "#!/bin/bash\n# A comment\n\n#SBATCH -J 'a #1' --mem=1G  # it's plenty\n##SBATCH --hold\n"
        "#SBATCH --time=5 -c 2\nmodule load python\n#SBATCH --nodes=2\n"
    )
    monkeypatch.setenv("SBATCH_TIMELIMIT", "7")
    submitted = submit("--mem-per-cpu=3G", script)
    assert [submitted[key] for key in ("title", "memory", "minutes")] == ["a #1", "6144Mi", 7]
    assert submitted["slurm"]["script"] == script


def test_a_script_as_an_editor_saved_it_runs_or_is_told_why_not(submit):
    assert submit(script="#!/bin/sh\n".encode("utf-8-sig"))["slurm"]["script"] == "#!/bin/sh\n"
    assert "Windows line breaks" in submit(script="#!/bin/sh\r\n")
    assert "UTF-8" in submit(script="#!/bin/sh\n".encode("utf-16"))
    assert "first line" in submit(script="echo\n")


def test_only_variables_that_the_user_has_set_are_sent(submit, monkeypatch):
    for name in ("CONDA_PREFIX", "SLURM_JOB_ID", "BASH_FUNC_x%%"):
        monkeypatch.setenv(name, "new")
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    assert submit("--export=ALL,SEED=1")["env"] == {"CONDA_PREFIX": "new", "SEED": "1"}
    assert "env" not in submit("--export=NONE")


@pytest.mark.parametrize(
    ("job", "shown"),
    [
        ({"waiting": {"cause": "booking_ahead", "place": 1}}, "PD,Reservation,normal"),
        ({"waiting": {"cause": "cluster_full", "place": 2}}, "PD,Priority,normal"),
        (
            {"waiting": {"cause": "cluster_full", "place": None}, "spare": True},
            "PD,Resources,spare",
        ),
        ({"state": "starting", "making_room": "Making room"}, "PD,Resources,normal"),
        ({"state": "starting"}, "CF,None,normal"),
    ],
)
def test_each_way_of_waiting_has_slurms_name(listed, job, shown):
    assert listed("squeue -h -o %t,%r,%q", **job) == [shown]


def test_a_job_whose_pod_is_starting_is_still_pending_in_the_accounts(listed):
    assert listed("sacct -nP -j 12 -o State", state="starting") == ["PENDING"]


def test_a_job_that_gave_way_is_pending_again_and_its_earlier_runs_are_duplicates(listed):
    runs = [
        {"state": "cancelled", "ended": f"2030-01-20T1{hour}:00:00Z", "problem": {"code": code}}
        for hour, code in ((5, "gave_way"), (4, "requeued"), (3, "of an earlier submission"))
    ]
    job = {"spare": True, "requeues": 2, "ended_runs": runs}
    line = "sacct -nP -j 12 -o State,Restarts"
    assert listed(line, **job) == ["PENDING|2"]
    assert listed(f"{line} -D", **job) == ["REQUEUED|0", "PREEMPTED|1", "PENDING|2"]


def test_patterns_of_file_names(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, value in {"JOB_ID": "128", "JOB_NAME": "x", "ARRAY_TASK_ID": "3"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert file_from_pattern("new/%x-%4j_%a-%%-%q.out") == Path("new/x-0128_3-%-%q.out")
    assert Path("new").is_dir()
    assert file_from_pattern("\\%j") == Path("%j")
