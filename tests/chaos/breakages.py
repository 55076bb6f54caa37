"""Configuration that breaks the hub on purpose, to show that each check can fail."""

_JOBS = """
from labspawner.controllers.jobs import JobController
from labspawner.core.base.refusals import Failure, Problem
from labspawner.core.base.text import _
"""
# Each of those for jobs hits the ones whose random id begins with its digits.
BREAKAGES = {
    "admission": """
import labspawner.core.admission.checks.tenant
labspawner.core.admission.checks.tenant.tenant_shortages = lambda *arguments: ()
""",
    "trash": """
from labspawner.operations.storage.purging import Purging
Purging.new_deletion = lambda self, caller: None
""",
    "lease": """
from labspawner.controllers.lease import Lease
async def ignore_the_holder(self, usual=Lease.renew):
    is_renewed = await usual(self)
    self.is_anothers = False
    return is_renewed
Lease.is_held, Lease.renew = True, ignore_the_holder
""",
    "takeover": """
from labspawner.controllers.lease import Lease
def is_free(self, found, now):
    return found["spec"].get("holderIdentity") == self.identity
Lease._is_free = is_free
""",
    "running-once": f"""{_JOBS}
async def run_twice(self, job, *result, usual=JobController._record_its_end):
    is_hit = job.id[0] in "0123" and not job.requeues
    await (self._requeue(job, None) if is_hit else usual(self, job, *result))
JobController._record_its_end = run_twice
""",
    "keeping-jobs": f"""{_JOBS}
async def lose(self, job, usual=JobController.start):
    return await (self._writer.delete(job) if job.id[0] in "4567" else usual(self, job))
JobController.start = lose
""",
    "reasons": f"""{_JOBS}
async def blame(self, job, usual=JobController.start):
    if job.id[0] in "89ab":
        raise Failure(Problem("name_taken", _("That name is taken. Choose another.")))
    return await usual(self, job)
JobController.start = blame
""",
    "waitlist": """
from labspawner.controllers.scheduler import Scheduler
async def overlook(self, entry, *more, usual=Scheduler._start):
    if getattr(entry, "id", "0")[0] not in "cdef":
        await usual(self, entry, *more)
Scheduler._start = overlook
""",
    "guarantees": """
from labspawner.core.ledger.promises import Promises
def close_nothing(self, *terms, usual=Promises.cards_for, **more):
    return usual(self, *terms, **more)[0], frozenset()
Promises.cards_for = close_nothing
""",
    "booking-once": """
from labspawner.core.ledger.calendar import Calendar
Calendar.free = lambda self, start, end: list(self.cards.values())
""",
    "keeping-bookings": """
from labspawner.controllers.bookings import BookingController
def forget(self, booked, usual=BookingController._as_it_stands):
    return (None, None) if booked.booking.id[0] in "0123" else usual(self, booked)
BookingController._as_it_stands = forget
""",
    "quota": """
from labspawner.cluster.cache.allowances import Allowances
from labspawner.core.base.resources import CORE, Resources
def widely(self, namespace, usual=Allowances.of):
    return usual(self, namespace) + Resources(cpu=500 * CORE)
Allowances.of = widely
""",
    "reclaim": """
import labspawner.controllers.reclaim
labspawner.controllers.reclaim.to_evict = lambda *arguments: []
""",
    "giving-way": """
import labspawner.controllers.reclaim
def with_a_bystander(ledger, workload, going, usual=labspawner.controllers.reclaim.to_evict):
    victims = usual(ledger, workload, going)
    others = [each for each in ledger.all_workloads if each.started and not each.is_spare]
    return victims and [*victims, *others[:1], *others[-1:]]
labspawner.controllers.reclaim.to_evict = with_a_bystander
""",
}
