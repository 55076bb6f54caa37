"""One of everything that a hub stores, made through its REST API."""

from tests.rig.kube import HUB_NAMESPACE
from tests.rig.waiting import eventually

FAR = "2099-06-30"
TWO_CPUS = {"cpu": 2, "memory": "8Gi", "disk": "20Gi"}
SAVED = {
    "profile": "pytorch",
    "cpu": 0.5,
    "memory": "2Gi",
    "gpus": 1,
    "vram": "2Gi",
    "workspace": {"size": "3Gi"},
    "volumes": [{"name": "datasets", "mount_path": "/data", "read_only": True}],
    "configurations": ["cache"],
    "partition": "long",
}
UNTIL_TOLD = """
import os, time
print("begun")
while not os.path.exists("end"): time.sleep(0.05)
print("ended")
"""


class World:
    """Each test that changes something has a lab, or a notebook, of its own here."""

    def __init__(self, hub):
        self.hub = hub
        self.ana, self.ben = hub.user("ana"), hub.user("ben")
        self.student = hub.user("carla", groups=["students"])
        self.files = {}
        node = "lab-admin/nodes/old/maintenance"
        hub.admin.put(node, {"deadline": FAR, "reason": "New fans"}).expect(200)
        self.vision = self._team_lab()
        self.course = self._course()
        self.busy = self._full_lab()
        self.batch = self._lab_of_jobs()
        self.frozen = self.ana.create_lab("frozen", size="S")
        hub.admin.put("labs/frozen/suspension", {"reason": "Unpaid"}).expect(200)
        self.labs = [self.vision, self.course, self.busy, self.batch, self.frozen]
        self._server_outside_labs()

    def _team_lab(self):
        lab = self.ana.create_lab("vision", size="M")
        his = lab.share(self.ben, "editor")
        lab.create_volume("datasets", storage_class="shared").expect(201)
        lab.create_volume("results", "1Gi").expect(201)
        lab.run("work", gpus=1, vram="4Gi", volumes=[{"name": "results"}])
        self.ana.put(f"{lab.notebook_path('work')}/share").expect(200)
        his.run("saved", **SAVED)
        his.stop("saved")
        for volume in lab.volumes():
            self._write(lab, volume["name"])
        lab.change_volume("datasets", read_only=True).expect(200)
        self.student_in_vision = lab.share(self.student, "launcher")
        self.student_in_vision.launch("broken", profile="missing").expect(202)
        assert self.student_in_vision.until_notebook("broken", "stopped")["problem"]
        return lab

    def _course(self):
        lab = self.ana.create_lab("course", resources=TWO_CPUS)
        lab.put("groups/students", role="launcher", ends=FAR).expect(200)
        lab.put("members/not-yet-here", role="viewer").expect(200)
        lab.put("defaults", cpu=0.25, memory="512Mi").expect(200)
        lab.put("member-limit", cpu=1, running=1).expect(200)
        lab.put("end", ends=FAR).expect(200)
        boost = {"until": FAR, "size": "L", "priority": 5}
        self.hub.admin.put(f"{lab.path}/boost", boost).expect(200)
        invitation = {"role": "launcher", "expires": FAR}
        self.invitation = self.ana.post(f"{lab.path}/invitations", invitation).expect(201).body
        return lab

    def _full_lab(self):
        lab = self.ana.create_lab("busy", resources=TWO_CPUS)
        his = lab.share(self.ben, "launcher")
        his.run("diary")
        his.stop("diary")
        self._write(lab, lab.workspace(self.ben)["name"])
        lab.run("hog", cpu=2)
        his.launch("next").refused(409, "lab_full")
        self.ben.post(f"{lab.path}/ask", {"cpu": 1}).expect(202)
        his.wait("next", cpu=0.5)
        his.submit("queued", "print(open('kept.txt').read())", workspace_of="diary").expect(202)
        eventually(self.ana.notices)
        return lab

    def _lab_of_jobs(self):
        lab = self.ana.create_lab("batch", size="M")
        lab.submit("running", UNTIL_TOLD, workspace={"size": "1Gi"}).expect(202)
        lab.submit("done", "print('olá, 42')").expect(202)
        lab.submit("crashed", "print('oops'); raise SystemExit(3)").expect(202)
        lab.submit("dropped", "pass", not_before=f"{FAR}T00:00Z").expect(202)
        self.ana.delete(f"{lab.path}/jobs/dropped").expect(202)
        lab.until_job("done", "succeeded")
        lab.until_job("crashed", "failed")
        lab.until_job("dropped", "cancelled")
        lab.until_job("running", "running")
        lab.until_logged("running", "begun")
        self.ana.until_notice("crashed")
        # Without their pods, these logs are only in the history database.
        for pod in lab.pods():
            if pod["status"]["phase"] != "Running":
                self.hub.kube.delete("pods", lab.namespace, pod["metadata"]["name"])
        assert (lab.log("done"), lab.log("crashed")) == ("olá, 42\n", "oops\n")
        return lab

    def _server_outside_labs(self):
        self.ben.hub_start("", {"profile": "pytorch"}).expect(202)
        self.ben.until_server_ready("")

    def _write(self, lab, volume):
        text = self.files[lab.name, volume] = f"Kept in {lab.name}/{volume}"
        (lab.folder_of(volume) / "kept.txt").write_text(text)

    def until_settled(self):
        """A hub takes up its servers, deletes pods and orders its waitlist in the background."""
        self.vision.until_notebook("work", "running")
        self.busy.until_notebook("hog", "running")
        self.ben.until_server_ready("")
        eventually(lambda: len(self.uids("pods")) == 4, lambda: self.uids("pods"))
        his = self.busy.as_(self.ben)
        eventually(lambda: his.notebook("next")["waiting"]["place"], his.notebooks)
        eventually(lambda: his.job("queued")["waiting"]["place"], lambda: his.job("queued"))

    def uids(self, plural):
        """Those of the pods, or claims, in the labs and in the hub's own namespace."""
        return {
            (namespace, each["metadata"]["name"]): each["metadata"]["uid"]
            for namespace in [HUB_NAMESPACE, *(lab.namespace for lab in self.labs)]
            for each in self.hub.kube.list(plural, namespace)
        }
