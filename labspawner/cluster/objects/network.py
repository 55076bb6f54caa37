"""Whom a lab's pods may hear from and talk to: the same as notebooks in the hub's namespace."""

from collections.abc import Iterable, Mapping

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import Site

NAMESPACE_NAME = "kubernetes.io/metadata.name"

# Other labs, the nodes and a cloud's metadata service are all in these.
_PRIVATE_RANGES = [
    "10.0.0.0/8",
    "100.64.0.0/10",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.168.0.0/16",
]
PEERS = {"ingress": "from", "egress": "to"}


def network_policy_spec(site: Site, at_home: Iterable[Json], notebook: Mapping[str, str]) -> Json:
    """A lab's network policy, with the rules that select notebooks in the hub's namespace.

    `at_home` are the specs of the policies there, and `notebook` is a notebook's labels. The result
    is as the API server stores it, defaults included, so that it compares equal.
    """
    home = {"matchLabels": {NAMESPACE_NAME: site.namespace}}
    models = [spec for spec in at_home if selects(spec.get("podSelector", {}), notebook)]
    spec: Json = {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]}
    for direction, fallback in _fallback(home).items():
        rules = rules_of(models, direction)
        if rules is None:
            spec[direction] = fallback
        elif rules:
            spec[direction] = [_seen_from_a_lab(rule, PEERS[direction], home) for rule in rules]
    return spec


def rules_of(specs: Iterable[Json], direction: str) -> list[Json] | None:
    """What the policies allow together, or None if none of them limits this direction."""
    limiting = [spec for spec in specs if direction.title() in spec.get("policyTypes", ())]
    return [rule for spec in limiting for rule in spec.get(direction) or ()] if limiting else None


def selects(selector: Json, labels: Mapping[str, str]) -> bool:
    def is_met(line: Json) -> bool:
        if line["operator"] in ("Exists", "DoesNotExist"):
            return (line["key"] in labels) is (line["operator"] == "Exists")
        return (labels.get(line["key"]) in line["values"]) is (line["operator"] == "In")

    has_labels = selector.get("matchLabels", {}).items() <= labels.items()
    return has_labels and all(map(is_met, selector.get("matchExpressions", ())))


def _seen_from_a_lab(rule: Json, key: str, home: Json) -> Json:
    """A rule in which each peer that names no namespace gets the hub's, which it implied."""
    if key not in rule:
        return rule
    peers = [
        peer if "ipBlock" in peer else {"namespaceSelector": home, **peer} for peer in rule[key]
    ]
    return {**rule, key: peers}


def _fallback(home: Json) -> dict[str, list[Json]]:
    components = {"key": "component", "operator": "In", "values": ["hub", "proxy", "autohttps"]}
    hub_and_proxy = {"namespaceSelector": home, "podSelector": {"matchExpressions": [components]}}
    return {
        "ingress": [{"from": [hub_and_proxy]}],
        "egress": [
            {"to": [hub_and_proxy], "ports": _ports("TCP", 8081, 8000, 8080, 8443)},
            {"ports": _ports("UDP", 53) + _ports("TCP", 53)},
            {"to": [{"ipBlock": {"cidr": "0.0.0.0/0", "except": _PRIVATE_RANGES}}]},
        ],
    }


def _ports(protocol: str, *numbers: int) -> list[Json]:
    return [{"protocol": protocol, "port": number} for number in numbers]
