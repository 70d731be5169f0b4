"""`plan_execute`: where a plan comes from, how it runs, and what follows when it cannot."""

import json

import pytest
from aiohttp import web

from tests.support.agents import Held, config, ended, http, last_said, run, start
from tests.support.api import agent_task, by_ref
from tests.support.plans import op, plan, planning, ref, step
from tests.support.teams import child

ONE = plan(step("a", op("echo", n=1)))
FALLBACK = child("rescuer")


@pytest.fixture
def made(mock):
    """The arguments of each call of `echo`, which answers with them."""
    made = []

    async def echo(request):
        made.append(await request.json())
        return made[-1]

    mock.tools["echo"] = echo
    return made


@pytest.fixture
def echo(mock, made):
    return http(mock, "echo")


def body(value):
    return value["response"]["body"]


async def test_steps_run_in_dependency_order_and_pass_on_their_values(server, mock, echo, made):
    fan = step("fan", op("echo", n=1), op("echo", n=2), parallel=True)
    steps = plan(step("sum", op("echo", of={"all": ref("fan")}), after=["fan", "nothing"]), fan)
    status = await run(server, planning(echo), static_plan=steps)
    assert [body(each) for each in made[2]["of"]["all"]] == [{"n": 1}, {"n": 2}]
    assert body(status["output"]["result"]) == made[2]
    assert not mock.requests
    assert (await server.task(status["executionId"], "boss_plan_exec"))["status"] == "COMPLETED"


@pytest.mark.parametrize("reply", ["{}", "```json\n{}\n```", 'With {"a": 1} in mind: {} Done.'])
async def test_a_plan_is_found_in_the_planners_reply(server, mock, echo, made, reply):
    mock.script(reply.replace("{}", json.dumps(ONE)))
    await run(server, planning(echo, plannerContext=[{"text": "Be frugal."}]))
    assert made == [{"n": 1}]
    for part in ("Go", "Be frugal.", "- echo", "## Plan schema"):
        assert part in last_said(mock.requests[0])


async def test_documents_are_fetched_for_the_planner(server, mock, echo):
    mock.script(json.dumps(ONE))
    mock.tools["rules"] = lambda _: {"rule": "Never on Sundays"}
    await server.call("PUT", "/secrets/WIKI", "open sesame")
    documents = [
        {"url": f"{mock.url}/tool/rules", "maxBytes": 14, "headers": {"X-Key": "${WIKI}"}},
        {"url": f"{mock.url}/nowhere", "required": False},
    ]
    await run(server, planning(echo, plannerContext=documents))
    assert "Never\n[doc truncated]\n\n[doc unavailable]" in last_said(mock.requests[0])
    assert "open sesame" in mock.tool_calls[0]["headers"]["X-Key"]


async def test_the_plan_source_is_asked_when_the_planner_has_no_plan(server, mock, echo, made):
    mock.script("No idea")
    await run(server, planning(echo, planSource=op("echo", **ONE)))
    assert made == [ONE, {"n": 1}]


@pytest.mark.parametrize(("written", "runs"), [('{"n": 2}', True), ('{"n": []}', 0), ("Two", 0)])
async def test_generated_arguments_must_fit_the_tool(server, mock, echo, made, written, runs):
    mock.script(written)
    echo["inputSchema"] = {"type": "object", "properties": {"n": {"type": "integer"}}}
    how = {"instructions": "Double it", "output_schema": '{"n": 0}', "context": ref("a")}
    steps = plan(*ONE["steps"], step("b", {"tool": "echo", "generate": how}, after=["a"]))
    status = await run(server, planning(echo), static_plan=steps)
    assert (status["status"], made[1:]) == (("COMPLETED", [{"n": 2}]) if runs else ("FAILED", []))
    assert '{"n":1}' in last_said(mock.requests[0])


@pytest.mark.parametrize(("n", "action", "ending"), [(5, "yes", "COMPLETED"), (1, "no", "FAILED")])
async def test_validation_picks_the_actions(server, echo, made, n, action, ending):
    check = op("echo", n=n) | {"success_condition": "$.response.body.n > 2"}
    actions = {"on_success": [op("echo", yes=1)], "on_failure": [op("echo", no=1)]}
    status = await run(server, planning(echo), static_plan=ONE | {"validation": [check]} | actions)
    assert (status["status"], made[2:]) == (ending, [{action: 1}])


async def test_an_invalid_plan_goes_to_the_fallback_or_fails_the_run(server, mock, echo, made):
    mock.script("Done by hand")
    steps = plan(step("a", op("echo")), step("b", op("HTTP")))
    failed = await run(server, planning(echo), static_plan=steps)
    assert "there is no tool 'HTTP'" in failed["reasonForIncompletion"]
    rescued = await run(server, planning(echo, fallback=FALLBACK), static_plan=steps)
    assert (rescued["output"]["result"], made) == ("Done by hand", [])
    for part in ("Go", '"steps"', "there is no tool 'HTTP'"):
        assert part in last_said(mock.requests[0])


@pytest.mark.parametrize("approved", [True, False])
async def test_a_step_waits_for_approval_at_the_root(server, mock, echo, made, approved):
    agent = planning(echo | {"approvalRequired": True}, fallback=FALLBACK)
    id = await start(server, agent, static_plan=ONE)
    waiting = await server.agent(id, lambda status: status["isWaiting"])
    assert (waiting["pendingTool"]["parameters"], made) == ({"n": 1}, [])
    await server.post(f"/agent/{id}/respond", {"approved": approved})
    reason = (await ended(server, id))["output"]["finishReason"]
    assert (reason, len(made)) == (("STOP", 1) if approved else ("rejected", 0))
    assert not mock.requests


async def test_a_guardrail_fails_the_plan(server, mock, echo, made):
    mock.script("Done by hand")
    guardrail = {"name": "no_ones", "guardrailType": "regex", "position": "input"}
    echo["guardrails"] = [guardrail | {"patterns": ["1"], "onFail": "retry"}]
    await run(server, planning(echo, fallback=FALLBACK), static_plan=ONE)
    assert ("no_ones" in last_said(mock.requests[0]), made) == (True, [])
    reply = await server.send("POST", "/agent/compile", {"agentConfig": planning(echo)})
    assert (reply.status, "`fallback`" in reply.body["message"]) == (400, True)


async def test_an_operators_retry_goes_on_from_the_failed_step(server, mock, echo, made):
    mock.tools["late"] = lambda _: web.Response(status=400)
    steps = plan(*ONE["steps"], step("b", op("late")), step("c", op("echo", n=3)))
    failed = await run(server, planning(echo, http(mock, "late")), static_plan=steps)
    assert "Step 'b' failed" in failed["reasonForIncompletion"]
    del mock.tools["late"]
    await server.post(f"/workflow/{failed['executionId']}/retry")
    assert (await ended(server, failed["executionId"]))["status"] == "COMPLETED"
    assert made == [{"n": 1}, {"n": 3}]


@pytest.mark.parametrize(
    ("command", "field", "value", "calls"),
    [("stop", "finishReason", "STOPPED", 0), ("signal", "unseenSignals", ["Hurry"], 1)],
)
async def test_a_plan_can_be_steered(server, mock, echo, made, command, field, value, calls):
    held = mock.tools["slow"] = Held({})
    steps = plan(step("first", op("slow")), *ONE["steps"])
    id = await start(server, planning(echo, http(mock, "slow")), static_plan=steps)
    await held.reached.wait()
    await server.post(f"/agent/{id}/{command}", {"message": "Hurry"})
    held.release()
    assert ((await ended(server, id))["output"][field], len(made)) == (value, calls)


async def test_a_worker_that_takes_the_session_id_is_given_it(server):
    note = {"name": "note", "inputSchema": {"properties": {"session_id": {"type": "string"}}}}
    id = await start(server, planning(note), static_plan=plan(step("a", op("note"))), sessionId="s")
    task = await server.poll("note")
    await server.report(task, output={"result": 0})
    assert task["inputData"]["session_id"] == "s"
    assert (await ended(server, id))["output"]["result"] == "0"


async def test_an_agent_task_takes_a_static_plan(server, echo, made):
    task = agent_task(agentConfig=planning(echo), prompt="Go", static_plan=ONE)
    workflow = await server.ended(await server.start([task]))
    assert (by_ref(workflow)["agent"]["status"], made) == ("COMPLETED", [{"n": 1}])


@pytest.mark.parametrize(
    ("steps", "error"),
    [
        (plan(), "no steps"),
        (plan(step("a")), "no operations"),
        (plan(*ONE["steps"] * 2), "Two steps"),
        (plan(step("a", op("echo"), after=["b"]), step("b", op("echo"), after=["a"])), "cycle"),
        (plan(step("a", op("echo", n=ref("a")), after=["a"])), "another step"),
        (plan(*ONE["steps"], step("b", op("echo", n=[ref("a")]))), "depends_on"),
        (
            plan(
                step("a", op("echo"), parallel=True), step("b", op("echo", n=ref("a")), after="a")
            ),
            "gives a list",
        ),
        (ONE | {"validation": [op("echo") | {"success_condition": "f()"}]}, "success_condition"),
    ],
)
async def test_inspection_names_what_is_invalid(server, echo, steps, error):
    echo["inputSchema"] = {"properties": {"n": {"type": "integer"}}}
    found = await server.post("/agent/inspect-plan", {"agentConfig": planning(echo), "plan": steps})
    assert error in found["error"]


async def test_a_plan_and_its_agent_are_described(server, echo):
    asked = {"agentConfig": planning(echo), "plan": plan(step("", op("echo"), after=["gone"]))}
    found = await server.post("/agent/inspect-plan", asked)
    assert [(t["name"], t["type"]) for t in found["workflowDef"]["tasks"]] == [("echo", "HTTP")]
    assert found["warnings"] == ["Step 'step_1' depends on 'gone', which is no step"]
    loop = (await server.post("/agent/compile", asked))["workflowDef"]["tasks"][0]["loopOver"]
    assert [t["taskReferenceName"] for t in loop] == ["boss_planner", "boss_plan_exec"]


@pytest.mark.parametrize(
    ("agent", "cause"),
    [(config(fallback=FALLBACK), "`fallback` needs"), (planning(), "needs `planner` and `tools`")],
)
async def test_a_config_that_cannot_plan_is_refused(server, agent, cause):
    reply = await server.send("POST", "/agent/compile", {"agentConfig": agent})
    assert (reply.status, cause in reply.body["message"]) == (400, True)
