"""A run outlives its model's context. The mock refuses a call or result that lost its pair."""

import json

from tests.support.agents import all_events, config, ended, http, last_said, run, start
from tests.support.mock import calls, failure, texts

TOO_LONG = failure(400, "context_length_exceeded")


def size(request):
    return len(json.dumps(request, ensure_ascii=False).encode())


def body(result):
    return json.loads(result)["response"]["body"]


def within(limit, *steps):
    """A model that takes its next step unless the request is over `limit` bytes."""
    left = iter(steps)
    return lambda request: TOO_LONG if size(request) > limit else next(left)


async def condensings(server, id):
    return [e for e in await all_events(server, id) if e["type"] == "context_condensed"]


async def test_a_result_too_long_for_the_model_is_clipped_and_stays_readable(server, mock):
    page = "start" + "é" * 150_000 + "end"
    mock.tools.update(read=lambda _: {"page": page}, count=lambda _: {"n": 7})
    mock.brain = within(100_000, calls(("read", {}), ("count", {})), "Done")
    agent = config(http(mock, "read"), http(mock, "count"), instructions="Be brief.")
    status = await run(server, agent)

    assert status["output"]["result"] == "Done"
    sizes = [size(request) for request in mock.requests[1:]]
    assert sizes == sorted(set(sizes), reverse=True)
    instructions, prompt, _, clipped, whole = texts(mock.requests[-1])
    assert (instructions, prompt, body(whole)) == ("Be brief.", "Go", {"n": 7})
    assert all(part in clipped for part in ("starté", "bytes left out", "éend"))
    assert len(mock.tool_calls) == 2
    events = await all_events(server, status["executionId"])
    assert {"page": page} in [e["result"]["response"]["body"] for e in events if "result" in e]


async def test_a_budget_is_kept_before_the_provider_has_to_refuse(server, mock):
    mock.tools["read"] = lambda _: {"page": "x" * 600}
    mock.script(*(calls(("read", {"n": n})) for n in range(20)), "Done")
    agent = config(http(mock, "read"), instructions="Be brief.", contextWindowBudget=2000)
    id = await start(server, agent)
    events = await condensings(server, id)

    assert max(map(size, mock.requests)) < 2000 * 4 * 1.1
    assert 1 < len(events) < 8  # between them the prefix stays as it is
    assert all(e["messagesAfter"] < e["messagesBefore"] and e["exchangesCondensed"] for e in events)
    instructions, prompt, digest, *_, newest = texts(mock.requests[-1])
    assert (instructions, prompt, body(newest)) == ("Be brief.", "Go", {"page": "x" * 600})
    assert "called read(" in digest
    shown = (await server.task(id, "helper_llm__21"))["inputData"]["messages"]
    assert shown[2]["message"] == digest


async def test_memory_gives_way_to_the_prompt(server, mock):
    earlier = [
        {"role": role, "message": f"{role} {n} " + "x" * 500}
        for n in range(20)
        for role in ("user", "assistant")
    ]
    mock.brain = within(8000, "Done")
    status = await run(server, config(instructions="Be brief.", memory={"messages": earlier}))

    assert status["output"]["result"] == "Done"
    instructions, digest, *_, newest, prompt = texts(mock.requests[-1])
    assert (instructions, newest, prompt) == ("Be brief.", earlier[-1]["message"], "Go")
    assert "user: user 1" in digest


async def test_a_sessions_earlier_turns_are_condensed_and_stay_readable(server, mock):
    answers = [f"Answer {n} " + "x" * 1000 for n in range(8)]
    mock.brain = within(5000, *answers)
    for n in range(8):
        status = await run(server, config(), prompt=f"Question {n}", sessionId="ada")
        assert status["output"]["result"] == answers[n]

    digest, *_, newest, prompt = texts(mock.requests[-1])
    assert ("user: Question 0" in digest, newest, prompt) == (True, answers[6], "Question 7")
    assert answers[0] in json.dumps(await server.get("/agent/sessions/ada"))


async def test_a_retry_after_condensing_sends_the_shorter_request(server, mock):
    mock.tools["read"] = lambda _: {"page": "x" * 9000}
    mock.script(calls(("read", {})), TOO_LONG, failure(401), "Done")
    id = (await run(server, config(http(mock, "read"))))["executionId"]
    await server.restart()
    await server.post(f"/workflow/{id}/retry")
    assert (await ended(server, id))["status"] == "COMPLETED"
    assert mock.requests[3] == mock.requests[2] != mock.requests[1]


async def test_a_run_fails_with_the_cause_once_nothing_more_can_go(server, mock):
    mock.tools["read"] = lambda _: {"page": "x" * 9000}
    mock.script(calls(("read", {})))
    mock.brain = lambda: TOO_LONG
    status = await run(server, config(http(mock, "read")))

    assert status["status"] == "FAILED"
    assert "too long for the model's context" in status["reasonForIncompletion"]
    tried = [last_said(request) for request in mock.requests]
    assert len(set(tried)) == len(tried) < 10


async def test_without_a_budget_the_models_own_window_is_kept(server, mock):
    memory = {"messages": [{"role": "user", "message": "x" * 1000}] * 40}
    mock.brain = lambda _: "Done"
    for model in ("gpt-4", "gpt-4o", "unlisted"):  # the first takes 8,192 tokens
        await run(server, config(model=f"openai/{model}", memory=memory))
    assert [size(request) < 8192 * 4 for request in mock.requests] == [True, False, False]
