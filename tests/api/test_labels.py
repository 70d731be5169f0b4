"""Labels: given at a start, inherited, found, and kept from models."""

import json

import pytest

from tenuto import Agent, Context, Tenuto
from tenuto.model.errors import InvalidError
from tenuto.model.labels import parse
from tenuto.testing import Script, call
from tests.support.agents import config
from tests.support.api import agent_task, eventually, task
from tests.support.servers import Server

LABELS = {"customer_id": "c-7, 'Ltd' =&é", "team": "a"}
FILTER = [("label", f"{name}={value}") for name, value in LABELS.items()]


@pytest.mark.parametrize(
    "pairs",
    [["a"], ["a="], ["=b"], ["a b=c"], ["a=b\n"], ["a=b", "a=c"], ["a=" + "x" * 201],
     [f"n{n}=v" for n in range(17)]],
)  # fmt: skip
def test_labels_outside_the_limits_are_refused(pairs):
    with pytest.raises(InvalidError, match="label"):
        parse(pairs)


def flow(name, *tasks, **fields):
    return {"name": name, "tasks": list(tasks), **fields}


async def found(server, path, params=FILTER):
    return await server.call("GET", path, params=params)


async def test_all_that_a_run_starts_inherits_its_labels_and_is_found_by_them(any_db, mock):
    mock.script("Done", "Done")
    ask = flow("ask", task("ask", "HUMAN"))
    child = {"name": "child", "workflowDefinition": flow("child", task("n", "NOOP"))}
    start = {"name": "ask", "labels": {"extra": "1"}}
    parent = flow(
        "parent",
        task("sub", "SUB_WORKFLOW", subWorkflowParam=child),
        task("start", "START_WORKFLOW", {"startWorkflow": start}),
        agent_task(agentConfig=config(), prompt="Hi"),
        task("end", "TERMINATE", {"terminationStatus": "FAILED"}),
        failureWorkflow="ask",
    )
    async with Server(any_db, mock.env) as server:
        await server.post("/metadata/workflow", ask)
        other = await server.post("/workflow/ask?label=team=a", {})
        await server.task(other, "ask")
        await server.post("/workflow", {"workflowDef": parent, "labels": LABELS})

        async def both_wait():
            return (await found(server, "/inbox"))["totalHits"] == 2

        await eventually(both_wait)
        runs = (await found(server, "/workflow/search"))["results"]
        assert [run["labels"] for run in runs].count(LABELS) == 4
        assert [run["labels"] for run in runs].count(LABELS | {"extra": "1"}) == 1
        assert not any('"c-7"' in run["input"] for run in runs)
        assert (await found(server, "/inbox", {"label": "team=a"}))["totalHits"] == 3
        tasks = (await found(server, "/tasks/search"))["results"]
        assert {each["workflowId"] for each in tasks} == {run["workflowId"] for run in runs}
        assert (await found(server, "/agent/executions"))["totalHits"] == 1
        assert (await found(server, "/agent/executions", {"label": "team=b"}))["totalHits"] == 0
        assert mock.requests
        assert "c-7" not in repr(mock.requests)
        for page in ("/", "/inbox"):
            async with server.http.get(server.url + page, params=FILTER[:1]) as reply:
                text = await reply.text()
            assert other not in text
            assert runs[0]["workflowId"] in text

        start["labels"] = {"team": "b"}
        id = await server.post("/workflow", {"workflowDef": parent, "labels": LABELS})
        refused = await server.task(id, "start", lambda task: task["status"] == "FAILED")
        assert "'team' is inherited" in refused["reasonForIncompletion"]


async def test_a_function_reads_them_and_a_fork_keeps_them():
    seen = []

    def look(context: Context) -> str:
        """Look."""
        seen.append(context.labels)
        return "ok"

    agent = Agent("looker", model=Script(call(look), "Done"), tools=[look])
    async with Tenuto() as t:
        run = await t.start(agent, "Hi", labels=LABELS)
        await run.result()
        assert seen == [LABELS]
        fork = await run.fork((await t.get(run.id))["tasks"][-1]["referenceTaskName"])
        hits = (await t.search(labels=LABELS)).results
        assert {hit["executionId"] for hit in hits} == {run.id, fork.id}
        assert not (await t.search(labels={"team": "b"})).results


async def test_a2a_mcp_schedules_and_the_console_carry_them(db, mock):
    mock.script(*["Done"] * 6)
    agent = config()
    name, rpc = agent["name"], {"jsonrpc": "2.0", "id": 1}
    message = {"messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "Hi"}]}
    message["metadata"] = {"labels": {"by_way": "a2a"}}
    called = {"name": name, "arguments": {"prompt": "Hi"}}
    called["_meta"] = {"tenuto/labels": {"by_way": "mcp"}}
    scheduled = {"name": name, "input": {"prompt": "Hi"}, "labels": {"by_way": "schedule"}}
    form = {"prompt": "Hi", "labels": json.dumps({"by_way": "console"})}
    async with Server(db, mock.env, a2a=True, mcp=True) as server:
        await server.post("/agent/deploy", {"agentConfig": agent})
        schedule = {"name": "s", "cronExpression": "* * * * * *", "startWorkflowRequest": scheduled}
        await server.post("/scheduler/schedules", schedule)
        sent = rpc | {"method": "message/send", "params": {"message": message}}
        await server.post(f"/a2a/agent/{name}", sent)
        for path, options in (
            ("/mcp", {"json": rpc | {"method": "tools/call", "params": called}}),
            (f"/agents/{name}/start", {"data": form}),
        ):
            headers = {"Accept": "application/json, text/event-stream", "Origin": server.url}
            async with server.http.post(server.url + path, headers=headers, **options) as reply:
                assert reply.ok, await reply.text()
                await reply.read()

        async def all_came():
            runs = (await server.get("/agent/executions"))["results"]
            return len({run["labels"]["by_way"] for run in runs}) == 4

        await eventually(all_came)
