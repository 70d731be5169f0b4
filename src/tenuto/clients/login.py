"""The key with which a command or a worker logs in to a server."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tenuto.model.codec import whole_characters
from tenuto.model.errors import InvalidError


@dataclass(frozen=True, slots=True)
class Login:
    key_id: str
    secret: str = field(repr=False)


def login_from(environ: Mapping[str, str], prefix: str = "CONDUCTOR") -> Login | None:
    """There are no flags for these, since other users can read a command line."""
    names = f"{prefix}_AUTH_KEY", f"{prefix}_AUTH_SECRET"
    key_id, secret = (whole_characters(environ.get(name, "")).strip() for name in names)
    if bool(key_id) != bool(secret):
        raise InvalidError(f"Set both {' and '.join(names)}, or neither")
    return Login(key_id, secret) if secret else None
