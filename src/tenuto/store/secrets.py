"""Stored secrets. The database sees them only encrypted."""

from tenuto.store.protocol import Store

_PUT = """
    INSERT INTO secrets VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET sealed = excluded.sealed"""


async def read(store: Store) -> dict[str, bytes]:
    return dict(await store.select("SELECT name, sealed FROM secrets"))


async def put(store: Store, name: str, encrypted: bytes) -> None:
    await store.modify(_PUT, name, encrypted)


async def delete(store: Store, name: str) -> bool:
    """False if there is no such secret."""
    return bool(await store.modify("DELETE FROM secrets WHERE name = $1 RETURNING 1", name))
