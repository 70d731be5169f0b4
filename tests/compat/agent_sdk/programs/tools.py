"""Agents whose tools have settings, share state, wait for messages and run code."""

import time

from conductor.ai.agents import Agent, AgentRuntime, ToolContext, tool, wait_for_message_tool

from tests.compat.agent_sdk.programs.common import MODEL, seen


@tool(max_calls=2, timeout_seconds=60)
def add_to_basket(count: int, context: ToolContext) -> dict:
    """Add some items."""
    context.state["basket"] = [*context.state.get("basket", []), count]
    return {"basket": context.state["basket"]}


def shop():
    with AgentRuntime() as runtime:
        return seen(runtime.run(Agent(name="shopper", model=MODEL, tools=[add_to_basket]), "Shop"))


def code():
    agent = Agent(
        name="coder", model=MODEL, local_code_execution=True, cli_allowed_commands=["echo"]
    )
    with AgentRuntime() as runtime:
        return seen(runtime.run(agent, "Work it out"))


def listen():
    tools = [wait_for_message_tool(name="next_message", description="Wait for a message.")]
    with AgentRuntime() as runtime:
        handle = runtime.start(Agent(name="listener", model=MODEL, tools=tools), "Listen")
        _until_waiting(handle)
        runtime.send_message(handle.execution_id, "Hello")
        _until_waiting(handle)
        handle.stop()
        return seen(handle.join(timeout=30))


def _until_waiting(handle):
    while not handle.get_status().is_waiting:
        time.sleep(0.05)
