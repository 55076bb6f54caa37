"""What the kit needs from the hub where no run's token can be had."""

from typing import Any

from jupyterhub.utils import url_escape_path, url_path_join

from labspawner.cluster.objects.kit import COMMAND
from labspawner.core.base.text import _
from labspawner.core.model.labs import LabState
from labspawner.hub.web.handlers import LabsHandler
from labspawner.hub.web.runs import tokens_of
from labspawner.operations.access import LAB_WAS_DELETED
from labspawner.operations.servers import NotebookState

_LONGEST_TICKET = 4096


class CommandFile(LabsHandler):
    """The `lab` command, for a laptop. It is the same for everyone, and needs no sign-in."""

    def get(self) -> None:
        self.set_header("Content-Type", "text/x-python; charset=utf-8")
        self.set_header("Content-Disposition", 'attachment; filename="lab"')
        self.finish(COMMAND)


class Ending(LabsHandler):
    """Whether a notebook has stopped, and why, for a JupyterLab that has lost its server.

    The page may be on another origin, so it shows its ticket, and cookies play no part.
    """

    def check_xsrf_cookie(self) -> None:
        """The request changes nothing. It is a POST so that the ticket reaches no log."""

    def get_current_user_cookie(self) -> Any:
        return None

    def post(self) -> None:
        self.set_header("Access-Control-Allow-Origin", "*")
        ticket = self.request.body[:_LONGEST_TICKET].decode(errors="replace")
        run = tokens_of(self).read_ticket(ticket, self.runtime.events.clock().date())
        if run is None:
            self.set_status(403)
            return
        notebook = self.servers.find(run.user, run.name)
        is_over = notebook is None or notebook.launch != run.launch
        is_stopping = notebook is not None and notebook.state is NotebookState.STOPPING
        why = notebook.problem if notebook and notebook.lab_id == run.lab_id else None
        if is_stopping and not is_over:
            why = self.servers.why_it_stops(run.user, run.name)
        reason = why.text if why else None
        if notebook and notebook.launch in (None, run.launch) and notebook.lab_id == run.lab_id:
            # Every other stop leaves a reason.
            reason = reason or _("{user} stopped it.", user=run.user)
        parts = map(url_escape_path, filter(None, (run.user, run.name)))
        start_url = url_path_join(self.hub.base_url, "user", *parts, "/")
        lab = self.runtime.cache.labs.by_name.with_id(run.lab_id)
        if self.runtime.cache.known and (lab is None or lab.state is LabState.DELETING):
            reason, start_url = LAB_WAS_DELETED.text, None
        self.finish(
            {
                "has_stopped": is_over or is_stopping,
                "reason": self.language.say(reason)
                if reason and (is_over or is_stopping)
                else None,
                "start_url": start_url,
            }
        )
