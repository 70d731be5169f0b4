"""A worker, and the client under it, on servers that need keys."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
import pytest

from tenuto.clients.rest import Login, Rest, login_from
from tenuto.model.errors import ForbiddenError, InvalidError, UnauthorizedError
from tenuto.remote.worker import WorkerSettings, work
from tenuto.services.access import keys
from tests.support.agents import config
from tests.support.api import agent_task, eventually
from tests.support.logins import lock, new_login
from tests.support.servers import Server


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as http:
        yield http


@asynccontextmanager
async def worker(server, environ, runtime=""):
    settings = WorkerSettings(server=f"{server.url}/api", runtime=runtime, environ=environ)
    working = asyncio.create_task(work(settings, asyncio.Event()))
    try:
        yield
    finally:
        working.cancel()
        await asyncio.wait([working])


async def run_agent(server):
    agent = agent_task(agentConfig=config(), prompt="Hello", pollIntervalSeconds=1)
    id = await server.start([agent | {"taskDefinition": {"name": "agent", "retryCount": 0}}])
    return await server.ended(id)


async def test_a_worker_key_is_enough_for_an_agent_task(db, mock):
    mock.script("Hi")
    async with Server(db, mock.env, remote_tasks=["AGENT"]) as server:
        await lock(server)
        async with worker(server, await new_login(server, "worker")):
            assert (await run_agent(server))["output"]["text"] == "Hi"


@pytest.mark.full
async def test_another_runtime_gets_its_own_key_and_never_the_servers(server, mock, tmp_path):
    mock.script("Hi")
    runtime, url = server, f"{server.url}/api"
    async with Server(tmp_path / "front.db", remote_tasks=["AGENT"]) as front:
        await lock(front)
        await lock(runtime)
        environ = await new_login(front, "worker")
        async with worker(front, environ, url):
            assert "needs a key" in (await run_agent(front))["reasonForIncompletion"]
        environ |= await new_login(runtime, "worker", "TENUTO_RUNTIME")
        async with worker(front, environ, url):
            assert (await run_agent(front))["output"]["text"] == "Hi"


async def test_a_worker_says_why_it_is_refused(server, caplog):
    async with worker(server, await new_login(server, "viewer")):
        await eventually(lambda: "has the role viewer" in caplog.text)


async def test_an_expired_token_is_replaced(server, http, monkeypatch):
    api = Rest(http, f"{server.url}/api", login_from(await new_login(server, "viewer")))
    version = await api.call("GET", "version")
    store = server.app.engine.store
    now = store.now
    monkeypatch.setattr(store, "now", lambda: now() + 2000 * keys.TOKEN_SECONDS)

    assert await api.call("GET", "version") == version


async def test_refusals_are_not_taken_for_outages(server, http):
    url = f"{server.url}/api"
    stranger = Rest(http, url, Login("ada", "guess"))
    assert await stranger.call("GET", "version")  # an open server needs no token

    viewer = Rest(http, url, login_from(await new_login(server, "viewer")))
    with pytest.raises(UnauthorizedError, match="key is wrong"):
        await stranger.call("GET", "version")
    with pytest.raises(UnauthorizedError, match="set CONDUCTOR_AUTH_KEY"):
        await Rest(http, url).call("GET", "version")
    with pytest.raises(ForbiddenError, match="has the role viewer"):
        await viewer.call("POST", "workflow", "any")


def test_half_a_key_is_refused():
    with pytest.raises(InvalidError, match="both CONDUCTOR_AUTH_KEY and CONDUCTOR_AUTH_SECRET"):
        login_from({"CONDUCTOR_AUTH_KEY": "ada"})
