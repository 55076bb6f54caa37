"""Searching the audit, in each kind of database."""

import asyncio
import logging
from datetime import timedelta

from labspawner.core.base.refusals import Problem
from labspawner.core.base.text import _, to_stored
from labspawner.core.model.events import Action, Event, problem_details
from labspawner.history import audit as audit_module
from labspawner.history.audit import Audit, Query
from tests.unit.history.builders import START


async def written(database, events):
    audit = Audit(database, timedelta(days=30), lambda: START, logging.getLogger())
    for event in events:
        audit.record(event)
    writer = asyncio.create_task(audit.run())
    async with asyncio.timeout(60):
        while len(await audit.events(Query(limit=len(events)))) < len(events):
            pass
    writer.cancel()
    return audit


def event(action=Action.STOPPED, actor="root", lab="one", **details):
    return Event(START, action, actor, lab, f"id-{lab}", details)


async def test_a_search_finds_any_part_of_a_name_or_a_reason_and_nothing_else(database):
    full = Problem("lab_full", _("Lab {name} is brimming.", name="uno"), "a crash log")
    events = {
        "actor": event(actor="Maya.Lin"),
        "lab": event(lab="robotics"),
        "user": event(actor=None, user="ÑANDÚ", name="sweep-7"),
        "group": event(Action.MEMBER_SET, group="Физики"),
        "owner": event(Action.VOLUME_DELETED, former_user="gone", name="x"),
        "giver": event(Action.WORKSPACE_MOVED, volume="thesis", earlier={"user": "donor"}),
        "reason": event(Action.LAB_SUSPENDED, reason='100% "un\\paid" [a*b?] (x|y) 🙂'),
        "problem": event(Action.REFUSED, **problem_details(full)),
        "released": event(Action.FAILED, problem=to_stored(_("It ran out of memory."))),
        "odd": event(name="\0 \ud800 \udc00 \\u0000 strange"),
    }
    audit = await written(database, list(events.values()))
    wanted = {
        "aYA.l": ["actor"],
        "BOT": ["lab"],
        "ñandú": ["user"],
        "Sweep-": ["user"],
        "фИЗ": ["group"],
        "gone": ["owner"],
        "thesis": ["giver"],
        "donor": ["giver"],
        '"UN\\paid" [a*b?] (x|y)': ["reason"],
        "🙂": ["reason"],
        "%": ["reason"],
        "*": ["reason"],
        "uno is brim": ["problem"],
        "_": ["problem"],
        "out of memory": ["released"],
        "m_ya": [],
        "m.ya": [],
        "m%a": [],
        "user": [],
        "crash": [],
        "rootone": [],
        "' OR 1=1 --": [],
    }
    found = {}
    for text in wanted:
        ids = {each.id for each in await audit.events(Query(search=text))}
        found[text] = [name for id, name in enumerate(events, 1) if id in ids]
    assert found == wanted
    narrowed = Query(search="ROO", action=Action.STOPPED, lab_id="id-one")
    assert await audit.events(narrowed) == [events["odd"]]
    assert await audit.events(Query(actor="maya.lin")) == []


async def test_pages_of_a_search_run_on_across_stretches_of_the_table(database, monkeypatch):
    monkeypatch.setattr(audit_module, "_SEARCHED_AT_ONCE", 7)
    assert await (await written(database, [])).events(Query(search="job")) == []
    names = [f"job-{each}" if each % 3 == 0 else "other" for each in range(40)]
    audit = await written(database, [event(name=name) for name in names])
    pages = [await audit.events(Query(search="JOB", offset=at, limit=4)) for at in range(0, 20, 4)]
    assert [len(page) for page in pages] == [4, 4, 4, 2, 0]
    assert [each.details["name"] for page in pages for each in page] == names[::-3]


async def test_however_many_search_other_work_waits_for_one_stretch(database, monkeypatch):
    monkeypatch.setattr(audit_module, "_SEARCHED_AT_ONCE", 2)
    audit = await written(database, [event() for _each in range(10)])
    run, queued, lengths = database.run, [], []

    async def counting(work):
        if getattr(work, "func", work).__name__ != "look":
            return await run(work)
        queued.append(work)
        lengths.append(len(queued))
        try:
            return await run(work)
        finally:
            queued.remove(work)

    monkeypatch.setattr(database, "run", counting)
    await asyncio.gather(*(audit.events(Query(search="absent")) for _each in range(20)))
    assert lengths == [1] * 20 * 5
