"""Reading launch options, as they came through any door, into a request for admission."""

from collections.abc import Mapping
from functools import partial
from typing import Any
from uuid import uuid4

from labspawner.cluster.inventory import Inventory
from labspawner.core.lab_terms import with_defaults
from labspawner.core.options import LaunchOptions, read_options
from labspawner.core.policy import NoLab
from labspawner.core.refusals import Code, refuse
from labspawner.core.request import Request
from labspawner.core.text import _
from labspawner.hub.environments import Environment, choose_environment
from labspawner.hub.people import person_of
from labspawner.hub.template import Overlay, read_template
from labspawner.hub.upstream import profiles_of


def wants_a_lab(options: object) -> bool:
    return isinstance(options, dict) and options.get("lab") not in (None, "")


async def read_request(
    spawner: Any,
    inventory: Inventory,
    name: str,
    options: Mapping[str, Any],
    belongs_to: str | None,
) -> Request:
    """It is the server's owner who is checked, whoever pressed the button."""
    lab = inventory.directory.labs.get(str(options.get("lab")))
    person = person_of(spawner.user)
    defaulted = partial(
        with_defaults, lab if lab and lab.role_of(person) else None, inventory.ledger, options
    )
    environment = choose_environment(await profiles_of(spawner), defaulted())
    template = read_template(spawner, environment, inventory)
    return Request(
        uuid4().hex,
        person,
        name,
        read_options(defaulted(template.gpus), environment.choices),
        template,
        environment.choices,
        belongs_to=belongs_to,
        actor=spawner.handler and getattr(spawner.handler.current_user, "name", None),
    )


async def vet_outside_labs(spawner: Any, inventory: Inventory, options: Mapping[str, Any]) -> None:
    """As stock, except that what stock would crash on or hand out unchecked is refused."""
    if inventory.policy.no_lab is NoLab.OFF:
        raise refuse(Code.NOT_ALLOWED, _("On this hub every notebook runs in a lab. Choose one."))
    profiles = await profiles_of(spawner)
    environment = choose_environment(profiles, options) if profiles else Environment()
    if not spawner.may_have_own_options:
        ours = {
            key: options[key] for key in LaunchOptions.model_fields if options.get(key, "") != ""
        }
        read_options(ours, environment.choices)
    traits = Overlay(spawner, environment.overrides)
    resources = {**traits["extra_resource_guarantees"], **traits["extra_resource_limits"]}
    refuse_gpus_outside_labs(inventory, resources)


def refuse_gpus_outside_labs(inventory: Inventory, resources: Mapping[str, Any]) -> None:
    if inventory.policy.no_lab is NoLab.CPU_ONLY and inventory.gpus.asked(resources):
        text = _("On this hub only labs have GPUs. Choose a lab, or an environment without a GPU.")
        raise refuse(Code.NOT_ALLOWED, text)
