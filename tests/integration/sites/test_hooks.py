"""The operator's hooks in a lab: their refusals, their pairing and their rights."""

import json

import pytest

from tests.rig.people import Client, unique
from tests.rig.waiting import eventually

HOOKS = """
import json
from tornado.web import HTTPError

def note(hook, spawner):
    with open("hooks.jsonl", "a") as file:
        print(json.dumps([spawner.user.name, hook, spawner.pod_name]), file=file)

class NoCredit(Exception):
    jupyterhub_message = "Your credit is <b>spent</b>."

async def before(spawner):
    note("before", spawner)
    who = spawner.user.name.partition("-")[0]
    if who == "over":
        raise HTTPError(429, "You have used %d of your 30 hours.", 31)
    if who == "broke":
        raise NoCredit
    if who == "keyed":
        spawner.environment["STACK"] = spawner.user_options["stack"]
    if who == "homed":
        spawner.environment["HOME"] = "/home/own"
        spawner.volumes.append({"name": "own", "nfs": {"server": "127.0.0.1", "path": "/own"}})
        spawner.volume_mounts.append({"name": "own", "mountPath": "/home/own"})
    if who == "maker":
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        claim = {"metadata": {"name": "made"}, "spec": spec}
        await spawner.api.create_namespaced_persistent_volume_claim(spawner.namespace, claim)
        spawner.volumes.append({"name": "made", "persistentVolumeClaim": {"claimName": "made"}})
        spawner.volume_mounts.append({"name": "made", "mountPath": "/made"})

async def add_service(spawner, pod):
    if spawner.user.name.startswith("spark"):
        service = {"metadata": {"name": "driver"}, "spec": {"clusterIP": "None"}}
        await spawner.api.create_namespaced_service(spawner.namespace, service)

c.KubeSpawner.pre_spawn_hook = before
c.KubeSpawner.post_stop_hook = lambda spawner: note("after", spawner)
c.KubeSpawner.after_pod_created_hook = add_service
c.Labs.notebook_kit = False
"""


@pytest.fixture(scope="module", autouse=True)
def with_hooks(shared_sandbox):
    with shared_sandbox.configured(HOOKS):
        yield


def lab_of(hub, stem):
    return hub.user(unique(stem)).create_lab()


def calls(hub, person):
    lines = (hub.directory / "hub" / "hooks.jsonl").read_text().splitlines()
    return [(hook, pod) for user, hook, pod in map(json.loads, lines) if user == person.name]


@pytest.mark.parametrize(
    ("stem", "words"),
    [("over", "You have used 31 of your 30 hours."), ("broke", "Your credit is <b>spent</b>.")],
)
def test_a_hooks_refusal_reaches_the_person_for_notebooks_and_jobs(hub, stem, words):
    lab = lab_of(hub, stem)
    assert words in lab.launch("work").refused(403, "not_allowed").message
    assert lab.read()["problem"] is None
    lab.submit("job", "pass").expect(202)
    problem = lab.until_job("job", "failed")["problem"]
    assert (problem["code"], words in problem["message"]) == ("hook_refused", True)
    lab.client.until_notice(words)
    assert [hook for hook, _pod in calls(hub, lab.client)] == ["before", "after"] * 2
    assert set(lab.used.values()) == {0}


def test_the_hook_after_a_stop_runs_once_for_each_hook_before_a_start(hub, ana, lab):
    def expect_one_more_pair():
        eventually(lambda: len(calls(hub, ana)) >= len(seen) + 2, lambda: calls(hub, ana))
        (first, pod), (second, same_pod) = calls(hub, ana)[len(seen) :]
        assert (first, second, pod) == ("before", "after", same_pod)
        seen.extend([pod, pod])

    seen = []
    lab.run("-")
    running = calls(hub, ana)
    seen.append(running[0][1])
    # Refused by admission, before any hook.
    ana.hub_start("large", {"lab": lab.name, "cpu": 64}).expect(409)
    lab.submit("ends", "pass").expect(202)
    expect_one_more_pair()
    lab.submit("cancelled", "import time; time.sleep(600)").expect(202)
    lab.until_job("cancelled", "running")
    hub.restart_hub()
    ana.delete(f"{lab.path}/jobs/cancelled").expect(202)
    expect_one_more_pair()
    ana.get(f"lab-workspaces/{lab.name}/{lab.workspace()['name']}/archive").expect(200)
    expect_one_more_pair()

    # None of them was taken for the notebook, which runs on.
    assert (len(set(seen)), lab.notebook("-")["state"]) == (4, "running")
    lab.stop("-")
    assert calls(hub, ana)[len(seen) :] == [("after", running[0][1])]


def test_with_the_kit_turned_off_only_jobs_have_variables_and_secrets(lab):
    lab.put("secrets/KEY", value="s3cret").expect(200)
    lab.launch("work", env={"A": "1"}).refused(400, "invalid_option")
    script = "import os; print(os.environ['KEY'][::-1], 'LAB_TOKEN' in os.environ)"
    lab.submit("job", script, secrets=["KEY"]).expect(202)
    lab.until_job("job", "succeeded")
    assert lab.log("job") == "terc3s False\n"
    (job,) = lab.client.sandbox.kube.list("jobs", lab.namespace)
    assert "labspawner-kit" not in json.dumps(job)
    assert "network-access-hub" not in json.dumps(job["spec"]["template"]["metadata"])


def test_a_hook_is_told_which_right_it_lacks_and_the_manifests_can_grant_it(hub):
    def starts():
        lab.launch("work").expect(202)
        return eventually(lambda: {"running", "stopped"} & {lab.notebook("work")["state"]}) == {
            "running"
        }

    lab = lab_of(hub, "spark")
    assert not starts()
    problem = lab.notebook("work")["problem"]
    assert problem["code"] == "missing_right"
    assert "“create services”" in problem["message"]
    assert (lab.pods(), lab.used["cpu"]) == ([], 0)
    try:
        hub.apply_manifests(*problem["message"].partition("labspawner manifests ")[2].split())
        eventually(starts)
        assert hub.kube.get("services", lab.namespace, "driver")
        assert [each for each in hub.failures() if each["check"] == "rights"] == []
    finally:
        hub.apply_manifests()


def test_a_hook_that_reads_an_option_of_the_sites_form_is_told_of_the_setting(hub):
    lab = lab_of(hub, "keyed")
    lab.launch("work").expect(202)
    message = lab.until_notebook("work", "stopped")["problem"]["message"]
    assert "“stack”" in message
    assert "Labs.site_options" in message


def test_no_home_is_copied_when_the_hook_that_might_choose_it_fails(hub):
    lab = lab_of(hub, "broke")
    refusal = lab.client.post(f"{lab.path}/home-copy").refused(403, "not_allowed")
    assert "decides where your home is" in refusal.message


def test_a_claim_is_judged_after_the_hooks(hub, lab):
    lab_of(hub, "maker").run("work")
    (warning,) = lab.check(profile="static-claim").body["warnings"]
    refusal = lab.launch("work", profile="static-claim").refused(400, "invalid_option").message
    assert refusal.removeprefix("profile: ") in warning
    assert (lab.claims(), lab.pods()) == ([], [])


def test_a_token_that_cannot_open_files_gets_no_job_in_a_home_that_a_hook_mounts(hub):
    lab = lab_of(hub, "homed")
    name = lab.client.name
    narrow = Client(hub, name, hub.admin.token_for(name, scopes=[f"servers!user={name}"]))
    lab.as_(narrow).submit("reads", "pass").expect(202)
    assert "access:servers" in lab.until_job("reads", "cancelled")["problem"]["message"]
    lab.submit("own", "pass").expect(202)
    lab.until_job("own", "succeeded")
