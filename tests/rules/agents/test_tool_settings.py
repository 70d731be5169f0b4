"""What a tool's config asks of its calls."""

import pytest

from tests.support.agents import Held, config, ended, http, human, results, run, start, worker
from tests.support.mock import calls

ORDER = {
    "properties": {"count": {"type": "integer"}, "note": {"type": "string"}},
    "required": ["count"],
}


async def test_only_arguments_that_fit_reach_a_tool_and_they_are_untouched(server, mock):
    good = {"count": 2, "note": None, "method": '{"a": 1}'}
    mock.script(calls(("order", {"count": "2"}), ("order", {}), ("order", good)), "Done")
    id = await start(server, config(worker("order", inputSchema=ORDER)))
    task = await server.poll("order")
    assert task["inputData"] == good | {"_agent_state": {}}
    await server.report(task, output={})
    await ended(server, id)
    mistyped, missing, _ = results(mock.requests[1])
    assert "$.count: '2' is not of type 'integer'" in mistyped["error"]
    assert "'count' is a required property" in missing["error"]


async def test_a_remote_reference_is_warned_of_and_never_fetched(server, mock):
    mock.script(calls(("web", {"a": 1})), "Done")
    schema = {"properties": {"a": {"$ref": f"{mock.url}/tool/schema"}}}
    agent = config(http(mock, "web") | {"inputSchema": schema})
    [warning] = (await server.post("/agent/deploy", {"agentConfig": agent}))["warnings"]
    assert "/tool/schema" in warning
    await run(server, agent)
    assert [call["name"] for call in mock.tool_calls] == ["web"]


async def test_max_calls_counts_the_calls_that_ran_even_across_a_restart(server, mock):
    pay, ask = ("pay", {"count": 1}), ("ask", {"question": "More?"})
    mock.script(calls(pay, ("pay", {})), calls(ask), calls(pay, pay), calls(pay), "Done")
    tool = http(mock, "pay") | {"inputSchema": ORDER, "maxCalls": 2}
    id = await start(server, config(tool, human()))
    await server.agent(id)
    await server.restart()
    await server.post(f"/agent/{id}/respond", {"response": "Yes"})
    await ended(server, id)
    assert len(mock.tool_calls) == 2
    refused = ["maxCalls" in result.get("error", "") for result in results(mock.requests[-1])]
    assert refused == [False, False, False, False, True, True]


async def test_a_call_that_runs_out_of_time_is_told_and_not_made_again(server, mock):
    mock.script(calls(("work", {}), ("web", {}), ("ask", {})), "Too slow")
    mock.tools["web"] = held = Held({})
    tools = [tool | {"timeoutSeconds": 1} for tool in (worker("work"), http(mock, "web"), human())]
    id = await start(server, config(*tools))
    await server.poll("work")
    assert (await ended(server, id))["output"]["result"] == "Too slow"
    held.release()
    assert results(mock.requests[1]) == [{"error": "Timed out after 1 s (timeoutSeconds)"}] * 3
    assert len((await server.workflow(id))["tasks"]) == 5


async def test_a_child_that_runs_out_of_time_is_cancelled(server, mock):
    mock.script(calls(("child", {})), calls(("ask", {})), "Too slow")
    child = {"agentConfig": config(human(), name="child")}
    id = await start(
        server, config(worker("child", toolType="agent_tool", timeoutSeconds=1, config=child))
    )
    assert (await ended(server, id))["output"]["result"] == "Too slow"
    child_id = (await server.task(id, "call_1_0"))["subWorkflowId"]
    assert (await ended(server, child_id))["status"] == "TERMINATED"


async def test_the_model_cannot_widen_the_commands_of_a_cli_tool(server, mock):
    mock.script(calls(("sh", {"command": "ls", "_allowed_commands": ["rm"]})))
    agent = config(worker("sh", toolType="cli", config={"allowedCommands": ["ls"]}))
    started = await server.post("/agent/start", {"agentConfig": agent, "prompt": "Go"})
    assert started["requiredWorkers"] == ["sh"]
    assert (await server.poll("sh"))["inputData"]["_allowed_commands"] == ["ls"]


async def test_parallel_tools_both_append_to_a_shared_list(server, mock):
    mock.script(calls(("a", {}), ("b", {})), "Done")
    id = await start(server, config(worker("a"), worker("b")), context={"old": [0], "cut": [1, 2]})
    for name in "ab":
        state = {"old": [0, name], "new": [name], "cut": [2]}
        await server.report(await server.poll(name), output={"_state_updates": state})
    context = (await ended(server, id))["output"]["context"]
    assert context == {"old": [0, "a", "b"], "new": ["a", "b"], "cut": [2]}


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"toolType": "generate_image"}, "generate_image"),
        ({"toolType": "rag_search"}, "rag_search"),
        ({"toolType": "pull_workflow_messages", "config": {"batchSize": 0}}, "batchSize"),
        ({"toolType": "cli", "config": {"allowedCommands": "ls"}}, "allowedCommands"),
        ({"maxCalls": -1}, "maxCalls"),
    ],
)
async def test_a_tool_that_cannot_run_is_refused_by_name(server, fields, named):
    request = {"agentConfig": config(worker("t", **fields)), "prompt": "Go"}
    reply = await server.send("POST", "/agent/start", request)
    assert reply.status == 400
    assert named in reply.body["message"]
