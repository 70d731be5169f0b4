"""A test for each row of the state table, with the whole output."""

from tenuto.model.codec import iso_time
from tests.handlers.agent.scenes import (
    ASKER,
    asks,
    never,
    once,
    outcome,
    starting,
    under_way,
)
from tests.support.api import by_ref
from tests.support.mock import failure


def expected(run, state, execution_state, parts=(), at=None, artifact=False):
    run_id = run["executionId"]
    ids = {"taskId": run_id, "contextId": run.get("sessionId", run_id)}
    a2a = {
        "kind": "task",
        "id": run_id,
        "contextId": ids["contextId"],
        "status": {"state": state},
        "metadata": {"agentType": "conductor", "executionId": run_id, "agentName": "helper"},
    }
    output = ids | {
        "executionId": run_id,
        "agentName": "helper",
        "state": state,
        "executionState": execution_state,
        "task": a2a,
        "agentStartTime": run["startTime"],
        "agentPollFailures": 0,
    }
    if parts:
        message = {"kind": "message", "role": "agent", "messageId": f"{run_id}-agent-message"}
        output["agentMessage"] = message | ids | {"parts": parts}
        a2a["status"] |= {"message": output["agentMessage"], "timestamp": iso_time(at)}
    if artifact:
        output["artifacts"] = a2a["artifacts"] = [
            {"artifactId": f"{run_id}-result", "name": "Conductor agent result", "parts": artifact}
        ]
    return output


def text(words):
    return {"kind": "text", "text": words}


async def run_of(runtime, output):
    return await runtime.get(f"/agent/{output['executionId']}/status")


async def test_a_running_agent_keeps_the_task_in_progress(server, runtime, mock):
    mock.script(never)
    workflow_id = await server.start([starting(sessionId="chat-1")])

    output = await under_way(server, workflow_id)

    run, task = await run_of(runtime, output), await server.task(workflow_id, "agent")
    assert output == expected(run, "working", "RUNNING") | {"sessionId": "chat-1"}
    assert output["contextId"] == "chat-1"
    assert task["status"] in ("IN_PROGRESS", "SCHEDULED")  # the latter between a worker's polls
    assert task["subWorkflowId"] == run["executionId"]


async def test_a_completed_agent_completes_the_task(server, runtime, mock):
    mock.script("Blue")

    task = await outcome(server, starting())

    run = await run_of(runtime, task["outputData"])
    result = {"result": "Blue", "finishReason": "STOP", "context": {}}
    artifact = [text("Blue"), {"kind": "data", "data": result}]
    shared = expected(run, "completed", "COMPLETED", [text("Blue")], run["endTime"], artifact)
    own = {"text": "Blue", "output": result, "agentEndTime": run["endTime"]}
    assert (task["status"], task["outputData"]) == ("COMPLETED", shared | own)


async def test_a_waiting_agent_completes_the_task_with_its_question(server, runtime, mock):
    mock.script(asks("Which city?"))

    task = await outcome(server, starting(agentConfig=ASKER))

    run = await run_of(runtime, task["outputData"])
    pending = run["pendingTool"]
    parts = [text("Which city?"), {"kind": "data", "data": {"pendingTool": pending}}]
    shared = expected(run, "input-required", "WAITING", parts, run["waitingSince"])
    own = {"waiting": True, "pendingTool": pending, "text": "Which city?"}
    assert (task["status"], task["outputData"]) == ("COMPLETED", shared | own)
    assert (pending["tool_name"], pending["parameters"]) == ("ask", {"question": "Which city?"})


async def test_a_failed_agent_fails_the_task_with_its_reason(server, runtime, mock):
    mock.script(failure(401, "Bad key"))

    task = await outcome(server, once(starting()))

    run, reason = await run_of(runtime, task["outputData"]), task["reasonForIncompletion"]
    shared = expected(run, "failed", "FAILED", [text(reason)], run["endTime"])
    own = {"text": reason, "agentEndTime": run["endTime"]}
    assert (task["status"], task["outputData"]) == ("FAILED", shared | own)
    assert "Bad key" in reason


async def test_a_cancelled_agent_cancels_the_task_and_terminates_the_workflow(
    server, runtime, mock
):
    mock.script(never)
    workflow_id = await server.start([starting()])
    output = await under_way(server, workflow_id)

    await runtime.call("DELETE", f"/agent/{output['executionId']}/cancel?reason=Enough")

    workflow, run = await server.ended(workflow_id), await run_of(runtime, output)
    task = by_ref(workflow)["agent"]
    shared = expected(run, "canceled", "CANCELED", [text("Enough")], run["endTime"])
    assert task["outputData"] == shared | {"text": "Enough", "agentEndTime": run["endTime"]}
    assert (task["status"], task["reasonForIncompletion"]) == ("CANCELED", "Enough")
    assert workflow["status"] == "TERMINATED"


async def test_a_workflow_reaches_into_a_structured_answer(server, mock):
    mock.script('{"score": 9}')
    wanted = {"score": "${agent.output.output.result.score}", "text": "${agent.output.text}"}

    workflow = await server.ended(await server.start([starting()], outputParameters=wanted))

    assert workflow["output"] == {"score": 9, "text": '{"score": 9}'}
