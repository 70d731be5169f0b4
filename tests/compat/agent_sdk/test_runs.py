"""The SDK's ways to run an agent, and to steer its run."""

import pytest

from tests.support.agents import last_said, results
from tests.support.mock import calls, failure

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]


async def test_run_reports_its_calls_messages_and_tokens(program, mock):
    mock.script(calls(("forecast", {"city": "Oslo"})), "Take a coat.")

    result = await program("runs.run", prompt="Oslo?")

    assert (result["status"], result["finish_reason"]) == ("COMPLETED", "stop")
    assert result["output"]["result"] == "Take a coat."
    assert result["tool_calls"] == [
        {"name": "forecast", "args": {"city": "Oslo"}, "result": {"sky": "Rain in Oslo"}}
    ]
    assert result["token_usage"]["total_tokens"] == 30
    roles = [message["role"] for message in result["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant"]
    assert mock.requests[1]["messages"][-1]["content"] == '{"sky":"Rain in Oslo"}'


async def test_a_stream_pairs_each_call_with_its_own_result(program, mock):
    mock.script(calls(("forecast", {"city": "Oslo"}), ("forecast", {"city": "Rome"})), "Neither.")

    result = await program("runs.stream_async")

    assert (result["status"], result["output"]["result"]) == ("COMPLETED", "Neither.")
    assert {call["args"]["city"]: call["result"]["sky"] for call in result["tool_calls"]} == {
        "Oslo": "Rain in Oslo",
        "Rome": "Rain in Rome",
    }
    assert result["events"] == ["thinking", *["tool_call", "tool_result"] * 2, "thinking", "done"]


async def test_a_served_agent_runs_by_name(program, mock):
    mock.script(calls(("forecast", {"city": "Oslo"})), "Take a coat.")

    result = await program("runs.serve_and_run_by_name")

    assert result["output"]["context"] == {"units": "metric"}
    assert [call["name"] for call in result["tool_calls"]] == ["forecast"]
    assert results(mock.requests[1]) == [{"sky": "Rain in Oslo"}]


async def test_plan_describes_the_agent_and_deploys_nothing(program, server):
    plan = await program("runs.plan")

    assert plan["requiredWorkers"] == ["book_flight"]
    assert plan["workflowDef"]["metadata"]["agent_capabilities"] == ["tool-calling"]
    assert (await server.send("GET", "/agent/booker")).status == 404


async def test_a_start_with_the_same_key_is_paid_for_once(program, mock):
    mock.script("Hello")

    first, second = await program("runs.start_twice")

    assert first == second
    assert (first["output"]["result"], len(mock.requests)) == ("Hello", 1)


async def test_another_process_resumes_a_run_and_approves_its_call(program, mock):
    mock.script(calls(("book_flight", {"city": "Oslo"})), "Booked.")

    result = await program("runs.resume_and_approve", id=await program("runs.start_and_leave"))

    assert result["pending"]["parameters"] == {"city": "Oslo"}
    assert result["output"]["result"] == "Booked."
    assert results(mock.requests[1]) == [{"booked": "Oslo"}]


async def test_a_rejected_run_says_so(program, mock):
    mock.script(calls(("book_flight", {"city": "Oslo"})))

    result = await program("runs.reject")

    assert (result["finish_reason"], result["output"]["rejectionReason"]) == (
        "rejected",
        "Too dear",
    )


async def test_an_answer_and_a_signal_sent_during_a_pause_reach_the_model(program, mock):
    mock.script(calls(("ask_traveller", {"question": "Where to?"})), "By train to Rome.")

    result = await program("runs.steer")

    assert (result["paused"], result["output"]["result"]) == ("PAUSED", "By train to Rome.")
    assert results(mock.requests[1]) == [{"message": "Rome"}]
    assert last_said(mock.requests[1]) == "Trains only"


async def test_stop_ends_a_waiting_run_with_no_answer(program, mock):
    mock.script(calls(("ask_traveller", {"question": "Where to?"})))

    for result in (await program("runs.end_early", how="stop", arguments=[])).values():
        assert (result["output"]["finishReason"], result["output"]["result"]) == ("STOPPED", None)


async def test_a_cancelled_run_does_not_look_like_a_success(program, mock):
    mock.script(calls(("ask_traveller", {"question": "Where to?"})))

    ways = await program("runs.end_early", how="cancel", arguments=["Trip is off"])

    assert (ways["joined"]["finish_reason"], ways["streamed"]["status"]) == ("cancelled", "FAILED")
    assert ways["joined"]["error"] == ways["streamed"]["error"] == "Trip is off"


async def test_a_failed_run_blames_its_cause_and_not_an_attempt_that_was_retried(program, mock):
    mock.script(failure(503, "Busy"), failure(401, "Wrong key"))

    result = await program("runs.run_into_trouble")

    assert (result["status"], result["finish_reason"]) == ("FAILED", "error")
    assert "Wrong key" in result["error"]


async def test_a_schedule_is_deployed_paused_run_and_removed(program, mock):
    mock.script("A good year.")

    result = await program("runs.schedule")

    on, off = [["digest-yearly", False]], [["digest-yearly", True]]
    assert result["states"] == [on, off, on, []]
    assert result["output"]["result"] == "A good year."
    assert last_said(mock.requests[0]) == "Sum up the year"
