"""The launch form on the hub's own spawn page."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from traitlets import default

from labspawner.core.lab_terms import with_defaults
from labspawner.core.labs import Lab, Role
from labspawner.core.policy import NoLab
from labspawner.core.refusals import Refusal
from labspawner.core.wording import explain
from labspawner.hub import form_data, rendering
from labspawner.hub.errors import language_of
from labspawner.hub.form_data import FormData
from labspawner.hub.outside_labs import SpawnerOutsideLabs
from labspawner.hub.people import person_of
from labspawner.hub.upstream import profiles_of
from labspawner.hub.views import lab_choices


@dataclass(frozen=True)
class _Submitted:
    fields: dict[str, str]
    volumes: Any
    handler: Any


# After a refusal the hub renders the form from another spawner, in the same request.
_submitted: ContextVar[_Submitted | None] = ContextVar("submitted", default=None)


class SpawnerWithForm(SpawnerOutsideLabs):
    """An operator's own `options_form` stays, as the form for servers outside a lab."""

    @default("options_form")
    def _options_form_default(self) -> Any:
        return render_form

    @property
    def has_own_form(self) -> bool:
        return bool(self.options_form) and self.options_form is not render_form

    @property
    def may_have_own_options(self) -> bool:
        """Whether the operator's code might give "cpu" or "memory" a meaning of its own."""
        hooks = (self.apply_user_options, self.pre_spawn_hook, self.modify_pod_hook)
        return self.has_own_form or any(hooks)

    async def get_options_form(self) -> str:
        own_form = await super().get_options_form() if self.has_own_form else ""
        return await render_form(self, own_form)

    def run_options_from_form(self, form: FormData) -> Any:
        fields = form_data.first_values(form)
        volumes = form_data.volumes_from_form(form)
        _submitted.set(_Submitted(fields, volumes, self.handler))
        if fields.get("lab"):
            return form_data.options_from_fields(fields) | ({"volumes": volumes} if volumes else {})
        if self.has_own_form:
            return super().run_options_from_form({key: form[key] for key in form if key != "lab"})
        stock = {key: form[key] for key in ("profile",) if key in form}
        prefix = form_data.choice_prefix(fields.get("profile", ""))
        stock |= {
            prefix + key: [value] for key, value in form_data.choices_from_fields(fields).items()
        }
        ours = form_data.LAB_FIELDS
        others = {key: form[key] for key in form if key not in ours and not key.startswith(prefix)}
        return super().run_options_from_form(others | stock)

    def options_from_query(self, query: FormData) -> Any:
        if form_data.first_values(query).get("lab"):
            return self.run_options_from_form(query)
        return super().options_from_query(query)


async def render_form(spawner: Any, own_form: str = "") -> str:
    inventory, person = spawner.runtime.inventory, person_of(spawner.user)
    profiles = await profiles_of(spawner)
    saved = spawner.user_options if isinstance(spawner.user_options, dict) else {}
    shown = _submitted.get() or _Submitted(
        form_data.fields_from_options(saved), saved.get("volumes"), None
    )
    context: dict[str, Any] = {"labs": {}, "choices": None, "unreachable": None}
    try:
        snapshot = inventory.snapshot()
    except Refusal as refusal:
        context["unreachable"] = explain(refusal)
    else:
        labs = (lab for lab in snapshot.labs.of_member(person) if lab.grants(person, Role.LAUNCHER))
        context["labs"] = {
            lab.name: {
                "is_owned": lab.grants(person, Role.OWNER),
                "defaults": {
                    "fields": _preselected(lab),
                    "volumes": with_defaults(lab, snapshot.ledger, {}).get("volumes"),
                },
            }
            for lab in labs
        }
        context["choices"] = lab_choices(inventory, person)
    return rendering.render(
        "form.html",
        language_of(spawner.handler or shown.handler),
        base_url=spawner.hub.base_url,
        for_user=spawner.user.name,
        named_servers=spawner.user.allow_named_servers,
        no_lab=inventory.policy.no_lab is not NoLab.OFF,
        own_form=own_form,
        profiles=profiles,
        values=shown.fields,
        volumes=shown.volumes if isinstance(shown.volumes, list) else None,
        defaults=inventory.policy.launch_defaults.compact(),
        choice_prefix=form_data.choice_prefix,
        **context,
    )


def _preselected(lab: Lab) -> dict[str, str]:
    """The defaults that are lists and boxes. Those that are typed appear as placeholders."""
    fields = form_data.fields_from_options(lab.defaults)
    return {
        key: value
        for key, value in fields.items()
        if key.startswith(("profile", "partition", "configuration-"))
    }
