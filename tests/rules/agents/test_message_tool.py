"""An agent that reads the messages posted to its run."""

from tests.support.agents import all_events, config, ended, human, results, run, start, worker
from tests.support.api import agent_task
from tests.support.mock import calls

LISTEN = calls(("listen", {}))


def listener(*others, **settings):
    return config(worker("listen", toolType="pull_workflow_messages", config=settings), *others)


def payloads(result):
    return [message["payload"] for message in result["messages"]]


async def test_a_wait_shows_outlasts_a_restart_and_ends_with_a_message(server, mock):
    mock.script(LISTEN, "Heard")
    id = await start(server, listener())
    pending = (await server.agent(id))["pendingTool"]
    assert (pending["tool_name"], "response_schema" in pending) == ("listen", False)
    await server.restart()
    await server.post(f"/workflow/{id}/messages", {"n": 1})
    assert (await ended(server, id))["output"]["result"] == "Heard"
    assert payloads(*results(mock.requests[1])) == [{"n": 1}]
    assert [event["type"] for event in await all_events(server, id)].count("waiting") == 1


async def test_early_messages_come_in_batches_with_no_wait(server, mock):
    mock.script(calls(("work", {})), LISTEN, LISTEN, "Heard")
    id = await start(server, listener(worker("work"), batchSize=2))
    for n in range(3):
        await server.post(f"/workflow/{id}/messages", {"n": n})
    await server.report(await server.poll("work"))
    assert "waiting" not in [event["type"] for event in await all_events(server, id)]
    _, *batches = results(mock.requests[-1])
    assert list(map(payloads, batches)) == [[{"n": 0}, {"n": 1}], [{"n": 2}]]


async def test_a_tool_that_does_not_block_finds_nothing(server, mock):
    mock.script(LISTEN, "Quiet")
    await run(server, listener(blocking=False))
    assert results(mock.requests[1]) == [{"messages": [], "count": 0}]


async def test_an_agent_task_reports_the_wait_and_another_releases_it(server, mock):
    mock.script(LISTEN, "Heard")
    first = agent_task("first", agentConfig=listener(), prompt="Go")
    second = agent_task("second", executionId="${first.output.executionId}", prompt="Hello")
    waited, resumed = (await server.ended(await server.start([first, second])))["tasks"]
    assert waited["outputData"]["state"] == "input-required"
    assert resumed["outputData"]["text"] == "Heard"
    assert payloads(*results(mock.requests[1])) == [{"result": "Hello"}]


async def test_stop_ends_the_wait(server, mock):
    mock.script(LISTEN)
    id = await start(server, listener())
    await server.agent(id)
    await server.post(f"/agent/{id}/stop")
    assert (await ended(server, id))["output"]["finishReason"] == "STOPPED"


async def test_a_message_that_nothing_could_read_is_refused(server, mock):
    mock.script(calls(("ask", {})))
    id = await start(server, config(human()))
    await server.agent(id)
    reply = await server.send("POST", f"/workflow/{id}/messages", {"n": 1})
    assert reply.status == 409
    assert "pull_workflow_messages" in reply.body["message"]
