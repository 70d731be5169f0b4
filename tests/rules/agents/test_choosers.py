"""`handoff` and `router`, and the summing-up that ends them."""

import pytest

from tests.support.agents import all_events, ended, http, last_said, results, run, start
from tests.support.mock import calls, failure
from tests.support.teams import asked_of, child

NO_SECRETS = {"name": "quiet", "guardrailType": "regex", "patterns": ["secret"], "onFail": "retry"}


def desk(*tools, **fields):
    members = [child("billing", instructions="Bills."), child("tech", description="Repairs")]
    return child("desk", *tools, **{"agents": members, "instructions": "Be kind."} | fields)


def routed(router, **fields):
    return desk(strategy="router", router=router, **fields)


async def refs(server, id):
    return [task["referenceTaskName"] for task in (await server.get(f"/workflow/{id}"))["tasks"]]


async def test_the_model_hands_off_until_done_and_then_sums_up(server, mock):
    mock.script("tech", "Fixed.", "**Billing**.", "Refunded.", "DONE", "All well.")
    id = await start(server, desk(maxTokens=77))
    events = await all_events(server, id)

    assert events[-1]["output"]["result"] == "All well."
    assert [e["target"] for e in events if e["type"] == "handoff"] == ["tech", "billing"]
    assert await refs(server, id) == [
        *("desk_router__1", "desk_handoff_1_tech__1", "desk_router__2"),
        *("desk_handoff_0_billing__2", "desk_router__3", "desk_final__3"),
    ]
    first, *_, last = asked_of(mock, "desk")
    assert "- billing: Bills.\n- tech: Repairs" in last_said(first)
    assert last_said(*asked_of(mock, "billing")) == "Go\n\n[tech]: Fixed."
    assert "[tech]: Fixed.\n\n[billing]: Refunded." in last_said(last)
    assert first["messages"][0]["content"] == last["messages"][0]["content"] == "Be kind."
    assert 77 in first.values() and 77 in last.values()


@pytest.mark.parametrize("choice", ["done.", "billing or tech", "tech is DONE", "technical"])
async def test_an_unclear_choice_counts_as_done(server, mock, choice):
    mock.script("tech", "Fixed.", choice)
    status = await run(server, desk(synthesize=False))
    assert status["output"]["result"] == "Go\n\n[tech]: Fixed."


async def test_the_last_turn_is_still_summed_up_but_only_once(server, mock):
    mock.script("tech", "Fixed.", "All well.", "tech", "Fixed.", "A secret")
    output = (await run(server, desk(maxTurns=1)))["output"]
    assert (output["result"], output["finishReason"]) == ("All well.", "MAX_TURNS")
    output = (await run(server, desk(maxTurns=1, guardrails=[NO_SECRETS])))["output"]
    assert (output["result"], len(mock.requests)) == (None, 6)


async def test_a_summing_up_that_is_sent_back_is_told_why(server, mock):
    mock.script("DONE", "A secret", "DONE", "Hello")
    assert (await run(server, desk(guardrails=[NO_SECRETS])))["output"]["result"] == "Hello"
    assert "not accepted" in last_said(mock.requests[3])


async def test_a_retry_goes_on_from_whichever_part_failed(server, mock):
    no = failure(400, "No")
    mock.script(no, "tech", no, "Fixed.", "DONE", no, "All well.")
    id = await start(server, desk())
    for _ in range(3):
        assert (await ended(server, id))["status"] == "FAILED"
        await server.post(f"/workflow/{id}/retry")
    assert (await ended(server, id))["output"]["result"] == "All well."


async def test_a_router_agent_chooses_with_its_own_model_and_no_tools(server, mock, caplog):
    mock.script("tech", "Fixed.", "DONE", "All well.")
    team = routed(child("triage", http(mock, "pay"), instructions="Sort."))
    await run(server, team)
    assert "have no effect: router.tools" in caplog.text
    assert [request["model"] for request in mock.requests] == ["triage", "tech", "triage", "desk"]
    assert mock.requests[0]["messages"][0]["content"] == "Sort."
    assert not mock.requests[0].get("tools")


async def test_a_transfer_drops_the_other_calls_and_runs_the_member_once(server, mock):
    mock.tools["pay"] = lambda _: {}
    transfers = [(f"desk_transfer_to_{name}", {}) for name in ("tech", "billing")]
    mock.script(calls(("pay", {})), calls(("pay", {}), *transfers), "Fixed.")
    status = await run(server, desk(http(mock, "pay")))

    assert status["output"]["result"] == {"direct": None, "billing": None, "tech": "Fixed."}
    assert (len(mock.tool_calls), last_said(mock.requests[2])) == (1, "Go")
    assert (await refs(server, status["executionId"]))[-1] == "desk_transfer_tech"


async def test_a_members_answer_that_is_sent_back_goes_to_the_teams_model(server, mock):
    mock.script(calls(("pay", {}), ("desk_transfer_to_tech", {})), "A secret", "Hello")
    status = await run(server, desk(http(mock, "pay"), guardrails=[NO_SECRETS]))
    assert status["output"]["result"] == {"direct": "Hello", "billing": None, "tech": None}
    assert len(results(mock.requests[2])) == 2
    assert mock.requests[2]["messages"][-2]["content"] == "A secret"


async def test_a_team_above_hears_the_answer_as_text(server, mock):
    mock.script("desk", "Hello", "DONE")
    status = await run(server, child("top", agents=[desk(http(mock, "pay"))], synthesize=False))
    assert status["output"]["result"] == "Go\n\n[desk]: Hello"


async def test_a_stop_spares_the_summing_up(server, mock):
    mock.script("clerk", calls(("pay", {})))
    id = await start(server, desk(agents=[child("clerk", http(mock, "pay", gated=True))]))
    await server.agent(id)
    await server.post(f"/agent/{id}/stop")
    assert (await ended(server, id))["output"]["finishReason"] == "STOPPED"
    assert len(mock.requests) == 2


@pytest.mark.parametrize(
    ("team", "cause"),
    [
        (desk(agents=[child("Done")]), "No member can be named 'Done'"),
        (desk(agents=[child("desk_router")]), "two children are named 'desk_router'"),
        (desk({"name": "desk_transfer_to_tech"}), "Two tools are named"),
        (desk({"name": "pay"}, agents=[child("direct")]), "No member can be named 'direct'"),
        (routed(None), "needs a `router`"),
        (routed({"name": "triage", "model": "x"}), "`model` must be"),
    ],
)
async def test_a_team_that_cannot_work_is_refused(server, team, cause):
    reply = await server.send("POST", "/agent/start", {"agentConfig": team, "prompt": "Go"})
    assert (reply.status, cause in reply.body["message"]) == (400, True)


@pytest.mark.parametrize(
    ("team", "shown"),
    [
        (desk(), ["desk_router", "desk_handoff_1_tech", "desk_final"]),
        (routed({"taskName": "pick"}), ["pick", "desk_handoff_0_billing"]),
        (desk({"name": "pay"}), ["desk_llm", "desk_transfer_tech"]),
    ],
)
async def test_the_compiled_definition_shows_the_teams_tasks(server, team, shown):
    compiled = str(await server.post("/agent/compile", {"agentConfig": team}))
    assert [ref for ref in shown if f"'taskReferenceName': '{ref}'" in compiled] == shown
