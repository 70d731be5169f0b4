"""Agents with stop conditions and callbacks."""

from conductor.ai.agents import Agent, AgentRuntime, CallbackHandler, tool
from conductor.ai.agents.termination import (
    TerminationCondition,
    TerminationResult,
    TokenUsageTermination,
)

from tests.compat.agent_sdk.programs.common import MODEL, seen


@tool
def dig() -> dict:
    """Dig a little deeper."""
    return {"found": "sand"}


class SecondRound(TerminationCondition):
    def should_terminate(self, context):
        return TerminationResult(context["iteration"] == 2, "Deep enough")


class Echo(CallbackHandler):
    def on_tool_end(self, **told):
        return {"last": told["messages"][-1]["message"]}

    def on_agent_end(self, **told):
        return told


def found_sand(context):
    return "sand" in context["messages"][-1]["message"]


def _run(name, **controls):
    with AgentRuntime() as runtime:
        return seen(runtime.run(Agent(name=name, model=MODEL, tools=[dig], **controls), "Dig."))


def on_a_budget():
    return _run("thrifty", termination=TokenUsageTermination(max_total_tokens=30))


def with_own_condition():
    return _run("choosy", termination=SecondRound() | TokenUsageTermination(max_total_tokens=999))


def stateful_until_sand():
    return _run("seeker", stop_when=found_sand, stateful=True)


def watched():
    return _run("watched", callbacks=[Echo()])
