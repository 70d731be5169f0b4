"""Agents with guardrails."""

from conductor.ai.agents import (
    Agent,
    AgentRuntime,
    Guardrail,
    GuardrailResult,
    LLMGuardrail,
    RegexGuardrail,
    tool,
)

from tests.compat.agent_sdk.programs.common import MODEL, seen


def no_pin(on_fail, **options):
    return RegexGuardrail(r"\d{4}", name="no_pin", on_fail=on_fail, message="No PINs.", **options)


def mask_pin(content: str) -> GuardrailResult:
    masked = content.replace("1234", "****")
    return GuardrailResult(passed=masked == content, message="A PIN", fixed_output=masked)


@tool(guardrails=[no_pin("raise")])
def read_card() -> str:
    """What is on the card."""
    return "PIN 1234"


@tool(guardrails=[no_pin("retry", max_retries=1)])
def read_note() -> str:
    """What is on the note."""
    return "PIN 1234"


def streamed():
    guardrails = [no_pin("retry"), LLMGuardrail(MODEL, "Be kind", on_fail="retry")]
    agent = Agent(name="discreet", model=MODEL, guardrails=guardrails)
    with AgentRuntime() as runtime:
        return seen(runtime.stream(agent, "My PIN?").get_result())


def fixed():
    agent = Agent(name="masked", model=MODEL, guardrails=[Guardrail(mask_pin, on_fail="fix")])
    with AgentRuntime() as runtime:
        return seen(runtime.run(agent, "My PIN?"))


def reviewed():
    agent = Agent(name="supervised", model=MODEL, guardrails=[no_pin("human")])
    with AgentRuntime() as runtime:
        stream = runtime.stream(agent, "My PIN?")
        for event in stream:
            if event.type == "waiting":
                stream.respond({"approved": False, "edited_output": "Ask your bank."})
        return seen(stream.get_result())


def reading(tool_name):
    tools = {"read_card": read_card, "read_note": read_note}
    agent = Agent(name="card_reader", model=MODEL, tools=[tools[tool_name]])
    with AgentRuntime() as runtime:
        return seen(runtime.run(agent, "My PIN?"))
