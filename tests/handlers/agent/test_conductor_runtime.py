"""No Tenuto server at all: one Conductor runs the workflows, and a second one the agents."""

import asyncio
import json
from contextlib import ExitStack

import pytest

from tests.handlers.agent.scenes import (
    ASKER,
    HELPER,
    TERMINAL,
    asks,
    ended_run,
    never,
    outcome,
    refunder,
    refunds,
    resuming,
    starting,
    under_way,
    with_policy,
)
from tests.handlers.agent.workers import worker
from tests.support.api import eventually
from tests.support.conductor import Conductor
from tests.support.mock import failure

pytestmark = [pytest.mark.conductor, pytest.mark.timeout(600)]


def for_conductor(agent):
    """Conductor does not give a tool an empty object schema when it has none."""
    schema = {"inputSchema": {"type": "object", "properties": {}}}
    tools = [tool | schema for tool in agent.get("tools", ())]
    return agent | {"model": "litellm/small", "tools": tools}


def plain(**inputs):
    return starting(agentConfig=for_conductor(HELPER), **inputs)


async def test_a_second_conductor_as_the_runtime(conductor, mock):
    """One test, since the runtime is slow to start and is tied to this mock."""
    with ExitStack() as stack:
        second = await asyncio.to_thread(stack.enter_context, Conductor(model_url=mock.url))
        async with (
            conductor.client() as server,
            second.client() as runtime,
            worker(server.url, runtime.url),
        ):
            await answers(server, mock)
            await asks_and_resumes(server, mock)
            await has_its_model_read_a_plain_yes(server, mock)
            await retries_find_the_same_run_and_start_time(server, mock)
            await is_cancelled_at_the_deadline(server, runtime, mock)
            await is_cancelled_with_its_workflow(server, runtime, mock)


async def attempts(server, *specs):
    """Conductor takes seconds over its first script, and retries a model for 15 more."""
    workflow_id = await server.start(specs)

    async def ended():
        workflow = await server.workflow(workflow_id)
        return workflow["status"] != "RUNNING" and workflow["tasks"]

    return await eventually(ended, 120)


async def answers(server, mock):
    mock.script("Blue")

    [task] = await attempts(server, plain())

    output = task["outputData"]
    assert (task["status"], output["agentName"], output["text"]) == ("COMPLETED", "helper", "Blue")
    assert output["output"] == {"result": "Blue", "finishReason": "STOP", "context": {}}


async def asks_and_resumes(server, mock):
    mock.script(asks("Which city?"), "Rain")

    asked, resumed = await attempts(
        server, starting(agentConfig=for_conductor(ASKER)), resuming("Oslo")
    )

    assert asked["outputData"]["state"] == "input-required"
    assert resumed["outputData"]["text"] == "Rain"
    assert "Oslo" in json.dumps(mock.requests[-1])


async def has_its_model_read_a_plain_yes(server, mock):
    mock.script(refunds(40), '{"approved": true}', "Refunded")

    _, resumed = await attempts(
        server, starting(agentConfig=for_conductor(refunder(mock))), resuming("yes")
    )

    assert resumed["outputData"]["text"] == "Refunded"
    assert [call["body"]["amount"] for call in mock.tool_calls] == [40]


async def retries_find_the_same_run_and_start_time(server, mock):
    mock.brain = failure(401, "Bad key")

    first, retry = await attempts(server, with_policy(plain(), retryCount=1))

    assert "Bad key" in first["reasonForIncompletion"]
    assert retry["outputData"] == first["outputData"]


async def is_cancelled_at_the_deadline(server, runtime, mock):
    mock.brain = never

    task = await outcome(server, plain(maxDurationSeconds=2))

    run = await ended_run(runtime, task["outputData"]["executionId"])
    assert (task["status"], run["status"]) == (TERMINAL, "TERMINATED")


async def is_cancelled_with_its_workflow(server, runtime, mock):
    mock.brain = never
    workflow_id = await server.start([plain()])
    run_id = (await under_way(server, workflow_id))["executionId"]

    await server.call("DELETE", f"/workflow/{workflow_id}")

    assert (await ended_run(runtime, run_id))["status"] == "TERMINATED"
