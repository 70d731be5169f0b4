"""Agents that shape their prompt and their answer."""

from conductor.ai.agents import Agent, AgentRuntime, ConversationMemory, PromptTemplate, tool

from tests.compat.agent_sdk.programs.common import MODEL, seen


class Stock:
    """All that the SDK asks of a Pydantic model."""

    @staticmethod
    def model_json_schema():
        return {"type": "object", "properties": {"left": {"type": "integer"}}, "required": ["left"]}


@tool
def opening_hours(day: str) -> str:
    """When the shop is open."""
    return f"{day}: 9 to 5"


@tool
def count_stock() -> int:
    """How many are left."""
    return 4


def _run(prompt, session_id=None, **settings):
    with AgentRuntime() as runtime:
        return seen(runtime.run(Agent(model=MODEL, **settings), prompt, session_id=session_id))


def shopkeeper():
    return _run(
        "Any left?",
        name="shopkeeper",
        tools=[opening_hours, count_stock],
        prefill_tools=[opening_hours.call(day="Monday")],
        required_tools=["count_stock"],
        output_type=Stock,
        enable_planning=True,
    )


def remember():
    memory = ConversationMemory()
    memory.add_user_message("Open on Monday?")
    memory.add_tool_call("opening_hours", {"day": "Monday"})
    memory.add_tool_result("opening_hours", "9 to 5")
    memory.add_assistant_message("Yes.")
    return _run("Until when?", name="rememberer", memory=memory)


def converse(prompts):
    for prompt in prompts:
        _run(prompt, "customer-1", name="talker", instructions="Be kind.")


def use_template():
    return _run("Hello", name="templated", instructions=PromptTemplate("greeting"))
