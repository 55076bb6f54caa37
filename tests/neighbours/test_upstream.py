import os
from pathlib import Path

import pytest
import yaml

from tests.rig.neighbours import (
    PIPELINES,
    PIPELINES_FLAGS,
    check_a_pipelines_step,
    installed,
    walk_with_kueue,
)


def source(variable, file):
    path = Path(os.environ.get(variable, ""), file)
    if not path.exists():
        pytest.fail(f"Set {variable} to a local checkout, which has {file}.")
    return path


def test_kueue(hub, ana):
    for plural in ("localqueues", "clusterqueues"):
        crd = source("KUEUE_SOURCE", f"config/components/crd/bases/kueue.x-k8s.io_{plural}.yaml")
        hub.kubectl("apply", "--server-side", "-f", crd)
    walk_with_kueue(hub, ana)


def test_kubeflow_pipelines(hub, ana):
    base = "manifests/kustomize/base"
    hub.kubectl(
        "apply",
        "-f",
        source("KFP_SOURCE", f"{base}/installs/multi-user/view-edit-cluster-roles.yaml"),
    )
    with installed(hub, PIPELINES_FLAGS, PIPELINES):
        lab = ana.create_lab()
        check_a_pipelines_step(hub, lab)
        assert [each for each in hub.failures() if each["check"] in ("rights", "policy")] == []

    # A step gets nothing that KFP's own role for runs does not have.
    theirs = yaml.safe_load(
        source("KFP_SOURCE", f"{base}/pipeline/pipeline-runner-role.yaml").read_text()
    )
    readable = {
        resource
        for rule in theirs["rules"]
        if "" in rule["apiGroups"] and {"get", "*"} & {*rule["verbs"]}
        for resource in rule["resources"]
    }
    ours = hub.kube.get("clusterroles", None, "labspawner:jupyterhub:pipeline-runs")["rules"]
    assert {resource for rule in ours for resource in rule["resources"]} <= readable
