"""The hub's own pages as they are served, and what a deleted lab leaves on them."""

from tests.rig.browsing import signed_in, spawn_error, submit_spawn_form
from tests.rig.kube import HUB_NAMESPACE
from tests.rig.waiting import eventually


def test_the_progress_page_of_a_stopped_or_waiting_notebook_says_so(hub, ana, ben, team_lab):
    team_lab.run("old")
    team_lab.stop("old")
    team_lab.run("all", cpu=4)
    team_lab.wait("new")
    hers, his = signed_in(hub, ana.name), signed_in(hub, ben.name)
    pending = f"{hub.url}/hub/spawn-pending/{ana.name}"

    for name, words in (("old", "old is not running"), ("new", "new is waiting to start")):
        page = hers.get(f"{pending}/{name}")
        assert (page.status_code, words in page.text) == (200, True)
        assert his.get(f"{pending}/{name}").status_code == 404
    assert "new is waiting to start" in hers.get(f"{hub.url}/user/{ana.name}/new/lab").text
    assert hers.get(f"{pending}/never").status_code == 404
    team_lab.cancel("new").expect(202)


def test_a_notebooks_status_is_only_for_its_lab(hub, ana, ben, lab):
    lab.run("work")
    lab.stop("work")
    status = f"{hub.url}/hub/lab-notebooks/{ana.name}/work?part=live"
    assert "Its files are kept." in signed_in(hub, ana.name).get(status).text
    assert signed_in(hub, ben.name).get(status).text == ""
    page = signed_in(hub, "admin").get(f"{hub.url}/hub/spawn-pending/{ana.name}/work").text
    assert f'href="/hub/spawn/{ana.name}/work">Open the launch form' in page


def test_an_error_has_its_fields_label_on_a_page_and_its_key_in_the_api(hub, ana, lab):
    page = submit_spawn_form(hub, signed_in(hub, ana.name), lab=lab.name, memory="lots")
    assert spawn_error(page).startswith("Memory: ")
    answer = ana.hub_start("", {"lab": lab.name, "memory": "lots"}).expect(400)
    assert answer.message.startswith("memory: ")


def test_an_error_page_says_once_what_is_wrong_and_leads_back(hub, ana, lab):
    # The name is also the mark of a page that is done already.
    page = signed_in(hub, ana.name).get(f"{hub.url}/hub/{lab.path}/edit/data-labs-error")
    assert (page.status_code, page.text.count("has no notebook named")) == (404, 1)
    assert f"Back to lab {lab.name}" in page.text


def test_a_deleted_labs_notebooks_leave_the_hub_but_a_home_outside_labs_stays(hub, ana, lab):
    ana.hub_start("both").expect(201, 202)
    ana.until_server_ready("both")
    ana.hub_stop("both")
    homes = {
        each["metadata"]["name"] for each in hub.kube.list("persistentvolumeclaims", HUB_NAMESPACE)
    }
    for name in ("both", "stopped"):
        lab.run(name)
        lab.stop(name)
    lab.run("running")

    ana.delete(f"{lab.path}?confirm={lab.name}").expect(202)
    eventually(lambda: ana.servers().keys() - {""} == {"both"}, ana.servers)
    eventually(lambda: ana.server("both")["user_options"] == {}, ana.servers)
    assert lab.name not in signed_in(hub, ana.name).get(f"{hub.url}/hub/home").text
    left = {
        each["metadata"]["name"] for each in hub.kube.list("persistentvolumeclaims", HUB_NAMESPACE)
    }
    assert any(ana.name in each for each in homes & left)


def test_home_lists_an_admins_notebook_in_a_lab_that_they_have_left(hub, ben, lab):
    his = lab.share(ben, "launcher")
    his.run("work")
    his.stop("work")
    hub.admin.patch(f"users/{ben.name}", {"admin": True}).expect(200)
    lab.unshare(ben).expect(200, 204)
    assert 'data-notebook="work"' in signed_in(hub, ben.name).get(f"{hub.url}/hub/home").text
    hub.admin.patch(f"users/{ben.name}", {"admin": False}).expect(200)
