"""Reading launch options, from any route, into a request for admission."""

from collections.abc import Mapping
from functools import partial
from typing import Any
from uuid import uuid4

from tornado.web import HTTPError

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import Json
from labspawner.core.admission.lab_defaults import with_defaults
from labspawner.core.base.refusals import Code, Refusal, refuse
from labspawner.core.base.text import _
from labspawner.core.model.cards import GpuAsk
from labspawner.core.model.options import COMMON_KEYS, PERSONAL_KEYS, read_options
from labspawner.core.model.policy import NoLab
from labspawner.core.model.request import Request
from labspawner.hub.compat.protocols import HubHandler, HubSpawner
from labspawner.hub.compat.spawner import profiles_of
from labspawner.hub.people import person_of
from labspawner.hub.spawner.environments import Environment, choose_environment, choose_site_options
from labspawner.hub.spawner.pod_sketch import Overlay
from labspawner.hub.spawner.pod_template import gpus_of, read_template
from labspawner.hub.spawner.site_code import has_form_code
from labspawner.operations.access import lacks_access_scope


def wants_a_lab(options: object) -> bool:
    return isinstance(options, dict) and options.get("lab") not in (None, "")


async def read_request(
    spawner: HubSpawner,
    cache: ClusterCache,
    name: str,
    options: Mapping[str, Any],
    belongs_to: str | None,
) -> Request:
    """The request that options make for the server's owner, whoever pressed the button."""
    lab = cache.labs.by_name.get(str(options.get("lab")))
    person = person_of(spawner.user)
    defaulted = partial(
        with_defaults, lab if lab and lab.role_of(person) else None, cache.ledger, options
    )
    environment = choose_environment(await offered_profiles(spawner), defaulted())
    given = defaulted(gpus_of(spawner, environment, cache).count)
    site_options = cache.policy.site_options
    of_site = choose_site_options(site_options, given)
    ours = read_options(given, {**site_options, **environment.choices})
    profile = {"profile": environment.slug} if environment.slug else {}
    # A hook that copied them into the container would hand them to an entry point that is root.
    hidden = set(PERSONAL_KEYS).difference(site_options, environment.choices)
    for_hooks = {key: value for key, value in given.items() if key not in hidden}
    return Request(
        id=uuid4().hex,
        person=person,
        name=name,
        options=ours,
        template=read_template(spawner, environment, cache, ours.configurations or ()),
        choices=environment.choices | {key: of_site[key] for key in of_site if key in given},
        belongs_to=belongs_to,
        actor=getattr(spawner.handler.current_user, "name", None) if spawner.handler else None,
        user_options=for_hooks | of_site | profile,
        profile_keys=environment.option_names,
    )


def refuse_variables_without_access(
    handler: HubHandler | None, user: str, name: str, options: Mapping[str, Any], saved: object
) -> None:
    """Variables and secrets can make it run anything, so a change takes the right to open it."""
    # Outside labs they mean nothing, and so were saved unjudged.
    earlier = saved if isinstance(saved, dict) and wants_a_lab(saved) else {}
    given = {key: options[key] for key in PERSONAL_KEYS if options.get(key)}
    is_changed = any(
        isinstance(value, dict | list) and value != earlier.get(key) for key, value in given.items()
    )
    # The waitlist's handler has no caller, and starts what was judged when it was asked for.
    caller = getattr(handler.current_user, "name", None) if handler else None
    if not (handler and caller and is_changed):
        return
    if not handler.has_scope(f"access:servers!server={user}/{name}"):
        raise lacks_access_scope()


async def offered_profiles(spawner: HubSpawner) -> list[Json]:
    """The profiles that the site's form would list, for a launch that may not have come by it."""
    if has_form_code(spawner):
        try:
            await spawner.get_site_form()
        except Exception as error:
            if isinstance(error, HTTPError) and error.status_code == 403:
                raise
            # It may need a browser's request, and the hub's own REST route does not draw it.
            spawner.log.warning("The site's form failed, so it set no profiles: %r", error)
    return await profiles_of(spawner)


async def validate_outside_labs(
    spawner: HubSpawner, cache: ClusterCache, options: Mapping[str, Any]
) -> None:
    """Refuse what `no_lab` forbids, and options that stock KubeSpawner would crash on."""
    if cache.policy.no_lab is NoLab.OFF:
        raise refuse(Code.NOT_ALLOWED, _("On this hub every notebook runs in a lab. Choose one."))
    is_stock = not spawner.may_have_own_options
    if not is_stock and cache.policy.no_lab is NoLab.ON:
        return
    environment = Environment()
    try:
        if profiles := await profiles_of(spawner):
            environment = choose_environment(profiles, options)
        ours = {key: options[key] for key in COMMON_KEYS if options.get(key, "") != ""}
        read_options(ours, environment.choices)
    except Refusal:
        if is_stock:
            raise
    traits = Overlay(spawner, environment.overrides)
    resources = {**traits["extra_resource_guarantees"], **traits["extra_resource_limits"]}
    refuse_gpus_outside_labs(cache, cache.gpus.asked(resources))


def refuse_gpus_outside_labs(cache: ClusterCache, ask: GpuAsk | None) -> None:
    if cache.policy.no_lab is NoLab.CPU_ONLY and ask:
        text = _("On this hub only labs have GPUs. Choose a lab, or an environment without a GPU.")
        raise refuse(Code.NOT_ALLOWED, text)
