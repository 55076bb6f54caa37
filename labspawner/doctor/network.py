"""Whether the network policies let the hub and the proxy talk with a lab's notebooks."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass

from labspawner.cluster.client.api import NETWORK_POLICIES, PODS, Json
from labspawner.cluster.client.labelling import labels_of
from labspawner.cluster.objects.network import (
    NAMESPACE_NAME,
    PEERS,
    network_policy_spec,
    rules_of,
    selects,
)
from labspawner.doctor.findings import Finding, failed, ok
from labspawner.doctor.subject import Subject


@dataclass(frozen=True)
class Party:
    """A pod, the port on which it serves by number and by name, and its namespace's policies."""

    namespace: Mapping[str, str]
    labels: Mapping[str, str]
    port: tuple[int, str]
    policies: Sequence[Json]


def reaches(caller: Party, server: Party) -> bool:
    """Whether both sides' policies allow a call.

    Rules by address do not count, since some network plugins never apply them to pods.
    """
    return _allows(caller, "egress", server, server.port) and _allows(
        server, "ingress", caller, server.port
    )


def _allows(party: Party, direction: str, other: Party, port: tuple[int, str]) -> bool:
    def is_other(peer: Json) -> bool:
        if "ipBlock" in peer or not selects(peer.get("podSelector", {}), other.labels):
            return False
        if "namespaceSelector" in peer:
            return selects(peer["namespaceSelector"], other.namespace)
        return other.namespace == party.namespace

    def is_port(entry: Json) -> bool:
        first = entry.get("port", port[0])
        covers = first in port or (
            isinstance(first, int) and first <= port[0] <= entry.get("endPort", 0)
        )
        return entry.get("protocol", "TCP") == "TCP" and covers

    def covers(rule: Json) -> bool:
        peers, ports = rule.get(PEERS[direction]), rule.get("ports")
        return (not peers or any(map(is_other, peers))) and (not ports or any(map(is_port, ports)))

    own = [spec for spec in party.policies if selects(spec.get("podSelector", {}), party.labels)]
    rules = rules_of(own, direction)
    return rules is None or any(map(covers, rules))


async def policies(subject: Subject) -> AsyncIterator[Finding]:
    site, api = subject.site, subject.api
    pods = await api.get(PODS.path(site.namespace), labelSelector="component in (hub,proxy)")
    if not (subject.report and pods["items"]):
        return
    at_home = [
        item["spec"] for item in (await api.get(NETWORK_POLICIES.path(site.namespace)))["items"]
    ]
    labels = subject.report["notebook_labels"]
    notebook = Party(
        {NAMESPACE_NAME: f"{site.prefix}any", **site.labels("any")},
        {**labels, **site.labels("any")},
        (8888, "notebook-port"),
        [network_policy_spec(site, at_home, labels)],
    )
    blocked = {}
    for pod in pods["items"]:
        name = labels_of(pod)["component"]
        party = Party({NAMESPACE_NAME: site.namespace}, labels_of(pod), (8081, "http"), at_home)
        values = "hub.networkPolicy" if name == "hub" else "proxy.chp.networkPolicy"
        if not reaches(party, notebook):
            blocked[f"The {name} cannot reach notebooks in labs."] = f"{values}.egress"
        if name == "hub" and not reaches(notebook, party):
            blocked["Notebooks in labs cannot reach the hub."] = f"{values}.ingress"
    for message, value in blocked.items():
        remedy = (
            f"Your {value} needs the rule from helm-values/base.yaml. Helm does not merge lists."
        )
        yield failed("network", message, remedy)
    if not blocked:
        yield ok("network", "The policies let the hub and the proxy talk with notebooks in labs.")
