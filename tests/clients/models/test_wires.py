"""Agents on a real server, against strict mocks of the vendors' own wire formats."""

import json
from importlib import import_module

import pytest

from tests.support import agents
from tests.support.mock import KEY
from tests.support.servers import Server
from tests.support.wires.anthropic import Anthropic
from tests.support.wires.gemini import Gemini
from tests.support.wires.responses import Azure, Responses
from tests.support.wires.vendor import COMPLETION_TOKENS, PROMPT_TOKENS, Turn

pytestmark = [
    pytest.mark.full,
    pytest.mark.filterwarnings("ignore:Model .* is deprecated"),  # a mock's model never retires
]

OSLO, ROME = ("weather", {"city": "Oslo"}), ("weather", {"city": "Rome"})
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
BUDGET = {"thinkingConfig": {"enabled": True, "budgetTokens": 2048}}
EFFORT = {"reasoningEffort": "high"}


def only(*vendors):
    return pytest.mark.parametrize("mock", vendors, indirect=True)


@pytest.fixture(scope="module", autouse=True)
def imported_sdks():
    """On a busy machine, importing one takes longer than a test waits for a run."""
    for vendor in ("anthropic", "google", "openai"):
        import_module(f"pydantic_ai.models.{vendor}")


@pytest.fixture(params=[Anthropic, Gemini, Responses])
async def mock(request):
    async with request.param() as mock:
        yield mock


def forecaster(mock, **fields):
    weather = agents.worker("weather", inputSchema=CITY)
    return agents.config(weather, model=mock.model, instructions="Be exact.", **fields)


async def answer_call(server, suffix=""):
    task = await server.poll("weather")
    await server.report(task, output={"sky": f"Rain in {task['inputData']['city']}{suffix}"})


async def result_of(server, id):
    status = await agents.ended(server, id)
    assert status["status"] == "COMPLETED", status.get("reasonForIncompletion")
    return status["output"]["result"]


async def first_attempts(server, mock):
    """The first model call of a new run, and the retry that waits after it."""
    id = await agents.start(server, forecaster(mock))
    run = await server.workflow(id, lambda run: run["tasks"][1:] or run["status"] != "RUNNING")
    assert run["tasks"][0]["status"] == "FAILED", run.get("reasonForIncompletion")
    return id, *run["tasks"][:2]


@only(Anthropic, Gemini, Responses, Azure)
async def test_a_round_of_parallel_calls(server, mock):
    mock.script(Turn("Let me look.", (OSLO, ROME)), Turn("Rain in both."))
    id = await agents.start(server, forecaster(mock))
    await answer_call(server)
    await answer_call(server)

    assert await result_of(server, id) == "Rain in both."
    first, second = mock.requests
    assert mock.instructions(first) == "Be exact."
    assert '"city"' in json.dumps(first["tools"])
    oslo, rome = mock.results(second)
    assert "Rain in Oslo" in oslo and "Rain in Rome" in rome
    assert json.dumps(second).count("Let me look.") == 1


async def test_live_text_has_no_thinking_and_no_arguments(server, mock, monkeypatch):
    offered = []
    monkeypatch.setattr(
        server.app.engine.live_text, "offer", lambda *call: offered.append(call[-1])
    )
    mock.script(Turn("Let me look.", (OSLO,), thought="Keep this to myself"))
    await agents.start(server, forecaster(mock))
    await server.poll("weather")
    assert [so_far() for so_far in offered] == ["Let me look."]


async def test_a_stream_is_joined_without_its_thinking_and_all_tokens_count(server, mock):
    mock.script(Turn("Blå himmel ☀ i dag", thought="Keep this to myself"))
    id = await agents.start(server, forecaster(mock, **EFFORT))

    assert await result_of(server, id) == "Blå himmel ☀ i dag"
    usage = (await server.task(id, "helper_llm__1"))["outputData"]
    assert (usage["promptTokens"], usage["completionTokens"]) == (PROMPT_TOKENS, COMPLETION_TOKENS)


async def test_an_answer_that_ran_out_of_tokens_is_continued(server, mock):
    mock.script(Turn("It will ra", out_of_tokens=True), Turn("in."))
    assert await result_of(server, await agents.start(server, forecaster(mock))) == "It will rain."


@pytest.mark.parametrize("ending", ["silence", "error"])
async def test_a_stream_that_breaks_off_is_no_answer(server, mock, ending):
    mock.script(Turn("It will ra", ending=ending), Turn("It will rain."))
    id, _, _ = await first_attempts(server, mock)

    assert await result_of(server, id) == "It will rain."
    assert mock.requests[0] == mock.requests[1]


async def test_a_rate_limit_is_waited_out_by_the_server_and_not_the_library(server, mock):
    mock.script(mock.rate_limit(40))
    _, _, retry = await first_attempts(server, mock)

    assert retry["status"] == "SCHEDULED"
    assert retry["startDelayInSeconds"] >= 40
    assert len(mock.requests) == 1


async def test_an_overloaded_provider_is_asked_again(server, mock):
    mock.script(mock.overloaded(), Turn("Back again."))
    id, failed, _ = await first_attempts(server, mock)

    assert "Overloaded" in failed["reasonForIncompletion"]
    assert await result_of(server, id) == "Back again."


async def test_a_wrong_key_fails_at_once_and_is_not_shown(db, mock):
    async with Server(db, mock.env | {mock.key_variable: "sk-revoked"}) as server:
        status = await agents.run(server, forecaster(mock))

    assert status["status"] == "FAILED"
    assert "key" in status["reasonForIncompletion"].lower()
    assert "sk-revoked" not in json.dumps(status)
    assert len(mock.requests) == 1


async def test_the_servers_key_is_not_sent_to_an_agents_own_address(server, mock, monkeypatch):
    monkeypatch.setenv(mock.key_variable, KEY)  # where the SDKs look for themselves
    for vendor in ("ANTHROPIC", "OPENAI"):
        monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", f"X-Gateway-Key: {KEY}")
    async with type(mock)() as other:
        status = await agents.run(server, forecaster(mock, baseUrl=other.url))

    assert status["status"] == "FAILED"
    assert [KEY in str(headers) for headers in other.request_headers] == [False]
    assert not mock.requests


async def test_an_overlong_context_is_condensed_and_keeps_its_thinking(server, mock):
    mock.script(Turn(calls=(OSLO,), thought="Look it up"), Turn("A lot of rain."))
    id = await agents.start(server, forecaster(mock, **EFFORT))
    await answer_call(server, " drip" * 30_000)

    assert await result_of(server, id) == "A lot of rain."
    _, refused, shorter = mock.requests
    assert len(json.dumps(refused)) > mock.window_bytes > len(json.dumps(shorter))
    assert mock.instructions(shorter) == "Be exact."
    assert mock.signatures(shorter) == list(mock.signed)


@pytest.mark.parametrize("thinking", [BUDGET, EFFORT], ids=["budget", "effort"])
async def test_thinking_is_sent_back_after_a_restart(server, mock, thinking):
    in_flight = agents.Held(Turn("Nobody hears this."))
    mock.script(
        Turn("Looking.", (OSLO,), thought="Oslo first"),
        in_flight,
        Turn(calls=(ROME,), thought="Then Rome"),
        Turn("Rain in both."),
    )
    id = await agents.start(server, forecaster(mock, **thinking))
    await answer_call(server)
    await in_flight.reached.wait()
    await server.restart()
    await answer_call(server)

    assert await result_of(server, id) == "Rain in both."
    _, lost, repeated, last = mock.requests
    assert repeated == lost
    assert len(mock.signed) == 2
    assert mock.signatures(last) == list(mock.signed)


async def test_a_call_of_an_invented_tool_leaves_a_history_that_is_accepted(server, mock):
    mock.script(Turn(calls=(("no such tool", {}),), thought="Guess"), Turn("Sorry."))

    assert (
        await result_of(server, await agents.start(server, forecaster(mock, **EFFORT))) == "Sorry."
    )
    [complaint] = mock.results(mock.requests[1])
    assert "weather" in complaint


async def request_for(server, mock, **fields):
    mock.script(Turn("Rain."))
    await result_of(server, await agents.start(server, forecaster(mock, **fields)))
    return mock.requests[-1]


@only(Anthropic)
async def test_anthropic_is_given_its_budget_and_asked_to_cache(server, mock):
    request = await request_for(
        server, mock, thinkingConfig={"enabled": True, "budgetTokens": 20_000}
    )

    assert request["thinking"] == {"type": "enabled", "budget_tokens": 20_000}
    assert "cache_control" in json.dumps(request)


@only(Anthropic)
async def test_anthropic_is_given_its_temperature(server, mock):
    assert (await request_for(server, mock, temperature=0.3))["temperature"] == 0.3


@only(Gemini)
async def test_gemini_is_given_its_budget(server, mock):
    request = await request_for(server, mock, **BUDGET)
    assert 2048 in request["generationConfig"]["thinkingConfig"].values()


@only(Responses)
async def test_responses_are_given_their_effort(server, mock):
    assert (await request_for(server, mock, **EFFORT))["reasoning"]["effort"] == "high"


@only(Anthropic)
@pytest.mark.parametrize(
    ("fields", "budget"),
    [
        ({"thinkingConfig": {"enabled": True}}, 2048),
        ({"thinkingConfig": {"enabled": True, "budgetTokens": 500}}, 1024),
        (EFFORT, 2048),
    ],
)
async def test_anthropic_thinks_within_a_small_limit(server, mock, fields, budget):
    request = await request_for(server, mock, maxTokens=4096, **fields)
    assert (request["max_tokens"], request["thinking"]["budget_tokens"]) == (4096, budget)


async def test_tools_that_break_the_providers_rules_are_called_all_the_same(server, mock):
    branches = [{"properties": {key: {"type": "string"}}} for key in ("page[size]", "$filter")]
    find = agents.worker("find", inputSchema={"type": "object", "anyOf": branches})
    others = [agents.worker(f"other_{n}") for n in range(130)]
    mock.script(Turn(calls=(("find", {"page_size": "5", "filter": "x"}),)), Turn("Found."))
    id = await agents.start(server, agents.config(find, *others, model=mock.model))
    task = await server.poll("find")
    await server.report(task, output={})

    assert task["inputData"].items() >= {"page[size]": "5", "$filter": "x"}.items()
    assert await result_of(server, id) == "Found."
    assert "other_129" in json.dumps(mock.requests[0])
