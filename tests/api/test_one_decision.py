"""An agent's pause, and the workflow's HUMAN task that relays it, are one decision."""

import pytest

from tests.support.agents import config, http, human
from tests.support.api import agent_task, by_ref, eventually, task
from tests.support.mock import calls
from tests.support.pauses import answer, pauses_of
from tests.support.servers import Server

REFUND = calls(("refund", {"order": 1}))
REVIEW = task("review", "HUMAN", {"question": "${agent.output.text}"})


def clerk(mock):
    return config(http(mock, "refund", gated=True), human())


def starting(agent):
    return agent_task(agentConfig=agent, prompt="Go")


def resuming(prompt="${review.output.response}", ref="resume", of="agent"):
    return agent_task(ref, executionId=f"${{{of}.output.executionId}}", prompt=prompt)


def on_decision(**cases):
    given = {"decision": "${review.output.decision}"}
    how = {"evaluatorType": "value-param", "expression": "decision", "decisionCases": cases}
    return task("decide", "SWITCH", given, **how)


async def cards(server, id, *kinds):
    """The open pauses by kind, once they are of just these kinds."""

    async def check():
        found = await pauses_of(server, id)
        return sorted(each["kind"] for each in found) == sorted(kinds) and [found]

    return {each["kind"]: each for each in (await eventually(check))[0]}


@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize("kind", ["approval", "task"])
async def test_either_card_leads_to_the_same_end(server, mock, kind, approved):
    mock.script(REFUND, "Refunded")
    id = await server.start([starting(clerk(mock)), REVIEW, resuming()])
    both = await cards(server, id, "approval", "task")
    said = {"approved": approved} if kind == "approval" else "yes" if approved else "no"
    await answer(server, both[kind], response=said)

    workflow = await server.ended(id)
    assert workflow["status"] == "COMPLETED"
    assert workflow["output"]["output"]["finishReason"] == ("STOP" if approved else "rejected")
    assert workflow["output"].get("alreadySettled", False) is (kind == "approval")
    assert len(mock.tool_calls) == approved
    assert await pauses_of(server, id) == []
    assert (await server.get(f"/inbox/{both['task']['id']}"))["answeredBy"]


async def test_a_childs_card_settles_the_task_in_each_pass_of_a_loop(any_db, mock):
    mock.script(calls(("billing", {"request": "Refund"})), REFUND, calls(("ask", {})), "Ok", "Done")
    child = {"agentConfig": clerk(mock) | {"name": "billing"}}
    boss = config({"name": "billing", "toolType": "agent_tool", "config": child})
    loop = task("loop", "DO_WHILE", items="${workflow.input.twice}", loopOver=[REVIEW, resuming()])
    async with Server(any_db, mock.env) as server:
        id = await server.start([starting(boss), loop], {"twice": [1, 2]})
        approval = (await cards(server, id, "approval", "task"))["approval"]
        await answer(server, approval, verdicts={approval["calls"][0]["id"]: {"approved": True}})
        await server.task(id, "review__2")
        await answer(
            server, (await cards(server, id, "question", "task"))["question"], response="A"
        )
        tasks = by_ref(await server.ended(id))
    assert [tasks[f"review__{n}"]["outputData"]["response"] for n in (1, 2)] == ["yes", "A"]
    assert (tasks["resume__2"]["outputData"]["text"], len(mock.tool_calls)) == ("Done", 1)


async def test_a_task_that_starts_after_the_answer_asks_nobody(server, mock):
    mock.script(REFUND, "Refunded")
    keep = task("keep", "SET_VARIABLE", {"said": "${review.output.note}"})
    resume = resuming("${workflow.variables.said}")
    id = await server.start([starting(clerk(mock)), task("notify"), REVIEW, keep, resume])
    notify = await server.poll("notify")
    approval = (await cards(server, id, "approval"))["approval"]
    await answer(server, approval, response={"approved": True})
    await eventually(lambda: server.app.engine.read(id, lambda run: run.execution.settlements))
    await server.restart()
    await server.report(notify)
    assert (await server.ended(id))["output"]["text"] == "Refunded"


async def test_a_switch_hears_the_decision_in_its_own_words(server, mock):
    mock.script(REFUND, "Refunded")
    decide = on_decision(approve=[resuming("yes")], reject=[task("sorry", "NOOP")])
    id = await server.start([starting(clerk(mock)), REVIEW, decide])
    approval = (await cards(server, id, "approval", "task"))["approval"]
    await answer(server, approval, response={"approved": True})
    assert (await server.ended(id))["output"]["text"] == "Refunded"


async def test_a_no_that_the_workflow_keeps_to_itself_ends_the_agents_asking(server, mock):
    mock.script(REFUND)
    decide = on_decision(approve=[resuming("yes")], reject=[task("sorry", "NOOP")])
    id = await server.start([starting(clerk(mock)), REVIEW, decide])
    both = await cards(server, id, "approval", "task")
    await answer(server, both["task"], response={"decision": "reject"})
    assert (await server.ended(id))["status"] == "COMPLETED"
    await cards(server, id)
    assert (await answer(server, both["approval"], response={"approved": True})).status == 409
    assert not mock.tool_calls


async def test_a_task_about_something_else_is_left_to_its_own_reviewer(server, mock):
    mock.script(REFUND, "Refunded")
    wire = task("wire", "NOOP", {"amount": "${review.output.amount}"})
    id = await server.start([starting(clerk(mock)), REVIEW, wire, resuming("yes")])
    both = await cards(server, id, "approval", "task")
    await answer(server, both["approval"], response={"approved": True})
    await eventually(lambda: server.app.engine.read(id, lambda run: run.execution.settlements))
    assert (await answer(server, both["task"], response={"amount": 5})).status == 200
    assert (await server.ended(id))["output"]["text"] == "Refunded"
    assert len(mock.tool_calls) == 1
