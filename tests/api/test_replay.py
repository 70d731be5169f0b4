import json

import pytest

from tenuto.model.errors import InvalidError
from tests.support.agents import Held, config, ended, http, human, run, start, worker
from tests.support.api import agent_task, task
from tests.support.mock import KEY, calls, failure
from tests.support.recordings import exported, replay, replays_alike
from tests.support.servers import Server
from tests.support.teams import as_tool, child, delegator


def changes(replayed):
    lines = replayed.difference.diff()[2:]
    return [f"{line[0]} {line[1:].strip()}" for line in lines if line[0] in "+-"]


async def recorded(server, agent, **request):
    return await exported(server, (await run(server, agent, **request))["executionId"])


async def test_models_tools_and_people_answer_from_the_file(server, mock):
    mock.script(calls(("ask", {"question": "Who?"}), ("find", {})), calls(("pay", {})), "Paid")
    id = await start(server, config(human(), worker("find"), http(mock, "pay", gated=True)))
    await server.report(await server.poll("find"), output={"owed": 3})
    for answer in ({"response": "Ann"}, {"approved": True, "reason": "Once only"}):
        await server.agent(id)
        await server.post(f"/agent/{id}/respond", answer)
    await ended(server, id)
    assert (await replays_alike(server, id)).requests == 7
    assert (len(mock.requests), len(mock.tool_calls)) == (3, 1)


async def test_the_diff_shows_the_line_that_changed(server, mock):
    mock.script("Hello")
    document = await recorded(server, config(instructions="Greet.\nBe brief.\nSign off."))
    replayed = await replay(document, config(instructions="Greet.\nBe long.\nSign off."))
    assert replayed.difference.summary.startswith("The request 'helper_llm__1' differs, in helper")
    assert changes(replayed) == [r"- Be brief.\n", r"+ Be long.\n"]


async def test_a_new_approval_a_lost_one_and_an_early_end_all_differ(server, mock):
    free, gated = config(http(mock, "pay")), config(http(mock, "pay", gated=True))
    mock.script(calls(("pay", {})), "Paid", calls(("pay", {})), "Paid")
    document = await recorded(server, free)
    assert "human__1' is not in the recording" in (await replay(document, gated)).difference.summary
    assert (await replay(document, free | {"maxTurns": 1})).difference
    assert not (await replay(document, free | {"maxTurns": 9})).difference

    id = await start(server, gated)
    await server.agent(id)
    await server.post(f"/agent/{id}/respond", {"approved": True})
    await ended(server, id)
    replayed = await replay(await exported(server, id), free)
    assert "human__1' was not made" in replayed.difference.summary


async def test_another_outcome_differs(server, mock):
    mock.script("Hello")
    document = await recorded(server, config())
    document["runs"][0]["outcome"]["output"]["result"] = "Goodbye"
    assert changes(await replay(document))[0].startswith('- "result": "Goodbye"')


async def test_a_workflow_brings_its_agents_and_their_children(server, mock):
    mock.brain = delegator
    lead = child("lead", as_tool(child("clerk", instructions="File it")))
    once_more = {"loopCondition": "$.again.iteration < 2", "loopOver": [task("pass", "NOOP")]}
    tasks = [agent_task(agentConfig=lead, prompt="Go"), task("again", "DO_WHILE", **once_more)]
    id = await server.start([*tasks, task("rest", "WAIT"), task("last", "NOOP")])
    await server.report(await server.task(id, "rest"))
    await server.ended(id)
    assert (await replays_alike(server, id)).runs == 3
    changed = child("lead", as_tool(child("clerk", instructions="Shred it")))
    replayed = await replay(await exported(server, id), changed)
    assert "in clerk" in replayed.difference.summary


async def test_lots_fall_as_they_fell(server, mock):
    mock.brain = delegator
    team = config(strategy="random", maxTurns=6, agents=[child(name) for name in "abcd"])
    id = (await run(server, team))["executionId"]
    assert (await replays_alike(server, id)).runs == 7


async def test_a_conversation_comes_with_its_past(server, mock):
    mock.script("Hello, Ann", "You are Ann")
    await run(server, config(), sessionId="s", prompt="I am Ann")
    document = await recorded(server, config(), sessionId="s")
    assert "I am Ann" in json.dumps(document["runs"][0]["past"])
    assert not (await replay(document, config())).difference


async def test_discovered_tools_come_from_the_file(server, mock):
    paths = {"/tool/stock": {"get": {"operationId": "stock"}}}
    mock.tools["spec"] = lambda _: {
        "openapi": "3.0.0",
        "servers": [{"url": mock.url}],
        "paths": paths,
    }
    agent = config({"name": "shop", "toolType": "api", "config": {"url": f"{mock.url}/tool/spec"}})
    mock.script(calls(("stock", {})), "In stock")
    replayed = await replay(await recorded(server, agent), agent)
    assert (replayed.difference, replayed.requests, len(mock.tool_calls)) == (None, 4, 2)


async def test_faulty_calls_and_a_failed_run_replay(server, mock):
    mock.script(calls(("find", "{oops"), ("no such", {})), "", failure(400))
    status = await run(server, config(worker("find")))
    assert status["status"] == "FAILED"
    assert (await replays_alike(server, status["executionId"])).requests == 3


async def test_a_signal_and_a_stop_come_when_they_came(server, mock):
    first, second = Held("One"), Held(calls(("find", {})))
    mock.script(first, second)
    id = await start(server, config(worker("find")))
    await first.reached.wait()
    await server.post(f"/agent/{id}/signal", {"message": "Think again"})
    first.release()
    await second.reached.wait()
    await server.post(f"/agent/{id}/stop")
    second.release()
    await ended(server, id)
    assert (await replays_alike(server, id)).requests == 2


async def test_a_live_or_terminated_run_replays_as_far_as_it_got(server, mock):
    mock.script(calls(("ask", {"question": "Who?"})))
    id = await start(server, config(human()))
    await server.agent(id)
    assert (await replays_alike(server, id)).requests == 2
    await server.call("DELETE", f"/workflow/{id}")
    assert (await replays_alike(server, id)).requests == 2


async def test_a_result_that_a_guardrail_blocked_stays_out_of_the_file(server, mock):
    guardrail = {"name": "cards", "guardrailType": "regex", "patterns": [r"\d{16}"]}
    mock.script(calls(("find", {})), "Nothing")
    id = await start(server, config(worker("find", guardrails=[guardrail | {"onFail": "retry"}])))
    await server.report(await server.poll("find"), output={"card": "4242" * 4})
    await ended(server, id)
    assert "4242" * 4 not in json.dumps(await exported(server, id))
    await replays_alike(server, id)


async def test_no_secret_is_in_the_file_even_if_a_tool_echoes_it(db, mock):
    headers = {"X-A": "${STORED}", "X-B": "${GIVEN}", "Authorization": "Bearer written-in-place"}
    tool = http(mock, "echo", headers=headers)
    tool["config"]["credentials"] = ["STORED", "GIVEN"]
    mock.script(calls(("echo", {})), f"My key is {KEY}")
    async with Server(db, mock.env | {"CONDUCTOR_SECRET_GIVEN": 'from"the-host'}) as server:
        await server.call("PUT", "/secrets/STORED", data="sealed-away")
        document = await recorded(server, config(tool))
    for secret in ("sealed-away", "the-host", "written-in-place"):
        assert secret in json.dumps(mock.tool_calls)
        assert secret not in json.dumps(document)
    assert KEY not in json.dumps(document)
    assert not (await replay(document)).difference
    assert not (await replay(document, config(tool))).difference


async def test_what_cannot_be_replayed_says_why(server, mock):
    mock.script("Hello")
    id = (await run(server, config()))["executionId"]
    document = await exported(server, id)
    with pytest.raises(InvalidError, match="format 3, and this release reads up to 2"):
        await replay(document | {"tenutoRecording": 3})
    with pytest.raises(InvalidError, match="not a file that `tenuto export` wrote"):
        await replay(config())
    with pytest.raises(InvalidError, match=r"no agent 'other'\. Its agents: helper"):
        await replay(document, child("other"))
    assert (await server.send("GET", "/workflow/nobody/export")).status == 404


@pytest.mark.parametrize("on_limit", ["fail", "ask"])
async def test_a_budget_ends_as_it_did(server, mock, on_limit):
    mock.script(calls(("pay", {})), "Paid")
    budget = {"maxModelCalls": 1, "onLimit": on_limit}
    id = await start(server, config(http(mock, "pay"), budget=budget))
    if (await server.agent(id))["isWaiting"]:
        await server.post(f"/agent/{id}/respond", {"approved": True})
    await ended(server, id)
    assert len(mock.requests) == (2 if on_limit == "ask" else 1)
    assert (await replays_alike(server, id)).requests == 3


async def test_verdicts_with_edited_arguments_replay(server, mock):
    mock.script(calls(("pay", {"euros": 9}), ("pay", {"euros": 8})), "Paid")
    id = await start(server, config(http(mock, "pay", gated=True)))
    pause = (await server.agent(id))["pendingTool"]["pauseId"]
    verdicts = {
        "call_1_0": {"approved": True, "args": {"euros": 1}},
        "call_1_1": {"approved": False},
    }
    await server.post(f"/inbox/{pause}/answer", {"verdicts": verdicts})
    await ended(server, id)
    assert (await replays_alike(server, id)).requests == 4


@pytest.mark.parametrize("strategy", ["sequential", "parallel", "handoff", "swarm"])
async def test_a_team_replays_on_its_own_config(server, mock, strategy):
    mock.brain = delegator
    team = config(strategy=strategy, maxTurns=3, agents=[child("a"), child("b")])
    document = await recorded(server, team)
    replayed = await replay(document, team)
    assert replayed.difference is None and replayed.runs > 1


async def test_branches_and_retries_end_in_their_recorded_order(server):
    retries = {"name": "left", "retryCount": 1, "retryDelaySeconds": 0}
    left = task("left", taskDefinition=retries)
    right = [task("right", optional=True), task("then", inputs={"saw": "${left.output.n}"})]
    fork = task("fork", "FORK_JOIN", forkTasks=[[left], right])
    id = await server.start([fork, task("join", "JOIN", joinOn=["left", "then"])])
    await server.report(await server.poll("left"), "FAILED")
    await server.report(await server.poll("left"), output={"n": 1})
    await server.report(await server.poll("right"), "FAILED_WITH_TERMINAL_ERROR")
    await server.report(await server.poll("then"))
    await server.ended(id)
    assert (await replays_alike(server, id)).requests == 4


@pytest.mark.parametrize("setting", ["ask", "fail"])
async def test_an_unknown_outcome_is_unknown_again(server, mock, setting):
    mock.script(calls(("charge", {})), "Done")
    held = mock.tools["charge"] = Held({})
    id = await start(server, config(http(mock, "charge") | {"onUnknownOutcome": setting}))
    await held.reached.wait()
    await server.restart()
    if (await server.agent(id))["isWaiting"]:
        await server.post(f"/agent/{id}/respond", {"happened": True, "result": {"paid": 5}})
    await ended(server, id)
    assert (await replays_alike(server, id)).requests >= 2
