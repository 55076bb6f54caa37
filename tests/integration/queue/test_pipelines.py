import json

from tests.rig.browsing import signed_in
from tests.rig.kube import bare_pod
from tests.rig.neighbours import PIPELINES, PIPELINES_FLAGS, check_a_pipelines_step
from tests.rig.waiting import eventually

RULE = {
    "apiGroups": ["", "argoproj.io"],
    "resources": ["pods", "workflowtaskresults"],
    "verbs": ["create"],
}


def test_it_is_not_offered_by_default(lab):
    lab.launch("work", configurations=["kubeflow-pipelines"]).refused(400, "invalid_option")


def test_a_notebook_gets_a_token_for_pipelines_whose_pods_count_against_the_lab(hub, ana):
    kube = hub.kube
    kube.create(
        "clusterroles", None, {"metadata": {"name": "kubeflow-pipelines-edit"}, "rules": [RULE]}
    )
    hub.apply_manifests(*PIPELINES_FLAGS)
    try:
        with hub.configured(PIPELINES):
            lab = ana.create_lab()
            lab.run("work", configurations=["kubeflow-pipelines"])
            pod, namespace = lab.pod(), lab.namespace
            (asked,) = [
                each["projected"]["sources"][0]["serviceAccountToken"]
                for each in pod["spec"]["volumes"]
                if "kf-pipeline" in each["name"]
            ]

            # What the kubelet asks for, to fill that volume.
            bound = ["--bound-object-kind=Pod", f"--bound-object-name={pod['metadata']['name']}"]
            token = hub.kubectl(
                "create",
                "token",
                pod["spec"]["serviceAccountName"],
                "-n",
                namespace,
                f"--audience={asked['audience']}",
                *bound,
            ).strip()

            def review(*audiences):
                return kube.create(
                    "tokenreviews", None, {"spec": {"token": token, "audiences": audiences}}
                )["status"]

            account = f"system:serviceaccount:{namespace}:default-editor"
            assert review("pipelines.kubeflow.org")["user"]["username"] == account
            assert not review().get("authenticated")
            labels = kube.get("namespaces", None, namespace)["metadata"]["labels"]
            assert labels["pipelines.kubeflow.org/enabled"] == "true"
            assert "kubeflow" in str(kube.list("networkpolicies", namespace)[0]["spec"]["egress"])

            check_a_pipelines_step(hub, lab)
            step = json.dumps(
                {
                    "apiVersion": "v1",
                    "kind": "Pod",
                    **bare_pod("step", {"cpu": "3", "memory": "1Gi"}),
                }
            )
            hub.kubectl("create", "-n", namespace, "--as", account, "-f", "-", input=step)
            eventually(lambda: "The pod step holds 3 CPUs." in lab.check(name="more").message)

            assert hub.failures() == []
            session = signed_in(hub, ana.name)
            assert f"pipeline/?ns={namespace}" in session.get(f"{hub.url}/hub/{lab.path}").text
            assert "read the other members" in session.get(f"{hub.url}/hub/{lab.path}/launch").text
    finally:
        hub.apply_manifests()
