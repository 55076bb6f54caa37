"""Which entries of the waitlist fit, and are owed to nobody, by a count of our own."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.chaos.observer import (
    amounts,
    asked_for,
    held_by,
    is_beyond_the_budget,
    is_spare,
    lab_of,
    notebook_of,
)


@dataclass
class Entry:
    lab: str
    notebook: tuple | None
    told: dict
    """As the hub lists it."""


def overlooked(entries, labs, tenant_cap, nodes, pods, kept=0):
    """Of `entries`, in the waitlist's order. It errs on the side of someone being owed.

    One that its lab has no room for may keep room in that lab. Any other may also keep room in
    its tenant, and cards if it wants any. `kept` is the number of cards that are guaranteed to
    other tenants than an entry's, each of which may close a node to it.
    """
    used, owed = defaultdict(Counter), set()
    # Only other spare jobs have to wait for the room of spare jobs.
    on_nodes = defaultdict(Counter)
    for pod in pods:
        node = pod["spec"].get("nodeName")
        on_nodes[node] += held_by(pod)
        places = [] if is_spare(pod) else [node]
        places += [] if is_beyond_the_budget(pod) else [lab_of(pod), labs[lab_of(pod)]["tenant"]]
        for place in places:
            used[place] += held_by(pod)
    for entry in entries:
        options, tenant = entry.told["options"], labs[entry.lab]["tenant"]
        asked = asked_for(options)
        if entry.told.get("spare"):
            if "cards" not in owed and any(_have_room(nodes, on_nodes, asked)):
                yield entry
            continue
        if _exceeds(asked, used[entry.lab], labs[entry.lab]["resources"]):
            owed.add(entry.lab)
            continue
        needs = {entry.lab, tenant} | ({"cards"} if asked["vram"] else set())
        # A notebook's volumes may tie it to any one node.
        have_room = _have_room(nodes, used, asked)
        has_a_node = all(have_room) if entry.notebook else sum(have_room) > kept
        is_held_up = options.get("volumes") or (
            entry.notebook and entry.notebook in map(notebook_of, pods)
        )
        if has_a_node and not (
            needs & owed or is_held_up or _exceeds(asked, used[tenant], tenant_cap)
        ):
            yield entry
        owed |= needs


def _exceeds(asked, used, cap):
    return any(asked[key] and used[key] + asked[key] > most for key, most in amounts(cap).items())


def _have_room(nodes, used, asked):
    return [_has_room(node, used[node["metadata"]["name"]], asked) for node in nodes]


def _has_room(node, used, asked):
    """Only a node whose cards are all free is sure to have the right ones."""
    size = {key: node["status"]["allocatable"][key] for key in ("cpu", "memory")}
    return not (_exceeds(asked, used, size) or (asked["vram"] and used["vram"]))
