"""What Kubeflow Pipelines needs of a notebook and of its namespace."""

from labspawner.cluster.client.api import Json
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

# Every port, since a run's pods also talk to the metadata and artifact stores there.
EGRESS: Json = {"to": [{"namespaceSelector": {"matchLabels": {NAMESPACE_NAME: "kubeflow"}}}]}

OBJECTS: dict[Reference, Json] = {
    Reference(SERVICE_ACCOUNT, ACCOUNT): {"metadata": {"resourceVersion": "1"}},
    Reference(ROLE_BINDING, NAME): {
        "metadata": {"resourceVersion": "1"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": ROLE},
        "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT}],
    },
}
