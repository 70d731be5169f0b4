"""Files for models, each stored once under its hash, and the runs that were given each.

A file is needed while one of those runs, or its row in `exchanges`, exists. A file is written just
before its run is, so one that was `used` a moment ago is needed too.
"""

from hashlib import sha256

from tenuto.model.media import File
from tenuto.model.scopes import current_scope, prefix_of
from tenuto.store.protocol import Store
from tenuto.store.scopes import in_scope

_SAVE = """
    INSERT INTO media (hash, type, used, body) VALUES ($1, $2, $3, $4)
    ON CONFLICT (hash) DO UPDATE SET used = excluded.used"""
_USE = "INSERT INTO media_uses (hash, run_id) VALUES ($1, $2) ON CONFLICT DO NOTHING"


async def save(store: Store, file: File, run_id: str) -> str:
    """Returns the file's hash."""
    content_hash = sha256(file.body).hexdigest()
    await store.modify(_USE, content_hash, run_id)  # first, so that no removal takes the file
    await store.modify(_SAVE, content_hash, file.type, store.now(), file.body)
    return content_hash


async def read(store: Store, content_hash: str) -> File | None:
    if current_scope.get() and not await _is_in_scope(store, content_hash):
        return None
    rows = await store.select("SELECT type, body FROM media WHERE hash = $1", content_hash)
    return File(*rows[0]) if rows else None


async def _is_in_scope(store: Store, content_hash: str) -> bool:
    values = [content_hash, prefix_of(current_scope.get())]
    of_run = " AND ".join(["e.id = u.run_id", *in_scope("e.number", values)])
    statement = f"""SELECT 1 FROM media_uses u WHERE hash = $1 AND (
        EXISTS (SELECT 1 FROM executions e WHERE {of_run}) OR EXISTS (
            SELECT 1 FROM exchanges WHERE run_id = u.run_id
            AND substr(session_id, 1, length($2)) = $2)) LIMIT 1"""
    return bool(await store.select(statement, *values))
