"""A server that crashes at a chosen commit."""

import asyncio
import itertools

from tests.support.faults import land


class Crash:
    """From the chosen commit on, nothing is written and nothing is answered."""

    def __init__(self, at, lands):
        self.left, self.lands = at, lands
        self.happened = asyncio.Event()

    async def __call__(self, store, batch):
        self.left -= 1
        if self.left >= 0:
            return await store.commit(batch)
        if self.lands and not self.happened.is_set():
            await store.commit(batch)
        self.happened.set()
        return await asyncio.Future()


async def crash_at_each_commit(server, faulty, lands, job):
    """Yield what `job(key)` comes to after a crash at its first commit, its second, and so on.

    After each restart the job is called again with the same key. The last job meets no crash.
    """
    for at in itertools.count():
        key = f"job {at}"
        crash = faulty.on_commit = Crash(at, lands)
        working = asyncio.create_task(job(key))
        crashed = asyncio.create_task(crash.happened.wait())
        await asyncio.wait([working, crashed], return_when=asyncio.FIRST_COMPLETED)
        working.cancel()
        crashed.cancel()
        faulty.on_commit = land
        if not crash.happened.is_set():
            yield working.result()
            return
        await server.app.engine.close(grace_seconds=0)
        await server.restart()
        yield await job(key)
