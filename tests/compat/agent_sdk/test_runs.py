"""The SDK's ways to run an agent, and to steer its run."""

import pytest

from tests.support.mock import calls

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]


async def test_run_reports_its_calls_messages_and_tokens(program, mock):
    mock.script(calls(("forecast", {"city": "Oslo"})), "Take a coat.")

    result = await program("runs.run", prompt="Oslo?")

    assert (result["status"], result["finish_reason"]) == ("COMPLETED", "stop")
    assert result["output"]["result"] == "Take a coat."
    assert result["tool_calls"] == [
        {"name": "forecast", "args": {"city": "Oslo"}, "result": {"sky": "Rain in Oslo"}}
    ]
    assert result["token_usage"]["total_tokens"] == 30
    assert [m["role"] for m in result["messages"]] == ["system", "user", "assistant", "tool"]
    assert mock.requests[1]["messages"][-1]["content"] == '{"sky":"Rain in Oslo"}'
