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
    """The SDK starts a process for each pair of members, so there are few."""
    tracer = Agent(name="tracer", model=MODEL, instructions="tracer", tools=[trace_parcel])
    cashier = Agent(name="cashier", model=MODEL, instructions="cashier")
    post = Agent(
        name="post",
        model=MODEL,
        instructions="post",
        agents=[tracer, cashier],
        strategy="swarm",
        handoffs=[
            OnToolResult(tool_name="trace_parcel", target="post"),
            OnCondition(condition=is_costly, target="tracer"),
            OnTextMention(text="pay out", target="cashier"),
        ],
        allowed_transitions={"post": ["tracer", "cashier"], "tracer": ["post", "cashier"]},
    )
    with AgentRuntime() as runtime:
        return seen(runtime.run(post, "Where is A7?"))
