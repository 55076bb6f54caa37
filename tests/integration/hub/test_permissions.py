"""Every route, for every kind of caller.

Each request has a flaw that only someone who is let in gets to hear of, so none changes anything.
"""

import re

import requests

from labspawner.hub.web.api import ROUTES
from tests.rig.browsing import signed_in
from tests.rig.kube import environment
from tests.rig.people import Client

ROLES = ["viewer", "launcher", "editor", "owner"]
ADMINS = {"admin", "delegate", "service with the scope"}
MEMBERS = {*ROLES, *ADMINS}
EDITORS = {"editor", "owner", *ADMINS}
OWNERS = {"owner", *ADMINS}
SERVICE = {"service with the scope"}
BAD = {"nonsense": 1}

# method, path below the lab, body, who is let in, what they get
LAB_ROUTES = [
    ("GET", "", None, MEMBERS, 200),
    ("PATCH", "", BAD, OWNERS, 400),
    ("PATCH", "", {"tenant": "default"}, ADMINS, 200),
    ("DELETE", "", None, OWNERS, 400),
    ("PUT", "/suspension", BAD, ADMINS, 400),
    ("DELETE", "/suspension", None, ADMINS, 200),
    ("PUT", "/defaults", BAD, OWNERS - SERVICE, 400),
    ("PUT", "/member-limit", BAD, OWNERS, 400),
    ("PUT", "/end", BAD, OWNERS, 400),
    ("PUT", "/boost", BAD, ADMINS, 400),
    ("DELETE", "/boost", None, ADMINS, 200),
    ("GET", "/invitations", None, OWNERS, 200),
    ("POST", "/invitations", BAD, OWNERS, 400),
    ("DELETE", "/invitations/x", None, OWNERS, 404),
    ("POST", "/join", {"code": "wrong"}, MEMBERS, 404),
    ("POST", "/roster", BAD, OWNERS, 400),
    ("POST", "/home-copy", BAD, {"launcher", "editor", "owner"}, 400),
    ("GET", "/members", None, MEMBERS, 200),
    ("PUT", "/members/x", BAD, OWNERS, 400),
    ("DELETE", "/members/x", None, OWNERS, 404),
    ("PUT", "/groups/x", BAD, OWNERS, 400),
    ("DELETE", "/groups/x", None, OWNERS, 404),
    ("GET", "/volumes", None, MEMBERS, 200),
    ("POST", "/volumes", BAD, EDITORS, 400),
    ("GET", "/volumes/data", None, MEMBERS, 200),
    ("PATCH", "/volumes/data", {"size": "5Gi"}, EDITORS, 200),
    ("PATCH", "/volumes/data", {"read_only": False}, OWNERS, 200),
    ("DELETE", "/volumes/data", None, EDITORS, 400),
    ("PATCH", "/volumes/{workspace}", {"size": "10Gi"}, OWNERS, 200),
    ("PATCH", "/volumes/{workspace}", {"user": "stranger"}, ADMINS, 400),
    ("DELETE", "/volumes/{workspace}", None, ADMINS, 400),
    ("GET", "/volumes/data/files/?limit=x", None, {"launcher", *EDITORS} - SERVICE, 400),
    ("PUT", "/volumes/data/files/", None, {"launcher", *EDITORS} - SERVICE, 400),
    ("GET", "/volumes/{workspace}/files/", None, set(), None),
    ("PUT", "/volumes/{workspace}/files/f", None, set(), None),
    ("POST", "/check", BAD, MEMBERS, 400),
    ("POST", "/check?for=job", BAD, MEMBERS - {"service with the scope"}, 400),
    ("GET", "/notebooks", None, MEMBERS, 200),
    ("POST", "/notebooks", {"cpu": 64}, {"launcher", "editor", "owner"}, 409),
    ("DELETE", "/notebooks/{ana}/work", None, OWNERS, 202),
    ("PATCH", "/notebooks/{ana}/work", BAD, ADMINS, 400),
    ("POST", "/notebooks/{ana}/work/remove", BAD, OWNERS, 400),
    ("PUT", "/notebooks/{ana}/work/share", None, set(), None),
    ("DELETE", "/notebooks/{ana}/work/share", None, OWNERS, 200),
    ("POST", "/ask", BAD, {"launcher", *EDITORS}, 400),
    ("GET", "/jobs", None, MEMBERS, 200),
    ("POST", "/jobs", {"command": ["ls"], "cpu": 64}, {"launcher", "editor", "owner"}, 409),
    ("GET", "/jobs/train", None, MEMBERS, 200),
    ("DELETE", "/jobs/train", None, OWNERS, 202),
    ("POST", "/jobs/train/again", None, set(), None),
    ("PATCH", "/jobs/train", {"minutes": 5}, set(), None),
    ("PATCH", "/jobs/train", {"spare": True}, set(), None),
    ("POST", "/jobs/train/requeue", None, set(), None),
    ("GET", "/jobs/train/tasks", None, MEMBERS, 200),
    ("GET", "/jobs/train/runs", None, MEMBERS, 200),
    ("GET", "/jobs/train/logs", None, ADMINS, 200),
    ("GET", "/secrets", None, MEMBERS, 200),
    ("PUT", "/secrets/KEY", BAD, {"launcher", *EDITORS}, 400),
    ("DELETE", "/secrets/KEY", None, set(ROLES), 404),
    ("DELETE", "/secrets/KEY?shared=true", None, EDITORS, 404),
    ("GET", "/bookings", None, MEMBERS, 200),
    ("POST", "/bookings", BAD, OWNERS, 400),
    ("GET", "/bookings/x", None, MEMBERS, 404),
    ("DELETE", "/bookings/x", None, OWNERS, 404),
    ("GET", "/booking-calendar", None, MEMBERS, 200),
    ("GET", "/booking-timeline", None, MEMBERS, 200),
    ("GET", "/usage", None, MEMBERS, 200),
    ("GET", "/usage?format=csv&table=holders", None, MEMBERS, 200),
    ("POST", "/stop", None, OWNERS, 202),
    ("GET", "/activity", None, MEMBERS, 200),
]
EVERYONE = {*MEMBERS, "outsider"}
OTHER_ROUTES = [
    ("GET", "labs", None, EVERYONE, 200),
    ("POST", "labs", BAD, EVERYONE, 400),
    ("POST", "labs/{lab}/restore", None, ADMINS, 404),
    ("GET", "lab-workspaces", None, EVERYONE, 200),
    ("DELETE", "lab-workspaces/{lab}/{workspace}", None, EVERYONE, 404),
    ("GET", "lab-workspaces/{lab}/{workspace}/archive", None, EVERYONE, 404),
    ("GET", "lab-trash", None, EVERYONE, 200),
    ("DELETE", "lab-trash/x", None, EVERYONE, 404),
    ("POST", "lab-trash/x/restore", None, EVERYONE, 404),
    ("GET", "lab-admin/trash", None, ADMINS, 200),
    ("DELETE", "lab-admin/trash", None, ADMINS, 400),
    ("GET", "lab-availability", None, EVERYONE, 200),
    ("GET", "lab-run", None, set(), 200),
    ("GET", "lab-run/status", None, set(), 200),
    ("POST", "lab-run/report", {"peak_memory": 1}, set(), 200),
    ("GET", "lab-notices", None, EVERYONE, 200),
    ("POST", "lab-notices/x", BAD, EVERYONE, 400),
    ("DELETE", "lab-notices/x", None, EVERYONE, 404),
    ("GET", "lab-admin/usage", None, ADMINS, 200),
    ("GET", "lab-admin/usage?format=csv&table=cards", None, ADMINS, 200),
    ("GET", "lab-admin/bookings", None, ADMINS, 200),
    ("DELETE", "lab-notices", None, EVERYONE, 204),
    ("POST", "lab-roster", BAD, EVERYONE, 400),
    ("PUT", "lab-admin/nodes/rtx-1/maintenance", BAD, ADMINS, 400),
    ("DELETE", "lab-admin/nodes/rtx-1/maintenance", None, ADMINS, 404),
    ("GET", "lab-admin/abandoned", None, ADMINS, 200),
    ("POST", "lab-admin/abandoned", BAD, ADMINS, 400),
    ("GET", "lab-admin/audit", None, ADMINS, 200),
    ("GET", "lab-admin/capacity", None, ADMINS, 200),
]
TABLE = [(method, "labs/{lab}" + path, *rest) for method, path, *rest in LAB_ROUTES] + OTHER_ROUTES

# All that a notebook's or job's own token is let in to. The run here is a second owner's.
FOR_RUNS = {
    *(
        ("GET", "labs/{lab}" + path)
        for path in ("", "/members", "/volumes", "/volumes/data", "/notebooks", "/jobs")
    ),
    *(("GET", "labs/{lab}" + path) for path in ("/jobs/train", "/secrets", "/usage", "/activity")),
    *(("GET", f"labs/{{lab}}/jobs/train/{part}") for part in ("tasks", "runs")),
    *(("GET", f"labs/{{lab}}/booking{rest}") for rest in ("s", "s/x", "-calendar", "-timeline")),
    ("GET", "labs/{lab}/usage?format=csv&table=holders"),
    ("POST", "lab-run/report"),
    ("POST", "labs/{lab}/check?for=job"),
    ("POST", "labs/{lab}/jobs"),
    ("PUT", "labs/{lab}/secrets/KEY"),
    *(("GET", path) for path in ("lab-availability", "lab-notices", "lab-run", "lab-run/status")),
    ("POST", "lab-notices/x"),
    ("DELETE", "lab-notices/x"),
}


def test_the_table_has_every_route():
    for pattern, handler in ROUTES:
        methods = {
            name.upper()
            for name in ("get", "post", "put", "patch", "delete")
            if getattr(handler, name).__module__.startswith("labspawner")
        }
        assert methods == {
            method for method, path, *_ in TABLE if re.fullmatch(pattern, f"/api/{path}")
        }, pattern


def test_each_caller_gets_what_their_role_allows_and_no_more(hub, ana, lab):
    lab.create_volume("data").expect(201)
    lab.submit("train", "pass", not_before="2099-01-01").expect(202)
    lab.run("work")
    lab.stop("work")
    names = {"lab": lab.name, "ana": ana.name, "workspace": lab.workspace()["name"]}
    elsewhere = ana.create_lab()
    elsewhere.run("other")
    token = environment(elsewhere.pod()["spec"]["containers"][0])["JUPYTERHUB_API_TOKEN"]
    callers = {role: lab.share(hub.user(), role).client for role in ROLES} | {
        "admin": hub.admin,
        "delegate": hub.user(groups=["lab-admins"]),
        "service with the scope": Client(hub, None, "reports-token"),
        "outsider": hub.user(),
        "an owner's notebook": Client(hub, ana.name, token),
        "another service": Client(hub, None, "culler-token"),
        "nobody": Client(hub, None, "wrong"),
    }
    of_an_owner = lab.share(hub.user(), "owner")
    of_an_owner.run("theirs")
    run, wrong = of_an_owner.as_run("theirs").client, []
    # First, since the table stops everything.
    for method, path, body, _let_in, status in TABLE:
        answer = run.call(method, path.format(**names), body)
        if answer.status != (status if (method, path) in FOR_RUNS else 403):
            wrong.append(("a run", method, path, answer.status, answer.text))
    for method, path, body, let_in, status in TABLE:
        for who, client in callers.items():
            hidden = who == "outsider" and path.startswith("labs/{lab}") and "restore" not in path
            expected = status if who in let_in else 404 if hidden else 403
            if who == "service with the scope" and (method, path) == (
                "POST",
                "labs/{lab}/notebooks",
            ):
                expected = 400  # It has to say for whom.
            answer = client.call(method, path.format(**names), body)
            if answer.status != expected:
                wrong.append((who, method, path, answer.status, answer.text))
    assert wrong == []


def test_a_cookie_without_the_xsrf_token_opens_no_route(hub, ana, lab):
    session = signed_in(hub, ana.name)
    session.get(f"{hub.url}/hub/labs")
    names = {"lab": lab.name, "ana": ana.name, "workspace": "x"}
    for method, path, body, *_ in TABLE:
        url = f"{hub.url}/hub/api/{path.format(**names)}"
        answer = session.request(method, url, json=body, headers={"Sec-Fetch-Mode": "cors"})
        assert answer.status_code == 403, (method, path)
    headers = {"X-XSRFToken": session.cookies["_xsrf"]}
    assert session.get(f"{hub.url}/hub/api/{lab.path}", headers=headers).ok


def test_pages_are_for_those_who_may_see_them(hub, ben, lab):
    session = signed_in(hub, ben.name)
    pages = {
        lab.path: 404,
        f"{lab.path}/launch": 404,
        f"{lab.path}/edit/-": 404,
        "admin/labs": 403,
        "admin/labs/summary": 403,
    }
    for page, status in pages.items():
        assert session.get(f"{hub.url}/hub/{page}").status_code == status
        assert "/login" in requests.get(f"{hub.url}/hub/{page}").url
    for page in (lab.path, "admin/labs"):
        for tab in ("activity", "audit", "refusals", "nodes"):
            assert (
                "data-resource" not in session.get(f"{hub.url}/hub/{page}?part=live&tab={tab}").text
            )


def test_whoever_may_start_a_users_server_does_so_with_that_users_labs(hub, ana, lab):
    helper = hub.user(groups=["helpdesk"])
    helper.get(lab.path).expect(404)
    helper.post(f"{lab.path}/notebooks?user={ana.name}", {"name": "work"}).expect(202)
    lab.until_notebook("work", "running")
    grow = {"name": "more", "grow_lab": {"size": "L"}}
    helper.post(f"{lab.path}/notebooks?user={ana.name}", grow).refused(403, "not_allowed")
    assert lab.activity()[-1].startswith(f"{helper.name} launched {ana.name}'s notebook work.")


def test_a_token_that_cannot_open_a_notebook_cannot_read_its_files_through_a_job(hub, ana, lab):
    lab.run("work")
    lab.stop("work")
    lab.submit("reads", "pass", workspace_of="work").expect(202)
    lab.until_job("reads", "succeeded")
    token = hub.admin.token_for(ana.name, scopes=[f"servers!user={ana.name}"])
    narrow = lab.as_(Client(hub, ana.name, token))
    for answer in (
        narrow.submit("a", "pass", workspace_of="work"),
        narrow.submit("work", "pass", workspace={"size": "1Gi"}),
        narrow.submit("b", "pass", volumes=[{"name": lab.workspace()["name"]}]),
        narrow.client.post(f"{lab.path}/jobs/reads/again"),
    ):
        assert "access:servers" in answer.refused(403, "not_allowed").message
    narrow.submit("without-files", "pass").expect(202)
    lab.until_job("without-files", "succeeded")
