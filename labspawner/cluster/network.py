"""Whom a lab's pods may hear from and talk to."""

from labspawner.cluster.api import Json
from labspawner.cluster.markings import Site

# Other labs, the nodes and a cloud's metadata service are all in these.
_PRIVATE_RANGES = [
    "10.0.0.0/8",
    "100.64.0.0/10",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.168.0.0/16",
]


def network_policy_spec(site: Site) -> Json:
    """Written as the API server stores it, defaults included, so that it compares equal."""
    hub_and_proxy = {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}},
        "podSelector": {
            "matchExpressions": [
                {"key": "component", "operator": "In", "values": ["hub", "proxy", "autohttps"]}
            ]
        },
    }
    return {
        "podSelector": {},
        "policyTypes": ["Ingress", "Egress"],
        "ingress": [{"from": [hub_and_proxy]}],
        "egress": [
            {"to": [hub_and_proxy], "ports": _ports("TCP", 8081, 8000, 8080, 8443)},
            {"ports": _ports("UDP", 53) + _ports("TCP", 53)},
            {"to": [{"ipBlock": {"cidr": "0.0.0.0/0", "except": _PRIVATE_RANGES}}]},
        ],
    }


def _ports(protocol: str, *numbers: int) -> list[Json]:
    return [{"protocol": protocol, "port": number} for number in numbers]
