"""The ways to run an agent, and to steer its run."""

from conductor.ai.agents import Agent, AgentRuntime, tool

from tests.compat.agent_sdk.programs.common import MODEL, seen


@tool
def forecast(city: str) -> dict:
    """Tomorrow's weather."""
    return {"sky": f"Rain in {city}"}


def run(prompt):
    agent = Agent(name="forecaster", model=MODEL, instructions="Be brief.", tools=[forecast])
    with AgentRuntime() as runtime:
        return seen(runtime.run(agent, prompt))
