"""The scheduler on an injected clock, with a real waitlist and stand-ins for what it starts."""

import asyncio
import logging
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pytest

from labspawner.cluster.cache import workloads
from labspawner.cluster.client import labelling
from labspawner.cluster.client.changes import Changes
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.client.watch import Ref
from labspawner.controllers.runner import Runner
from labspawner.controllers.scheduler import Scheduler
from labspawner.core.admission.admit import admit
from labspawner.core.base.refusals import Kind, Refusal
from labspawner.core.model.job_spec import JobSpec
from labspawner.core.model.jobs import Job, JobState, Outcome, Parent, fresh_tasks
from labspawner.core.model.labs import Person
from labspawner.core.model.options import read_options
from labspawner.core.model.request import Request
from labspawner.operations.queue import entries as queue_entries
from labspawner.operations.queue import hooks
from labspawner.operations.queue.availability import Availability
from labspawner.operations.queue.entries import QueueEntries
from labspawner.operations.queue.manager import QueueManager
from tests.unit.builders import node
from tests.unit.core.days import START, Day

HOUR = timedelta(hours=1)


class Hub:
    """Plays the API server, the job controller and the operator's hooks."""

    def __init__(self, cards=1, **policy):
        self.day = Day([node(cards=[24] * cards, whole=True)], **policy)
        self.ledger, self.now = self.day.world.ledger, START
        self.hooks = {}
        self.reads = []
        self.started = []
        self.denied = set()
        self.tasks = set()
        self.watched = []
        changes, snapshot = Changes(), self.day.world.snapshot
        self.stored = workloads.WorkloadCache(SimpleNamespace(namespace="hub"), changes)
        self.stored.watches(lambda path, put, drop, **more: self.watched.append((put, drop)))
        cache = self.cache = SimpleNamespace(
            workloads=self.stored,
            known=True,
            changes=changes,
            policy=snapshot.policy,
            snapshot=lambda: snapshot,
            log=logging.getLogger(__name__),
        )
        events = SimpleNamespace(clock=self.clock, publish=lambda *given, **details: None)
        self.gpu_hours = {}
        self.waitlist = QueueManager(cache, self.clock, lambda: self.gpu_hours)
        entries = self.entries = QueueEntries(
            cache, KeyedLocks(), events, self, None, self.waitlist, None, None
        )
        self.runner = Runner(cache, None, cache.log)
        self.scheduler = Scheduler(
            cache, self.waitlist, entries, None, self, self, None, self, events, None, self.clock
        )

    def clock(self):
        return self.now

    def store(self, job):
        put, _drop = self.watched[-1]
        put({"metadata": {"namespace": job.namespace, "name": job.name, "uid": job.id}, "job": job})

    def submit(self, user, name, **spec):
        self.now += timedelta(microseconds=1)
        spec, options = JobSpec(command=["true"], **spec), {"lab": user, "gpus": 1}
        parents = tuple(Parent(*each) for each in spec.named_parents)
        job = Job(name, user, f"lab-{user}", name, user, spec, options, self.now)
        self.store(job := replace(job, parents=parents, tasks=fresh_tasks(spec)))
        return job

    def outcome(self, job):
        return self.stored.jobs[job.lab, job.name].outcome

    async def run(self, later=timedelta()):
        """Until nothing is due but what hangs."""
        self.now += later
        for _round in range(300):
            for key in list(self.scheduler.queue.take()):
                self.tasks.add(asyncio.create_task(self.runner.reconcile(self.scheduler, key)))
            await asyncio.sleep(0)

    async def read_job_request(self, job):
        self.reads.append(job.name)
        if hook := self.hooks.get(job.name):
            await hook()
        options = read_options(job.options, {})
        array = job.task and job.task.array
        return Request(job.name, Person(job.user), job.name, options, kind=Kind.JOB, array=array)

    async def start(self, entry):
        job = self.stored.next_to_run(entry)
        request = await hooks.while_unchanged(self.cache, entry, self.read_job_request(job))
        view = self.waitlist.view_for(self.day.world.snapshot, request, was_admitted=False)
        plan = admit(view, request)
        if isinstance(plan, Refusal):
            raise plan
        self.ledger.put_workload(plan.workload)
        self.started.append(job.name)
        self.store(replace(job, launch=job.name))
        return plan

    async def end(self, job, state, problem=None):
        if job.name in self.denied:
            raise PermissionError
        self.store(replace(job, outcome=Outcome(state, self.now, problem=problem)))

    give_up = end

    async def finish(self, name):
        (job,) = [each for each in self.stored.jobs.values() if each.name == name]
        self.ledger.drop_workload(name)
        await self.end(job, JobState.SUCCEEDED)
        await self.run(timedelta(seconds=1))


@pytest.fixture
async def make_hub(monkeypatch):
    monkeypatch.setattr(workloads, "read_job", lambda item, site: item["job"])
    hubs = []

    def make(**settings):
        hubs.append(Hub(**settings))
        return hubs[-1]

    yield make
    for hub in hubs:
        for task in hub.tasks:
            task.cancel()


async def test_a_freed_card_starts_the_first_waiter_with_no_time_passing(make_hub):
    hub = make_hub()
    holder = hub.day.run("dana", gpus=1)
    for user in ("ana", "ben"):
        hub.submit(user, user)
    await hub.run()
    await hub.run(HOUR)
    assert (hub.started, hub.reads) == ([], ["ana", "ben"])
    hub.ledger.drop_workload(holder)
    await hub.run()
    assert (hub.started, hub.reads) == (["ana"], ["ana", "ben", "ana"])


@pytest.mark.parametrize("gpu_hours", [{}, {"ben": 50}])
async def test_others_get_their_turn_between_an_arrays_tasks(make_hub, gpu_hours):
    hub = make_hub()
    hub.gpu_hours, holder = gpu_hours, hub.day.run("dana", gpus=1)
    hub.submit("ana", "sweep", array="0-999")
    hub.submit("ben", "other")
    await hub.run()
    assert len(hub.waitlist.current()) == 2
    hub.ledger.drop_workload(holder)
    await hub.run(timedelta(seconds=1))
    for _turn in range(3):
        await hub.finish(hub.started[-1])
    assert hub.started == ["sweep_0", "other", "sweep_1", "sweep_2"]


async def test_an_array_at_its_limit_keeps_nothing_from_others(make_hub):
    hub = make_hub(cards=3)
    array = hub.submit("ana", "sweep", array="0-9%1")
    await hub.run(timedelta(seconds=1))
    assert hub.waitlist.standing(array.key, array.since, "ana").cause == "task_limit"
    assert hub.waitlist.current().turn(array.key).reservation is None
    await hub.finish("sweep_0")
    assert hub.started == ["sweep_0", "sweep_1"]


async def test_a_page_is_not_left_to_decide_what_changes_while_it_is_drawn(make_hub):
    hub = make_hub()
    hub.day.run("dana", gpus=1)
    jobs = [hub.submit(user, user) for user in ("ana", "ben")]
    await hub.run()
    places = []
    async for job in hub.waitlist.caught_up(jobs):
        assert hub.waitlist.current().is_settled
        places.append(hub.waitlist.standing(job.key, job.since, job.user).place)
        hub.gpu_hours = {"ana": 100}
    assert places == [1, 1]


async def test_an_entry_that_waits_for_another_job_has_no_place_and_takes_none(make_hub):
    hub = make_hub()
    hub.day.run("dana", gpus=1)
    jobs = [
        hub.submit("ana", "prepare"),
        hub.submit("ana", "train", after="prepare"),
        hub.submit("ben", "other"),
    ]
    await hub.run()
    standings = [hub.waitlist.standing(job.key, job.since, job.user) for job in jobs]
    assert [(each.place, each.overall_place, str(each.summary)) for each in standings] == [
        (1, 1, "No Whole nvidia 24 is free"),
        (None, 2, "After job prepare"),
        (2, 3, "No Whole nvidia 24 is free"),
    ]


async def test_what_is_free_has_a_revision_that_changes_only_with_it(make_hub, monkeypatch):
    hub = make_hub()
    availability = Availability(hub.cache, hub.waitlist)
    revisions = [availability.revision()]
    hub.day.run("dana")
    assert availability.revision() == revisions[0]
    hub.day.run("dana", gpus=1)
    revisions.append(availability.revision())
    job = hub.submit("ana", "train")
    await hub.run()
    assert [str(each.text) for each in availability.models()] == [
        "Whole nvidia 24: 0 of 1 free, 1 waiting"
    ]
    revisions.append(availability.revision())
    await hub.end(job, JobState.CANCELLED)
    assert (len(set(revisions)), availability.revision()) == (3, revisions[1])
    monkeypatch.delattr("labspawner.operations.queue.availability.model_offers")
    assert availability.revision() == revisions[1]
    hub.cache.known = False
    assert availability.revision() is None


async def test_a_labs_jobs_are_sorted_once_for_each_change(make_hub):
    def counts():
        jobs = hub.stored.sorted_jobs("ana")
        assert hub.stored.sorted_jobs("ana") is jobs
        return [len(jobs.waiting), len(jobs.running), len(jobs.ended)]

    hub = make_hub()
    first, second, _other = (
        hub.submit(*each) for each in (("ana", "a"), ("ana", "b"), ("ben", "c"))
    )
    assert counts() == [2, 0, 0]
    await hub.run()
    assert counts() == [1, 1, 0]
    await hub.end(second, JobState.CANCELLED)
    await hub.end(first, JobState.SUCCEEDED)
    assert counts() == [0, 0, 2]


async def test_a_hook_that_hangs_or_raises_holds_up_nobody_else(make_hub):
    async def fail():
        raise RuntimeError

    hub = make_hub()
    hub.hooks = {"hangs": asyncio.Event().wait, "raises": fail}
    _hangs, raises, _fine = (hub.submit("ana", name) for name in ("hangs", "raises", "fine"))
    await hub.run()
    await hub.run(timedelta(seconds=2))
    assert hub.started == ["fine"]
    assert "its log has the cause" in str(hub.outcome(raises).problem.text)


async def test_a_hook_that_hangs_at_its_turn_gives_way_to_the_next(make_hub, monkeypatch):
    monkeypatch.setattr(hooks, "HOOK_SECONDS", 0)
    hub = make_hub()
    holder = hub.day.run("dana", gpus=1)
    first, _second = hub.submit("ana", "first"), hub.submit("ben", "second")
    await hub.run()
    hub.hooks = {"first": asyncio.Event().wait}
    hub.ledger.drop_workload(holder)
    await hub.run()
    assert (hub.started, hub.outcome(first).problem.code) == (["second"], "start_failed")


async def test_a_first_read_that_hangs_is_tried_again(make_hub, monkeypatch):
    monkeypatch.setattr(hooks, "HOOK_SECONDS", 0)
    hub = make_hub()
    hub.hooks = {"train": asyncio.Event().wait}
    hub.submit("ana", "train")
    await hub.run()
    hub.hooks = {}
    await hub.run(HOUR)
    assert hub.started == ["train"]


async def test_a_read_that_hangs_holds_up_no_answer_and_ends_with_its_entry(make_hub, monkeypatch):
    monkeypatch.setattr(queue_entries, "_CATCH_UP_SECONDS", 0)
    hub = make_hub()
    hub.hooks = {"train": asyncio.Event().wait}
    job = hub.submit("ana", "train")
    await hub.run()
    async with asyncio.timeout(5):
        await hub.entries.catch_up(job.key)
    await hub.end(job, JobState.CANCELLED)
    hub.hooks = {}
    hub.submit("ana", "train")
    await hub.run()
    assert hub.started == ["train"]


@pytest.mark.parametrize(("user", "reads"), [("ana", ["ana"]), (None, ["ana", "ben"])])
async def test_a_change_of_groups_has_that_users_entries_read_again(make_hub, user, reads):
    hub = make_hub()
    hub.day.run("dana", gpus=1)
    for each in ("ana", "ben"):
        hub.submit(each, each)
    await hub.run()
    hub.reads.clear()
    hub.scheduler.notice_person(user)
    await hub.run()
    assert sorted(hub.reads) == reads


async def test_entries_that_are_being_stored_count_once_towards_the_cap(make_hub, monkeypatch):
    monkeypatch.setattr(queue_entries, "MOST_WAITING_EACH", 2)
    hub = make_hub()
    seen = hub.submit("ana", "seen")
    second, third = (replace(seen, name=name) for name in ("second", "third"))
    counting = hub.entries.counting
    with counting(seen), counting(second), pytest.raises(Refusal), counting(third):
        pass
    with counting(third):
        pass


async def test_an_entry_that_keeps_failing_counts_as_failing_and_is_logged_once(make_hub, caplog):
    hub = make_hub()
    hub.denied = {"orphan"}
    hub.submit("ana", "orphan", after="gone")
    for _second in range(12):
        await hub.run(timedelta(seconds=1))
        assert hub.scheduler.queue.failing == 1
    assert len(caplog.messages) == 1


async def test_after_a_restart_the_first_in_line_starts_though_it_is_read_last(make_hub):
    hub, answer = make_hub(), asyncio.Event()
    hub.hooks = {"first": answer.wait}
    hub.submit("ana", "first")
    hub.submit("ben", "second")
    await hub.run()
    answer.set()
    await hub.run()
    await hub.run(timedelta(seconds=2))
    assert hub.started == ["first"]


async def test_an_entry_whose_write_is_denied_holds_up_nobody_and_is_tried_again(make_hub):
    hub = make_hub()
    hub.denied = {"orphan"}
    orphan = hub.submit("ana", "orphan", after="gone")
    hub.submit("ben", "fine")
    await hub.run()
    await hub.run(timedelta(seconds=1))
    assert (hub.started, hub.outcome(orphan)) == (["fine"], None)
    hub.denied = set()
    await hub.run(timedelta(seconds=20))
    assert hub.outcome(orphan).problem.code == "dependency_failed"


@pytest.mark.parametrize(
    "when", [{"not_before": "2030-01-01T02:00Z"}, {"hours": {"from": "02:00", "to": "03:00"}}]
)
async def test_a_job_starts_at_its_time_and_no_sooner(make_hub, when):
    hub = make_hub()
    hub.submit("ana", "later", **when)
    await hub.run()
    await hub.run(2 * HOUR - timedelta(seconds=1))
    assert hub.started == []
    await hub.run(timedelta(seconds=1))
    assert hub.started == ["later"]


async def test_a_job_starts_when_the_one_before_it_succeeds(make_hub):
    hub = make_hub(cards=2)
    first = hub.submit("ana", "first")
    hub.submit("ana", "second", after="first")
    await hub.run()
    await hub.run(HOUR)
    assert hub.started == ["first"]
    await hub.end(first, JobState.SUCCEEDED)
    await hub.run()
    assert hub.started == ["first", "second"]


async def test_a_job_outlasts_a_short_absence_of_its_hardware(make_hub):
    hub = make_hub()
    hub.day.run("dana", gpus=1)
    job = hub.submit("ana", "train")
    await hub.run()
    hub.ledger.drop_node("node")
    await hub.run()
    await hub.run(timedelta(minutes=14))
    assert hub.outcome(job) is None
    await hub.run(timedelta(minutes=1))
    assert hub.outcome(job).problem.code == "no_such_hardware"


async def test_a_lease_is_wanted_only_while_someone_waits(make_hub):
    hub = make_hub(lease=4 * HOUR)
    holder = hub.day.run("dana", gpus=1)
    job = hub.submit("ana", "train")
    await hub.run()
    assert hub.waitlist.is_in_the_way(holder)
    assert hub.waitlist.standing(job.key, job.since, "ana").latest_start == START + 4 * HOUR
    await hub.end(job, JobState.CANCELLED)
    assert not hub.waitlist.is_in_the_way(holder)


async def test_a_finished_jobs_pod_is_not_kept(make_hub):
    hub = make_hub()
    hub.store(job := replace(hub.submit("ana", "train"), launch="run"))
    labels = {labelling.KIND: Kind.JOB, labelling.LAUNCH: "run"}
    pod = {"metadata": {"labels": labels}, "status": {"phase": "Succeeded"}}
    hub.stored.note_pod(pod)
    assert hub.stored.pod_of(job) == pod
    await hub.end(job, JobState.SUCCEEDED)
    hub.stored.note_pod(pod)
    assert hub.stored.pod_of(job) is None
    _put, drop = hub.watched[-1]
    drop(Ref(job.namespace, job.name, job.id))
    hub.stored.note_pod(pod)
    assert hub.stored.pod_of(job) is None
