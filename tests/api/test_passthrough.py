"""Agents that run whole in one worker, and the routes which that worker calls."""

import pytest

from tests.support.agents import all_events, config, ended, start, worker
from tests.support.api import agent_task, by_ref

RAW = {"name": "coder", "_worker_name": "coder"}
STUB = config(worker("coder"), model="claude-code/opus", metadata={"_framework_passthrough": True})


async def at_work(server):
    return await start(server, STUB), await server.poll("coder")


@pytest.mark.parametrize("framework", ["langgraph", "langchain", "claude_agent_sdk"])
async def test_one_worker_task_answers_an_agent_task(server, framework):
    inputs = {"framework": framework, "rawConfig": RAW | {"cwd": "/src"}, "prompt": "Go"}
    plan = await server.post("/agent/compile", inputs)
    assert plan["requiredWorkers"] == ["coder"]
    id = await server.start([agent_task(**inputs, sessionId="s")])
    task = await server.poll("coder")
    assert task["inputData"] == {"prompt": "Go", "session_id": "s", "cwd": "/src"}
    await server.report(task, output={"result": "Done"})
    assert by_ref(await server.ended(id))["agent"]["outputData"]["text"] == "Done"


async def test_a_report_of_progress_does_not_hand_the_task_out_again(server):
    id, task = await at_work(server)
    await server.report(task, "IN_PROGRESS", {"tool_call_count": 1})
    assert await server.get("/tasks/poll/batch/coder", timeout=1) == []
    await server.report(task, output={"result": "Done", "tool_call_count": 2})
    output = (await ended(server, id))["output"]
    assert (output["result"], output["tool_call_count"]) == ("Done", 2)


async def test_pushed_events_are_streamed_but_cannot_end_the_stream(server):
    id, task = await at_work(server)
    for to in (id, "unknown"):
        await server.post(f"/agent/events/{to}", {"type": "done"})
        await server.post(f"/agent/events/{to}", {"type": "tool_call", "toolName": "ls", "id": 9})
    await server.report(task, output={"result": "Done"})
    await server.post(f"/agent/events/{id}", {"type": "thinking"})
    call, done = await all_events(server, id)
    assert (call["id"], call["toolName"], done["output"]["result"]) == (1, "ls", "Done")


async def test_a_subagent_and_its_tools_are_displayed(server):
    id, task = await at_work(server)
    record = {"workflowName": "Agent(scout)", "input": {"q": 1}, "parentWorkflowId": id}
    child = await server.post("/agent/execution", record)
    shown, sub = {"taskDefName": "Read", "referenceTaskName": "t"}, child["executionId"]
    link = {"type": "SUB_WORKFLOW", "subWorkflowParam": child}
    await server.post(f"/agent/{id}/tasks", shown | link)
    await server.post(f"/agent/{sub}/tasks", shown)
    assert (await server.get(f"/agent/{id}/status"))["isRunning"]
    await server.post(f"/agent/tasks/{sub}/t/FAILED", {"error": "No file"})
    await server.post(f"/agent/execution/{sub}/complete", {"result": "Found"})
    assert (await ended(server, sub))["output"]["result"] == "Found"
    assert (await server.task(sub, "t"))["status"] == "FAILED"
    await server.report(task, output={"result": "Done"})
    assert (await ended(server, id))["status"] == "COMPLETED"
    await server.post(f"/agent/tasks/{id}/t/COMPLETED", {"late": True})
    row = await server.task(id, "t")
    assert (row["subWorkflowId"], row["outputData"]["late"]) == (sub, True)
    assert (await server.send("POST", f"/agent/{id}/tasks", shown)).status == 409


async def test_reports_cannot_stand_in_for_the_workers_result(server):
    id, task = await at_work(server)
    assert (await server.send("POST", f"/agent/execution/{id}/complete", {})).status == 409
    assert (await server.send("POST", f"/agent/tasks/{id}/_fw_task/COMPLETED", {})).status == 404
    await server.post(f"/agent/{id}/tasks", {"taskDefName": "Read", "referenceTaskName": "t"})
    await server.report(task, "FAILED_WITH_TERMINAL_ERROR", reasonForIncompletion="No key")
    assert "No key" in (await ended(server, id))["reasonForIncompletion"]
    assert (await server.task(id, "t"))["status"] == "CANCELED"


async def test_a_passthrough_agent_needs_its_worker(server):
    reply = await server.send("POST", "/agent/deploy", {"agentConfig": STUB | {"tools": []}})
    assert (reply.status, "one worker tool" in reply.body["message"]) == (400, True)


async def test_a_member_that_cannot_read_its_teams_files_is_warned_of(server, caplog):
    team = config(name="team", strategy="sequential", agents=[STUB])
    await start(server, team, media=["data:text/plain;base64,SGk="])
    assert "media" not in (await server.poll("coder"))["inputData"]
    assert "Agent 'helper': A passthrough agent takes no `media`" in caplog.text
