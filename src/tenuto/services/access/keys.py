"""Making, checking and revoking access keys, and the logins made with them."""

import asyncio
import re
import time
from collections.abc import Collection
from dataclasses import asdict
from hashlib import sha256
from hmac import compare_digest
from secrets import token_hex
from typing import NamedTuple

from tenuto.model.errors import (
    ConflictError,
    ExpiredTokenError,
    InvalidError,
    NotFoundError,
    UnauthorizedError,
    UnavailableError,
)
from tenuto.model.labels import checked
from tenuto.model.roles import Key, Login, Need, Role
from tenuto.model.scopes import UNSCOPED, Scope
from tenuto.services.access import secrets, tokens
from tenuto.store import keys
from tenuto.store.keys import StoredKey
from tenuto.store.protocol import Store

TOKEN_SECONDS = 24 * 3600

_TOKEN_MS = TOKEN_SECONDS * 1000
_FRESH_SECONDS = 1  # how long a change made by another process can go unseen
_LONGEST_READ_SECONDS = 2
_NAME = re.compile(r"\w[\w.@+-]{0,63}")
_SECRET_PREFIX = "tenuto_"
_WRONG = "The key is wrong, or has been revoked"


class NewKey(NamedTuple):
    key: Key
    secret: str  # which names its key, so it is a bearer token by itself


class Keys:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, StoredKey] = {}
        self._logged_out: set[str] = set()
        self._fresh_until = 0.0
        self._reading = asyncio.Lock()

    async def create(
        self, name: str, role: Role, granted: Collection[str] = (), labels: Scope = UNSCOPED
    ) -> NewKey:
        if not _NAME.fullmatch(name):
            raise InvalidError(
                "A key's name is up to 64 letters, digits and _ . @ + -, "
                f"and begins with a letter or digit, unlike {name!r}"
            )
        _check_grants(role, granted)
        if labels and role is Role.ADMIN:
            raise InvalidError("A scoped key cannot administer: give it the role operator")
        if labels and granted:
            raise InvalidError("A scoped key cannot be granted a secret: it takes no tasks")
        names, scope = tuple(sorted({*granted})), checked(dict(labels))
        key = Key(token_hex(8), name, role, self._store.now(), secrets=names, labels=scope)
        secret = f"{_SECRET_PREFIX}{key.id}_{token_hex(32)}"
        if not await keys.add(self._store, StoredKey(key, _hash(_hash(secret)), token_hex(32))):
            raise ConflictError(f"There is already a key named {name}")
        await self.load()
        return NewKey(key, secret)

    async def list(self) -> list[Key]:
        """Revoked keys too."""
        await self.load()
        return [stored.key for stored in self._known.values()]

    async def revoke(self, name_or_id: str) -> None:
        if not await keys.revoke(self._store, name_or_id):
            raise NotFoundError(f"There is no key named {name_or_id}")
        await self.load()

    async def load(self) -> None:
        async with self._reading:
            await self._read()

    @property
    def were_required(self) -> bool:
        """As last read, for what must answer without the database."""
        return bool(self._known)

    async def required(self) -> bool:
        """True from the first key on, even if all have been revoked."""
        await self._refresh()
        return self.were_required

    async def still_admit(self, key: Key | None) -> bool:
        """For a caller who was let in earlier, with this key or while none was needed."""
        if not await self.required():
            return True
        if isinstance(key, Login) and key.token_hash in self._logged_out:
            return False
        stored = self._known.get(key.id) if key else None
        return stored is not None and not stored.key.revoked

    async def exchange(self, secret: str, key_id: str | None = None) -> str:
        """A token for the key with this secret. `key_id` may be its id or its name."""
        proof = _hash(secret)
        stored = await self._proven(_id_in(secret), proof)
        if key_id not in (None, stored.key.id, stored.key.name):
            raise UnauthorizedError(_WRONG)
        expires = self._store.now() // 1000 + TOKEN_SECONDS
        claims = tokens.Claims(stored.key.id, expires, proof, token_hex(8))
        return tokens.signed(claims, stored.signer)

    async def log_out(self, token: str) -> None:
        """Once this returns, no node takes the token. One that is no good already is ignored."""
        try:
            login = await self.identify(token)
        except UnauthorizedError:
            return
        if isinstance(login, Login):
            await keys.log_out(self._store, login.token_hash, self._store.now() + _TOKEN_MS)
            await self.load()
            if self._store.peers:
                await asyncio.sleep(_FRESH_SECONDS)

    async def identify(self, credential: str) -> Key:
        """The key behind a secret or a token."""
        if credential.startswith(_SECRET_PREFIX):
            return (await self._proven(_id_in(credential), _hash(credential))).key
        if not credential.isascii() or not (claims := tokens.unchecked_claims(credential)):
            raise UnauthorizedError(_WRONG)
        stored = await self._proven(claims.key_id, claims.proof)
        if not compare_digest(credential, tokens.signed(claims, stored.signer)):
            raise UnauthorizedError(_WRONG)
        if claims.expires_second * 1000 <= self._store.now():
            raise ExpiredTokenError("The token has expired")
        if (token_hash := _hash(credential)) in self._logged_out:
            raise UnauthorizedError("This login has ended")
        return Login(**asdict(stored.key), token_hash=token_hash)

    async def _proven(self, key_id: str, proof: str) -> StoredKey:
        await self._refresh()
        if key_id not in self._known:
            await self.load()  # another process may just have made it
        stored = self._known.get(key_id)
        if not stored or stored.key.revoked or not compare_digest(_hash(proof), stored.hash):
            raise UnauthorizedError(_WRONG)
        return stored

    async def _refresh(self) -> None:
        """While the database is away, the keys stay as they were last read."""
        if (asked := time.monotonic()) < self._fresh_until:
            return
        async with self._reading:
            if asked < self._fresh_until:
                return
            try:
                async with asyncio.timeout(_LONGEST_READ_SECONDS):
                    await self._read()
            except (UnavailableError, TimeoutError):
                self._fresh_until = time.monotonic() + _FRESH_SECONDS

    async def _read(self) -> None:
        began = time.monotonic()  # what was changed since may have been missed
        self._known = await keys.read(self._store)
        self._logged_out = await keys.logged_out(self._store) if self._known else set()
        self._fresh_until = began + _FRESH_SECONDS


def _check_grants(role: Role, granted: Collection[str]) -> None:
    for name in granted:
        secrets.check_name(name)
    if granted and role in Need.OPERATE.roles:
        raise InvalidError(f"--secret is for a worker's key: an {role} may name every secret")
    if granted and role not in Need.WORK.roles:
        raise InvalidError(f"--secret is for a worker's key: the role {role} has no use for one")


def _id_in(secret: str) -> str:
    return secret.removeprefix(_SECRET_PREFIX).partition("_")[0]


def _hash(text: str) -> str:
    """A secret is 256 random bits, so a slow hash would add nothing."""
    return sha256(text.encode(errors="replace")).hexdigest()
