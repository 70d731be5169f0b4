"""Teams in which someone picks the member that acts."""

from conductor.ai.agents import Agent, AgentRuntime, tool

from tests.compat.agent_sdk.programs.common import MODEL, seen


@tool
def opening_hours() -> str:
    """When the desk is open."""
    return "9 to 5"


def by_keyword(prompt):
    return "repairs" if "broken" in prompt else "bills"


SETTINGS = {
    "handoff": {},
    "tools": {"tools": [opening_hours]},
    "agent": {"strategy": "router", "router": Agent("triage", model=MODEL, instructions="Sort.")},
    "function": {"strategy": "router", "router": by_keyword},
}


def ask(kind):
    members = [
        Agent(name, model=MODEL, instructions=f"Do {name}.") for name in ("bills", "repairs")
    ]
    desk = Agent("front", model=MODEL, instructions="Be kind.", agents=members, **SETTINGS[kind])
    with AgentRuntime() as runtime:
        return seen(runtime.run(desk, "It is broken"))
