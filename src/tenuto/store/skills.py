"""Registered skills. A version never changes, and the latest is the one registered last."""

from msgspec.json import decode

from tenuto.model.codec import encode
from tenuto.model.skills import SkillDetail, SkillSummary
from tenuto.store.protocol import Store

_ADD = """
    INSERT INTO skills (name, version, body, package) VALUES ($1, $2, $3, $4)
    ON CONFLICT DO NOTHING"""
_FIND = """
    SELECT body FROM skills WHERE name = $1 AND $2 IN ('', version) ORDER BY number DESC LIMIT 1"""
_ONE = "FROM skills WHERE name = $1 AND version = $2"


async def add(store: Store, skill: SkillDetail, package: bytes) -> None:
    """Does nothing if that version exists."""
    await store.modify(_ADD, skill.name, skill.version, encode(skill), package)


async def every(store: Store) -> list[SkillSummary]:
    rows = await store.select("SELECT body FROM skills ORDER BY name, number")
    return [decode(body, type=SkillSummary) for (body,) in rows]


async def find(store: Store, name: str, version: str = "") -> SkillDetail | None:
    """With no version, the latest."""
    rows = await store.select(_FIND, name, version)
    return decode(rows[0][0], type=SkillDetail) if rows else None


async def package(store: Store, name: str, version: str) -> bytes | None:
    rows = await store.select_many(f"SELECT package {_ONE}", (name, version))  # off the event loop
    return rows[0][0] if rows else None


async def delete(store: Store, name: str, version: str) -> None:
    await store.modify(f"DELETE {_ONE}", name, version)
