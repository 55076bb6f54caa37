"""The operator's own hooks and subclass: whether there are any, and what their errors mean."""

import json
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from jupyterhub.auth import Authenticator
from kubernetes_asyncio.client import ApiException
from kubespawner import KubeSpawner
from tornado.web import HTTPError
from traitlets import DefaultHandler

from labspawner.core.base.refusals import HOOK_REFUSED, Code, Problem, Refusal, refuse
from labspawner.core.base.text import _, quoted
from labspawner.hub.compat.protocols import HubSpawner
from labspawner.hub.compat.spawner import StartBypassed, is_stock_form

START_FAILED = Problem(
    "start_failed", _("The hub could not start it. Tell an administrator; its log has the cause.")
)

_DENIED = re.compile(r'cannot (\w+) resource "([^"]+)" in API group "([^"]*)" in the namespace')
_FORM_NAMES = frozenset({"options_form", "_options_form_default", "get_options_form"})


@cache
def names_added_by(spawner_class: type) -> frozenset[str]:
    """What the site's own classes define, with the traits that they give a default for."""
    own = [
        vars(each)
        for each in spawner_class.__mro__
        if each not in KubeSpawner.__mro__ and not each.__module__.startswith("labspawner.")
    ]
    defaults = (
        each.trait_name for one in own for each in one.values() if isinstance(each, DefaultHandler)
    )
    return frozenset(defaults).union(*own)


def may_change_the_pod(spawner: HubSpawner) -> bool:
    """Whether code that a check does not run could make the pod differ from the settings."""
    before_start = type(spawner.authenticator).pre_spawn_start
    return bool(
        spawner.pre_spawn_hook
        or spawner.modify_pod_hook
        or spawner.apply_user_options
        or names_added_by(spawner.__class__)
        or before_start is not Authenticator.pre_spawn_start
    )


def has_own_form(spawner: HubSpawner) -> bool:
    settings = (spawner.config.get(section, ()) for section in spawner.section_names())
    given = names_added_by(spawner.__class__).union(*settings)
    return not given.isdisjoint({*_FORM_NAMES, "options_from_form"})


def has_form_code(spawner: HubSpawner) -> bool:
    """Whether drawing the site's form runs code, which is where many sites set their profiles."""
    if _FORM_NAMES & names_added_by(spawner.__class__):
        return True
    # Reading a form that is not set would render KubeSpawner's.
    form = spawner.options_form if spawner.trait_has_value("options_form") else None
    return callable(form) and not is_stock_form(spawner, form)


def refusal_words(error: BaseException) -> str | None:
    """What a hook says to the person, if its error is a refusal and not a fault."""
    if said := getattr(error, "jupyterhub_message", None):
        return str(said)
    if not isinstance(error, HTTPError):
        return None
    # JupyterHub 6's SpawnException has a message for the person beside the one for the log.
    if said := getattr(error, "message", None):
        return str(said)
    return (error.get_message() or "") if error.status_code < 500 else None


@contextmanager
def hooks_may_refuse() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if (words := refusal_words(error)) is None:
            raise
        raise refuse(Code.NOT_ALLOWED, _("The hub refused it. {reason}", reason=words)) from None


def unknown_home() -> Refusal:
    text = _(
        "This hub's own launch code decides where your home is, and labs could not find out from "
        "it. Ask an administrator to copy your files."
    )
    return refuse(Code.NOT_ALLOWED, text)


def problem_of(error: Exception) -> Problem:
    """An error of the site's code, for the person whose launch it ended."""
    if (words := refusal_words(error)) is not None:
        return Problem(HOOK_REFUSED, _("The hub refused it. {reason}", reason=words))
    if isinstance(error, StartBypassed):
        text = _(
            "This hub's own spawner starts pods in a way that labs cannot check. "
            "Tell an administrator."
        )
        return Problem("bad_configuration", text, "Its start() must go on to super().start().")
    if isinstance(error, ApiException):
        return _of_kubernetes(error)
    if isinstance(error, KeyError) and error.args and _was_reading_options(error):
        text = _(
            "This hub's own launch code needs the option {name}, which labs do not pass on. "
            "An administrator can add it to Labs.site_options.",
            name=quoted(error.args[0]),
        )
        return Problem("bad_configuration", text)
    return Problem(START_FAILED.code, START_FAILED.text, f"{type(error).__name__}: {error}"[:1000])


def _of_kubernetes(error: ApiException) -> Problem:
    """The problem in a hook's API error. Only its message is kept, since its text has headers."""
    message = str(error.reason)
    with suppress(KeyError, TypeError, ValueError):
        message = json.loads(error.body or "")["message"]
    if not (denied := _DENIED.search(message)):
        return Problem(START_FAILED.code, START_FAILED.text, message)
    verb, resource, group = denied.groups()
    name = f"{resource}.{group}" if group else resource
    text = _(
        "A hook of this hub lacks the right “{verb} {resource}” in the lab's namespace. An "
        "administrator can grant it with: labspawner manifests --hook-resource {resource}",
        verb=verb,
        resource=name,
    )
    return Problem("missing_right", text, message)


def _was_reading_options(error: Exception) -> bool:
    *_outer, (frame, _line) = traceback.walk_tb(error.__traceback__)
    return "user_options" in (*frame.f_code.co_names, *frame.f_code.co_varnames)
