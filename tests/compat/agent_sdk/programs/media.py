"""An agent that is shown files."""

from conductor.ai.agents import Agent, AgentRuntime

from tests.compat.agent_sdk.programs.common import MODEL


def show_then_ask(media):
    agent = Agent(name="viewer", model=MODEL, instructions="Look closely.")
    with AgentRuntime() as runtime:
        runtime.run(agent, "What is this?", media=media, session_id="gallery")
        return runtime.run(agent, "Which colour?", session_id="gallery").output["result"]
