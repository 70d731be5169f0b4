"""What the SDK's settings put before the model, and ask of its answer."""

import pytest

from tests.support.mock import calls, texts
from tests.support.sdk import ProgramError

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]


async def test_prefill_required_tools_and_output_type(program, mock):
    mock.script('{"left": 9}', calls(("count_stock", {})), '{"left": "four"}', '{"left": 4}')

    result = await program("prompts.shopkeeper")

    assert (result["status"], result["output"]["result"]) == ("COMPLETED", {"left": 4})
    assert [call["name"] for call in result["tool_calls"]] == ["count_stock"]
    system, prefilled, prompt = texts(mock.requests[0])
    assert "plan" in system and '"required":["left"]' in system
    assert "Monday: 9 to 5" in prefilled and prompt == "Any left?"


async def test_memory_comes_before_the_prompt(program, mock):
    mock.script("Five.")

    assert (await program("prompts.remember"))["output"]["result"] == "Five."
    question, _call, *rest = texts(mock.requests[0])
    assert [question, *rest] == ["Open on Monday?", "9 to 5", "Yes.", "Until when?"]


async def test_a_session_does_not_repeat_the_system_prompt(program, mock):
    mock.brain = lambda: "Noted."

    await program("prompts.converse", prompts=["One", "Two", "Three"])

    assert texts(mock.requests[2]) == ["Be kind.", "One", "Noted.", "Two", "Noted.", "Three"]


async def test_a_prompt_template_is_refused_by_name(program):
    with pytest.raises(ProgramError, match="prompt_template"):
        await program("prompts.use_template")
