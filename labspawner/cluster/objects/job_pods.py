"""Turning a notebook's pod into a job's."""

import json
from datetime import timedelta
from math import ceil
from posixpath import join, normpath, split, splitext

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.cluster.objects.kit import kit_of
from labspawner.cluster.objects.pods import literal, set_variables
from labspawner.cluster.objects.sources import as_one_file
from labspawner.core.base.paths import HOME
from labspawner.core.base.resources import CORE, MIB
from labspawner.core.model.job_spec import Batch
from labspawner.core.model.jobs import Job
from labspawner.core.model.policy import Partition
from labspawner.core.model.request import Plan

_SUPERVISOR = as_one_file("cluster.scripts.job_supervisor")
_NOTEBOOK_RUNNER = as_one_file("cluster.scripts.notebook_runner")
_SPARE_SECONDS = 10
_HUBS_VARIABLES = ("JUPYTERHUB_", "JPY_")
_HUB_ACCESS = "hub.jupyter.org/network-access-hub"


def make_pod_a_job(pod: Json, job: Job, plan: Plan, partition: Partition) -> None:
    """Give the pod the job's command. The image's own entry point still runs first."""
    spec, time_limit = pod["spec"], job.spec.time_limit(partition)
    main, *helpers = spec["containers"]
    seconds = time_limit.total_seconds() if time_limit else float("inf")
    limits = [str(seconds), str(job.spec.grace_seconds), job.spec.signal]
    supervisor = ["python3", "-I", "-c", _SUPERVISOR, *limits]
    main["args"] = list(map(literal, (*supervisor, *command_line(job))))
    main["env"] = [
        each
        for each in main.get("env", ())
        if each["name"] == "JUPYTERHUB_USER" or not each["name"].startswith(_HUBS_VARIABLES)
    ]
    variables = _variables(job, plan, partition)
    set_variables(main, {name: literal(value) for name, value in variables.items()})
    for key in ("ports", "livenessProbe", "readinessProbe", "startupProbe"):
        main.pop(key, None)
    # As sidecars, helpers end when the command does.
    sidecars = [{**each, "restartPolicy": "Always"} for each in helpers]
    spec |= {
        "containers": [main],
        "initContainers": [*spec.get("initContainers", ()), *sidecars],
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": job.spec.grace_seconds + _SPARE_SECONDS,
    }
    notes = pod["metadata"]["annotations"]
    if kit_of(spec) is None:
        pod["metadata"]["labels"].pop(_HUB_ACCESS, None)
    else:
        notes[labelling.REPORTS] = "true"
    notes.pop(labelling.TIME_LIMIT, None)
    if time_limit:
        notes |= time_limit_note(time_limit)


def time_limit_note(limit: timedelta) -> dict[str, str]:
    return {labelling.TIME_LIMIT: str(ceil(limit.total_seconds()))}


def command_line(job: Job) -> list[str]:
    """The command to run. A notebook file's results go into a copy beside it."""
    spec = job.spec
    if spec.command:
        return spec.command
    path = spec.notebook or ""
    if not spec.working_folder:
        # Relative to the folder in which the pod starts, which is the home unless the site says so.
        path = normpath(join(HOME, path)).removeprefix(f"{HOME}/")
    results = f"{splitext(split(path)[1])[0]}.{job.name}.ipynb"
    # With "-c" alone, a file of the user's named like a library would be imported in its place.
    runner = f"import sys; del sys.path[0]\n{_NOTEBOOK_RUNNER}"
    return ["python3", "-c", runner, path, results, json.dumps(spec.parameters or {})]


def _variables(job: Job, plan: Plan, partition: Partition) -> dict[str, str]:
    spec = job.spec
    variables = {
        "LAB_JOB": job.task.array if job.task else job.name,
        "LAB_JOB_REQUEUES": str(job.requeues),
        "PYTHONUNBUFFERED": "1",
    }
    if job.task:
        variables["LAB_TASK"] = str(job.task.index)
    if spec.working_folder:
        variables["LAB_FOLDER"] = spec.working_folder
    if spec.slurm:
        batch = spec.slurm.model_dump(exclude={"submit_dir"})
        variables["LAB_BATCH"] = json.dumps(batch, ensure_ascii=False)
        variables |= _slurm_variables(job, spec.slurm, plan, partition)
    return variables


def _slurm_variables(job: Job, batch: Batch, plan: Plan, partition: Partition) -> dict[str, str]:
    """Those of sbatch(1) that the hub knows. The supervisor adds the host's name."""
    cpus, gpus = max(1, plan.cpu // CORE), plan.workload.gpus
    known: dict[str, object] = {
        **dict.fromkeys(("JOB_ID", "JOBID"), job.own_number),
        **dict.fromkeys(("JOB_NUM_NODES", "NNODES", "TASKS_PER_NODE"), 1),
        # To some programs these mean that Slurm has started all their processes.
        **dict.fromkeys(("NTASKS", "NPROCS"), 1 if batch.counts_tasks else None),
        **dict.fromkeys(("NODEID", "PROCID", "LOCALID", "GTIDS"), 0),
        **dict.fromkeys(("CPUS_PER_TASK", "CPUS_ON_NODE", "JOB_CPUS_PER_NODE"), cpus),
        "JOB_NAME": job.spec.title or job.name,
        "JOB_USER": job.user,
        "JOB_ACCOUNT": job.lab,
        "JOB_PARTITION": partition.name or job.lab,
        "MEM_PER_NODE": plan.memory // MIB,
        "SUBMIT_DIR": batch.submit_dir,
        "GPUS_ON_NODE": gpus or None,
        "JOB_GPUS": ",".join(map(str, range(gpus))) or None,
        "RESTART_COUNT": job.requeues or None,
    }
    if job.task:
        indices = job.array.indices
        known |= {
            "ARRAY_JOB_ID": job.number,
            "ARRAY_TASK_ID": job.task.index,
            "ARRAY_TASK_COUNT": len(indices),
            "ARRAY_TASK_MIN": indices[0],
            "ARRAY_TASK_MAX": indices[-1],
            "ARRAY_TASK_STEP": indices.step if isinstance(indices, range) else 1,
        }
    return {f"SLURM_{name}": str(value) for name, value in known.items() if value is not None}
