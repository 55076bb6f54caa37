"""Finding the notebook or job that a run's token belongs to, for as long as it runs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from labspawner.core.base.refusals import Code, Kind, refuse
from labspawner.core.base.text import _
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK
from labspawner.core.model.labs import Lab, Person
from labspawner.hub.compat.account_listeners import pending_changes
from labspawner.hub.run_tokens import RunId, RunTokens
from labspawner.hub.web.handlers import LabsHandler


@dataclass(frozen=True)
class Run:
    """A run that goes on, and who it acts as."""

    id: RunId
    lab: Lab
    person: Person
    options: Mapping[str, Any]
    workspace_of: str | None
    may_open_files: bool = True


def tokens_of(handler: LabsHandler) -> RunTokens:
    return RunTokens(handler.settings["cookie_secret"])


def find_run(handler: LabsHandler, token: str) -> Run:
    id = tokens_of(handler).read_token(token)
    if (run := _running(handler, id) if id else None) is None:
        text = _("This token's notebook or job has ended, and the token with it.")
        raise refuse(Code.NOT_ALLOWED, text if id else _("Sign in, or send an API token."))
    pending_changes.refuse_for(run.person.name)
    return run


def _running(handler: LabsHandler, id: RunId) -> Run | None:
    cache = handler.runtime.cache
    lab, person = cache.snapshot().labs.with_id(id.lab_id), handler.people.find(id.user)
    if lab is None or person is None:
        return None
    person = replace(person, only_lab=lab.name)
    if id.kind is Kind.JOB:
        job = cache.workloads.jobs.get((lab.name, id.name))
        if job is None or (job.launch, job.user) != (id.launch, id.user) or job.outcome:
            return None
        return Run(id, lab, person, job.options, job.spec.workspace_of, job.may_open_files)
    notebook = handler.servers.find(id.user, id.name)
    if notebook is None or notebook.launch != id.launch:
        return None
    return Run(id, lab, person, notebook.options, id.name or DEFAULT_NOTEBOOK)
