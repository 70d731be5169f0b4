"""Secrets that the SDK stores reach the tools that name them, and not the model or the user."""

import pytest

from tests.support.mock import calls

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]


async def test_the_secret_client_stores_lists_and_deletes(program):
    assert await program("credentials.manage") == [True, True, False]


async def test_a_worker_gets_the_secret_that_its_tool_names(program, mock):
    mock.script(calls(("open_vault", {})), "Open.")

    result = await program("credentials.worker", code="sesame")

    assert result["tool_calls"][0]["result"] == {"backwards": "emases"}
    assert "sesame" not in str([result, mock.requests])


async def test_a_header_gets_the_secret_that_it_names(program, mock):
    mock.tools["ledger"] = lambda _: {"balance": 3}
    mock.script(calls(("ledger", {})), "Three.")

    result = await program("credentials.header", url=f"{mock.url}/tool/ledger", token="t0ken")

    assert result["output"]["result"] == "Three."
    assert mock.tool_calls[0]["headers"]["Authorization"] == "Bearer t0ken"
    assert "t0ken" not in str([result, mock.requests])
