"""What must hold for the trash: nothing is lost but through it, and it is no free storage."""

from collections import Counter, defaultdict

from tests.chaos.observer import amounts, is_leaving, is_trashed, lab_of, size_of

# A request explains only what follows it soon, outages allowed for.
OBEYED_SECONDS = 120


def wrongs_to_the_trash(history, journal):
    """Judged as each claim or namespace enters the trash, or leaves it for good."""
    budgets, held, trashed, overfull = defaultdict(list), defaultdict(dict), set(), Counter()
    for change in history:
        item, uid = change.item, change.item["metadata"]["uid"]
        name = item["metadata"]["name"]
        if change.kind == "lab":
            budgets[name].append((change.time, amounts(item["spec"]["resources"])["disk"]))
        if change.kind not in ("claim", "namespace"):
            continue
        lab, is_in = lab_of(item), is_trashed(item) and not (change.is_gone or is_leaving(item))
        was_in, before = uid in trashed, sum(held[lab].values())
        (trashed.add if is_in else trashed.discard)(uid)
        held[lab].pop(uid, None)
        if is_in and change.kind == "claim":
            held[lab][uid] = size_of(item)
        if is_in == was_in:
            continue
        since = change.time - OBEYED_SECONDS
        # A resize can come between a decision and its write.
        recent = [disk for time, disk in budgets[lab] if time <= since][-1:]
        recent += [disk for time, disk in budgets[lab] if time > since]
        if is_in:
            journal.count("Checked", "deletions into the trash")
            asked = ("volume", lab, name.partition("--")[0]) if uid in held[lab] else ("lab", lab)
            if not journal.has(asked, since, change.time):
                yield f"{name} of {lab} went to the trash, and nobody asked"
            # A fault or a shrink can leave it too full, until the next deletion.
            overfull[lab] = (overfull[lab] + 1) * (before > max(recent) and len(held[lab]) > 2)
            if overfull[lab] > 2:
                yield f"The trash of {lab} stays at {before} MiB, over its budget"
        elif change.kind == "claim" and is_trashed(item):
            is_with_its_lab = journal.has(("lab", lab), 0, change.time)
            if before <= min(recent) and not is_with_its_lab:
                yield f"{name} was pushed out of the trash of {lab}, which had room"


def gone_for_good(history, journal):
    """By persistent volume and by (lab, claim), those that went, and whether rightly.

    No item's time runs out in a run, so one goes only to make room for a later deletion.
    """
    went, lab_is_trashed = {}, {}
    for change in history:
        item = change.item
        if change.kind == "namespace":
            lab_is_trashed[lab_of(item)] = is_trashed(item)
        if change.kind != "claim" or not (change.is_gone or is_leaving(item)):
            continue
        lab, span = lab_of(item), (change.time - OBEYED_SECONDS, change.time)
        is_right = (is_trashed(item) and journal.has(("deletion", lab), *span)) or (
            lab_is_trashed.get(lab, False) and journal.has("lab deletion", *span)
        )
        for key in (item["spec"].get("volumeName"), (lab, item["metadata"]["name"])):
            went.setdefault(key, is_right)
    return went
