"""Traces, as a collector on loopback receives them."""

import asyncio
import signal
import sys
from types import SimpleNamespace

import pytest
from aiohttp import test_utils, web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import tenuto
from tenuto.loader import load_workers
from tenuto.model.errors import InvalidError
from tenuto.remote.worker import WorkerSettings, work
from tests.support import agents
from tests.support.api import agent_task, task
from tests.support.mcp_tools import mcp
from tests.support.mock import calls
from tests.support.servers import Server, ServerProcess, clean_environment

TRACE, CALLER = "ab" * 16, "cd" * 8


class Collector:
    """A server sends what it has left as it stops, so read `spans` after that."""

    def __init__(self):
        self.url, self.spans = "", []

    async def receive(self, request):
        for batch in ExportTraceServiceRequest.FromString(await request.read()).resource_spans:
            service = _values(batch.resource.attributes)["service.name"]
            self.spans += [_plain(s, service) for scope in batch.scope_spans for s in scope.spans]
        return web.Response()

    def one(self, name):
        [span] = [span for span in self.spans if span.name == name]
        return span

    def family(self):
        """Each span's name and its parent's."""
        names = {span.id: span.name for span in self.spans}
        return sorted((span.name, names.get(span.parent, span.parent)) for span in self.spans)


def _plain(span, service):
    trace, id = span.trace_id.hex(), span.span_id.hex()
    return SimpleNamespace(
        name=span.name,
        service=service,
        trace=trace,
        id=id,
        parent=span.parent_span_id.hex(),
        traceparent=f"00-{trace}-{id}-01",
        failed=span.status.code == span.status.STATUS_CODE_ERROR,
        attributes=_values(span.attributes),
        whole=str(span),
    )


def _values(attributes):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in attributes}


@pytest.fixture
async def collector():
    collector, routes = Collector(), web.Application()
    routes.router.add_post("/v1/traces", collector.receive)
    async with test_utils.TestServer(routes, host="127.0.0.1") as listener:
        collector.url = str(listener.make_url("/"))
        yield collector


@pytest.fixture
def traced(db, mock, collector):
    return lambda **settings: Server(db, mock.env, otlp_endpoint=collector.url, **settings)


async def start(server, tasks, traceparent, **definition):
    body = {"workflowDef": {"name": "test", "tasks": tasks, **definition}}
    return await server.post("/workflow", body, headers={"traceparent": traceparent})


def sent_to(mock, name):
    return [call["headers"].get("traceparent") for call in mock.tool_calls if call["name"] == name]


async def test_a_workflow_and_its_agent_are_one_trace_across_a_restart(traced, mock, collector):
    mock.script(calls(("fetch", {}), ("weigh", {"what": "private"})), "private answer")
    helper = agents.config(agents.http(mock, "fetch"), agents.worker("weigh"))
    async with traced() as server:
        await server.post("/agent/deploy", {"agentConfig": helper})
        asking = agent_task(name="helper", prompt="private prompt")
        id = await start(server, [asking], f"00-{TRACE}-{CALLER}-01")
        polled = await server.poll("weigh")
        await server.workflow(
            polled["workflowInstanceId"], lambda run: run["tasks"][1]["status"] == "COMPLETED"
        )
        await server.restart()
        await server.report(polled, output={"kg": "private"})
        assert (await server.ended(id))["status"] == "COMPLETED"
    assert collector.family() == [
        ("chat test", "invoke_agent helper"),
        ("chat test", "invoke_agent helper"),
        ("execute_tool fetch", "invoke_agent helper"),
        ("execute_tool weigh", "invoke_agent helper"),
        ("invoke_agent helper", "task agent"),
        ("invoke_workflow test", CALLER),
        ("task agent", "invoke_workflow test"),
    ]
    assert {(s.trace, s.service, s.failed) for s in collector.spans} == {(TRACE, "tenuto", False)}
    assert sent_to(mock, "fetch") == [collector.one("execute_tool fetch").traceparent]
    assert polled["traceparent"] == collector.one("execute_tool weigh").traceparent
    assert collector.one("invoke_agent helper").attributes["tenuto.owner.id"] == id
    chat = collector.spans[0].attributes
    assert chat["gen_ai.provider.name"] == "openai"
    assert (chat["gen_ai.usage.input_tokens"], chat["gen_ai.usage.output_tokens"]) == (10, 5)
    assert not any("private" in span.whole for span in collector.spans)


async def test_an_mcp_server_is_given_the_span_of_its_call(traced, mock, collector):
    mock.script(calls(("add", {})), "Done")
    async with traced() as server:
        await agents.run(server, agents.config(mcp(mock, "add")))
    [call] = [each for each in mock.tool_calls if "tools/call" in str(each["body"])]
    traceparent = collector.one("execute_tool add").traceparent
    assert call["headers"]["traceparent"] == traceparent
    assert call["body"]["params"]["_meta"]["traceparent"] == traceparent


async def test_an_a2a_peer_continues_the_trace(traced, mock, collector):
    mock.script("Hello")
    async with traced(a2a=True) as server:
        await server.post("/agent/deploy", {"agentConfig": agents.config()})
        inputs = {"agentUrl": f"{server.url}/api/a2a/agent/helper", "text": "Hi"}
        id = await server.start([task("peer", "AGENT", inputs)])
        assert (await server.ended(id))["status"] == "COMPLETED"
    assert ("invoke_agent helper", "task peer") in collector.family()
    assert len({span.trace for span in collector.spans}) == 1


async def test_an_agent_that_a_worker_starts_stays_in_the_trace(traced, mock, collector):
    mock.script("Hello")
    async with traced(remote_tasks=["AGENT"]) as server:
        settings = WorkerSettings(server=f"{server.url}/api", environ={})
        working = asyncio.create_task(work(settings, asyncio.Event()))
        await server.ended(
            await server.start([agent_task(agentConfig=agents.config(), prompt="Go")])
        )
        working.cancel()
        await asyncio.wait([working])
    assert ("invoke_agent helper", "task agent") in collector.family()


async def test_a_function_is_given_its_span(traced, collector):
    @tenuto.worker
    def look(context: tenuto.Context) -> dict:
        return {"seen": context.traceparent}

    async with traced(functions=load_workers([look])) as server:
        ended = await server.ended(await server.start([task("look")]))
    assert ended["output"] == {"seen": collector.one("task look").traceparent}


async def test_a_failure_its_workflow_and_a_retry_stay_in_the_trace(traced, collector):
    async with traced() as server:
        await server.post("/metadata/workflow", {"name": "mend", "tasks": [task("tidy")]})
        id = await server.start([task("work")], failureWorkflow="mend")
        polled = await server.poll("work")
        await server.report(polled, "FAILED_WITH_TERMINAL_ERROR", reasonForIncompletion="private")
        await server.report(await server.poll("tidy"))
        await server.post(f"/workflow/{id}/retry")
        await server.report(await server.poll("work"))
    runs = [span for span in collector.spans if span.name == "invoke_workflow test"]
    assert [run.attributes.get("error.type") for run in runs] == ["FAILED", None]
    attempts = [span for span in collector.spans if span.name == "task work"]
    assert [(a.parent, a.failed) for a in attempts] == [(runs[0].id, True), (runs[1].id, False)]
    assert collector.one("invoke_workflow mend").parent == attempts[0].id
    assert len({span.trace for span in collector.spans}) == 1
    assert not any("private" in span.whole for span in collector.spans)


async def test_a_trace_that_its_caller_does_not_sample_is_only_passed_on(traced, collector):
    async with traced() as server:
        await start(server, [task("work")], f"00-{TRACE}-{CALLER}-00")
        await server.report(polled := await server.poll("work"))
    assert polled["traceparent"].startswith(f"00-{TRACE}-")
    assert polled["traceparent"].endswith("-00")
    assert collector.spans == []


async def test_a_malformed_traceparent_begins_a_new_trace(traced, collector):
    malformed = [
        "nonsense",
        f"ff-{TRACE}-{CALLER}-01",
        f"00-{TRACE}-{CALLER}-01-more",
        f"00-{'0' * 32}-{CALLER}-01",
        f"00-{TRACE}-{'0' * 16}-01",
    ]
    async with traced() as server:
        for traceparent in malformed:
            await server.ended(await start(server, [task("set", "SET_VARIABLE")], traceparent))
    roots = {span.trace for span in collector.spans if not span.parent}
    assert len(roots - {TRACE}) == len(malformed)


async def test_with_traces_off_nothing_is_passed_on(server, mock):
    fetch = task("fetch", "HTTP", {"uri": f"{mock.url}/tool/fetch", "method": "GET"})
    await start(server, [fetch, task("work")], f"00-{TRACE}-{CALLER}-01")
    assert "traceparent" not in await server.poll("work")
    assert sent_to(mock, "fetch") == [None]


async def test_with_traces_off_opentelemetry_is_not_imported(tmp_path):
    script = """
import asyncio, sys
from tenuto import app
async def main():
    async with app.running(await app.open_store(sys.argv[1]), app.Settings()) as running:
        async with app.listening(running, "127.0.0.1", 0):
            assert "opentelemetry" not in sys.modules
asyncio.run(main())
"""
    command = [sys.executable, "-c", script, str(tmp_path / "off.db")]
    process = await asyncio.create_subprocess_exec(*command, env=clean_environment())
    assert await process.wait() == 0


async def test_an_endpoint_must_be_a_url(db):
    server = Server(db, otlp_endpoint="localhost:4318")
    async with server.http:
        with pytest.raises(InvalidError, match="--otlp-endpoint must be an http or https URL"):
            await server.boot()


@pytest.mark.full
async def test_the_command_takes_an_endpoint_and_a_service_name(postgres_db, collector):
    env = {"TENUTO_OTLP_ENDPOINT": collector.url, "OTEL_SERVICE_NAME": "shop"}
    async with ServerProcess(postgres_db, env) as server:
        await server.ended(await server.start([task("set", "SET_VARIABLE")]))
        await server.halt(signal.SIGTERM)
    assert collector.one("invoke_workflow test").service == "shop"
