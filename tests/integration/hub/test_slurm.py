"""Slurm's commands in a pod, with the manual's own examples and with submitit."""

import re
from pathlib import Path

import pytest

from tests.rig.login import in_a_terminal
from tests.rig.waiting import in_seconds

PAGE = (Path(__file__).parents[3] / "docs" / "slurm.md").read_text()
REQUEUES = """#!/bin/bash
#SBATCH --signal=B:USR1@60 --error=err.txt
echo "$1 $SEED $SLURM_JOB_NAME $SLURM_CPUS_PER_TASK ${SLURM_RESTART_COUNT:-first}"
echo trouble >&2
[ -z "$SLURM_RESTART_COUNT" ] || exit 5
trap 'echo saved; exit' USR1
scontrol requeue $SLURM_JOB_ID
sleep 600 & wait
"""


def example(language):
    (code,) = re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)
    return code


@pytest.fixture
def lab(ana):
    lab = ana.create_lab(size="XL")
    yield lab
    ana.post(f"{lab.path}/stop").expect(202)


def test_the_manuals_sweep_runs_as_it_says(lab):
    # Its workspace is then on a node that has cards.
    beside = {"gpus": 1, "vram": "1Gi", "gpu_model": "NVIDIA GeForce RTX 3090"}
    files = {"sweep.sh": example("bash")}
    log = in_a_terminal(lab, example("sh") + "cat all.txt", files, **beside)
    assert re.search(rf"^{lab.name[:11]}\S* +up +infinite +\S+ +\w+ gpu:a100:5$", log, re.MULTILINE)
    assert "sbatch: It fits." in log
    assert re.search(r"\d+ +\S+ +wrap +\S+ PD +0:00 +1 \(BeginTime\)", log)
    done = r"^\d+_(\d) +COMPLETED +00:00:\d\d +\d+K +00:00:\d\d +1G +1 $"
    assert re.findall(done, log, re.MULTILINE) == ["0", "1", "2"], log
    assert re.search(r"^\d+ +CANCELLED ", log, re.MULTILINE)
    assert log.splitlines()[-3:] == [f"seed {index} of 3" for index in range(3)]
    jobs = lab.client.get(f"{lab.path}/jobs").body["items"]
    assert {job.get("title"): job["reserved"]["gpus"] for job in jobs if job["started"]} == {
        None: 1,
        "sweep": 1,
        "wrap": 0,
    }


def test_unmodified_submitit_runs_a_function_and_an_array(lab):
    log = in_a_terminal(lab, "python3 main.py", {"main.py": example("python")})
    assert log.splitlines()[-2:] == ["1024", "[4, 9]"]
    titles = [job.get("title") for job in lab.client.get(f"{lab.path}/jobs").body["items"]]
    assert titles == ["submitit", "submitit", None]


def test_a_script_queues_itself_again_gets_its_signal_and_keeps_its_output(lab):
    script = """
        export SEED=7; sbatch -W -o out.txt job.sh '$x' || echo $?; cat out.txt err.txt
        sacct -nPD --name job.sh -o State,Restarts
    """
    log = in_a_terminal(lab, script, {"job.sh": REQUEUES}).splitlines()
    assert log[1:5] == ["5", "$x 7 job.sh 1 first", "saved", "$x 7 job.sh 1 1"]
    assert log.count("trouble") == 2
    assert log[-2:] == ["REQUEUED|0", "FAILED|1"]


@pytest.mark.usefixtures("no_bookings_left")
def test_spare_is_a_qos_and_a_booking_is_a_reservation(ana):
    lab = ana.create_lab()
    asked = {"gpu_model": "A100", "start": in_seconds(86400), "hours": 1}
    booking = ana.post(f"{lab.path}/bookings", asked).expect(201).body
    script = """
        sbatch -c 5 --wrap true || true
        id=$(sbatch --parsable --qos=spare --reservation=mine --begin=now+1hour --wrap true)
        squeue -h -j $id -o %q
        scontrol update JobId=$id QOS=normal
        squeue -h -j $id -o %q
        scancel $id
        scontrol show reservation
    """
    _refusal, offer, warning, *shown, name, cards = in_a_terminal(lab, script).splitlines()
    assert (offer, shown) == ("Run on spare CPUs: add --qos=spare", ["spare", "normal"])
    assert "uses its lab's booking by itself" in warning
    assert name.startswith(f"ReservationName={booking['id']} StartTime=")
    assert cards.split() == ["TRES=gres/gpu=1", f"Accounts={lab.name}", "State=INACTIVE"]


def test_parts_of_an_array_are_listed_and_cancelled(lab):
    script = """
        id=$(sbatch --parsable --array=0-999%1 --mem=256M --wrap 'sleep 600')
        until squeue -h -t R -j $id | grep -q .; do sleep 0.2; done
        scancel "${id}_[2-3%1]" ${id}_5
        squeue -h -j $id -o '%K %t %r'
        scancel -t PENDING $id
        sacct -nP -j ${id}_0,${id}_999 -o State
        scancel $id.0 || scancel $id
    """
    assert in_a_terminal(lab, script).splitlines()[1:5] == [
        "1,4,6-999%1 PD JobArrayTaskLimit",
        "0 R None",
        "RUNNING",
        "CANCELLED",
    ]


def test_a_folder_that_ties_a_job_to_a_full_node_is_copied_to_a_volume(lab):
    lab.create_volume("team", storage_class="shared").expect(201)
    script = """
        mkdir project; cd project; echo mine > input.txt
        card='--gpus 1 --gpu-model NVIDIA-A100-SXM4-80GB --vram 8Gi'
        lab run $card --name tied -- true
        lab run $card --copy-to team -f -- cat input.txt
        lab cancel tied
        lab run --gpus 1 --wait -- true  # On as much of a card as this node has
    """
    log = in_a_terminal(lab, script, gpus=1, vram="4Gi", gpu_model="NVIDIA GeForce RTX 3090")
    assert "login-workspace ties it to a node that has no room for it" in log
    assert "Add: --copy-to team" in log
    assert "\nmine\n" in log
