"""One agent, and two customers whose ids begin alike."""

from conductor.ai.agents import Agent, AgentRuntime, tool

from tests.compat.agent_sdk.programs.common import MODEL


@tool
def find_order() -> str:
    """The customer's latest order."""
    return "Order 7"


def two_customers():
    agent = Agent(name="clerk", model=MODEL, instructions="Be kind.", tools=[find_order])
    with AgentRuntime() as runtime:
        runtime.run(agent, "One", session_id="user-1")
        runtime.run(agent, "Private", session_id="user-12")
        list(runtime.stream(agent, "Two", session_id="user-1"))
        return runtime.run(agent, "Three", session_id="user-1").messages
