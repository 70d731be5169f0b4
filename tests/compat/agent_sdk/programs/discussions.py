"""Teams whose members take turns."""

from conductor.ai.agents import Agent, AgentRuntime, TextMentionTermination

from tests.compat.agent_sdk.programs.common import MODEL, seen


def _debate(strategy, **fields):
    sides = [
        Agent(name=name, model=MODEL, instructions=f"Argue {name}.", introduction=f"I am {name}.")
        for name in ("pro", "con")
    ]
    return Agent(name=f"{strategy}_debate", model=MODEL, agents=sides, strategy=strategy, **fields)


def until_agreed(strategy):
    debate = _debate(
        strategy,
        termination=TextMentionTermination("agreed"),
        allowed_transitions={"pro": ["con"], "con": ["pro"]},
    )
    with AgentRuntime() as runtime:
        return seen(runtime.run(debate, "Talk until agreed"))


def chaired(order):
    with AgentRuntime() as runtime:
        stream = runtime.stream(_debate("manual", max_turns=len(order)), "Talk")
        for event in stream:
            if event.type == "waiting":
                stream.respond({"selected": order.pop(0)})
        return seen(stream.get_result())
