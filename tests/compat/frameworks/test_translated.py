"""Real objects of OpenAI's SDK, Google ADK and LangChain, through the official SDK."""

import pytest

from tests.support.agents import last_said
from tests.support.mock import calls

pytestmark = pytest.mark.full

PROGRAM = "tests.compat.frameworks.programs.translated"


@pytest.fixture
def sdk(frameworks_sdk):
    return frameworks_sdk


@pytest.fixture
def db(sqlite_db):
    return sqlite_db


@pytest.fixture
def run(sdk, server):
    return lambda agent, *prompts: sdk.run(PROGRAM, "run", server, agent=agent, prompts=prompts)


def system_of(request):
    return request["messages"][0]["content"]


async def test_an_openai_agent_keeps_its_functions_settings_and_output_type(run, mock):
    mock.script(calls(("weather", {"city": "Oslo"})), '{"sky": "rain"}')

    [result] = await run("forecaster", "Oslo?")

    first, second = mock.requests
    assert (result["status"], result["output"]["result"]) == ("COMPLETED", {"sky": "rain"})
    assert system_of(first).startswith("You are Weather Desk, asked: Oslo?")
    assert (first["model"], first["temperature"]) == ("mock", 0.5)
    assert "Rain in Oslo" in last_said(second)


async def test_a_tripwire_fails_the_run_before_the_model_is_called(run, mock):
    mock.script("Hello")

    clean, tripped = await run("guarded", "Hi", "My PIN is 1234")

    assert clean["output"]["result"] == "Hello"
    assert tripped["error"] == "Guardrail 'no_pins' failed: Bank takes no PINs."
    assert len(mock.requests) == 1


async def test_agents_with_spaces_in_their_names_serve_as_tools_and_handoffs(run, mock):
    transfer = calls(("Front_Desk_transfer_to_Billing_Agent", {}))
    mock.script(calls(("to_spanish", {"request": "Bill"})), "Factura", transfer, "Paid")

    [result] = await run("triage", "My bill?")

    assert [system_of(request) for request in mock.requests[1::2]] == ["Translate.", "Bill."]
    assert result["output"]["result"] == "Paid"


async def test_an_adk_pipeline_runs_its_stages_with_their_tools(run, mock):
    check = calls(("checker", {"request": "High?"}))
    mock.script(calls(("tide", {"port": "Bergen"})), check, "Yes", "It is high", "High tide!")

    [result] = await run("pipeline", "Bergen?")

    first, second, checked, _, written = mock.requests
    assert result["output"]["result"] == "High tide!"
    assert (system_of(first), first["temperature"]) == ("Be brief.\n\nFind.", 0.25)
    assert "High at Bergen" in last_said(second)
    assert (system_of(checked), checked["model"]) == ("Check.", "mock")
    assert system_of(written) == "Write up: It is high"


async def test_a_langchain_agent_runs_as_one_of_ours(run, mock):
    mock.script(calls(("wind", {"sea": "Skagerrak"})), "Stay home")

    [result] = await run("sailor", "Go out?")

    assert result["output"]["result"] == "Stay home"
    assert system_of(mock.requests[0]) == "Sail."
    assert "Gale in Skagerrak" in last_said(mock.requests[1])


async def test_the_frameworks_own_defaults_cause_no_warning(sdk, server):
    warnings = await sdk.run(PROGRAM, "warnings", server)

    [about_the_wrapped_handoff] = warnings.pop("Lobby")
    assert "handoffs[0] runs the deployed agent 'Bank'" in about_the_wrapped_handoff
    assert list(warnings.values()) == [[]] * 5
