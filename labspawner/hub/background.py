"""What the hub does for labs when nobody has asked: following users, and stopping their work."""

import asyncio
import gc
from typing import Any

from labspawner.cluster.transfer.helper_pods import remove_leftovers
from labspawner.controllers.expiry import ExpiryController
from labspawner.controllers.jobs import JobController
from labspawner.controllers.membership import MembershipController
from labspawner.controllers.scheduler import Scheduler
from labspawner.hub.compat import account_listeners, patches
from labspawner.hub.compat.handlers import handler_without_a_request
from labspawner.hub.runtime import Runtime
from labspawner.hub.spawner.server_names import refuse_ambiguous_start
from labspawner.hub.web import rendering
from labspawner.hub.web.handlers import context_for
from labspawner.operations.access import stopped_by
from labspawner.operations.admin.accounts import Accounts
from labspawner.operations.admin.maintenance import DrainController


async def run_in_hub(app: Any, runtime: Runtime) -> None:
    context = context_for(await handler_without_a_request(app), runtime)
    accounts, pending = context.as_(Accounts), account_listeners.pending_changes
    membership = MembershipController(context, pending, runtime.in_background)
    account_listeners.person_listeners.append(membership.notice_person)
    patches.before_user_deletion(app, accounts.stop_all_of)
    patches.before_each_start(refuse_ambiguous_start)
    patches.before_each_stop(_note_who_stops)
    await runtime.first_sync()
    # What exists by now lasts as long as the hub. Walking it would stall each full collection.
    gc.freeze()
    await asyncio.gather(
        remove_leftovers(runtime.cache),
        rendering.compile_all(),
        membership.run(),
        ExpiryController(context).run(),
        DrainController(context, runtime.in_background).run(),
        Scheduler(
            context, JobController(context, runtime.in_background), runtime.in_background
        ).run(),
        pending.apply_forever(accounts),
    )


def _note_who_stops(spawner: Any, actor: str | None) -> None:
    spawner.lab_record.expect_stop(actor, stopped_by(actor, spawner.user.name) if actor else None)
