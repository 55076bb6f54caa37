"""Which entries of the waitlist fit, and are owed to nobody, by a count of our own."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.chaos.observer import amounts, asked_for, held_by, lab_of, notebook_of


@dataclass
class Entry:
    lab: str
    notebook: tuple | None
    told: dict
    """As the hub lists it."""


def overlooked(entries, labs, tenant_cap, nodes, pods):
    """Of `entries`, in the waitlist's order. It errs on the side of someone being owed.

    One that its lab has no room for may keep room in that lab. Any other may also keep room in
    its tenant, and cards if it wants any.
    """
    used, owed = defaultdict(Counter), set()
    for pod in pods:
        for place in (lab_of(pod), labs[lab_of(pod)]["tenant"], pod["spec"].get("nodeName")):
            used[place] += held_by(pod)
    for entry in entries:
        options, tenant = entry.told["options"], labs[entry.lab]["tenant"]
        asked = asked_for(options)
        if _exceeds(asked, used[entry.lab], labs[entry.lab]["resources"]):
            owed.add(entry.lab)
            continue
        needs = {entry.lab, tenant} | ({"cards"} if asked["vram"] else set())
        # A notebook's volumes may tie it to any one node.
        has_a_node = (all if entry.notebook else any)(
            _has_room(node, used[node["metadata"]["name"]], asked) for node in nodes
        )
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


def _has_room(node, used, asked):
    """Only a node whose cards are all free is sure to have the right ones."""
    size = {key: node["status"]["allocatable"][key] for key in ("cpu", "memory")}
    return not (_exceeds(asked, used, size) or (asked["vram"] and used["vram"]))
