"""Who administers labs. It goes by scopes, so that it can be delegated with a role."""

from typing import Any

ADMIN_SCOPE = "custom:labs:admin"


def is_labs_admin(handler: Any) -> bool:
    # An error page can be rendered before the hub has worked out any scopes.
    if not getattr(handler, "parsed_scopes", None):
        return False
    return bool(handler.has_scope("admin:servers") or handler.has_scope(ADMIN_SCOPE))
