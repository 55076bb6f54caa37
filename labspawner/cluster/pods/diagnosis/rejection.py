"""Why the API server did not take a pod, a Job or a claim."""

from labspawner.cluster.client.api import KubeError
from labspawner.core.base.refusals import Code, Problem
from labspawner.core.base.text import _

# The second is HAMi's webhook, which checks the quota before Kubernetes does.
_OVER_QUOTA = ("exceeded quota", "exceeding resource quota")
# The quota frees what a deleted pod held a moment after our watch does, and a new namespace
# gets its service account, and on OpenShift its range of uids, a moment after its quota.
_LAGGING = (
    *_OVER_QUOTA,
    "status unknown for quota",
    'serviceaccount "default" not found',
    "unable to find annotation openshift.io/",
)
_TOO_PRIVILEGED = ("violates PodSecurity", "security context constraint")
_DENIED = ("is forbidden", "is invalid", "denied the request")


def is_lagging(message: str) -> bool:
    """Whether a rejection may only mean that Kubernetes has not caught up yet."""
    return any(sign in message for sign in _LAGGING)


def why_its_pod_was_denied(message: str) -> Problem | None:
    """The problem in a Job's `FailedCreate` event. None if a later try may succeed."""
    if is_lagging(message):
        return None
    if not any(sign in message for sign in _DENIED):
        return None
    return why_it_was_rejected(KubeError(403, "Forbidden", message))


def why_it_was_rejected(error: KubeError) -> Problem:
    if any(sign in error.message for sign in _OVER_QUOTA):
        text = _("Kubernetes' own count says that the lab is full. Try again in a minute.")
        return Problem(Code.LAB_FULL, text, error.message)
    if "error looking up service account" in error.message and not error.is_transient:
        text = _(
            "Its environment needs a service account that this lab lacks. Tell an administrator."
        )
        return Problem("bad_configuration", text, error.message)
    if "vgpu.hami.io" in error.message and "is privileged" in error.message:
        text = _(
            "Its environment has a privileged container, for which no VRAM cap would hold, so it "
            "gets no GPU. Choose another environment, or tell an administrator."
        )
        return Problem("rejected", text, error.message)
    if any(sign in error.message for sign in _TOO_PRIVILEGED):
        text = _(
            "The cluster's security rules do not allow this environment's user, group or "
            "privileges. Tell an administrator."
        )
        return Problem("rejected", text, error.message)
    if error.is_transient:
        text = _("The cluster did not answer in time. Try again in a moment.")
        return Problem(Code.CLUSTER_UNREACHABLE, text, error.message)
    if error.reason == "AlreadyExists" and error.message.startswith("jobs.batch"):
        return Problem(Code.NAME_TAKEN, _("That name is taken. Choose another."), error.message)
    return Problem("rejected", _("The cluster rejected it. Tell an administrator."), error.message)
