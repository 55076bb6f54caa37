"""The launch form on the hub's own spawn page."""

from collections.abc import Collection, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from labspawner.core.admission.lab_defaults import with_defaults
from labspawner.core.base.refusals import Refusal
from labspawner.core.model.labs import Lab, Role
from labspawner.core.model.policy import NoLab
from labspawner.core.model.wording import explain
from labspawner.hub.compat.protocols import HubHandler, HubSpawner
from labspawner.hub.compat.spawner import profiles_of, resolved
from labspawner.hub.compat.users import draft_spawner
from labspawner.hub.errors import language_of
from labspawner.hub.people import person_of
from labspawner.hub.spawner.in_labs import SpawnerInLabs
from labspawner.hub.spawner.launch_request import offered_profiles
from labspawner.hub.spawner.site_code import has_own_form, may_change_the_pod
from labspawner.hub.web import form_data, rendering
from labspawner.hub.web.form_choices import lab_choices
from labspawner.hub.web.form_data import FormData


@dataclass(frozen=True)
class _Submitted:
    fields: dict[str, str]
    volumes: Any
    personal: Mapping[str, Any]
    handler: HubHandler | None


# After a refusal the hub renders the form from another spawner, in the same request.
_submitted: ContextVar[_Submitted | None] = ContextVar("submitted", default=None)
_only_site_form: ContextVar[bool] = ContextVar("only_site_form", default=False)


class SpawnerWithForm(SpawnerInLabs):
    """Adds the launch form. The site's own form, however it is made, is its "no lab" part."""

    @property
    def has_own_form(self) -> bool:
        """Whether the site has a form other than KubeSpawner's list of profiles."""
        return has_own_form(self)

    @property
    def may_have_own_options(self) -> bool:
        """Whether the site's code might give a key such as "cpu" a meaning of its own."""
        return self.has_own_form or may_change_the_pod(self)

    async def get_options_form(self) -> str:
        site_form: str = await resolved(super().get_options_form())
        return site_form if _only_site_form.get() else await render_form(self, site_form)

    async def get_site_form(self) -> str:
        """The form as it would be without labs, through a subclass of ours too."""
        token = _only_site_form.set(True)
        try:
            return await self.get_options_form()
        finally:
            _only_site_form.reset(token)

    def run_options_from_form(self, form: FormData) -> Any:
        fields = form_data.first_values(form)
        volumes = form_data.volumes_from_form(form)
        # Outside a lab the fields are the site's, whose "cpu" need not be ours.
        shown = fields if fields.get("lab") else {"lab": ""}
        personal = form_data.variables_from_form(form)
        _submitted.set(_Submitted(shown, volumes, personal, self.handler))
        if not fields.get("lab"):
            return super().run_options_from_form({key: form[key] for key in form if key != "lab"})
        options = form_data.options_from_fields(fields, self.lab_runtime.cache.policy.site_options)
        return personal | options | ({"volumes": volumes} if volumes else {})

    def options_from_query(self, query: FormData) -> Any:
        if form_data.first_values(query).get("lab"):
            # Someone else's link must not set a person's variables.
            return self.run_options_from_form(
                {key: query[key] for key in query if not key.startswith("labs-")}
            )
        return super().options_from_query(query)


async def render_form(spawner: HubSpawner, site_form: str) -> str:
    return await _render("form.html", spawner, site_form=site_form, is_job=False)


async def render_job_form(spawner: HubSpawner, **context: Any) -> str:
    # The site's form is not shown, but its code may be what sets the profiles.
    await offered_profiles(spawner)
    return await _render("form/job.html", spawner, is_job=True, **context)


async def _render(template: str, spawner: HubSpawner, **own: Any) -> str:
    cache = spawner.lab_runtime.cache
    person = person_of(spawner.user)
    if spawner.group_overrides:
        # The hub applies them only at a start, and they may set the profiles.
        draft = await draft_spawner(spawner.user, spawner.name, spawner.handler)
        profiles = await offered_profiles(draft)
    else:
        profiles = await profiles_of(spawner)
    saved = spawner.user_options if isinstance(spawner.user_options, dict) else {}
    shown = _submitted.get() or _Submitted(
        form_data.spelled_out(form_data.fields_from_options(saved, cache.policy.site_options)),
        saved.get("volumes"),
        saved,
        None,
    )
    context: dict[str, Any] = {"labs": {}, "choices": None, "unreachable": None}
    try:
        snapshot = cache.snapshot()
    except Refusal as refusal:
        context["unreachable"] = explain(refusal)
    else:
        labs = (lab for lab in snapshot.labs.of_member(person) if lab.grants(person, Role.LAUNCHER))
        context["labs"] = {
            lab.name: {
                "is_owned": lab.grants(person, Role.OWNER),
                "defaults": {
                    "fields": _preselected(lab, cache.policy.site_options),
                    "volumes": with_defaults(lab, snapshot.ledger, {}).get("volumes"),
                    "gpu_model": lab.defaults.get("gpu_model"),
                },
            }
            for lab in labs
        }
        context["choices"] = lab_choices(cache, person)
    variables, secrets = shown.personal.get("env"), shown.personal.get("secrets")
    return rendering.render(
        template,
        language_of(spawner.handler or shown.handler),
        base_url=spawner.hub.base_url,
        for_user=spawner.user.name,
        named_servers=spawner.user.allow_named_servers,
        no_lab=cache.policy.no_lab is not NoLab.OFF,
        chosen_lab=shown.fields.get("lab", next(iter(context["labs"]), "")),
        site_options=cache.policy.site_options,
        profiles=profiles,
        values=shown.fields,
        volumes=shown.volumes if isinstance(shown.volumes, list) else None,
        variables=variables if isinstance(variables, dict) else {},
        secrets=secrets if isinstance(secrets, list) else [],
        has_variables=cache.policy.has_kit or own["is_job"],
        defaults=cache.policy.launch_defaults.typed(),
        choice_prefix=form_data.choice_prefix,
        **context,
        **own,
    )


def _preselected(lab: Lab, site_keys: Collection[str]) -> dict[str, str]:
    """The defaults that are lists and boxes. Those that are typed appear as placeholders."""
    fields = form_data.fields_from_options(lab.defaults, site_keys)
    return {
        key: value
        for key, value in fields.items()
        if key.startswith(("profile", "partition", "configuration-", form_data.SITE_PREFIX))
    }
