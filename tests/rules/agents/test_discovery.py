"""`mcp` and `api` tools: what a run finds, what it offers the model, and how it calls them."""

import json

import pytest
from aiohttp import web

from tests.support.agents import Held, config, ended, http, results, run, start, worker
from tests.support.mcp_tools import mcp
from tests.support.mock import Mock, calls
from tests.support.servers import Server


def api(mock, description, **settings):
    text = description if isinstance(description, str) else json.dumps(description)
    mock.tools["spec"] = lambda _: web.Response(text=text)
    mock.tools["pets"] = lambda _: "ok"
    settings = {"url": f"{mock.url}/tool/spec", **settings}
    return {"name": "api_tools", "toolType": "api", "config": settings}


def offered(request):
    return {t["function"]["name"]: t["function"]["parameters"] for t in request.get("tools", [])}


def sent_to_pets(mock):
    return [
        (call["method"], call["path"], call["query"], call["body"])
        for call in mock.tool_calls
        if "/pets" in call["path"]
    ]


async def test_each_listed_tool_gets_a_name_of_its_own_and_reaches_its_server(server, mock):
    mock.script(calls(("a_2", {"n": 1}), ("a_3", {}), ("files_read", {}), ("fail", {})), "Done")
    first, second = mcp(mock, "a", "files.read", at="one"), mcp(mock, "a", "fail", at="two")
    await run(server, config(first, worker("a"), second))
    assert list(offered(mock.requests[0])) == ["a", "a_2", "files_read", "a_3", "fail"]
    assert results(mock.requests[1]) == [
        {"result": ["one", "a", {"n": 1}]},
        {"result": ["two", "a", {}]},
        {"result": ["one", "files.read", {}]},
        {"error": ["two", "fail", {}]},
    ]


async def test_a_tool_outside_tool_names_is_neither_offered_nor_run(server, mock):
    mock.script(calls(("b", {})), "Done")
    await run(server, config(mcp(mock, "a", "b", tool_names=["a"])))
    assert list(offered(mock.requests[0])) == ["a"]
    assert "There is no tool 'b'" in results(mock.requests[1])[0]["error"]


@pytest.mark.parametrize(
    ("answer", "kept"),
    [('```json\n["c", "x", "c", "a", "b"]\n```', ["c", "a"]), ("I like c", ["a", "b"])],
)
async def test_a_model_picks_among_too_many_tools(server, mock, answer, kept):
    mock.script(answer, "Done")
    status = await run(server, config(worker("own"), mcp(mock, "a", "b", "c", max_tools=2)))
    picking, turn = mock.requests
    assert not offered(picking)
    assert "- c: Does c" in picking["messages"][0]["content"]
    assert list(offered(turn)) == ["own", *kept]
    assert status["output"]["result"] == "Done"


async def test_found_tools_keep_their_gate_and_their_secret_across_a_restart(tmp_path, mock):
    mock.script('["b"]', calls(("b", {})), "Done")
    seen = []
    headers = {"Authorization": "Bearer ${KEY}"}
    tool = mcp(mock, "a", "b", seen=seen, max_tools=1, headers=headers) | {"approvalRequired": True}
    async with Server(tmp_path / "db", mock.env | {"CONDUCTOR_SECRET_KEY": "s3cret"}) as server:
        id = await start(server, config(tool))
        assert (await server.agent(id))["pendingTool"]["tool_name"] == "b"
        await server.restart()
        await server.post(f"/agent/{id}/respond", {"approved": True})
        await ended(server, id)
        assert "s3cret" not in json.dumps(await server.workflow(id))
    assert mock.requests[1]["tools"] == mock.requests[2]["tools"]
    assert [asked for asked in seen if asked[0].startswith("tools/")] == [
        ("tools/list", "Bearer s3cret"),
        ("tools/call", "Bearer s3cret"),
    ]


async def test_found_tools_keep_their_guardrails(server, mock):
    mock.script(calls(("a", {"sql": "DROP"})), "Done")
    seen = []
    guardrail = {"name": "g", "guardrailType": "regex", "position": "input", "patterns": ["DROP"]}
    await run(server, config(mcp(mock, "a", seen=seen) | {"guardrails": [guardrail]}))
    assert "blocked" in results(mock.requests[1])[0]["error"]
    assert "tools/call" not in dict(seen)


async def test_a_missing_secret_fails_the_run_by_name_and_nothing_is_sent(server, mock):
    id = await start(server, config(mcp(mock, "a", headers={"X-Key": "${NOT_SET}"})))
    assert "NOT_SET" in (await server.ended(id))["reasonForIncompletion"]
    assert not mock.tool_calls


async def test_a_run_that_finds_nothing_fails_and_a_retry_or_restart_lists_again(server, mock):
    mock.script("Done", "Again")
    id = await start(server, config(mcp(mock, "a", tool_names=["b"])))
    assert "None of `tool_names`" in (await server.ended(id))["reasonForIncompletion"]
    mcp(mock, "b")
    for command in ("retry", "restart"):
        await server.post(f"/workflow/{id}/{command}")
        assert (await server.ended(id))["status"] == "COMPLETED"
    assert [list(offered(request)) for request in mock.requests] == [["b"], ["b"]]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"server_url": "stdio"}, "http or https"), ({"max_tools": 0}, "max_tools")],
)
async def test_a_bad_config_is_refused(server, mock, settings, cause):
    request = {"agentConfig": config(mcp(mock, **settings)), "prompt": "Go"}
    reply = await server.send("POST", "/agent/start", request)
    assert reply.status == 400
    assert cause in reply.body["message"]


OPENAPI = """
openapi: 3.0.3
servers: [{url: "/{root}", variables: {root: {default: tool}}}]
paths:
  /pets/{id}:
    parameters: [{name: id, in: path, schema: {type: integer}}]
    put:
      operationId: savePet
      parameters: [{name: dry, in: query, schema: {type: boolean}}, {name: X-Key, in: header}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}}
    post:
      requestBody: {content: {image/png: {}}}
  /pets:
    post:
      requestBody: {content: {application/json: {schema: {type: array}}}}
components:
  schemas:
    Pet:
      required: [id, name]
      allOf: [{properties: {name: {type: string, nullable: true, default: 2020-01-01}}}]
      properties:
        id: {readOnly: true}
        mother: {$ref: "#/components/schemas/Pet"}
        owner: {$ref: "owners.yaml#/Owner"}
"""


async def test_openapi_operations_fill_the_path_query_and_body(server, mock):
    save = ("savePet", {"id": 7, "dry": True, "name": "Rex"})
    mock.script(calls(save), calls(("post_pets", {"body": [1]})), "Done")
    await run(server, config(api(mock, OPENAPI)))
    tools = offered(mock.requests[0])
    assert list(tools) == ["savePet", "post_pets"]
    assert tools["savePet"]["required"] == ["id", "name"]
    assert tools["savePet"]["properties"] == {
        "id": {"type": "integer"},
        "dry": {"type": "boolean"},
        "X-Key": {},
        "name": {"type": ["string", "null"], "default": "2020-01-01"},
        "mother": {},
        "owner": {},
    }
    assert sent_to_pets(mock) == [
        ("PUT", "/tool/pets/7", {"dry": "true"}, {"name": "Rex"}),
        ("POST", "/tool/pets", {}, [1]),
    ]


BODY = {"name": "pet", "in": "body", "schema": {"properties": {"name": {"type": "string"}}}}
SWAGGER = {
    "swagger": "2.0",
    "basePath": "/tool",
    "paths": {"/pets/{id}": {"put": {"parameters": [BODY, {"name": "q", "in": "query"}]}}},
}
REQUEST = {
    "method": "PUT",
    "url": {"raw": "{{baseUrl}}/{{root}}/pets/:id?q=cats"},
    "body": {"mode": "raw", "raw": '{"name": "Tom"}'},
}
POSTMAN = {
    "variable": [{"key": "root", "value": "tool"}],
    "item": [{"name": "Pets", "item": [{"name": "Put pets (id)", "request": REQUEST}]}],
}


@pytest.mark.parametrize("description", [SWAGGER, POSTMAN])
async def test_swagger_and_postman(server, mock, description):
    mock.script(calls(("put_pets_id", {"id": "7", "q": "x", "name": "Rex"})), "Done")
    await run(server, config(api(mock, description)))
    assert list(offered(mock.requests[0])["put_pets_id"]["properties"]) == ["id", "q", "name"]
    assert sent_to_pets(mock) == [("PUT", "/tool/pets/7", {"q": "x"}, {"name": "Rex"})]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("<html>", "no OpenAPI, Swagger or Postman"), ('{"openapi": "3", "paths": 1}', "malformed")],
)
async def test_a_bad_description_fails_the_run_before_any_model_call(server, mock, text, cause):
    done = await server.ended(await start(server, config(api(mock, text))))
    assert done["status"] == "FAILED"
    assert cause in done["reasonForIncompletion"]


async def test_headers_follow_a_description_only_to_an_allowed_origin(server, mock):
    mock.script(calls(("get_pets", {})), "Done")
    async with Mock() as other:
        paths, headers = {"/pets": {"get": {}}}, {"X-Key": "s3cret"}
        description = {"openapi": "3", "servers": [{"url": f"{other.url}/tool"}], "paths": paths}
        refused = await run(server, config(api(mock, description, headers=headers)))
        assert f"would send `headers` to {other.url}," in refused["reasonForIncompletion"]
        assert (mock.requests, other.tool_calls) == ([], [])
        allowed = api(mock, description, headers=headers, allowed_origins=[f"{other.url}/"])
        await run(server, config(allowed))
        assert [call["headers"]["X-Key"] for call in other.tool_calls] == ["s3cret"]


async def test_an_mcp_call_that_outlasts_its_timeout_is_told_to_the_model(server, mock):
    def stall_and_call():
        mock.tools["mcp"] = Held({})
        return calls(("a", {}))

    mock.script(stall_and_call, "Done")
    status = await run(server, config(mcp(mock, "a") | {"timeoutSeconds": 1}))
    assert "Timed out" in results(mock.requests[1])[0]["error"]
    assert status["output"]["result"] == "Done"


async def test_no_result_is_lost_among_worker_http_and_mcp_tools(server, mock):
    mock.script(calls(("work", {}), ("web", {}), ("listed", {"say": "from mcp"})), "Done")
    mock.tools["web"] = lambda _: "from http"
    id = await start(server, config(worker("work"), http(mock, "web"), mcp(mock, "listed")))
    await server.report(await server.poll("work"), output={"result": "from a worker"})
    await ended(server, id)
    told = str(results(mock.requests[1]))
    assert [told.count(marker) for marker in ("from a worker", "from http", "from mcp")] == [1] * 3
