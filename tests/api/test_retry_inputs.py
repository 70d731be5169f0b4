"""What a task is sent when it is done again. One idempotency key never carries two bodies."""

import pytest
from aiohttp import web

from tests.support import agents
from tests.support.api import agent_task, by_ref, task
from tests.support.children import sub
from tests.support.mock import failure
from tests.support.teams import child
from tests.support.workflows import fork


@pytest.fixture
def payment(mock):
    """The input of a call to a service that refuses every payment."""
    mock.tools["pay"] = lambda _: web.Response(status=500)

    def payment(amount, **more):
        body = {"amount": amount, **more}
        return {"uri": f"{mock.url}/tool/pay", "method": "POST", "body": body}

    return payment


def retried(times):
    return {"taskDefinition": {"name": "pay", "retryCount": times, "retryDelaySeconds": 0}}


def paid(mock):
    """Each call's amount, with a number for its key."""
    keys = [call["headers"]["Idempotency-Key"] for call in mock.tool_calls]
    distinct = list(dict.fromkeys(keys))
    amounts = [call["body"]["amount"] for call in mock.tool_calls]
    return [(amount, distinct.index(key)) for amount, key in zip(amounts, keys, strict=True)]


async def rerun(server, id, ref, **request):
    chosen = by_ref(await server.ended(id))[ref]["taskId"]
    await server.post(f"/workflow/{id}/rerun", {"reRunFromTaskId": chosen, **request})
    return await server.ended(id)


@pytest.mark.parametrize("type", ["HTTP", "DYNAMIC"])
async def test_a_correction_holds_for_every_later_attempt(server, mock, payment, type):
    inputs = payment("${workflow.input.amount}") | {"kind": "HTTP"}
    named_by = {"dynamicTaskNameParam": "kind"} if type == "DYNAMIC" else {}
    id = await server.start([task("pay", type, inputs, **retried(1), **named_by)], {"amount": 1000})
    await rerun(server, id, "pay", taskInput=payment(10))
    await server.restart()
    await server.post(f"/workflow/{id}/retry")
    await rerun(server, id, "pay")
    assert paid(mock) == [*[(1000, 0)] * 2, *[(10, 1)] * 3, *[(10, 2)] * 2]


async def test_a_new_workflow_input_replaces_only_what_it_alters_of_a_correction(
    server, mock, payment
):
    inputs = payment("${workflow.input.amount}", to="${workflow.input.to}")
    id = await server.start([task("pay", "HTTP", inputs)], {"amount": 1000, "to": "a"})
    await rerun(server, id, "pay", taskInput=payment(10, to="a"))
    await rerun(server, id, "pay", workflowInput={"amount": 1000, "to": "b"})
    await rerun(server, id, "pay", workflowInput={"amount": 20, "to": "b"})
    assert paid(mock) == [(1000, 0), (10, 1), (10, 2), (20, 3)]
    assert [call["body"]["to"] for call in mock.tool_calls] == ["a", "a", "b", "b"]


async def test_a_corrected_child_or_loop_stays_corrected(server):
    inner = task("work", inputs={"n": "${workflow.input.n}"}, retryCount=0)
    body = [sub("s", inner, inputs={"n": "${loop.output.loopItem}"})]
    id = await server.start([task("loop", "DO_WHILE", {"_items": [1, 2, 3]}, loopOver=body)])
    seen = []

    async def work(status):
        await server.report(polled := await server.poll("work"), status)
        seen.append(polled["inputData"]["n"])

    for ref, corrected in (("loop", {"_items": [4, 5]}), ("s__1", {"n": 6})):
        await work("FAILED")
        chosen = by_ref(await server.ended(id))[ref]["taskId"]
        await server.post(
            f"/workflow/{id}/rerun", {"reRunFromTaskId": chosen, "taskInput": corrected}
        )
    await work("FAILED")
    await server.ended(id)
    await server.post(f"/workflow/{id}/retry?resumeSubworkflowTasks=false")
    await work("COMPLETED")
    await work("COMPLETED")
    assert ((await server.ended(id))["status"], seen) == ("COMPLETED", [1, 4, 6, 6, 5])


async def test_a_rerun_keeps_an_input_whose_source_has_changed_since(server, mock, payment):
    pay = task("pay", "HTTP", payment("${workflow.variables.amount}"), optional=True)
    steps = [pay, task("set", "SET_VARIABLE", {"amount": 1000})]
    await rerun(server, await server.start(steps, variables={"amount": 10}), "pay")
    assert paid(mock) == [(10, 0), (10, 1)]


@pytest.mark.parametrize(
    ("status", "second"), [(500, (20, 1)), (504, (10, 0))], ids=["refused", "unknown"]
)
async def test_a_changed_input_is_a_new_call_unless_the_last_may_have_happened(
    server, mock, payment, status, second
):
    held = agents.Held(web.Response(status=status))
    mock.tools["pay"] = held
    pay = task("pay", "HTTP", payment("${workflow.variables.amount}"), **retried(1))
    change = [task("go"), task("set", "SET_VARIABLE", {"amount": 20})]
    id = await server.start(fork("f", [pay], change), variables={"amount": 10})
    await held.reached.wait()
    mock.tools["pay"] = lambda _: {}
    await server.report(await server.poll("go"))
    held.release()
    assert (await server.ended(id))["status"] == "COMPLETED"
    assert paid(mock) == [(10, 0), second]


async def test_an_input_that_names_its_attempt_has_a_key_for_each(server, mock, payment):
    id = await server.start([task("pay", "HTTP", payment("${CPEWF_TASK_ID}"), **retried(1))])
    await server.ended(id)
    await server.post(f"/workflow/{id}/retry")
    attempts = (await server.ended(id))["tasks"]
    assert paid(mock) == [(attempts[n]["taskId"], n) for n in range(3)]


async def test_an_agent_task_keeps_its_prompt_and_so_its_run(server, mock):
    mock.script(failure(401))
    await server.post("/agent/deploy", {"agentConfig": agents.config()})
    id = await server.start([agent_task(name="helper", prompt="${CPEWF_TASK_ID}") | retried(1)])
    first, second = (await server.ended(id))["tasks"]
    assert (second["inputData"], len(mock.requests)) == (first["inputData"], 1)


async def test_a_gate_that_is_asked_twice_in_a_turn_has_two_keys(server, mock):
    mock.brain = lambda _: "Done"
    members = [child(name, gate={"taskName": "gate"}) for name in "abc"]
    await agents.start(server, {"name": "line", "strategy": "sequential", "agents": members})
    keys = set()
    for _ in range(2):
        await server.report(asked := await server.poll("gate"), output={"decision": "continue"})
        keys.add((asked["referenceTaskName"], asked["iteration"], asked["epoch"]))
    assert len(keys) == 2
