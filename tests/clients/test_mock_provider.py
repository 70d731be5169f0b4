"""Other tests count on the mock to refuse what a strict provider would."""

import pytest

from tenuto.clients.http import open_session
from tests.support.mock import Mock

USER = {"role": "user", "content": "Hello"}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "Done"}


def asking(name="f", arguments="{}"):
    call = {"id": "a", "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


@pytest.mark.parametrize(
    ("body", "violation"),
    [
        ({"messages": [USER, asking()]}, "unanswered"),
        ({"messages": [USER, asking(), USER, RESULT]}, "unanswered"),
        ({"messages": [USER, RESULT]}, "unknown or already answered"),
        ({"messages": [USER, asking(), RESULT, asking(), RESULT]}, "duplicate"),
        ({"messages": [USER, asking(arguments="[]"), RESULT]}, "not a JSON object"),
        ({"messages": [USER, asking(name="a b"), RESULT]}, "bad function name"),
        ({"messages": [USER, {"role": "assistant", "content": ""}]}, "neither"),
        ({"messages": [USER], "tools": []}, "tools is empty"),
        ({"messages": [USER]}, "nothing is scripted"),
    ],
)
async def test_a_violation_gets_a_400_and_fails_the_test(body, violation):
    with pytest.raises(AssertionError, match=violation):
        async with Mock() as mock, open_session() as session:
            url = f"{mock.url}/v1/chat/completions"
            response = await session.post(url, json={"model": "m", **body})
    assert response.status == 400
