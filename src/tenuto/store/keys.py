"""Access keys. A revoked key keeps its row, so revoking the last one does not open the server."""

import json
from typing import NamedTuple

from tenuto.model.roles import Key, Role
from tenuto.store.protocol import Store

_READ = """
    SELECT id, name, role, created, revoked, hash, signer, secrets, labels FROM keys
    ORDER BY created, name"""
_ADD = """
    INSERT INTO keys VALUES ($1, $2, $3, $4, 0, $5, $6, $7, $8)
    ON CONFLICT DO NOTHING RETURNING 1"""
_LOG_OUT = "INSERT INTO logouts VALUES ($1, $2) ON CONFLICT DO NOTHING"
_REVOKE = "UPDATE keys SET revoked = $2 WHERE (name = $1 OR id = $1) AND revoked = 0 RETURNING 1"


class StoredKey(NamedTuple):
    key: Key
    hash: str
    signer: str  # signs this key's tokens


async def read(store: Store) -> dict[str, StoredKey]:
    rows = await store.select(_READ)
    return {
        id: StoredKey(
            Key(id, name, Role(role), created, revoked, (*names.split(),), json.loads(labels)),
            hash,
            signer,
        )
        for id, name, role, created, revoked, hash, signer, names, labels in rows
    }


async def add(store: Store, stored: StoredKey) -> bool:
    """False if a live key has that name."""
    key, hash, signer = stored
    row = (key.id, key.name, key.role.value, key.created, hash, signer, " ".join(key.secrets))
    return bool(await store.modify(_ADD, *row, json.dumps(key.labels)))


async def revoke(store: Store, name_or_id: str) -> bool:
    """False if there is no such live key."""
    return bool(await store.modify(_REVOKE, name_or_id, store.now()))


async def logged_out(store: Store) -> set[str]:
    """The hashes of the tokens."""
    return {token_hash for (token_hash,) in await store.select("SELECT token_hash FROM logouts")}


async def log_out(store: Store, token_hash: str, expires: int) -> None:
    await store.modify("DELETE FROM logouts WHERE expires < $1", store.now())
    await store.modify(_LOG_OUT, token_hash, expires)
