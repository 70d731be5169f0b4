"""The SDK's `handoff` and `router` strategies."""

import pytest

from tests.support.agents import last_said, results
from tests.support.mock import calls

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]


def instructions(mock):
    return [request["messages"][0]["content"] for request in mock.requests]


@pytest.mark.parametrize(("kind", "chooser"), [("handoff", "Be kind."), ("agent", "Sort.")])
async def test_a_model_picks_the_member(program, mock, kind, chooser):
    mock.script("repairs", "Fixed.", "DONE", "It works now.")

    result = await program("choosers.ask", kind=kind)

    assert result["output"]["result"] == "It works now."
    assert result["token_usage"]["total_tokens"] == 60
    assert instructions(mock) == [chooser, "Do repairs.", chooser, "Be kind."]
    assert last_said(mock.requests[1]) == "It is broken"
    assert all("[repairs]: Fixed." in last_said(request) for request in mock.requests[2:])


async def test_a_function_that_never_says_done_runs_its_member_once(program, mock):
    mock.script("Fixed.", "It works now.")

    result = await program("choosers.ask", kind="function")

    assert result["output"]["result"] == "It works now."
    assert instructions(mock) == ["Do repairs.", "Be kind."]


async def test_a_team_with_tools_uses_them_and_then_transfers(program, mock):
    mock.script(calls(("opening_hours", {})), calls(("front_transfer_to_repairs", {})), "Fixed.")

    result = await program("choosers.ask", kind="tools")

    assert result["output"]["result"] == {"direct": None, "bills": None, "repairs": "Fixed."}
    assert [call["name"] for call in result["tool_calls"]] == ["opening_hours"]
    assert results(mock.requests[1]) == [{"result": "9 to 5"}]
    assert [m["content"] for m in mock.requests[2]["messages"]] == ["Do repairs.", "It is broken"]
