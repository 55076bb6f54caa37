"""What a hub answers about a world, and whether a later answer still has all of an earlier one."""

import json

import requests
from prometheus_client.parser import text_string_to_metric_families

_OF_A_LAB = ["", "/members", "/invitations", "/notebooks", "/volumes", "/jobs", "/activity"]
_HISTORY = ("/activity", "/audit", "/usage", "lab-notices")
# JupyterHub's and KubeSpawner's own, and the stored state, whose form a release may migrate.
_UNSTEADY = ("last_activity", "state")


def read_everything(world, language):
    """By who asked and for what."""
    ana, ben, admin = world.ana, world.ben, world.hub.admin
    questions = [(ana, lab.path + part) for lab in world.labs for part in _OF_A_LAB]
    for person in (ana, ben, world.student):
        questions += [(person, path) for path in ("labs", "lab-notices", "lab-workspaces")]
    questions += [(admin, "lab-admin/capacity"), (admin, "lab-admin/audit?limit=200")]
    questions += [(admin, f"lab-admin/usage?by={by}") for by in ("lab", "person", "job")]
    headers = {"Accept-Language": language}
    answers = {
        f"{person.name}: {path}": json.loads(
            person.get(path, headers=headers).expect(200).text, object_hook=_steadied
        )
        for person, path in questions
    }
    for person in (ana, ben, world.student):
        answers[f"{person.name}: servers"] = {
            name: {key: value for key, value in server.items() if key not in _UNSTEADY}
            for name, server in person.servers().items()
            if server["user_options"]
        }
    jobs = ("running", "done", "crashed")
    return answers | {"ana: logs": {job: world.batch.log(job) for job in jobs}}


def _steadied(thing):
    """An object of an answer, without what any restart of the hub changes."""
    # A lab's latest refused or failed launch is kept in memory. The notebook's own is stored.
    if "budget" in thing and not thing["suspended"]:
        del thing["problem"]
    if "holders" in thing:
        thing["holders"].sort(key=lambda each: (each.get("user") or "", each.get("name") or ""))
    return thing


def all_losses(before, after):
    return [
        loss
        for question, answer in before.items()
        for loss in losses(answer, after[question], question, grows=_is_history(question))
    ]


def losses(old, new, where="", *, grows=False):
    """New fields are no loss. With `grows`, nor are new items, larger numbers or sentences
    added to an event's message.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if grows and key == "message" and _is_a_longer_event(old, new):
                continue
            if key == "command" and not where.startswith(f"{old['user']}:"):
                # Someone else's is withheld.
                yield from losses(["…"], new.get(key), f"{where}.{key}")
            elif key in new:
                yield from losses(value, new[key], f"{where}.{key}", grows=grows)
            else:
                yield f"{where}.{key} is gone"
    elif isinstance(old, list) and isinstance(new, list) and grows:
        unmatched = list(new)
        for item in old:
            found = [each for each in unmatched if not any(losses(item, each, grows=True))]
            if found:
                unmatched.remove(found[0])
            else:
                yield f"{where} has lost {item}, and has {unmatched[:3]}"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, item in enumerate(old):
            yield from losses(item, new[index], f"{where}[{index}]")
    elif old != new and not (grows and _is_number(old) and _is_number(new) and new > old):
        yield f"{where} was {old!r} and is {new!r}"


def metrics(hub):
    """The type of each of ours, and its series with their labels."""
    headers = {"Authorization": f"token {hub.admin.token}"}
    text = requests.get(f"{hub.url}/hub/metrics", headers=headers, timeout=60).text
    return {
        family.name: {
            "type": family.type,
            "series": {sample.name: sorted(sample.labels) for sample in family.samples},
        }
        for family in text_string_to_metric_families(text)
        if family.name.startswith("labspawner_") and not family.name.endswith("_created")
    }


def _is_history(question):
    return question.partition("?")[0].endswith(_HISTORY)


def _is_a_longer_event(old, new):
    return "action" in old and str(new.get("message")).startswith(f"{old['message']} ")


def _is_number(value):
    return type(value) in (int, float)
