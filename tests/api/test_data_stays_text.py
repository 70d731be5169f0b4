"""An expression inside data is never evaluated, whichever task hands it on."""

import pytest

from tests.support.api import task
from tests.support.children import named, once, register
from tests.support.servers import Server
from tests.support.workflows import dynamic_fork, loop, terminate

TEXT = "${workflow.secrets.KEY} $${x} ${workflow.workflowId} ${}"
SAID = "${source.output.result}"


def sink(expression):
    return task("sink", inputs={"text": expression})


def through(kind, read, **inputs):
    return [task("t", kind, {"text": SAID, **inputs}), sink(read)]


CHILD = {"name": "child", "input": {"text": SAID}}
WAYS = {
    "a splice": [sink(f"{SAID}${{workflow.input.empty}}")],
    "a variable": through("SET_VARIABLE", "${workflow.variables.text}"),
    "JavaScript": through("INLINE", "${t.output.result}", expression="$.text"),
    "jq": through("JSON_JQ_TRANSFORM", "${t.output.result}", queryExpression=".text"),
    "a loop": [loop("l", "", sink("${l.output.loopItem}"), items="${workflow.input.texts}")],
    "a fork": dynamic_fork("f", forkTaskName="sink", forkTaskInputs=[{"text": SAID}]),
    "a forked child": dynamic_fork("f", forkTaskWorkflow="child", forkTaskInputs=[{"text": SAID}]),
    "a dynamic task": [task("t", "DYNAMIC", {"n": "sink", "text": SAID}, dynamicTaskNameParam="n")],
    "a child": [named("t", "child", {"text": SAID})],
    "a child's output": [named("t", "echo", {"text": SAID}), sink("${t.output.text}")],
    "a started workflow": [task("t", "START_WORKFLOW", {"startWorkflow": CHILD})],
    "a failure workflow": [terminate("t", "FAILED")],
}


@pytest.fixture
async def server(sqlite_db):
    async with Server(sqlite_db, {"CONDUCTOR_SECRET_KEY": "hunter2"}) as server:
        given = "${workflow.input.text}"
        await register(server, "child", sink(given))
        await register(server, "echo", terminate("t", "COMPLETED", workflowOutput={"text": given}))
        yield server


@pytest.mark.parametrize("way", WAYS)
async def test_text_arrives_as_it_was_sent(server, way):
    given = {"text": TEXT, "texts": [TEXT], "empty": ""}
    await server.start([once("source"), *WAYS[way]], given, failureWorkflow="child")
    await server.report(await server.poll("source"), output={"result": TEXT})
    assert (await server.poll("sink"))["inputData"]["text"] == TEXT
