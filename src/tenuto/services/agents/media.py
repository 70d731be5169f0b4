"""A run's media is read once, as the run starts. From then on it goes by reference."""

from collections.abc import Callable

from tenuto.engine.engine import Engine
from tenuto.model.addresses import is_web_address
from tenuto.model.errors import InvalidError, NotFoundError
from tenuto.model.media import REFERENCE, File, from_data_uri, read_all
from tenuto.model.records import Rows
from tenuto.store import media


class Media:
    def __init__(self, engine: Engine) -> None:
        self._store, self._node = engine.store, engine.node

    async def kept_for(
        self, run_id: str, sources: list[str], rows: Callable[[], Rows]
    ) -> Callable[[], Rows]:
        """Store the files of a run that is about to be created. Its rows get their references."""
        if started := await self._store.load(run_id):  # a repeat, whose links may have expired
            references = started.input.get("media", [])
        else:
            files = await read_all(sources, self.read)
            references = [REFERENCE + await media.save(self._store, f, run_id) for f in files]

        def with_references() -> Rows:
            first = rows()
            first.input["media"] = references
            return first

        return with_references

    async def read(self, source: str) -> File:
        if source.startswith(REFERENCE):
            try:
                return await self.stored(source)
            except NotFoundError as error:
                raise InvalidError(str(error)) from None
        if source.startswith("data:"):
            return from_data_uri(source)
        if is_web_address(source):
            return await self._node.download(source)
        raise InvalidError("give an http or https address or a data: URI. Paths are never read")

    async def stored(self, reference: str) -> File:
        content_hash = reference.removeprefix(REFERENCE)
        if content_hash.isalnum() and (file := await media.read(self._store, content_hash)):
            return file
        raise NotFoundError(f"No file is stored as '{reference[:80]}'")
