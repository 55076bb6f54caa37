"""What labs add to the hub's own pages: Home, a start, a stop, "not running" and errors.

Each of our templates asks here for an `Addition`, and hands it what the hub's template of the same
name drew, or the operator's theme of that. Only the hub's own words are ever taken out of it.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from http.client import responses
from typing import Any

from jinja2 import Environment, pass_context
from jinja2.ext import Extension
from jinja2.runtime import Context
from jupyterhub.utils import url_escape_path, url_path_join
from markupsafe import Markup, escape

from labspawner.core.base.refusals import Refusal
from labspawner.core.base.text import Language, Text, Value, _, moment
from labspawner.core.model.labs import Lab, Role
from labspawner.core.model.wording import explain
from labspawner.hub.compat.handlers import handler_rendering, seen_as
from labspawner.hub.errors import SpawnError, Worded, language_of
from labspawner.hub.web import hub_words, rendering
from labspawner.hub.web.pages.base import Page
from labspawner.hub.web.pages.own_notebooks import NotebookStatus, OwnNotebooks, Placed
from labspawner.operations.servers import NotebookState

_ROW = re.compile(
    r'<tr class="home-server-row" data-server-name="(?P<name>[^"]*)">.*?</tr>', re.DOTALL
)
_LAST_ACTIVITY = re.compile(r"""<td class=["']time-col["']>\s*([^<\s]+)\s*</td>""")
# With its bracket, which is escaped in anything that a user has typed.
_MARK = "data-labs-error>"


@dataclass
class Addition:
    """Our parts around the hub's, which is edited, loses the phrases `unsaid` and is translated."""

    language: Language
    title: Value = ""
    before: str = ""
    after: str = ""
    unsaid: Sequence[Text] = ()
    edit: Callable[[str], str] = str

    def in_title(self) -> str:
        return f"{self.language.say(self.title)} · " if self.title else ""

    def around(self, theirs: str) -> Markup:
        theirs = hub_words.without(self.edit(str(theirs)), self.unsaid)
        return Markup(self.before + hub_words.translated(theirs, self.language) + self.after)


class HubPages(Extension):
    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        environment.globals.update(
            labspawner_translated=_translated,
            labspawner_home=_home,
            labspawner_starting=_starting,
            labspawner_stopping=_stopping,
            labspawner_not_running=_not_running,
            labspawner_error=_error,
        )


async def stopped_page(handler: Any, user: str, name: str) -> str | None:
    """The page of a named server that is stopped or waits, if the reader may know of it."""
    owner = handler.find_user(user)
    if owner is None or not handler.has_scope(f"servers!server={user}/{name}"):
        return None
    if name not in owner.orm_spawners and _find(_status(handler, user, name)) is None:
        return None
    form = url_path_join(handler.hub.base_url, "spawn", owner.escaped_name, url_escape_path(name))
    page: str = await handler.render_template(
        "not_running.html",
        user=owner,
        auth_state=await owner.get_auth_state(),
        server_name=name,
        spawn_url=form,
    )
    return page


@pass_context
def _translated(context: Context, html: str) -> Markup:
    return Addition(language_of(handler_rendering(context))).around(html)


@pass_context
async def _home(context: Context) -> Addition:
    page = seen_as(OwnNotebooks, handler_rendering(context))
    language = page.language
    addition = Addition(language, edit=lambda html: _with_our_times(html, language))
    addition.after = _footer(language, page.hub.base_url)
    with suppress(Refusal):
        # A hub that has yet to see the cluster would say that the reader is in no lab.
        if not (page.runtime.cache.known or page.labs()):
            return addition
        placed = page.notebooks_of(page.current_user.name)
        addition.before = page.fragment(
            "hub/home.html",
            labs=page.labs(),
            # An administrator can have one in a lab that they are no member of.
            has_notebooks=any(each.lab for each in placed),
            source=page.source,
            # If this is refused, the hub's table keeps the rows that ours cannot show.
            live=await page.live(),
            default=next((each.notebook for each in placed if not each.notebook.name), None),
        )
        addition.edit = lambda html: _with_our_times(_less_ours(html, placed, language), language)
    return addition


@pass_context
def _starting(context: Context) -> Addition:
    spawner, handler = context["spawner"], handler_rendering(context)
    status = _status(handler, spawner.user.name, spawner.name)
    status.has_failed = status.is_cause_told = True
    addition = Addition(status.language, after=_footer(status.language, status.hub.base_url))
    # From the options, since a start is shown before it has been admitted.
    lab = spawner.user_options.get("lab") if isinstance(spawner.user_options, dict) else None
    if lab and isinstance(lab, str):
        addition.title = _("Starting {name}", name=_name(spawner.name))
        addition.unsaid = (*hub_words.STARTING, *hub_words.STOP_BUTTON)
        _frame(addition, status, "starting", lab, failed=_could_not_start(spawner.name))
    return addition


@pass_context
def _stopping(context: Context) -> Addition:
    spawner, handler = context["spawner"], handler_rendering(context)
    status = _status(handler, spawner.user.name, spawner.name)
    addition = Addition(status.language, after=_footer(status.language, status.hub.base_url))
    if placed := _find(status):
        addition.title = _("{name} is stopping", name=_name(spawner.name))
        addition.unsaid = hub_words.STOPPING
        _frame(addition, status, "stopping", placed.notebook.lab_name or "")
    return addition


@pass_context
async def _not_running(context: Context) -> Addition:
    handler = handler_rendering(context)
    status = _status(handler, context["user"].name, context["server_name"])
    language = status.language
    addition = Addition(language, after=_footer(language, status.hub.base_url))
    cause = context.get("failed_html_message")
    if isinstance(cause, Worded):
        addition.edit = lambda html: html.replace(cause, cause.as_html(language))
    # The hub takes the address of a notebook that has only ever waited for the default server's.
    asked_for = handler.path_kwargs.get("user_path") or ""
    placed = None if status.name else _find(status, asked_for.lstrip("/").partition("/")[0])
    if (placed := placed or _find(status)) is None:
        return addition
    notebook = placed.notebook
    status.name = notebook.name
    status.has_failed = bool(context.get("failed") and notebook.problem)
    if notebook.state is NotebookState.WAITING:
        addition.title = _("{name} is waiting to start", name=_name(notebook.name))
    elif status.has_failed:
        addition.title = _could_not_start(notebook.name)
    else:
        addition.title = _("{name} is not running", name=_name(notebook.name))
    if isinstance(cause, Worded):
        addition.edit = lambda html: html.replace(cause, "")
    else:
        # A hook's own words, which may have links, say more than what was stored of them.
        status.is_cause_told = bool(cause or context.get("failed_message"))
    addition.unsaid = (*hub_words.NOT_RUNNING, *hub_words.START_BUTTON)
    # An admin starts another's notebook, and anyone one whose lab is closed, by the hub's form.
    needs_form = notebook.state is NotebookState.STOPPED and not _may_start(status, placed)
    form = context["spawn_url"] if needs_form else None
    _frame(
        addition, status, "stopped", notebook.lab_name or "", live=await _live(status), form=form
    )
    return addition


@pass_context
def _error(context: Context, theirs: str) -> Markup:
    """One template of errors extends another, so what is handed in may be done already."""
    if _MARK in theirs:
        return Markup(theirs)
    handler, error = handler_rendering(context), context.get("exception")
    addition = Addition(language_of(handler))
    if isinstance(error, SpawnError):
        message, status = error.jupyterhub_html_message, responses.get(error.status_code, "")
        addition.unsaid = (*hub_words.ERROR_HEADING, *hub_words.NO_SUCH_PAGE)
        addition.edit = lambda html: html.replace(f"<p>{message}</p>", "")
        addition.before = rendering.render(
            "hub/error.html",
            addition.language,
            base_url=handler.hub.base_url,
            title=hub_words.recognised(status) or status,
            status=error.status_code,
            message=Markup(message.as_html(addition.language)),
            lab=_lab_in_address(handler),
        )
    return addition.around(theirs)


def _status(handler: Any, user: str, name: str) -> NotebookStatus:
    status = seen_as(NotebookStatus, handler)
    status.user, status.name = user, name
    return status


def _find(status: NotebookStatus, name: str | None = None) -> Placed | None:
    """None too for a reader who cannot use labs, who then has the hub's own page."""
    with suppress(Refusal):
        return status.find() if name is None else _status(status, status.user, name).find()
    return None


def _may_start(status: NotebookStatus, placed: Placed) -> bool:
    lab, is_own = placed.lab, placed.notebook.user == status.caller.name
    return bool(is_own and lab and lab.grants(status.caller, Role.LAUNCHER) and not lab.suspension)


async def _live(status: NotebookStatus) -> str:
    try:
        return await status.live()
    except Refusal as refusal:
        return status.fragment("unavailable.html", why=explain(refusal))


def _frame(
    addition: Addition, status: NotebookStatus, step: str, lab_name: str, **more: Any
) -> None:
    """Put a notebook's heading before the hub's part, and what can be done with it after."""
    context = {
        "base_url": status.hub.base_url,
        "title": addition.title,
        "step": step,
        "user": status.user,
        "is_own": status.user == status.current_user.name,
        "name": status.name,
        "lab_name": lab_name,
        "can_see_lab": _visible_lab(status, lab_name) is not None,
        "source": status.source,
        **more,
    }
    addition.before = rendering.render("hub/heading.html", addition.language, **context)
    actions = rendering.render("hub/status.html", addition.language, **context)
    addition.after = actions + addition.after


def _footer(language: Language, base_url: str) -> str:
    words = {
        each.message: language.translations.gettext(each.message) for each in hub_words.IN_SCRIPTS
    }
    return rendering.render("hub/footer.html", language, base_url=base_url, words=words)


def _visible_lab(page: Page, name: str) -> Lab | None:
    lab = page.runtime.cache.labs.by_name.get(name)
    with suppress(Refusal):
        return lab if lab and lab.permits(page.caller, Role.VIEWER) else None
    return None


def _lab_in_address(handler: Any) -> Lab | None:
    found = re.match(r"labs/([^/]+)/.", handler.request.path.removeprefix(handler.hub.base_url))
    return _visible_lab(handler, found[1]) if found and isinstance(handler, Page) else None


def _name(name: str) -> Value:
    return name or _("default")


def _could_not_start(name: str) -> Text:
    return _("{name} could not start", name=_name(name))


def _less_ours(html: str, placed: list[Placed], language: Language) -> str:
    """The hub's table of servers, without those that our own lists.

    One whose lab is closed to its user stays, since only there can it be deleted.
    """
    by_name = {str(escape(each.notebook.name)): each for each in placed}

    def edit(row: re.Match[str]) -> str:
        if (each := by_name.get(row["name"])) is None:
            return row[0]
        if each.lab:
            return ""
        text = _("In lab {lab}, which you cannot use now", lab=each.notebook.lab_name or "")
        note = f'<div class="small" lang="{language.code}">{escape(language.say(text))}</div>'
        return row[0].replace("</td>", f"{note}</td>", 1)

    return _ROW.sub(edit, html)


def _with_our_times(html: str, language: Language) -> str:
    """The hub's script would write each last activity in English, as "2 hours ago"."""

    def edit(cell: re.Match[str]) -> str:
        try:
            value: Value = moment(datetime.fromisoformat(cell[1]))
        except ValueError:
            if cell[1] != "Never":
                return cell[0]
            value = _("Never")
        return f'<td lang="{language.code}">{escape(language.say(value))}</td>'

    return _LAST_ACTIVITY.sub(edit, html)
