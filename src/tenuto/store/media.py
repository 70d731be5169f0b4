"""Files for models, each stored once under its hash, and the runs that were given each.

A file is needed while one of those runs, or its row in `exchanges`, exists. A file is written just
before its run is, so one that was `used` a moment ago is needed too.
"""

from hashlib import sha256

from tenuto.model.media import File
from tenuto.store.protocol import Store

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
    rows = await store.select("SELECT type, body FROM media WHERE hash = $1", content_hash)
    return File(*rows[0]) if rows else None
