"""The SDK names no pause, and can still approve one call after another."""

import pytest

from tests.support.agents import results
from tests.support.mock import calls

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]


@pytest.mark.parametrize("way", ["by_status", "by_stream"])
async def test_each_of_a_runs_calls_is_approved(program, mock, way):
    mock.script(calls(("pay_bill", {"euros": 10})), calls(("pay_bill", {"euros": 20})), "Paid.")

    result = await program(f"approvals.{way}")

    assert result["output"]["result"] == "Paid."
    assert results(mock.requests[2]) == [{"paid": 10}, {"paid": 20}]
