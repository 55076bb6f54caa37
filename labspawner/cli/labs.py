"""List, create, share, resize and restore labs, through a hub's REST API."""

import argparse
from collections.abc import Callable
from typing import Any

from labspawner.cli.hub_client import add_action, connect, report
from labspawner.client.hub import HubClient, HubError
from labspawner.client.output import print_json, print_table, used_of_budget

NAME = "labs"

_AMOUNTS = ("cpu", "memory", "vram", "disk")
_ROLES = ("owner", "editor", "launcher", "viewer")

Answer = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(work: Callable[[HubClient, argparse.Namespace], Answer]) -> argparse.ArgumentParser:
        each = add_action(actions, work)
        if work is not _list:
            each.add_argument("lab")
        return each

    action(_list).add_argument(
        "--search", default="", help="part of a lab's, tenant's or member's name"
    )
    create, resize = action(_create), action(_resize)
    create.add_argument("--tenant")
    create.add_argument("--owner", help="for an admin: whose lab it is")
    for sizing in (create, resize):
        sizing.add_argument("--size", help="a size's name, in place of amounts")
        for amount in _AMOUNTS:
            sizing.add_argument(f"--{amount}", metavar="AMOUNT")
        sizing.add_argument(
            "--anyway", action="store_true", help="even if that much is not free now"
        )
    share, unshare = action(_share), action(_unshare)
    share.add_argument("--role", choices=_ROLES, default="editor", help="(default: %(default)s)")
    for membership in (share, unshare):
        membership.add_argument("member")
        membership.add_argument("--group", action="store_true", help="the member is a hub group")
    action(_restore)


def run(given: argparse.Namespace) -> int:
    try:
        answer = given.work(connect(given.url), given)
    except HubError as error:
        return report(NAME, error, as_json=given.json)
    if given.json:
        print_json(answer)
    elif given.work in (_share, _unshare):
        members = [
            [each.get("user") or f"{each['group']} (group)", each["role"]]
            for each in answer["items"]
        ]
        print_table([["MEMBER", "ROLE"], *members])
    else:
        head = ["NAME", "TENANT", "SIZE", "STATE", "ROLE", "CPU", "MEMORY", "VRAM", "DISK"]
        print_table([head, *map(_row, answer.get("items", [answer]))])
    return 0


def _list(hub: HubClient, given: argparse.Namespace) -> Answer:
    """Your labs, or all of them for an admin, with used/cap."""
    labs: list[Answer] = []
    while page := hub.call("GET", "labs", offset=len(labs), limit=200, search=given.search)[
        "items"
    ]:
        labs += page
    return {"items": labs}


def _create(hub: HubClient, given: argparse.Namespace) -> Answer:
    """Create a lab, at the default size unless you give one."""
    body = {"name": given.lab, "tenant": given.tenant, "owner": given.owner, **_sizing(given)}
    return hub.call("POST", "labs", body=body)


def _resize(hub: HubClient, given: argparse.Namespace) -> Answer:
    """Change a lab's size, or some of its amounts."""
    body = _sizing(given)
    if body["resources"]:
        body["resources"] = hub.call("GET", "labs", given.lab)["budget"] | body["resources"]
    return hub.call("PATCH", "labs", given.lab, body=body)


def _share(hub: HubClient, given: argparse.Namespace) -> Answer:
    """Give a user or a group a role."""
    return {"items": hub.call("PUT", *_member(given), body={"role": given.role})["members"]}


def _unshare(hub: HubClient, given: argparse.Namespace) -> Answer:
    """Remove a user or a group."""
    hub.call("DELETE", *_member(given))
    try:
        return hub.call("GET", "labs", given.lab, "members")
    except HubError as error:
        # Someone who has just left can no longer see who stayed.
        if error.answer.get("status") != 404:
            raise
    return {"items": []}


def _restore(hub: HubClient, given: argparse.Namespace) -> Answer:
    """For an admin: bring back a lab whose Lab object is gone."""
    return hub.call("POST", "labs", given.lab, "restore")


def _sizing(given: argparse.Namespace) -> Answer:
    amounts = {key: getattr(given, key) for key in _AMOUNTS if getattr(given, key) is not None}
    return {"size": given.size, "resources": amounts or None, "anyway": given.anyway}


def _member(given: argparse.Namespace) -> tuple[str, ...]:
    return "labs", given.lab, "groups" if given.group else "members", given.member


def _row(lab: Answer) -> list[str]:
    def reading(key: str) -> str:
        return "/".join(used_of_budget(lab, key)) + ("" if key == "cpu" else "Gi")

    state = "suspended" if lab["suspended"] else lab["state"]
    return [
        lab["name"],
        lab["tenant"],
        lab["size"] or "custom",
        state,
        lab["role"] or "-",
        *map(reading, _AMOUNTS),
    ]
