"""AgentClient's ten operations, over HTTP and in process."""

import asyncio

import msgspec
import pytest

from tenuto.model.agent_client import AgentSearch, AgentStartRequest
from tenuto.model.errors import NotFoundError
from tests.support.agents import all_events, config, ended, human, last_said, run, start, worker
from tests.support.mock import calls, reply


async def deploy(server, agent):
    return await server.post("/agent/deploy", {"agentConfig": agent})


async def test_compile_describes_an_agent_and_stores_nothing(server):
    agent = config(worker("lookup"), human())
    compiled = await server.post("/agent/compile", {"agentConfig": agent})
    assert compiled["requiredWorkers"] == ["lookup"]
    assert compiled["workflowDef"]["metadata"]["agentDef"] == agent
    assert (await server.send("GET", "/agent/helper")).status == 404


async def test_a_run_from_start_to_status(server, mock):
    mock.script("Hello")
    agent = config(instructions="Be kind", temperature=0.5, maxTokens=9, reasoningEffort="low")
    status = await run(server, agent, sessionId="s1")
    assert (status["status"], status["sessionId"]) == ("COMPLETED", "s1")
    assert status["output"] == {"result": "Hello", "finishReason": "STOP", "context": {}}
    [sent] = mock.requests
    assert sent["messages"] == [
        {"role": "system", "content": "Be kind"},
        {"role": "user", "content": "Go"},
    ]
    settings = {"model": "test", "temperature": 0.5, "max_tokens": 9, "reasoning_effort": "low"}
    assert sent.items() >= settings.items()
    execution = await server.get(f"/agent/execution/{status['executionId']}")
    assert execution["tokenUsage"]["totalTokens"] == 15


async def test_only_a_changed_config_makes_a_version(server, mock):
    first, second = config(instructions="one"), config(instructions="two")
    reordered = dict(reversed(first.items()))
    assert [(await deploy(server, a))["version"] for a in (first, reordered, second)] == [1, 1, 2]
    mock.brain = lambda body: f"{body['model']} {body['messages'][0]['content']}"
    await run(server, config(instructions="inline"))
    assert await server.get("/agent/helper") == second
    for request, answer in [
        ({}, "test two"),
        ({"version": 1}, "test one"),
        ({"model": "openai/other"}, "other two"),
    ]:
        status = await run(server, None, name="helper", **request)
        assert status["output"]["result"] == answer


async def test_a_run_keeps_the_version_that_it_started_with(server, mock):
    mock.script(calls(("ask", {"question": "?"})), lambda body: body["messages"][0]["content"])
    await deploy(server, config(human(), instructions="one"))
    id = await start(server, None, name="helper")
    await server.agent(id)
    await deploy(server, config(instructions="two"))
    await server.restart()
    await server.post(f"/agent/{id}/respond", {"response": "!"})
    assert (await ended(server, id))["output"]["result"] == "one"


async def test_one_key_starts_one_run(server, mock):
    mock.script("Once")
    ids = await asyncio.gather(*(start(server, config(), idempotencyKey="k") for _ in range(20)))
    await ended(server, ids[0])
    await server.restart()
    assert set(ids) == {await start(server, config(), idempotencyKey="k")}
    assert len(mock.requests) == 1


async def test_search(server, mock):
    mock.brain = lambda: "Done"
    one = (await run(server, config(), sessionId="user-1", prompt="apples"))["executionId"]
    twelve = (await run(server, config(), sessionId="user-12", prompt="I am user-1"))["executionId"]
    failed = (await run(server, config(name="other", model="nobody/x")))["executionId"]

    async def found(**query):
        page = await server.get("/agent/executions", **query)
        return [entry["executionId"] for entry in page["results"]]

    assert await found() == [failed, twelve, one]
    assert await found(sort="startTime:ASC", start=1, size=1) == [twelve]
    assert await found(status="FAILED") == await found(agentName="other") == [failed]
    assert await found(freeText="appl") == await found(sessionId="user-1") == [one]
    assert await found(agentName="helper", freeText="user-1") == [one]


async def test_cancel_ends_a_waiting_run_but_not_a_completed_one(server, mock):
    mock.script(calls(("ask", {"question": "?"})), "Done")
    id = await start(server, config(human()))
    await server.agent(id)
    for _ in range(2):
        await server.call("DELETE", f"/agent/{id}/cancel?reason=enough")
    status = await server.agent(id)
    assert (status["status"], status["reasonForIncompletion"]) == ("TERMINATED", "enough")
    assert not status["isWaiting"]
    completed = (await run(server, config()))["executionId"]
    assert (await server.send("DELETE", f"/agent/{completed}/cancel")).status == 409


async def test_the_client_in_process_gives_what_http_gives(server, mock):
    def wire(value):
        return msgspec.json.decode(msgspec.json.encode(value))

    client, agent = server.app.services.agents("test"), config(human())
    source = AgentStartRequest(agent_config=agent)
    assert wire(await client.compile(source)) == await server.post("/agent/compile", wire(source))
    assert wire(await client.deploy(source)) == await deploy(server, agent)
    mock.brain = lambda: calls(("ask", {"question": "More?"}))
    request = AgentStartRequest(name="helper", prompt="Go", idempotency_key="k")
    started = await client.start(request)
    assert wire(started) == await server.post("/agent/start", wire(request))
    id = started.execution_id
    assert await server.agent(id) == wire(await client.status(id))

    await client.signal(id, "Hurry")
    await client.respond(id, {"response": "Yes"})
    await server.agent(id)
    assert last_said(mock.requests[1]) == "Hurry"
    await client.stop(id)
    assert (await ended(server, id))["output"]["finishReason"] == "STOPPED"
    assert wire([event async for event in client.stream(id, 1)]) == await all_events(server, id, 1)
    assert wire(await client.search(AgentSearch())) == await server.get("/agent/executions")

    other = await start(server, agent)
    await client.cancel(other, "enough")
    assert (await server.agent(other))["status"] == "TERMINATED"
    with pytest.raises(NotFoundError):
        await client.status("nothing")


async def test_an_unknown_run_is_a_404_everywhere(server):
    workflow = await server.start([{"name": "t", "taskReferenceName": "t"}])
    for id in ("nothing", workflow):
        for method, path in [
            ("GET", f"{id}/status"),
            ("GET", f"stream/{id}"),
            ("GET", f"execution/{id}"),
            ("POST", f"{id}/respond"),
            ("POST", f"{id}/stop"),
            ("POST", f"{id}/signal"),
            ("DELETE", f"{id}/cancel"),
        ]:
            reply = await server.send(method, f"/agent/{path}", {"message": "Hi"})
            assert (reply.status, id in reply.body["message"]) == (404, True), path


async def test_a_bad_start_is_refused_by_name(server):
    def inline(*tools, **fields):
        return {"agentConfig": config(*tools, **fields)}

    for request, status, cause in [
        ({}, 400, "agentConfig"),
        ({"name": "nobody", "version": 3}, 404, "Agent not found: nobody v3"),
        (inline() | {"name": "helper"}, 400, "name"),
        (inline() | {"prompt": " "}, 400, "prompt"),
        (inline() | {"media": ["a.png"]}, 400, "media"),
        ({"framework": "other", "rawConfig": {}}, 400, "framework"),
        (inline(model="bare"), 400, "provider/name"),
        (inline(maxTurns="many"), 400, "maxTurns"),
        (inline(agents=[config(), config()]), 400, "agents"),
        (inline(outputType={"schema": []}), 400, "outputType"),
        (inline(worker("t", toolType="rag_search")), 400, "rag_search"),
        (inline(worker("t", toolType="http")), 400, "url"),
        (inline(worker("t", inputSchema={"type": "string"})), 400, "inputSchema"),
        (inline(worker("t"), worker("t")), 400, "Two tools"),
        (inline(worker("has space")), 400, "tools[0].name"),
    ]:
        reply = await server.send("POST", "/agent/start", {"prompt": "Go"} | request)
        assert reply.status == status, (cause, reply)
        assert cause in reply.body["message"]


async def test_a_field_with_no_effect_gets_a_warning(server):
    [warning] = (await deploy(server, config(worker("t", colour="red"))))["warnings"]
    assert "colour" in warning


async def test_a_running_agent_shows_its_latest_words(server, mock):
    call = {"id": "a", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    said = {"role": "assistant", "content": "Let me look.", "tool_calls": [call]}
    mock.script(reply(said, finish="tool_calls"))
    config = {"name": "seeker", "model": "openai/test", "tools": [{"name": "look"}]}
    started = await server.post("/agent/start", {"agentConfig": config, "prompt": "Find it"})

    status = await server.agent(started["executionId"], lambda status: "text" in status)

    assert (status["status"], status["text"]) == ("RUNNING", "Let me look.")
