"""Definitions. Each is stored under the hash of its content, and a run keeps its own.

Encrypted secrets are kept here too, since nodes learn of changes to both in the same way.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable
from dataclasses import dataclass
from hashlib import sha256
from typing import TypeVar

import msgspec

from tenuto.engine.revisions import Revisions
from tenuto.model.chat import ToolSpec
from tenuto.model.codec import Json, encode
from tenuto.model.definitions import TaskDef
from tenuto.model.records import Kind
from tenuto.model.wire import convert
from tenuto.rules.advance import Program, compile_program
from tenuto.store import secrets
from tenuto.store.protocol import THE_CATALOG, CatalogEntry, Store

T = TypeVar("T")

TASK = "task"
TOOL = "tool"

_MOST_PROGRAMS = 512
_MOST_FORMER_VALUES = 16  # of each secret


@dataclass(frozen=True, slots=True)
class Pinned:
    hash: str
    program: Program
    body: bytes  # stored again with each new run, since a removal may have taken it meanwhile


def content_hash(source: Json) -> str:
    return sha256(msgspec.json.encode(source, order="sorted")).hexdigest()[:32]


def inline(program: Program) -> Pinned:
    return Pinned(content_hash(program.source), program, encode(program.source))


class Catalog:
    def __init__(self, store: Store, revisions: Revisions | None) -> None:
        self._store = store
        self._revisions = revisions
        self._revision = 0
        self._refreshing = asyncio.Lock()
        self._versions: dict[tuple[str, str], dict[int, CatalogEntry]] = {}
        self._programs: OrderedDict[tuple[Kind, str], Pinned] = OrderedDict()
        self.task_defs: dict[str, TaskDef] = {}
        self.tool_specs: dict[str, ToolSpec] = {}
        self.secrets: dict[str, bytes] = {}
        self.former_secrets: dict[str, list[bytes]] = {}  # which a worker may still hold, and echo

    async def refresh(self) -> None:
        async with self._refreshing:
            await self._reload()

    async def catch_up(self) -> None:
        """Load what other nodes have registered and removed."""
        if self._revisions is None:
            return
        stored = await self._revisions.of(THE_CATALOG)
        async with self._refreshing:
            if stored > self._revision:
                await self._reload()
                self._revision = stored

    async def find(self, kind: str, name: str, version: int | None = None) -> CatalogEntry | None:
        await self.catch_up()
        return self._known(kind, name, version)

    async def entries(self, kind: str) -> list[CatalogEntry]:
        await self.catch_up()
        groups = (versions for (other, _), versions in self._versions.items() if other == kind)
        return sorted(entry for versions in groups for entry in versions.values())

    async def source(self, definition_hash: str) -> Json:
        return msgspec.json.decode(await self._store.definition(definition_hash), type=Json)

    async def pinned(self, kind: Kind, definition_hash: str) -> Pinned:
        key = kind, definition_hash
        if (pinned := self._programs.pop(key, None)) is None:
            body = await self._store.definition(definition_hash)
            program = compile_program(kind, msgspec.json.decode(body, type=Json))
            pinned = Pinned(definition_hash, program, body)
        self._programs[key] = pinned
        if len(self._programs) > _MOST_PROGRAMS:
            self._programs.popitem(last=False)
        return pinned

    def forget_programs(self) -> None:
        """Some may be of definitions that were erased. The others are compiled again on use."""
        self._programs.clear()

    async def register(
        self, kind: str, name: str, version: int, source: Json, *, overwrite: bool
    ) -> bool:
        """False if the name and version are taken and `overwrite` is off."""
        now, former = self._store.now(), self._known(kind, name, version)
        created = former.created if former else now
        entry = CatalogEntry(kind, name, version, content_hash(source), created, now)
        # A caller may leave in mid-commit, but what is stored must still be noted here.
        return await asyncio.shield(
            self._register(entry, encode(source), overwrite, self._revision)
        )

    async def remove(self, kind: str, name: str, version: int) -> bool:
        """False if there is no such entry. Runs that have started keep their definition."""
        return await asyncio.shield(
            self._refresh_after(self._store.unregister(kind, name, version))
        )

    async def put_secret(self, name: str, encrypted: bytes) -> None:
        await asyncio.shield(self._refresh_after(secrets.put(self._store, name, encrypted)))

    async def remove_secret(self, name: str) -> bool:
        """False if there is no such secret."""
        return await asyncio.shield(self._refresh_after(secrets.delete(self._store, name)))

    async def _refresh_after(self, write: Awaitable[T]) -> T:
        outcome = await write
        await self.refresh()
        return outcome

    async def _reload(self) -> None:
        self.secrets, before = await secrets.read(self._store), self.secrets
        for name, encrypted in before.items() - self.secrets.items():
            former = [*self.former_secrets.get(name, ()), encrypted]
            self.former_secrets[name] = former[-_MOST_FORMER_VALUES:]
        stored = await self._store.catalog()
        for entry in stored:
            await self._note(entry)
        known = {entry for versions in self._versions.values() for entry in versions.values()}
        for kind, name, version, *_ in known.difference(stored):
            del self._versions[kind, name][version]
            if kind == TASK:
                del self.task_defs[name]

    async def _register(self, entry: CatalogEntry, body: bytes, overwrite: bool, seen: int) -> bool:
        stored = await self._store.register(entry, body, overwrite=overwrite)
        if self._revisions:
            # The trigger counts statements, and an upsert is both an INSERT and an UPDATE.
            own = seen + (2 if overwrite else 1)
            revision = await self._revisions.of(THE_CATALOG)
            async with self._refreshing:
                if revision == own and self._revision == seen:  # nothing else was written
                    if stored:
                        await self._note(entry)
                    self._revision = own
                elif revision > self._revision:
                    await self._reload()
                    self._revision = revision
        elif stored:
            await self._note(entry)
        elif not self._known(entry.kind, entry.name, entry.version):
            await self.refresh()
        return stored

    def _known(self, kind: str, name: str, version: int | None = None) -> CatalogEntry | None:
        versions = self._versions.get((kind, name), {})
        return versions.get(max(versions, default=0) if version is None else version)

    async def _note(self, entry: CatalogEntry) -> None:
        if entry.kind == TASK and entry != self._known(TASK, entry.name):
            self.task_defs[entry.name] = convert(await self.source(entry.hash), TaskDef)
        if entry.kind == TOOL and entry != self._known(TOOL, entry.name):
            self.tool_specs[entry.name] = convert(await self.source(entry.hash), ToolSpec)
        self._versions.setdefault((entry.kind, entry.name), {})[entry.version] = entry
