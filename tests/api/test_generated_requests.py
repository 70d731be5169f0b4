"""schemathesis makes requests, good and bad, from our own OpenAPI document. None may get a 5xx.

FUZZ_SEED and FUZZ_EXAMPLES make another search, or a longer one.
"""

import asyncio
import logging
import os
import socket
from random import Random

import pytest
from yarl import URL

from tests.support import agents, skills
from tests.support.api import task
from tests.support.fence import RULE, Fence
from tests.support.generated_requests import (
    cases_of,
    grafted,
    operations_of,
    parts_of,
    status_of,
    with_an_edge,
)
from tests.support.mock import Mock, calls
from tests.support.pauses import next_pause
from tests.support.servers import Server

SEED = os.environ.get("FUZZ_SEED", "1")
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "6"))

AGENT = agents.config(agents.human())
WORKFLOW = {"name": "known", "tasks": [task("job"), task("ask", "HUMAN")]}
SCHEDULE = {
    "name": "known",
    "cronExpression": "0 0 0 1 1 ?",
    "startWorkflowRequest": {"name": "known"},
}


@pytest.fixture
async def server(db, mock, monkeypatch):
    """Generated requests name any address and any model. It can reach its database and the mock."""
    fence = Fence(monkeypatch)
    fence.allow(mock.url)
    if isinstance(db, str):
        fence.allow(db)
    mock.brain = ask_once
    async with Server(db, mock.env | {"TENUTO_SECRET_KEY": "k" * 32}) as server:
        fence.allow(server.url)
        yield server
    mock.violations.clear()  # a provider may well refuse a generated setting


def ask_once(request):
    may_ask = request.get("tools") and request["messages"][-1]["role"] == "user"
    return calls(("ask", {"question": "May I?"})) if may_ask else "Done"


async def test_the_server_under_test_is_fenced_in(server):
    async with Mock() as outsider:
        id = await server.start([task("call", "HTTP", {"uri": outsider.url, "method": "GET"})])
        assert RULE in (await server.ended(id))["reasonForIncompletion"]
        with pytest.raises(ConnectionRefusedError, match=RULE):
            socket.create_connection(("127.0.0.1", URL(outsider.url).port))


async def furnish(server, path):
    """Make what this route acts on. Gives real values for its parameters, and a sound body."""
    area = path.removeprefix("/api/").split("/")[0]
    values = {"name": ["known"], "version": [1], "ref": ["job"], "type": ["job"], "key": ["known"]}
    await server.call("PUT", "/metadata/workflow", [WORKFLOW])
    if area in ("agent", "inbox"):
        await server.post("/agent/deploy", {"agentConfig": AGENT})
        waiting = await agents.start(server, AGENT, sessionId="known")
        pause = (await next_pause(server, waiting))["id"]
        ended = (await agents.run(server, agents.config()))["executionId"]
        if area == "inbox":
            return values | {"id": [pause]}, None
        ids = ["known"] if "sessions" in path else [waiting, ended]
        body = None if "{" in path else {"agentConfig": AGENT, "prompt": "Go"}
        return values | {"id": ids, "name": [AGENT["name"]]}, ids if "bulk" in path else body
    if area == "scheduler":
        await server.post("/scheduler/schedules", SCHEDULE)
        return values | {"cronExpression": [SCHEDULE["cronExpression"]]}, SCHEDULE
    if area == "skills":
        await skills.register(server, {"SKILL.md": skills.skill_md("known")})
        return values | {"version": ["latest"], "path": ["SKILL.md"]}, {"model": "openai/test"}
    if area == "metadata":
        await server.post("/metadata/taskdefs", [{"name": "known"}])
        return values, WORKFLOW if "workflow" in path else {"name": "known"}
    runs = [await server.start([task("job", type)]) for type in ("WAIT", "SIMPLE")]
    job = (await server.task(runs[1], "job"))["taskId"]
    runs.append(await server.post("/workflow/known"))
    await server.call("DELETE", f"/workflow/{runs[2]}")
    if area == "tasks":
        result = {"workflowInstanceId": runs[1], "taskId": job, "status": "IN_PROGRESS"}
        return values | {"id": runs if "{status}" in path else [job]}, result
    return values | {"id": runs}, runs if "bulk" in path else {"workflowDef": WORKFLOW}


def aim(case, values, body, random):
    """A generated id finds nothing, so most give way to real ones."""
    for parameters in (case.path_parameters, case.query):
        for name in sorted(values.keys() & parameters):
            if random.random() < 0.75:
                parameters[name] = random.choice(values[name])
    if case.operation.body and random.random() < 0.75:
        case.body = grafted(body, case.body, random)


@pytest.mark.full
@pytest.mark.timeout(60 * EXAMPLES)
async def test_no_generated_request_is_a_server_error(server, caplog):
    async with server.http.get(f"{server.url}/api-docs") as response:
        operations = operations_of(await response.json())
    random, answered, failures = Random(SEED), set(), []
    for operation in operations:
        cases = await asyncio.to_thread(cases_of, operation, EXAMPLES, SEED)
        values, body = await furnish(server, operation.path)
        for case in cases:
            aim(case, values, body, random)
            for request in (parts := parts_of(case), with_an_edge(parts, random)):
                status = await status_of(server, case, request)
                if status < 300:
                    answered.add(operation.label)
                elif status >= 500:
                    failures.append((operation.label, request))
    assert failures == []
    assert [r.getMessage() for r in caplog.records if r.levelno >= logging.ERROR] == []
    assert len(answered) > 0.7 * len(operations), "too few routes were reached past their checks"
