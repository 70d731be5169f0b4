"""Recording that a caller has been shown a pause, so that an answer naming none may settle it."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from tenuto.engine.engine import Engine
from tenuto.model.errors import NotFoundError, UnavailableError
from tenuto.rules.agents import pauses


async def note_shown(engine: Engine, execution_id: str, pause_ids: Iterable[str]) -> None:
    """Call it before the caller gets them. If it fails, the read is still good."""
    with suppress(NotFoundError, UnavailableError):
        if new := (await engine.read(execution_id, pauses.unseen)).intersection(pause_ids):
            await engine.apply(execution_id, partial(pauses.note_seen, pause_ids=new))


async def note_all_shown(engine: Engine, pauses: Iterable[tuple[str, str]]) -> None:
    """Each is a run's id and a pause's."""
    await asyncio.gather(*(note_shown(engine, run_id, [pause_id]) for run_id, pause_id in pauses))
