"""One run: work and faults together, then quiet, then the verdict."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.chaos import checker, faults
from tests.chaos.breakages import BREAKAGES
from tests.chaos.checker import TENANT_CAP, check_the_record
from tests.chaos.faults import KINDS
from tests.chaos.journal import Journal
from tests.chaos.observer import Observer
from tests.chaos.promise_checker import GUARANTEE, UNUSED_SECONDS
from tests.chaos.settling import Settling
from tests.chaos.spare_checker import GRACE_SECONDS
from tests.chaos.work import TENANTS, Department, Worker
from tests.rig.sandbox import Sandbox
from tests.rig.unreliable_api import UnreliableApi
from tests.rig.waiting import eventually

_AT_ONCE = 8
# Fewer cards than the tenants may have, so that the cluster too runs full.
_CLUSTER = """
nodes:
  - {name: gpu, count: 3, cpu: 12, memory: 48Gi, gpus: {count: 2, model: Card, vram: 16Gi}}
"""
_CONFIG = f"""
c.Labs.tenants = {{
    name: {{"groups": [name], "limit": {TENANT_CAP}, "guarantee": {{"Card": {GUARANTEE}}}}}
    for name in {list(TENANTS)}
}}
c.Labs.spare_grace_seconds = {GRACE_SECONDS}
c.Labs.booking_hours = 1
c.Labs.booking_unused_minutes = {UNUSED_SECONDS / 60}
{checker.CONFIG}
{faults.CONFIG}
"""


@dataclass(frozen=True)
class Plan:
    """The seed fixes what is drawn. How it interleaves is up to the machine."""

    seed: int = 1
    operations: int = 10_000
    faults: int = 200
    overlap: int = 3
    waitlist: int = 300
    kinds: tuple = tuple(KINDS)
    broken: tuple = ()
    has_long_faults: bool = True


def run(folder, plan):
    journal, is_over = Journal(), threading.Event()
    config = _CONFIG + "".join(BREAKAGES[each] for each in plan.broken)

    def work(worker):
        while not is_over.is_set():
            worker.do_something()

    with (
        UnreliableApi(folder, plan.seed) as api,
        Sandbox(folder, config=api.config + config, cluster=_CLUSTER) as sandbox,
    ):
        observer = Observer(sandbox)
        department = Department(sandbox, observer, journal, plan.waitlist)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            workers = [
                pool.submit(work, Worker(department, f"{plan.seed}/{each}"))
                for each in range(_AT_ONCE)
            ]
            try:
                _inject(plan, department, api, workers)
            finally:
                is_over.set()
        for worker in workers:
            worker.result()
        Settling(department).check()
        check_the_record(department, observer)
    return journal


def _inject(plan, department, api, workers):
    """The bursts of faults, spread over the operations, once the waitlist has its length."""
    journal, observer = department.journal, department.observer

    def until(condition):
        eventually(lambda: condition() or any(each.done() for each in workers), deadline=3600)

    def until_done(number):
        until(lambda: journal.counts["Operations"].total() >= number)

    until(lambda: observer.waiting() >= plan.waitlist)
    bursts = faults.schedule(plan.seed, plan.faults, plan.overlap, plan.kinds)
    for number, burst in enumerate(bursts, 1):
        until_done(number * plan.operations // (len(bursts) + 1))
        journal.waitlists.append(observer.waiting())

        def inject(kind, number=number, lead=burst[0]):
            seed = f"{plan.seed}/{number}/{kind}"
            faults.Fault(department, api, seed, plan.has_long_faults).inject(kind, kind == lead)

        with ThreadPoolExecutor(len(burst)) as pool:
            list(pool.map(inject, burst))
    until_done(plan.operations)
