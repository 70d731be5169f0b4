"""The SDK's `swarm` strategy."""

import pytest

from tests.support.agents import last_said
from tests.support.mock import calls

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]


async def test_a_transfer_and_each_kind_of_rule_pass_the_conversation_on(program, mock):
    mock.script(
        calls(("post_transfer_to_tracer", {"message": "Find A7"})),
        calls(("trace_parcel", {"order": "A7"})),
        "Pay out 900",
        "Fine, pay out",
        "Sent",
        "You are refunded.",
    )

    result = await program("swarms.lost_parcel")

    assert result["output"]["result"] == "You are refunded."
    speakers = [request["messages"][0]["content"] for request in mock.requests]
    assert speakers == ["post", "tracer", "post", "tracer", "cashier", "post"]
    assert last_said(mock.requests[4]).split("\n\n") == [
        "Where is A7?",
        "[post]: Transferred to tracer: Find A7",
        '[tracer]: trace_parcel returned: {"state":"A7 is lost"}',
        "[post]: Pay out 900",
        "[tracer]: Fine, pay out",
    ]
