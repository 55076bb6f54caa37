"""Every file in helm-values/, installed and used."""

import subprocess
import sys

import pytest

from labspawner.doctor.network import Party, reaches
from tests.chart import NAMESPACE
from tests.chart.release import CLUSTER, VALUES, Release
from tests.rig import tutorial
from tests.rig.browser import chromium, link, sign_in
from tests.rig.jupyter import run_code
from tests.rig.kube import bare_pod, environment
from tests.rig.sandbox import Sandbox
from tests.rig.waiting import eventually

OVERLAYS = sorted(path.stem for path in VALUES.glob("*.yaml") if path.stem != "base")
ON_WHOLE_CARDS = ("whole-cards", "autoscaled-pool")
WHOLE_CARDS = """
nodes:
  - name: a
    cpu: 32
    memory: 128Gi
    labels: {cloud.google.com/gke-nodepool: l4}
    gpus: {kind: whole, count: 2, model: NVIDIA L4, vram: 23034}
"""


@pytest.fixture
def release(request, tmp_path):
    overlay = getattr(request.node, "callspec", None) and request.node.callspec.params["overlay"]
    nodes = WHOLE_CARDS if overlay in ON_WHOLE_CARDS else ""
    with (
        Sandbox(tmp_path / "cluster", cluster=f"{CLUSTER}\n{nodes}", stub=False) as sandbox,
        Release(sandbox, tmp_path) as release,
    ):
        yield release


def party(kube, pod, port):
    namespace = pod["metadata"]["namespace"]
    policies = [item["spec"] for item in kube.list("networkpolicies", namespace)]
    return Party(
        kube.get("namespaces", None, namespace)["metadata"]["labels"],
        pod["metadata"]["labels"],
        port,
        policies,
    )


def test_the_tutorial_and_all_that_breaks_outside_the_hubs_namespace(release):
    release.install(["hami"])
    kube = release.kube
    eventually(lambda: release.failures() == [], release.failures)
    with chromium() as browser:
        page = sign_in(browser.new_page(), release, "ana")
        link(page, "Labs").click()
        tutorial.walk(page, release, tutorial.create_lab(page))

    lab, neighbour = release.user("ana").in_lab("prueba-gpu"), release.user("ben").create_lab()
    neighbour.run("work")
    spec = lab.pod()["spec"]
    assert (
        environment(spec["containers"][0])["JUPYTERHUB_API_URL"]
        == f"http://hub.{NAMESPACE}.svc:8081/hub/api"
    )
    assert neighbour.pod()["spec"]["schedulerName"] == "hub-user-scheduler"
    assert kube.get("secrets", lab.namespace, spec["imagePullSecrets"][0]["name"])["type"].endswith(
        "dockerconfigjson"
    )
    extra_file = "print('busy' in open('/usr/local/etc/jupyter/jupyter_server_config.py').read())"
    assert run_code(lab, "hola-gpu", extra_file) == "True"

    # The policies as they read. The sandbox has no network plugin to enforce them.
    own = {pod["metadata"]["labels"]["component"]: pod for pod in kube.list("pods", NAMESPACE)}
    hub, proxy, placeholder = (
        party(kube, own[name], (8081, "http")) for name in ("hub", "proxy", "user-placeholder")
    )
    notebook, next_door = (
        party(kube, each.pod(), (8888, "notebook-port")) for each in (lab, neighbour)
    )
    assert [reaches(each, notebook) for each in (hub, proxy, placeholder, next_door)] == [
        True,
        True,
        False,
        False,
    ]
    assert reaches(notebook, hub)

    stricter = {"singleuser": {"networkPolicy": {"egressAllowRules": {"nonPrivateIPs": False}}}}
    assert "0.0.0.0/0" in str(kube.list("networkpolicies", lab.namespace))
    release.apply(["hami"], stricter | {"hub": {"networkPolicy": {"ingress": []}}})
    eventually(lambda: "0.0.0.0/0" not in str(kube.list("networkpolicies", lab.namespace)))
    assert [each["message"] for each in release.failures()] == [
        "Notebooks in labs cannot reach the hub."
    ]


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_an_overlay(release, overlay, tmp_path):
    kube, sandbox = release.kube, release.sandbox
    kube.create("runtimeclasses", None, {"metadata": {"name": "nvidia"}, "handler": "nvidia"})
    if overlay == "no-build":
        subprocess.run(
            [
                sys.executable,
                "-m",
                "pip",
                "install",
                "--no-compile",
                "--quiet",
                "--no-deps",
                "--no-build-isolation",
                "--target",
                tmp_path / "dist",
                VALUES.parent,
            ],
            check=True,
        )
        packing = "python3 -m tarfile --create hub.tar.xz labspawner*"
        subprocess.run(["sh", "-c", packing], cwd=tmp_path / "dist", check=True)
        sandbox.kubectl(
            "create",
            "configmap",
            "labspawner-wheel",
            "-n",
            NAMESPACE,
            f"--from-file={tmp_path / 'dist' / 'hub.tar.xz'}",
        )
    overlays = [overlay] if overlay in (*ON_WHOLE_CARDS, "hami") else ["hami", overlay]
    release.install(overlays, ["--pod-security", "baseline"] if overlay == "hardened" else [])
    eventually(lambda: release.failures() == [], release.failures)

    lab = release.user("ana", groups=["physics"]).create_lab("prueba-gpu")
    lab.run("hola-gpu", gpus=1)
    assert (
        run_code(lab, "hola-gpu", "print(open('/home/jovyan/prueba.txt', 'w').write('hola'))")
        == "4"
    )
    assert "hola-gpu holds" in lab.launch("otro", gpus=1).refused(409, "lab_full").message
    lab.stop("hola-gpu")
    assert (lab.used["vram"], lab.used["disk"]) == (0, 10240)
    lab.run("hola-gpu")
    assert run_code(lab, "hola-gpu", "print(open('/home/jovyan/prueba.txt').read())") == "hola"

    if overlay == "whole-cards":
        (blocker,) = lab.pod()["spec"]["initContainers"]
        assert blocker["resources"]["limits"] == {"cpu": "100m", "memory": "128Mi"}
    if overlay == "hardened":
        lab.client.hub_start("", {"lab": ""}).expect(403)
        assert (
            "violates PodSecurity"
            in kube.call("POST", "pods", lab.namespace, body=bare_pod("x", {}, hostPID=True)).text
        )
    if overlay == "no-build":
        pod = release.pods["hub"]
        check = "import labspawner; assert labspawner.__file__.startswith('/srv/labspawner/')"
        assert pod.popen(pod.spec["containers"][0], ["python3", "-c", check]).wait() == 0
