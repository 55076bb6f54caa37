"""The stage of a pod that has no node yet."""

import re

from labspawner.cluster.cache.events import NOT_PROVISIONED
from labspawner.cluster.pods.diagnosis.stages import (
    PATIENCE_SECONDS,
    Facts,
    Stage,
    failing,
    is_transient,
)
from labspawner.cluster.pods.diagnosis.status import condition
from labspawner.core.base.refusals import Code, Problem
from labspawner.core.base.text import _, quoted

QUEUED = _("Queued. It starts when the cluster's queue gives it its turn.")

_PERCENT = 25
# Of the cluster autoscaler and of Karpenter.
_NODE_ON_ITS_WAY = ("TriggeredScaleUp", "Nominated")
_NO_NEW_NODE = ("FailedScaleUp", NOT_PROVISIONED)
# An autoscaler may go on to another zone or type of machine.
_OTHER_STOCK_SECONDS = 120
# The claim of a pod that has just ended counts until it has been collected.
_CLAIM_QUOTA_SECONDS = 30
# Of the scheduler, with a device plugin or DRA, and of HAMi's versions.
_NO_CARD = (
    "Insufficient nvidia.com/",
    "Insufficient amd.com/",
    "Card",
    "InsufficientDevice",
    "NodeUnfitPod",
    "no available node",
    "node not fit pod",
    "node unregistered",
    "ExclusiveDeviceAllocateConflict",
    "cannot allocate all claims",
)
_NO_ROOM = ("Insufficient cpu", "Insufficient memory", "Too many pods")
_OTHER_RESOURCE = re.compile(r"Insufficient (?!cpu|memory|nvidia\.com/|amd\.com/)([\w./-]*\w)")
_OUT_OF_REACH = ("volume node affinity", "PersistentVolume's node affinity")


def before_scheduling(facts: Facts) -> Stage:
    pod = facts.pod
    if gates := [gate["name"] for gate in pod["spec"].get("schedulingGates") or ()]:
        return Stage(15, QUEUED, ", ".join(gates), slow=True)
    if facts.making_room:
        return Stage(_PERCENT, _("{step}.", step=facts.making_room), slow=True)
    if stage := _without_its_volumes(facts) or _without_its_devices(facts):
        return stage

    verdict = condition(pod, "PodScheduled", "False")
    message = verdict.get("message", "")
    # The scheduler says the second of a claim that it has yet to hear of.
    is_about_claims = "unbound immediate" in message or 'persistentvolumeclaim "' in message
    if verdict.get("reason") != "Unschedulable" or is_about_claims:
        for label, events in facts.unbound_claims.items():
            if events:
                text = _("Waiting for the storage system to create {volume}.", volume=label)
                return Stage(22, text, [*events.values()][-1], slow=True)
        return Stage(20, _("Finding a node and preparing the workspace."))
    if pod["status"].get("nominatedNodeName"):
        return Stage(_PERCENT, _("Work of a lower priority is making room for it."), slow=True)
    if stage := _without_a_new_node(facts):
        return stage
    if any(reason in facts.events for reason in _NODE_ON_ITS_WAY) or (
        facts.fits_a_pool and "NotTriggerScaleUp" not in facts.events
    ):
        text = _("A node is starting for it. This can take several minutes.")
        return Stage(_PERCENT, text, message, slow=True)
    details = " ".join(filter(None, (message, facts.events.get("NotTriggerScaleUp"))))
    # Not the problem's own words, since the hub may yet choose other cards.
    words = _("The scheduler has not found room for it yet.")
    return Stage(
        _PERCENT, words, details, False, _unschedulable(message, details), PATIENCE_SECONDS
    )


def _without_a_new_node(facts: Facts) -> Stage | None:
    """The stage if an autoscaler was to add a node, and its last word is that it could not."""
    about_nodes = (*_NODE_ON_ITS_WAY, *_NO_NEW_NODE, "NotTriggerScaleUp")
    *earlier, last = ["", *(reason for reason in facts.events if reason in about_nodes)]
    text = _("The cluster could not add a node for it. Try again later, or ask for other hardware.")
    if last == "NotTriggerScaleUp":
        # Otherwise it may only mean that the node on its way has brought its group to its most.
        if earlier[-1] == "FailedScaleUp" or "failed scale-up" in facts.events[last]:
            details = facts.events.get("FailedScaleUp", facts.events[last])
            return failing(_PERCENT, Problem(Code.CLUSTER_FULL, text, details))
    elif last in _NO_NEW_NODE and (facts.fits_a_pool or any(earlier)):
        problem = Problem(Code.CLUSTER_FULL, text, facts.events[last])
        words = _("The cloud has no node for it just now. The cluster is trying for another.")
        return Stage(_PERCENT, words, problem.details, True, problem, _OTHER_STOCK_SECONDS)
    return None


def _without_its_devices(facts: Facts) -> Stage | None:
    """The stage if its DRA claim could not be made, which the API server does not tell the pod."""
    spec, status = facts.pod["spec"], facts.pod["status"]
    message = facts.events.get("FailedResourceClaimCreation")
    templated = [
        each for each in spec.get("resourceClaims", ()) if "resourceClaimTemplateName" in each
    ]
    if not message or len(status.get("resourceClaimStatuses", ())) >= len(templated):
        return None
    if "exceeded quota" in message:
        text = _("Kubernetes' own count says that the lab is full. Try again in a minute.")
        problem = Problem(Code.LAB_FULL, text, message)
    else:
        text = _("The environment is set up wrongly and cannot start. Tell an administrator.")
        problem = Problem("bad_configuration", text, message)
    words = _("Waiting for Kubernetes to make its claim on a GPU.")
    return Stage(_PERCENT, words, message, problem=problem, patience=_CLAIM_QUOTA_SECONDS)


def _without_its_volumes(facts: Facts) -> Stage | None:
    for name in facts.missing_claims:
        text = _(
            "It needs a volume named {name}, which its lab does not have. Tell an administrator.",
            name=quoted(name),
        )
        return failing(_PERCENT, Problem("volume_missing", text), PATIENCE_SECONDS)
    for label, events in facts.unbound_claims.items():
        message = events.get("ProvisioningFailed")
        if message and not is_transient(message) and "ProvisioningSucceeded" not in events:
            text = _(
                "The storage system could not create {volume}. Try a smaller size or another "
                "storage class, or tell an administrator.",
                volume=label,
            )
            return failing(_PERCENT, Problem("volume_not_created", text, message), PATIENCE_SECONDS)
    return None


def _unschedulable(message: str, details: str) -> Problem:
    reasons = message.partition("preemption:")[0]
    if "ResourceQuotaNotFit" in reasons:
        text = _("Kubernetes' own count says that the lab is full. Try again in a minute.")
        return Problem(Code.LAB_FULL, text, details)
    if other := _OTHER_RESOURCE.search(reasons):
        text = _(
            "No node has the {resource} free that this environment needs. Try again later, or "
            "tell an administrator.",
            resource=other[1],
        )
        return Problem("unschedulable", text, details)
    # Nodes without any card lack one too, so cards are blamed only where nothing else is short.
    if any(sign in reasons for sign in _NO_CARD) and not any(sign in reasons for sign in _NO_ROOM):
        text = _(
            "The cluster, not your lab, is full: no card is free for it. Try again, or ask for "
            "less."
        )
        return Problem(Code.CLUSTER_FULL, text, details)
    if any(sign in reasons for sign in _NO_ROOM):
        text = _(
            "The cluster, not your lab, is full: no node has room for it. Try again, or ask for "
            "less."
        )
        return Problem(Code.CLUSTER_FULL, text, details)
    if any(sign in reasons for sign in _OUT_OF_REACH):
        text = _("No node that suits it can reach its volumes. Tell an administrator.")
    else:
        text = _(
            "No node of the cluster accepts this environment. "
            "Choose another environment, or tell an administrator."
        )
    return Problem("unschedulable", text, details)
