import pytest

from tests.handlers.agent.scenes import (
    ASKER,
    Held,
    asks,
    forked,
    once,
    outcome,
    refunder,
    refunds,
    release_person,
    resuming,
    starting,
    under_way,
    with_policy,
)
from tests.support.api import by_ref, task
from tests.support.mock import failure

PERSON = task("person", "HUMAN")


async def test_the_prompt_answers_a_question(server, mock):
    mock.script(asks("Which city?"), "Rain")

    resumed = await outcome(server, starting(agentConfig=ASKER, sessionId="s"), resuming("Oslo"))

    output = resumed["outputData"]
    assert (output["text"], output["agentName"], output["sessionId"]) == ("Rain", "helper", "s")
    assert "waiting" not in output
    assert "Oslo" in mock.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("answer", "made", "finish_reason"),
    [("Yes, please", 1, "STOP"), (True, 1, "STOP"), ("no", 0, "rejected"), (False, 0, "rejected")],
)
async def test_a_plain_yes_or_no_settles_an_approval(server, mock, answer, made, finish_reason):
    mock.script(refunds(40), "Refunded")

    resumed = await outcome(server, starting(agentConfig=refunder(mock)), resuming(answer))

    assert resumed["status"] == "COMPLETED"
    assert resumed["outputData"]["output"]["finishReason"] == finish_reason
    assert [call["body"] for call in mock.tool_calls] == [{"amount": 40}] * made


async def test_other_text_is_feedback_and_the_tool_does_not_run(server, mock):
    mock.script(refunds(40), refunds(20))

    resumed = await outcome(server, starting(agentConfig=refunder(mock)), resuming("Yes, but half"))

    assert resumed["outputData"]["text"] == 'Approve refund({"amount":20})?'
    assert "Yes, but half" in mock.requests[1]["messages"][-1]["content"]
    assert mock.tool_calls == []


async def test_a_resume_starts_its_clock_at_the_answer(server, runtime, mock):
    mock.script(asks("Which city?"), "Rain")
    workflow_id = await server.start([starting(agentConfig=ASKER), PERSON, resuming("Oslo")])
    await release_person(server, workflow_id)

    tasks = by_ref(await server.ended(workflow_id))

    output = tasks["resume"]["outputData"]
    run = await runtime.get(f"/workflow/{output['executionId']}")
    [question] = [task for task in run["tasks"] if task["taskType"] == "HUMAN"]
    assert output["agentStartTime"] == question["endTime"]
    assert output["agentStartTime"] > tasks["agent"]["outputData"]["agentStartTime"]


async def test_a_retried_resume_answers_nothing_and_keeps_its_start_time(server, mock):
    mock.script(asks("Which city?"), failure(401))
    tasks = [starting(agentConfig=ASKER), with_policy(resuming("Oslo"), retryCount=1)]

    _, first, second = (await server.ended(await server.start(tasks)))["tasks"]

    assert first["outputData"]["state"] == "failed"
    assert second["outputData"] == first["outputData"]


async def test_a_resume_only_follows_the_run_if_someone_else_answered_first(server, runtime, mock):
    mock.script(refunds(40), refunds(9000))
    between = task("between", "NOOP")  # so the person is not asked on the agent's behalf
    tasks = [starting(agentConfig=refunder(mock)), PERSON, between, once(resuming("yes"))]
    workflow_id = await server.start(tasks)
    await server.task(workflow_id, "person")
    run_id = (await under_way(server, workflow_id))["executionId"]
    await runtime.post(f"/agent/{run_id}/respond", {"approved": True})
    await runtime.agent(run_id)

    await release_person(server, workflow_id)

    late = by_ref(await server.ended(workflow_id))["resume"]
    assert (late["status"], late["outputData"]["alreadySettled"]) == ("COMPLETED", True)
    assert (await runtime.agent(run_id))["pendingTool"]["parameters"] == {"amount": 9000}
    assert len(mock.tool_calls) == 1


async def test_two_branches_cannot_answer_two_pauses_with_one_yes(server, mock):
    mock.script(refunds(40), refunds(9000))
    resumes = [once(resuming("yes", ref=ref)) for ref in ("left", "right")]
    tasks = [starting(agentConfig=refunder(mock)), *forked(*([spec] for spec in resumes))]

    ended = by_ref(await server.ended(await server.start(tasks)))

    outputs = [ended[ref]["outputData"] for ref in ("left", "right")]
    assert sorted("alreadySettled" in output for output in outputs) == [False, True]
    assert [call["body"] for call in mock.tool_calls] == [{"amount": 40}]


async def test_one_answer_used_twice_by_two_workflows_that_name_the_pause(server, runtime, mock):
    mock.script(refunds(40), refunds(9000))
    paused = (await outcome(server, starting(agentConfig=refunder(mock))))["outputData"]
    resume = once(resuming("yes", paused["executionId"], pauseId=paused["pendingTool"]["pauseId"]))

    first, second = await outcome(server, resume), await outcome(server, resume)

    assert (first["status"], second["status"]) == ("COMPLETED", "FAILED")
    assert (await runtime.agent(paused["executionId"]))["isWaiting"]
    assert len(mock.tool_calls) == 1


async def test_a_run_outlives_a_parent_that_completes_and_passes_to_who_resumes_it(
    server, runtime, mock
):
    answer = Held("Rain")
    mock.script(asks("Which city?"), answer)
    run_id = (await outcome(server, starting(agentConfig=ASKER)))["outputData"]["executionId"]

    heir = await server.start([resuming("Oslo", run_id)])
    await under_way(server, heir, "resume")

    assert (await runtime.get(f"/agent/{run_id}/status"))["owner"]["workflowId"] == heir
    answer.release()
    assert (await server.ended(heir))["output"]["text"] == "Rain"


async def test_a_resume_with_nothing_to_answer_fails_and_says_why(server, mock):
    mock.script("Done")

    finished = await outcome(server, starting(), once(resuming("More")))
    unknown = await outcome(server, once(resuming("More", "no-such-run")))

    assert finished["status"] == unknown["status"] == "FAILED"
    assert "not waiting for an answer" in finished["reasonForIncompletion"]
    assert "no-such-run" in unknown["reasonForIncompletion"]
