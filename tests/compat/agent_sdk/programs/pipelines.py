"""Teams that work in sequence or in parallel."""

from conductor.ai.agents import Agent, AgentRuntime, tool
from conductor.ai.agents.gate import TextGate

from tests.compat.agent_sdk.programs.common import MODEL, seen


def _member(name, **fields):
    return Agent(name=name, model=MODEL, instructions=f"Be the {name}.", **fields)


@tool
def read_the_wire() -> dict:
    """Without a tool somewhere in the team, the SDK starts no worker for a gate."""
    return {}


def has_news(output):
    return "nothing" not in str(output)


def pipeline(gate):
    gates = {"text": TextGate("nothing"), "function": has_news}
    scout = _member("scout", gate=gates[gate], tools=[read_the_wire])
    with AgentRuntime() as runtime:
        return seen(runtime.run(_member("editor") >> scout >> _member("printer"), "News?"))


def panel():
    with AgentRuntime() as runtime:
        runtime.deploy(_member("optimist"))
        members = [Agent(name="optimist"), _member("pessimist")]
        return seen(runtime.run(Agent(name="panel", agents=members, strategy="parallel"), "Rain?"))
