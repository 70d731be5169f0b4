"""Storing, naming and deleting secrets. No value comes back out this way."""

import re

from tenuto.engine.engine import Engine
from tenuto.model.errors import ConflictError, InvalidError, NotFoundError

_NAME = re.compile(r"[A-Za-z0-9_-]{1,255}")
_MOST_BYTES = 65536  # every node holds them all in memory


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidError("A secret's name is up to 255 letters, digits, `_` and `-`")


class Secrets:
    def __init__(self, engine: Engine) -> None:
        self._catalog = engine.catalog
        self._node = engine.node

    async def names(self) -> list[str]:
        await self._catalog.catch_up()
        return sorted({*self._catalog.secrets, *self._node.names_after("CONDUCTOR_SECRET_")})

    async def put(self, name: str, value: bytes) -> None:
        check_name(name)
        if not 0 < len(value) <= _MOST_BYTES:
            raise InvalidError(f"A secret's value, the request's body, is 1 to {_MOST_BYTES} bytes")
        try:
            text = value.decode()
        except UnicodeDecodeError:
            raise InvalidError("A secret's value must be UTF-8 text") from None
        await self._catalog.put_secret(name, self._node.encryption.encrypt(name, text))

    async def delete(self, name: str) -> None:
        if await self._catalog.remove_secret(name):
            return
        if name in await self.names():
            raise ConflictError(
                f"{name} is not stored: unset CONDUCTOR_SECRET_{name} on the server"
            )
        raise NotFoundError(f"No such secret: {name}")
