"""A key below operator gets only the secrets that it is granted, and data gets none."""

from base64 import b64encode
from contextlib import nullcontext

import pytest

from tenuto.app import copy_database
from tenuto.model.roles import Role
from tests.support import agents
from tests.support.agents import config, http, human, worker
from tests.support.api import agent_task, by_ref, task
from tests.support.logins import lock
from tests.support.mock import calls
from tests.support.pauses import next_pause
from tests.support.servers import Server

SECRETS = {"CONDUCTOR_SECRET_OWN": "own-value", "CONDUCTOR_SECRET_BANK": "bank-value"}
BANK = "${workflow.secrets.BANK}"


@pytest.fixture
async def server(db, mock):
    async with Server(db, mock.env | SECRETS, a2a=True) as server:
        await lock(server)
        yield server


async def worker_key(server, name="worker", granted=("OWN",)):
    _, secret = await server.app.services.keys.create(name, Role.WORKER, granted)
    return {"headers": {"Authorization": f"Bearer {secret}"}}


def agents_naming(secret, mock):
    headers, url = {"X-Key": f"${{{secret}}}"}, f"{mock.url}/tool/fetch"
    plain = config(http(mock, "fetch", headers=headers))
    child = plain | {"name": "child"}
    return [
        plain,
        config({"name": "m", "toolType": "mcp", "config": {"server_url": url, "headers": headers}}),
        config({"name": "a", "toolType": "api", "config": {"url": url, "headers": headers}}),
        config(worker("work"), credentials=[secret]),
        config(worker("work", config={"credentials": [secret]})),
        config(baseUrl=mock.url, metadata={"tenuto": {"apiKeySecret": secret}}),
        config(plannerContext=[{"url": url, "headers": headers}]),
        config(agents=[child]),
        config({"name": "t", "toolType": "agent_tool", "config": {"agentConfig": child}}),
    ]


async def test_an_inline_agent_names_only_granted_secrets(server, mock):
    key = await worker_key(server)
    for agent in agents_naming("BANK", mock):
        body = {"agentConfig": agent, "prompt": "Go"}
        refused = await server.send("POST", "/agent/start", body, **key)
        assert refused.status == 403 and "--secret BANK" in refused.body["message"]
    assert mock.requests == mock.tool_calls == []

    await server.post("/agent/deploy", {"agentConfig": agents_naming("BANK", mock)[0]})
    mock.tools["fetch"] = lambda _: {}
    mock.script(*[calls(("fetch", {})), "Done"] * 2)
    for which in ({"agentConfig": agents_naming("OWN", mock)[0]}, {"name": "helper"}):
        started = await server.post("/agent/start", which | {"prompt": "Go"}, **key)
        await agents.ended(server, started["executionId"])
    assert [call["headers"]["X-Key"] for call in mock.tool_calls] == ["own-value", "bank-value"]


async def test_no_worker_of_an_agent_passes_for_a_task_that_starts_runs(server):
    for agent in (
        config(worker("START_WORKFLOW")),
        config(worker("SUB_WORKFLOW")),
        config(stopWhen={"taskName": "LIST_API_TOOLS"}),
    ):
        refused = await server.send("POST", "/agent/start", {"agentConfig": agent, "prompt": "Go"})
        assert refused.status == 400 and "built-in task type" in refused.body["message"]


async def test_a_task_definition_names_only_granted_secrets_and_no_address(server):
    key = await worker_key(server)
    own = {"runtimeMetadata": ["OWN"], "inputTemplate": {"key": "${workflow.secrets.OWN.part}"}}
    await server.post("/metadata/taskdefs", [{"name": "pay"} | own], **key)
    for fields in (
        {"runtimeMetadata": ["BANK"]},
        {"inputTemplate": {"keys": [BANK]}},
        {"inputTemplate": {"key": "${workflow.secrets.OWN${workflow.input.more}}"}},
        {"inputTemplate": {"http_request": {"uri": server.url}}},
    ):
        source = {"name": "pay"} | fields
        for method, body in (("POST", [source]), ("PUT", source)):
            assert (await server.send(method, "/metadata/taskdefs", body, **key)).status == 403
    assert own.items() <= (await server.get("/metadata/taskdefs/pay")).items()


async def test_a_poll_leaves_a_task_whose_secret_is_not_granted(server, mock):
    key, banker = await worker_key(server), await worker_key(server, "banker", ["BANK"])
    mock.script(calls(("pay", {})))
    id = await agents.start(server, config(worker("pay")))
    await server.workflow(id, lambda run: run["tasks"][-1]["taskType"] == "pay")
    await server.post("/metadata/taskdefs", [{"name": "pay", "runtimeMetadata": ["BANK"]}])
    for policy, given in (({}, BANK), ({"runtimeMetadata": ["UNSET"]}, "${workflow.secrets.OWN}")):
        spec = task("pay", inputs={"key": given}, taskDefinition={"name": "pay"} | policy)
        await server.start([spec])

    own = await server.call("GET", "/tasks/poll/pay", **key)
    assert own["inputData"] == {"key": "own-value"}
    result = {field: own[field] for field in ("taskId", "workflowInstanceId")}
    updated = await server.send("POST", "/tasks/update-v2", result | {"status": "COMPLETED"}, **key)
    assert updated.status == 204
    for path in ("/tasks/poll/pay", "/tasks/poll/batch/pay?count=5"):
        refused = await server.send("GET", path, **key)
        assert refused.status == 403 and "--secret BANK" in refused.body["message"]

    left = await server.call("GET", "/tasks/poll/batch/pay?count=5", **banker)
    assert [("bank-value" in str(each), each["pollCount"]) for each in left] == [(True, 1)] * 2


async def test_a_definition_from_data_names_no_secret(server, mock):
    mock.tools["fetch"] = lambda _: {}
    mock.script(calls(("fetch", {})), "Done")
    fetch = {"uri": f"{mock.url}/tool/fetch", "method": "POST"}
    headers = {"headers": {"X-Key": BANK}}
    await server.post("/metadata/taskdefs", [{"name": "bank", "inputTemplate": fetch | headers}])
    agent, data = agents_naming("BANK", mock)[0], "${workflow.input.data}"
    named = {"name": "child", "tasks": [task("send", "HTTP", fetch | headers)]}
    borrowed = {"name": "child", "tasks": [task("bank", "HTTP", fetch)]}
    child = [task("child", "SUB_WORKFLOW", subWorkflowParam={"workflowDefinition": data})]
    fork = task("fork", "FORK_JOIN_DYNAMIC", {"tasks": data, "inputs": {}})
    fork |= {"dynamicForkTasksParam": "tasks", "dynamicForkTasksInputParamName": "inputs"}
    forked = [fork, task("join", "JOIN")]
    inputs = {"tasks": data, "inputs": {"send": fetch | headers}}
    given_one = [fork | {"inputParameters": inputs}, task("join", "JOIN")]

    async def ended(tasks, given=None):
        return await server.ended(await server.start(tasks, {"data": given}))

    for tasks, given in (
        ([agent_task(agentConfig=data, prompt="Go")], agent),
        (child, named),
        (child, borrowed),
        ([task("start", "START_WORKFLOW", {"startWorkflow": data})], {"workflowDef": named}),
        (forked, [agent_task(agentConfig=agent, prompt="Go")]),
        (forked, [task("bank", "HTTP", fetch)]),
        (forked, [task("bank", "JSON_JQ_TRANSFORM", {"queryExpression": ".headers"})]),
        (given_one, [task("send", "HTTP", {"http_request": fetch})]),
        (given_one, [task("send", inputs={"expression": "$.headers"}, name="INLINE")]),
        (given_one, [agent_task(agentConfig=agent, prompt="Go")]),
    ):
        run = await ended(tasks, given)
        assert run["status"] == "FAILED" and " a secret" in run["reasonForIncompletion"], run
    assert mock.tool_calls == []

    written = config(http(mock, "fetch", headers={"X-Key": "$${BANK}"}))
    await ended([agent_task(agentConfig=written, prompt="Go")])
    await ended([task("child", "SUB_WORKFLOW", subWorkflowParam={"workflowDefinition": named})])
    await ended(forked, [task("bank", "HTTP")])
    await ended(given_one, [task("send", "HTTP")])
    assert [call["headers"]["X-Key"] for call in mock.tool_calls] == ["bank-value"] * 4


async def test_over_a2a_a_workers_key_answers_a_question_but_approves_nothing(server, mock):
    key = await worker_key(server)
    mock.script(calls(("ask", {"question": "Who?"})), calls(("refund", {})), "Done")
    agent = config(human(), http(mock, "refund", gated=True))
    await server.post("/agent/deploy", {"agentConfig": agent})

    async def send(text, options, **more):
        message = {"role": "user", "messageId": text, "parts": [{"kind": "text", "text": text}]}
        params = {"message": message | more, "configuration": {"blocking": True}}
        rpc = {"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": params}
        return await server.post("/a2a/agent/helper", rpc, **options)

    id = (await send("Go", key))["result"]["id"]
    assert "refund" in str((await send("Ada", key, taskId=id))["result"]["status"])
    pause = await next_pause(server, id)
    assert "needs admin or operator" in (await send("yes", key, taskId=id))["error"]["message"]
    assert await next_pause(server, id) == pause
    assert (await send("yes", {}, taskId=id))["result"]["status"]["state"] == "completed"


async def test_over_a2a_a_workers_key_answers_only_a_human_task_that_is_meant_for_it(server):
    key = await worker_key(server)
    tasks = [task("ask", "HUMAN", {"callerMayAnswer": True}), task("approve", "HUMAN")]
    served = {"name": "refund", "tasks": tasks, "metadata": {"a2a.enabled": True}}
    await server.post("/metadata/workflow", served)

    async def send(text, options, **more):
        message = {"role": "user", "messageId": text, "parts": [{"kind": "text", "text": text}]}
        params = {"message": message | more, "configuration": {"blocking": True}}
        rpc = {"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": params}
        return await server.post("/a2a/workflow/refund", rpc, **options)

    id = (await send("Go", key))["result"]["id"]
    assert (await send("Ada", key, taskId=id))["result"]["status"]["state"] == "input-required"
    assert "callerMayAnswer" in (await send("yes", key, taskId=id))["error"]["message"]
    assert (await send("yes", {}, taskId=id))["result"]["status"]["state"] == "completed"


async def test_a_short_secret_is_masked_as_a_whole_value_or_word(db):
    values = {"PIN": "4711", "WORD": "cat", "LONG": "s3cret-mark"}
    async with Server(db, {f"CONDUCTOR_SECRET_{k}": v for k, v in values.items()}) as server:
        given = {name: f"${{workflow.secrets.{name}}}" for name in values}
        id = await server.start([task("use", inputs=given)])
        basic = b64encode(b"ada:s3cret-mark").decode()
        echoed = ["4711", 4711, "Bad pin 4711.", "a%3Dcat&b", '"one\\ncat"', "Y2F0", basic]
        others = ["concatenate", "cats", 47110, "147112"]
        await server.report(await server.poll("use"), output={"echoed": echoed, "others": others})
        output = by_ref(await server.ended(id))["use"]["outputData"]
    masked = ["[masked]"] * 2 + ["Bad pin [masked].", "a%3D[masked]&b", '"one\\n[masked]"']
    assert output == {"echoed": [*masked, "[masked]", "YWRhOn[masked]"], "others": others}


@pytest.mark.full
async def test_a_copy_keeps_grants_and_logouts(sqlite_db, postgres_db):
    async with Server(sqlite_db) as server:
        keys = server.app.services.keys
        key, secret = await keys.create("worker", Role.WORKER, ["B", "A"])
        token = await keys.exchange(secret)
        await keys.log_out(token)
    await copy_database(str(sqlite_db), postgres_db, lambda _: nullcontext(lambda _: None))
    async with Server(postgres_db) as server:
        assert await server.app.services.keys.list() == [key]
        refused = await server.send("GET", "/version", headers={"X-Authorization": token})
        assert (refused.status, refused.body["message"]) == (401, "This login has ended")
