"""How a job's run ended, read from its pod."""

from signal import SIGTERM

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import TIME_LIMIT, annotations_of, is_deleting, read_time
from labspawner.cluster.pods.diagnosis import ending
from labspawner.cluster.pods.diagnosis.status import latest_exit, main_status
from labspawner.cluster.scripts.exit_codes import NO_SUCH_NOTEBOOK, NOT_A_NOTEBOOK
from labspawner.cluster.scripts.job_supervisor import TIME_IS_UP, warning_seconds
from labspawner.core.base.refusals import OUT_OF_MEMORY, Problem
from labspawner.core.base.text import _, quoted
from labspawner.core.model.jobs import Job

_TOLD_TO_STOP = 128 + SIGTERM


def result_of(job: Job, pod: Json, *, is_gone: bool) -> tuple[int | None, Problem | None]:
    """Its exit code, if it has one, and what went wrong, if anything did."""
    main = main_status(pod)
    code = latest_exit(main).get("exitCode")
    if problem := ending.disruption(pod):
        return None, problem
    if code is None:
        return None, ending.why_it_ended(pod, is_gone) or Problem(
            "pod_failed", _("The cluster ended it.")
        )
    if code == _TOLD_TO_STOP and (is_gone or is_deleting(pod)):
        return code, ending.why_it_ended(pod, is_gone)
    if code == TIME_IS_UP and _has_had_its_time(job, pod):
        return code, Problem("time_limit", _("It reached its time limit."))
    if code == 0 and latest_exit(main).get("reason") != "OOMKilled":
        return 0, None
    if job.spec.notebook and code in (NO_SUCH_NOTEBOOK, NOT_A_NOTEBOOK):
        text = _("There is no notebook file {path}.", path=quoted(job.spec.notebook))
        if code == NOT_A_NOTEBOOK:
            text = _("{path} cannot be read as a notebook.", path=quoted(job.spec.notebook))
        return code, Problem("bad_notebook", text, ending.why_it_exited(pod, main, text).details)
    exited = _("Its command exited with code {code}.", code=code)
    problem = ending.why_it_exited(pod, main, exited)
    return code, problem if problem.code == OUT_OF_MEMORY else Problem(
        "exited", exited, problem.details
    )


def _has_had_its_time(job: Job, pod: Json) -> bool:
    """Whether it ran until its time limit's signal.

    A command of its own can exit with the supervisor's code, as `timeout` does.
    """
    began, ended = (
        read_time(pod["status"].get("startTime")),
        read_time(latest_exit(main_status(pod)).get("finishedAt")),
    )
    limit = int(annotations_of(pod).get(TIME_LIMIT) or 0)
    if not (limit and began and ended):
        return False
    warned_after = limit - warning_seconds(limit, job.spec.grace_seconds)
    # Kubernetes' times are whole seconds, and the annotation is rounded up.
    return (ended - began).total_seconds() > warned_after - 2
