"""One run: work and faults together, then quiet, then the verdict."""

import threading
from concurrent.futures import ThreadPoolExecutor

from tests.chaos import faults
from tests.chaos.checker import TENANT_CAP, check_the_record
from tests.chaos.journal import Journal
from tests.chaos.observer import Observer
from tests.chaos.settling import Settling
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
c.Labs.tenants = {{name: {{"groups": [name], "limit": {TENANT_CAP}}} for name in {list(TENANTS)}}}
{faults.CONFIG}
"""
BROKEN_ADMISSION = """
import labspawner.core.admission.checks.tenant
labspawner.core.admission.checks.tenant.tenant_shortages = lambda *arguments: ()
"""


def run(folder, seed, operations, number_of_faults, config=""):
    """The seed fixes what is drawn. How it interleaves is up to the machine."""
    journal, is_over = Journal(), threading.Event()

    def work(worker):
        while not is_over.is_set():
            worker.do_something()

    def until_done(number):
        eventually(lambda: journal.counts["Operations"].total() >= number, deadline=3600)

    with (
        UnreliableApi(folder, seed) as api,
        Sandbox(folder, config=api.config + _CONFIG + config, cluster=_CLUSTER) as sandbox,
    ):
        observer, department = Observer(sandbox), Department(sandbox, journal)
        breaker = faults.Faults(department, api, seed)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            workers = [
                pool.submit(work, Worker(department, f"{seed}/{each}")) for each in range(_AT_ONCE)
            ]
            try:
                for number, kind in enumerate(breaker.schedule(number_of_faults), 1):
                    until_done(number * operations // (number_of_faults + 1))
                    getattr(breaker, kind)()
                    journal.count("Faults", kind)
                until_done(operations)
            finally:
                is_over.set()
        for worker in workers:
            worker.result()
        Settling(department).check()
        check_the_record(department, observer)
    return journal
