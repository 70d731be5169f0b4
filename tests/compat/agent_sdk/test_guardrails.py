"""Guardrails, as the SDK declares them and reports on them."""

import pytest

from tests.support.agents import last_said
from tests.support.mock import calls

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]


async def test_a_stream_succeeds_after_a_retried_answer(program, mock):
    mock.script("It is 1234", "I cannot say", '{"passed": true}')

    result = await program("guardrails.streamed")

    assert (result["status"], result["output"]["result"]) == ("COMPLETED", "I cannot say")
    assert "No PINs." in last_said(mock.requests[1])
    assert last_said(mock.requests[2]) == "I cannot say"
    assert result["events"].count("guardrail_pass") == 2


async def test_a_function_fixes_the_answer(program, mock):
    mock.script("It is 1234")

    assert (await program("guardrails.fixed"))["output"]["result"] == "It is ****"


async def test_a_reviewer_edits_the_answer(program, mock):
    mock.script("It is 1234")

    result = await program("guardrails.reviewed")

    assert (result["status"], result["output"]["result"]) == ("COMPLETED", "Ask your bank.")


@pytest.mark.parametrize(("tool", "attempts"), [("read_card", 1), ("read_note", 2)])
async def test_a_result_that_the_worker_turns_down_fails_the_run(program, mock, tool, attempts):
    mock.script(*[calls((tool, {}))] * attempts)

    result = await program("guardrails.reading", tool_name=tool)

    assert (result["status"], result["error"]) == ("FAILED", "Guardrail 'no_pin' failed: No PINs.")
    assert len(result["tool_calls"]) == len(mock.requests) == attempts
    assert "1234" not in str([request["messages"][-1].get("content") for request in mock.requests])
