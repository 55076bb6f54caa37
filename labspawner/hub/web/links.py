"""Links into notebooks, `/user-redirect/PATH`, which the hub alone sends to the default server."""

from typing import Any

from jupyterhub.utils import maybe_future
from tornado.httputil import HTTPServerRequest, url_concat

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.core.base.refusals import Kind
from labspawner.hub.spawner.saved_state import SavedState

LINK_PAGE = "lab-link"


def route_links(app: Any, cache: ClusterCache) -> None:
    """Send those who have a notebook in a lab to our page, unless the operator says otherwise."""
    if app.default_server_name:
        return
    operators_hook = app.user_redirect_hook

    async def hook(path: str, request: HTTPServerRequest, user: Any, base_url: str) -> Any:
        if operators_hook:
            url = await maybe_future(operators_hook(path, request, user, base_url))
            if url is not None:
                return url
        if not _has_a_notebook_in_a_lab(user, cache):
            return None
        # From the address as it was sent, since `path` has been decoded and has no query.
        link = (request.uri or "").removeprefix(f"{base_url}hub/user-redirect/")
        return url_concat(f"{base_url}hub/{LINK_PAGE}", {"to": link})

    app.user_redirect_hook = hook


def _has_a_notebook_in_a_lab(user: Any, cache: ClusterCache) -> bool:
    is_placed = any(SavedState.read(row.state).placement for row in user.orm_spawners.values())
    return is_placed or any(
        key[0] == Kind.NOTEBOOK for key in cache.workloads.entries_of(user.name)
    )
