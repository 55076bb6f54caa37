"""What Kubeflow Pipelines needs of a notebook, of a run's pods and of their namespace."""

from ipaddress import ip_network

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import Site
from labspawner.cluster.objects.network import NAMESPACE_NAME
from labspawner.cluster.objects.references import ROLE_BINDING, SERVICE_ACCOUNT, Reference
from labspawner.core.base.text import _
from labspawner.core.model.policy import Configuration

NAME = "kubeflow-pipelines"
ACCOUNT = "default-editor"
ROLE = "kubeflow-pipelines-edit"
_FOLDER = "/var/run/secrets/kubeflow/pipelines"
_VOLUME = "volume-kf-pipeline-token"
_TOKEN = {"audience": "pipelines.kubeflow.org", "expirationSeconds": 7200, "path": "token"}

CONFIGURATION = Configuration(
    "Kubeflow Pipelines",
    _(
        "Lets kfp.Client() run pipelines on this lab's budget. Any member can then create pods in "
        "the lab, and so read the other members' workspaces."
    ),
    {"KF_PIPELINES_SA_TOKEN_PATH": f"{_FOLDER}/token"},
    volumes=({"name": _VOLUME, "projected": {"sources": [{"serviceAccountToken": _TOKEN}]}},),
    mounts=({"name": _VOLUME, "mountPath": _FOLDER, "readOnly": True},),
    service_account=ACCOUNT,
)

NAMESPACE_LABELS = {
    "pipelines.kubeflow.org/enabled": "true",
    "app.kubernetes.io/part-of": "kubeflow-profile",
}

API_SERVER = "default", "kubernetes"
"""The namespace and name of the EndpointSlice that has the API server's addresses."""

# What a step's driver and launcher read. KFP's own role also reads pods, whose specs have the
# members' tokens, and deletes claims, which would reach their workspaces.
RUN_RULES: list[Json] = [
    {"apiGroups": [""], "resources": [plural], "verbs": ["get"], "resourceNames": [name]}
    for plural, name in (("configmaps", "kfp-launcher"), ("secrets", "mlpipeline-minio-artifact"))
]


def run_role(site: Site) -> str:
    return f"labspawner:{site.namespace}:pipeline-runs"


def objects(site: Site) -> dict[Reference, Json]:
    """The account and its bindings, which each lab gets as it gets the copied Secrets."""

    def binding(role: str) -> Json:
        return {
            "metadata": {"resourceVersion": "1"},
            "roleRef": {
                "apiGroup": "rbac.authorization.k8s.io",
                "kind": "ClusterRole",
                "name": role,
            },
            "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT}],
        }

    return {
        Reference(SERVICE_ACCOUNT, ACCOUNT): {"metadata": {"resourceVersion": "1"}},
        Reference(ROLE_BINDING, NAME): binding(ROLE),
        Reference(ROLE_BINDING, f"{NAME}-runs"): binding(run_role(site)),
    }


def egress(api_server: Json) -> list[Json]:
    """The network rules to Kubeflow's namespace, and to the API server with these endpoints."""
    # Every port, since a run's pods also talk to the metadata and artifact stores there.
    rules: list[Json] = [
        {"to": [{"namespaceSelector": {"matchLabels": {NAMESPACE_NAME: "kubeflow"}}}]}
    ]
    # A policy sees the address behind the Service, which is usually a private one.
    endpoints = api_server.get("endpoints") or ()
    if addresses := sorted({address for each in endpoints for address in each["addresses"]}):
        peers = [{"ipBlock": {"cidr": str(ip_network(each))}} for each in addresses]
        ports = [{"protocol": "TCP", "port": each["port"]} for each in api_server["ports"]]
        rules.append({"to": peers, "ports": ports})
    return rules
