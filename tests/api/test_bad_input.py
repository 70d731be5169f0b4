import asyncio
import json
from functools import reduce
from operator import getitem

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from yarl import URL

from tenuto.api import tasks
from tenuto.api.agents import runs
from tenuto.api.workflows import executions, metadata
from tenuto.model.limits import MAX_BODY_BYTES
from tests.support.api import task
from tests.support.workflows import fork, governed, nested, switch, terminate

ROUTES = [route for module in (runs, metadata, tasks, executions) for route in module.route.table]
WITH_BODY = [route for route in ROUTES if route.method[0] == "P" and "/stop" not in route.path]
PLAIN = {"id": "x", "name": "x", "type": "x", "ref": "x", "version": "1", "status": "COMPLETED"}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"a": ', "Malformed JSON"),
        (b'{"a": "\xff"}', "Malformed JSON"),
        (b'{"a": "\x00"}', "Malformed JSON"),
        (b"a=1&b=2", "Malformed JSON"),
        (b'"text"', "got `str`"),
        (b"null", "got `null`"),
        (b'{"a": NaN}', "nan"),
        (b'{"a": 1e999}', "inf"),
        (b'{"a": %b}' % (b"9" * 1001), "digits"),
        (b'{"a": %b}' % (b"9" * 9000), "digits"),
        (b"[" * 101 + b"]" * 101, "100 levels"),
        (b"[" * 100_000, "100 levels"),
    ],
    ids=lambda value: str(value)[:16],
)
async def test_every_route_refuses_a_bad_body_with_the_cause(server, body, cause):
    for route in WITH_BODY:
        reply = await server.send(route.method, route.path[4:].format(**PLAIN), data=body)
        assert (reply.status, cause in reply.body["message"]) == (400, True), (route, reply)


@pytest.mark.parametrize(
    "odd", ["%00", "%ED%A0%80", "%FF", "%2F", "-1", "9" * 4400, "%0D%0A'"], ids=lambda odd: odd[:9]
)
async def test_no_route_breaks_on_an_odd_path_or_query(server, odd):
    names = ["version", "count", "timeout", "domain", "size", "sort", "status", "freeText", "other"]
    for route in ROUTES:
        paths = [route.path.format(**PLAIN | {key: odd}) for key in PLAIN if key in route.path]
        paths += [f"{route.path.format(**PLAIN)}?{name}={odd}" for name in names]
        for path in paths:
            hurried = path.replace("/poll/batch/x?", "/poll/batch/x?timeout=0&")
            if "/poll/x?" in path and "domain" not in path:
                continue  # each would wait for a task
            url = URL(server.url + hurried, encoded=True)
            async with server.http.request(route.method, url) as response:
                assert response.status < 500, path


async def test_a_refusal_names_the_field(server):
    result = {"workflowInstanceId": await server.start([task("a")])}
    result["taskId"] = (await server.poll("a"))["taskId"]
    outside = {"status": "COMPLETED", "externalOutputPayloadStoragePath": "s3"}
    for method, path, body, status, named in [
        ("POST", "/workflow", {}, 400, "name"),
        ("POST", "/workflow", {"name": "nope"}, 404, "nope"),
        ("POST", "/workflow", {"name": "a\0"}, 400, "name"),
        ("POST", "/workflow", {"name": "w", "input": []}, 400, "input"),
        ("POST", "/workflow", {"name": "w", "version": 2**70}, 400, "version"),
        ("POST", "/workflow", {"externalInputPayloadStoragePath": "s3"}, 400, "externalInput"),
        ("POST", "/workflow/w?priority=100", {}, 400, "priority"),
        ("POST", "/workflow/execute/w/1?returnStrategy=SOMETIME", {}, 400, "returnStrategy"),
        ("GET", "/metadata/workflow?classifier=agent", None, 400, "classifier"),
        ("POST", "/metadata/taskdefs", [{"name": "a", "timeoutSeconds": 5}], 400, "response"),
        ("GET", "/tasks/poll/batch/a?timeout=5001", None, 400, "timeout"),
        ("POST", "/tasks", result, 400, "status"),
        ("POST", "/tasks", result | {"status": "SKIPPED"}, 400, "status"),
        ("POST", "/tasks", result | outside, 400, "externalOutput"),
        ("POST", "/tasks/update-v2", result | {"taskId": "nope"}, 404, "nope"),
        ("POST", "/agent/start", {"name": "a", "prompt": []}, 400, "prompt"),
        ("PATCH", "/workflow", None, 405, "PATCH"),
    ]:
        reply = await server.send(method, path, body)
        assert (reply.status, named in reply.body["message"]) == (status, True), (path, reply)


async def test_unknown_parameters_and_fields_are_named_in_a_warning(server):
    request = {"workflowDef": {"name": "w", "tasks": [task("a")]}, "inputs": {"x": 1}}
    started = await server.send("POST", "/workflow", request)
    polled = await server.send("GET", "/tasks/poll/a?workerId=me")
    assert (started.status, started.headers["Tenuto-Warning"]) == (200, "'inputs' has no effect")
    assert (polled.status, polled.headers["Tenuto-Warning"]) == (200, "'workerId' has no effect")


async def test_json_is_read_with_a_byte_order_mark_and_under_a_forms_label(server):
    await server.post("/metadata/workflow", {"name": "w", "tasks": [task("a")]})
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    id = await server.post("/workflow/w", data='\ufeff{"q": "é+%20&"}'.encode(), headers=form)
    assert (await server.workflow(id))["input"] == {"q": "é+%20&"}


@pytest.mark.filterwarnings("ignore:Sending a large body")
async def test_a_body_over_the_limit_is_refused(server):
    reply = await server.send("POST", "/workflow", data=b" " * (MAX_BODY_BYTES + 1))
    assert (reply.status, str(MAX_BODY_BYTES) in reply.body["message"]) == (413, True)


POLICY = {"name": "a", "retryCount": 1, "timeoutPolicy": "RETRY", "inputTemplate": {"k": "${a}"}}
BRANCHES = [governed("a", **POLICY) | {"startDelay": 0}], [task("h", "HUMAN", {"x": "${s.input}"})]
TASKS = [switch("s", "${workflow.input.x}", go=fork("f", *BRANCHES)), terminate("t", "FAILED")]
WORKFLOW = {"name": "w", "version": 1, "tasks": TASKS, "outputParameters": {"y": "${a.output}"}}
START = {"input": {"x": "go"}, "taskToDomain": {"*": "d"}, "idempotencyKey": "", "priority": 1}
TOOL = {"name": "t", "toolType": "worker", "inputSchema": {"type": "object"}, "config": {}}
# No such provider, so that no run makes an outside call.
AGENT = {
    "name": "g",
    "model": "none/m",
    "tools": [TOOL],
    "temperature": 0.5,
    "maxTurns": 2,
    "metadata": {"tenuto": {"maxOutageSeconds": 1}},
}
RUN = {"agentConfig": AGENT, "prompt": "hi", "context": {}, "sessionId": "s", "timeoutSeconds": 9}
RESULT = {
    "workflowInstanceId": "WORKFLOW_ID", "taskId": "TASK_ID", "status": "IN_PROGRESS",
    "outputData": {"x": 1}, "callbackAfterSeconds": 0, "workerId": "w", "logs": [{"log": "x"}],
}  # fmt: skip
VALID = [
    ("/metadata/workflow?overwrite=true", WORKFLOW),
    ("/metadata/taskdefs", [POLICY]),
    ("/workflow", START | {"workflowDef": WORKFLOW}),
    ("/tasks", RESULT),
    *((f"/agent/{operation}", RUN) for operation in ("compile", "deploy", "start")),
]
ODD = [
    None, True, -1, 0, 1.5, 2**31 - 1, 2**63, 10**400, 1e308, "", "\0", "\ud83d", "x" * 600, "${",
    "${a..*}", "nan", "JOIN", [], [None], [[]], {}, {"": None}, nested(80),
]  # fmt: skip


def places(value, place=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*place, key)
            yield from places(value[key], (*place, key))


@st.composite
def mutated_requests(draw):
    path, body = draw(st.sampled_from(VALID))
    body = json.loads(json.dumps(body))
    *way, last = draw(st.sampled_from(list(places(body))))
    reduce(getitem, way, body)[last] = draw(st.sampled_from(ODD))
    return path, json.dumps(body)


async def test_no_mutation_of_a_valid_request_is_a_server_error(server):
    id = await server.start([task("ask", "HUMAN")])
    task_id, loop = (await server.task(id, "ask"))["taskId"], asyncio.get_running_loop()

    async def send(path, body):
        body = body.replace("WORKFLOW_ID", id).replace("TASK_ID", task_id)
        reply = await server.send("POST", path, data=body)
        assert reply.status < 500, reply
        if path == "/workflow" and reply.status == 200:
            await server.workflow(reply.body)
        return reply.status

    @settings(
        max_examples=600,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(mutated_requests())
    def check(request):
        asyncio.run_coroutine_threadsafe(send(*request), loop).result(10)

    assert {await send(path, json.dumps(body)) for path, body in VALID} == {200}
    await asyncio.to_thread(check)
