"""The SDK's `termination`, `stop_when` and `callbacks`."""

import pytest

from tests.support.mock import calls

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]

DIG = calls(("dig", {}))


@pytest.mark.parametrize(
    ("name", "turns"), [("on_a_budget", 2), ("with_own_condition", 2), ("stateful_until_sand", 1)]
)
async def test_a_condition_ends_the_loop(program, mock, name, turns):
    mock.script(DIG, DIG, DIG, "Too far")

    result = await program(f"controls.{name}")

    assert (result["status"], result["output"]["finishReason"]) == ("COMPLETED", "STOP_CONDITION")
    assert len(mock.requests) == len(result["tool_calls"]) == turns


async def test_callbacks_see_the_results_and_the_answer(program, mock, server):
    mock.script(DIG, "Only sand.")

    result = await program("controls.watched")

    tasks = (await server.ended(result["id"]))["tasks"]
    outputs = {task["taskType"]: task["outputData"] for task in tasks}
    assert outputs["watched_after_tool"] == {"last": '{"found":"sand"}'}
    assert outputs["watched_after_agent"] == {"llm_result": "Only sand."}
    assert [call["name"] for call in result["tool_calls"]] == ["dig"]
