"""A swarm with each kind of handoff rule."""

from conductor.ai.agents import Agent, AgentRuntime, tool
from conductor.ai.agents.handoff import OnCondition, OnTextMention, OnToolResult

from tests.compat.agent_sdk.programs.common import MODEL, seen


@tool
def trace_parcel(order: str) -> dict:
    """Where a parcel is."""
    return {"state": f"{order} is lost"}


def is_costly(context):
    return "900" in context["result"]


def lost_parcel():
    names = ("tracer", "claims", "auditor", "cashier")
    members = [
        Agent(name=name, model=MODEL, instructions=name, tools=[trace_parcel] * (name == "tracer"))
        for name in names
    ]
    rules = [
        OnToolResult(tool_name="trace_parcel", target="claims"),
        OnCondition(condition=is_costly, target="auditor"),
        OnTextMention(text="pay out", target="cashier"),
    ]
    post = Agent(
        name="post",
        model=MODEL,
        instructions="post",
        agents=members,
        strategy="swarm",
        handoffs=rules,
        allowed_transitions={
            "post": ["tracer"],
            "tracer": ["claims"],
            "claims": ["auditor", "cashier"],
            "auditor": ["cashier"],
        },
    )
    with AgentRuntime() as runtime:
        return seen(runtime.run(post, "Where is A7?"))
