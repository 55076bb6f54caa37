"""Starting the controllers that need the hub's users and servers."""

import asyncio
from typing import Any

from labspawner.cluster.transfer.helper_pods import remove_leftovers
from labspawner.controllers.accounts import AccountController
from labspawner.controllers.bookings import BookingController
from labspawner.controllers.deleted_labs import DeletedLabController
from labspawner.controllers.drain import DrainController
from labspawner.controllers.evictions import EvictionController
from labspawner.controllers.expiry import ExpiryController
from labspawner.controllers.jobs import JobController
from labspawner.controllers.lab_news import LabNewsController
from labspawner.controllers.last_use import LastUseController
from labspawner.controllers.membership import MembershipController
from labspawner.controllers.notices import NoticeController
from labspawner.controllers.reclaim import ReclaimController
from labspawner.controllers.runner import Controller
from labspawner.controllers.scheduler import Scheduler
from labspawner.controllers.schedules import ScheduleController
from labspawner.controllers.secrets import SecretController
from labspawner.controllers.standby import StandbyController
from labspawner.controllers.time_limits import TimeLimitController
from labspawner.controllers.trash import TrashController
from labspawner.hub.compat import account_listeners, patches
from labspawner.hub.compat.handlers import handler_without_a_request
from labspawner.hub.garbage import keep_collections_short
from labspawner.hub.people import HubPeople
from labspawner.hub.runtime import Runtime
from labspawner.hub.servers import HubServers
from labspawner.hub.spawner.server_names import refuse_ambiguous_start
from labspawner.hub.spawner.server_record import expect_removal
from labspawner.hub.web import rendering
from labspawner.operations.access import stopped_by
from labspawner.operations.admin.accounts import Accounts

_CONTROLLERS: tuple[type[Controller[Any]], ...] = (
    AccountController,
    EvictionController,
    MembershipController,
    DeletedLabController,
    ExpiryController,
    LastUseController,
    DrainController,
    TimeLimitController,
    ReclaimController,
    BookingController,
    JobController,
    Scheduler,
    ScheduleController,
    StandbyController,
    NoticeController,
    LabNewsController,
    TrashController,
    SecretController,
)


async def run_in_hub(app: Any, runtime: Runtime) -> None:
    handler = await handler_without_a_request(app)
    parts = runtime.parts.with_hub(HubServers(handler, runtime), HubPeople(handler, runtime.users))
    account_listeners.person_listeners.append(parts.get(MembershipController).notice_person)
    account_listeners.person_listeners.append(parts.get(Scheduler).notice_person)
    account_listeners.person_listeners.append(parts.get(SecretController).notice_person)
    patches.before_user_deletion(app, parts.get(Accounts).stop_all_of)
    patches.before_each_start(refuse_ambiguous_start)
    patches.before_each_stop(_note_who_stops)
    patches.before_each_server_deletion(expect_removal)
    # They must hear of what happens from the first request on.
    parts.get(NoticeController)
    parts.get(LabNewsController)
    parts.get(DeletedLabController)
    await runtime.first_sync()
    await asyncio.gather(
        _remove_leftovers(runtime),
        rendering.compile_all(),
        keep_collections_short(),
        *(runtime.runner.run(parts.get(each)) for each in _CONTROLLERS),
    )


async def _remove_leftovers(runtime: Runtime) -> None:
    # Until then, they may be those of a hub that still runs.
    await runtime.runner.lease.until_held()
    await remove_leftovers(runtime.cache)


def _note_who_stops(spawner: Any, actor: str | None) -> None:
    spawner.lab_record.expect_stop(actor, stopped_by(actor, spawner.user.name) if actor else None)
