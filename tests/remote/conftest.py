import asyncio
from contextlib import suppress

import pytest

from tenuto.loader import load_workers
from tenuto.remote import orphans
from tenuto.remote.worker import WorkerSettings, work


@pytest.fixture
async def start_worker(server, monkeypatch):
    """Starts workers for `server` in the test's own process."""
    monkeypatch.setattr(orphans, "SWEEP_SECONDS", 0.02)
    started = []

    def start(*functions, **settings):
        given = {"server": f"{server.url}/api", "agents": not functions} | settings
        settings = WorkerSettings(functions=load_workers(functions), **given)
        started.append(asyncio.create_task(work(settings, asyncio.Event())))
        return started[-1]

    yield start
    for worker in started:
        worker.cancel()
        with suppress(asyncio.CancelledError):
            await worker
