"""Our templates: alone for fragments, and inside the hub's own environment for pages."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PrefixLoader, pass_context
from jinja2.ext import Extension
from jinja2.runtime import Context

from labspawner.cluster.client.pacing import yielding
from labspawner.core.base.text import Language, Text, Value, moment
from labspawner.core.model.field_labels import labelled
from labspawner.hub.compat.handlers import handler_rendering
from labspawner.hub.errors import language_of
from labspawner.hub.web.scopes import is_labs_admin
from labspawner.locales import LANGUAGE_NAME, languages

STATIC = Path(__file__).with_name("static")
_TEMPLATES = Path(__file__).with_name("templates")

_fragments = Environment(
    loader=FileSystemLoader(_TEMPLATES / "labspawner"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)


@cache
def static_path() -> str:
    """Under the hub's prefix. The hash is in the path so that modules' imports get it too."""
    digest = sha256(b"".join(path.read_bytes() for path in sorted(STATIC.iterdir())))
    return f"labspawner-static/{digest.hexdigest()[:12]}/"


def helpers(language: Language) -> dict[str, Any]:
    return {
        "_": _translator(language),
        "say": lambda value: language.say(labelled(value)),
        "moment": moment,
        "zone": language.zone,
        "language": language.code,
        "static_path": static_path(),
        "path": _path,
        "languages": {code: each.say(LANGUAGE_NAME) for code, each in languages().items()},
    }


def render(template: str, language: Language, **context: Any) -> str:
    return _fragments.get_template(template).render(**helpers(language), **context)


async def compile_all() -> None:
    """One at a time. The first page would otherwise stall the hub for all that it includes."""
    async for name in yielding(_fragments.list_templates()):
        _fragments.get_template(name)


def _path(*parts: str) -> str:
    return "/".join(quote(part, safe="") for part in parts)


def _translator(language: Language) -> Callable[..., str]:
    def translate(message: str, /, **values: Value) -> str:
        return language.say(labelled(Text(message, values)))

    return translate


class HubTemplates(Extension):
    """Puts our templates in front of the hub's, which stay reachable as `hub:<name>`.

    With `template_paths`, our `page.html` and an operator's theme would hide one another.
    """

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        assert environment.loader is not None
        theirs = environment.loader
        environment.loader = ChoiceLoader(
            [FileSystemLoader(_TEMPLATES), PrefixLoader({"hub": theirs}, ":"), theirs]
        )
        environment.globals["labspawner_helpers"] = _helpers_in


@pass_context
def _helpers_in(context: Context) -> dict[str, Any]:
    handler = handler_rendering(context)
    return {**helpers(language_of(handler)), "is_admin": bool(handler) and is_labs_admin(handler)}
