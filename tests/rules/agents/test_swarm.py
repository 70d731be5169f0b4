"""A swarm: transfers, handoff rules and allowed transitions."""

import pytest

from tests.support.agents import ended, http, last_said, run, start
from tests.support.mock import calls, offered
from tests.support.teams import asked_of, child


def swarm(*tools, refunds=None, **fields):
    members = [refunds or child("refunds"), child("legal", description="Knows the law.")]
    return child("desk", *tools, strategy="swarm", agents=members, **{"synthesize": False} | fields)


def transfer(speaker, target, message="Yours"):
    return f"{speaker}_transfer_to_{target}", {"message": message}


def mention(text, target):
    return {"type": "on_text_mention", "text": text, "target": target}


def on_result(tool, target, **fields):
    return {"type": "on_tool_result", "toolName": tool, "target": target, **fields}


def speakers(mock):
    return [request["model"] for request in mock.requests]


async def test_members_pass_the_conversation_on_and_the_parent_sums_up(server, mock):
    there, back = transfer("desk", "refunds", "Order 7"), transfer("refunds", "desk", "Paid")
    mock.script(calls(there), calls(back), "All done", "You have your money.")
    status = await run(server, swarm(http(mock, "look"), synthesize=True))

    assert status["output"]["result"] == "You have your money."
    assert speakers(mock) == ["desk", "refunds", "desk", "desk"]
    assert [offered(request) for request in mock.requests[:2]] == [
        ["look", "desk_transfer_to_refunds", "desk_transfer_to_legal"],
        ["refunds_transfer_to_desk", "refunds_transfer_to_legal"],
    ]
    assert last_said(mock.requests[1]) == "Go\n\n[desk]: Transferred to refunds: Order 7"
    assert "[desk]: All done" in last_said(mock.requests[3])
    await server.task(status["executionId"], "desk_agent_1_refunds__2")


async def test_the_first_transfer_beats_rules_and_the_rounds_other_calls_run(server, mock):
    looked = []
    mock.tools["look"] = lambda _: looked.append(1) or {}
    asked = calls(("look", {}), transfer("desk", "legal"), transfer("desk", "refunds"))
    mock.script(asked, "Lawful")
    await run(server, swarm(http(mock, "look"), handoffs=[on_result("look", "refunds")]))
    assert (speakers(mock), looked) == (["desk", "legal"], [1])


async def test_a_transfer_without_a_message_is_told_to_the_model(server, mock):
    mock.script(calls(("desk_transfer_to_legal", {})), "Never mind")
    assert (await run(server, swarm()))["output"]["result"] == "Go\n\n[desk]: Never mind"
    assert "message" in last_said(mock.requests[1])


async def test_the_first_mention_to_match_wins_and_nobody_hands_off_to_itself(server, mock):
    mock.script("Sue for a REFUND", "Your refund is made")
    await run(server, swarm(handoffs=[mention("refund", "refunds"), mention("sue", "legal")]))
    assert speakers(mock) == ["desk", "refunds"]


@pytest.mark.parametrize(
    ("fields", "second"),
    [({}, "legal"), ({"resultContains": "FRAUD"}, "legal"), ({"resultContains": "late"}, "desk")],
)
async def test_a_member_yields_straight_after_a_matching_result(server, mock, fields, second):
    mock.tools["look"] = lambda _: {"state": "fraud"}
    mock.script(calls(("look", {})), "Noted")
    await run(server, swarm(http(mock, "look"), handoffs=[on_result("look", "legal", **fields)]))
    assert speakers(mock) == ["desk", second]
    assert "fraud" in last_said(mock.requests[1])


async def test_allowed_transitions_limit_both_tools_and_rules(server, mock):
    mock.script("Sue for a refund", "Sue them")
    rules = [mention("sue", "legal"), mention("refund", "refunds")]
    await run(server, swarm(handoffs=rules, allowedTransitions={"desk": ["refunds"]}))
    assert [offered(request) for request in mock.requests] == [["desk_transfer_to_refunds"], []]
    assert speakers(mock) == ["desk", "refunds"]


async def test_endless_transfers_end_at_max_turns(server, mock):
    mock.brain = lambda request: calls((offered(request)[0], {"message": "No, you"}))
    status = await run(server, swarm(maxTurns=3))
    assert status["output"]["finishReason"] == "MAX_TURNS"
    assert speakers(mock) == ["desk", "refunds", "desk"]


async def test_a_termination_condition_ends_the_swarm_with_its_transcript(server, mock):
    mock.script(calls(transfer("desk", "legal", "Case closed")))
    agent = swarm(termination={"type": "text_mention", "text": "closed"})
    output = (await run(server, agent))["output"]
    assert output["finishReason"] == "STOP_CONDITION"
    assert output["result"] == "Go\n\n[desk]: Transferred to legal: Case closed"


async def test_a_members_guardrail_sees_its_message_but_its_output_type_does_not(server, mock):
    guardrail = {"name": "pins", "guardrailType": "regex", "patterns": ["1234"], "onFail": "retry"}
    refunds = child("refunds", guardrails=[guardrail], outputType={"schema": {"type": "object"}})
    tries = [calls(transfer("refunds", "legal", message)) for message in ("PIN 1234", "No PIN")]
    mock.script(calls(transfer("desk", "refunds")), *tries, "Lawful")
    await run(server, swarm(refunds=refunds))
    said = last_said(*asked_of(mock, "legal"))
    assert ("No PIN" in said, "1234" in said) == (True, False)


async def test_a_deployed_member_is_reached_by_transfer_and_left_by_rule(server, mock):
    await server.post("/agent/deploy", {"agentConfig": child("refunds")})
    mock.script(calls(transfer("desk", "refunds")), "They will sue", "Lawful")
    deployed = {"name": "refunds", "external": True}
    await run(server, swarm(refunds=deployed, handoffs=[mention("sue", "legal")]))
    assert speakers(mock) == ["desk", "refunds", "legal"]


async def test_the_parents_own_approval_is_answered_through_the_root(server, mock):
    mock.tools["pay"] = lambda _: {"paid": True}
    mock.script(calls(("pay", {})), "Paid")
    id = await start(server, swarm(http(mock, "pay", gated=True), requiredTools=["pay"]))
    assert (await server.agent(id))["pendingTool"]["tool_name"] == "pay"
    await server.post(f"/agent/{id}/respond", {"approved": True})
    assert (await ended(server, id))["output"]["result"] == "Go\n\n[desk]: Paid"


async def test_a_compiled_swarm_lists_its_members_and_workers(server):
    rule = {"type": "on_condition", "target": "legal", "taskName": "desk_handoff_legal"}
    agent = swarm({"name": "look"}, handoffs=[rule])
    compiled = await server.post("/agent/compile", {"agentConfig": agent})
    assert sorted(compiled["requiredWorkers"]) == ["desk_handoff_check", "look"]
    assert not compiled.get("warnings")
    speaker, check = compiled["workflowDef"]["tasks"][0]["loopOver"]
    assert list(speaker["decisionCases"]) == ["desk", "refunds", "legal"]
    assert check["name"] == "desk_handoff_check"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"handoffs": [mention("x", "sales")]}, "`handoffs[0].target` names 'sales'"),
        ({"handoffs": [mention("", "legal")]}, "needs a `text`"),
        ({"handoffs": [on_result("", "legal")]}, "needs a `toolName`"),
        ({"allowedTransitions": {"desk": ["sales"]}}, "`allowedTransitions` names 'sales'"),
        ({"refunds": child("desk")}, "two children are named 'desk'"),
    ],
)
async def test_a_bad_swarm_is_refused(server, fields, cause):
    request = {"agentConfig": swarm(**fields), "prompt": "Go"}
    reply = await server.send("POST", "/agent/start", request)
    assert reply.status == 400
    assert cause in reply.body["message"]
