"""Where `/user-redirect/` leads, for people with notebooks in labs and without."""

import html
import re
from urllib.parse import parse_qs, urljoin, urlsplit

from tests.rig.browsing import signed_in
from tests.rig.people import escape, unique
from tests.rig.waiting import eventually

LINK = "lab/tree/a%20b%23c%2Fd.ipynb?repo=https%3a%2f%2fgit.example%2Fx&empty=&flag&q=a+b%20c/"


def follow(hub, session, path=f"hub/user-redirect/{LINK}"):
    return session.get(f"{hub.url}/{path}")


def landing(hub, session, path=f"hub/user-redirect/{LINK}"):
    """The address in a server that the hub ends by giving, before any client has tidied it."""

    def given():
        hops = [each.headers["Location"] for each in follow(hub, session, path).history]
        return next((each for each in hops if each.startswith("/user/")), None)

    return eventually(given)


def offered(response):
    return re.findall(r'data-notebook="([^"]*)"', response.text)


def is_the_form(response):
    return urlsplit(response.url).path.startswith("/hub/spawn/") and "labs-form" in response.text


def test_the_only_notebook_starts_as_saved_and_gets_the_link_unchanged(hub, lab):
    student = hub.user(unique("zoë o'neil+1@uni"))
    his = lab.share(student, "launcher")
    his.run("hw", cpu=2)
    his.stop("hw")
    session = signed_in(hub, student.name)
    follow(hub, session, "hub/lab-link?to=lab&notebook=hw&part=live")
    assert his.notebook("hw")["state"] == "stopped"

    server = f"/user/{escape(student.name).replace('%40', '@')}/hw/"
    sent = LINK.replace("%3a%2f%2f", "%3A%2F%2F")
    assert landing(hub, session, f"user-redirect/{sent}") == server + sent
    assert lab.used["cpu"] == 2
    assert landing(hub, session, f"hub/lab-link?to={escape(LINK)}") == server + LINK
    assert landing(hub, session, "hub/user-redirect/") == server
    assert landing(hub, session, "hub/user-redirect///other.example") == f"{server}other.example"


def test_with_no_notebook_in_a_lab_the_answer_is_the_hubs_own(hub, ana, lab):
    response = follow(hub, signed_in(hub, ana.name), "hub/user-redirect/rstudio?a=1")
    (hop,) = response.history
    assert hop.headers["Location"] == (
        f"/hub/spawn/{ana.name}?next=%2Fuser%2F{ana.name}%2Frstudio%3Fa%3D1"
    )


def test_several_are_offered_running_ones_first(hub, ana, lab):
    session = signed_in(hub, ana.name)
    lab.run("early", cpu=1)
    lab.stop("early")
    lab.run("late", cpu=1)
    assert offered(follow(hub, session)) == ["late", "early"]

    ana.hub_start("").expect(202)
    ana.until_server_ready("")
    assert offered(follow(hub, session)) == ["late", "-", "early"]
    lab.stop("late")
    assert landing(hub, session, "hub/user-redirect/tree") == f"/user/{ana.name}/tree"

    ana.hub_stop("")
    page = follow(hub, session, "hub/lab-link?to=%22%3E%3Cb%3E&notebook=%3Cb%3Egone")
    assert offered(page) == ["early", "late", "-"]
    assert "<b>" not in page.text
    outside = re.search(r'href="([^"]*)" aria-label="Start default"', page.text)[1]
    assert is_the_form(session.get(urljoin(hub.url, html.unescape(outside))))


def test_a_notebook_that_is_starting_shows_its_progress(hub, ana, lab):
    lab.launch("hw", profile="slow").expect(202)
    address = urlsplit(follow(hub, signed_in(hub, ana.name), "user-redirect/rstudio").url)
    assert address.path == f"/hub/spawn-pending/{ana.name}/hw"
    assert parse_qs(address.query) == {"next": [f"/user/{ana.name}/hw/rstudio"]}


def test_a_default_server_that_waits_is_told_as_waiting(hub, ana, ben, team_lab):
    team_lab.as_(ben).run("train", cpu=4)
    team_lab.wait("-", cpu=1)
    assert "Place 1" in follow(hub, signed_in(hub, ana.name)).text
    team_lab.cancel("-").expect(202)


def test_a_notebook_whose_lab_is_no_longer_theirs_does_not_count(hub, ana, ben, lab):
    sessions = [signed_in(hub, each.name) for each in (ana, ben)]
    for each in (lab, lab.share(ben)):
        each.run("hw", cpu=1)
        each.stop("hw")
    lab.share(ben, "viewer")
    refused = follow(hub, sessions[1])
    assert (refused.status_code, offered(refused)) == (403, ["hw"])
    lab.unshare(ben).expect(200, 204)
    assert is_the_form(follow(hub, sessions[1]))

    ana.delete(f"{lab.path}?confirm={lab.name}").expect(202)
    eventually(lambda: ana.get(lab.path).status == 404)
    assert is_the_form(follow(hub, sessions[0]))
