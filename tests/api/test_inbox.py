import pytest

from tests.support.agents import config, ended, http, human, last_said, results, start
from tests.support.api import agent_task, by_ref, eventually, task
from tests.support.mock import calls
from tests.support.pauses import answer
from tests.support.servers import ServerProcess

AMOUNT = {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}
YES, NO = {"approved": True}, {"approved": False}
TWO_REFUNDS = [("refund", {"amount": 10}), ("refund", {"amount": 20}), ("lookup", {})]


def shop(mock, **refund):
    gated = http(mock, "refund", gated=True) | {"inputSchema": AMOUNT} | refund
    return config(gated, http(mock, "lookup"), human())


async def waiting(server, count=1, **query):
    async def check():
        pauses = (await server.get("/inbox", **query))["pauses"]
        return len(pauses) == count and pauses

    return await eventually(check)


def verdicts(pause, *each):
    return {call["id"]: verdict for call, verdict in zip(pause["calls"], each, strict=False)}


def refunds(mock):
    return [call["body"]["amount"] for call in mock.tool_calls if call["name"] == "refund"]


@pytest.mark.full
async def test_a_pause_and_its_verdicts_outlast_kills(any_db, mock):
    mock.script(calls(*TWO_REFUNDS))
    mock.brain = lambda: "Done"
    async with ServerProcess(any_db, mock.env) as server:
        agent = shop(mock, onUnknownOutcome="retry")
        workflow = await server.start([agent_task(agentConfig=agent, prompt="Go")])
        await server.ended(workflow)
        [pause] = await waiting(server, executionId=workflow)
        await server.restart()
        assert await waiting(server) == [pause]
        given = verdicts(pause, YES | {"args": {"amount": 5}}, NO)
        first = await answer(server, pause, verdicts=given)
        await server.restart()
        assert (await ended(server, pause["executionId"]))["status"] == "COMPLETED"
        assert (await answer(server, pause, verdicts=given)).body == first.body
        assert (await answer(server, pause, response=YES)).status == 409
    assert set(refunds(mock)) == {5}


async def test_each_call_gets_its_own_verdict(server, mock):
    mock.script(calls(*TWO_REFUNDS), "Done")
    id = await start(server, shop(mock))
    [pause] = await waiting(server)
    assert [call["args"] for call in pause["calls"]] == [{"amount": 10}, {"amount": 20}]
    given = verdicts(pause, YES | {"args": {"amount": 5}}, NO | {"reason": "Too much"})
    settled = (await answer(server, pause, verdicts=given)).body
    assert settled["answeredBy"] == "api" and settled["answeredAt"] >= pause["openedAt"]
    await ended(server, id)
    assert refunds(mock) == [5] and len(mock.tool_calls) == 2
    assert results(mock.requests[1])[1]["feedback"] == "Too much"
    assert '{"amount":5}' in last_said(mock.requests[1])
    assert await server.get(f"/inbox/{pause['id']}") == settled
    assert await server.get("/inbox") == {"pauses": [], "totalHits": 0}


@pytest.mark.parametrize("plain", [False, True])
async def test_only_a_plain_no_ends_the_run(server, mock, plain):
    mock.script(calls(TWO_REFUNDS[0]), "Sorry")
    id = await start(server, shop(mock))
    [pause] = await waiting(server)
    body = {"response": NO} if plain else {"verdicts": verdicts(pause, NO)}
    await answer(server, pause, **body)
    await ended(server, id)
    assert len(mock.requests) == (1 if plain else 2) and not mock.tool_calls


async def test_edited_arguments_are_guarded_again(server, mock):
    guardrail = {"name": "cap", "guardrailType": "regex", "position": "input"}
    guardrail |= {"patterns": ["999"], "mode": "block", "onFail": "retry"}
    mock.script(calls(*TWO_REFUNDS), "Done")
    id = await start(server, shop(mock, guardrails=[guardrail]))
    [pause] = await waiting(server)
    await answer(server, pause, verdicts=verdicts(pause, YES | {"args": {"amount": 999}}, YES))
    await ended(server, id)
    assert refunds(mock) == [20]
    assert "'cap' blocked it" in results(mock.requests[1])[0]["error"]


async def test_a_bad_or_late_answer_is_refused(server, mock):
    mock.script(calls(*TWO_REFUNDS))
    id = await start(server, shop(mock))
    [pause] = await waiting(server)
    misfit = verdicts(pause, YES | {"args": {"amount": "all"}}, YES)
    for status, body in [
        (400, {}),
        (400, {"response": "yes"}),
        (400, {"verdicts": misfit}),
        (400, {"verdicts": verdicts(pause, {"approved": "no"}, YES)}),
        (400, {"verdicts": verdicts(pause, YES, YES) | {"other": YES}}),
        (409, {"verdicts": verdicts(pause, YES)}),
        (409, {"verdicts": verdicts(pause, YES, YES), "response": NO}),
    ]:
        assert (await answer(server, pause, **body)).status == status, body
    by_task = f"/tasks/{id}/{pause['taskRefName']}/COMPLETED"
    assert (await server.send("POST", by_task, {"verdicts": misfit})).status == 400
    assert (await answer(server, {"id": "nothing"}, response=YES)).status == 404
    assert (await server.send("GET", "/inbox?executionId=nothing")).status == 404
    assert await waiting(server) == [pause]
    await server.call("DELETE", f"/workflow/{id}")
    assert (await answer(server, pause, response=YES)).status == 409
    assert not mock.tool_calls


async def test_questions_are_paged_and_answered_in_any_order(server, mock):
    mock.script(calls(("ask", {"question": "Who?"}), ("ask", {"question": "When?"})), "Done")
    id = await start(server, shop(mock))
    who, when = await waiting(server, 2)
    assert (who["question"], when["question"]) == ("Who?", "When?")
    assert await server.get("/inbox", start=1, size=1) == {"pauses": [when], "totalHits": 2}
    for text, status in [("Now", 200), ("Now", 200), ("Later", 409)]:
        assert (await answer(server, when, response=text)).status == status
    await answer(server, who, response="Ada")
    await ended(server, id)
    assert results(mock.requests[1]) == [{"response": "Ada"}, {"response": "Now"}]


async def test_a_human_task_in_a_child_is_found_from_its_parent(server):
    human_task = task("sign", "HUMAN", {"question": "How much?", "responseSchema": AMOUNT})
    await server.post("/metadata/workflow", {"name": "child", "tasks": [human_task]})
    await server.start([task("unrelated", "HUMAN")])
    id = await server.start([task("sub", "SUB_WORKFLOW", subWorkflowParam={"name": "child"})])
    [pause] = await waiting(server, executionId=id)
    assert (pause["kind"], pause["question"]) == ("task", "How much?")
    for amount, status in [("all", 400), (3, 200), (3, 200), (4, 409)]:
        assert (await answer(server, pause, response={"amount": amount})).status == status
    assert (await server.ended(id))["output"]["amount"] == 3


async def test_an_agent_task_resumes_with_verdicts(server, mock):
    mock.script(calls(*TWO_REFUNDS), "Done")
    first = await server.start([agent_task(agentConfig=shop(mock), prompt="Go")])
    [pause] = await waiting(server, executionId=first)
    resume = {"executionId": pause["executionId"], "pauseId": pause["id"]}
    response = {"verdicts": verdicts(pause, NO, YES)}
    second = await server.start([agent_task(**resume, response=response)])
    assert by_ref(await server.ended(second))["agent"]["outputData"]["text"] == "Done"
    assert refunds(mock) == [20]
