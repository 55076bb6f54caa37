"""An API server that refuses, stalls or hides, and a hub that dies."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.rig.faults import intercepting
from tests.rig.kube import HUB_NAMESPACE
from tests.rig.waiting import eventually

CONFLICT = {
    "code": 409,
    "reason": "Conflict",
    "message": 'Operation cannot be fulfilled on resourcequotas "labspawner"',
}


def test_quota_conflicts_are_retried_and_every_mounted_claim_exists(kube, lab):
    attempts = Counter()

    def conflict_twice(item):
        attempts[item["metadata"]["name"]] += 1
        return CONFLICT if attempts[item["metadata"]["name"]] <= 2 else None

    small = {"cpu": 0.4, "memory": "1Gi", "workspace": {"size": "5Gi"}}
    with intercepting(kube, lab.namespace, conflict_twice), ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda number: lab.run(f"n{number}", **small), range(10)))
    assert len(attempts) == 20
    mounted = {
        volume["persistentVolumeClaim"]["claimName"]
        for pod in lab.pods()
        for volume in pod["spec"]["volumes"]
        if "persistentVolumeClaim" in volume
    }
    assert mounted == {claim["metadata"]["name"] for claim in lab.claims()}
    assert lab.used == {"cpu": 4, "memory": 10240, "vram": 0, "disk": 51200}


def test_a_rejected_pod_takes_its_new_claim_with_it_and_no_token_is_kept(hub, lab):
    tokens = []

    def reject_pods(item):
        if item["kind"] != "Pod":
            return None
        variables = item["spec"]["containers"][0]["env"]
        tokens.extend(each["value"] for each in variables if each["name"] == "JUPYTERHUB_API_TOKEN")
        return {"code": 403, "message": f"not with {tokens[-1]}"}

    with intercepting(hub.kube, lab.namespace, reject_pods):
        lab.launch("work").expect(202)
        problem = lab.until_notebook("work", "stopped")["problem"]
    assert (problem["code"], problem["details"][-10:]) == ("rejected", "not with …")
    assert (lab.claims(), set(lab.used.values())) == ([], {0})
    assert tokens[0] not in hub.hub_log


def test_a_create_still_in_flight_keeps_its_reservation_until_it_is_undone(kube, lab):
    arrived, released = threading.Event(), threading.Event()

    def stall_pods(item):
        if item["kind"] == "Pod":
            arrived.set()
            released.wait(60)

    with intercepting(kube, lab.namespace, stall_pods), ThreadPoolExecutor(1) as pool:
        lab.launch("first", gpus=1).expect(202)
        assert arrived.wait(60)
        cancelling = pool.submit(lab.cancel, "first")
        lab.until_notebook("first", "stopping")
        lab.launch("second", gpus=1).refused(409, "lab_full")
        released.set()
        cancelling.result().expect(202)
    lab.until_notebook("first", "stopped")
    assert (lab.pods(), lab.used["vram"]) == ([], 0)


def test_a_killed_hub_comes_back_knowing_what_runs_and_rewrites_no_lab(hub, ana, lab):
    def versions():
        items = [
            hub.kube.get("labs", HUB_NAMESPACE, lab.name),
            hub.kube.get("namespaces", None, lab.namespace),
        ]
        items += hub.kube.list("limitranges", lab.namespace) + hub.kube.list(
            "networkpolicies", lab.namespace
        )
        return [item["metadata"]["resourceVersion"] for item in items]

    lab.run("work", gpus=1)
    uid, before = lab.pod()["metadata"]["uid"], versions()
    hub.restart_hub()
    ana.until_server_ready("work")
    assert lab.pod()["metadata"]["uid"] == uid
    assert "Your notebook work holds 12 GiB." in lab.launch("more", gpus=1).message
    lab.stop("work")
    assert (lab.used["vram"], versions()) == (0, before)


def test_a_hub_killed_in_the_middle_of_a_start_finishes_it(hub, ana, lab):
    with hub.paused("kube-scheduler"):
        lab.launch("work", gpus=1).expect(202)
        uid = eventually(lab.pods)[0]["metadata"]["uid"]
        hub.restart_hub()
    ana.until_server_ready("work")
    assert (lab.pod()["metadata"]["uid"], lab.used["vram"]) == (uid, 12288)


def test_while_usage_is_unknown_launches_wait_and_notebooks_live(hub, ana, lab):
    lab.run("work")
    kube, name = hub.kube, f"labspawner:{HUB_NAMESPACE}:hub"
    binding = kube.get("clusterrolebindings", None, name)
    kube.delete("clusterrolebindings", None, name)
    try:
        hub.kill_hub()
        eventually(lambda: "cluster_unreachable" in ana.get(lab.path).text)
        lab.launch("more").refused(503, "cluster_unreachable")
        ana.hub_start("more", {"lab": lab.name}).expect(503)
        ana.until_server_ready("work")
        ana.hub_start("outside").expect(202)
        ana.until_server_ready("outside")
    finally:
        kube.create("clusterrolebindings", None, {**binding, "metadata": {"name": name}})
        hub.until_ready()
    assert (lab.notebook("work")["state"], lab.used["cpu"]) == ("running", 1)
    lab.run("more")
