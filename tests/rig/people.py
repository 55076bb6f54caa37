import json
from dataclasses import dataclass
from urllib.parse import quote
from uuid import uuid4

import requests

from tests.rig.kube import environment
from tests.rig.openapi import hold_against_the_document
from tests.rig.waiting import eventually


def unique(stem):
    return f"{stem}-{uuid4().hex[:6]}"


def escape(name):
    return quote(name, safe="")


@dataclass
class Answer:
    status: int
    text: str
    is_a_file: bool = False

    @property
    def body(self):
        return json.loads(self.text)

    @property
    def message(self):
        return self.body["message"]

    @property
    def codes(self):
        return [reason["code"] for reason in self.body["reasons"]]

    def fix(self, kind):
        return next(fix for fix in self.body["fixes"] if fix["kind"] == kind)

    def expect(self, *statuses):
        assert self.status in statuses, self.text
        return self

    def refused(self, status, *codes):
        assert (self.status, self.body.get("reasons") and self.codes) == (status, list(codes)), (
            self.text
        )
        return self


class Client:
    """One person, or one token, using the REST API."""

    def __init__(self, sandbox, name, token):
        self.sandbox, self.name, self.token = sandbox, name, token

    def call(self, method, path, body=None, *, data=None, headers=None):
        response = requests.request(
            method,
            f"{self.sandbox.url}/hub/api/{path}",
            data=json.dumps(body) if body is not None else data,
            headers={"Authorization": f"token {self.token}", **(headers or {})},
            timeout=120,
        )
        answer = Answer(
            response.status_code, response.text, "Content-Disposition" in response.headers
        )
        hold_against_the_document(method, path, answer)
        return answer

    def get(self, path, **more):
        return self.call("GET", path, **more)

    def post(self, path, body=None, **more):
        return self.call("POST", path, body, **more)

    def put(self, path, body=None):
        return self.call("PUT", path, body)

    def patch(self, path, body):
        return self.call("PATCH", path, body)

    def delete(self, path, body=None):
        return self.call("DELETE", path, body)

    def notices(self):
        return self.get("lab-notices").expect(200).body["items"]

    def until_notice(self, words):
        return eventually(
            lambda: next((each for each in self.notices() if words in each["message"]), None),
            self.notices,
        )

    def token_for(self, user, **options):
        return self.post(f"users/{escape(user)}/tokens", options).expect(201).body["token"]

    def create_lab(self, name=None, **sizing):
        name = name or unique("lab")
        self.post("labs", {"name": name, **sizing}).expect(201)
        return self.in_lab(name).until("ready")

    def in_lab(self, name):
        return LabClient(self, name)

    def hub_start(self, name, options=None, **more):
        """Through JupyterHub's own route."""
        return self.post(self._server(name), options, **more)

    def hub_stop(self, name, **body):
        self.delete(self._server(name), body).expect(202, 204)
        eventually(lambda: not self.server(name).get("pending"))

    def servers(self):
        path = f"users/{escape(self.name)}?include_stopped_servers=1"
        return self.sandbox.admin.get(path).expect(200).body["servers"]

    def server(self, name):
        return self.servers().get(name, {})

    def until_server_ready(self, name):
        eventually(lambda: self.server(name).get("ready"), lambda: self.server(name))

    def _server(self, name):
        return f"users/{escape(self.name)}/" + (f"servers/{name}" if name else "server")


class LabClient:
    """One lab as one person sees it."""

    def __init__(self, client, name):
        self.client, self.name = client, name
        self.path = f"labs/{name}"

    def as_(self, client):
        return LabClient(client, self.name)

    def read(self):
        return self.client.get(self.path).expect(200).body

    @property
    def used(self):
        return self.read()["used"]

    @property
    def namespace(self):
        return self.read()["namespace"]

    def until(self, state):
        def reached():
            answer = self.client.get(self.path)
            return answer.status == 200 and answer.body["state"] == state

        eventually(reached, lambda: self.client.get(self.path).text)
        return self

    def check(self, **options):
        return self.client.post(f"{self.path}/check", options)

    def launch(self, name, **options):
        return self.client.post(f"{self.path}/notebooks", {"name": name, **options})

    def run(self, name, **options):
        self.launch(name, **options).expect(202)
        return self.until_notebook(name, "running")

    def cancel(self, name, user=None):
        return self.client.delete(
            f"{self.path}/notebooks/{escape(user or self.client.name)}/{name}"
        )

    def stop(self, name):
        self.cancel(name).expect(202)
        return self.until_notebook(name, "stopped")

    def notebooks(self):
        return self.client.get(f"{self.path}/notebooks").expect(200).body["items"]

    def notebook(self, name):
        mine = (each for each in self.notebooks() if each["user"] == self.client.name)
        return next((each for each in mine if each["name"] == name), {})

    def until_notebook(self, name, state):
        def reached():
            notebook = self.notebook(name)
            assert state == "stopped" or not notebook.get("problem"), notebook
            return notebook if notebook.get("state") == state else None

        return eventually(reached, lambda: self.notebook(name))

    def until_told(self, name, words):
        """Waits for a start to reach the step that these words tell of."""
        eventually(
            lambda: words in (self.notebook(name)["progress"] or ""), lambda: self.notebook(name)
        )

    def take(self, name, fix):
        """What one click on a fix does."""
        return self.client.in_lab(fix["options"]["lab"]).run(name, **fix["options"])

    def put(self, what, **body):
        return self.client.put(f"{self.path}/{what}", body)

    def roles(self):
        return {each.get("user") or each["group"]: each["role"] for each in self.read()["members"]}

    def wait(self, name, **options):
        notebook = self.launch(name, wait=True, **options).expect(202).body
        assert notebook["state"] == "waiting"
        return notebook["waiting"]

    def submit(self, name, script=None, **more):
        command = {"command": ["python3", "-c", script]} if script else {}
        return self.client.post(f"{self.path}/jobs", {"name": name, **command, **more})

    def job(self, name):
        return self.client.get(f"{self.path}/jobs/{name}").expect(200).body

    def until_job(self, name, state):
        def reached():
            job = self.job(name)
            assert job["state"] == state or not job["ended"], (job, self.log(name))
            return job if job["state"] == state else None

        return eventually(reached, lambda: self.job(name))

    def log(self, name):
        return self.client.get(f"{self.path}/jobs/{name}/logs").expect(200).text

    def until_logged(self, name, words):
        eventually(lambda: words in self.log(name), lambda: (self.job(name), self.log(name)))

    def share(self, person, role="editor"):
        self.client.put(f"{self.path}/members/{escape(person.name)}", {"role": role}).expect(200)
        return self.as_(person)

    def unshare(self, person):
        return self.client.delete(f"{self.path}/members/{escape(person.name)}")

    def create_volume(self, name, size="5Gi", **more):
        return self.client.post(f"{self.path}/volumes", {"name": name, "size": size, **more})

    def volumes(self):
        return self.client.get(f"{self.path}/volumes").expect(200).body["items"]

    def workspace(self, user=None):
        (found,) = [
            each for each in self.volumes() if each.get("user") == (user or self.client).name
        ]
        return found

    def change_volume(self, name, /, **changes):
        return self.client.patch(f"{self.path}/volumes/{name}", changes)

    def delete_volume(self, name):
        return self.client.delete(f"{self.path}/volumes/{name}?confirm={name}")

    def files(self, volume, path=""):
        return self.client.get(f"{self.path}/volumes/{volume}/files/{path}")

    def upload(self, volume, path, content):
        return self.client.call("PUT", f"{self.path}/volumes/{volume}/files/{path}", data=content)

    def folder_of(self, volume):
        """Where the sandbox keeps a volume's files."""
        sandbox = self.client.sandbox
        claim = sandbox.kube.get("persistentvolumeclaims", self.namespace, volume)
        return sandbox.directory / "volumes" / claim["spec"]["volumeName"]

    def notebook_path(self, name, user=None):
        return f"{self.path}/notebooks/{escape((user or self.client).name)}/{name}"

    def states(self):
        return {(each["user"], each["name"]): each["state"] for each in self.notebooks()}

    def activity(self):
        events = self.client.get(f"{self.path}/activity").expect(200).body["items"]
        return [event["message"] for event in reversed(events)]

    def as_run(self, name):
        """The lab as a notebook or job of this name sees it, with its own token."""
        (pod,) = [
            each
            for each in self.pods()
            if each["metadata"]["annotations"]["labspawner.io/notebook"] == name
        ]
        token = environment(pod["spec"]["containers"][0])["LAB_TOKEN"]
        return self.as_(Client(self.client.sandbox, self.client.name, token))

    def pods(self):
        return self.client.sandbox.kube.list("pods", self.namespace)

    def pod(self):
        (pod,) = self.pods()
        return pod

    def claims(self):
        return self.client.sandbox.kube.list("persistentvolumeclaims", self.namespace)
