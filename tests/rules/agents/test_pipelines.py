"""Teams that work in sequence or in parallel, and what all teams have in common."""

import pytest

from tests.support.agents import Held, ended, http, last_said, run, start, worker
from tests.support.mock import calls, failure
from tests.support.teams import asked_of, child, delegator

NO_SECRETS = {"name": "clean", "guardrailType": "regex", "patterns": ["secret"], "message": "Hush"}


def team(strategy, *members, **fields):
    """As the SDK sends one that has no model."""
    agents = [child(each) if isinstance(each, str) else each for each in members]
    return {"name": "team", "strategy": strategy, "agents": agents, "external": True, **fields}


async def refs(server, status):
    tasks = (await server.get(f"/workflow/{status['executionId']}"))["tasks"]
    return [(task["referenceTaskName"], task["taskType"]) for task in tasks]


async def test_each_stage_gets_the_prompt_and_the_output_before_it(server, mock):
    mock.script("Facts", "Draft", "Final")
    status = await run(server, team("sequential", "ann", "bob", "cy", maxTurns=1))
    assert status["output"] == {"result": "Final", "finishReason": "STOP", "context": {}}
    later = [f"Go\n\nPrevious agent output:\n{text}" for text in ("Facts", "Draft")]
    assert [last_said(request) for request in mock.requests] == ["Go", *later]
    assert (await refs(server, status))[1] == ("team_step_1_bob", "SUB_WORKFLOW")


@pytest.mark.parametrize(("exact", "result"), [(True, "Final"), (False, "no issues")])
async def test_a_text_gate_stops_the_pipeline(server, mock, exact, result):
    mock.script("no issues", "Final")
    gate = {"type": "text_contains", "text": "NO ISSUES", "caseSensitive": exact}
    status = await run(server, team("sequential", child("ann", gate=gate), "bob"))
    assert status["output"]["result"] == result


async def test_a_members_workers_are_in_the_runs_domain_and_context_keeps_its_types(server, mock):
    mock.script(calls(("count", {})), "Counted", "Final")
    ann = child("ann", worker("count", stateful=True), worker("plain"), gate={"taskName": "check"})
    bob = child("bob", callbacks=[{"position": "after_agent", "taskName": "watch"}])
    id = await start(server, team("sequential", ann, bob), runId="mine", context={"user": 7})
    domains = (await server.get(f"/workflow/{id}"))["taskToDomain"]
    assert domains == dict.fromkeys(["count", "check", "watch"], "mine")
    outputs = {"count": {"_state_updates": {"sum": [1]}}, "check": {"decision": "go"}, "watch": {}}
    for name, output in outputs.items():
        await server.report(await server.poll(name, domain="mine"), "COMPLETED", output)
    assert (await ended(server, id))["output"]["context"] == {"user": 7, "sum": [1]}
    assert last_said(mock.requests[2]).startswith('Context: {"user":7,"sum":[1]}')


async def test_parallel_members_work_at_once_and_answer_in_their_order(server, mock):
    slow = Held("Slow")
    mock.brain = lambda request: slow if request["model"] == "ann" else "Quick"
    id = await start(server, team("parallel", "ann", "bob"), context={"n": 1})
    await server.task(id, "team_parallel_1_bob", lambda task: task["status"] == "COMPLETED")
    slow.release()
    status = await ended(server, id)
    assert status["output"] == {
        "result": "[ann]: Slow\n\n[bob]: Quick",
        "subResults": {"ann": "Slow", "bob": "Quick"},
        "finishReason": "STOP",
        "context": {"n": 1, "ann": {"n": 1}, "bob": {"n": 1}},
    }
    assert (await refs(server, status))[0][1] == "FORK"


@pytest.mark.parametrize("strategy", ["sequential", "parallel"])
async def test_a_failed_member_fails_the_team_and_a_retry_repeats_only_it(server, mock, strategy):
    refusal = Held(failure(400, "No muse"))
    mock.brain = lambda request: refusal if request["model"] == "bob" else "Facts"
    id = await start(server, team(strategy, "ann", "bob"))
    first = "team_step_0_ann" if strategy == "sequential" else "team_parallel_0_ann"
    await server.task(id, first, lambda task: task["status"] == "COMPLETED")
    refusal.release()
    assert "No muse" in (await ended(server, id))["reasonForIncompletion"]
    mock.brain = delegator
    await server.post(f"/workflow/{id}/retry")
    assert (await ended(server, id))["output"]["result"].endswith("bob is done")
    assert len(asked_of(mock, "ann")) == 1


async def test_members_may_be_deployed_agents_or_teams(server, mock):
    mock.brain = delegator
    await server.post("/agent/deploy", {"agentConfig": child("ann")})
    inner = team("parallel", {"name": "ann", "external": True}, "bob", name="inner")
    await run(server, team("sequential", inner, "cy"))
    assert last_said(*asked_of(mock, "cy")).endswith("[ann]: ann is done\n\n[bob]: bob is done")


async def test_a_member_may_be_a_workflow(server):
    tasks = [{"name": "idle", "taskReferenceName": "idle", "type": "NOOP"}]
    echo = {"heard": "${workflow.input.prompt}"}
    await server.post(
        "/metadata/workflow", {"name": "ear", "tasks": tasks, "outputParameters": echo}
    )
    status = await run(server, team("sequential", {"name": "ear", "external": True}))
    assert status["output"]["result"] == {"heard": "Go"}


async def test_an_answer_that_is_sent_back_goes_to_the_stage_that_gave_it(server, mock):
    mock.script("Facts", "A secret", "Nothing")
    guardrails = [NO_SECRETS | {"onFail": "retry"}]
    status = await run(server, team("sequential", "ann", "bob", guardrails=guardrails))
    assert status["output"]["result"] == "Nothing"
    again = last_said(asked_of(mock, "bob")[1])
    assert "Facts" in again and "Hush" in again


async def test_a_fixed_answer_does_not_survive_in_the_sub_results(server, mock):
    mock.script("A secret")
    fixer = {"name": "fixer", "guardrailType": "custom", "onFail": "fix", "taskName": "fixer"}
    id = await start(server, team("parallel", "ann", guardrails=[fixer]))
    fix = {"passed": False, "on_fail": "fix", "fixed_output": "***"}
    await server.report(await server.poll("fixer"), "COMPLETED", fix)
    assert "secret" not in str((await ended(server, id))["output"])


async def test_a_rejected_member_ends_the_team(server, mock):
    mock.brain = delegator
    id = await start(server, team("sequential", child("ann", http(mock, "pay", True)), "bob"))
    await server.agent(id)
    await server.post(f"/agent/{id}/respond", {"approved": False, "reason": "Too dear"})
    output = (await ended(server, id))["output"]
    assert (output["finishReason"], output["rejectionReason"]) == ("rejected", "Too dear")
    assert not asked_of(mock, "bob")


@pytest.mark.parametrize("members", [["ann"], ["ann", "bob"]])
async def test_a_signal_reaches_the_stage_at_work_and_later_ones_once(server, mock, members):
    mock.script(held := Held("Long"), "Short", "Final")
    id = await start(server, team("sequential", *members))
    await held.reached.wait()
    await server.post(f"/agent/{id}/signal", {"message": "Be brief"})
    held.release()
    await ended(server, id)
    heard = [last_said(request).count("Be brief") for request in mock.requests]
    assert heard == [0] + [1] * len(members)


async def test_no_stage_begins_after_a_stop(server, mock):
    mock.script(held := Held("Facts"))
    id = await start(server, team("sequential", "ann", "bob"))
    await held.reached.wait()
    await server.post(f"/agent/{id}/stop")
    held.release()
    assert (await ended(server, id))["output"]["finishReason"] == "STOPPED"


async def test_termination_is_checked_between_stages(server, mock):
    mock.script("All DONE")
    condition = {"type": "text_mention", "text": "done"}
    output = (await run(server, team("sequential", "ann", "bob", termination=condition)))["output"]
    assert (output["finishReason"], output["result"]) == ("STOP_CONDITION", "All DONE")


async def test_compile_shows_the_members_and_warns_of_idle_settings(server, caplog):
    agent = team("parallel", "ann", tools=[worker("spare")], instructions="Lead.")
    compiled = await server.post("/agent/compile", {"agentConfig": agent})
    [[member]] = compiled["workflowDef"]["tasks"][0]["loopOver"][0]["forkTasks"]
    assert member["subWorkflowParam"]["workflowDefinition"]["name"] == "ann"
    assert "have no effect: tools, instructions" in caplog.text


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (team("parallel", "ann", "ann"), "two children are named 'ann'"),
        (team("relay", "ann"), "'relay' is not supported"),
        (team("relay", "ann"), "use manual, handoff, parallel, plan_execute, random,"),
        (team("sequential"), "needs `agents`"),
        (team("sequential", {"name": "ann"}), "The child 'ann': `model` must be"),
        (team("sequential", child("ann", gate={}), "bob"), "either `text` or `taskName`"),
        ({"name": "ann", "external": True}, "can only be another's child"),
    ],
)
async def test_a_bad_team_is_refused(server, agent, cause):
    reply = await server.send("POST", "/agent/start", {"agentConfig": agent, "prompt": "Go"})
    assert reply.status == 400
    assert cause in reply.body["message"]
