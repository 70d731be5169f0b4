"""A careless model or provider cannot end or corrupt a run. The mock refuses any bad history."""

import json
import time
from random import Random

import pytest

from tests.support.agents import config, ended, http, human, last_said, results, run, start
from tests.support.mock import calls, failure, reply

GOOD_ARGUMENTS = {'{"n": 1}': {"n": 1}, "": {}, " ": {}, '{"s": "\\ud83d"}': {"s": "\ufffd"}}
BAD_ARGUMENTS = ['{"n": ', "[1]", "null", '"text"', "{'n': 1}", '{"n": NaN}', "{}{}", "[" * 3000]
BAD_NAMES = ["nothing", "", "web web", "é" * 99, "WEB", "\0"]


def raw_call(name, arguments, id="", **extra):
    return {"id": id, "function": {"name": name, "arguments": arguments}, **extra}


def careless_reply(random):
    """A reply that is no answer, and the arguments of those of its calls that deserve to run."""
    if random.random() < 0.35:
        return reply({"content": random.choice([None, "", " \n", []])}), []
    asked = [
        (
            random.choice(["web"] * 9 + BAD_NAMES),
            random.choice([*GOOD_ARGUMENTS] * 2 + BAD_ARGUMENTS),
        )
        for _ in range(random.randint(1, 4))
    ]
    message = {
        "content": random.choice([None, "", "Let me see \ud83d"]),
        "tool_calls": [raw_call(*c, random.choice(["", None, "same", "x" * 99])) for c in asked],
    }
    sound = [GOOD_ARGUMENTS[a] for name, a in asked if name == "web" and a in GOOD_ARGUMENTS]
    return reply(message, random.choice(["stop", "tool_calls", "odd"])), sound


@pytest.mark.parametrize("seed", range(3))
async def test_no_sequence_of_careless_replies_ends_a_run(server, mock, seed):
    random = Random(seed)
    for _ in range(10):
        replies, sound = zip(*(careless_reply(random) for _ in range(12)), strict=True)
        mock.tool_calls.clear()
        mock.script(*replies, "At last")
        assert (await run(server, config(http(mock, "web"))))["output"]["result"] == "At last"
        ran = [call["body"] for call in mock.tool_calls]
        assert sorted(ran, key=str) == sorted((a for each in sound for a in each), key=str)


async def test_half_a_character_in_arguments_is_not_sent_back(server, mock):
    mock.script(calls(("web", '{"s": "\\ud83d"}')), "Done")
    await run(server, config(http(mock, "web")))
    [call] = mock.requests[1]["messages"][1]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"s": "\ufffd"}


@pytest.mark.parametrize("arguments", ['{"amount": 10', ""])
async def test_a_truncated_call_does_not_run(server, mock, arguments):
    mock.script(calls(("web", {"n": 1}), ("web", arguments), finish="length"), "Done")
    await run(server, config(http(mock, "web")))
    assert [call["body"] for call in mock.tool_calls] == [{"n": 1}]
    assert "cut off" in results(mock.requests[1])[1]["error"]


@pytest.mark.parametrize("finish", ["length", "max_tokens"])
async def test_a_truncated_answer_is_continued(server, mock, finish):
    mock.script(reply({"content": "Once upon"}, finish), "", " a time")
    assert (await run(server, config()))["output"]["result"] == "Once upon a time"
    assert all("cut off" in last_said(request) for request in mock.requests[1:])


async def test_our_call_ids_and_unknown_fields_are_unchanged_by_a_restart(server, mock):
    asked = [raw_call("web", "", signature={"a": 1}), raw_call("web", "")]
    mock.script(reply({"tool_calls": asked, "reasoning_content": "Hm"}), calls(("ask", {})), "Done")
    id = await start(server, config(http(mock, "web"), human()))
    await server.agent(id)
    await server.restart()
    await server.post(f"/agent/{id}/respond", {"response": "Go on"})
    await ended(server, id)
    _, assistant, *answers = before = mock.requests[1]["messages"]
    assert mock.requests[2]["messages"][:4] == before
    assert [call["id"] for call in assistant["tool_calls"]] == [m["tool_call_id"] for m in answers]
    assert assistant["reasoning_content"] == "Hm"
    assert assistant["tool_calls"][0]["signature"] == {"a": 1}


async def test_an_invented_tool_is_not_queued_and_the_real_ones_are_listed(server, mock):
    mock.script(*(calls((name, {})) for name in ("web", "web", "magic", "web")), "Done")
    status = await run(server, config(http(mock, "web"), human()))
    assert status["output"]["result"] == "Done"
    assert "The tools are: web, ask" in results(mock.requests[3])[-1]["error"]
    tasks = (await server.ended(status["executionId"]))["tasks"]
    assert "magic" not in {task["taskType"] for task in tasks}


async def test_a_rate_limit_is_waited_out_across_a_restart_and_uses_no_turn(server, mock):
    mock.script(failure(429, "Slow down", {"Retry-After": "2"}), lambda: str(time.time()))
    began = time.time()
    id = await start(server, config(maxTurns=1))
    backoff = (await server.agent(id, lambda status: "backoff" in status))["backoff"]
    assert "Slow down" in backoff["reason"]
    await server.restart()
    called = float((await ended(server, id))["output"]["result"])
    assert called >= backoff["until"] / 1000 >= began + 2


@pytest.mark.parametrize(
    ("step", "cause"),
    [(failure(503, "Down"), "Down"), (reply({"content": "Half an ans"}, "abort"), "ABORT")],
)
async def test_a_providers_failure_counts_as_an_outage(server, mock, step, cause):
    mock.brain = lambda: step
    status = await server.agent(await start(server, config()), lambda status: "backoff" in status)
    assert cause in status["backoff"]["reason"]


async def test_a_refusal_that_waiting_cannot_cure_fails_at_once(server, mock):
    mock.script(failure(401, "Wrong key"), failure(400, "context_length_exceeded"))
    for model, cause in [
        ("openai/test", "401: Wrong key"),
        ("openai/test", "too long for the model's context"),
        ("nobody/test", "Unknown model provider 'nobody'"),
    ]:
        status = await run(server, config(model=model))
        assert status["status"] == "FAILED"
        assert cause in status["reasonForIncompletion"]
    assert len(mock.requests) == 2
