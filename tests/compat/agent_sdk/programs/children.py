"""An agent as another's tool."""

from conductor.ai.agents import Agent, AgentRuntime, agent_tool, tool

from tests.compat.agent_sdk.programs.common import MODEL, seen


@tool
def look_up_fare(city: str) -> dict:
    """The price of a ticket."""
    return {"fare": f"90 to {city}"}


@tool(approval_required=True)
def pay_fare(city: str) -> dict:
    """Pay for a ticket."""
    return {"paid": city}


def _above(name, agent):
    return Agent(name=name, model=MODEL, tools=[agent_tool(agent)])


PRICER = Agent(name="pricer", model=MODEL, instructions="Find fares.", tools=[look_up_fare])
PAYER = Agent(name="payer", model=MODEL, tools=[pay_fare])


def delegate():
    with AgentRuntime() as runtime:
        return seen(runtime.run(_above("trip_planner", PRICER), "Plan a trip"))


def approve_a_grandchild(through_root):
    with AgentRuntime() as runtime:
        stream = runtime.stream(_above("director", _above("treasurer", PAYER)), "Pay")
        for event in stream:
            if event.type == "waiting":
                stream.approve(event=None if through_root else event)
        return seen(stream.get_result())
