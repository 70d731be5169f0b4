"""Agents whose tools are found when they run."""

from conductor.ai.agents import Agent, AgentRuntime, api_tool, mcp_tool

from tests.compat.agent_sdk.programs.common import MODEL, seen


def _run(tool):
    with AgentRuntime() as runtime:
        return seen(runtime.run(Agent(name="finder", model=MODEL, tools=[tool]), "Add 2 and 3"))


def with_mcp(url, **settings):
    return _run(mcp_tool(url, **settings))


def with_api(url, **settings):
    return _run(api_tool(url, **settings))
