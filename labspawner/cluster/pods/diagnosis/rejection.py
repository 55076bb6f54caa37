"""Why the API server did not take a pod or a claim."""

from labspawner.cluster.client.api import KubeError
from labspawner.core.base.refusals import Code, Problem
from labspawner.core.base.text import _


def why_it_was_rejected(error: KubeError) -> Problem:
    # The second is HAMi's webhook, which checks the quota before Kubernetes does.
    if "exceeded quota" in error.message or "exceeding resource quota" in error.message:
        text = _("Kubernetes' own count says that the lab is full. Try again in a minute.")
        return Problem(Code.LAB_FULL, text, error.message)
    if "error looking up service account" in error.message and not error.passing:
        text = _(
            "Its environment needs a service account that this lab lacks. Tell an administrator."
        )
        return Problem("bad_configuration", text, error.message)
    if error.passing:
        text = _("The cluster did not answer in time. Try again in a moment.")
        return Problem(Code.CLUSTER_UNREACHABLE, text, error.message)
    return Problem("rejected", _("The cluster rejected it. Tell an administrator."), error.message)
