"""Tool calls: what a tool is sent, and what the model is told of it."""

import asyncio

from aiohttp import web

from tenuto.model.limits import LIMITS
from tests.support.agents import Held, config, ended, http, human, results, run, start, worker
from tests.support.api import eventually
from tests.support.mock import Mock, calls
from tests.support.servers import Server


async def test_parallel_results_reach_the_model_in_the_order_asked(server, mock):
    mock.script(calls(("work", {"n": 1}), ("web", {"n": 2}), ("ask", {"question": "3?"})), "Done")
    mock.tools["web"] = lambda _: "from http"
    id = await start(server, config(worker("work"), http(mock, "web"), human()))
    task = await server.poll("work")
    assert task["inputData"] == {"n": 1, "_agent_state": {}}
    assert task["referenceTaskName"].startswith("call_")
    await eventually(lambda: mock.tool_calls)
    await server.post(f"/agent/{id}/respond", {"response": "from a person"})
    await server.report(task, output={"result": "from a worker"})
    assert (await ended(server, id))["output"]["result"] == "Done"
    work, fetched, asked = results(mock.requests[1])
    assert (work, asked) == ({"result": "from a worker"}, {"response": "from a person"})
    assert fetched["response"]["body"] == "from http"


async def test_a_schema_with_no_type_is_offered_as_an_object(server, mock):
    mock.script("Done")
    properties = {"city": {"type": "string"}}
    await run(server, config(worker("a", inputSchema={"properties": properties}), worker("b")))
    assert [tool["function"]["parameters"] for tool in mock.requests[0]["tools"]] == [
        {"type": "object", "properties": properties},
        {"type": "object", "properties": {}},
    ]


async def test_arguments_fill_the_path_query_and_body(server, mock):
    arguments = {"id": "a/b?c", "q": "x&y", "rest": 1}
    mock.script(calls(("put", arguments)), calls(("get", {"q": "z"}), ("put", {"id": ".."})), "Ok")
    put = http(mock, "put", method="PUT", pathTemplate="/{id}", queryParams=["q"])
    await run(server, config(put, http(mock, "get", method="GET")))
    assert [(c["method"], c["path"], c["query"], c["body"]) for c in mock.tool_calls] == [
        ("PUT", "/tool/put/a%2Fb%3Fc", {"q": "x&y"}, {"rest": 1}),
        ("GET", "/tool/get", {"q": "z"}, None),
    ]
    assert "'id'" in results(mock.requests[2])[-1]["error"]


async def test_a_secret_reaches_its_tool_and_nothing_else(db, mock):
    mock.script(calls(("web", {"text": "${TOKEN}"}), ("unset", {}), ("work", {})), "Done")
    mock.tools["web"] = lambda _: {}
    agent = config(
        http(mock, "web", headers={"X-Key": "Key ${TOKEN}"}),
        http(mock, "unset", headers={"X-Key": "${MISSING}"}),
        worker("work", config={"credentials": ["TOKEN"]}),
    )
    async with Server(db, mock.env | {"CONDUCTOR_SECRET_TOKEN": "hunter2"}) as server:
        id = await start(server, agent)
        task = await server.poll("work")
        assert task["runtimeMetadata"] == {"TOKEN": "hunter2"}
        await server.report(task, output={})
        assert "hunter2" not in str([await server.ended(id), mock.requests])
    [call] = mock.tool_calls
    assert (call["headers"]["X-Key"], call["body"]) == ("Key hunter2", {"text": "${TOKEN}"})
    assert "secret MISSING is not set" in results(mock.requests[1])[1]["error"]
    assert not any(b"hunter2" in file.read_bytes() for file in db.parent.iterdir())


async def test_headers_do_not_outlast_a_redirect_to_another_origin(server, mock):
    def to(location):
        return lambda _: web.Response(status=302, headers={"Location": location})

    mock.script(calls(("web", {})), "Done")
    async with Mock() as elsewhere:
        mock.tools |= {"web": to("/tool/near"), "near": to(f"{elsewhere.url}/tool/far")}
        elsewhere.tools["far"] = to(f"{mock.url}/tool/back")
        await run(server, config(http(mock, "web", method="GET", headers={"X-Key": "hunter2"})))
    keys = {c["name"]: c["headers"].get("X-Key") for c in mock.tool_calls + elsewhere.tool_calls}
    assert keys == {"web": "hunter2", "near": "hunter2", "far": None, "back": None}


async def test_run_id_routes_every_worker_or_only_the_stateful_ones(server, mock):
    mock.brain = lambda: calls(("a", {}), ("b", {}))
    for stateful, domains in [(False, ["mine", "mine"]), (True, ["mine", None])]:
        id = await start(server, config(worker("a", stateful=stateful), worker("b")), runId="mine")
        assert (await server.poll("a", domain="mine"))["workflowInstanceId"] == id
        assert [task.get("domain") for task in (await server.workflow(id))["tasks"][1:]] == domains


async def test_parallel_tools_each_change_the_shared_context(server, mock):
    mock.script(calls(("a", {}), ("b", {})), "Done")
    id = await start(server, config(worker("a"), worker("b")), context={"a": 0, "b": 0})
    for name in "ab":
        task = await server.poll(name)
        state = task["inputData"]["_agent_state"] | {name: 1}
        await server.report(task, output={"result": name, "_state_updates": state})
    assert (await ended(server, id))["output"]["context"] == {"a": 1, "b": 1}
    assert mock.requests[0]["messages"][0]["content"] == 'Context: {"a":0,"b":0}\n\nGo'
    assert results(mock.requests[1]) == [{"result": "a"}, {"result": "b"}]


async def test_a_failing_tool_is_told_to_the_model_after_its_retries(server, mock):
    mock.script(calls(("work", {}), ("web", {})), "Sorry")
    mock.tools["web"] = lambda _: web.Response(status=500, text="Out of order")
    policy = {"name": "work", "retryCount": 1, "retryDelaySeconds": 0}
    await server.post("/metadata/taskdefs", [policy])
    id = await start(server, config(worker("work"), http(mock, "web")))
    for reason in ("first", "second"):
        await server.report(await server.poll("work"), "FAILED", reasonForIncompletion=reason)
    assert (await ended(server, id))["status"] == "COMPLETED"
    assert results(mock.requests[1]) == [{"error": "second"}, {"error": "HTTP 500: Out of order"}]
    assert len(mock.tool_calls) == 1


async def test_a_call_repeated_after_a_restart_has_the_same_key(server, mock):
    mock.script(calls(("charge", {})), calls(("charge", {})), "Charged")
    mock.tools["charge"] = charge = Held({})
    id = await start(server, config(http(mock, "charge")))
    await charge.reached.wait()
    await server.halt()
    charge.release()
    await server.boot()
    await ended(server, id)
    first, repeat, other = (call["headers"]["Idempotency-Key"] for call in mock.tool_calls)
    assert first == repeat != other
    assert len(mock.requests) == 3


async def test_an_oversized_result_fails_once_with_its_name_size_and_limit(server, mock):
    mock.script(calls(("work", {}), ("web", {})), "Too big")
    mock.tools["web"] = lambda _: web.Response(body=b"x" * (LIMITS.tool_result_bytes + 8))
    id = await start(server, config(worker("work"), http(mock, "web")))
    await server.report(await server.poll("work"), output={"a": "x" * LIMITS.tool_result_bytes})
    assert (await ended(server, id))["status"] == "COMPLETED"
    for name, result in zip(("work", "web"), results(mock.requests[1]), strict=True):
        for fact in (name, LIMITS.tool_result_bytes + 8, LIMITS.tool_result_bytes):
            assert str(fact) in result["error"]
    assert len(mock.tool_calls) == 1


async def test_odd_text_is_kept_or_visibly_replaced(server, mock):
    mock.script(calls(("a", {}), ("b", {})), "Nul \0 and half \ud83d")
    id = await start(server, config(worker("a"), worker("b")))
    a, b = await asyncio.gather(server.poll("a"), server.poll("b"))
    await server.report(a, output={"result": "a\0b"})
    await server.report(b, "FAILED_WITH_TERMINAL_ERROR", reasonForIncompletion="c\0d")
    await ended(server, id)
    await server.restart()
    assert (await ended(server, id))["output"]["result"] == "Nul \0 and half \ufffd"
    assert results(mock.requests[1]) == [{"result": "a\0b"}, {"error": "c\0d"}]
    assert (await server.get("/agent/executions"))["totalHits"] == 1
