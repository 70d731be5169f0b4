"""What the server does for functions: state, task names, changed signatures and clashes."""

import json
from typing import Annotated

import pytest
from pydantic import Field

from tenuto.handlers.functions import Function
from tenuto.model.handlers import Context
from tests.support import agents
from tests.support.agents import config, results, worker
from tests.support.api import agent_task
from tests.support.logins import lock, new_secret
from tests.support.mock import calls
from tests.support.recordings import replays_alike
from tests.support.servers import Server

STATE = {"customer": "c-7041"}


def own(name, task_name, **fields):
    return worker(name, config={"taskName": task_name} | fields.pop("config", {}), **fields)


def serving(db, mock, **functions):
    named = {name.replace("__", "."): each for name, each in functions.items()}
    return Server(db, mock.env, functions={n: Function(f, name=n) for n, f in named.items()})


async def test_state_reaches_functions_at_any_depth_and_no_model(db, mock):
    seen = []

    def who(context: Context):
        seen.append((dict(context.state), context.session, context.run_id))
        context.state.clear()

    child = config(own("who", "child.who"), name="child")
    below = {"name": "child", "toolType": "agent_tool", "config": {"agentConfig": child}}
    parent = config(own("who", "helper.who"), below, prefillTools=[{"toolName": "who"}])
    mock.script(calls(("child", {"request": "Hi"})), calls(("who", {})), "Found", "Done")
    async with serving(db, mock, helper__who=who) as server:
        inputs = {"agentConfig": parent, "prompt": "Go", "state": STATE, "sessionId": "s-1"}
        flow = await server.start([agent_task(agentType="conductor", **inputs)])
        polled = await server.poll("child.who")
        assert (polled["state"], polled["sessionId"]) == (STATE, "s-1")
        await server.report(polled)
        id = (await server.ended(flow))["output"]["executionId"]
        sent = await server.get(f"/agent/{id}/model-calls")
    assert seen == [(STATE, "s-1", id)]
    assert [call["agentName"] for call in sent] == ["helper", "child", "child", "helper"]
    assert [tool["name"] for tool in sent[1]["tools"]] == ["who"]
    for call, request in zip(sent, mock.requests, strict=True):
        assert call["messages"][-1]["message"] == request["messages"][-1]["content"]
    assert STATE["customer"] not in json.dumps(mock.requests)


async def test_each_agent_has_its_own_function_and_a_model_can_mend_its_arguments(db, mock):
    def refund(amount: Annotated[int, Field(gt=0)]):
        return f"paid {amount}"

    mock.script(calls(("refund", {"amount": -5})), calls(("refund", {"amount": 5})), "Done")
    async with serving(db, mock, refund=lambda: "wrong", helper__refund=refund) as server:
        await agents.run(server, config(own("refund", "helper.refund")))
    refused, paid = results(mock.requests[-1])
    assert "amount" in refused["error"]
    assert paid == {"result": "paid 5"}


@pytest.mark.parametrize("task_name", ["helper.refund", "refund"])
async def test_a_signature_that_changed_during_a_pause_reaches_the_model(db, mock, task_name):
    def before(order: int): ...

    def after(order: str, reason: str):
        """Pay back."""
        return reason

    tool = worker("refund") if task_name == "refund" else own("refund", task_name)
    arguments = {"order": "A-1", "reason": "torn"}
    mock.script(calls(("ask", {"question": "Sure?"})), calls(("refund", arguments)), "Done")
    async with serving(db, mock, **{task_name: before}) as server:
        id = await agents.start(server, config(tool, agents.human()))
        await server.agent(id)
    async with serving(db, mock, **{task_name: after}) as server:
        await server.post(f"/agent/{id}/respond", {"result": "Yes"})
        await agents.ended(server, id)
        sent = await server.get(f"/agent/{id}/model-calls")
        await replays_alike(server, id)
    first, second, _ = (request["tools"][0]["function"] for request in mock.requests)
    assert first["parameters"]["required"] == ["order"]
    assert (second["description"], second["parameters"]["required"]) == ("Pay back.", [*arguments])
    assert [len(call["tools"][0]["inputSchema"]["required"]) for call in sent] == [1, 2, 2]
    assert results(mock.requests[-1])[-1] == {"result": "torn"}


async def test_a_clash_of_global_names_is_reported(db, mock, caplog):
    def refund(order: str):
        """Pay back."""

    def deploying(description, argument):
        schema = {"type": "object", "properties": {argument: {"type": "string"}}}
        return {
            "agentConfig": config(worker("refund", description=description, inputSchema=schema))
        }

    async with serving(db, mock, refund=refund) as server:
        assert (await server.post("/agent/deploy", deploying("Pay back.", "order")))[
            "warnings"
        ] == []
        other = await server.post("/agent/deploy", deploying("Void a ticket.", "order"))
        assert "own function 'refund'" in other["warnings"][0]
        refused = await server.send(
            "POST", "/agent/start", deploying("", "seat") | {"prompt": "Go"}
        )
        assert refused.status == 400
        await server.get("/tasks/poll/batch/refund", workerid="sdk", timeout=1)
    assert "The worker 'sdk' polls for 'refund'" in caplog.text


async def test_a_task_name_is_held_to_the_rules_of_other_workers(db, mock):
    mock.script(calls(("pay", {})), "Done")
    async with Server(db, mock.env | {"CONDUCTOR_SECRET_BANK": "hunter22"}) as server:
        for name in ("HTTP", "domain:pay"):
            body = {"agentConfig": config(own("pay", name)), "prompt": "Go"}
            assert (await server.send("POST", "/agent/start", body)).status == 400
        await server.post("/metadata/taskdefs", [{"name": "shop.pay", "runtimeMetadata": ["BANK"]}])
        id = await agents.start(server, config(own("pay", "shop.pay")))
        status = await server.agent(id, lambda status: status.get("missingWorkers"))
        assert status["missingWorkers"] == ["shop.pay"]
        await lock(server)
        ungranted = {"Authorization": f"Bearer {await new_secret(server, 'worker')}"}
        refused = await server.send("GET", "/tasks/poll/batch/shop.pay", headers=ungranted)
        assert refused.status == 403
        polled = await server.poll("shop.pay")
    assert (polled["taskDefName"], polled["runtimeMetadata"]) == ("shop.pay", {"BANK": "hunter22"})
