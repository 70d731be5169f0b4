"""The official SDKs on a server that needs keys, each with the least role for its job."""

import shutil
from pathlib import Path

import pytest

from tests.support.agents import config
from tests.support.api import task
from tests.support.commands import execute
from tests.support.environments import environment, node_modules
from tests.support.logins import lock, new_login
from tests.support.mock import calls
from tests.support.sdk import Sdk
from tests.support.servers import Server, clean_environment

pytestmark = pytest.mark.full

READ_CARD = """
import asyncio, sys, httpx
from a2a.client import A2ACardResolver

card = asyncio.run(A2ACardResolver(httpx.AsyncClient(), sys.argv[1]).get_agent_card())
print({})
"""
REQUIRED_SCHEME = {
    "0.3": "card.security_schemes[min(card.security[0])].root.scheme",
    "1": "card.security_schemes[min(card.security_requirements[0].schemes)]"
    ".http_auth_security_scheme.scheme",
}


@pytest.fixture(scope="module")
def sdk():
    threads = {"CONDUCTOR_WORKER_ISOLATION": "thread"}
    with Sdk("conductor.ai.agents.runtime.runtime", env=threads) as sdk:
        yield sdk


async def test_python_starts_works_and_reads_under_three_keys(sdk, server):
    async def run(role, function, **arguments):
        env = await new_login(server, role)
        module = "tests.compat.sdk.programs.logins"
        return await sdk.run(module, function, server, env=env, **arguments)

    started = await run("operator", "start")
    await run("worker", "work", **started)

    assert await run("viewer", "read", **started) == {"n": 42}


async def test_python_runs_and_streams_an_agent_with_a_worker_key(sdk, server, mock):
    mock.script(calls(("forecast", {"city": "Oslo"})), "Take a coat.")
    env = await new_login(server, "worker")

    result = await sdk.run("tests.compat.agent_sdk.programs.runs", "stream_async", server, env=env)

    assert result["output"]["result"] == "Take a coat."
    assert result["tool_calls"][0]["result"] == {"sky": "Rain in Oslo"}


async def test_javascript_works_with_a_worker_key(server, tmp_path):
    await lock(server)
    id = await server.start([task("pack")])
    (tmp_path / "node_modules").symlink_to(node_modules("conductor-javascript"))
    script = shutil.copy(Path(__file__).parent / "sdk" / "programs" / "login.mjs", tmp_path)
    login = await new_login(server, "worker")
    env = clean_environment(CONDUCTOR_SERVER_URL=f"{server.url}/api", **login)

    outcome = await execute("node", script, id, env=env)

    assert outcome.code == 0, outcome.stderr
    assert (await server.workflow(id))["output"] == {"packed": True}


@pytest.mark.parametrize("version", REQUIRED_SCHEME)
async def test_an_a2a_client_learns_from_the_card_that_it_needs_a_bearer_token(db, version):
    async with Server(db, a2a=True) as server:
        await server.post("/agent/deploy", {"agentConfig": config()})
        assert "security" not in await server.get("/a2a/agent/helper/.well-known/agent-card.json")
        await lock(server)
        python = environment(f"a2a-sdk-{version}")
        program = READ_CARD.format(REQUIRED_SCHEME[version])
        url = f"{server.url}/api/a2a/agent/helper"

        outcome = await execute(python, "-c", program, url, env=clean_environment())

    assert outcome.stdout == "bearer\n", outcome.stderr
