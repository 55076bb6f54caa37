"""The hub's pages without a browser: cookies and plain forms only."""

import html
import re

import requests


def signed_in(sandbox, name):
    session = requests.Session()
    login = f"{sandbox.url}/hub/login"
    session.get(login)
    form = {
        "username": name,
        "password": sandbox.report["password"],
        "_xsrf": session.cookies["_xsrf"],
    }
    assert session.post(login, form).ok
    return session


def submit_spawn_form(sandbox, session, path="spawn", **fields):
    url = f"{sandbox.url}/hub/{path}"
    assert session.get(url).ok
    return session.post(url, {**fields, "_xsrf": session.cookies["_xsrf"]}, allow_redirects=False)


def spawn_error(response):
    return html.unescape(
        re.search(r"spawn-error-msg[^>]*>Error: (.*?)</p>", response.content.decode(), re.S)[1]
    )
