"""A run's own token. `test_permissions` has the routes that it opens."""

import requests

from tests.rig.people import Client
from tests.rig.waiting import eventually

FOREVER = "import time; time.sleep(600)"


def test_it_reaches_no_other_lab_and_nothing_else_of_the_hub(hub, ana, ben, lab):
    other = ana.create_lab()
    other.run("elsewhere")
    other.submit("hers", "pass").expect(202)
    notice = ana.until_notice("hers succeeded")
    lab.run("work")
    run = lab.as_run("work")

    assert run.read() == lab.read()
    for part in ("", "/bookings", "/booking-calendar", "/booking-timeline"):
        run.client.get(other.path + part).refused(404, "not_found")
    assert run.client.notices() == []
    run.client.delete(f"lab-notices/{notice['id']}").refused(404, "not_found")
    run.submit("takes", "pass", stop_first="elsewhere").refused(400, "invalid_option")
    run.client.post(f"{lab.path}/check?user={ben.name}", {}).refused(403, "not_allowed")
    run.check().refused(403, "not_allowed")
    run.client.post(f"{lab.path}/check?for=job", {}).expect(200)
    for path in ("user", f"users/{ana.name}", f"users/{ana.name}/tokens"):
        run.client.get(path).expect(403)
    headers = {"Authorization": f"token {run.client.token}"}
    assert "/login" in requests.get(f"{hub.url}/hub/{lab.path}", headers=headers).url


def test_an_owners_or_admins_token_is_no_more_than_a_launchers(hub, ben, lab):
    lab.share(ben).submit("his", "pass", not_before="2099-01-01").expect(202)
    admins = lab.share(hub.admin, "owner")
    admins.run("work")
    run = admins.as_run("work").client
    run.delete(f"{lab.path}/jobs/his").refused(403, "not_allowed")
    run.patch(f"{lab.path}/jobs/his", {"spare": True}).refused(403, "not_allowed")
    run.post(f"{lab.path}/bookings", {"gpu_model": "A100", "hours": 1}).refused(403, "not_allowed")
    run.get("lab-admin/bookings").refused(403, "not_allowed")
    run.get(f"{lab.path}/jobs/his/logs").refused(403, "not_allowed")
    run.put(f"{lab.path}/secrets/KEY", {"value": "x", "shared": True}).refused(403, "not_allowed")


def test_it_ends_with_its_run_and_the_next_has_another(lab):
    lab.run("work")
    lab.submit("train", FOREVER).expect(202)
    lab.until_job("train", "running")
    runs = [lab.as_run("work"), lab.as_run("train")]
    assert [each.client.get("lab-run").body["kind"] for each in runs] == ["notebook", "job"]
    ticket = runs[0].client.get("lab-run/status").body["ticket"]

    def ending(given=ticket):
        return requests.post(f"{lab.client.sandbox.url}/hub/lab-ending", data=given)

    assert ending().json()["has_stopped"] is False
    lab.as_(lab.client.sandbox.admin).cancel("work", lab.client.name).expect(202)
    lab.until_notebook("work", "stopped")
    assert ending().json()["reason"] == "admin stopped it."
    assert ending(ticket[:-1]).status_code == 403
    lab.client.delete(f"{lab.path}/jobs/train").expect(202)
    lab.run("work")
    for each in runs:
        assert "has ended" in each.client.get(lab.path).refused(403, "not_allowed").message
    lab.as_run("work").read()


def test_someone_who_can_write_in_the_labs_namespace_cannot_turn_it_into_anothers(kube, ben, lab):
    his = lab.share(ben, "launcher")
    his.submit("train", FOREVER).expect(202)
    his.until_job("train", "running")
    run = his.as_run("train")
    forged = {"metadata": {"annotations": {"labspawner.io/user": lab.client.name}}}
    kube.patch("jobs", lab.namespace, "train-2", forged)
    eventually(lambda: lab.job("train")["user"] == lab.client.name)
    run.client.get(lab.path).refused(403, "not_allowed")
    lab.client.delete(f"{lab.path}/jobs/train").expect(202)


def test_a_job_cannot_do_what_the_token_that_submitted_it_could_not(hub, ana, lab):
    lab.run("work")
    token = hub.admin.token_for(ana.name, scopes=[f"servers!user={ana.name}"])
    lab.as_(Client(hub, ana.name, token)).submit("first", FOREVER).expect(202)
    lab.until_job("first", "running")
    answer = lab.as_run("first").submit("second", "pass", workspace_of="work")
    assert "access:servers" in answer.expect(403).message
    lab.client.delete(f"{lab.path}/jobs/first").expect(202)
