"""Two prompts over twenty recorded runs on a real model, with no tool called."""

import os

import pytest
from pydantic import BaseModel

import tenuto
from tenuto.testing import Script, call
from tests.support.mock import Mock

pytestmark = [pytest.mark.live, pytest.mark.timeout(900)]

CASES = 20


class Order(BaseModel):
    id: int


def says_status(outcome, original):
    return original.answer in outcome.answer.lower()


async def test_two_prompts_call_no_tool():
    assert os.environ.get("OPENAI_BASE_URL"), "Set OPENAI_BASE_URL to an OpenAI-compatible server"
    statuses = [("lost", "shipped")[id % 2] for id in range(CASES)]
    async with Mock() as mock, tenuto.Tenuto() as t:
        replies = iter(statuses)
        mock.tools["status"] = lambda _: next(replies)
        url = f"{mock.url}/tool/status"
        tool = tenuto.HTTP("status", url, parameters=Order, description="An order's status")
        for id, status in enumerate(statuses, 1):
            script = Script(call("status", id=id), status)
            await t.run(tenuto.Agent("shop", model=script, tools=[tool]), f"Status of order {id}?")
        assert len(mock.tool_calls) == CASES

        model = os.environ.get("MODEL") or "openai/local"
        shop = tenuto.Agent(
            "shop", model=model, tools=[tool], max_tokens=48, max_turns=2, temperature=0
        )
        result = await t.evaluate(
            tenuto.Last(CASES, "shop"),
            {
                "bare": shop.replace(
                    instructions="Use the status tool. Reply with only the status."
                ),
                "sentence": shop.replace(
                    instructions="Use the status tool. Reply in a short sentence."
                ),
            },
            scores=[tenuto.same_answer, tenuto.same_calls, says_status],
            concurrency=2,
            progress=print,
        )

    print(result)
    assert len(mock.tool_calls) == CASES
    assert not result.problems
    candidates = result.candidates.values()
    assert all(len(each.ran) == CASES for each in candidates)
    assert any(each.totals()["calls"] > each.unrecorded for each in candidates)  # a recorded result
