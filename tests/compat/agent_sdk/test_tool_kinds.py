"""The SDK's tool settings, shared state, message wait and code execution."""

import pytest

from tests.support.agents import results
from tests.support.mock import calls

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]


async def test_calls_are_checked_capped_and_share_their_state(program, mock):
    mock.script(*(calls(("add_to_basket", {"count": n})) for n in ("many", 1, 2, 3)), "Bought")

    result = await program("tools.shop")

    mistyped, first, second, surplus = results(mock.requests[-1])
    assert "'integer'" in mistyped["error"]
    assert (first, second) == ({"basket": [1]}, {"basket": [1, 2]})
    assert "maxCalls" in surplus["error"]
    assert [call["args"] for call in result["tool_calls"]] == [{"count": 1}, {"count": 2}]
    assert result["output"]["context"] == {"basket": [1, 2]}


async def test_code_and_commands_run_in_the_sdks_workers(program, mock):
    code = ("coder_execute_code", {"code": "print(6 * 7)", "language": "python"})
    command = ("coder_run_command", {"command": "echo", "args": ["hello"]})
    mock.script(calls(code, command), "42")

    result = await program("tools.code")

    assert [told["stdout"].strip() for told in results(mock.requests[1])] == ["42", "hello"]
    assert [call["name"] for call in result["tool_calls"]] == [code[0], command[0]]


async def test_a_listener_gets_a_message_and_is_stopped_in_its_next_wait(program, mock):
    mock.script(calls(("next_message", {})), calls(("next_message", {})))

    result = await program("tools.listen")

    [batch] = results(mock.requests[1])
    assert [message["payload"] for message in batch["messages"]] == [{"message": "Hello"}]
    assert (result["output"]["finishReason"], len(mock.requests)) == ("STOPPED", 2)
