from conductor.ai.agents import Agent, AgentRuntime, agent_tool, skill

from tests.compat.agent_sdk.programs.common import MODEL, seen


def review(path, role):
    reviewer = skill(path, model=MODEL, params={"rounds": 1})
    agents = {
        "alone": lambda: reviewer,
        "tool": lambda: Agent(name="skilled", model=MODEL, tools=[agent_tool(reviewer)]),
        "member": lambda: Agent(name="crew", model=MODEL, agents=[reviewer], strategy="sequential"),
    }
    with AgentRuntime() as runtime:
        return seen(runtime.run(agents[role](), "Go"))
