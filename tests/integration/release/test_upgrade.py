"""A released hub stores one of everything, and is upgraded in place to today's code."""

import io
import tarfile
from dataclasses import dataclass

import pytest
import requests

from tests.integration.release.answers import all_losses, losses, metrics, read_everything
from tests.integration.release.installation import Installation
from tests.integration.release.releases import RELEASES, ROOT, Release, run_python
from tests.integration.release.world import World
from tests.rig.browsing import signed_in
from tests.rig.kube import environment
from tests.rig.openapi import answers_follow
from tests.rig.waiting import eventually

LANGUAGES = ("en", "es", "pt")


@dataclass
class Sight:
    """A hub at one moment."""

    packages: set
    pods: dict
    claims: dict
    answers: dict

    @classmethod
    def of(cls, world):
        world.until_settled()
        return cls(
            world.hub.packages_in_use(),
            world.uids("pods"),
            world.uids("persistentvolumeclaims"),
            {language: read_everything(world, language) for language in LANGUAGES},
        )


@dataclass
class Upgrade:
    release: Release
    world: World
    before: Sight
    after: Sight


@pytest.fixture(scope="module", params=RELEASES, ids=str)
def upgrade(request, tmp_path_factory):
    release, folder = request.param, tmp_path_factory.mktemp("release")
    with Installation(folder, release.unpack(folder / "released")) as hub:
        # With kubectl too, since only then does the next `apply` remove what has been dropped.
        hub.apply_manifests_of(hub.tree)
        with answers_follow(release.openapi):
            world = World(hub)
            before = Sight.of(world)
        hub.upgrade()
        yield Upgrade(release, world, before, Sight.of(world))


@pytest.fixture
def world(upgrade):
    """The upgraded world. Whatever a test does in it must leave no traceback in the hub's log."""
    yield upgrade.world
    assert "Traceback" not in upgrade.world.hub.hub_log


def fetch(person, address):
    headers = {"Authorization": f"token {person.token}"}
    return requests.get(person.sandbox.url + address, headers=headers, timeout=120)


def pod_of(lab, notebook):
    (pod,) = [
        each
        for each in lab.pods()
        if each["metadata"]["annotations"].get("labspawner.io/notebook") == notebook
    ]
    return pod


def claims_of(pod):
    sources = (each.get("persistentVolumeClaim") for each in pod["spec"]["volumes"])
    return {each["claimName"] for each in sources if each}


def test_the_released_code_ran_before_and_todays_runs_after(upgrade, world):
    assert upgrade.before.packages == {world.hub.tree.resolve() / "labspawner"}
    assert upgrade.after.packages == {ROOT / "labspawner"}


def test_the_cluster_has_todays_manifests(world):
    manifests = run_python(ROOT, "-m", "labspawner.cli", "manifests")
    assert world.hub.kubectl("diff", "-f", "-", input=manifests) == ""


def test_no_pod_or_claim_is_replaced(upgrade):
    assert upgrade.after.pods == upgrade.before.pods
    assert upgrade.after.claims == upgrade.before.claims


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_answer_still_has_all_that_it_had(upgrade, language):
    found = all_losses(upgrade.before.answers[language], upgrade.after.answers[language])
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    "question",
    [
        "ana: labs/vision/notebooks",
        "ana: labs/batch/jobs",
        "ana: labs/busy/activity",
        "ana: lab-notices",
    ],
)
def test_stored_messages_read_in_each_language(upgrade, question):
    def messages(language):
        items = upgrade.after.answers[language][question]["items"]
        return {(each.get("problem") or each).get("message") for each in items} - {None}

    english, spanish, portuguese = map(messages, LANGUAGES)
    assert english
    assert english.isdisjoint(spanish | portuguese)
    assert spanish != portuguese


def test_doctor_passes(world):
    assert world.hub.failures() == []


def test_every_file_is_where_it_was(world):
    found = {
        (lab, volume): (world.ana.in_lab(lab).folder_of(volume) / "kept.txt").read_text()
        for lab, volume in world.files
    }
    assert found == world.files


def test_a_workspace_can_be_downloaded(world):
    volume = world.vision.workspace(world.ben)["name"]
    answer = fetch(world.ben, f"/hub/api/lab-workspaces/vision/{volume}/archive")
    with tarfile.open(fileobj=io.BytesIO(answer.content)) as archive:
        (name,) = [each for each in archive.getnames() if each.endswith("kept.txt")]
        assert archive.extractfile(name).read().decode() == world.files["vision", volume]


def test_every_page_opens(upgrade, world):
    ben, admin = signed_in(world.hub, "ben"), signed_in(world.hub, "admin")
    for example in upgrade.release.recorded("pages"):
        address = (
            example.replace("/x/jobs/x", "/busy/jobs/queued")
            .replace("/edit/x", "/edit/diary")
            .replace("/labs/x", "/labs/busy")
        )
        page = (admin if "/admin/" in address else ben).get(f"{world.hub.url}/hub{address}")
        assert (page.status_code, "/hub/login" in page.url) == (200, False), address


def test_a_shared_notebook_can_be_closed_to_its_lab(world):
    def can_open():
        return "access:servers!server=ana/work" in world.ben.get("user").body["scopes"]

    assert can_open()
    world.ana.delete(f"{world.vision.notebook_path('work')}/share").expect(200)
    assert not can_open()


def test_a_running_notebook_answers_and_can_be_restarted_on_its_files(upgrade, world):
    lab, pod = world.vision, pod_of(world.vision, "work")
    assert pod["metadata"]["uid"] in upgrade.before.pods.values()
    assert fetch(world.ana, lab.notebook("work")["url"]).json() == {"stub": True}
    lab.stop("work")
    assert fetch(world.ana, lab.run("work")["url"]).json() == {"stub": True}
    again = pod_of(lab, "work")
    assert again["metadata"]["uid"] != pod["metadata"]["uid"]
    assert claims_of(again) == claims_of(pod) == {lab.workspace()["name"], "results"}


def test_a_stopped_notebook_starts_as_it_was_saved(world):
    lab = world.vision.as_(world.ben)
    reserved = lab.run("saved")["reserved"]
    assert (reserved["cpu"], reserved["memory"], reserved["vram"]) == (0.5, 2048, 2048)
    pod = pod_of(lab, "saved")
    assert claims_of(pod) == {lab.workspace()["name"], "datasets"}
    main = pod["spec"]["containers"][0]
    assert main["image"] == "pytorch"
    assert environment(main).items() >= {"HF_HOME": "/cache", "SITE": "campus"}.items()


def test_a_locked_volume_is_mounted_read_only(world):
    lab = world.vision.share(world.hub.user("eli"), "editor")
    lab.run("writer", volumes=[{"name": "datasets", "mount_path": "/data"}])
    mounts = pod_of(lab, "writer")["spec"]["containers"][0]["volumeMounts"]
    assert [each.get("readOnly") for each in mounts if each["mountPath"] == "/data"] == [True]


def test_a_server_outside_labs_answers_and_can_be_restarted_on_its_home(upgrade, world):
    ben = world.ben
    assert fetch(ben, ben.server("")["url"]).json() == {"stub": True}
    ben.hub_stop("")
    ben.hub_start("").expect(202)
    ben.until_server_ready("")
    (pod,) = world.hub.kube.list("pods", "jupyterhub")
    assert (claims_of(pod), pod["spec"]["containers"][0]["image"]) == ({"claim-ben"}, "pytorch")
    home = ("jupyterhub", "claim-ben")
    assert world.uids("persistentvolumeclaims")[home] == upgrade.before.claims[home]


def test_answering_an_old_notice_frees_room_for_the_waiting_notebook_and_job(world):
    his = world.busy.as_(world.ben)
    assert (his.notebook("next")["state"], his.job("queued")["state"]) == ("waiting", "waiting")
    (asked,) = [each for each in world.ana.notices() if each["answers"]]
    world.ana.post(f"lab-notices/{asked['id']}", {"answer": "release"}).expect(204)
    assert his.until_notebook("next", "running")["reserved"]["cpu"] == 0.5
    his.until_job("queued", "succeeded")
    assert his.log("queued").startswith("Kept in busy/")


def test_a_running_job_runs_to_its_end(world):
    lab = world.batch
    (lab.folder_of(lab.workspace()["name"]) / "end").touch()
    lab.until_job("running", "succeeded")
    assert lab.log("running") == "begun\nended\n"


def test_a_finished_job_can_be_run_again(world):
    ended = world.batch.job("done")["ended"]
    world.ana.post(f"{world.batch.path}/jobs/done/again").expect(202)
    eventually(lambda: world.batch.job("done")["ended"] != ended)
    world.batch.until_job("done", "succeeded")


def test_an_invitation_still_admits(world):
    newcomer = world.hub.user("dora")
    newcomer.post("labs/course/join", {"code": world.invitation["code"]}).expect(200)
    assert world.course.as_(newcomer).read()["role"] == "launcher"


def test_a_groups_member_launches_with_the_labs_defaults_and_within_its_limit(world):
    lab = world.course.as_(world.student)
    reserved = lab.run("homework")["reserved"]
    assert (reserved["cpu"], reserved["memory"]) == (0.25, 512)
    assert lab.launch("more").codes == ["over_limit"]


def test_a_suspended_lab_refuses_until_that_is_lifted(world):
    assert "Unpaid" in world.frozen.launch("thaw").message
    world.hub.admin.delete("labs/frozen/suspension").expect(200)
    world.frozen.run("thaw")


def test_a_node_stays_in_maintenance_until_that_is_ended(world):
    def maintenance():
        nodes = world.hub.admin.get("lab-admin/capacity").body["nodes"]
        return next(each["maintenance"] for each in nodes if each["name"] == "old")

    assert maintenance()["reason"] == "New fans"
    world.hub.admin.delete("lab-admin/nodes/old/maintenance").expect(204)
    eventually(lambda: maintenance() is None)


def test_every_metric_keeps_its_name_type_and_labels(upgrade, world):
    # Failures have no series until there has been one.
    world.student_in_vision.launch("broken").expect(202)
    assert world.student_in_vision.until_notebook("broken", "stopped")["problem"]
    assert list(losses(upgrade.release.recorded("metrics"), metrics(world.hub))) == []
