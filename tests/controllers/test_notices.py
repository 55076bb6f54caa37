"""What is behind someone's bell: each notice goes with its cause, and like ones are merged."""

from dataclasses import replace
from unittest.mock import AsyncMock

import pytest

from labspawner.cluster.client.api import CLAIMS, NODES, WAITERS
from labspawner.cluster.objects.waiters import WaitingNotebook
from labspawner.controllers.drain import DrainController
from labspawner.controllers.expiry import ExpiryController
from labspawner.controllers.lab_news import LabNewsController
from labspawner.controllers.membership import MembershipController
from labspawner.controllers.notices import NoticeController
from labspawner.controllers.time_limits import TimeLimitController
from labspawner.core.base.refusals import Code, Holder, Kind, Objection, Problem, Refusal
from labspawner.core.base.text import ENGLISH, Text, _, written
from labspawner.core.model.causes import Cause, CauseKind, run_id
from labspawner.core.model.events import Action, Events
from labspawner.core.model.jobs import JobState
from labspawner.history.notices import Notice
from labspawner.hub.web.api.responses.notices import notices_model
from labspawner.operations.activity.inbox import Inbox
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.admin.accounts import AccountChange, Accounts, PendingChanges
from labspawner.operations.admin.maintenance import NodeMaintenance
from labspawner.operations.labs.lifecycle import LabLifecycle
from labspawner.operations.labs.members import Members
from labspawner.operations.queue.entries import QueueEntries
from labspawner.operations.workloads import release_requests
from labspawner.operations.workloads.job_store import JobStore
from labspawner.operations.workloads.release_requests import ReleaseRequests
from tests.controllers.rig import (
    ADMIN,
    ANA,
    DAY,
    HOUR,
    LAB,
    MINUTE,
    NAMESPACE,
    SECOND,
    START,
    hub_with_a_lab,
    pod_path,
)

MEMBERS = ({"user": "ben", "role": "editor"}, {"group": "class", "role": "launcher"})
RELEASED = "ben has released what you asked for."


@pytest.fixture
async def hub(monkeypatch):
    monkeypatch.setattr(release_requests, "blockers", lambda *_given: [])
    hub = await hub_with_a_lab(
        DrainController,
        ExpiryController,
        MembershipController,
        TimeLimitController,
        NoticeController,
        LabNewsController,
        lease=4 * HOUR,
        idle_limit=2 * HOUR,
    )
    hub.groups |= {"carla": {"class"}, "dana": {"class"}}
    await hub.apply(*MEMBERS)
    return hub


async def bell(hub, user, merged=True):
    await hub.run()
    person = hub.find(user)
    notices = await hub.parts.get(Inbox).read(person, merged=merged)
    return notices_model(notices, person, hub.cache.labs.by_name, "/hub/", ENGLISH)


async def items(hub, user):
    return (await bell(hub, user))["items"]


async def said(hub, user):
    return [each["message"] for each in await items(hub, user)]


async def answer(hub, user, notice, reply, merged=True):
    await hub.parts.get(Inbox).answer(hub.find(user), notice["id"], reply, merged=merged)


async def ask(hub, asker, name="mine", holder=Holder(Kind.NOTEBOOK, 1, "work", "ben")):  # noqa: B008
    """Returns who was told now."""
    refusal = Refusal([Objection(Code.LAB_FULL, Text("Full"), holders=(holder,))], asker=asker)
    notebooks = AsyncMock(check=AsyncMock(return_value=(None, refusal)))
    requests = replace(hub.parts.get(ReleaseRequests), notebooks=notebooks)
    told, _earlier = await requests.ask(hub.find(asker), "vision", name, {"gpus": 1})
    await hub.run(SECOND)
    return told


def wait(hub, user, name="mine"):
    entry = WaitingNotebook(user, name, hub.lab.id, hub.clock(), {"lab": "vision"})
    hub.api.put_as_other(WAITERS.path("hub", entry.object_name), entry.manifest())
    return entry


async def run_again(hub, user="ben", **pod):
    await hub.stop(user, "work")
    hub.stopped.clear()
    hub.clock.now += MINUTE
    hub.start_notebook(user, **pod)


async def end_job(hub, name, state=JobState.SUCCEEDED):
    hub.start_job("ben", name)
    await hub.parts.get(JobStore).end(hub.job(name), state, exit_code=0)
    hub.clock.now += SECOND


async def test_three_who_ask_are_one_question_and_all_hear_of_the_release_once(hub):
    hub.start_notebook("ben")
    for user in ("dana", "ana", "carla"):
        await ask(hub, user)
    (question,) = await items(hub, "ben")
    assert (question["message"], question["count"], question["needs_answer"]) == (
        "ana, carla and dana are waiting for what work holds. Can you release it?",
        3,
        True,
    )
    await answer(hub, "ben", question, "release")
    assert ("ben" in hub.stopped, await said(hub, "ben")) == (True, [])
    assert [hub.told(user) for user in ("ana", "carla", "dana")] == [[RELEASED]] * 3


async def test_all_who_ask_hear_a_no_which_gives_way_to_a_later_release(hub):
    hub.start_notebook("ben")
    for user in ("ana", "carla"):
        await ask(hub, user)
    await answer(hub, "ben", (await items(hub, "ben"))[0], "decline")
    assert await said(hub, "ben") == []
    for user in ("ana", "carla"):
        assert await said(hub, user) == ["ben cannot release it now."]
    await hub.stop("ben", "work")
    assert [await said(hub, user) for user in ("ana", "carla")] == [[RELEASED]] * 2


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_plain_stop_is_a_release_though_the_question_was_dismissed(hub, restarts):
    hub.start_notebook("ben")
    await ask(hub, "ana")
    await hub.parts.get(Inbox).dismiss_all(hub.find("ben"))
    assert (await said(hub, "ben"), await said(hub, "ana")) == ([], [])
    await hub.stop("ben", "work")
    if restarts:
        hub.restart()
    assert await said(hub, "ana") == [RELEASED]


async def test_the_end_of_a_job_that_was_asked_for_is_a_release(hub):
    hub.start_job("ben")
    await ask(hub, "ana", holder=Holder(Kind.JOB, 1, "train", "ben"))
    (question,) = await items(hub, "ben")
    assert [each["answer"] for each in question["answers"]] == ["decline"]
    assert question["url"] == "/hub/labs/vision/jobs/train"
    await hub.stop("ben", "train")
    assert (await said(hub, "ana"), await said(hub, "ben")) == ([RELEASED], [])


async def test_stop_it_now_never_stops_a_later_run(hub):
    hub.start_notebook("ben")
    await ask(hub, "ana")
    (question,) = await items(hub, "ben")
    await run_again(hub)
    with pytest.raises(Refusal, match="not_found"):
        await answer(hub, "ben", question, "release")
    assert (hub.stopped, await said(hub, "ben")) == ({}, [])
    assert await ask(hub, "ana") == ["ben"]


@pytest.mark.parametrize("asks_first", [False, True])
async def test_a_question_goes_when_its_asker_leaves_and_can_then_be_asked_again(hub, asks_first):
    hub.start_notebook("ben")
    await ask(hub, "carla")
    if asks_first:
        await ask(hub, "ana")
    entry = wait(hub, "ana")
    assert await ask(hub, "ana") == ([] if asks_first else ["ben"])
    await hub.parts.get(QueueEntries).leave(entry, "ana", None)
    assert await said(hub, "ben") == ["carla is waiting for what work holds. Can you release it?"]
    assert await ask(hub, "ana") == ["ben"]


async def test_a_question_goes_with_a_waiter_who_left_while_the_hub_was_down(hub):
    hub.start_notebook("ben")
    entry = wait(hub, "ana")
    await ask(hub, "ana")
    await hub.run(2 * DAY)
    assert len(await said(hub, "ben")) == 1
    del hub.api.objects[WAITERS.path("hub", entry.object_name)]
    hub.restart()
    assert await said(hub, "ben") == []
    await hub.stop("ben", "work")
    assert await said(hub, "ana") == []


async def test_a_question_goes_when_its_asker_starts_that_notebook_or_after_a_day(hub):
    hub.start_notebook("ben")
    for user in ("ana", "carla"):
        await ask(hub, user)
    for name, count in (("another", 2), ("mine", 1)):
        hub.parts.get(Events).publish(Action.LAUNCHED, "ana", "vision", user="ana", name=name)
        assert (await items(hub, "ben"))[0]["count"] == count
    await hub.run(DAY)
    assert await said(hub, "ben") == []


@pytest.mark.parametrize("asker", ["ana", None])
async def test_a_notice_with_no_cause_stops_only_the_run_that_it_was_sent_about(hub, asker):
    async def stored_by_the_first_release():
        hub.clock.now += SECOND
        text = _("{name}:", name="work")
        old = Notice(str(hub.clock()), hub.clock(), "ben", text, "vision", "work", asker)
        await hub.parts.get(Notifier).store.add([old])
        hub.restart()
        (notice,) = await items(hub, "ben")
        return notice

    hub.start_notebook("ben")
    notice = await stored_by_the_first_release()
    await run_again(hub)
    with pytest.raises(Refusal, match="not_found"):
        await answer(hub, "ben", notice, "release")
    assert (hub.stopped, await said(hub, "ben")) == ({}, [])
    await answer(hub, "ben", await stored_by_the_first_release(), "release")
    assert "ben" in hub.stopped
    assert await said(hub, "ana") == ([RELEASED] if asker else [])


async def test_nothing_is_deleted_or_released_while_the_cluster_is_unknown(hub):
    hub.start_notebook("ben")
    await ask(hub, "ana")
    objects, hub.api.objects = hub.api.objects, {}
    hub.restart()
    hub.cache.pod_watch.fresh = False
    await items(hub, "ben")
    await hub.run(MINUTE)
    hub.api.objects = objects
    hub.restart()
    assert (len(await said(hub, "ben")), await said(hub, "ana")) == (1, [])


async def test_a_warning_of_maintenance_follows_its_deadline_and_goes_when_it_is_called_off(hub):
    hub.start_notebook("ben")
    for name in ("a", "b"):
        hub.start_job("ana", name)
    for hours in (1, 2):
        body = {"deadline": written(START + hours * HOUR)}
        await hub.parts.get(NodeMaintenance).begin(ADMIN, "node", body)
        await hub.run(SECOND)
    hub.restart()
    (warning,) = await items(hub, "ben")
    assert ("2030-01-01 11:00" in warning["message"], warning["needs_answer"]) == (True, False)
    assert [each["count"] for each in await items(hub, "ana")] == [2]
    await hub.parts.get(NodeMaintenance).end(ADMIN, "node")
    with pytest.raises(Refusal, match="not_found"):
        await answer(hub, "ben", warning, "release")
    assert (await said(hub, "ben"), await said(hub, "ana")) == ([], [])


async def test_a_warning_of_a_cordon_goes_when_that_is_lifted(hub):
    hub.start_notebook("ben")
    for is_cordoned in (True, False):
        hub.api.put_as_other(NODES.path(name="node"), {"spec": {"unschedulable": is_cordoned}})
        assert len(await said(hub, "ben")) == is_cordoned


async def test_a_leases_warning_goes_when_nobody_waits_and_comes_back_when_someone_does(hub):
    id = hub.start_notebook("ben", gpus=1)
    for _each in range(2):
        hub.want(id)
        await hub.run(SECOND)
        assert "Its lease ends at" in (await said(hub, "ben"))[0]
        hub.wanted.clear()
        await hub.run(SECOND)
        assert await said(hub, "ben") == []


async def test_a_warning_of_idleness_goes_when_the_gpu_is_used(hub):
    id = hub.start_notebook("ben", gpus=1)
    hub.idle_since[id] = START
    await hub.run(100 * MINUTE)
    assert "is idle" in (await said(hub, "ben"))[0]
    del hub.idle_since[id]
    assert await said(hub, "ben") == []


async def test_a_stop_replaces_its_warning_and_goes_for_good_at_the_next_start(hub):
    hub.start_notebook("ben", limit=HOUR)
    await hub.run(50 * MINUTE)
    assert "reaches its time limit" in (await said(hub, "ben"))[0]
    await hub.run(10 * MINUTE)
    assert await said(hub, "ben") == ["work was stopped. It reached its time limit."]
    hub.start_notebook("ben")
    hub.parts.get(Events).publish(Action.LAUNCHED, "ben", "vision", user="ben", name="work")
    await hub.run()
    await hub.stop("ben", "work")
    assert await said(hub, "ben") == []


async def test_having_left_the_waitlist_is_no_news_once_it_waits_again(hub):
    for name in ("a", "b"):
        why = Problem("expired", Text("Too long."))
        await hub.parts.get(QueueEntries).leave(wait(hub, "ben", name), None, why)
    assert (await items(hub, "ben"))[0]["summary"] == "2 of your notebooks have left the waitlist."
    wait(hub, "ben", "a")
    assert await said(hub, "ben") == ["b has left the waitlist. Too long."]


@pytest.mark.parametrize("whose", ["lab", "member"])
async def test_the_notices_of_an_end_follow_it_as_it_is_moved_and_called_off(hub, whose):
    async def set_end(time):
        ends = {"ends": time and written(time)}
        await (hub.apply(*MEMBERS, **ends) if whose == "lab" else hub.apply(MEMBERS[0] | ends))
        return await said(hub, "ben")

    for days in (1, 2, None, 2):
        notices = await set_end(days and START + days * DAY)
        assert [f"2030-01-0{1 + days} 09:00" in each for each in notices] == [True] * bool(days)
    hub.start_notebook("ben")
    await hub.run(2 * DAY)
    (ended,) = await said(hub, "ben")
    assert ended.startswith("work was stopped. ")
    assert ended.endswith("has ended. You can still download your files.")
    assert await set_end(None) == []


async def test_a_lapsed_boost_is_no_news_once_there_is_another(hub):
    for days in (1, 2):
        await hub.apply(boost={"until": written(START + days * DAY), "priority": 1})
        assert await said(hub, "ana") == []
        await hub.run(DAY)
        assert len(await said(hub, "ana")) == 1


async def test_a_turn_goes_with_its_run_and_a_copy_with_its_workspace(hub):
    run = run_id(hub.cache.ledger.workload(hub.start_notebook("ben")))
    hub.add_workspace("ben")
    send = hub.parts.get(Notifier).send
    send("ben", Text("Your turn"), "vision", Cause(CauseKind.TURN, "work", run))
    for text in ("Interrupted", "Copied"):
        hub.clock.now += SECOND
        send("ben", Text(text), "vision", Cause(CauseKind.HOME_COPY, "ben"))
    assert await said(hub, "ben") == ["Copied", "Your turn"]
    await run_again(hub)
    assert await said(hub, "ben") == ["Copied"]
    hub.api.remove(CLAIMS.path(NAMESPACE, "ben"))
    assert await said(hub, "ben") == []


async def test_finished_jobs_are_one_notice_that_is_dismissed_whole(hub):
    await end_job(hub, "first", JobState.FAILED)
    (first,) = await items(hub, "ben")
    assert (first["message"], first["url"], first["particulars"]) == (
        "Your job first did not finish.",
        "/hub/labs/vision/jobs/first",
        [],
    )
    for number in range(24):
        await end_job(hub, f"j{number}")
    (merged,) = await items(hub, "ben")
    assert (merged["count"], merged["url"], merged["summary"]) == (
        25,
        "/hub/labs/vision",
        "24 of your jobs have succeeded. 1 of your jobs has not succeeded.",
    )
    assert [each["url"].rpartition("/")[2] for each in merged["particulars"]] == [
        f"j{number}" for number in range(23, 3, -1)
    ]
    assert ("Your job j23 succeeded." in merged["message"], merged["kind"]) == (
        True,
        "job_unfinished",
    )
    await answer(hub, "ben", merged, None)
    assert await said(hub, "ben") == []


async def test_the_total_counts_what_is_not_shown_and_no_news_displaces_a_question(hub):
    hub.start_notebook("ben")
    await ask(hub, "ana")
    for number in range(30):
        hub.parts.get(Notifier).send("ben", Text(f"News {number}"), "vision")
    shown = await bell(hub, "ben")
    assert (shown["total"], len(shown["items"])) == (31, 20)
    assert shown["items"][-1]["needs_answer"]


async def test_a_suspension_tells_every_member_once_until_it_is_lifted(hub):
    lifecycle = hub.parts.get(LabLifecycle)
    hub.start_notebook("ben")
    hub.start_job("ben")
    await lifecycle.suspend(ADMIN, "vision", True, {"reason": "Unpaid"})
    hub.controllers.sort(key=lambda each: not isinstance(each, LabNewsController))
    for user in ("ana", "ben", "carla"):
        (message,) = await said(hub, user)
        assert message.count("An administrator has suspended lab vision: Unpaid") == 1
        assert [each for each, _text in hub.mailed].count(user) == 1
    (his,) = await items(hub, "ben")
    assert {each["message"] for each in his["particulars"]} == {
        "work was stopped.",
        "Your job train did not finish.",
    }
    await lifecycle.suspend(ADMIN, "vision", False, {})
    assert await said(hub, "ben") == ["Lab vision can be used again."]


async def test_those_who_lose_a_role_are_told_until_they_have_it_again(hub):
    members = hub.parts.get(Members)
    await members.set(ANA, "vision", "user", "dana", {"role": "editor"})
    await members.set(ANA, "vision", "user", "erin", {"role": "viewer"})
    await members.set(ANA, "vision", "user", "ben", {"role": "viewer"})
    await members.remove(ANA, "vision", "group", "class")
    await hub.run()
    assert [user for user, _text in hub.notices] == ["ben", "carla"]
    assert (await said(hub, "ben"))[0].startswith("You are now a viewer of lab vision")
    (removed,) = await items(hub, "carla")
    assert (removed["kind"], removed["url"]) == ("removed", "/hub/labs")
    await hub.apply(*MEMBERS)
    assert (await said(hub, "ben"), await said(hub, "carla")) == ([], [])


async def test_someone_who_leaves_is_not_told(hub):
    await hub.parts.get(Members).remove(hub.find("ben"), "vision", "user", "ben")
    assert await said(hub, "ben") == []


async def test_a_deletion_is_all_that_is_left_of_a_lab_and_its_deleter_is_not_told(hub):
    await end_job(hub, "first")
    await hub.run()
    await hub.parts.get(LabLifecycle).delete(ANA, "vision", "vision")
    (deleted,) = await items(hub, "ben")
    assert (deleted["message"], deleted["url"]) == (
        "ana deleted lab vision. Until 2030-01-08 09:00 UTC, an owner can restore it with all its "
        "files.",
        None,
    )
    assert await said(hub, "ana") == []


async def test_a_later_lab_of_the_same_name_inherits_no_notices(hub):
    await end_job(hub, "first")
    await hub.run()
    for path in [each for each in hub.api.objects if each == LAB or NAMESPACE in each]:
        hub.api.remove(path)
    await hub.apply(*MEMBERS)
    assert await said(hub, "ben") == []


async def test_a_lost_lab_keeps_its_notices(hub):
    await end_job(hub, "first")
    hub.api.remove(LAB)
    assert await said(hub, "ben") == ["Your job first succeeded."]


async def test_notices_can_be_read_but_stop_nothing_while_the_cluster_is_unknown(hub):
    hub.start_notebook("ben")
    await ask(hub, "ana")
    hub.api.objects = {}
    hub.restart()
    hub.cache.pod_watch.fresh = False
    (question,) = await items(hub, "ben")
    with pytest.raises(Refusal, match="cluster_unreachable"):
        await answer(hub, "ben", question, "release")
    assert hub.stopped == {}


async def test_what_came_after_the_reader_looked_is_neither_declined_nor_dismissed(hub):
    hub.start_notebook("ben")
    await ask(hub, "ana")
    await end_job(hub, "first")
    jobs, question = await items(hub, "ben")
    await ask(hub, "carla")
    await end_job(hub, "second", JobState.FAILED)
    await hub.run()
    await answer(hub, "ben", question, "decline")
    await answer(hub, "ben", jobs, None)
    assert await said(hub, "ben") == [
        "Your job second did not finish.",
        "carla is waiting for what work holds. Can you release it?",
    ]
    assert (hub.told("ana"), hub.told("carla")) == (["ben cannot release it now."], [])


async def test_dismissing_all_reaches_those_that_were_too_many_to_read(hub):
    for number in range(520):
        hub.parts.get(Notifier).send("ben", Text(f"News {number}"), "vision")
    await hub.run()
    await hub.parts.get(Inbox).dismiss_all(hub.find("ben"))
    assert await said(hub, "ben") == []


async def test_a_renamed_holder_has_released_nothing_and_keeps_the_question(hub):
    hub.start_notebook("ben")
    await ask(hub, "ana")
    change, pending = AccountChange("ben", "benjamin"), hub.parts.get(PendingChanges)
    hub.groups["benjamin"] = hub.groups.pop("ben")
    pending.add(change)
    accounts = hub.parts.get(Accounts)
    await accounts._in_running_work("ben", "benjamin")
    await hub.run()
    assert hub.told("ana") == []
    await accounts.follow(change)
    pending.changes.remove(change)
    await hub.run(MINUTE)
    assert [each["kind"] for each in await items(hub, "benjamin")] == ["question"]
    assert await hub.parts.get(Notifier).store.of("ben") == []
    hub.api.remove(pod_path("ben", "work"))
    assert await said(hub, "ana") == ["benjamin has released what you asked for."]


async def test_no_answer_waits_for_the_next_user_of_a_deleted_askers_name(hub):
    hub.start_notebook("ben")
    await ask(hub, "carla")
    del hub.groups["carla"]
    await hub.stop("ben", "work")
    await hub.run()
    assert hub.told("carla") == []


async def test_a_stop_for_a_labs_deletion_gives_that_reason(hub):
    hub.start_notebook("ben")
    await hub.parts.get(LabLifecycle).delete(ANA, "vision", "vision")
    assert hub.stopped == {"ben": "lab_deleted"}


async def test_a_program_that_asks_for_no_merging_gets_and_dismisses_each_by_itself(hub):
    for number in range(25):
        await end_job(hub, f"j{number}")
    totals, read = [], []
    while (shown := await bell(hub, "ben", merged=False))["items"]:
        totals.append(shown["total"])
        for each in shown["items"]:
            read.append(each["message"])
            await answer(hub, "ben", each, None, merged=False)
    assert totals == [25, 5]
    assert read == [f"Your job j{number} succeeded." for number in reversed(range(25))]


async def test_a_program_declines_one_asker_and_its_release_is_told_to_all(hub):
    hub.start_notebook("ben")
    for user in ("ana", "carla", "dana"):
        await ask(hub, user)
    _danas, carlas, anas = (await bell(hub, "ben", merged=False))["items"]
    await answer(hub, "ben", carlas, "decline", merged=False)
    assert [len(hub.told(user)) for user in ("ana", "carla", "dana")] == [0, 1, 0]
    await answer(hub, "ben", anas, "release", merged=False)
    assert [await said(hub, user) for user in ("ana", "carla", "dana")] == [[RELEASED]] * 3


async def test_a_warning_that_an_upgrade_gives_again_is_one_notice_for_a_program(hub):
    run = run_id(hub.cache.ledger.workload(hub.start_notebook("ben")))
    for cause in (None, Cause(CauseKind.TIME_LIMIT, "work", run)):
        hub.clock.now += SECOND
        hub.parts.get(Notifier).send("ben", Text("Soon"), "vision", cause, notebook="work")
    (warning,) = (await bell(hub, "ben", merged=False))["items"]
    await answer(hub, "ben", warning, None, merged=False)
    assert await said(hub, "ben") == []
