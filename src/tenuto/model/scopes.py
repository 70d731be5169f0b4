"""A scope is a key's labels. Work that is done for such a key sees only the runs that have them.

The gate sets it for a request, and the engine for the tasks of the runs that such a request began.
"""

from collections.abc import Mapping
from contextvars import ContextVar
from types import MappingProxyType
from urllib.parse import urlencode

Scope = Mapping[str, str]

UNSCOPED: Scope = MappingProxyType({})

current_scope: ContextVar[Scope] = ContextVar("scope", default=UNSCOPED)


def qualified(name: str, scope: Scope | None = None) -> str:
    """A session id or an idempotency key, made its scope's own. The default is the current one."""
    return name and prefix_of(current_scope.get() if scope is None else scope) + name


def prefix_of(scope: Scope) -> str:
    """The encoding leaves no colon, so no scope's prefix begins another's."""
    return f"scope:{urlencode(sorted(scope.items()))}:" if scope else ""
