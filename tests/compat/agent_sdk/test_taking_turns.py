"""The SDK's `round_robin`, `random` and `manual` strategies."""

import pytest

from tests.support.agents import last_said

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]

INTRODUCTIONS = "[pro]: I am pro.\n\n[con]: I am con."


def sides(mock):
    return [request["messages"][0]["content"][len("Argue ") : -1] for request in mock.requests]


@pytest.mark.parametrize(
    ("strategy", "openers"), [("round_robin", ["pro"]), ("random", ["pro", "con"])]
)
async def test_a_debate_goes_on_until_it_is_settled(program, mock, strategy, openers):
    mock.script("Yes.", "No.", "Agreed.")

    result = await program("discussions.until_agreed", strategy=strategy)

    first, second, third = sides(mock)
    assert first in openers
    assert first == third != second
    heard = f"{INTRODUCTIONS}\n\nTalk until agreed\n\n[{first}]: Yes.\n\n[{second}]: No."
    assert last_said(mock.requests[2]) == heard
    assert result["output"]["result"] == f"{heard}\n\n[{third}]: Agreed."
    assert (result["status"], result["token_usage"]["total_tokens"]) == ("COMPLETED", 45)


async def test_a_person_chairs_a_debate_from_its_stream(program, mock):
    mock.script("No.", "Yes.")

    result = await program("discussions.chaired", order=["con", "pro"])

    assert sides(mock) == ["con", "pro"]
    assert last_said(mock.requests[1]) == f"{INTRODUCTIONS}\n\nTalk\n\n[con]: No."
    assert result["output"]["result"].endswith("[con]: No.\n\n[pro]: Yes.")
