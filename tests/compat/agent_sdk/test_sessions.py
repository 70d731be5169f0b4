"""The SDK's `session_id`, with and without the history that it sends back."""

import pytest

from tests.support.mock import calls

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]


async def test_the_model_sees_each_message_of_its_own_session_once(program, mock):
    mock.script(calls(("find_order", {})), "First.", "Other.", "Second.", "Third.")

    messages = await program("sessions.two_customers")

    other, streamed, last = ([m["content"] for m in r["messages"]] for r in mock.requests[2:])
    assert other == ["Be kind.", "Private"]
    system, prompt, _, result, *rest = last
    assert [system, prompt, *rest] == ["Be kind.", "One", "First.", "Two", "Second.", "Three"]
    assert "Order 7" in result
    assert streamed == last[:-2]
    assert messages[-1]["message"] == "Third."
