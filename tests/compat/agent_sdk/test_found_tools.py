"""`mcp_tool` and `api_tool`, against mcp-testkit, which serves the same tools both ways."""

import asyncio
from contextlib import suppress

import pytest
import pytest_asyncio

from tests.support.agents import results
from tests.support.api import eventually
from tests.support.environments import environment
from tests.support.mock import calls, offered
from tests.support.servers import clean_environment, free_port

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]

HEADERS = {"Authorization": "Bearer kit-key"}
ADD = calls(("math_add", {"a": 2, "b": 3}))


@pytest_asyncio.fixture(scope="module", loop_scope="session")
async def testkit():
    port = free_port()

    async def listening():
        with suppress(OSError):
            (await asyncio.open_connection("127.0.0.1", port))[1].close()
            return True

    python = await asyncio.to_thread(environment, "mcp-testkit")
    flags = ["--transport", "http", "--host", "127.0.0.1", "--port", str(port), "--auth", "kit-key"]
    process = await asyncio.create_subprocess_exec(
        python.with_name("mcp-testkit"), *flags, env=clean_environment()
    )
    try:
        await eventually(listening, 60)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        await process.wait()


async def test_a_model_picks_among_an_mcp_servers_tools_and_calls_one(program, mock, testkit):
    mock.script('["math_add"]', ADD, "5")

    result = await program("discovery.with_mcp", url=f"{testkit}/mcp", headers=HEADERS)

    assert (result["status"], result["output"]["result"]) == ("COMPLETED", "5")
    assert [offered(request) for request in mock.requests] == [[], ["math_add"], ["math_add"]]
    assert results(mock.requests[2]) == [{"result": {"result": 5}}]
    assert result["token_usage"]["total_tokens"] == 45


async def test_an_apis_description_is_found_from_its_base_url(program, mock, testkit):
    mock.script(ADD, "5")

    result = await program(
        "discovery.with_api", url=testkit, headers=HEADERS, tool_names=["math_add"]
    )

    assert result["status"] == "COMPLETED"
    assert offered(mock.requests[0]) == ["math_add"]
    assert results(mock.requests[1])[0]["response"]["body"] == {"result": 5}


async def test_a_server_that_refuses_the_listing_fails_the_run(program, mock, testkit):
    result = await program("discovery.with_mcp", url=f"{testkit}/mcp")

    assert result["status"] == "FAILED"
    assert "HTTP 401" in result["error"]
    assert not mock.requests
