"""The SDK's `agent_tool`."""

import pytest

from tests.support.agents import results
from tests.support.mock import calls

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]


async def test_a_child_uses_its_own_workers_and_its_tokens_count_once(program, mock):
    asks = calls(("pricer", {"request": "Fare to Oslo?"}))
    mock.script(asks, calls(("look_up_fare", {"city": "Oslo"})), "It is 90.", "Go by train.")

    result = await program("children.delegate")

    assert result["output"]["result"] == "Go by train."
    assert result["token_usage"]["total_tokens"] == 60
    assert [m["content"] for m in mock.requests[1]["messages"]] == ["Find fares.", "Fare to Oslo?"]
    assert results(mock.requests[2]) == [{"fare": "90 to Oslo"}]
    assert results(mock.requests[3]) == [{"result": "It is 90."}]


@pytest.mark.parametrize("through_root", [True, False])
async def test_a_grandchild_is_approved_from_the_roots_stream(program, mock, through_root):
    down = [calls((name, {"request": "Pay"})) for name in ("treasurer", "payer")]
    mock.script(*down, calls(("pay_fare", {"city": "Oslo"})), "Paid.", "It is paid.", "All set.")

    result = await program("children.approve_a_grandchild", through_root=through_root)

    assert (result["status"], result["output"]["result"]) == ("COMPLETED", "All set.")
    assert results(mock.requests[3]) == [{"paid": "Oslo"}]
