"""Running one site's configuration on a hub of its own, as stock and with labs."""

import json
from pathlib import Path

from tests.rig.browsing import signed_in, submit_spawn_form
from tests.rig.jupyter import run_code
from tests.rig.people import unique
from tests.rig.waiting import eventually

CONFIGS = Path(__file__).with_name("configs")

_SIGN_IN = """
c.JupyterHub.authenticator_class = "dummy"
c.Authenticator.allow_all = True
c.KubeSpawner.http_timeout = 120
"""
_OF_EACH_POD = ("uid", "resourceVersion", "creationTimestamp", "managedFields", "generation")


def config_of(name):
    return _SIGN_IN + (CONFIGS / f"{name}.py").read_text()


def make_claim(kube, namespace, name, **source):
    """A static claim, bound to a volume with this source."""
    terms = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    volume = {"metadata": {"name": unique("static")}}
    kube.create(
        "persistentvolumes",
        None,
        {**volume, "spec": {**terms, "capacity": {"storage": "1Mi"}, **source}},
    )
    spec = {
        **terms,
        "volumeName": volume["metadata"]["name"],
        "resources": {"requests": {"storage": "1Mi"}},
    }
    kube.create("persistentvolumeclaims", namespace, {"metadata": {"name": name}, "spec": spec})
    eventually(
        lambda: kube.get("persistentvolumeclaims", namespace, name)["status"]["phase"] == "Bound"
    )


def form_and_pod_outside_labs(hub, namespace, person, fields):
    """The hub's form for this person, and the pod that it starts with these fields."""
    session = signed_in(hub, person.name)
    page = session.get(f"{hub.url}/hub/spawn")
    # With nothing to choose, stock starts the server in place of showing a form.
    form = page.text.partition('id="spawn_form"')[2].partition('role="form">')[2]
    if form:
        response = submit_spawn_form(hub, session, **fields)
        assert response.status_code == 302, response.text
    (pod,) = eventually(lambda: hub.kube.list("pods", namespace), lambda: hub.hub_log)
    # JupyterHub itself answers 500 if it takes over a second to cancel the start.
    eventually(lambda: person.delete(f"users/{person.name}/server").status != 500)
    person.hub_stop("")
    eventually(lambda: not hub.kube.list("pods", namespace))
    return form.partition('<br>\n          <div class="feedback')[0].strip(), _comparable(pod)


def _comparable(pod):
    """Without its token, and what Kubernetes gave it."""
    text = json.dumps({"metadata": pod["metadata"], "spec": pod["spec"]})
    variables = pod["spec"]["containers"][0]["env"]
    token = next(each["value"] for each in variables if each["name"] == "JUPYTERHUB_API_TOKEN")
    plain = json.loads(text.replace(token, "TOKEN"))
    plain["spec"].pop("nodeName", None)
    for key in _OF_EACH_POD:
        plain["metadata"].pop(key, None)
    return plain


def walk_tutorial(lab):
    """Its steps by the REST API. The file is saved where JupyterLab opens, and in the home."""
    paths = "('prueba.txt', os.path.expanduser('~/otra.txt'))"
    assert lab.check(name="hola-gpu", gpus=1).body["fits"]
    lab.run("hola-gpu", gpus=1)
    written = (
        f"import os\nfor path in {paths}:\n    print('hola', file=open(path, 'w'), flush=True)"
    )
    assert run_code(lab, "hola-gpu", written) == ""
    assert lab.used["vram"] == 12288
    assert "hola-gpu" in lab.launch("otro", gpus=1).refused(409, "lab_full").message
    lab.stop("hola-gpu")
    assert lab.used["vram"] == 0
    lab.run("hola-gpu")
    read = f"import os\nprint(*(open(path).read().strip() for path in {paths}))"
    assert run_code(lab, "hola-gpu", read) == "hola hola"
